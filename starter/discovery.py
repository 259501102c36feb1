"""Finds the server and the key: as given, else from the environment, else a local server's.

A running server keeps a private file locked. The lock dies with the process, so the token of a
server that was killed is never sent to whatever takes its port.
"""

import fcntl
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import platformdirs

from .errors import Invalid, Unauthorized, Unavailable


@dataclass(frozen=True)
class Endpoint:
    url: str
    api_key: str = field(repr=False)
    data: str | None = None
    """The data folder of a local server, by which it is known again after a restart."""

    def found_again(self) -> "Endpoint":
        if self.data is None:
            return self
        for server in local_servers():
            if server.data == self.data:
                return server
        raise Unavailable.of("unreachable", f"the server at {self.url} has stopped")


@contextmanager
def announce(url: str, token: str, data: Path | None = None) -> Iterator[None]:
    """Lets this user's programs find the server at `url` while the block lasts."""
    folder = _folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in folder.glob("*.json"):
        if _read_if_live(path) is None:
            path.unlink(missing_ok=True)
    descriptor, name = tempfile.mkstemp(dir=folder)
    with os.fdopen(descriptor, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        json.dump({"url": url.rstrip("/"), "api_key": token, "data": str(data or url)}, file)
        file.flush()
        path = Path(name).rename(f"{name}.json")
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def local_servers() -> list[Endpoint]:
    return [server for path in sorted(_folder().glob("*.json")) if (server := _read_if_live(path))]


def discover(url: str | None = None, api_key: str | None = None) -> Endpoint:
    url = _checked_url(url or os.environ.get("REACH_URL", ""))
    api_key = (api_key or os.environ.get("REACH_API_KEY", "")).strip()
    if not (api_key.isascii() and api_key.isprintable()):
        raise Invalid.of("invalid_key", "holds characters that no key has", "REACH_API_KEY")
    if url and api_key:
        return Endpoint(url, api_key)

    servers = [server for server in local_servers() if url in ("", server.url)]
    if url and not servers:
        raise Unauthorized.of("no_key", f"there is no key for {url}; set REACH_API_KEY")
    if not servers:
        detail = "no local server is running; run `reach serve`, or set REACH_URL and REACH_API_KEY"
        raise Unavailable.of("no_server", detail)
    if len(servers) > 1:
        urls = ", ".join(sorted(server.url for server in servers))
        detail = f"several local servers are running; set REACH_URL to one of {urls}"
        raise Unavailable.of("several_servers", detail)
    return Endpoint(servers[0].url, api_key) if api_key else servers[0]


def _checked_url(text: str) -> str:
    text = text.strip().rstrip("/")
    try:
        url = httpx.URL(text)
        if not text or (url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16):
            return text
    except httpx.InvalidURL:
        pass
    raise Invalid.of("invalid_url", "give a URL like https://reach.example.com", "REACH_URL")


def _folder() -> Path:
    return platformdirs.user_data_path("agent-reach") / "servers"


def _read_if_live(path: Path) -> Endpoint | None:
    try:
        with path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return Endpoint(**json.load(file))
    except FileNotFoundError:
        pass
    return None
