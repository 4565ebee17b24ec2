"""FastMCP with tasks on Redis, tuned for speed: fastmcp_peer.py REDIS_URL PORT."""

import sys
from datetime import timedelta

import uvicorn
from fastmcp import FastMCP
from fastmcp_tasks import TasksExtension

server = FastMCP("peer")
server.add_extension(
    TasksExtension(
        url=f"{sys.argv[1]}?max_connections=2048",
        concurrency=256,
        minimum_check_interval=timedelta(milliseconds=5),
    )
)


@server.tool(task=True)
async def echo(text: str) -> str:
    return text


uvicorn.run(
    server.http_app(json_response=True, stateless_http=True),
    host="127.0.0.1",
    port=int(sys.argv[2]),
    loop="uvloop",
    http="httptools",
    log_level="warning",
)
