"""A client on the Python SDK 2. It speaks the current revision, and does not support tasks."""

import asyncio
from typing import Any

from mcp import Client, StdioServerParameters, types
from mcp.client.extension import advertise
from mcp.client.sse import sse_client
from remote import USER, Json, Session, serve

EXTENSIONS = [advertise(*entry) for entry in USER["capabilities"]["extensions"].items()]
SAMPLING = types.SamplingCapability.model_validate(USER["capabilities"]["sampling"])


class Python2(Session):
    @property
    def is_current(self) -> bool:
        return self.client.protocol_version >= "2026-07-28"

    def connection(self, target: Json) -> Client:
        if target["transport"] == "stdio":
            command, *args = target["command"]
            server = StdioServerParameters(command=command, args=args)
        else:
            server = (
                sse_client(target["url"])
                if target["transport"] == "sse"
                else target["url"]
            )
        abilities = {
            "elicitation_callback": self.on_elicit,
            "sampling_callback": self.on_sample,
            "sampling_capabilities": SAMPLING,
            "list_roots_callback": self.on_roots,
            "extensions": EXTENSIONS,
        }
        options = {} if target["bare"] else abilities
        return Client(
            server, message_handler=self.on_message, log_level="info", **options
        )

    async def greeting(self) -> Json:
        return {
            "serverInfo": self.client.server_info,
            "instructions": self.client.instructions,
            "capabilities": self.client.server_capabilities,
        }

    async def send(self, method: str, params: Json) -> Any:
        client, cursor = self.client, params.get("cursor")
        match method:
            case "tools/list":
                return await client.list_tools(cursor=cursor)
            case "prompts/list":
                return await client.list_prompts(cursor=cursor)
            case "resources/list":
                return await client.list_resources(cursor=cursor)
            case "resources/templates/list":
                return await client.list_resource_templates(cursor=cursor)
            case "resources/read":
                return await client.read_resource(params["uri"])
            case "prompts/get":
                return await client.get_prompt(params["name"], params.get("arguments"))
            case "completion/complete":
                return await client.complete(
                    types.PromptReference(**params["ref"]), params["argument"]
                )
        return await client.request(method, params)

    async def call_tool(self, name: str, arguments: Json, meta: Json | None) -> Any:
        return await self.client.call_tool(
            name, arguments, progress_callback=self.on_progress, meta=meta
        )

    async def subscribe(self, uri: str) -> None:
        resources = self.client.server_capabilities.resources
        if self.is_current:
            await self.enter(
                self.client.listen(
                    tools_list_changed=True, resource_subscriptions=[uri]
                )
            )
        elif resources and resources.subscribe:
            await self.client.session.subscribe_resource(uri)


if __name__ == "__main__":
    asyncio.run(serve(Python2))
