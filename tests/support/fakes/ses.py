"""SES v2, checking each signature with botocore, and the SNS topic that carries its events."""

import json
import re
from base64 import b64decode, b64encode
from datetime import timedelta
from functools import cache

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from support.contract import HttpHarness, hook_request
from support.fake_http import Reply
from support.mail_server import Mail

from agent_reach.domain.types import new_id, now

REGION = "eu-west-1"
TOPIC = f"arn:aws:sns:{REGION}:123456789012:mail-events"
CERTIFICATE = "/SimpleNotificationService-0123456789abcdef.pem"
KEYS = Credentials("AKIDFAKE", "fake/secret+key", "fake-session-token")


def error(status, name, message=""):
    return Reply(status, {"message": message}, {"x-amzn-ErrorType": f"{name}:http://internal/"})


@cache
def _signing_key():
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name.from_rfc4514_string("CN=sns.amazonaws.com")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now(), now() + timedelta(1))
    return key, builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


class FakeSes(HttpHarness):
    address = "ann@example.org"
    secrets = (KEYS.secret_key, KEYS.token)
    throttled = error(429, "TooManyRequestsException", "Maximum sending rate exceeded.")
    bad_recipient = error(400, "BadRequestException", "Illegal address")

    def __init__(self):
        super().__init__()
        self.insights = ["SEND"]
        self.account = {
            "SendingEnabled": True,
            "ProductionAccessEnabled": True,
            "SendQuota": {"Max24HourSend": 200.0, "MaxSendRate": 1.0, "SentLast24Hours": 3.0},
        }
        self.settings = {
            "adapter": "ses",
            "base_url": self.url,
            "sns_base_url": self.url,
            "region": REGION,
            "access_key_id": KEYS.access_key,
            "secret_access_key": KEYS.secret_key,
            "session_token": KEYS.token,
            "sender": "Agent <agent@example.com>",
            "configuration_set_name": "reach",
            "topic_arn": TOPIC,
        }

    def is_send(self, request):
        return request.path == "/v2/email/outbound-emails"

    def mail_of(self, request):
        [recipient] = request.json["Destination"]["ToAddresses"]
        return Mail("", recipient, b64decode(request.json["Content"]["Raw"]["Data"]))

    def text_of(self, request):
        return self.mail_of(request).text

    def respond(self, request):
        if request.path == CERTIFICATE:
            return Reply(200, _signing_key()[1])
        if request.query.get("Action") == "ConfirmSubscription":
            return Reply(200, "<ConfirmSubscriptionResponse/>")
        if not self._is_signed(request):
            return error(403, "InvalidSignatureException", "The signature does not match")
        match request.path.split("/")[3:]:
            case ["outbound-emails"]:
                number = next(n for n, send in enumerate(self.sends) if send is request)
                return Reply(200, {"MessageId": f"ses-{number}"})
            case ["account"]:
                return Reply(200, self.account)
            case ["insights", message_id, ""]:
                events = [{"Type": name} for name in self.insights]
                return Reply(200, {"MessageId": message_id, "Insights": [{"Events": events}]})
        return error(404, "NotFoundException")

    def event(self, name, number=0, **parts):
        """A configuration set's event about the mail that was sent as `number`."""
        tags = self.sends[number].json["EmailTags"] if self.sends else []
        mail = {"messageId": f"ses-{number}", "tags": {t["Name"]: [t["Value"]] for t in tags}}
        return {"eventType": name, "mail": mail, **parts}

    def hook(self, event, version="1", **changes):
        """What SNS posts. `changes` are made before signing."""
        post = {
            "Type": "Notification",
            "MessageId": new_id("sns"),
            "TopicArn": TOPIC,
            "Subject": "Amazon SES Email Event Notification",
            "Message": event if isinstance(event, str) else json.dumps(event),
            "Timestamp": "2026-11-03T10:00:00.000Z",
            "SigningCertURL": f"https://sns.{REGION}.amazonaws.com{CERTIFICATE}",
            **changes,
        }
        covered = sorted(name for name in post if post[name] and name != "SigningCertURL")
        text = "".join(f"{name}\n{post[name]}\n" for name in covered)
        algorithm = hashes.SHA1() if version == "1" else hashes.SHA256()
        signature = _signing_key()[0].sign(text.encode(), padding.PKCS1v15(), algorithm)
        post |= {"SignatureVersion": version, "Signature": b64encode(signature).decode()}
        return hook_request(json.dumps(post).encode(), {"Content-Type": "text/plain"})

    def genuine_hook(self):
        return self.hook(self.event("Delivery")) if self.settings["topic_arn"] else None

    def _is_signed(self, request):
        given = request.headers.get("authorization", "")
        names = re.search(r"SignedHeaders=([^,]+)", given)
        if not names or request.headers.get("x-amz-security-token") != KEYS.token:
            return False
        headers = {name: request.headers[name] for name in names[1].split(";")}
        same = AWSRequest(request.method, self.url + request.target, headers, request.body)
        same.context["timestamp"] = request.headers["x-amz-date"]
        auth = SigV4Auth(KEYS, "ses", REGION)
        signature = auth.signature(auth.string_to_sign(same, auth.canonical_request(same)), same)
        return given == (
            f"AWS4-HMAC-SHA256 Credential={auth.scope(same)}, "
            f"SignedHeaders={names[1]}, Signature={signature}"
        )
