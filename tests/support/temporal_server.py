"""A real Temporal server that a test can kill and start again."""

import shutil
import tempfile
from pathlib import Path

from support.programs import free_port, start_server

from agent_reach.runtime import dev_server
from agent_reach.runtime.settings import TemporalSettings


class TemporalServer:
    """Tuned like the embedded one. It keeps its port and its state until `close`."""

    def __init__(self):
        self.port, self.ui_port = free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.ui_url = f"http://127.0.0.1:{self.ui_port}"
        self.program = dev_server.temporal_program(TemporalSettings())
        self.folder = Path(tempfile.mkdtemp(prefix="reach-temporal-"))
        self.process = None

    def start(self):
        log = self.folder / "log"
        log.unlink(missing_ok=True)
        arguments = dev_server.server_arguments(
            self.folder / "temporal.db", namespace="default", port=self.port, ui_port=self.ui_port
        )
        self.process = start_server(
            [self.program, *arguments],
            port=self.port,
            log=log,
            ready=lambda: dev_server.READY_BANNER in log.read_bytes(),
            env=dev_server.server_environment(),
        )

    def kill(self):
        self.process.kill()

    def stop(self):
        self.process.stop()

    def forget(self):
        """Kills the server and loses all of its state."""
        self.kill()
        for file in self.folder.iterdir():
            file.unlink()

    def close(self):
        if self.process:
            self.kill()
        shutil.rmtree(self.folder)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.close()
