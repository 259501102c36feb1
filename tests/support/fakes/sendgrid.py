"""SendGrid's mail, logs and credits API, and its signed Event Webhook."""

import json
import re
import time
from base64 import b64encode

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.contract import HttpHarness, hook_request
from support.fake_http import Reply

API_KEY = "SG.fake-key.for-tests"


def error(status, message, field=None, **headers):
    return Reply(status, {"errors": [{"message": message, "field": field}]}, headers)


class FakeSendGrid(HttpHarness):
    address = "ann@example.org"
    secrets = (API_KEY,)
    bad_recipient = error(400, "Does not contain a valid address.", "personalizations.0.to.0.email")

    def __init__(self):
        super().__init__()
        self.scopes = ["mail.send"]
        self.status = "processed"
        """What the logs say of every mail."""
        self._key = ec.generate_private_key(ec.SECP256R1())
        public = self._key.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        self.settings = {
            "adapter": "sendgrid",
            "base_url": self.url,
            "api_key": API_KEY,
            "sender": "Agent <agent@example.com>",
            "verification_key": b64encode(public).decode(),
        }

    def is_send(self, request):
        return request.path == "/v3/mail/send"

    def text_of(self, request):
        return request.json["content"][0]["value"]

    def respond(self, request):
        if request.headers.get("authorization") != f"Bearer {API_KEY}":
            return error(401, "The provided authorization grant is invalid, expired, or revoked")
        logs = {f"sg{n}.recvd-1": send.json for n, send in enumerate(self.sends)}
        match request.method, request.path.split("/")[2:]:
            case "POST", ["mail", "send"]:
                number = next(n for n, send in enumerate(self.sends) if send is request)
                return Reply(202, headers={"X-Message-Id": f"sg{number}"})
            case "POST", ["logs"]:
                address = re.search(r'to_email = "([^"]+)"', request.json["query"])[1]
                rows = [
                    {"sg_message_id": log_id, "status": self.status}
                    for log_id, mail in logs.items()
                    if mail["personalizations"][0]["to"][0]["email"] == address
                ]
                return Reply(200, {"messages": rows[: request.json["limit"]]})
            case "GET", ["logs", log_id]:
                return Reply(200, {"custom_args": logs[log_id]["custom_args"]})
            case "GET", ["user", "credits"]:
                return Reply(200, {"total": 100, "used": len(logs), "remain": 100 - len(logs)})
            case "GET", ["scopes"]:
                return Reply(200, {"scopes": self.scopes})
        return error(404, "not found")

    def event(self, name, number=0, **fields):
        """An event about the mail that was sent as `number`."""
        return {
            "event": name,
            "timestamp": 1793700000,
            "sg_event_id": f"{name}-{number}",
            "sg_message_id": f"sg{number}.recvd-1",
            **(self.sends[number].json["custom_args"] if self.sends else {}),
            **fields,
        }

    def hook(self, events):
        body, timestamp = json.dumps(events).encode() + b"\r\n", str(int(time.time()))
        signature = self._key.sign(timestamp.encode() + body, ec.ECDSA(hashes.SHA256()))
        headers = {
            "X-Twilio-Email-Event-Webhook-Signature": b64encode(signature).decode(),
            "X-Twilio-Email-Event-Webhook-Timestamp": timestamp,
        }
        return hook_request(body, headers)

    def genuine_hook(self):
        return self.hook([self.event("delivered")]) if self.settings["verification_key"] else None
