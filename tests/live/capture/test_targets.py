"""Whom a run traces."""

import os
import shlex
from pathlib import Path

import pytest
from seeking import Waiting, numbers_by_thread, seeker, seeks, up_to
from support import TOOL, Process, example, execute, parse_json_lines, start_json, tool, tool_json


def shell_words(*steps):
    return shlex.join(map(str, seeker(*steps)))


@pytest.mark.host_and_guest("6.1", "arm64")
def test_a_commands_children_are_traced_and_an_outsider_is_not():
    outsider = Waiting("calls", 1000, "wait")
    command = f"{shell_words('calls', 30)} & {shell_words('calls', 40)}; wait; read _; exit 7"
    tracer = start_json("run", seeks(), "-e", "syscalls:sys_enter_lseek", "--", "sh", "-c", command)
    outsider.advance()
    result = tracer.wait(status=7)
    assert sorted(numbers_by_thread(result).values()) == [up_to(30), up_to(40)]
    assert result.one("hist")["count"] == 70
    assert {event["comm"] for event in result.records("event", "seek")} == {"seeker"}
    assert outsider.pid not in {event["pid"] for event in result.records("event")}


def test_a_command_is_traced_from_its_first_instruction_and_not_before():
    result = tool_json("run", "-e", "raw_syscalls:sys_enter,raw_syscalls:sys_exit", "--", *seeker())
    first, second = result.records("event")[:2]
    assert (first["name"], first["fields"]["ret"]) == ("raw_syscalls:sys_exit", 0), "execve's return"
    assert second["name"] == "raw_syscalls:sys_enter" and second["comm"] == "seeker"


def test_p_follows_later_threads_and_children():
    target, outsider = Waiting("calls", 5, "threads", 6, "child", 7), Waiting("calls", 9)
    tracer = start_json("run", seeks(), "-e", "syscalls:sys_enter_lseek", "-p", target.pid)
    outsider.wait()
    target.wait()
    result = tracer.wait()
    assert sorted(map(len, numbers_by_thread(result).values())) == [5, 6, 6, 7]
    assert len(result.records("event", "syscalls:sys_enter_lseek")) == 24
    assert {event["comm"] for event in result.records("event")} == {"seeker"}


def test_beside_p_the_command_only_sets_the_length():
    target = Waiting("calls", 5, "wait")
    tracer = start_json("run", seeks(), "-p", target.pid, "--", *seeker("calls", 100, "wait"))
    target.advance()
    assert list(numbers_by_thread(tracer.wait())) == [target.pid]


def test_c_limits_events_histograms_and_samples():
    first, second = sorted(os.sched_getaffinity(0))[:2]
    steps = "cpu", first, "calls", 10, "spin", 30, "cpu", second, "calls", 20, "spin", 30
    result = tool_json("run", seeks(), "-C", second, "-e", "cpu-clock", "-F", 999, "--", *seeker(*steps))
    assert [fields["number"] for fields in result.fields("seek")] == list(range(11, 31))
    assert result.one("hist")["count"] == 20
    assert {sample["cpu"] for sample in result.records("sample")} == {second}


@pytest.mark.parametrize("included", [False, True])
def test_the_tool_is_left_out_of_its_own_trace_unless_asked_for(included):
    on_itself = ["sh", "-c", 'exec "$@" -p $$', "sh"]
    result = tool_json("run", example("syscall_counts"), "-e", "syscalls:sys_enter_ppoll", "--duration", "200ms",
                       *["--include-self"] * included, under=on_itself)
    assert {event["comm"] for event in result.records("event")} == ({"bpftrace-lite"} if included else set())
    assert any(row["value"] for row in result.records("count")) == included


def test_the_start_leaves_the_choice_of_cpus_as_it_was():
    allowed = "grep -hs Cpus_allowed_list /proc/$$/status /proc/$PPID/task/*/status; :"
    lines = [line for line in tool("run", seeks(), "--", "sh", "-c", allowed).lines if line.startswith("Cpus_allowed")]
    assert len(lines) > 1 and set(lines) == set(execute("grep", "Cpus_allowed_list", "/proc/self/status").lines)


def test_no_thread_is_pushed_onto_another_cpu_where_some_are_isolated():
    Path("isolated").write_text("1\n")
    mount = 'mount --bind isolated /sys/devices/system/cpu/isolated && exec "$@"'
    result = tool_json("run", "-e", "syscalls:sys_enter_sched_setaffinity", "--",
                       "unshare", "-m", "sh", "-c", mount, "sh", TOOL, "run", seeks(), "-o", "/dev/null", "--", "true")
    assert {fields["pid"] for fields in result.fields("syscalls:sys_enter_sched_setaffinity")} == {0}


def test_two_tracers_at_once_each_see_their_own():
    targets = Waiting("calls", 11), Waiting("calls", 22)
    tracers = [start_json("run", seeks(), "-p", target.pid) for target in targets]
    for target in targets:
        target.wait()
    assert [tracer.wait().summary["events"] for tracer in tracers] == [11, 22]


@pytest.mark.host_and_guest("6.12")
@pytest.mark.parametrize("target", ["pid", "command"])
def test_a_tracer_in_a_pid_namespace_finds_the_right_task(target):
    run = shlex.join([TOOL, "run", seeks(), "--format", "json", "-o", "out"])
    steps = "wait", "calls", 3, "child", 4
    if target == "pid":
        script = f"exec 3<&0; {shell_words(*steps)} <&3 & {run} -p $!"
    else:
        script = f"{run} -- {shell_words(*steps)}"
    outsider = Waiting("calls", 100)
    shell = Process("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script)
    shell.wait_until_tracing()
    outsider.wait()
    shell.wait()
    events = [r for r in parse_json_lines(open("out").read()) if r["type"] == "event"]
    assert [event["fields"]["number"] for event in events] == up_to(3) + up_to(4)
    assert all(event["pid"] < 20 and event["comm"] == "seeker" for event in events)


@pytest.mark.guest("6.1")
def test_a_tracer_in_a_time_namespace_still_prints_live():
    target = Waiting("calls", 1, "wait")
    tracer = start_json("run", seeks(), "-p", target.pid,
                        under=["unshare", "--time", "--fork", "--monotonic", "-3"])
    target.advance()
    assert tracer.read_record("event")["pid"] == target.pid


@pytest.mark.guest("6.12")
def test_the_whole_system_is_traced_but_not_the_tool():
    before = Waiting("calls", 3)
    tracer = start_json("run", seeks(), "-e", "syscalls:sys_enter_write")
    before.wait()
    execute(*seeker("calls", 4))
    tracer.read_record("event")
    result = tracer.stop()
    assert sorted(numbers_by_thread(result).values()) == [up_to(3), up_to(4)]
    assert {event["comm"] for event in result.records("event", "seek")} == {"seeker"}
    assert tracer.pid not in {event["pid"] for event in result.records("event")}


@pytest.mark.guest("6.1")
def test_a_cgroup_takes_in_those_below_it():
    group = f"/sys/fs/cgroup/traced-{os.getpid()}"
    with open("/sys/fs/cgroup/cgroup.subtree_control", "w") as control:
        control.write("+pids")  # as systemd does; perf_event comes with it
    os.makedirs(f"{group}/below")
    enter = ["sh", "-c", f'echo $$ >{group}/below/cgroup.procs; exec "$@"', "-"]
    inside, outside = Waiting("calls", 3, "spin", 50, under=enter), Waiting("calls", 9, "spin", 50)
    tracer = start_json("run", seeks(), "-e", "cpu-clock", "-F", 199, "--cgroup", group)
    inside.wait()
    outside.wait()
    result = tracer.stop()
    assert numbers_by_thread(result) == {inside.pid: up_to(3)} and result.one("hist")["count"] == 3
    sampled = {sample["pid"] for sample in result.records("sample")}
    assert inside.pid in sampled and outside.pid not in sampled


@pytest.mark.guest("6.1")
def test_the_removal_of_the_cgroup_ends_the_run():
    group, sibling = (f"/sys/fs/cgroup/{name}-{os.getpid()}" for name in ("restarted", "sibling"))
    os.mkdir(group)
    os.mkdir(sibling)
    tracer = start_json("run", seeks(), "--cgroup", group)
    os.rmdir(sibling)
    execute("sh", "-c", f'echo $$ >{group}/cgroup.procs; exec "$@"', "-", *seeker("calls", 3))
    os.rmdir(group)
    result = tracer.wait()
    assert result.one("hist")["count"] == 3 and "was removed" in result.stderr


def test_a_target_that_died_during_set_up_ends_the_run():
    target = Waiting()
    target.wait()  # a zombie until the test ends
    result = tool_json("run", seeks(), "-F", 99, "-p", target.pid)
    assert result.summary["events"] == result.summary["samples"] == 0


@pytest.mark.parametrize("arguments, status, message", [
    (["-p", "4194303"], 1, "no such process"),
    (["-p", "abc"], 2, "-p: 'abc' is not a list"),
    (["--", "no-such-command"], 1, "command not found"),
    (["--", "/etc/passwd"], 1, "Permission denied"),
    (["-C", "8000", "--", "true"], 1, "CPU 8000 is not online"),
    (["--cgroup", "/etc"], 1, "not a cgroup"),
    (["-p", "1", "-a"], 2, "choose one"),
    (["--duration", "soon", "--", "true"], 2, "--duration: 'soon' is not a duration"),
    (["--durtion", "1s", "--", "true"], 2, "did you mean --duration"),
    (["-m", "3X", "--", "true"], 2, "not a size"),
    (["ls"], 1, "a command goes after --"),
])
def test_a_wrong_target_or_option_is_explained(arguments, status, message):
    assert message in tool("run", seeks(), *arguments, status=status).stderr
