import asyncio

from agent_reach.adapters.tokens import TokenCache


def cache_of(*results, lifetime=7200):
    """Each fetch takes the next result, so one too many fails."""
    remaining = list(results)

    async def fetch():
        await asyncio.sleep(0)
        if isinstance(result := remaining.pop(0), Exception):
            raise result
        return result, lifetime

    return TokenCache(fetch)


async def test_many_callers_share_one_fetch():
    cache = cache_of("a")
    assert await asyncio.gather(*(cache.get() for _ in range(20))) == ["a"] * 20
    assert await cache.get() == "a"


async def test_a_failure_is_shared_and_not_kept():
    failure = OSError()
    cache = cache_of(failure, "a")
    assert await asyncio.gather(cache.get(), cache.get(), return_exceptions=True) == [failure] * 2
    assert await cache.get() == "a"


async def test_an_expired_token_is_replaced():
    cache = cache_of("a", "b", lifetime=0)
    assert [await cache.get(), await cache.get()] == ["a", "b"]


async def test_a_late_refusal_does_not_drop_the_new_token():
    cache = cache_of("a", "b")
    cache.invalidate(await cache.get())
    assert await cache.get() == "b"
    cache.invalidate("a")
    assert await cache.get() == "b"


async def test_one_caller_giving_up_leaves_the_others_their_token():
    cache = cache_of("a")
    impatient, patient = asyncio.create_task(cache.get()), asyncio.create_task(cache.get())
    await asyncio.sleep(0)
    impatient.cancel()
    assert await patient == "a"
