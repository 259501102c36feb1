import logging

import pytest
from pydantic import ValidationError
from support.contract import AdapterContract, granted, open_adapter
from support.fake_http import Reply
from support.fakes.apprise import FakeAppriseService

from agent_reach.adapters.protocol import HookParser, Listener


@pytest.fixture
def harness():
    with FakeAppriseService() as service:
        yield service


@pytest.fixture
async def adapter(harness):
    async with open_adapter(harness.settings) as adapter:
        yield adapter


class TestContract(AdapterContract):
    async def test_a_provider_that_is_down_is_a_retry_with_no_claim(self, adapter, harness):
        """Apprise connects and writes in one call, so here the claim has to come first."""
        harness.go_down()
        assert (await adapter.send(harness.message(), granted)).kind == "retry"


async def test_callers_give_a_name_and_never_a_url(adapter, harness):
    assert adapter.check_address(" Ops ") == "ops"
    with pytest.raises(ValueError, match="a URL is no address"):
        adapter.check_address(harness.service_url)


async def test_it_hears_nothing_and_says_so(adapter):
    assert not isinstance(adapter, HookParser | Listener)
    assert (adapter.capabilities.receipts, adapter.capabilities.replies) == ("none", False)
    assert "hears nothing" in (await adapter.diagnose())[0].detail


@pytest.mark.parametrize(("status", "kind"), [(401, "rejected"), (500, "unknown")])
async def test_a_status_decides_the_outcome(adapter, harness, status, kind):
    harness.script(Reply(status))
    assert (await adapter.send(harness.message(), granted)).kind == kind
    assert len(harness.sends) == 1


async def test_a_send_in_parts_is_never_safe_to_retry(harness):
    urls = {"ops": f"{harness.service_url}?overflow=split"}
    harness.script(Reply(), harness.throttled)
    async with open_adapter(harness.settings | {"urls": urls}) as adapter:
        outcome = await adapter.send(harness.message("word " * 8000), granted)
    assert (outcome.kind, len(harness.sends)) == ("unknown", 2)


async def test_text_mentions_nobody(adapter, harness):
    await adapter.send(harness.message("@everyone <!here> a@all.example", subject="<@1>"), granted)
    posted = harness.sends[0].json
    assert posted["message"] == "@\u200beveryone <\u200b!here> a@all.example"
    assert posted["title"] == "<\u200b@1>"


async def test_text_too_long_for_the_service_is_rejected(adapter, harness):
    outcome = await adapter.send(harness.message("x" * 40000), granted)
    assert (outcome.fault, harness.sends) == ("content", [])


@pytest.mark.parametrize("url", ["nosuch://s3cret", "json://127.0.0.1/s3cret?retry=2"])
def test_an_unusable_url_is_refused_without_being_shown(adapter, url):
    with pytest.raises(ValidationError, match=r"urls\.ops") as refusal:
        adapter.Config(urls={"ops": url})
    assert "s3cret" not in str(refusal.value)


async def test_not_even_a_debug_log_holds_the_url(adapter, harness):
    records, root = [], logging.getLogger()
    handler, level = logging.Handler(), root.level
    handler.emit = records.append
    root.addHandler(handler)
    root.setLevel(logging.DEBUG)
    try:
        await adapter.send(harness.message(), granted)
    finally:
        root.removeHandler(handler)
        root.setLevel(level)
    assert "apprise-secret-path" not in str([record.getMessage() for record in records])
