"""A push service and its one browser: py-vapid checks the sender, and http-ece decrypts."""

import json
import secrets

import http_ece
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from py_vapid import Vapid02
from py_vapid.utils import b64urldecode, b64urlencode
from support.contract import HttpHarness
from support.fake_http import Reply

from agent_reach.domain.types import now


def _point(key):
    return b64urlencode(key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint))


class FakePushService(HttpHarness):
    """`address` is the browser's subscription, and `pushes` what its service worker gets."""

    def __init__(self):
        super().__init__()
        private_key = b64urlencode(secrets.token_bytes(32))
        self.public_key = _point(Vapid02.from_raw(private_key.encode()).public_key)
        self._browser_key = ec.generate_private_key(ec.SECP256R1())
        self._auth = secrets.token_bytes(16)
        keys = {"p256dh": _point(self._browser_key.public_key()), "auth": b64urlencode(self._auth)}
        self.subscription = {
            "endpoint": f"{self.url}/push/a1",
            "expirationTime": None,
            "keys": keys,
        }
        self.address = json.dumps(self.subscription)
        self.secrets = (private_key, keys["auth"], "/push/a1")
        self.settings = {
            "adapter": "webpush",
            "vapid_private_key": private_key,
            "vapid_subject": "mailto:ops@example.com",
        }

    @property
    def pushes(self):
        return [self._decrypt(request) for request in self.sends]

    def text_of(self, request):
        return self._decrypt(request)["body"]

    def respond(self, request):
        if "ttl" not in request.headers or request.headers["content-encoding"] != "aes128gcm":
            return Reply(400)
        if len(request.body) > 4096:
            return Reply(413)
        return Reply(201 if self._knows_sender(request.headers["authorization"]) else 403)

    def _knows_sender(self, authorization):
        claims = json.loads(b64urldecode(authorization.split(".")[1].encode()))
        return (
            Vapid02.verify(authorization)
            and authorization.endswith(f"k={self.public_key}")
            and claims["aud"] == self.url
            and 0 < claims["exp"] - now().timestamp() <= 86400
        )

    def _decrypt(self, request):
        key, auth = self._browser_key, self._auth
        return json.loads(http_ece.decrypt(request.body, private_key=key, auth_secret=auth))
