"""Schemathesis makes valid and invalid requests from the OpenAPI document. None may break it.

For a deeper search: `OPENAPI_EXAMPLES=200 pytest tests/gateway/test_openapi.py --timeout=0`.
"""

import os
import socket
from collections import Counter

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings, strategies
from schemathesis import GenerationMode
from support.fakes.webhook import FakeWebhook
from support.mail_server import MailServer
from support.shop import Shop, Tasks, counting, task_settings
from support.stack import Stack, config_for

from agent_reach.runtime.settings import Settings

EXAMPLES = int(os.environ.get("OPENAPI_EXAMPLES", 10))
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
        yield stack
        stack.stop()
        assert (mail.sessions, hook.requests, strays) == ([], [], [])


def real_ids(api):
    """Made-up ids end at a 404, which would leave most of each route untried."""
    api.ok("PUT", "/v1/templates/known", {"versions": {"default": {"body": "Hello"}}})
    user_id = api.user()["user_id"]
    return {
        "user_id": user_id,
        "message_id": api.reach(user_id=user_id),
        "task_id": Tasks(api).create(**counting([1])),
        "template_id": "known",
        "provider": "mail",
    }


def is_endless(operation):
    answers = operation.definition.raw["responses"].get("200", {})
    return "text/event-stream" in answers.get("content", {})


def test_no_request_gets_a_server_error(api):
    schema = schemathesis.openapi.from_dict(api.ok("GET", "/openapi.json"))
    operations = [each.ok() for each in schema.get_all_operations()]
    # Last, since they switch off and take away what the others need.
    operations.sort(key=lambda each: any(word in each.path for word in ("kill", "cancel", "agent")))
    known, statuses, broken = real_ids(api), Counter(), {}
    inbox_token = api.ok("POST", f"/v1/users/{known['user_id']}/inbox-token")["token"]

    def attempt(case, with_real_ids):
        for given_ids in (case.path_parameters, case.body) if with_real_ids else ():
            if isinstance(given_ids, dict):
                given_ids.update({name: known[name] for name in given_ids.keys() & known.keys()})
        for given_wait in (case.query, case.body):
            if isinstance(given_wait, dict) and "wait" in given_wait:
                given_wait["wait"] = 0
        key = inbox_token if case.path.startswith(("/v1/inbox", "/inbox")) else api.key
        headers = {"Authorization": f"Bearer {key}"}
        response = case.call(base_url=api.url, headers=headers, session=link, allow_redirects=False)
        statuses[response.status_code // 100] += 1
        if response.status_code >= 500:
            broken.setdefault(case.operation.label, case.as_curl_command()[:1000])

    with requests.Session() as link:
        link.trust_env = False
        for operation in (each for each in operations if not is_endless(each)):
            cases = [operation.as_strategy(generation_mode=mode) for mode in GenerationMode]
            SEEDED(given(strategies.one_of(cases), strategies.booleans())(attempt))()

    assert broken == {}
    assert min(statuses[2], statuses[4]) > len(operations)
