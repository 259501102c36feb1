"""Holds what a server says against what the mail server and the webhook really got."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field


@dataclass
class Findings:
    """Lists of message ids."""

    lost: list = field(default_factory=list)
    """Not received, and not reported as unknown either."""
    duplicated: list = field(default_factory=list)
    overclaimed: list = field(default_factory=list)
    """Reported as sent, but not received."""
    unknown: list = field(default_factory=list)
    unknown_but_received: list = field(default_factory=list)

    @property
    def broken(self):
        promises = {name: getattr(self, name) for name in ("lost", "duplicated", "overclaimed")}
        return {name: ids for name, ids in promises.items() if ids}


def audit(messages, mails, webhook_requests):
    """Each message must have one delivery, and each mail an address of its own.

    A webhook may come more than once, but only under its one `webhook-id`.
    """
    mails_to, webhook_ids = Counter(mail.recipient for mail in mails), defaultdict(set)
    for request in webhook_requests:
        webhook_ids[request.json["data"]["message_id"]].add(request.headers["webhook-id"])

    findings = Findings()
    for message in messages:
        message_id, unknown = message["message_id"], message["result"] == "unknown"
        received = len(webhook_ids[message_id])
        received += sum(mails_to[each["address"]] for each in message["deliveries"])
        verdicts = {
            "lost": not (message["done"] and (received or unknown)),
            "duplicated": received > 1,
            "overclaimed": message["status"] in ("SENT", "DELIVERED") and not received,
            "unknown": unknown,
            "unknown_but_received": unknown and received,
        }
        for name in filter(verdicts.get, verdicts):
            getattr(findings, name).append(message_id)
    return findings


def answer_path(mail):
    return re.search(r"/r/\w+", mail.text)[0]


def outcomes(message):
    return [attempt["outcome"] for each in message["deliveries"] for attempt in each["attempts"]]
