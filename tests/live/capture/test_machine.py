"""Hard conditions: CPUs that come and go, low limits, and few privileges."""

import contextlib
import os
import re
import shutil
import signal
import tempfile

import pytest
from seeking import Waiting, count_overtaken, numbers_by_thread, seeker, seeks, up_to
from settings import sysctl
from support import TOOL, execute, start_json, tool, tool_json


def set_online(cpu, online):
    with open(f"/sys/devices/system/cpu/cpu{cpu}/online", "w") as file:
        file.write(str(int(online)))


@contextlib.contextmanager
def offline(cpu):
    set_online(cpu, False)
    try:
        yield
    finally:
        set_online(cpu, True)


def wait_until_watched(tracer, cpu):
    """Calls on that CPU until one is shown, and returns how many were made."""
    made = 0
    while True:
        probe = Waiting("cpu", cpu, "calls", 1, "cpu", 0, "calls", 1)
        probe.wait()
        made += 2
        if tracer.read_record("event")["cpu"] == cpu:
            tracer.read_record("event")
            return made


@pytest.mark.guest("cpus")
def test_holes_in_the_cpu_list():
    assert open("/sys/devices/system/cpu/possible").read().strip() == "0-127"
    with offline(1):
        result = tool_json("run", seeks(), "-e", "cpu-clock", "-F", 199, "--",
                           *seeker("hop", 300, "cpu", 3, "spin", 50))
    assert list(numbers_by_thread(result).values()) == [up_to(300)]
    assert {event["cpu"] for event in result.records("event")} == {0, 2, 3}
    assert 3 in {sample["cpu"] for sample in result.records("sample")}


@pytest.mark.guest("cpus")
@pytest.mark.parametrize("offline_at_start", [False, True])
def test_a_cpu_that_comes_online_is_traced(offline_at_start):
    arguments = "run", seeks(), "-e", "cpu-clock", "-F", 49
    tracer = None if offline_at_start else start_json(*arguments)
    with offline(2):
        tracer = tracer or start_json(*arguments)
    made = wait_until_watched(tracer, 2)
    after = Waiting("cpu", 2, "calls", 50, "spin", 200)
    after.wait()
    result = tracer.stop()
    assert numbers_by_thread(result)[after.pid] == up_to(50)
    assert any(s["cpu"] == 2 and s["pid"] == after.pid for s in result.records("sample"))
    assert result.summary["events"] + result.summary["lost_events"] == made + 50
    assert "cpu_unwatched" in result.stderr


@pytest.mark.guest("cpus")
def test_output_calls_that_fail_are_counted_by_errno():
    target = Waiting("cpu", 2, "calls", 25, "wait")
    tracer = start_json("run", seeks(), "-p", target.pid)
    # Stopped, the tracer cannot renew the events that die with the CPU.
    tracer.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
    with offline(2):
        pass
    target.advance()
    tracer.send_signal(signal.SIGCONT)
    result = tracer.stop()
    assert (result.summary["events"], result.summary["lost_events"]) == (0, 25)
    assert result.one("lost")["cause"] == "output_failed" and "EOPNOTSUPP" in result.stderr


def test_a_low_soft_limit_on_files_is_raised():
    result = tool_json("run", seeks(), "-F", 99, "--", *seeker("calls", 3), under=["prlimit", "--nofile=16:4096"])
    assert result.summary["events"] == 3


def test_a_low_hard_limit_on_files_names_one_that_works():
    def under(limit):
        return ["prlimit", f"--nofile={limit}", "setpriv", "--bounding-set=-sys_resource"]

    arguments = "run", seeks(), "-F", 99, "--", *seeker("calls", 3)
    needed = re.search(r"ulimit -n (\d+)", tool(*arguments, under=under(16), status=1).stderr)[1]
    assert tool_json(*arguments, under=under(needed)).summary["events"] == 3


def as_nobody(*arguments, capabilities=(), limits=(), status=0):
    """Runs a copy of the tool, since the checkout may be closed to that user."""
    folder = tempfile.mkdtemp()
    try:
        os.chmod(folder, 0o755)
        for path in TOOL, seeks(), seeker()[0]:
            shutil.copy(path, folder)
        wanted = ",".join(f"+{name}" for name in capabilities) or "-all"
        return execute("prlimit", *limits, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                       f"--inh-caps={wanted}", f"--ambient-caps={wanted}", "./bpftrace-lite", "run",
                       "--format", "json", *arguments, cwd=folder, status=status)
    finally:
        shutil.rmtree(folder)


TRACING = "bpf", "perfmon"


@pytest.mark.guest("6.12")
@sysctl("kernel.perf_event_paranoid", 2)
def test_cap_bpf_and_cap_perfmon_suffice():
    result = as_nobody("seeks.o", "-e", "cpu-clock", "-F", 499, "-g", "--", "./seeker", "calls", 7, "spin", 60,
                       capabilities=TRACING)
    assert result.summary["events"] == result.one("hist")["count"] == 7
    assert int(result.records("ksymbol")[0]["addr"], 16) > 0
    assert "spin" in {sample["stack"][0]["sym"] for sample in result.records("sample")}


@pytest.mark.guest("6.12")
@sysctl("kernel.perf_event_paranoid", 2)
def test_little_locked_memory_gives_smaller_rings_or_says_what_to_raise():
    limits = ["--memlock=0"]
    result = as_nobody("seeks.o", "-F", 99, "--", "./seeker", "calls", 7, capabilities=TRACING, limits=limits)
    assert result.summary["events"] == 7
    refusal = as_nobody("seeks.o", "-m", "64M", "--", "true", capabilities=TRACING, limits=limits, status=1)
    assert "ulimit -l" in refusal.stderr


def test_too_few_privileges_are_explained():
    stderr = as_nobody("seeks.o", "--", "true", status=1).stderr
    assert "CAP_BPF" in stderr and len(stderr.splitlines()) <= 4


@pytest.mark.guest("6.12")
@sysctl("kernel.perf_event_paranoid", 2)
def test_an_ordinary_user_can_sample_a_command():
    result = as_nobody("-F", 199, "-g", "--", "./seeker", "spin", 100)
    assert ("cpu-clock:u", "spin") in {(s["name"], s["stack"][0]["sym"]) for s in result.records("sample")}
    assert "without root" in result.stderr and "briefer than one sample" in result.stderr


@pytest.mark.guest("64cpus")
def test_64_cpus():
    result = tool_json("run", seeks(), "-e", "cpu-clock", "-F", 9, "--", *seeker("hop", 6400), timeout=200)
    (numbers,) = numbers_by_thread(result).values()
    assert sorted(numbers) == up_to(6400) and count_overtaken(numbers) <= result.summary["late"]
    assert {event["cpu"] for event in result.records("event")} == set(range(64))
    assert result.summary["events"] == result.one("hist")["count"] == 6400
