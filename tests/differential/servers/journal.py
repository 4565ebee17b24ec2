"""What a server's code saw, written to a file that the suite reads. See journal.js."""

import asyncio
import json
import socket
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel

JOURNAL, TRANSPORT = sys.argv[1:]


def plain(value: BaseModel) -> dict[str, Any]:
    return value.model_dump(mode="json", by_alias=True, exclude_none=True)


def note(entry: object) -> None:
    with open(JOURNAL, "a") as file:
        file.write(json.dumps(entry, default=plain) + "\n")


def answered(answer: object) -> str:
    note({"answer": answer})
    return "answered"


def note_declared(capabilities: BaseModel | None) -> str:
    declared = plain(capabilities) if capabilities else {}
    summary = {name: name in declared for name in ("elicitation", "sampling", "roots")}
    summary["samplingTools"] = "tools" in declared.get("sampling", {})
    summary["apps"] = "io.modelcontextprotocol/ui" in declared.get("extensions", {})
    note({"declared": summary})
    return "noted"


def needs_sign_in() -> bool:
    """Whether this is the scenario's first call. By the next one, the user has signed in."""
    if Path(JOURNAL).read_text():
        return False
    note("sent to sign in")
    return True


async def hold() -> None:
    """Keeps a tool running until the suite releases it, or its call is cancelled."""
    note("holding")
    try:
        while not Path(f"{JOURNAL}.release").exists():
            await asyncio.sleep(0.005)
    except asyncio.CancelledError:
        note("cancelled")
        raise


def listen(app: Any) -> None:
    """Serves an ASGI application on a free port, and prints its URL."""
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    path = "sse" if TRANSPORT == "sse" else "mcp"
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/{path}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
