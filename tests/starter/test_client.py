import base64
import inspect
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from support.stack import unique

import agent_reach
from agent_reach import (
    AsyncClient,
    Client,
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    RateLimited,
    ReachRequest,
    Unauthorized,
)
from agent_reach.starter.fields import Fields

LATER = datetime.now(UTC) + timedelta(hours=1)


@pytest.fixture
def admin(server):
    with Client(server.url, server.key) as client:
        yield client


@pytest.fixture
def agent(admin):
    with Client(admin.url, admin.keys.create(unique("agent")).key) as client:
        yield client


@pytest.fixture
def user(server):
    return server.user()["user_id"]


def test_a_notice_is_sent_and_followed_to_its_receipt(admin, agent, user):
    sent = agent.notify(user, "Built", subject="CI", ttl=timedelta(hours=1))
    assert agent.wait(sent.message_id, "sent").status == "SENT"
    assert not agent.wait(sent.message_id, timeout="50ms").done

    admin.receipt(sent.message_id, "delivered", timestamp=datetime.now(UTC))

    assert agent.wait(sent.message_id).result == "achieved"
    assert next(agent.timeline(sent.message_id)).type == "message.accepted"
    assert agent.resend(sent.message_id).message_id != sent.message_id


async def test_the_async_client_has_the_same_methods(server, user):
    async with AsyncClient(server.url, server.agent().key) as client:
        sent = await client.send(ReachRequest(user_id=user, text="Hi", until="sent"))
        assert (await client.wait(sent.message_id)).result == "achieved"
        assert [each.message_id async for each in client.list()] == [sent.message_id]
        stream = client.stream(0)
        assert (await anext(stream)).type == "message.accepted"
        await stream.aclose()
        assert inspect.iscoroutinefunction(client.notify)


async def test_the_blocking_client_works_where_a_loop_is_running(admin, user):
    assert [each.user_id for each in admin.users.list(user)] == [user]


def test_a_path_is_attached(agent, user, tmp_path):
    (file := tmp_path / "report.csv").write_text("a,b")
    given = {"filename": "b.bin", "content": base64.b64encode(b"12345").decode()}
    sent = agent.notify(user, "See", attachments=[file, given])
    assert [(each.filename, each.size) for each in sent.attachments] == [
        ("report.csv", 3),
        ("b.bin", 5),
    ]
    assert sent.attachments[0].content_type == "text/csv"


def test_cancel_by_id_or_by_key(agent, user):
    first = agent.notify(user, "a", expected_at=LATER)
    agent.notify(user, "b", expected_at=LATER, key="order-1")
    assert agent.cancel(first.message_id).result == "canceled"
    assert agent.cancel(key="order-1").result == "canceled"
    with pytest.raises(Conflict, match="already ended"):
        agent.cancel(first.message_id)
    page = agent.page(limit=1, done=True, since=first.created_at)
    assert agent.page(limit=1, cursor=page.next_cursor).data[0].message_id == first.message_id


def test_a_list_goes_through_every_page(admin):
    prefix = unique("many")
    for number in range(53):
        admin.users.put(f"{prefix} #{number}?")
    assert len({each.user_id for each in admin.users.list(prefix)}) == 53


def test_an_idempotency_key_may_be_in_any_script(agent, user):
    ids = {agent.notify(user, "a", idempotency_key="订单 1").message_id for _ in range(2)}
    assert len(ids) == 1


def test_a_stream_resumes_after_a_cursor(agent, user):
    sent = agent.notify(user, "a\u2028b", until="sent")
    agent.wait(sent.message_id)
    first, *rest = agent.timeline(sent.message_id)
    assert list(islice(agent.stream(first.id), len(rest))) == rest


def test_errors_carry_the_problem(admin, agent, user):
    with pytest.raises(Invalid) as raised:
        agent.notify(user, "a", ttl="soon")
    assert (raised.value.field, raised.value.problem.status) == ("ttl", 422)
    with pytest.raises(NotFound):
        agent.get("msg_none")
    with pytest.raises(Forbidden, match="users:write"):
        agent.users.put(user, name="X")
    with pytest.raises(Unauthorized):
        next(Client(agent.url, "wrong").stream())
    with pytest.raises(Invalid, match="cannot be an id"):
        agent.get("../keys")

    admin.agents.permit(agent.me().agent, {"rate": {"max": 1, "per": "1h"}})
    agent.notify(user, "a")
    with pytest.raises(RateLimited) as raised:
        agent.notify(user, "b")
    assert raised.value.retry_after > 60
    assert next(admin.agents.refusals(agent=agent.me().agent)).code == "missing_scope"


def test_people_and_templates(admin, user):
    admin.users.put(user, name="Ada", quiet_hours=None)
    assert admin.users.get(user).addresses == {"email": f"{user}@example.com"}
    assert admin.users.reachability(user).reachable

    name = unique("t")
    admin.templates.put(name, versions={"default": {"body": "Hi {{ who }}"}})
    assert admin.templates.get(name, 1).revision == admin.templates.reset(name).revision
    assert name in [each.template_id for each in admin.templates.list()]
    assert admin.templates.preview(name, {"who": "Bo"}).versions["default"].text == "Hi Bo"
    request = {"user_id": user, "template_id": name, "template_data": {"who": "Cy"}}
    assert admin.preview(request).content.text.strip() == "Hi Cy"
    admin.wait(admin.send(request, until="sent").message_id)
    assert [row.sent for row in admin.templates.stats(template_id=name)] == [1]


def test_dead_letters_and_suppressions(admin, agent, server):
    def bounce():
        sent = agent.notify({"email": (address := f"{unique()}@example.com")}, "a")
        agent.wait(sent.message_id, "sent")
        admin.receipt(sent.message_id, "bounced")
        assert agent.wait(sent.message_id).result == "failed"
        assert [each.channel for each in admin.users.suppressions(address)] == ["email"]
        admin.users.lift_suppression("email", address)
        return sent.message_id

    first, second, third = bounce(), bounce(), bounce()
    assert len(list(agent.dead_letters.list())) == 3
    assert agent.dead_letters.replay(first).replay_of == first
    assert agent.dead_letters.dismiss(second).dead_letter == "dismissed"
    assert [each.replay_of for each in agent.dead_letters.replay_all().data] == [third]


def test_keys_and_switches(admin, user):
    made = admin.keys.create(name := unique("agent"), ["send"])
    admin.controls.kill("agent", name, reason="testing")
    admin.controls.roll_out("agent", name, {"stage": "internal"})
    assert {each.kind for each in admin.controls.list() if each.name == name} == {"kill", "rollout"}
    admin.controls.revive("agent", name)
    assert {each.kind for each in admin.controls.list() if each.name == name} == {"rollout"}
    admin.controls.reset_breaker("mail")
    assert "mail" in [each.provider for each in admin.controls.providers()]
    assert admin.agents.get(name) in admin.agents.list()
    assert admin.keys.revoke(made.key_id) in admin.keys.list()
    assert admin.request("get", "/v1/users", params={"q": user})["data"][0]["user_id"] == user


def test_every_field_of_a_request_is_a_typed_keyword():
    assert set(Fields.__annotations__) == set(ReachRequest.model_fields)


def test_every_public_name_loads():
    assert [getattr(agent_reach, name).__name__ for name in dir(agent_reach)] == agent_reach.__all__
