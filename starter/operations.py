"""An operation is written once, as a coroutine, and blocks or is awaited as its client does."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from ..domain.types import Page
from .wire import Awaiting, Blocking, Params, Shape, Wire

Mode = TypeVar("Mode", bound=Wire, covariant=True)
Args = ParamSpec("Args")
Result = TypeVar("Result")


class Area(Generic[Mode]):
    """A part of the API. Its methods are `@operation`s and `@iteration`s over `self._wire`."""

    def __init__(self, wire: Mode) -> None:
        self._wire = wire

    async def _each(
        self, page: type[Page[Shape]], path: str, params: Params | None = None
    ) -> AsyncGenerator[Shape]:
        """Every item of a list, fetched a page at a time."""
        params = dict(params or {})
        while True:
            found = await self._wire.call(page, "GET", path, params=params)
            for item in found.data:
                yield item
            if found.next_cursor is None:
                return
            params["cursor"] = found.next_cursor


class operation(Generic[Args, Result]):
    """Marks an `async def` that awaits nothing but the wire."""

    def __init__(self, body: Callable[Concatenate[Any, Args], Coroutine[Any, Any, Result]]) -> None:
        self._body, self.__doc__ = body, body.__doc__

    @overload
    def __get__(self, area: None, owner: type) -> Self: ...
    @overload
    def __get__(self, area: Area[Blocking], owner: type) -> Callable[Args, Result]: ...
    @overload
    def __get__(
        self, area: Area[Awaiting], owner: type
    ) -> Callable[Args, Coroutine[Any, Any, Result]]: ...
    def __get__(self, area: Area[Wire] | None, owner: type) -> Any:
        return self if area is None else _bound(self._body, area, finish)


class iteration(Generic[Args, Result]):
    """Marks a method that gives an async generator, which awaits nothing but the wire."""

    def __init__(self, body: Callable[Concatenate[Any, Args], AsyncGenerator[Result]]) -> None:
        self._body, self.__doc__ = body, body.__doc__

    @overload
    def __get__(self, area: None, owner: type) -> Self: ...
    @overload
    def __get__(
        self, area: Area[Blocking], owner: type
    ) -> Callable[Args, Generator[Result, None, None]]: ...
    @overload
    def __get__(
        self, area: Area[Awaiting], owner: type
    ) -> Callable[Args, AsyncGenerator[Result]]: ...
    def __get__(self, area: Area[Wire] | None, owner: type) -> Any:
        return self if area is None else _bound(self._body, area, _drain)


def finish(step: Awaitable[Result]) -> Result:
    """The result of what awaits only a blocking wire."""
    try:
        next(step.__await__())
    except StopIteration as stop:
        result: Result = stop.value
        return result
    raise RuntimeError("an operation awaited something other than its wire")


def _drain(items: AsyncGenerator[Result]) -> Generator[Result, None, None]:
    try:
        while True:
            yield finish(anext(items))
    except StopAsyncIteration:
        return
    finally:
        finish(items.aclose())


def _bound(body: Callable[..., Any], area: Area[Wire], block: Callable[[Any], Any]) -> Any:
    method = body.__get__(area)
    if isinstance(area._wire, Awaiting):
        return method
    return wraps(method)(lambda *args, **kwargs: block(method(*args, **kwargs)))
