"""Connections for httpcore on asyncio's own transports, which cost far less than anyio's."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

import httpcore

_MOST_UNREAD = 256 * 1024


async def dial(address: str, port: int, timeout: float | None) -> httpcore.AsyncNetworkStream:
    async with _connecting(timeout):
        _, stream = await asyncio.get_running_loop().create_connection(_Stream, address, port)
    return stream


@asynccontextmanager
async def _connecting(timeout: float | None) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(timeout):
            yield
    except TimeoutError as error:
        raise httpcore.ConnectTimeout from error
    except OSError as error:
        raise httpcore.ConnectError from error


class _Stream(httpcore.AsyncNetworkStream, asyncio.Protocol):
    """Reads and writes have no timeouts of their own, as each exchange has one deadline."""

    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._unread = bytearray()
        self._unsent: list[bytes] = []
        self._changed = asyncio.Event()
        self._ended = self._paused = False
        self._error: Exception | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        self._changed.set()
        if len(self._unread) > _MOST_UNREAD and not self._paused:
            self._paused = True
            self._transport.pause_reading()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, error: Exception | None) -> None:
        self._ended, self._error = True, error
        self._changed.set()

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._unsent and not self._transport.is_closing():
            self._transport.write(b"".join(self._unsent))
        self._unsent.clear()
        while not (self._unread or self._ended):
            self._changed.clear()
            if self._paused:
                self._paused = False
                self._transport.resume_reading()
            await self._changed.wait()
        if self._error and not self._unread:
            raise httpcore.ReadError from self._error
        data = bytes(self._unread[:max_bytes])
        del self._unread[:max_bytes]
        return data

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        """Goes out when the reply is awaited, so that head and body share a packet."""
        if self._ended or self._transport.is_closing():
            raise httpcore.WriteError from self._error
        self._unsent.append(buffer)

    async def aclose(self) -> None:
        self._transport.abort()

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.AsyncNetworkStream:
        plain, secure = self._transport, _Stream()
        try:
            async with _connecting(timeout):
                if self._ended or self._unread:
                    raise ConnectionResetError
                transport = await asyncio.get_running_loop().start_tls(
                    plain, secure, ssl_context, server_hostname=server_hostname
                )
        except BaseException:
            plain.abort()
            raise
        assert transport
        secure.connection_made(transport)
        return secure

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":  # While idle, this means that the server has hung up.
            return self._ended or bool(self._unread)
        return self._transport.get_extra_info(info)
