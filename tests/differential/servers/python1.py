"""A server on the Python SDK 1.x, as its README writes one."""

from definitions import SAMPLE, SIGN_IN, Person, register, report_progress, write_logs
from journal import (
    TRANSPORT,
    answered,
    listen,
    needs_sign_in,
    note,
    note_declared,
    plain,
)
from mcp import types
from mcp.server.fastmcp import Context, FastMCP
from mcp.shared.exceptions import UrlElicitationRequiredError

server = FastMCP("python1", instructions="Be brief.", log_level="ERROR")
register(server)


@server.tool(annotations=types.ToolAnnotations(readOnlyHint=True))
def echo(text: str, context: Context) -> str:
    meta = context.request_context.meta
    note({"text": text, "meta": meta and plain(meta).get("example.com/note")})
    return text


@server.tool()
async def progress(context: Context) -> str:
    return await report_progress(context)


@server.tool()
async def log(context: Context) -> str:
    return await write_logs(context)


@server.tool()
def declared(context: Context) -> str:
    return note_declared(context.session.client_params.capabilities)


@server.tool()
async def form(message: str, context: Context) -> str:
    return answered(await context.elicit(message, Person))


@server.tool()
async def two_forms(context: Context) -> str:
    return answered([await context.elicit(m, Person) for m in ("First?", "Second?")])


@server.tool()
async def url(context: Context) -> str:
    answer = await context.elicit_url(**SIGN_IN, elicitation_id="sign-in")
    await context.session.send_elicit_complete("sign-in")
    return answered(answer)


@server.tool()
def url_error() -> str:
    if not needs_sign_in():
        return "signed in"
    raise UrlElicitationRequiredError(
        [types.ElicitRequestURLParams(**SIGN_IN, elicitationId="sign-in")]
    )


@server.tool()
async def sample(context: Context) -> str:
    return answered(await context.session.create_message(SAMPLE, max_tokens=10))


@server.tool()
async def roots(context: Context) -> str:
    return answered(await context.session.list_roots())


@server.tool()
async def change(context: Context) -> str:
    await context.session.send_tool_list_changed()
    return "changed"


if TRANSPORT == "stdio":
    server.run()
else:
    listen(server.sse_app() if TRANSPORT == "sse" else server.streamable_http_app())
