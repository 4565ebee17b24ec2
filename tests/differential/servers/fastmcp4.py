"""A server on FastMCP, with its lists in pages."""

from definitions import SAMPLE, SIGN_IN, Person, register, report_progress, write_logs
from fastmcp import Context, FastMCP
from journal import TRANSPORT, answered, listen, note, note_declared
from mcp import types

server = FastMCP("fastmcp", instructions="Be brief.", list_page_size=7)
register(server)


def ask(
    context: Context, question: types.InputRequest
) -> str | types.InputRequiredResult:
    if context.input_responses:
        return answered(context.input_responses["only"])
    return types.InputRequiredResult(
        input_requests={"only": question}, request_state="asked"
    )


@server.tool(annotations={"readOnlyHint": True})
def echo(text: str, context: Context) -> str:
    note(
        {
            "text": text,
            "meta": (context.request_context.meta or {}).get("example.com/note"),
        }
    )
    return text


@server.tool
async def progress(context: Context) -> str:
    return await report_progress(context)


@server.tool
async def log(context: Context) -> str:
    return await write_logs(context)


@server.tool
def declared(context: Context) -> str:
    return note_declared(context.session.client_capabilities)


@server.tool
def form(message: str, context: Context) -> str | types.InputRequiredResult:
    schema = Person.model_json_schema()
    params = types.ElicitRequestFormParams(message=message, requested_schema=schema)
    return ask(context, types.ElicitRequest(params=params))


@server.tool
async def form_in_call(context: Context) -> str:
    return answered(await context.elicit("Name?", Person))


@server.tool
def url(context: Context) -> str | types.InputRequiredResult:
    return ask(
        context, types.ElicitRequest(params=types.ElicitRequestURLParams(**SIGN_IN))
    )


@server.tool
def sample(context: Context) -> str | types.InputRequiredResult:
    params = types.CreateMessageRequestParams(messages=SAMPLE, max_tokens=10)
    return ask(context, types.CreateMessageRequest(params=params))


@server.tool
def roots(context: Context) -> str | types.InputRequiredResult:
    return ask(context, types.ListRootsRequest())


@server.tool
async def change(context: Context) -> str:
    # The first two reach current clients, and the last one older clients.
    await server.notify_tools_changed()
    await server.notify_resource_updated("note://one")
    await context.send_notification(types.ToolListChangedNotification())
    return "changed"


if TRANSPORT == "stdio":
    server.run(show_banner=False, log_level="ERROR")
else:
    listen(server.http_app(transport=TRANSPORT))
