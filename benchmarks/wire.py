"""A webhook receiver and an API client that cost little, as they share the cores under test."""

import asyncio
import json
from collections import defaultdict
from contextlib import asynccontextmanager, suppress


async def read_message(reader):
    """The first line and the JSON body of a request or a response."""
    first, *headers = (await reader.readuntil(b"\r\n\r\n")).split(b"\r\n")
    lengths = [int(line[15:]) for line in headers if line.lower().startswith(b"content-length:")]
    return first, json.loads(await reader.readexactly(lengths[0])) if lengths else None


class Receiver:
    def __init__(self):
        self._arrivals = defaultdict(asyncio.get_running_loop().create_future)

    async def arrival(self, trace_id):
        """The `data` of the webhook with this trace id."""
        data = await self._arrivals[trace_id]
        del self._arrivals[trace_id]
        return data

    async def serve(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                _, body = await read_message(reader)
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
                self._arrivals[body["data"]["trace_id"]].set_result(body["data"])


@asynccontextmanager
async def receiving():
    receiver = Receiver()
    async with await asyncio.start_server(receiver.serve, "127.0.0.1", 0) as server:
        receiver.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        yield receiver


class Caller:
    def __init__(self, port, key):
        self._port, self._key, self._idle = port, key, []

    async def __call__(self, method, path, fields=None):
        link = self._idle.pop() if self._idle else None
        if link is None or link[0].at_eof():
            link = await asyncio.open_connection("127.0.0.1", self._port)
        body = b"" if fields is None else json.dumps(fields).encode()
        head = (
            f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {self._key}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        link[1].write(head.encode() + body)
        status, reply = await read_message(link[0])
        self._idle.append(link)
        assert status.split()[1].startswith(b"2"), (status, reply)
        return reply
