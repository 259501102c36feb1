"""Two `reach api` and two `reach worker` processes on one PostgreSQL."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from support.fakes.webhook import FakeWebhook
from support.mail_server import MailServer
from support.processes import ReachProcess
from support.programs import free_port
from support.promises import answer_path, audit
from support.stack import config_for, merged


@pytest.fixture
def cluster(temporal_address, postgres_url, tmp_path):
    with ExitStack() as exits:
        mail, hook = exits.enter_context(MailServer()), exits.enter_context(FakeWebhook())
        shared = {
            "database": {"url": postgres_url},
            "limits": {"per_user": [{"max": 3, "per": "1h"}]},
            "security": {"secret_key": None},  # They must agree on one through the database.
        }
        config = config_for(temporal_address, tmp_path, mail, hook, **shared)
        processes = []
        for number, command in enumerate(["api", "api", "worker", "worker"]):
            own = {"data": str(tmp_path / str(number)), "server": {"port": free_port()}}
            processes.append(ReachProcess(merged(config, own), command).start(wait=False))
            exits.callback(processes[-1].close)
        for each in processes:  # They have all met an empty database at once.
            each.ready()
        apis = [each.api for each in processes[:2]]
        yield SimpleNamespace(mail=mail, hook=hook, apis=apis, workers=processes[2:])


def test_any_process_can_do_any_part(cluster):
    """One test, since the cluster takes longer to start than all of this."""
    with ThreadPoolExecutor(8) as pool:
        work_is_shared_and_done_once(cluster, pool)
        a_cap_holds_across_workers(cluster, pool)
        waits_and_streams_wake_for_what_another_process_stored(cluster, pool)


def work_is_shared_and_done_once(cluster, pool):
    def post(number):
        pair = number // 2  # Each request goes to both APIs at once.
        to = {"email": f"p{pair}@example.com"} if pair % 2 else {"webhook": cluster.hook.url}
        request = {"to": to, "text": "Hello", "until": "sent"}
        key = {"Idempotency-Key": f"request-{pair}"}
        return cluster.apis[number % 2].ok("POST", "/v1/messages", request, headers=key)

    ids = [each["message_id"] for each in pool.map(post, range(80))]
    assert ids[0::2] == ids[1::2]
    messages = [cluster.apis[0].done(each) for each in ids[0::2]]
    assert {each["result"] for each in messages} == {"achieved"}
    assert audit(messages, cluster.mail.mails, cluster.hook.requests).broken == {}
    assert all("attempt.finished" in each.log for each in cluster.workers)


def a_cap_holds_across_workers(cluster, pool):
    first, to = cluster.apis[0], {"email": "busy@example.com"}
    ids = pool.map(lambda number: cluster.apis[number % 2].reach(to=to, until="sent"), range(8))
    settled = [first.when(each, lambda it: it["done"] or it["waiting"]) for each in list(ids)]
    assert sum(each["done"] for each in settled) == len(cluster.mail.to(to["email"])) == 3


def waits_and_streams_wake_for_what_another_process_stored(cluster, pool):
    first, second = cluster.apis
    question = first.reach(to={"email": "ann@example.com"}, ask={"type": "approval"})
    first.when(question, "SENT")
    waiting = pool.submit(first.get, f"/v1/messages/{question}?wait=55")
    with first.stream("GET", "/v1/stream") as stream:
        [asked] = cluster.mail.to("ann@example.com")
        second.ok("POST", answer_path(asked), {"value": False})
        lines = stream.iter_lines()
        events = (json.loads(line[5:]) for line in lines if line.startswith("data:"))
        assert next(each for each in events if each["type"] == "answer")["message_id"] == question
    assert waiting.result(30).json()["answer"]["value"] is False
