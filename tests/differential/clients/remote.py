"""The Python end of remote.js, and what a session does on any of the three SDKs."""

import asyncio
import json
import sys
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

from mcp import types
from pydantic import BaseModel

Json = dict[str, Any]
USER: Json = json.loads(Path(__file__).with_name("user.json").read_text())


def plain(value: BaseModel) -> Json:
    return value.model_dump(mode="json", by_alias=True, exclude_none=True)


def write(message: Json) -> None:
    print(json.dumps(message, default=plain), flush=True)


class Session:
    """A subclass gives `connection`, `greeting`, `send`, `call_tool` and `subscribe`."""

    client: Any
    is_current = False

    def __init__(self, number: int) -> None:
        self.number = number
        self.closing = asyncio.Event()
        self.background: list[asyncio.Task[None]] = []

    def emit(self, **event: object) -> None:
        write({"session": self.number, "event": event})

    def connection(self, target: Json) -> AbstractAsyncContextManager[Any]:
        raise NotImplementedError

    async def enter(self, context: AbstractAsyncContextManager[Any]) -> Any:
        """Keeps a context open until `close`. The SDKs need one task to enter and leave it."""
        entered = asyncio.get_running_loop().create_future()

        async def keep() -> None:
            async with context as value:
                entered.set_result(value)
                await self.closing.wait()

        keeper = asyncio.create_task(keep())
        await asyncio.wait([entered, keeper], return_when=asyncio.FIRST_COMPLETED)
        if keeper.done():
            keeper.result()
        self.background.append(keeper)
        return entered.result()

    async def connect(self, **target: Any) -> Json:
        self.roots = target["roots"]
        self.client = await self.enter(self.connection(target))
        greeting = await self.greeting()
        if greeting["capabilities"].logging and not self.is_current:
            await self.client.set_logging_level("info")
        return {"current": self.is_current, **greeting}

    async def call(self, params: Json) -> Any:
        self.calling = asyncio.current_task()
        return await self.call_tool(
            params["name"], params["arguments"], params.get("_meta")
        )

    async def cancel(self) -> None:
        self.calling.cancel()

    async def setRoots(self, roots: list[Json]) -> None:
        self.roots = roots
        if not self.is_current:
            await self.client.send_roots_list_changed()

    async def close(self) -> None:
        self.closing.set()
        await asyncio.gather(*self.background, return_exceptions=True)

    async def on_elicit(self, _context: object, params: Any) -> types.ElicitResult:
        self.emit(question="elicitation/create", params=params)
        form = "declined" if params.message == "Decline?" else "form"
        return types.ElicitResult.model_validate(
            USER["url" if params.mode == "url" else form]
        )

    async def on_sample(
        self, _context: object, params: Any
    ) -> types.CreateMessageResult:
        self.emit(question="sampling/createMessage", params=params)
        return types.CreateMessageResult.model_validate(USER["sample"])

    async def on_roots(self, _context: object) -> types.ListRootsResult:
        self.emit(question="roots/list")
        return types.ListRootsResult.model_validate({"roots": self.roots})

    async def on_progress(
        self, progress: float, total: float | None, message: str | None
    ) -> None:
        self.emit(progress={"progress": progress, "total": total, "message": message})

    async def on_message(self, message: object) -> None:
        fields = plain(message) if isinstance(message, BaseModel) else {}
        if fields.get("method", "notifications/progress") != "notifications/progress":
            self.emit(notification=fields["method"], params=fields.get("params"))


async def reply(request_id: int, work: Coroutine[Any, Any, Any]) -> None:
    try:
        write({"id": request_id, "result": await work})
    except (Exception, asyncio.CancelledError) as error:  # noqa: BLE001
        write(
            {
                "id": request_id,
                "error": getattr(error, "error", {"message": repr(error)}),
            }
        )


async def serve(kind: type[Session]) -> None:
    sessions: dict[int, Session] = {}
    async with asyncio.TaskGroup() as group:
        while line := await asyncio.to_thread(sys.stdin.readline):
            given = json.loads(line)
            request_id, number = given.pop("id"), given.pop("session")
            session = sessions.setdefault(number, kind(number))
            group.create_task(
                reply(request_id, getattr(session, given.pop("operation"))(**given))
            )
