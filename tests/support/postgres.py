"""A throwaway PostgreSQL cluster on loopback, for tests and benchmarks. It runs as root or not."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from uuid import uuid4

HOW_TO_GET = (
    "PostgreSQL is not installed: `apt-get install postgresql` or `brew install postgresql`"
)


def find_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda p: p.parts[-3])
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or (debian or [None])[-1]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Cluster:
    """`settings` go to the server. Tests turn fsync off, and benchmarks leave it on."""

    def __init__(self, **settings):
        self.folder = Path(tempfile.mkdtemp(prefix="sessions-pg-"))
        self.port = free_port()
        self.user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        self._bin = Path(find_program("initdb")).resolve().parent
        self._settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "''",
            "max_connections": 200,
            **settings,
        }

    def __enter__(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run(
            "initdb", "-D", "data", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def start(self):
        options = " ".join(f"-c {name}={value}" for name, value in self._settings.items())
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "-D", "data", "-m", mode, "-w", "stop")

    def url(self, database="postgres"):
        return f"postgresql://tester@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"db_{uuid4().hex}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url(name)

    def sql(self, statement, url=None):
        return self._run(
            "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statement, url or self.url()
        )

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self._bin / program, *arguments],
            cwd=self.folder,
            user=self.user,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{program} failed: {done.stderr}"
        return done.stdout.strip()
