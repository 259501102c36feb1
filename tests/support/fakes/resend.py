"""Resend's API with its idempotency keys, and its events as Svix's SDK signs them."""

import json
from base64 import b64encode

from support.contract import HttpHarness, hook_request
from support.fake_http import Reply
from svix.webhooks import Webhook

from agent_reach.domain.types import new_id, now

API_KEY = "re_fake_key_for_tests"
WEBHOOK_SECRET = "whsec_" + b64encode(b"twenty-four bytes long..").decode()


def error(status, name, message="", **headers):
    return Reply(status, {"statusCode": status, "name": name, "message": message}, headers)


class FakeResend(HttpHarness):
    address = "ann@example.org"
    secrets = (API_KEY, WEBHOOK_SECRET)
    throttled = error(429, "rate_limit_exceeded", **{"retry-after": "1"})
    bad_recipient = error(422, "validation_error", "Invalid `to` field.")

    def __init__(self):
        super().__init__()
        self.last_event = "sent"
        self.domains = [{"name": "example.com", "status": "verified"}]
        self.sending_only = False
        self.settings = {
            "adapter": "resend",
            "base_url": self.url,
            "api_key": API_KEY,
            "sender": "Agent <agent@example.com>",
            "webhook_secret": WEBHOOK_SECRET,
        }

    @property
    def mails(self):
        """The first request under each idempotency key: what would really go out."""
        first = {}
        for send in self.sends:
            first.setdefault(send.headers["idempotency-key"], send)
        return first

    def is_send(self, request):
        return (request.method, request.path) == ("POST", "/emails")

    def text_of(self, request):
        return request.json["text"]

    def respond(self, request):
        if request.headers.get("authorization") != f"Bearer {API_KEY}":
            return error(403, "invalid_api_key", "API key is invalid")
        if "user-agent" not in request.headers:
            return Reply(403, "error code: 1010")
        if self.is_send(request):
            key = request.headers["idempotency-key"]
            if self.mails[key].body != request.body:
                return error(409, "invalid_idempotent_request")
            return Reply(200, {"id": f"email-{list(self.mails).index(key)}"})
        if self.sending_only:
            return error(401, "restricted_api_key", "This API key is restricted to sending")
        match request.path.split("/")[1:]:
            case ["emails", email_id]:
                return Reply(200, {"id": email_id, "last_event": self.last_event})
            case ["domains"]:
                return Reply(200, {"data": self.domains})
            case ["usage"]:
                daily, monthly = {"limit": 100, "used": 5}, {"limit": 3000, "used": 2990}
                return Reply(200, {"emails": {"daily": daily, "monthly": monthly}})
        return error(404, "not_found")

    def event(self, name, number=0, **data):
        """An event about the mail that was sent as `number`."""
        tags = list(self.mails.values())[number].json["tags"] if self.mails else []
        about = {"email_id": f"email-{number}", "tags": {t["name"]: t["value"] for t in tags}}
        return {"type": f"email.{name}", "created_at": "2026-11-03T10:00:00Z", "data": about | data}

    def hook(self, event, signed_at=None):
        body, event_id, signed_at = json.dumps(event), new_id("msg"), signed_at or now()
        headers = {
            "svix-id": event_id,
            "svix-timestamp": str(int(signed_at.timestamp())),
            "svix-signature": Webhook(WEBHOOK_SECRET).sign(event_id, signed_at, body),
        }
        return hook_request(body.encode(), headers)

    def genuine_hook(self):
        return self.hook(self.event("delivered")) if self.settings["webhook_secret"] else None
