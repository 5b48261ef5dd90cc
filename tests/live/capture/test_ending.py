"""The ways in which a run ends, and what it leaves behind."""

import os
import signal

import pytest
from seeking import Waiting, bpf_ids, seeker, seeks
from support import TOOL, Process, execute, start, start_json, tool, tool_json, wait_until, workload


def assert_unloaded(ids):
    assert ids
    wait_until(lambda: not execute(workload("bpf_user"), "exists", *ids).stdout)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_under_a_flood_gives_totals_and_a_whole_file(number):
    target = Waiting("threads", -1)
    tracer = start("run", seeks(), "-m", "64K", "--record", "flood.data", "-p", target.pid)
    ids = bpf_ids(tracer.pid)
    target.send()
    while "bpf:seek" not in tracer.read_line():
        pass
    result = tracer.stop(number)
    target.send_signal(signal.SIGKILL)
    assert "numbers: count" in result.stdout and " events, 0 samples" in result.stderr
    replay = tool("script", "-i", "flood.data")
    assert replay.raw == result.raw and "incomplete" not in replay.stderr
    assert_unloaded(ids)


@pytest.mark.parametrize("steps", [("threads", -1), ("calls", 1, "wait")], ids=["flood", "silence"])
def test_a_closed_pipe_ends_the_run_with_totals(steps):
    shell = Process("bash", "-c", 'set -o pipefail; "$@" | head -1', "-", TOOL, "run", seeks(), "--", *seeker(*steps))
    shell.wait_for(" events, 0 samples" if steps[0] == "threads" else " 0 samples")
    assert len(shell.wait().lines) == 1


def test_kill_9_leaves_nothing_loaded():
    tracer = start("run", seeks(), "-F", 99, "--", *seeker("wait"))
    ids = bpf_ids(tracer.pid)
    tracer.send_signal(signal.SIGKILL)
    assert_unloaded(ids)


def test_the_duration_ends_the_run_and_its_command():
    result = tool_json("run", seeks(), "--duration", "300ms", "--", "sh", "-c",
                       "echo $$ >pid; trap '' TERM; exec sleep 1000")
    assert result.summary["events"] == 0
    assert not os.path.exists(f"/proc/{open('pid').read().strip()}")


def test_the_run_ends_with_the_last_process_of_p():
    first, second = Waiting("calls", 1), Waiting("calls", 2)
    tracer = start_json("run", seeks(), "-p", f"{first.pid},{second.pid}")
    second.wait()
    tracer.read_record("event")
    first.wait()
    assert tracer.wait().summary["events"] == 3


@pytest.mark.parametrize("command, status", [("exit 7", 7), ("kill -9 $$", 137), ("true", 0)])
def test_the_exit_status_is_the_commands(command, status):
    tool("run", seeks(), "--", "sh", "-c", command, status=status)


def test_the_command_gets_the_signals_and_limits_that_it_would_have_had():
    report = "ulimit -Sn; grep -E 'Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd"
    under = ["prlimit", "--nofile=100:4096"]
    traced = tool("run", seeks(), "-o", "out", "--", "sh", "-c", report, under=under)
    assert traced.stdout == execute(*under, "sh", "-c", report).stdout


def test_a_run_that_cannot_start_runs_nothing_and_keeps_the_old_output():
    with open("out", "w") as file:
        file.write("precious")
    tool("run", "-e", "no-such-event", "-o", "out", "--", "touch", "ran", status=1)
    assert not os.path.exists("ran") and open("out").read() == "precious"


def test_a_full_disk_is_a_failure():
    result = tool("run", seeks(), "-o", "/dev/full", "--", *seeker("calls", 5), status=1)
    assert "No space left" in result.stderr


@pytest.mark.parametrize("view", ["same", "./same", "link"])
def test_the_view_and_the_recording_cannot_share_a_file(view):
    os.symlink("same", "link")
    result = tool("run", seeks(), "--record", "same", "-o", view, "--", "touch", "ran", status=2)
    assert "cannot both go to" in result.stderr and not os.path.exists("ran")
