"""An approval that can wait for days, on the Python SDK 2. See docs/approvals.md."""

import os
from typing import Annotated

from mcp.server.mcpserver import Elicit, MCPServer, RequestStateSecurity, Resolve
from pydantic import BaseModel

# By default the SDK seals its state with a key that dies with the process, and for ten minutes.
security = RequestStateSecurity(keys=[os.environ["STATE_KEY"]], ttl=7 * 24 * 3600)
server = MCPServer("deploys", request_state_security=security)


class Approval(BaseModel):
    approved: bool


def ask(version: str) -> Elicit[Approval]:
    return Elicit(f"Deploy {version}?", Approval)


@server.tool()
def deploy(version: str, approval: Annotated[Approval, Resolve(ask)]) -> str:
    return f"Deployed {version}" if approval.approved else "Not approved"


server.run()
