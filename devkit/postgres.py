"""A throwaway PostgreSQL cluster on loopback, for tests and benchmarks. It runs as root or not."""

import os
import resource
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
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


def _is_listening(port):
    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Cluster:
    """`settings` go to the server. Tests turn fsync off, and benchmarks leave it on.

    Only a role named `guarded` is asked for a password.
    """

    def __init__(self, standby_of=None, **settings):
        if not find_program("initdb"):
            raise SystemExit(HOW_TO_GET)
        self.folder = Path(tempfile.mkdtemp(prefix="sessions-pg-"))
        self.port, self._primary = free_port(), standby_of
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
        if self._primary:
            self._run("pg_basebackup", "-D", "data", "-RN", "-c", "fast", "-d", self._primary.url())
        else:
            self._run("initdb", "-Ddata", "-Utester", "-Atrust", "-EUTF8", "--no-locale", "-N")
        rules = self.folder / "data" / "pg_hba.conf"
        rules.write_text(f"host all guarded 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
        self.start()
        return self

    def __exit__(self, *_):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def start(self, largest_file=None):
        """Past `largest_file` bytes, the server's writes fail as they do on a full disk."""
        options = " ".join(f"-c {name}={value}" for name, value in self._settings.items())
        limit = largest_file and partial(
            resource.setrlimit, resource.RLIMIT_FSIZE, (largest_file, largest_file)
        )
        self._run(
            "pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start", before_exec=limit
        )

    def stop(self, mode="fast"):
        self._run("pg_ctl", "-D", "data", "-m", mode, "-w", "stop")

    def take_over(self, failed):
        """Start this stopped standby at the failed primary's address, and promote it."""
        self.port = self._settings["port"] = failed.port
        self._settings["primary_conninfo"] = "''"
        self.start()
        self._run("pg_ctl", "-D", "data", "-w", "promote")

    def url(self, database="postgres"):
        return f"postgresql://tester@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        """The URL of an empty database."""
        name = f"db_{uuid4().hex}"
        self.sql(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def sql(self, statement, url=None):
        return self._run(
            "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statement, url or self.url()
        )

    def dump(self, url, *options):
        return self._run("pg_dump", "--no-owner", *options, url)

    def restore(self, script, url):
        self._run("psql", "-Xq1", "-v", "ON_ERROR_STOP=1", url, stdin=script)

    @contextmanager
    def pgbouncer(self, server_connections):
        """The port of a PgBouncer in transaction mode, in front of every database."""
        port = free_port()
        settings = self.folder / f"pgbouncer-{port}.ini"
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=tester\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = transaction\ndefault_pool_size = {server_connections}\n"
            "server_round_robin = 1\n"
        )
        command = [find_program("pgbouncer"), "-q", settings]
        with subprocess.Popen(command, user=self.user) as process:
            try:
                while not _is_listening(port):
                    assert process.poll() is None, "PgBouncer did not start"
                    time.sleep(0.02)
                yield port
            finally:
                process.kill()

    def _run(self, program, *arguments, stdin=None, before_exec=None):
        done = subprocess.run(
            [self._bin / program, *arguments],
            cwd=self.folder,
            user=self.user,
            capture_output=True,
            encoding="utf-8",
            input=stdin,
            preexec_fn=before_exec,
        )
        assert done.returncode == 0, f"{program} failed: {done.stderr}"
        return done.stdout.strip()
