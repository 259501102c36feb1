"""The client when the network or the server fails it."""

import asyncio
from contextlib import aclosing

import httpx
import pytest
from support.programs import free_port
from support.stack import Stack

from agent_reach import AsyncClient, Client, ReachError, Unavailable


class Flaky(httpx.HTTPTransport):
    """The server carries out each request, and the first replies are lost or replaced."""

    def __init__(self, *replies):
        super().__init__()
        self.replies, self.requests = list(replies), 0

    def handle_request(self, request):
        self.requests += 1
        response = super().handle_request(request)
        if not self.replies:
            return response
        response.close()
        if (status := self.replies.pop(0)) is None:
            raise httpx.ReadError("connection reset")
        return httpx.Response(status, html="<h1>From a proxy</h1>")


def through(transport, api, **options):
    return Client(api.url, api.key, http=httpx.Client(transport=transport), **options)


def test_a_send_whose_reply_is_lost_is_sent_once(server):
    with through(network := Flaky(None, 503), server.agent()) as client:
        sent = client.notify(server.user()["user_id"], "Hi")
        assert network.requests == 3
        assert [each.message_id for each in client.list()] == [sent.message_id]


def test_retries_are_bounded_and_leave_a_key_to_go_on_with(server):
    user_id = server.user()["user_id"]
    with through(network := Flaky(None, None), server.agent(), retries=1) as client:
        with pytest.raises(Unavailable, match="connection reset") as raised:
            client.notify(user_id, "Hi")
        assert network.requests == 2
        client.notify(user_id, "Hi", idempotency_key=raised.value.idempotency_key)
        assert len(list(client.list())) == 1


def test_what_could_happen_twice_is_not_repeated(server):
    with through(network := Flaky(None), server) as client, pytest.raises(Unavailable):
        client.keys.create("once")
    assert network.requests == 1


@pytest.mark.parametrize("status", [200, 302, 500])
def test_another_kind_of_server_is_an_error_of_the_same_tree(server, status):
    with through(Flaky(status), server) as client, pytest.raises(ReachError) as raised:
        client.me()
    assert raised.value.code == "unexpected_response"


def test_a_server_that_was_never_there_is_not_waited_for():
    with Client(f"http://127.0.0.1:{free_port()}", "key", retries=0) as client:
        with pytest.raises(Unavailable, match="cannot reach"):
            client.wait("msg_1")
        with pytest.raises(Unavailable, match="cannot reach"):
            next(client.stream())


async def test_a_question_and_a_stream_survive_a_restart(launch):
    first = launch(server={"port": free_port()})
    user_id = first.user()["user_id"]

    async with AsyncClient(first.url, first.agent().key, retries=0) as client:
        asking = asyncio.create_task(client.ask(user_id, "Ship?"))
        async with aclosing(client.stream(0)) as stream:
            heard = [await anext(stream)]
            message_id = heard[0].message_id
            [delivery] = (await client.wait(message_id, "sent")).deliveries

            await asyncio.to_thread(first.stop)
            with pytest.raises(Unavailable):
                await client.me()
            second = await asyncio.to_thread(Stack, first.settings)
            try:
                link = second.hub.links.url("respond", delivery.delivery_id)
                second.ok("POST", link, {"value": True})
                assert (await asking).approved

                timeline = [each async for each in client.timeline(message_id)]
                heard += [await anext(stream) for _ in timeline[1:]]
                assert heard == timeline
            finally:
                await asyncio.to_thread(second.stop)
