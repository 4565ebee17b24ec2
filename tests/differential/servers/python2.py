"""A server on the Python SDK 2, which serves every revision from one definition."""

from typing import Annotated

from definitions import SAMPLE, SIGN_IN, Person, register, report_progress, write_logs
from journal import TRANSPORT, answered, listen, note, note_declared
from mcp import types
from mcp.server.mcpserver import (
    Context,
    Elicit,
    ElicitationResult,
    ListRoots,
    MCPServer,
    Resolve,
    Sample,
)

server = MCPServer("python2", instructions="Be brief.", log_level="ERROR")
register(server)


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def echo(text: str, context: Context) -> str:
    note(
        {
            "text": text,
            "meta": (context.request_context.meta or {}).get("example.com/note"),
        }
    )
    return text


@server.tool()
async def progress(context: Context) -> str:
    return await report_progress(context)


@server.tool()
async def log(context: Context) -> str:
    return await write_logs(context)


@server.tool()
def declared(context: Context) -> str:
    return note_declared(context.client_capabilities)


def ask(message: str) -> Elicit[Person]:
    return Elicit(message, Person)


def ask_first() -> Elicit[Person]:
    return Elicit("First?", Person)


def ask_second(first: Annotated[Person, Resolve(ask_first)]) -> Elicit[Person]:
    return Elicit("Second?", Person)


def ask_model() -> Sample:
    return Sample(SAMPLE, max_tokens=10)


def ask_roots() -> ListRoots:
    return ListRoots()


@server.tool()
def form(
    message: str, answer: Annotated[ElicitationResult[Person], Resolve(ask)]
) -> str:
    return answered(answer)


@server.tool()
def two_forms(
    first: Annotated[Person, Resolve(ask_first)],
    second: Annotated[Person, Resolve(ask_second)],
) -> str:
    return answered([first, second])


@server.tool()
async def form_in_call(context: Context) -> str:
    return answered(await context.elicit("Name?", Person))


@server.tool()
async def url_in_call(context: Context) -> str:
    return answered(await context.elicit_url(**SIGN_IN, elicitation_id="sign-in"))


@server.tool()
def sample(answer: Annotated[types.CreateMessageResult, Resolve(ask_model)]) -> str:
    return answered(answer)


@server.tool()
def roots(answer: Annotated[types.ListRootsResult, Resolve(ask_roots)]) -> str:
    return answered(answer)


@server.tool()
async def change(context: Context) -> str:
    await context.notify_tools_changed()
    await context.notify_resource_updated("note://one")
    return "changed"


if TRANSPORT == "stdio":
    server.run()
else:
    listen(server.sse_app() if TRANSPORT == "sse" else server.streamable_http_app())
