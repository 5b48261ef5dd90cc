"""What a run says of what it could not see, and scripts that know nothing of the target."""

import os
import pathlib
import re
import shlex

import pytest
from seeking import Waiting, seeker, seeks
from support import IN_GUEST, TOOL, Process, execute, script, start, start_json, tool, tool_json, wait_until, workload

LSEEK = "syscalls:sys_enter_lseek"


@pytest.mark.host_and_guest("6.1", "arm64")
def test_a_plain_scripts_maps_are_the_targets_and_perf_still_sees_the_rest():
    target, outsider = Waiting("calls", 3, "child", 4), Waiting("calls", 50)
    tracer = start_json("run", script("plain_seeks"), "-p", target.pid)
    other = start_json("run", "-e", LSEEK, "-p", outsider.pid)
    outsider.wait()
    target.wait()
    hits = tracer.wait().one("map", "hits")
    assert hits["value"] == 7 and "whole_machine" not in hits
    assert other.wait().summary["events"] == 50


@pytest.mark.guest("6.1")
def test_maps_that_cannot_be_the_targets_are_labelled():
    arguments = "run", script("plain_seeks"), "--attach", "hit=sched/sched_switch", "--", "sleep", "0.01"
    assert tool_json(*arguments).one("map", "hits")["whole_machine"] is True
    assert "(of the whole machine, not of the target)" in tool(*arguments).lines


def foreign_object(body):
    pathlib.Path("foreign.c").write_text(f"""
        #include <linux/bpf.h>
        #include <bpf/bpf_helpers.h>
        char LICENSE[] SEC("license") = "GPL";
        {body}
    """)
    include = f"-I/usr/include/{os.uname().machine}-linux-gnu"
    execute("clang", "-target", "bpf", "-O2", "-g", include, "-c", "foreign.c")
    return "foreign.o"


@pytest.mark.parametrize("kind", ["HASH", "LRU_HASH"])
def test_a_full_map_that_counts_no_failures_is_named(kind):
    foreign = foreign_object("""
        struct { __uint(type, BPF_MAP_TYPE_%s); __uint(max_entries, 4096); __type(key, long); __type(value, long); }
            offsets SEC(".maps");
        SEC("raw_tp/sys_enter") int note(void *ctx)
        { return bpf_map_update_elem(&offsets, &(long){ bpf_ktime_get_ns() }, &(long){ 1 }, BPF_ANY); }
    """ % kind)
    roomy, full = (tool_json("run", foreign, "--top", 1, "--", *seeker("calls", count)) for count in (1, 5000))
    assert roomy.summary["causes"]["map_full"] == 0 and "is full" not in roomy.stderr
    assert full.summary["causes"]["map_full"] is None and "--map-size offsets=16384" in full.stderr


def test_an_object_compiled_elsewhere_is_delivered_in_a_pid_namespace():
    foreign = foreign_object("""
        struct { __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); __uint(key_size, 4); __uint(value_size, 4); } out SEC(".maps");
        SEC("tracepoint/syscalls/sys_enter_lseek") int send(void *ctx)
        { return bpf_perf_event_output(ctx, &out, BPF_F_CURRENT_CPU, &(int){ 1 }, 4); }
    """)
    result = tool_json("run", foreign, "--", *seeker("calls", 3, "child", 4),
                       under=["unshare", "--pid", "--fork", "--mount-proc"])
    assert result.summary["events"] == 7


def test_an_empty_result_says_that_the_probe_fired_outside_the_target():
    target, outsider = Waiting(), Waiting("calls", 1)
    tracer = start("run", script("plain_seeks"), "-e", LSEEK, "-p", target.pid)
    outsider.wait()
    notices = tracer.stop().stderr
    assert "tracepoint/syscalls/sys_enter_lseek fired only outside the target" in notices
    assert f"{LSEEK} never fired in the target" in notices


@pytest.mark.parametrize("arguments, why", [
    (["latency", "syscall:swapoff"], "sys_enter_swapoff, tracepoint/syscalls/sys_exit_swapoff never fired\n"),
    (["latency", "libc:swapoff"], "never fired in the target"),
    (["run", "-e", "page-faults", "-c", 10**12], "page-faults was too rare in the target for a sample"),
])
def test_an_empty_result_says_that_nothing_fired(arguments, why):
    assert why in tool(*arguments, "--", *seeker()).stderr


def test_a_result_needs_no_explanation():
    assert "fired" not in tool("run", seeks(), "--", *seeker("calls", 1)).stderr
    assert "too rare" not in tool("run", "--off-cpu", "-e", "cpu-clock", "-c", 10**12, "--", *seeker()).stderr


def test_the_children_that_a_daemon_leaves_are_named():
    daemon = shlex.join(map(str, seeker("wait")))
    tracer = Process(TOOL, "run", "-F", 9, "--", "sh", "-c", f"exec 3<&0; {daemon} <&3 & echo $!")
    pid = tracer.read_line()
    tracer.wait_for(" lost\n")
    assert re.search(f"children still run: trace them with -p {pid},", tracer.wait().stderr)
    assert "still run" not in tool("run", "-F", 9, "--", *seeker("child", 1)).stderr


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs 32-bit x86")
def test_system_calls_of_a_32_bit_process_are_a_loss():
    program = workload("seeker--gcc-m32")
    started = tool_json("latency", "syscall:lseek", "--", program, "calls", 7)
    assert started.summary["causes"]["32_bit"] is None and "32-bit" in started.stderr
    running = Process(program, "wait")
    running.wait_for("waiting")
    assert "32-bit" in start("run", "-e", LSEEK, "-p", running.pid).stop().stderr
    assert "32-bit" not in tool("run", "-e", "raw_syscalls:sys_enter", "--", program).stderr


@pytest.mark.guest("6.1")
@pytest.mark.parametrize("command", [["latency", "syscall:lseek"], ["run", "-e", LSEEK]], ids=["script", "event"])
def test_a_brief_32_bit_process_is_noticed_without_a_target(command):
    assert tool_json(*command, "-a", "--", workload("seeker--gcc-m32")).summary["causes"]["32_bit"] is None


@pytest.mark.parametrize("target", ["-p", pytest.param("-a", marks=pytest.mark.guest("6.1"))])
def test_samples_inside_a_tracepoint_program_are_kept_by_run_and_counted_by_profile(target):
    busy = Waiting("calls", 10 if IN_GUEST else 60, "wait")
    rate = "-e", "cpu-clock", "-F", 499
    burner = start_json("run", script("burner"), *rate, "-p", busy.pid)
    profiler = start_json("profile", *rate, *([target, busy.pid] if target == "-p" else [target]))
    busy.advance()
    kept, lost = burner.stop().summary["samples"], profiler.stop().summary["lost_samples"]
    assert kept > 20 and kept / 2 < lost < kept * 2


@pytest.mark.parametrize("stacks", [[], ["-g"]], ids=["each-cpu", "each-thread"])
def test_samples_inside_other_tracers_programs_are_the_targets_alone(stacks):
    busy, outsider = Waiting("calls", 40, "wait"), Waiting("calls", 20, "wait")
    start("run", script("burner"), "-p", f"{busy.pid},{outsider.pid}")
    tracer = start_json("run", "-e", "cpu-clock", "-F", 999, *stacks, "-p", busy.pid)
    outsider.advance()
    busy.advance()
    samples = tracer.stop().records("sample")
    assert len(samples) > 10 and {sample["pid"] for sample in samples} == {busy.pid}


@pytest.mark.guest("6.1")
def test_a_second_clock_runs_only_while_another_tracer_has_a_probe_in_the_kernel():
    """Only in a guest are no other programs loaded. A clock for the whole CPU is always among the timers."""
    def clocks():
        return pathlib.Path("/proc/timer_list").read_text().count("perf_swevent_hrtimer")

    target = Process(workload("causes"), "hang", 1)
    target.read_line()
    start("latency", f"{workload('causes')}:serve", "-F", 9, "-p", target.pid)
    cpus = os.cpu_count()
    wait_until(lambda: clocks() == cpus)
    other = start("run", script("burner"), "-p", target.pid)
    wait_until(lambda: clocks() == 2 * cpus)
    other.stop()
    wait_until(lambda: clocks() == cpus)
    start("run", script("burner"), "-p", target.pid)
    wait_until(lambda: clocks() == 2 * cpus)


@pytest.mark.guest("6.1")
def test_two_tracers_both_see_a_program_load():
    """This kernel makes those records too long for all but one listener."""
    tracers = [start_json("run", "-e", "cpu-clock", "-F", 1, "--show-bpf-events") for _ in range(2)]
    tool("run", script("burner"), "--", "true")
    for tracer in tracers:
        assert "_burn" in tracer.stop().stdout


@pytest.mark.guest("6.1")
def test_an_unfiltered_script_acts_while_the_tool_is_the_current_task():
    tracer = start_json("run", script("after_whom"), "--duration", "300ms")
    result = tracer.wait()
    assert tracer.pid in {row["key"] for row in result.records("count", "left")}
