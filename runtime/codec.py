"""How values become Temporal payloads: pydantic JSON, encrypted if keys are configured."""

import dataclasses
import os
from collections.abc import Mapping, Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import SecretStr
from temporalio.api.common.v1 import Payload
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import (
    DataConverter,
    DefaultFailureConverterWithEncodedAttributes,
    PayloadCodec,
)

from .settings import TemporalSettings

ENCODING = b"binary/reach-aes-gcm"
KEY_ID = "encryption-key-id"
NONCE_BYTES = 12


class UnreadablePayload(Exception):
    """A payload's key is missing or wrong. Temporal retries the task until that is mended."""


class EncryptingCodec(PayloadCodec):
    """Encrypts with one key, and decrypts with whichever key a payload names.

    Clear payloads pass, since `temporal workflow start` and older histories have them.
    """

    def __init__(self, secrets: Mapping[str, SecretStr], key_id: str) -> None:
        self._ciphers = {name: _cipher(secret) for name, secret in secrets.items()}
        self._key_id = key_id

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [self._encrypt(payload) for payload in payloads]

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [
            self._decrypt(payload) if payload.metadata.get("encoding") == ENCODING else payload
            for payload in payloads
        ]

    def _encrypt(self, payload: Payload) -> Payload:
        nonce = os.urandom(NONCE_BYTES)
        sealed = self._ciphers[self._key_id].encrypt(nonce, payload.SerializeToString(), None)
        return Payload(
            metadata={"encoding": ENCODING, KEY_ID: self._key_id.encode()}, data=nonce + sealed
        )

    def _decrypt(self, payload: Payload) -> Payload:
        key_id = payload.metadata.get(KEY_ID, b"").decode(errors="replace")
        if key_id not in self._ciphers:
            raise UnreadablePayload(f"temporal.codec_keys has no key {key_id!r}")
        nonce, sealed = payload.data[:NONCE_BYTES], payload.data[NONCE_BYTES:]
        try:
            return Payload.FromString(self._ciphers[key_id].decrypt(nonce, sealed, None))
        except (InvalidTag, ValueError):
            raise UnreadablePayload(
                f"temporal.codec_keys.{key_id} is not the key that encrypted this payload"
            ) from None


def _cipher(secret: SecretStr) -> AESGCM:
    derivation = HKDF(SHA256(), length=32, salt=None, info=b"agent-reach payload codec")
    return AESGCM(derivation.derive(secret.get_secret_value().encode()))


def data_converter(settings: TemporalSettings) -> DataConverter:
    """What every client, worker and replayer must use."""
    if settings.codec_key_id is None:
        return pydantic_data_converter
    return dataclasses.replace(
        pydantic_data_converter,
        payload_codec=EncryptingCodec(settings.codec_keys, settings.codec_key_id),
        failure_converter_class=DefaultFailureConverterWithEncodedAttributes,
    )
