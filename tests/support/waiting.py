"""Polling for a condition, so that no test sleeps for a guessed time."""

import asyncio
import inspect
import time

POLL_EVERY = 0.02


def eventually(check, timeout=30):
    """Calls `check` until it returns something truthy, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := check()):
        assert time.monotonic() < deadline, _gave_up(check, timeout, value)
        time.sleep(POLL_EVERY)
    return value


async def soon(check, timeout=30):
    """Like `eventually`, without blocking the loop. `check` may return an awaitable."""
    deadline = time.monotonic() + timeout
    while True:
        value = check()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, _gave_up(check, timeout, value)
        await asyncio.sleep(POLL_EVERY)


def _gave_up(check, timeout, value):
    return f"{getattr(check, '__qualname__', check)} still gave {value!r} after {timeout} s"
