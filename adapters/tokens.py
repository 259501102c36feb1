"""A provider's short-lived access token, fetched once however many sends want it."""

import asyncio
import time
from collections.abc import Awaitable, Callable

_MARGIN_SECONDS = 300


class TokenCache:
    def __init__(self, fetch: Callable[[], Awaitable[tuple[str, float]]]) -> None:
        """`fetch` returns a token and the seconds that it lasts."""
        self._fetch = fetch
        self._token: str | None = None
        self._fresh_until = 0.0
        self._fetching: asyncio.Task[str] | None = None

    async def get(self) -> str:
        """Those who wait together share one fetch, and its exception if it fails."""
        # The wall clock, since the monotonic one stands still while a laptop sleeps.
        if self._token is not None and time.time() < self._fresh_until:
            return self._token
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._refresh())
        return await asyncio.shield(self._fetching)

    def invalidate(self, token: str) -> None:
        """Forgets a token that the provider refused, unless it has been replaced already."""
        if token == self._token:
            self._token = None

    async def _refresh(self) -> str:
        token, lifetime = await self._fetch()
        self._token = token
        self._fresh_until = time.time() + lifetime - min(_MARGIN_SECONDS, lifetime / 2)
        return token
