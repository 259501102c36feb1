"""The `reach` command as a user runs it."""

import io
import json
import subprocess
import threading
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest
from support.processes import REACH

from agent_reach.cli.main import main


@dataclass(frozen=True)
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class _ThisThreads(io.StringIO):
    """Leaves out the log of a server that runs in this process."""

    def __init__(self):
        super().__init__()
        self._thread = threading.get_ident()

    def write(self, text):
        return super().write(text) if threading.get_ident() == self._thread else len(text)


class Command:
    """Runs in this process, which is quick. Commands that own a loop or the log need `apart`."""

    def __init__(self, api=None):
        self._env = {"REACH_URL": api.url, "REACH_API_KEY": api.key} if api else {}

    def __call__(self, *arguments, stdin="", code=0):
        out, err = _ThisThreads(), _ThisThreads()
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
            for name, value in self._env.items():
                patch.setenv(name, value)
            patch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
            with pytest.raises(SystemExit) as ended:
                main([str(each) for each in arguments])
        ran = Ran(ended.value.code or 0, out.getvalue(), err.getvalue())
        assert ran.code == code, ran
        return ran

    def json(self, *arguments, **options):
        return self(*arguments, "--json", **options).json


@contextmanager
def started(*arguments, program=REACH, **options):
    """A process with pipes for its output, which ends with the block at the latest."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [*program, *map(str, arguments)]
    with subprocess.Popen(command, text=True, **(pipes | options)) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(process, code=0):
    out, err = process.communicate(timeout=150)
    ran = Ran(process.returncode, out, err)
    assert ran.code == code and "Traceback" not in err, f"{ran.code}\n{out}\n{err}"
    return ran


def apart(*arguments, code=0, **options):
    with started(*arguments, **options) as process:
        return finished(process, code)
