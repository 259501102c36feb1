"""Runs that are open at an upgrade must go on under the new code. See `support/histories.py`."""

import json

import pytest
from support.histories import FOLDER
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from agent_reach.runtime.codec import data_converter
from agent_reach.runtime.settings import TemporalSettings
from agent_reach.worker import WORKFLOWS

SAVED = sorted(FOLDER.glob("*/*.json"))


def history_in(path):
    saved = json.loads(path.read_text())
    return WorkflowHistory.from_json(saved.pop("workflowId"), saved)


async def replay(history):
    converter = data_converter(TemporalSettings())
    await Replayer(workflows=WORKFLOWS, data_converter=converter).replay_workflow(history)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
async def test_a_saved_history_replays(path):
    await replay(history_in(path))


def test_every_workflow_has_a_saved_history():
    starts = [
        history_in(each).events[0].workflow_execution_started_event_attributes for each in SAVED
    ]
    assert {each.workflow_type.name for each in starts} == {each.__name__ for each in WORKFLOWS}


async def test_replay_notices_a_history_that_the_code_would_not_make():
    history = history_in(next(each for each in SAVED if each.stem == "reach_answered"))
    for event in history.events:
        if event.HasField("activity_task_scheduled_event_attributes"):
            event.activity_task_scheduled_event_attributes.activity_type.name = "another"
    with pytest.raises(workflow.NondeterminismError):
        await replay(history)
