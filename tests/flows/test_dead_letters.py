"""Dead letters, lists and resending."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from support.mail_server import Refuse
from support.stack import unique


def dead_letter(api, server, reply="554 5.6.0 not today", **request):
    address = f"{unique()}@example.com"
    server.mail.script(address, Refuse(reply))
    return api.done(api.reach(to={"email": address}, until="sent", **request)), address


def ids(page):
    return [each["message_id"] for each in page["data"]]


def test_a_dead_letter_replays_once_however_many_ask(launch, database_url):
    server = launch(database={"url": database_url})
    files = [{"filename": "a.txt", "content": "aGk="}]
    dead, address = dead_letter(server, server, attachments=files)
    [listed] = server.ok("GET", "/v1/dead-letters")["data"]
    assert "not today" in listed["reason"]
    assert listed["deliveries"][0]["attempts"][0]["outcome"] == "rejected"

    with ThreadPoolExecutor(8) as pool:
        path = f"/v1/dead-letters/{dead['message_id']}/replay"
        responses = sorted(
            pool.map(lambda _: server.post(path), range(8)), key=lambda r: r.status_code
        )
    assert [each.status_code for each in responses] == [202] + [409] * 7
    assert server.done(responses[0].json()["message_id"])["replay_of"] == dead["message_id"]
    assert [mail.files for mail in server.mail.to(address)] == [{"a.txt": b"hi"}]
    assert ids(server.ok("GET", "/v1/dead-letters")) == []


def test_replay_by_filter_and_dismiss(server):
    agent = server.agent()
    wanted = [dead_letter(agent, server, session_id="s")[0]["message_id"] for _ in range(2)]
    other = dead_letter(agent, server)[0]["message_id"]

    replays = agent.ok("POST", "/v1/dead-letters/replay", {"session_id": "s"})
    assert sorted(each["replay_of"] for each in replays["data"]) == sorted(wanted)
    assert agent.ok("POST", "/v1/dead-letters/replay", {"session_id": "s"})["data"] == []

    agent.ok("POST", f"/v1/dead-letters/{other}/dismiss")
    assert ids(agent.ok("GET", "/v1/dead-letters?state=dismissed")) == [other]
    assert agent.post(f"/v1/dead-letters/{other}/replay").status_code == 409


def test_only_an_operators_replay_lifts_the_bounce_that_caused_it(server):
    agent = server.agent()
    dead, address = dead_letter(agent, server, "550 5.1.1 no such mailbox")
    path = f"/v1/dead-letters/{dead['message_id']}/replay"
    assert "suppressed" in agent.post(path).json()["detail"]
    again = server.done(server.ok("POST", path)["message_id"])
    assert (again["agent"], len(server.mail.to(address))) == (agent.name, 1)


def test_messages_are_listed_by_person_address_status_and_time(launch, database_url):
    server = launch(database={"url": database_url})
    server.user("ann")
    first, second = (
        server.done(server.reach(user_id="ann", until="sent"))["message_id"] for _ in range(2)
    )
    between = datetime.now(UTC).isoformat()
    hook = server.done(server.reach(to={"webhook": server.hook.url}))["message_id"]

    def listed(**params):
        return server.ok("GET", "/v1/messages", params=params)

    assert ids(listed(user_id="ann")) == ids(listed(address="ann@example.com")) == [second, first]
    assert ids(listed(status="DELIVERED")) == ids(listed(since=between)) == [hook]
    page = listed(until=between, limit=1)
    rest = listed(until=between, limit=1, cursor=page["next_cursor"])
    assert (ids(page), ids(rest), rest["next_cursor"]) == ([second], [first], None)
    assert server.get("/v1/messages?cursor=x").status_code == 422


def test_only_an_ended_message_can_be_resent(server):
    address = f"{unique()}@example.com"
    message_id = server.reach(to={"email": address})
    server.when(message_id, "SENT")
    assert server.post(f"/v1/messages/{message_id}/resend").status_code == 409
    server.receipt(message_id, "delivered")
    server.when(server.ok("POST", f"/v1/messages/{message_id}/resend")["message_id"], "SENT")
    assert len(server.mail.to(address)) == 2
