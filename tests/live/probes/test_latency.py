"""Latency histograms of calls that the workload times too."""

from collections import Counter
from pathlib import Path

import pytest
from support import example, tool, tool_json, workload

CALLS = 8
GUESTS = pytest.mark.guest("6.1", "6.12", "arm64")


def timed(kind, count, ms):
    return ["--", workload("timed_calls"), "bounds", kind, count, ms]


def check_calls(result, histogram, event):
    """Each span lies within the workload's own bounds, and the histogram holds just those."""
    bounds = [map(int, line.split()) for line in Path("bounds").read_text().splitlines()]
    durations = [span["duration"] for span in result.records("event", event)]
    assert len(durations) == len(bounds)
    for ns, (least, most) in zip(durations, bounds):
        assert least <= ns <= most
    record = result.one("hist", histogram)
    assert (record["count"], record["sum"]) == (len(durations), sum(durations))
    assert (record["min"], record["max"]) == (min(durations), max(durations))
    expected = Counter(1 << ns.bit_length() - 1 for ns in durations)
    assert {bucket["min"]: bucket["count"] for bucket in record["buckets"]} == expected
    return record


@GUESTS
def test_a_kprobe_script_finds_every_call_and_its_length():
    result = tool_json("run", example("read_latency"), *timed("reads", CALLS, 34))
    record = check_calls(result, "read_ns", "slow_read")
    assert record["count"] == CALLS and record["buckets"][0]["min"] >= 2**25
    assert result.fields("slow_read") == [{"bytes": 2}] * CALLS


@pytest.mark.parametrize(
    "function",
    [
        ["syscall:read"],
        pytest.param(["vfs_read"], marks=GUESTS),
        pytest.param(["vfs_read", "--probe-with", "kprobe"], marks=pytest.mark.guest("6.12", "arm64")),
    ],
    ids=" ".join,
)
def test_a_function_is_timed(function):
    result = tool_json("latency", *function, "--threshold", "1ms", *timed("reads", CALLS, 20))
    assert check_calls(result, "latency_ns", "slow_call")["count"] == CALLS
    assert result.fields("slow_call") == [{"result": 2}] * CALLS


@pytest.mark.host_and_guest("6.12", "arm64")
def test_recursion_and_longjmp():
    function = f"{workload('timed_calls')}:nest"
    result = tool_json("latency", function, "--threshold", 0, *timed("nested", 6, 5))
    assert check_calls(result, "latency_ns", "slow_call")["count"] == 6


def test_without_a_threshold_there_is_only_the_histogram():
    lines = tool("latency", "syscall:read", *timed("reads", 2, 1)).stdout.strip().splitlines()
    assert lines[0].startswith("latency_ns: count 2, mean ")
    assert all(line.endswith("|") for line in lines[1:])


@pytest.mark.parametrize("per, counts", [("comm", [5]), ("process", [3, 2])])
def test_one_histogram_for_each(per, counts):
    both = '"$0" bounds reads 2 1; "$0" bounds reads 3 1; true'
    command = ["--", "sh", "-c", both, workload("timed_calls")]
    result = tool_json("latency", "syscall:read", "--per", per, *command)
    records = [r for r in result.records("hist", "latency_ns") if "timed_calls" in str(r["key"])]
    assert [record["count"] for record in records] == counts


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "needs a function"),
        (["syscall:read", "ls"], "goes after --"),
        (["sched:sched_switch"], "name the probe that ends it"),
        (["cpu-clock"], "profile -e cpu-clock"),
        (["syscall:read", "--per", "cpu"], "comm or process"),
    ],
)
def test_wrong_usage(arguments, message):
    assert message in tool("latency", *arguments, "--", "true", status=2).stderr
