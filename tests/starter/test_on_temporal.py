"""Direct starts, and an agent's own workflow."""

import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest
from support.asking_workflow import Plan
from support.stack import unique
from support.waiting import soon
from temporalio.client import Client, WorkflowFailureError
from temporalio.testing import ActivityEnvironment
from temporalio.worker import Worker

from agent_reach import AsyncClient, Conflict, Invalid, NotFound
from agent_reach.starter.direct import signal_receipt, start_reach
from agent_reach.starter.durable import ReachActivity


@pytest.fixture(scope="module")
async def temporal(temporal_address):
    return await Client.connect(temporal_address)


@pytest.fixture
async def client(server):
    async with AsyncClient(server.url, server.agent().key) as client:
        yield client


@pytest.fixture
def user_id(server):
    return server.user()["user_id"]


@pytest.fixture
def start(server, temporal):
    queue = server.settings.temporal.task_queue
    return lambda **fields: start_reach(temporal, task_queue=queue, text="Hi", **fields)


def worker(temporal, client, queue):
    return Worker(
        temporal,
        task_queue=queue,
        workflows=[Plan],
        activities=[ReachActivity(client).run],
        max_heartbeat_throttle_interval=timedelta(milliseconds=100),
        max_cached_workflows=0,
    )


async def the_question(client):
    async def listed():
        return (await client.page()).data

    [message] = await soon(listed)
    return await client.wait(message.message_id, "sent")


async def test_a_direct_start_is_sent_once_and_ended_by_a_signal(server, temporal, start, user_id):
    request = {"message_id": unique("order-"), "user_id": user_id, "ttl": timedelta(hours=1)}
    started = await start(**request)
    assert await (await started.handle.describe()).static_summary() == "Notify by the best channel"
    await start(**request)
    with pytest.raises(Conflict):
        await start(**request, subject="Another")

    await soon(lambda: server.get(f"/v1/messages/{started.message_id}").json()["status"] == "SENT")
    await signal_receipt(temporal, started.message_id, "delivered", timestamp=1_800_000_000)
    ending = await started.result()
    assert (ending.status, ending.result) == ("DELIVERED", "achieved")

    assert await (await start(**request)).result() == ending
    assert len(server.message(started.message_id)["deliveries"]) == 1
    with pytest.raises(NotFound, match="over HTTP"):
        await signal_receipt(temporal, started.message_id, "opened")


async def test_a_bad_direct_start_names_its_fault(temporal, start):
    with pytest.raises(Invalid) as raised:
        await start(user_id="a", ttl="soon")
    assert raised.value.field == "ttl"
    with pytest.raises(Invalid, match="user_id"):
        await (await start(user_id=unique("nobody"))).result()
    with pytest.raises(Invalid, match="event_type"):
        await signal_receipt(temporal, "any", "arrived")


async def test_a_workflow_gets_its_answer_across_a_worker_restart(
    server, temporal, client, user_id
):
    queue = unique()
    async with worker(temporal, client, queue):
        run = await temporal.start_workflow(Plan.run, user_id, id=queue, task_queue=queue)
        [delivery] = (await the_question(client)).deliveries
    async with worker(temporal, client, queue):
        link = server.hub.links.url("respond", delivery.delivery_id)
        server.ok("POST", link, {"value": {"euros": 500}})
        assert await run.result() == 500
    assert len((await client.page()).data) == 1


async def test_a_retry_with_no_heartbeat_to_go_by_sends_nothing_new(client, user_id):
    environment, run = ActivityEnvironment(), ReachActivity(client).run
    request = {"user_id": user_id, "text": "Hi", "until": "sent"}
    first, retried = await environment.run(run, request), await environment.run(run, request)
    environment.info = replace(environment.info, activity_id="the next one")
    other = await environment.run(run, request)
    assert first["message_id"] == retried["message_id"] != other["message_id"]


async def test_canceling_the_workflow_withdraws_the_question(temporal, client, user_id):
    async with worker(temporal, client, queue := unique()):
        run = await temporal.start_workflow(Plan.run, user_id, id=queue, task_queue=queue)
        question = await the_question(client)
        await run.cancel()
        assert (await client.wait(question.message_id, timeout=60)).result == "canceled"
        with pytest.raises(WorkflowFailureError):
            await asyncio.wait_for(run.result(), 60)


async def test_a_refusal_fails_the_workflow_at_once(temporal, client):
    async with worker(temporal, client, queue := unique()):
        with pytest.raises(WorkflowFailureError) as raised:
            await temporal.execute_workflow(Plan.run, "nobody", id=queue, task_queue=queue)
    assert raised.value.cause.cause.non_retryable
    assert "user_id" in raised.value.cause.cause.message
