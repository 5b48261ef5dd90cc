"""The distribution's servers. Each listens only on a socket in its own folder."""

import glob
import shutil
import tempfile

import pytest
from support import Process, end_processes, execute, wait_until

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


@pytest.fixture
def postgres(monkeypatch):
    """The postmaster's pid, and the command of a session. The environment leads any psql there."""
    programs = sorted(glob.glob("/usr/lib/postgresql/*/bin"))[-1]
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, NOBODY["user"])
        for name, value in ("PGHOST", folder), ("PGPORT", "5432"), ("PGUSER", "test"), ("PGDATABASE", "postgres"):
            monkeypatch.setenv(name, value)
        execute(f"{programs}/initdb", "--no-sync", "-A", "trust", "-U", "test", folder, cwd=folder, **NOBODY)
        postmaster = Process(f"{programs}/postgres", "-D", folder, "-k", folder, "-h", "", "-F", cwd=folder, **NOBODY)
        postmaster.wait_for("ready to accept connections")
        yield postmaster.pid, [f"{programs}/psql", "-XAtq"]
        postmaster.stop(status=None)
        end_processes()


@pytest.fixture
def redis(tmp_path):
    """The server's pid, and the command of a client."""
    options = "--port", 0, "--unixsocket", "redis.socket", "--save", "", "--enable-debug-command", "yes"
    server = Process("redis-server", *options, cwd=tmp_path)
    client = ["redis-cli", "-s", tmp_path / "redis.socket"]
    wait_until(lambda: execute(*client, "ping", status=None).stdout == "PONG\n")
    yield server.pid, client
    end_processes()
