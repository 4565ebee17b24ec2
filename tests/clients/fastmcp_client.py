"""Drives a gateway with FastMCP's client: URL SCENARIO. It prints what it saw as JSON."""

import asyncio
import json
import sys

from fastmcp import Client
from fastmcp.client.elicitation import ElicitResult
from fastmcp_tasks import call_tool_task


async def long_running(client):
    task = await call_tool_task(
        client, "trigger-long-running-operation", {"duration": 1.5, "steps": 3}
    )
    return {"taskId": task.task_id, "text": (await task.result()).content[0].text}


async def demo(client):
    finished = await call_tool_task(client, "countdown", {"seconds": 1})
    greeted = await call_tool_task(client, "greet")
    cancelled = await call_tool_task(client, "countdown", {"seconds": 600})
    await cancelled.cancel()
    return {
        "finished": (await finished.result()).content[0].text,
        "greeted": (await greeted.result()).content[0].text,
        "cancelled": (await cancelled.status()).status,
    }


async def answer(_message, _response_type, _params, _context):
    return ElicitResult(action="accept", content={"name": "Ada"})


async def main(url, scenario):
    async with Client(url, elicitation_handler=answer) as client:
        print(
            json.dumps(
                await {"long-running": long_running, "demo": demo}[scenario](client)
            )
        )


asyncio.run(main(*sys.argv[1:]))
