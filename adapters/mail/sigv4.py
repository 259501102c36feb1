"""AWS Signature Version 4, for requests without a query. Botocore is too large to need for it."""

import hashlib
import hmac
from dataclasses import dataclass
from urllib.parse import quote

import httpx

from ...domain.types import now


@dataclass(frozen=True, repr=False)
class Signer:
    service: str
    region: str
    access_key_id: str
    secret_access_key: str
    session_token: str | None = None

    def sign(self, request: httpx.Request) -> httpx.Request:
        headers = request.headers
        headers["x-amz-date"] = stamp = f"{now():%Y%m%dT%H%M%SZ}"
        if self.session_token:
            headers["x-amz-security-token"] = self.session_token
        names = sorted(name for name in headers if name == "host" or name.startswith("x-amz-"))
        canonical = [
            request.method,
            quote(request.url.raw_path),  # Encoded a second time, as AWS has it.
            "",
            "".join(f"{name}:{headers[name]}\n" for name in names),
            ";".join(names),
            hashlib.sha256(request.read()).hexdigest(),
        ]
        scope = (stamp[:8], self.region, self.service, "aws4_request")
        digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
        signature = f"AWS4{self.secret_access_key}".encode()
        for piece in (*scope, f"AWS4-HMAC-SHA256\n{stamp}\n{'/'.join(scope)}\n{digest}"):
            signature = hmac.digest(signature, piece.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={self.access_key_id}/{'/'.join(scope)}, "
            f"SignedHeaders={';'.join(names)}, Signature={signature.hex()}"
        )
        return request


def aws_url(service: str, region: str) -> str:
    return f"https://{service}.{region}.amazonaws.com{'.cn' if region.startswith('cn-') else ''}"
