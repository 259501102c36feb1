"""A real MySQL, with one empty database."""

import getpass
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.programs import conda_program, free_port, running_server

MYSQL = "mysql-server=9"


@contextmanager
def mysql_database():
    """Gives its URL."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        mysqld = [
            conda_program(MYSQL, "mysqld"),
            "--no-defaults",
            f"--user={getpass.getuser()}",
            f"--datadir={folder}/data",
            "--innodb-flush-method=nosync",
            "--innodb-doublewrite=OFF",
            "--innodb-redo-log-capacity=8M",
            "--performance-schema=OFF",
        ]
        created = subprocess.run([*mysqld, "--initialize-insecure"], capture_output=True, text=True)
        assert created.returncode == 0, created.stderr
        first = Path(folder, "first.sql")
        first.write_text("CREATE DATABASE shop;\n")
        log = Path(folder, "log")
        options = [
            f"--port={port}",
            "--bind-address=127.0.0.1",
            f"--socket={folder}/socket",
            "--mysqlx=OFF",
            f"--init-file={first}",
        ]
        with running_server(
            [*mysqld, *options],
            port=port,
            log=log,
            ready=lambda: "ready for connections" in log.read_text(),
        ) as server:
            yield f"mysql+aiomysql://root@127.0.0.1:{port}/shop"
            server.kill()
