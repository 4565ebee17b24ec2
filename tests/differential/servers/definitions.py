"""The parts of a server that are the same on all three Python SDKs."""

from typing import Any

from journal import hold
from mcp import types
from pydantic import BaseModel

SIGN_IN = {"message": "Sign in", "url": "https://example.com/sign-in"}
SAMPLE = [
    types.SamplingMessage(role="user", content={"type": "text", "text": "A colour?"})
]


class Person(BaseModel):
    name: str


class Weather(BaseModel):
    city: str
    degrees: float


def register(server: Any) -> None:
    @server.tool()
    def shape_object() -> Weather:
        return Weather(city="Tromsø", degrees=-1.5)

    @server.tool()
    def shape_array() -> list[int]:
        return [1, 2]

    @server.tool()
    def shape_string() -> str:
        return "text"

    @server.tool()
    def shape_null() -> int | None:
        return None

    @server.tool(meta={"ui": {"resourceUri": "ui://rich"}})
    def rich() -> list[types.ContentBlock]:
        return [
            types.TextContent(type="text", text="text", _meta={"example.com/block": 1}),
            types.ImageContent(type="image", data="AAAA", mimeType="image/png"),
            types.ResourceLink(type="resource_link", uri="note://one", name="one"),
        ]

    @server.tool()
    def fail() -> str:
        raise ValueError("out of paper")

    @server.tool(name="print")
    def print_line() -> str:
        print("a stray line", flush=True)
        return "printed"

    @server.tool(name="hold")
    async def held() -> str:
        await hold()
        return "released"

    @server.resource("note://one")
    def one() -> str:
        return "one"

    @server.resource("note://blob")
    def blob() -> bytes:
        return bytes([0, 1, 2])

    @server.resource("person://{name}")
    def person(name: str) -> str:
        return name

    @server.prompt()
    def greet(name: str) -> str:
        return f"Greet {name}"

    @server.completion()
    async def complete(ref: Any, argument: Any, context: Any) -> types.Completion:
        names = ["Ada", "Alan", "Grace"]
        return types.Completion(
            values=[n for n in names if n.startswith(argument.value)]
        )


async def report_progress(context: Any) -> str:
    for step in (1, 2, 3):
        await context.report_progress(step, 3, f"step {step}")
    await hold()
    return "done"


async def write_logs(context: Any) -> str:
    await context.debug("debug")
    await context.info("info")
    await context.error("error")
    await hold()
    return "logged"
