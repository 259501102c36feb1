"""A real PostgreSQL that a test can kill and start again."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
import psutil
from support.programs import free_port, start_server

from agent_reach.runtime.conda import conda_prefix

POSTGRESQL = "postgresql=17"
AS_ROOT = os.geteuid() == 0
# PostgreSQL refuses to run as root, and no other user can read root's own cache.
SERVER_USER = pwd.getpwnam("nobody").pw_uid if AS_ROOT else None
CACHE = platformdirs.site_cache_path("agent-reach") if AS_ROOT else None


def postgres_program(name):
    return conda_prefix(POSTGRESQL, cache=CACHE) / "bin" / name


class Postgres:
    """The databases of the server on `port`."""

    def __init__(self, port):
        self.port = port

    def url(self, database="postgres"):
        return f"postgresql+asyncpg://reach@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, database="postgres"):
        done = self._client("psql", "-XAt", "-d", database, "-c", statement)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url(name)

    @contextmanager
    def database(self):
        """`create_database`, dropped after the `with` block."""
        url = self.create_database()
        try:
            yield url
        finally:
            self.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _client(self, program, *arguments):
        connection = ["-h", "127.0.0.1", "-p", str(self.port), "-U", "reach"]
        command = [postgres_program(program), *connection, *arguments]
        return subprocess.run(command, capture_output=True, text=True, env={})


class PostgresServer(Postgres):
    """Keeps its port and its data until `close`.

    Commits survive `kill` either way. Benchmarks want `fsync`, to pay what production pays.
    """

    def __init__(self, *, fsync=False):
        super().__init__(free_port())
        self.folder = Path(tempfile.mkdtemp(prefix="reach-postgres-"))
        self.process = None
        self._as_owner = {"user": SERVER_USER, "cwd": self.folder, "env": {"LC_ALL": "C"}}
        self._settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "max_connections": 400,
            "fsync": "on" if fsync else "off",
            "dynamic_shared_memory_type": "mmap",  # So that kill -9 leaves nothing in /dev/shm.
        }
        if AS_ROOT:
            os.chown(self.folder, SERVER_USER, -1)
        options = ["--no-sync", "--auth=trust", "--username=reach", "--encoding=UTF8"]
        created = subprocess.run(
            [postgres_program("initdb"), "-D", "data", *options],
            capture_output=True,
            text=True,
            **self._as_owner,
        )
        assert created.returncode == 0, created.stderr

    def start(self):
        options = [f"--{name}={value}" for name, value in self._settings.items()]
        self.process = start_server(
            [postgres_program("postgres"), "-D", "data", *options],
            port=self.port,
            log=self.folder / "log",
            ready=lambda: self._client("pg_isready").returncode == 0,
            **self._as_owner,
        )

    def kill(self):
        """kill -9 of the server and of its backends, which are in sessions of their own."""
        server = psutil.Process(self.process.pid)
        server.suspend()
        for backend in server.children():
            with suppress(psutil.NoSuchProcess):
                backend.kill()
        self.process.kill()

    def stop(self):
        self.process.stop(30, by=signal.SIGINT)

    def close(self):
        if self.process:
            self.process.stop(by=signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.close()
