"""What the API refuses, who may see what, and repeats of a request."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import structlog
from support.fake_http import FakeHttp
from support.stack import unique

MAIL = {"to": {"email": "a@example.com"}, "text": "Hello"}


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"colour": "red"}, "colour"),
        ({"text": "  "}, "text"),
        ({"text": "a\x00b"}, "text"),
        ({"text": "x" * 300_000}, "text"),
        ({"template_id": "also"}, "template_id"),
        ({"text": None, "template_id": "missing"}, "template_id"),
        ({"to": None}, "user_id"),
        ({"to": None, "user_id": "nobody"}, "user_id"),
        ({"to": {"email": "a@example.com\r\nBcc: b@example.com"}}, "to.email"),
        ({"to": {"webhook": "ftp://127.0.0.1/"}}, "to.webhook"),
        ({"to": {"webhook": "http://127.0.0.2/"}}, "allow_hosts"),
        ({"to": {"sms": "+14155550100"}}, "no provider"),
        ({"callback_url": "http://127.0.0.2/"}, "callback_url"),
        ({"channel": "pigeon"}, "channel"),
        ({"channel": "webhook"}, "no address"),
        ({"channel": []}, "channel"),
        ({"priority": "asap"}, "priority"),
        ({"expected_at": "2030-01-01T00:00:00"}, "expected_at: needs an offset"),
        ({"expected_at": "2020-01-01T00:00:00Z", "ttl": "1h"}, "expected_at"),
        ({"ttl": "31d"}, "ttl"),
        ({"ttl": "soon"}, "ttl"),
        ({"ttl": 0}, "ttl"),
        ({"ttl": "1m", "escalate_after": "2m"}, "escalate_after"),
        ({"escalate_to": ["someone"]}, "escalate_after"),
        ({"metadata": nested(20)}, "metadata"),
        ({"to": "a@example.com"}, "to: must be an object"),
        ({"ask": "approval"}, "ask: must be an object"),
        ({"ask": {"type": "choice"}}, "options"),
        ({"ask": {"type": "approval", "quorum": 2}}, "quorum"),
        ({"ask": {"type": "form", "schema": {"type": "nonsense"}}}, "ask.schema"),
        ({"attachments": [{"filename": "a", "content": "?"}]}, "attachments.0.content"),
        ({"extension": {"email": {"bcc": "b@example.com"}}}, "extension.email"),
    ],
)
def test_bad_input_is_refused_by_name_and_can_be_found_later(server, changes, named):
    trace_id = unique()
    response = server.post("/v1/messages", json=MAIL | changes | {"trace_id": trace_id})
    assert response.status_code == 422
    assert response.headers["content-type"] == "application/problem+json"
    assert named in response.json()["detail"]
    assert server.ok("GET", f"/v1/messages?trace_id={trace_id}")["data"] == []
    [logged] = server.ok("GET", f"/v1/refusals?trace_id={trace_id}")["data"]
    assert logged["code"] == response.json()["code"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 422),
        (b"{", 422),
        (b"[]", 422),
        (b"\xff\xfe", 422),
        (b"[" * 100_000, 422),
        (b'{"to": {"email": "a@example.com"}, "text": "\\ud800"}', 422),
        (b'{"to": {"email": "a@example.com"}, "text": "x", "metadata": {"a": NaN}}', 422),
        (b" " * (17 << 20), 413),
    ],
    ids=range(8),
)
def test_a_body_that_is_not_a_request_is_refused(server, body, status):
    assert server.post("/v1/messages", content=body).status_code == status


def test_a_missing_body_is_called_that(server):
    assert "the body is missing" in server.post("/v1/messages").json()["detail"]


def test_a_body_is_json_whatever_it_is_labelled(server):
    form = {"content-type": "application/x-www-form-urlencoded"}
    assert server.post("/v1/messages", content=json.dumps(MAIL), headers=form).status_code == 202


def test_every_api_route_needs_a_key(server):
    paths = server.ok("GET", "/openapi.json")["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path.startswith("/v1")]
    assert len(routes) > 30
    with httpx.Client(base_url=server.url) as stranger:
        for method, path in routes:
            assert stranger.request(method, path, content=b"{").status_code == 401, (method, path)
        assert [stranger.get(each).status_code for each in ("/healthz", "/readyz", "/docs")] == [
            200
        ] * 3


def test_an_agent_sees_only_its_own(server):
    ann, bob = (server.agent(scopes=["send", "read", "events:write"]) for _ in range(2))
    same_key = {"Idempotency-Key": "k"}
    hers, his = (each.ok("POST", "/v1/messages", MAIL, headers=same_key) for each in (ann, bob))
    path = f"/v1/messages/{hers['message_id']}"
    event = {"message_id": hers["message_id"], "event_type": "delivered"}

    assert [each["message_id"] for each in bob.ok("GET", "/v1/messages")["data"]] == [
        his["message_id"]
    ]
    assert bob.ok("GET", f"/v1/messages?agent={ann.name}")["data"] == []
    responses = [bob.get(path), bob.get(f"{path}/events"), bob.post("/v1/events", json=event)]
    responses += [bob.post(f"{path}/cancel"), bob.post(f"{path}/resend")]
    assert {each.status_code for each in responses} == {404}
    assert server.ok("GET", path)["agent"] == ann.name


def test_a_default_key_only_sends_and_reads_until_it_is_revoked(server):
    agent = server.agent()
    event = {"message_id": agent.reach(**MAIL), "event_type": "delivered"}
    refused = [
        agent.put("/v1/users/x", json={}),
        agent.put("/v1/templates/x", json={"versions": {"default": {"body": "x"}}}),
        agent.post("/v1/events", json=event),
        agent.post("/v1/keys", json={"agent": "x"}),
        agent.put(f"/v1/agents/{agent.name}/permissions", json={}),
        agent.put("/v1/kill-switches/all"),
    ]
    assert {(each.status_code, each.json()["code"]) for each in refused} == {(403, "missing_scope")}
    stored = b"".join(each.read_bytes() for each in server.settings.data.glob("reach.db*"))
    assert agent.key_id.encode() in stored and agent.key.encode() not in stored

    server.ok("DELETE", f"/v1/keys/{agent.key_id}")
    assert agent.get("/v1/messages").status_code == 401


@pytest.mark.parametrize("same", ["Idempotency-Key", "key"])
def test_twenty_repeats_at_once_send_one_message(launch, database_url, same):
    server = launch(database={"url": database_url})
    request = MAIL | ({"key": "order-1"} if same == "key" else {})
    headers = {} if same == "key" else {same: "k"}
    with ThreadPoolExecutor(20) as pool:
        made = list(
            pool.map(
                lambda _: server.ok("POST", "/v1/messages", request, headers=headers), range(20)
            )
        )
    [message_id] = {each["message_id"] for each in made}
    server.when(message_id, "SENT")
    assert len(server.mail.mails) == len(server.ok("GET", "/v1/messages")["data"]) == 1


def test_an_idempotency_key_refuses_a_changed_body_but_not_a_respelt_one(server):
    headers = {"Idempotency-Key": unique()}
    first = server.ok("POST", "/v1/messages", MAIL | {"ttl": 120}, headers=headers)
    again = server.ok(
        "POST", "/v1/messages", {"ttl": "2m", "mode": "first"} | MAIL, headers=headers
    )
    changed = server.post("/v1/messages", json=MAIL | {"text": "Other"}, headers=headers)
    assert again["message_id"] == first["message_id"]
    assert (changed.status_code, changed.json()["code"]) == (422, "idempotency_mismatch")


def test_fields_left_out_of_a_profile_stay(server):
    user_id = server.user(name="Ann", timezone="Asia/Shanghai")["user_id"]
    path = f"/v1/users/{user_id}"
    user = server.ok("PUT", path, {"addresses": {"sms": "+1 (415) 555-0100"}})
    assert (user["name"], user["timezone"]) == ("Ann", "Asia/Shanghai")
    assert user["addresses"] == {"email": f"{user_id}@example.com", "sms": "+14155550100"}
    assert list(server.ok("PUT", path, {"addresses": {"email": None}})["addresses"]) == ["sms"]
    assert server.put(path, json={"timezone": "Mars/Olympus"}).json()["field"] == "timezone"


def test_log_lines_about_a_reach_have_its_ids_and_no_body(server):
    trace_id = unique()
    with structlog.testing.capture_logs() as lines, FakeHttp() as receiver:
        request = {"to": {"webhook": f"{receiver.url}/path-secret"}, "text": "body-secret"}
        message_id = server.done(server.reach(**request, trace_id=trace_id))["message_id"]
    ours = [line for line in lines if message_id in str(line)]
    assert {"message.accepted", "attempt.finished"} <= {line["event"] for line in ours}
    assert {(line["message_id"], line["trace_id"]) for line in ours} == {(message_id, trace_id)}
    assert "-secret" not in str(lines)
