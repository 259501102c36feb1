import os
import pty
import re
import signal
import subprocess
import sys
import venv

import httpx
import psutil
import pytest
from support.command import Command, finished, started
from support.waiting import eventually
from support.wheels import ROOT, built_wheel


def leftovers(folder):
    commands = (" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
    return [*folder.iterdir(), *(each for each in commands if str(folder) in each)]


@pytest.fixture
def installed(tmp_path_factory, monkeypatch):
    """`reach`, from a built wheel with no extra, in a venv that holds nothing else."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder / "venv", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python"]
    pinned = ["-c", ROOT / "constraints.txt", built_wheel(folder)]
    subprocess.run([*pip, "install", "-q", "--no-compile", *pinned], check=True)
    return [folder / "venv/bin/reach"]


@pytest.mark.timeout(600)
def test_installed_from_a_wheel_the_demo_tells_its_story_and_leaves_nothing(installed, tmp_path):
    # The user's own settings must not reach it.
    own = {"REACH_DATABASE__URL": f"sqlite:///{tmp_path}/real.db", "TMPDIR": str(tmp_path)}
    with started("demo", program=installed, cwd=tmp_path, env=os.environ | own) as demo:
        notice, question = finished(demo).out.split("\n2. ")

    def statuses(story):
        return list(dict.fromkeys(re.findall(r"\d +([A-Z]+) +message\.", story)))

    assert statuses(notice) == ["PENDING", "SENT", "DELIVERED"]
    assert statuses(question) == ["PENDING", "SENT", "DELIVERED", "INTERACTED"]
    assert re.search(r"created +inbox.*created +email.*answer +email", question, re.S)
    assert "approved, by ada on email: Ship it." in question
    eventually(lambda: not leftovers(tmp_path))


def test_on_a_terminal_it_stays_up_until_ctrl_c(tmp_path):
    reading, writing = pty.openpty()
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with os.fdopen(reading) as terminal, started("demo", stdout=writing, env=env) as demo:
        os.close(writing)
        shown = ""
        while "Ctrl-C" not in shown:
            shown += terminal.readline()

        assert httpx.get(re.search(r"Temporal UI +(\S+)", shown)[1]).is_success
        assert "INTERACTED" in Command()("list", "--agent", "release-bot").out
        demo.send_signal(signal.SIGINT)
        finished(demo)
    eventually(lambda: not leftovers(tmp_path))
