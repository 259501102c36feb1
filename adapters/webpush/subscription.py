"""A browser's push subscription, which is the address."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, Field, field_validator

from ..guard import check_url
from .crypto import from_base64url, load_public_key, point_of, to_base64url


class Keys(BaseModel):
    p256dh: str
    auth: str = Field(repr=False)

    @field_validator("p256dh")
    @classmethod
    def _is_on_the_curve(cls, key: str) -> str:
        return to_base64url(point_of(load_public_key(from_base64url(key))))

    @field_validator("auth")
    @classmethod
    def _has_16_bytes(cls, secret: str) -> str:
        if len(raw := from_base64url(secret)) != 16:
            raise ValueError("must have 16 bytes")
        return to_base64url(raw)


class Subscription(BaseModel):
    endpoint: str = Field(repr=False)
    keys: Keys

    @classmethod
    def parse(cls, address: str, allow_hosts: Sequence[str]) -> Self:
        try:
            subscription = cls.model_validate_json(address)
        except ValueError:
            raise ValueError(
                "not a push subscription; give JSON.stringify(subscription), "
                "with its endpoint and valid keys.p256dh and keys.auth"
            ) from None
        subscription.endpoint = check_url(subscription.endpoint, allow_hosts)
        return subscription
