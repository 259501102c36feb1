import uuid
from datetime import timedelta

import pytest
from pydantic import ValidationError
from temporalio import activity, workflow
from temporalio.client import WorkflowFailureError
from temporalio.exceptions import ApplicationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from agent_reach.runtime.codec import UnreadablePayload, data_converter
from agent_reach.runtime.settings import TemporalSettings
from agent_reach.runtime.temporal import connect

OLD, NEW = "o" * 32, "n" * 32


def converter(key_id, **keys):
    return data_converter(TemporalSettings(codec_keys=keys, codec_key_id=key_id))


@activity.defn
async def refuse(word: str) -> None:
    raise ApplicationError(f"refused {word}", non_retryable=True)


@workflow.defn
class Refusing:
    @workflow.run
    async def run(self, word: str) -> None:
        await workflow.execute_activity(refuse, word, start_to_close_timeout=timedelta(minutes=1))


@pytest.mark.parametrize(("starter_has_keys", "clear_copies"), [(True, 0), (False, 1)])
async def test_a_history_hides_inputs_and_failures(
    temporal_address, starter_has_keys, clear_copies
):
    plain = await connect(TemporalSettings(address=temporal_address))
    keyed = await connect(
        TemporalSettings(address=temporal_address, codec_keys={"one": OLD}, codec_key_id="one")
    )
    name = uuid.uuid4().hex
    async with Worker(
        keyed,
        task_queue=name,
        workflows=[Refusing],
        activities=[refuse],
        workflow_runner=UnsandboxedWorkflowRunner(),
    ):
        starter = keyed if starter_has_keys else plain
        await starter.start_workflow(Refusing.run, "rosebud", id=name, task_queue=name)
        with pytest.raises(WorkflowFailureError) as raised:
            await keyed.get_workflow_handle(name).result()
    assert raised.value.cause.cause.message == "refused rosebud"
    history = await plain.get_workflow_handle(name).fetch_history()
    stored = b"".join(event.SerializeToString() for event in history.events)
    assert stored.count(b"rosebud") == clear_copies


async def test_old_payloads_are_read_after_a_rotation():
    rotated = converter("new", old=OLD, new=NEW)
    assert await rotated.decode(await converter("old", old=OLD).encode(["before"])) == ["before"]
    assert await converter("new", new=NEW).decode(await rotated.encode(["after"])) == ["after"]


async def test_equal_values_do_not_look_alike():
    first, second = await converter("old", old=OLD).encode(["same", "same"])
    assert first.data != second.data


@pytest.mark.parametrize(
    ("reader", "complaint"),
    [
        (converter("new", new=NEW), "has no key 'old'"),
        (converter("old", old=NEW), "old is not the key"),
    ],
)
async def test_a_missing_or_wrong_key_is_named(reader, complaint):
    payloads = await converter("old", old=OLD).encode(["word"])
    with pytest.raises(UnreadablePayload, match=complaint):
        await reader.decode(payloads)


@pytest.mark.parametrize(
    ("key_id", "keys", "complaint"),
    [
        (None, {"old": OLD}, "codec_key_id must name"),
        ("new", {"old": OLD}, "codec_key_id must name"),
        ("new", {}, "codec_key_id must name"),
        ("old", {"old": "short"}, "at least 32"),
    ],
)
def test_settings_that_could_not_encrypt_are_refused(key_id, keys, complaint):
    with pytest.raises(ValidationError, match=complaint):
        converter(key_id, **keys)
