"""The README's showcase and the manual's task pages, command by command, on real servers."""

import contextlib
import os
import pathlib
import pty
import re
import shutil
import socket
import termios

import pytest
from manual import PAGES, commands
from support import Process, execute, wait_until, workload

ROW_LOCK = "XactLockTableWait", "numeric_fac"


def look_ups(psql):
    """Returns a load of quick queries, each of which scans a table."""
    execute(*psql, "-c", "create table orders as select generate_series(1, 20000) as id")
    return lambda: execute(*psql, *(f"--command=select * from orders where id = {id}" for id in range(300)))


@pytest.fixture
def table_scans(postgres):
    postmaster, psql = postgres
    return postmaster, look_ups(psql)


@pytest.fixture
def row_lock(postgres):
    postmaster, psql = postgres
    quick_queries = look_ups(psql)
    execute(*psql, "-c", "create table accounts as select 0 as balance")

    def load():
        quick_queries()
        holder = Process(*psql)
        holder.send("begin; update accounts set balance = 1 returning 1;\n")
        holder.read_line()
        waiter = Process(*psql, "-c", "update accounts set balance = 9")
        wait_until(lambda: execute(*psql, "-c", "select count(*) from pg_locks where not granted").stdout == "1\n")
        holder.send("select factorial(20000) > 0;\nselect pg_sleep(0.3);\ncommit;\n")
        holder.wait()
        waiter.wait()

    return postmaster, load


@pytest.fixture
def stalls(redis):
    server, client = redis
    execute(*client, "debug", "populate", 1000000)

    def load():
        for request in "keys session:*", "config set maxmemory 1", "set a b", "config set maxmemory 0":
            execute(*client, *request.split())

    return server, load


@pytest.fixture
def gets_and_sets(redis):
    server, client = redis

    def load():
        for request in "set a b", "get a":
            execute(*client, "-r", 200, *request.split())

    return server, load


# Each page's server and load, and what its commands must find there.
SCENES = {
    "README.md": ("row_lock", *ROW_LOCK),
    "docs/tasks/slow-request.md": ("row_lock", *ROW_LOCK, "CheckpointerMain", "wait_for_disk"),
    "docs/tasks/cpu.md": ("table_scans", "ExecScan"),
    "docs/tasks/rare-stall.md": ("stalls", "keysCommand"),
    "docs/tasks/watch-a-service.md": ("gets_and_sets", 'bpftrace_latency_seconds_count{source="redis"} 400'),
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def watch(command, replacements, load):
    """Keeps the load up until the terminal has shown what the page does."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (60, 120))
    os.set_blocking(screen, False)
    tracer = command.start(replacements, stdout=terminal, env={"TERM": "xterm"})
    drawn = bytearray()

    def is_shown():
        load()
        with contextlib.suppress(BlockingIOError):
            while True:
                drawn.extend(os.read(screen, 1 << 16))
        return not command.missing_from(re.sub(r"\x1b\[[\d;?]*\w", "", drawn.decode(errors="replace")))

    wait_until(is_shown)
    tracer.stop()
    os.close(screen)
    os.close(terminal)


def ask_listener(command, replacements, load):
    """The answer is as of the tool's last interval, so the first ones may be too early."""
    def answer():
        client = command.start(replacements)
        load()
        result = client.wait(status=None)
        return result.status == 0 and not command.missing_from(result.stdout) and result

    return wait_until(answer)


@pytest.mark.parametrize("page", [page for page in PAGES if commands("servers", [page])])
def test_page(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PPROF_TMPDIR", str(tmp_path))
    shutil.copy(workload("requests"), ".")
    scene, *findings = SCENES[page]
    server, load = request.getfixturevalue(scene)
    replacements = {r"\bPID\b": server, r"seconds=\d+": "seconds=1", "/var/lib/prometheus/node-exporter/": ""}
    listeners, output = [], ""

    for command in commands("servers", [page]):
        if dumps := sorted(pathlib.Path().glob("stall.data.*")):
            replacements[r"stall\.data\.\d+"] = dumps[0]
        if "--watch" in command.words:
            watch(command, replacements, load)
            continue
        if "--listen" in command.words:
            replacements[r":94\d\d\b"] = f":{free_port()}"
            listeners.append((command, command.start(replacements)))
            continue
        if "localhost" in command.text:
            result = ask_listener(command, replacements, load)
        elif command.ends_by_itself:
            result = command.start(replacements).wait()
        else:
            tracer = command.start(replacements)
            load()
            result = tracer.stop()
        command.check(result)
        output += result.stdout

    for command, listener in listeners:
        command.check(listener.stop())
    output += "".join(path.read_text() for path in tmp_path.iterdir() if path.suffix in (".svg", ".prom"))
    assert [finding for finding in findings if finding not in output] == []
