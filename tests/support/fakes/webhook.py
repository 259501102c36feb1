"""An endpoint that takes signed webhooks, and a system that sends them."""

import json

from standardwebhooks import Webhook
from support.contract import HttpHarness, hook_request
from support.fake_http import Reply

from agent_reach.domain.types import new_id, now

SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


class FakeWebhook(HttpHarness):
    secrets = (SECRET.removeprefix("whsec_"), "gateway-key", "path-key")

    @property
    def address(self):
        return f"{self.url}/in/path-key"

    @property
    def settings(self):
        return {
            "adapter": "webhook",
            "secret": SECRET,
            "headers": {"X-Api-Key": "gateway-key"},
            "reply_url": f"{self.url}/replies",
        }

    def respond(self, request):
        Webhook(SECRET).verify(request.body, request.headers)
        return Reply(204)

    def text_of(self, request):
        return request.json["data"]["text"]

    def hook(self, body, webhook_id=None, *, id_header="webhook-id", at=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        webhook_id, at = webhook_id or new_id("evt"), at or now()
        headers = {
            "content-type": "application/json",
            id_header: webhook_id,
            "webhook-timestamp": str(int(at.timestamp())),
            "webhook-signature": Webhook(SECRET).sign(webhook_id, at, body),
        }
        return hook_request(body, headers)

    def genuine_hook(self):
        return self.hook({"sender": "ada", "conversation": "c1", "text": "hello"})
