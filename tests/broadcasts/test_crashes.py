from collections import Counter
from datetime import timedelta

from support.broadcasts import Sent, sheet
from support.mail_server import MailServer, Stall
from support.processes import ReachProcess
from support.stack import Stack, config_for
from support.waiting import eventually

from agent_reach.domain.types import now
from agent_reach.runtime.settings import Settings

PLACES = 4
BRIEF = {
    "delivery": {"send_timeout": "3s", "lease_margin": "1s", "unknown_grace": "100ms"},
    "providers": {"mail": {"max_in_flight": PLACES}},
    "broadcasts": {"page_size": 10},
}


def test_kill_9_loses_nobody_and_repeats_nobody(temporal_address, database_url, tmp_path, hook):
    people = [f"person{number}@example.com" for number in range(60)]
    with MailServer() as mail:
        mail.script(people[25], Stall())  # Kept by the server, which never says so.
        database = {"url": database_url}
        config = config_for(temporal_address, tmp_path, mail, hook, database=database, **BRIEF)
        api = Stack(Settings(**config), worker=False)
        try:
            with ReachProcess(config, "worker") as worker:
                sent = Sent(api, csv=sheet(["email"], *([each] for each in people)))
                eventually(lambda: mail.to(people[25]))
                worker.kill()
            survivor = Stack(Settings(**config), api=False)
            try:
                counts = sent.done()["counts"]
            finally:
                survivor.stop()
            results = {m["deliveries"][0]["address"]: m["result"] for m in sent.messages()}
        finally:
            api.stop()
            mail.release()

        received = Counter({each: len(mail.to(each)) for each in people})
    assert counts.keys() == {"achieved", "unknown"} and counts["unknown"] < PLACES
    assert results[people[25]] == "unknown" and max(received.values()) == 1
    assert all(received[each] for each in people if results[each] == "achieved")


def test_workers_share_a_persons_cap(launch, postgres_url):
    """Each server has a task queue of its own, so each broadcast runs on another worker."""
    limits = {"per_user": [{"max": 1, "per": "1h"}]}
    servers = [launch(database={"url": postgres_url}, limits=limits) for _ in range(2)]
    people = [f"person{number}@example.com" for number in range(12)]
    start = (now() + timedelta(seconds=1)).isoformat()

    both = [
        Sent(server, csv=sheet(["email"], *([each] for each in order)), expected_at=start)
        for server, order in zip(servers, (people, people[::-1]), strict=True)
    ]

    def standing():
        return [m["waiting"] or m["done"] for each in both for m in each.messages()]

    eventually(lambda: len(found := standing()) == 24 and all(found))
    assert [sum(len(each.mail.to(person)) for each in servers) for person in people] == [1] * 12
