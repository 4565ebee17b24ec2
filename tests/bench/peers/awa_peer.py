"""Prints how many empty jobs a second awa drains: `python awa_peer.py URL JOBS WORKERS`."""

import asyncio
import sys
import time
from dataclasses import dataclass

import uvloop
from awa import AsyncClient


@dataclass
class Nothing:
    place: int


async def main(url, total, workers):
    client = AsyncClient(url, max_connections=20)
    await client.migrate()
    await client.install_queue_storage()
    left, drained = total, asyncio.Event()

    @client.task(Nothing, queue="bench")
    async def nothing(_job):
        nonlocal left
        left -= 1
        if left == 0:
            drained.set()

    await client.enqueue_many_copy(
        [Nothing(place) for place in range(total)], queue="bench"
    )
    began = time.perf_counter()
    await client.start([("bench", workers)], poll_interval_ms=10)
    await drained.wait()
    print(total / (time.perf_counter() - began))
    await client.shutdown()


uvloop.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
