"""Events for whole CPUs, kept to the target: what they gain, and that nobody else shows in them."""

import os
import shlex
import shutil

import pytest
from seeking import Waiting, numbers_by_thread, seeker, seeks, up_to
from support import TOOL, Process, descriptor_infos, script, start, start_json, tool, tool_json, workload

NOBODY = 65534


@pytest.fixture
def set_uid_seeker():
    shutil.copy(workload("seeker"), "other-user")
    os.chown("other-user", NOBODY, NOBODY)
    os.chmod("other-user", 0o4755)
    return "./other-user"


@pytest.mark.host_and_guest("6.1")
@pytest.mark.parametrize("command", ["run", "profile"])
def test_brief_processes_get_their_share_of_samples(command):
    """Each lives for a fifth of a period, so a timer of its own would never fire."""
    result = tool_json(command, "-e", "cpu-clock", "-F", 99, "--", *seeker("brief", 200))
    if command == "run":
        pids = {sample["pid"] for sample in result.records("sample")}
    else:
        pids = {row["key"]["pid"] for row in result.records("count")}
    assert len(pids) >= 15, "of about 40"


def test_samples_and_names_go_on_after_a_set_uid_exec(set_uid_seeker):
    result = tool_json("run", "-F", 499, "--", "sh", "-c", f"{set_uid_seeker} spin 60; :")
    assert ("other-user", "spin") in {(s["comm"], s["stack"][0]["sym"]) for s in result.records("sample")}


def test_a_set_uid_program_keeps_its_name_while_others_come_and_go(set_uid_seeker):
    """The kernel sends an EXIT record for it, and only so many exited tasks are remembered."""
    result = tool_json("run", "-F", 499, "--", set_uid_seeker, *["threads", 0] * 2100, "spin", 30)
    last = [s for s in result.records("sample") if s["stack"][0]["dso"] != "[kernel.kallsyms]"][-3:]
    assert ("other-user", "spin") in {(s["comm"], s["stack"][0]["sym"]) for s in last}


def test_off_cpu_goes_on_after_a_set_uid_exec(set_uid_seeker):
    result = tool_json("latency", "syscall:wait4", "--off-cpu", "--slowest", 1, "--", set_uid_seeker, "brief", 1)
    assert "blocked" in str(result.one("slow_span"))


@pytest.mark.host_and_guest("6.1")
def test_tracepoints_go_on_after_a_set_uid_exec_and_the_gap_is_counted(set_uid_seeker):
    tracer = start_json("run", "-e", "syscalls:sys_enter_lseek", "--", set_uid_seeker, "wait", "calls", 3, "child", 4)
    assert tracer.read_record("lost")["cause"] == "unprobed"
    assert [fields["offset"] for fields in tracer.wait().fields("syscalls:sys_enter_lseek")] == up_to(3) + up_to(4)


def test_a_recording_has_nothing_of_an_outsider():
    """But for its name, where it woke the target or had its CPU."""
    shutil.copy(workload("seeker"), "stranger")
    target = Waiting("spin", 30, "wait")
    tracer = start("record", seeks(), script("any_sample"), "-F", 999, "-g", "--off-cpu", "-o", "out", "-p", target.pid)
    outsider = Process("./stranger", "cpu", min(os.sched_getaffinity(0)), "threads", 9, "child", 9, "spin", 30)
    target.advance()
    outsider.wait()
    tracer.stop()
    assert b"/stranger" not in open("out", "rb").read()
    result = tool_json("script", "-i", "out", "--show-switch-events", "--show-task-events", "--show-mmap-events")
    assert "stranger" not in result.stdout
    for kind in "sample", "switch":
        assert {record["pid"] for record in result.records(kind)} == {target.pid}
    assert outsider.pid not in {record.get("pid") for record in result.records()}
    assert {row["key"] for row in result.records("map", "samples")} == {target.pid}


def test_sampling_takes_no_file_for_each_thread():
    sleepers = "import threading as t; e = t.Event(); [t.Thread(target=e.wait).start() for _ in range(300)]"
    target = Process("python3", "-c", f"{sleepers}; print(flush=True); input()")
    target.read_line()
    tracer = start("run", "-e", "cpu-clock:u", "-g", "--off-cpu", "-p", target.pid)
    assert len(descriptor_infos(tracer.pid)) < 100 + 10 * os.cpu_count()


# The command runs as a grandchild, and keeps standard input.
FAMILY = ["sh", "-c", 'exec 3<&0; ("$@" <&3; :) & wait', "sh"]
LSEEK = "syscalls:sys_enter_lseek"


@pytest.mark.host_and_guest("6.1")
def test_p_takes_the_descendants_that_exist():
    family = Waiting("calls", 5, "spin", 30, "child", 2, under=FAMILY)
    tracer = start_json("run", seeks(), "-e", LSEEK, "-F", 999, "-p", family.pid)
    family.wait()
    result = tracer.wait()
    assert f"pid {family.pid} and 2 descendants" in result.stderr
    assert sorted(numbers_by_thread(result).values()) == [up_to(2), up_to(5)] and len(result.fields(LSEEK)) == 7
    assert ("seeker", "spin") in {(s["comm"], s["stack"][0]["sym"]) for s in result.records("sample")}


def test_p_takes_descendants_in_a_pid_namespace():
    family = shlex.join([*FAMILY, *map(str, seeker("wait", "calls", 5, "spin", 30))])
    run = shlex.join([TOOL, "run", seeks(), "-F", "999", "--format", "json"])
    shell = Process("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
                    f"exec 4<&0; mkfifo ready; {family} <&4 2>ready & read _ <ready; {run} -p $!")
    shell.wait_until_tracing()
    result = shell.wait()
    assert list(numbers_by_thread(result).values()) == [up_to(5)]
    assert ("seeker", "spin") in {(s["comm"], s["stack"][0]["sym"]) for s in result.records("sample")}


@pytest.mark.parametrize("inherit, calls", [([], 3), (["--no-inherit"], 0)])
def test_user_probes_reach_the_descendants_that_exist(inherit, calls):
    family = Waiting("spin", 1, "spin", 1, "brief", 1, under=FAMILY)
    tracer = start_json("latency", f"{workload('seeker')}:spin", *inherit, "-p", family.pid)
    family.wait()
    assert tracer.wait().one("hist")["count"] == calls


def test_no_inherit_keeps_threads_and_leaves_children_out():
    result = tool_json("run", seeks(), "-e", LSEEK, "-F", 999, "--no-inherit", "--show-task-events", "--",
                       *seeker("threads", 3, "child", 5, "brief", 10, "calls", 1))
    # Where one thread can preempt the other inside the script, the kernel skips hits, and counts them.
    skipped = result.summary["causes"]["recursion"]
    assert 7 - skipped <= len(result.records("event", "seek")) <= 7 == len(result.fields(LSEEK))
    assert len({record["pid"] for kind in ("event", "sample", "fork", "exit") for record in result.records(kind)}) == 1


def test_no_inherit_needs_processes():
    assert "needs -p or a COMMAND" in tool("run", "-F", 9, "--no-inherit", "--cgroup", "/", status=2).stderr


@pytest.mark.guest("7.2")
def test_a_child_is_traced_while_another_fork_is_preempted():
    """The kernel skips the program that sees forks for about one child in 200 of these."""
    result = tool("latency", "syscall:lseek", "--", workload("rivals"), 3)
    assert f"latency_ns: count {result.lines[0]}," in result.stdout and "follow the target" not in result.stderr
