"""Sends through kill -9s and provider faults, then holds the server's word against what arrived.

    make chaos ARGS="--reaches 2000 --kills 20 --faults 0.1"

Half go by SMTP and half by webhook, through `reach api`, two `reach worker`s, Temporal and
PostgreSQL, each a process of its own. Exits 1 if any reach is lost, doubled or overclaimed.
"""

import argparse
import itertools
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
from support.fake_http import DROP, Reply
from support.fakes.webhook import FakeWebhook
from support.mail_server import Drop, MailServer, Refuse
from support.postgres_server import PostgresServer
from support.processes import ReachProcess
from support.promises import audit
from support.stack import config_for
from support.temporal_server import TemporalServer
from support.waiting import eventually

VICTIMS = ("worker", "API", "Temporal", "PostgreSQL")
TIMING = {
    "retry_after": ["200ms", "500ms", *["1s"] * 10],
    "unknown_grace": "2s",
    "sweep_every": "2s",
}
PATIENCE = 300
"""Seconds without an answer, after which a reach counts as lost."""


class Faults:
    def __init__(self, share, seed):
        self._share, self._random, self.made = share, random.Random(seed), Counter()

    def draw(self, kinds):
        """The name of one of `kinds`, or None for a call that goes well."""
        if self._random.random() >= self._share:
            return None
        self.made[name := self._random.choice(list(kinds))] += 1
        return name


class FaultyMail(MailServer):
    KINDS = {
        "451 at RCPT": Refuse("451 4.3.0 try again later"),
        "451 after the dot": Refuse("451 4.3.0 try again later", at="DATA"),
        "hung up at RCPT": Drop(at="RCPT"),
        "kept the mail and hung up": Drop(at="DATA"),
    }

    def __init__(self, faults):
        super().__init__()
        self._faults = faults

    def _next_step(self, recipient):
        return self.KINDS.get(self._faults.draw(self.KINDS))


class FaultyWebhook(FakeWebhook):
    KINDS = {"429": Reply(429), "503": Reply(503), "took the webhook and hung up": DROP}

    def __init__(self, faults):
        self._faults, self.taken = faults, []
        super().__init__()

    def respond(self, request):
        reply = self.KINDS.get(self._faults.draw(self.KINDS)) or super().respond(request)
        if reply is DROP or reply.status == 204:
            self.taken.append(request)
        return reply


class World:
    def __init__(self, exits, faults):
        enter = exits.enter_context
        self.mail, self.hook = enter(FaultyMail(faults)), enter(FaultyWebhook(faults))
        postgres, temporal = enter(PostgresServer(fsync=True)), enter(TemporalServer())
        own = {"database": {"url": postgres.url()}, "delivery": TIMING}
        data = enter(tempfile.TemporaryDirectory())
        api = enter(
            ReachProcess(config_for(temporal.address, data, self.mail, self.hook, **own), "api")
        )
        workers = [enter(ReachProcess(api.config, "worker")) for _ in range(2)]
        self.processes = dict(zip(VICTIMS, (workers, [api], [temporal], [postgres]), strict=True))
        self._api = api.api

    def arrivals(self):
        return len(self.mail.mails) + len(self.hook.taken)

    def accept(self, number):
        to = {"email": f"p{number}@example.com"} if number % 2 else {"webhook": self.hook.url}
        request = {"to": to, "text": f"Reach {number}", "until": "sent"}
        key = {"Idempotency-Key": f"reach-{number}"}
        return self._insist("POST", "/v1/messages", json=request, headers=key)["message_id"]

    def ending(self, message_id, deadline):
        while True:
            wait = max(0, min(30, int(deadline - time.monotonic())))
            message = self._insist("GET", f"/v1/messages/{message_id}?wait={wait}")
            if message["done"] or not wait:
                return message

    def _insist(self, method, path, **options):
        """As a careful agent does: again after a 503 or a lost connection."""

        def answered():
            with suppress(httpx.TransportError):
                if (response := self._api.request(method, path, **options)).status_code != 503:
                    return [response]
            time.sleep(0.25)
            return None

        [response] = eventually(answered, PATIENCE)
        assert response.is_success, f"{method} {path}: {response.text}"
        return response.json()


def send_through_kills(world, reaches, kills, chance):
    """Each kill comes when part of a fresh batch has arrived, so that sends are under way."""
    rounds = (chance.sample(VICTIMS, len(VICTIMS)) for _ in range(kills))
    victims = list(itertools.chain.from_iterable(rounds))[:kills]
    accepting = []
    with ThreadPoolExecutor(16) as agents:
        for turn, victim in enumerate(victims, start=1):
            batch = range(len(accepting), reaches * turn // kills)
            enough = world.arrivals() + max(1, len(batch) * chance.uniform(0.2, 0.6))
            accepting += [agents.submit(world.accept, number) for number in batch]
            eventually(lambda enough=enough: world.arrivals() >= enough, PATIENCE)
            process = chance.choice(world.processes[victim])
            process.kill()
            print(f"kill {turn}: {victim}, at {world.arrivals()} arrivals", flush=True)
            process.start()
    return [each.result() for each in accepting]


def main(reaches=2000, kills=20, faults=0.1, seed=1):
    injected = Faults(faults, seed)
    with ExitStack() as exits:
        world, began = World(exits, injected), time.monotonic()
        ids = send_through_kills(world, reaches, kills, random.Random(seed))
        deadline = time.monotonic() + PATIENCE
        messages = [world.ending(each, deadline) for each in ids]
        seconds = time.monotonic() - began

    found = audit(messages, world.mail.mails, world.hook.taken)
    posted = Counter(each.json["data"]["message_id"] for each in world.hook.taken)
    found.duplicated += posted.keys() - set(ids)  # A repeated request that made a second reach.
    print(f"\n{reaches:,} reaches through {kills} kill -9s in {seconds:.0f} s")
    print(f"provider faults: {injected.made.total()} {dict(injected.made)}")
    print(f"results: {dict(Counter(each['result'] for each in messages))}")
    print(f"lost: {len(found.lost)}")
    print(f"duplicates: {len(found.duplicated)}")
    print(f"reported as sent but not received: {len(found.overclaimed)}")
    print(
        f"unknown: {len(found.unknown)}, of which {len(found.unknown_but_received)} had arrived;"
        f" the mail server itself left {injected.made['kept the mail and hung up']} in doubt"
    )
    print(f"webhooks repeated under their one webhook-id: {posted.total() - len(posted)}")
    if found.broken:
        sys.exit(f"broken promises: {found.broken}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--reaches", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--faults", type=float, default=0.1, help="the share of provider calls")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if not 0 < arguments.kills <= arguments.reaches:
        parser.error("give at least one kill, and at least as many reaches as kills")
    main(**vars(arguments))
