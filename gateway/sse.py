"""Server-sent events."""

import asyncio
from collections.abc import AsyncIterable

from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

KEEP_ALIVE = ": still here\n\n"


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, frames: AsyncIterable[str], status_code: int = 200) -> None:
        super().__init__(
            frames, status_code, {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Starlette's own cancels again at every await, so a connection is never given back.
        tasks = [
            asyncio.create_task(self.stream_response(send)),
            asyncio.create_task(self.listen_for_disconnect(receive)),
        ]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


def frame(event: str, data: str, id: int | None = None) -> str:
    """`data` is one line."""
    return ("" if id is None else f"id: {id}\n") + f"event: {event}\ndata: {data}\n\n"


def position(id: int) -> str:
    """Gives a client somewhere to resume from before any event has come."""
    return f"id: {id}\n\n"
