"""Starts a stdio server, calls one tool and closes, as LangChain's adapter does for every call."""

import asyncio
import json
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main() -> None:
    job = json.load(sys.stdin)
    async with (
        stdio_client(StdioServerParameters(**job["server"])) as streams,
        ClientSession(*streams) as session,
    ):
        await session.initialize()
        result = await session.call_tool(job["name"], job["args"])
    print(result.content[0].text)


asyncio.run(main())
