"""A span for each request that changes something. FastAPI's own would record tokens in paths."""

from fastapi import FastAPI
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..runtime.tracing import Tracing


def install(app: FastAPI, tracing: Tracing) -> None:
    if tracing.enabled:
        app.add_middleware(_TracedRequests, tracing=tracing)


class _TracedRequests:
    def __init__(self, app: ASGIApp, tracing: Tracing) -> None:
        self._app, self._tracing = app, tracing

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD"):
            return await self._app(scope, receive, send)
        method = scope["method"]
        with self._tracing.span(method, request_headers=Headers(scope=scope)) as span:

            async def note_and_send(message: Message) -> None:
                if message["type"] == "http.response.start":
                    # The route's pattern and never the path, which can hold an answer token.
                    route, status = getattr(scope.get("route"), "path", ""), message["status"]
                    span.name, span.failed = f"{method} {route}".strip(), status >= 500
                    span.attributes = {
                        "http.request.method": method,
                        "http.route": route,
                        "http.response.status_code": status,
                    }
                await send(message)

            return await self._app(scope, receive, note_and_send)
