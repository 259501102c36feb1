"""Schemathesis makes valid and invalid requests from the OpenAPI document. None may break it.

For a deeper search: `OPENAPI_EXAMPLES=200 pytest tests/gateway/test_openapi.py`.
"""

import os
import socket

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings, strategies
from schemathesis import GenerationMode
from support.fakes.webhook import FakeWebhook
from support.mail_server import MailServer
from support.shop import Shop, Tasks, counting, task_settings
from support.stack import Stack, config_for
from support.talking import write

from agent_reach.runtime.settings import Settings

EXAMPLES = int(os.environ.get("OPENAPI_EXAMPLES", 6))
SEEDED = settings(
    max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)


@pytest.fixture
def strays(monkeypatch):
    """Look-ups and connections that would leave loopback. They are stopped, and listed."""
    stopped, look_up, connect = [], socket.getaddrinfo, socket.socket.connect

    def check(host):
        if host != "127.0.0.1":
            stopped.append(host)
            raise OSError("tests stay on loopback")

    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *a, **k: check(host) or look_up(host, *a, **k)
    )
    monkeypatch.setattr(socket.socket, "connect", lambda it, to: check(to[0]) or connect(it, to))
    return stopped


@pytest.fixture
def api(temporal_address, postgres_url, tmp_path, strays):
    """With no worker, so that nothing is sent. On PostgreSQL, which refuses more than SQLite."""
    shop = Shop(f"sqlite+aiosqlite:///{tmp_path}/shop.db")
    own = {
        "database": {"url": postgres_url},
        "security": {"allow_hosts": []},
        "tasks": task_settings(shop.url),
    }
    with MailServer() as mail, FakeWebhook() as hook:
        config = config_for(temporal_address, tmp_path, mail, hook, **own)
        stack = Stack(Settings(**config), worker=False)
        stack.hook = hook
        yield stack
        stack.stop()
        assert (mail.sessions, hook.requests, strays) == ([], [], [])


def real_ids(api):
    """Made-up ids end at a 404, which would leave most of each route untried."""
    api.ok("PUT", "/v1/templates/known", {"versions": {"default": {"body": "Hello"}}})
    user_id = api.user()["user_id"]
    write(api, "ann", "Hello")
    broadcast = api.ok("POST", "/v1/broadcasts", {"user_ids": [user_id], "text": "Hello"})
    [inbound] = api.ok("GET", "/v1/inbound")["data"]
    return {
        "user_id": user_id,
        "message_id": api.reach(user_id=user_id),
        "inbound_id": inbound["message_id"],
        "broadcast_id": broadcast["broadcast_id"],
        "task_id": Tasks(api).create(**counting([1])),
        "template_id": "known",
        "provider": "mail",
    }


def sound_bodies(user_id):
    """Their fields must agree with each other, which a body made by chance never manages."""
    message = {"user_id": user_id, "text": "Hello"}
    return {
        "POST /v1/messages": message,
        "POST /v1/messages/preview": message,
        "POST /v1/providers/{provider}/test": message,
        "POST /v1/broadcasts": {"user_ids": [user_id], "text": "Hello"},
        "POST /v1/inbound/{message_id}/reply": {"text": "Hello"},
        "POST /v1/tasks": {"key": "job", "trace_id": "job", "owner": user_id, **counting([1])},
        "PUT /v1/templates/{template_id}": {"versions": {"default": {"body": "Hello"}}},
    }


def is_endless(operation):
    answers = operation.definition.raw["responses"].get("200", {})
    return "text/event-stream" in answers.get("content", {})


def takes_away(operation):
    words = ("kill", "cancel", "agent", "rollout", "merge")
    return operation.method.lower() == "delete" or any(each in operation.path for each in words)


@pytest.mark.timeout(60 * EXAMPLES)
def test_no_request_gets_a_server_error(api):
    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    schema = schemathesis.openapi.from_dict(api.ok("GET", "/openapi.json"), config=config)
    operations = sorted((each.ok() for each in schema.get_all_operations()), key=takes_away)
    known, succeeded, broken = real_ids(api), set(), {}
    sound = sound_bodies(known["user_id"])

    def send(case):
        headers = {"Authorization": f"Bearer {api.key}"}
        response = case.call(base_url=api.url, headers=headers, session=link, allow_redirects=False)
        if response.status_code < 300:
            succeeded.add(case.operation.label)
        elif response.status_code >= 500:
            broken.setdefault(case.operation.label, case.as_curl_command()[:1000])

    def attempt(case):
        """As it was made; with real ids; and each of its fields alone in a sound body."""
        for given_wait in (case.query, case.body):
            if isinstance(given_wait, dict) and "wait" in given_wait:
                given_wait["wait"] = 0
        send(case)
        ids = known | {"message_id": known["inbound_id"]} if "/inbound/" in case.path else known
        if real := {name: ids[name] for name in ids.keys() & (case.path_parameters or {})}:
            case.path_parameters |= real
            send(case)
        if (base := sound.get(case.operation.label)) and isinstance(case.body, dict):
            for changed in [{}, *({name: value} for name, value in case.body.items())]:
                case.body = base | changed
                send(case)

    with requests.Session() as link:
        link.trust_env = False
        for operation in (each for each in operations if not is_endless(each)):
            cases = [operation.as_strategy(generation_mode=mode) for mode in GenerationMode]
            SEEDED(given(strategies.one_of(cases))(attempt))()

    assert broken == {}
    assert sound.keys() - succeeded == set()
    assert len(succeeded) > len(operations) / 2
