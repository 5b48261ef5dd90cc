"""Whose time it is, as threads come, go and call exec; and what has not ended when the run does."""

import os
from collections import Counter
from pathlib import Path

import pytest
from joined import folded, weight_of
from support import Process, example, start, start_json, tool, tool_json, wait_until, workload

IN_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc"]


def names(stack):
    return [frame["sym"] for frame in stack]


def wait_until_asleep(pid, threads):
    def states():
        try:
            return [path.read_text().split()[2] for path in Path(f"/proc/{pid}/task").glob("*/stat")]
        except OSError:
            return None

    wait_until(lambda: states() == ["S"] * threads)
    return {int(tid) for tid in os.listdir(f"/proc/{pid}/task")}


def trace_hang(command, *options):
    """Two threads hang in serve() and read(), after one call of serve() that returns and one that exits."""
    target = Process(workload("lifetimes"), "hang")
    target.read_line()
    wait_until_asleep(target.pid, 1)
    tracer = start(command, *options, "-p", target.pid)
    target.send()
    target.read_line()
    hung = wait_until_asleep(target.pid, 3) - {target.pid}
    return tracer.stop(), hung


def check_hung(spans, hung):
    assert {span["tid"] for span in spans} == hung
    for span in spans:
        assert span["unfinished"] and span["state"] == "blocked" and span["fields"] == {}
        assert {"wait_for_reply", "serve"} <= set(names(span["stack"]))
        assert span["running"] + span["waiting"] + span["blocked"] == span["duration"]
        assert span["blocked"] > 0


def test_no_thread_gets_the_time_of_another():
    program = workload("lifetimes")
    options = ("--threshold", 0, "--off-cpu", "-e", "cpu-clock", "-F", 999)
    result = tool_json("latency", f"{program}:serve", *options, "--", program, "brief", 1000)
    spans, shown, running = Counter(), Counter(), Counter()
    for record in result.records():
        spans[record.get("tid")] += record.get("duration", 0)
        shown[record.get("tid")] += record.get("weight", 0)
        if record["type"] == "sample" or record.get("state") == "unsampled":
            running[record["tid"] == record["pid"]] += record["weight"]
            running["lasting_work"] += record["weight"] * ("lasting_work" in names(record["stack"]))
    assert len(+spans) == 1001 and shown == spans
    assert 0 < running["lasting_work"] <= running[True] + 1e6


def test_brief_threads_show_where_their_time_goes():
    """The arithmetic is in unit/test_thread_time.c. Here most of those that had no sample must have a stack."""
    stacks = folded(tool("run", "--off-cpu", "--format", "folded", "--", workload("lifetimes"), "brief", 600))
    assert weight_of(stacks, "brief_work", "[unsampled]") > stacks["lifetimes", "[unsampled]"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("method", [[], ["--call-graph", "fp"]], ids=["whole", "fp"])
def test_a_thread_on_a_cpu_that_is_left_out_is_not_waiting(method):
    chosen, other = sorted(os.sched_getaffinity(0))[:2]
    command = ["taskset", "-c", chosen, "taskset", "-c", other, "sleep", "0.05"]
    stacks = folded(tool("run", "-C", chosen, *method, "--off-cpu", "--format", "folded", "--", *command))
    assert weight_of(stacks, "sleep", "do_nanosleep", "[blocked]") > 0 < stacks["sleep", "[unsampled]"]


def test_a_new_thread_counts_from_its_birth():
    result = tool_json("run", "--off-cpu", "--show-task-events", "--", workload("lifetimes"), "churn", 5)
    exits = {record["thread"]: record["time"] for record in result.records("exit")}
    assert len(result.records("fork")) == 5
    for fork in result.records("fork"):
        own = [record for record in result.records() if record.get("tid") == fork["thread"]]
        assert sum(record.get("weight", 0) for record in own) == exits[fork["thread"]] - fork["time"]


def test_a_stopwatch_ends_with_its_thread():
    """There are more threads than the map has room for."""
    result = tool_json("run", example("slow_syscalls"), "--", workload("lifetimes"), "churn", 34000)
    assert result.summary["unfinished"] == result.summary["causes"]["map_full"] == 0
    first_returns = [event for event in result.records("event") if event["tid"] != event["pid"]]
    assert not [event for event in first_returns if event["fields"]["call"] == "clone3"]


@pytest.mark.parametrize(
    "function",
    ["syscall:exit", pytest.param("do_exit", marks=pytest.mark.guest("6.1"))],
)
def test_a_call_that_ends_its_thread_is_not_unfinished(function):
    assert tool_json("latency", function, "--", workload("lifetimes"), "churn", 5).summary["unfinished"] == 0


@pytest.mark.parametrize(
    "function",
    ["syscall:execve", pytest.param("begin_new_exec", marks=pytest.mark.guest("6.12"))],
)
def test_a_call_is_followed_through_exec(function):
    result = tool_json("latency", function, "--slowest", 20, "--", workload("lifetimes"), "exec")
    (span,) = [span for span in result.records("slow_span") if span["fields"]["result"] == 0]
    assert span["running"] > 0 == span["unknown"] == result.summary["unfinished"]
    assert not [stack for stack in span["stacks"] if "sleep_throughout" in names(stack["stack"])]


def test_off_cpu_goes_on_after_a_thread_has_called_exec():
    stacks = folded(tool("run", "--off-cpu", "--format", "folded", "--", workload("lifetimes"), "exec"))
    assert weight_of(stacks, "sleep", "do_nanosleep", "[blocked]") > 0
    assert weight_of(stacks, "sleep", "sleep_throughout") == 0


@pytest.mark.parametrize(
    "function",
    [
        pytest.param("{}:serve", marks=pytest.mark.host_and_guest("6.1")),
        "syscall:read",
        pytest.param("vfs_read", marks=pytest.mark.guest("6.12", "arm64")),
    ],
)
def test_calls_that_hang_are_listed(function):
    result, hung = trace_hang("latency", function.format(workload("lifetimes")), "--slowest", 50, "--format", "json")
    check_hung([span for span in result.records("slow_span") if span["unfinished"]], hung)
    assert result.summary["unfinished"] == 2
    assert result.summary["causes"]["no_return"] == (1 if "serve" in function else 0)


def test_they_are_counted_without_any_option():
    result, _ = trace_hang("latency", "syscall:read")
    assert "0 events, 0 samples, 2 unfinished, 0 lost" in result.stderr


@pytest.mark.parametrize("threshold, shown", [("0", True), ("1h", False)])
def test_their_time_is_shown_once_they_have_reached_the_threshold(threshold, shown):
    result, _ = trace_hang("latency", "syscall:read", "--threshold", threshold, "--off-cpu", "--format", "folded")
    assert (weight_of(folded(result), "wait_for_reply", "[blocked]") > 0) == shown


def test_a_script_s_stopwatches_are_listed_live_and_in_replay():
    view = ("--slowest", 50, "--format", "json")
    live, hung = trace_hang("run", example("slow_reads"), *view, "--record", "perf.data")
    spans = [span for span in live.records("slow_span") if span["unfinished"]]
    check_hung(spans, hung)
    assert {span["stopwatch"] for span in spans} == {"in_read"}
    assert tool("script", *view).raw == live.raw
    text = tool("script", "--slowest", 50).stdout
    assert text.count("unfinished after ") == 2 and "wait_for_reply (read) < hang < serve" in text


def test_unfinished_calls_have_the_ids_of_the_pid_namespace():
    options = ("--slowest", 5, "--", workload("lifetimes"), "orphan")
    result = tool_json("latency", "syscall:pause", *options, under=IN_NAMESPACE)
    span = result.one("slow_span")
    assert span["pid"] == span["tid"] < 100 and "sleep_throughout" in names(span["stack"])


@pytest.mark.parametrize(
    "method",
    [pytest.param("fp", marks=pytest.mark.host_and_guest("6.1", "7.2", "arm64")), "dwarf"],
)
def test_a_thread_that_sleeps_throughout_has_all_of_the_run(method):
    target = Process(workload("lifetimes"), "sleep")
    target.read_line()
    threads = wait_until_asleep(target.pid, 2)
    options = ("--off-cpu", "--call-graph", method, "--duration", "100ms", "--record", "perf.data")
    result = start_json("run", *options, "-p", target.pid).wait()
    main, other = sorted(result.records("stretch"), key=lambda stretch: stretch["tid"] != target.pid)
    assert {main["tid"], other["tid"]} == threads
    assert main["state"] == other["state"] == "blocked" and main["weight"] == other["weight"] >= 100e6
    assert {"sleep_throughout", "main"} <= set(names(main["stack"]))
    assert {"vfs_read", "wait_for_reply", "serve"} <= set(names(other["stack"]))
    assert tool_json("script", "--off-cpu").raw == result.raw

    end = main["time"] // 1000
    times = ",".join(f"{us // 10**6}.{us % 10**6:06}" for us in (end - 30000, end - 10000))
    part = tool_json("script", "--off-cpu", "--time", times).records("stretch")
    assert [stretch["weight"] for stretch in part] == [20e6] * 2
