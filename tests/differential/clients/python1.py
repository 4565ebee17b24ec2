"""A client on the Python SDK 1.x."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from mcp import ClientSession, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from remote import Json, Session, serve


class Python1(Session):
    @asynccontextmanager
    async def connection(self, target: Json) -> AsyncIterator[ClientSession]:
        if target["transport"] == "stdio":
            command, *args = target["command"]
            transport = stdio_client(StdioServerParameters(command=command, args=args))
        else:
            over = (
                sse_client if target["transport"] == "sse" else streamable_http_client
            )
            transport = over(target["url"])
        callbacks = {
            "elicitation_callback": self.on_elicit,
            "sampling_callback": self.on_sample,
            "list_roots_callback": self.on_roots,
        }
        options = {
            "message_handler": self.on_message,
            **({} if target["bare"] else callbacks),
        }
        async with (
            transport as streams,
            ClientSession(*streams[:2], **options) as session,
        ):
            yield session

    async def greeting(self) -> Json:
        result = await self.client.initialize()
        self.capabilities = result.capabilities
        return {
            name: getattr(result, name)
            for name in ("serverInfo", "instructions", "capabilities")
        }

    async def send(self, method: str, params: Json) -> Any:
        client, cursor = self.client, params.get("cursor")
        match method:
            case "tools/list":
                return await client.list_tools(cursor)
            case "prompts/list":
                return await client.list_prompts(cursor)
            case "resources/list":
                return await client.list_resources(cursor)
            case "resources/templates/list":
                return await client.list_resource_templates(cursor)
            case "resources/read":
                return await client.read_resource(params["uri"])
            case "prompts/get":
                return await client.get_prompt(params["name"], params.get("arguments"))
            case "completion/complete":
                return await client.complete(
                    types.PromptReference(**params["ref"]), params["argument"]
                )
        return await client.send_request(
            types.Request[Json, str](method=method, params=params), types.Result
        )

    async def call_tool(self, name: str, arguments: Json, meta: Json | None) -> Any:
        # This SDK cancels nothing by itself, and has no public way to learn a request's id.
        self.request_id = self.client._request_id
        return await self.client.call_tool(
            name, arguments, progress_callback=self.on_progress, meta=meta
        )

    async def cancel(self) -> None:
        params = types.CancelledNotificationParams(requestId=self.request_id)
        await self.client.send_notification(types.CancelledNotification(params=params))
        await super().cancel()

    async def subscribe(self, uri: str) -> None:
        if self.capabilities.resources and self.capabilities.resources.subscribe:
            await self.client.subscribe_resource(uri)


asyncio.run(serve(Python1))
