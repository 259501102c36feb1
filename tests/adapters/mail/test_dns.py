import asyncio
from base64 import b64encode

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from support import dns_server

from agent_reach.adapters.mail.dns import check_sender_domain
from agent_reach.adapters.mail.resend import ResendConfig
from agent_reach.adapters.mail.smtp import SmtpConfig


def dkim_record(bits):
    key = rsa.RSAPublicNumbers(65537, 2 ** (bits - 1) + 1).public_key()
    der = key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    return f"v=DKIM1; k=rsa; p={b64encode(der).decode()}"


SPF, DKIM, DMARC = "mail.example.test", "s1._domainkey.mail.example.test", "_dmarc.example.test"
SENDER = "agent@mail.example.test"
CONFIG = SmtpConfig(host="127.0.0.1", sender=SENDER, dkim_selector="s1")


class Zone(dns_server.Zone):
    def __init__(self):
        records = {
            SPF: ["site-verification=1", "v=spf1 mx/24 include:relay.test ~all"],
            "relay.test": ["v=spf1 ip4:192.0.2.0/24 ip6:2001:db8::/32 -all"],
            DKIM: [dkim_record(2048)],
            DMARC: ["v=DMARC1; p=none"],
        }
        super().__init__(records)

    async def faults(self, config=CONFIG):
        findings = await check_sender_domain(config, self.resolver)
        return {finding.check: finding.detail for finding in findings if not finding.ok}


@pytest.fixture
async def zone():
    loop = asyncio.get_running_loop()
    transport, zone = await loop.create_datagram_endpoint(Zone, local_addr=("127.0.0.1", 0))
    yield zone
    transport.close()


async def test_a_well_kept_domain_passes(zone):
    spf, dkim, dmarc = await check_sender_domain(CONFIG, zone.resolver)
    assert (spf.ok, dkim.ok, dmarc.ok) == (True, True, True)
    assert "2048-bit" in dkim.detail
    zone.records[DKIM] = [f"k=ed25519; p={b64encode(bytes(32)).decode()}"]
    assert await zone.faults() == {}


@pytest.mark.parametrize(
    ("name", "records", "check", "why"),
    [
        (SPF, [], "SPF", "no SPF record"),
        (SPF, ["v=spf1 mx -all", "v=spf1 a -all"], "SPF", "keep one"),
        (SPF, ["v=spf1 +all"], "SPF", "every server"),
        (SPF, ["v=spf1 inlcude:relay.test -all"], "SPF", "inlcude"),
        (SPF, ["v=spf1 " + "a " * 10 + "mx -all"], "SPF", "10 look-ups"),
        (SPF, None, "SPF", "look-up failed"),
        ("relay.test", [], "SPF", "relay.test has no"),
        ("relay.test", [f"v=spf1 redirect={SPF}"], "SPF", "10 look-ups"),
        (DKIM, [], "DKIM", "no DKIM key"),
        (DKIM, ["v=DKIM1; p="], "DKIM", "revoked"),
        (DKIM, [dkim_record(2048)[:255]], "DKIM", "damaged"),
        (DKIM, [dkim_record(512)], "DKIM", "1024"),
        (DMARC, [], "DMARC", "no record"),
        (f"_dmarc.{SPF}", ["v=DMARC1; p=block"], "DMARC", "p=reject"),
    ],
    ids=lambda value: str(value)[:24],
)
async def test_each_fault_is_named(zone, name, records, check, why):
    zone.records[name] = records
    faults = await zone.faults()
    assert list(faults) == [check]
    assert why in faults[check]


async def test_spf_is_judged_on_the_domain_that_takes_the_bounces(zone):
    own = SmtpConfig(host="127.0.0.1", sender=SENDER, return_path="b@bounces.test")
    hosted = ResendConfig(api_key="key", sender=SENDER, mail_from_domain="bounces.test")
    for config in (own, hosted):
        assert "bounces.test has no" in (await zone.faults(config))["SPF"]


async def test_what_was_not_checked_says_so(zone):
    findings = await check_sender_domain(ResendConfig(api_key="key", sender=SENDER), zone.resolver)
    assert [f.check for f in findings] == ["SPF (not checked)", "DKIM (not checked)", "DMARC"]
