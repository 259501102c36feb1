"""The guarded connections, on both event loops that the server may run on."""

import asyncio
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import pytest
import trustme
import uvloop
from support.fake_http import DROP, FakeHttp, Reply

from agent_reach.adapters import http as module


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
@pytest.mark.parametrize("tls", [False, True])
def test_a_connection_through_its_life(run, tls, monkeypatch):
    authority, serving = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    trusting, large = ssl.create_default_context(), b"x" * 3_000_000
    monkeypatch.setattr(module, "tls_context", lambda: trusting)

    async def scene(server):
        http = module.Http(timedelta(seconds=20), allow_hosts=["127.0.0.1"])

        async def post():
            return await http.send(httpx.Request("POST", server.url, content=b"Hi"), None)

        if tls:
            untrusted = await post()
            assert untrusted.kind == "retry" and "SSLCertVerificationError" in untrusted.detail
            authority.configure_trust(trusting)
        server.script(Reply(200, large))
        assert (await http.call(httpx.Request("POST", server.url, content=large))).content == large
        assert (await post()).kind == "accepted" and len(server.connections) == 1

        server.connections[0].shutdown(socket.SHUT_RDWR)  # While it is idle.
        await asyncio.sleep(0.1)
        assert (await post()).kind == "accepted"
        server.script(DROP)
        assert (await post()).kind == "unknown"
        server.stop()
        assert "ConnectionRefusedError" in (await post()).detail
        await http.close()

    with FakeHttp(serving if tls else None) as server:
        _apart(run, scene(server))


def _apart(run, scene):
    """In a thread, which leaves the suite's own loop as it is."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(run, scene).result()
