"""A client on FastMCP, which follows tasks by itself."""

import asyncio
from typing import Any

from fastmcp import Client
from fastmcp.client.transports import SSETransport, StdioTransport
from fastmcp.exceptions import ToolError
from fastmcp_tasks.client import TasksClientExtension, _send_cancel
from mcp import types
from python2 import EXTENSIONS, SAMPLING, Python2
from remote import Json, serve


class ReportedTasks(TasksClientExtension):
    """FastMCP's own handling of tasks, which also tells the suite when a call became one."""

    def __init__(self, session: "FastMcp", bare: bool) -> None:
        super().__init__(None if bare else session.on_elicit)
        self.session = session

    async def _resolve_task(self, created: Any, context: Any) -> types.CallToolResult:
        self.session.emit(task=True)
        try:
            return await super()._resolve_task(created, context)
        except ToolError:
            # FastMCP gives up on a question that is not a form. Its task would disturb later scenarios.
            await _send_cancel(context.session, created.task_id)
            raise


class FastMcp(Python2):
    def connection(self, target: Json) -> Client:
        if target["transport"] == "stdio":
            command, *args = target["command"]
            server = StdioTransport(command, args, keep_alive=False)
        else:
            server = (
                SSETransport(target["url"])
                if target["transport"] == "sse"
                else target["url"]
            )

        async def roots(context: object) -> list[types.Root]:
            return (await self.on_roots(context)).roots

        async def elicit(
            _message: str, _kind: object, params: Any, context: object
        ) -> Any:
            return await self.on_elicit(context, params)

        async def sample(_messages: object, params: Any, context: object) -> Any:
            return await self.on_sample(context, params)

        bare = target["bare"]
        abilities = {
            "elicitation_handler": elicit,
            "sampling_handler": sample,
            "sampling_capabilities": SAMPLING,
            "roots": roots,
        }
        return Client(
            server,
            message_handler=self.on_message,
            extensions=[ReportedTasks(self, bare), *([] if bare else EXTENSIONS)],
            **({} if bare else abilities),
        )

    async def send(self, method: str, params: Json) -> Any:
        client, cursor = self.client, params.get("cursor")
        match method:
            case "tools/list":
                return await client.list_tools_mcp(cursor=cursor)
            case "prompts/list":
                return await client.list_prompts_mcp(cursor=cursor)
            case "resources/list":
                return await client.list_resources_mcp(cursor=cursor)
            case "resources/templates/list":
                return await client.list_resource_templates_mcp(cursor=cursor)
            case "resources/read":
                return await client.read_resource_mcp(params["uri"])
            case "prompts/get":
                return await client.get_prompt_mcp(
                    params["name"], params.get("arguments")
                )
            case "completion/complete":
                return await client.complete_mcp(
                    types.PromptReference(**params["ref"]), params["argument"]
                )
        return await client.session.request(method, params)

    async def call_tool(self, name: str, arguments: Json, meta: Json | None) -> Any:
        if self.is_current:
            meta = {**(meta or {}), "io.modelcontextprotocol/logLevel": "info"}
        return await self.client.call_tool_mcp(
            name, arguments, self.on_progress, meta=meta
        )


asyncio.run(serve(FastMcp))
