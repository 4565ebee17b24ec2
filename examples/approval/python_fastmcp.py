"""An approval that can wait for days, on FastMCP. See docs/approvals.md."""

import os

from fastmcp import Context, FastMCP
from mcp.server.request_state import RequestStateSecurity
from mcp.types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult

# By default the SDK seals its state with a key that dies with the process, and for ten minutes.
security = RequestStateSecurity(keys=[os.environ["STATE_KEY"]], ttl=7 * 24 * 3600)
server = FastMCP("deploys", request_state_security=security)

SCHEMA = {"type": "object", "properties": {"approved": {"type": "boolean"}}}


@server.tool
def deploy(version: str, context: Context) -> str | InputRequiredResult:
    if not context.input_responses:
        form = ElicitRequestFormParams(
            message=f"Deploy {version}?", requested_schema=SCHEMA
        )
        # The state comes back with the answer. It records what exactly was put up for approval.
        questions = {"approval": ElicitRequest(params=form)}
        return InputRequiredResult(input_requests=questions, request_state=version)
    answer = context.input_responses["approval"]
    if answer.action == "accept" and answer.content.get("approved"):
        return f"Deployed {context.request_state}"
    return "Not approved"


server.run()
