import json
from dataclasses import replace
from datetime import datetime, timedelta

import pytest
from support.contract import AdapterContract, granted, open_adapter, outgoing
from support.fake_http import Reply
from support.fakes.aliyun_sms import CHINA, DELIVERED, FAILED, FakeAliyun, answer

from agent_reach.adapters.aliyun_sms.templates import Template, template_fields
from agent_reach.adapters.protocol import Unverified
from agent_reach.domain.sending import Sent, Sighting
from agent_reach.domain.types import now

SHIPPED = {"template_code": "SMS_200", "template_param": {"name": "customer", "n": "parcels"}}


@pytest.fixture
def harness():
    with FakeAliyun() as aliyun:
        aliyun.settings["templates"]["shipped"] = SHIPPED
        yield aliyun


@pytest.fixture
async def adapter(harness):
    async with open_adapter(harness.settings) as adapter:
        yield adapter


class TestContract(AdapterContract):
    hook_signs_body = False


@pytest.mark.parametrize(
    ("fields", "code", "parameters"),
    [
        ({"template_data": {"a": "1+1 & 100% ~*/"}}, "SMS_100", {"a": "1+1 & 100% ~*/"}),
        (
            {"template_id": "shipped", "template_data": {"customer": "李", "parcels": 2, "x": 0}},
            "SMS_200",
            {"name": "李", "n": "2"},
        ),
        (
            {"extension": {"template_code": "SMS_9", "template_param": {"n": 7}}},
            "SMS_9",
            {"n": "7"},
        ),
    ],
)
async def test_templates_map_to_approved_ones(adapter, harness, fields, code, parameters):
    assert (await adapter.send(harness.message(**fields), granted)).kind == "accepted"
    query = harness.sends[0].query
    assert (query["TemplateCode"], json.loads(query["TemplateParam"])) == (code, parameters)


@pytest.mark.parametrize(
    ("template_id", "why"), [(None, "only approved templates"), ("shipped", "lacks customer")]
)
async def test_what_no_template_can_carry_is_not_sent(adapter, harness, template_id, why):
    outcome = await adapter.send(harness.message(template_id=template_id), granted)
    assert (outcome.fault, harness.requests) == ("content", [])
    assert why in outcome.detail


def test_an_extension_cannot_change_the_recipient(adapter):
    with pytest.raises(ValueError, match="PhoneNumbers: unknown field"):
        adapter.check_extension({"PhoneNumbers": "13900139000"})


@pytest.mark.parametrize(
    ("address", "dialled"), [("+8613800138000", "13800138000"), ("+85251234567", "85251234567")]
)
async def test_numbers_take_aliyuns_form(adapter, harness, address, dialled):
    await adapter.send(harness.message(address=address), granted)
    assert harness.records[0]["PhoneNum"] == dialled


@pytest.mark.parametrize(
    ("reply", "kind", "fault"),
    [
        (answer("isv.BUSINESS_LIMIT_CONTROL"), "retry", "address"),
        (answer("isv.SMS_CONTENT_ILLEGAL"), "rejected", "content"),
        (answer("isv.AMOUNT_NOT_ENOUGH"), "rejected", "account"),
        (answer("isp.SYSTEM_ERROR"), "unknown", None),
        (answer("InternalError", 500), "unknown", None),
        (Reply(200, "<html>"), "unknown", None),
    ],
)
async def test_only_ok_is_success(adapter, harness, reply, kind, fault):
    harness.script(reply)
    outcome = await adapter.send(harness.message(), granted)
    assert (outcome.kind, outcome.fault) == (kind, fault)


async def test_a_wrong_secret_is_named_without_quoting_the_request(harness):
    async with open_adapter(harness.settings | {"access_key_secret": "wrong"}) as adapter:
        outcome = await adapter.send(harness.message(), granted)
        findings = await adapter.diagnose()
    assert (outcome.fault, outcome.detail) == ("account", "SignatureDoesNotMatch")
    assert not findings[0].ok and "SignatureDoesNotMatch" in findings[0].detail


async def test_diagnose_names_what_is_not_approved(adapter):
    assert [each.check for each in await adapter.diagnose() if not each.ok] == ["template SMS_200"]


async def test_polling_follows_the_record(adapter, harness):
    message = harness.message()
    sent = Sent(message, now(), (await adapter.send(message, granted)).provider_id)
    assert (await adapter.query_status(sent)).state == "sent"
    harness.records[0].update(SendStatus=FAILED, ErrCode="MK:0001")
    assert await adapter.query_status(sent) == Sighting("failed", sent.provider_id, "MK:0001")


async def test_look_up_turns_pages_and_crosses_midnight_in_china(adapter, harness):
    message, midnight = harness.message(), datetime(2026, 3, 2, tzinfo=CHINA)
    sent = Sent(message, midnight - timedelta(seconds=1))
    for number in range(60):
        harness.add_record("13800138000", f"other_{number}", midnight)
    assert await adapter.query_status(sent) is None
    harness.add_record("13800138000", message.delivery_id, midnight)["SendStatus"] = DELIVERED
    assert (await adapter.query_status(sent)).state == "delivered"


async def test_a_report_counts_only_as_the_records_confirm_it(adapter, harness):
    await adapter.send(message := harness.message(), granted)
    early = await adapter.parse_hook(harness.report_hook(success=True))
    assert (early.heard, early.status) == ([], 503)

    harness.records[0]["SendStatus"] = FAILED
    reply = await adapter.parse_hook(harness.report_hook(success=True))
    assert [(r.event_type, r.delivery_id) for r in reply.heard] == [("failed", message.delivery_id)]
    assert (reply.status, json.loads(reply.body)["code"]) == (200, 0)


async def test_a_slow_query_does_not_hold_the_report(harness):
    hook = harness.genuine_hook()
    harness.respond = lambda request: harness.stopped.wait() and Reply()
    async with open_adapter(harness.settings | {"confirm_timeout": "50ms"}) as adapter:
        assert (await adapter.parse_hook(hook)).status == 503


async def test_without_a_token_no_report_is_taken(harness):
    async with open_adapter(harness.settings | {"report_token": None}) as adapter:
        with pytest.raises(Unverified):
            await adapter.parse_hook(replace(harness.genuine_hook(), query={"token": ""}))


async def test_a_proven_but_unreadable_report_is_an_error(adapter, harness):
    with pytest.raises(ValueError, match="status reports"):
        await adapter.parse_hook(replace(harness.genuine_hook(), body=b"{}"))


def test_a_variable_can_take_a_tasks_verified_count():
    message = outgoing("+8613800138000", template_id="t", template_data={"task": {"succeeded": 61}})
    template = Template(template_code="SMS_1", template_param={"rows": "task.succeeded"})
    assert template_fields(message, {"t": template})["TemplateParam"] == '{"rows":"61"}'
