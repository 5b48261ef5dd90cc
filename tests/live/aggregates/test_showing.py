"""The order of keys, the totals so far, and keys that are user addresses."""

import signal
import sys

import pytest
from support import Process, script, start_json, tool, tool_json, workload

# For each line "DESCRIPTOR OFFSET TIMES", makes those calls and answers.
SEEKER = """
import os, sys
for line in sys.stdin:
    fd, offset, times = map(int, line.split())
    for _ in range(times):
        try:
            os.lseek(fd, offset, 0)
        except OSError:
            pass
    print("done", flush=True)
"""


def seek(target, *lines):
    for line in lines:
        target.send(line + "\n")
        assert target.read_line().strip() == "done"


def test_each_order_puts_its_own_key_first():
    target = Process(sys.executable, "-c", SEEKER)
    tracer = start_json("run", script("seek_sizes"), "--record", "perf.data", "-p", target.pid)
    seek(target, "-2 1 500", "-3 900 100", "-4 1 200", "-4 9000 1", "-5 2000 2", "-10 2 1")
    tracer.stop()
    for order, keys in {"count": [-2, -4, -3, -5, -10], "sum": [-3, -4, -5, -2, -10], "max": [-4, -5, -3, -10, -2],
                        "key": [-10, -5, -4, -3, -2]}.items():
        assert [row["key"] for row in tool_json("script", "-i", "perf.data", "--sort", order).records("hist")] == keys
    result = tool_json("script", "-i", "perf.data", "--sort", "p99", "--top", 2)
    assert [row["key"] for row in result.records("hist")] == [-5, -3]
    assert "does not keep that statistic" in result.stderr
    assert "count, sum, max, p99 or key" in tool("script", "--sort", "size", status=2).stderr


def test_sigusr1_prints_the_totals_so_far_and_takes_nothing_away():
    target = Process(sys.executable, "-c", SEEKER)
    tracer = start_json("run", script("seek_sizes"), "--record", "perf.data", "-p", target.pid)
    for total in (300, 600):
        seek(target, "-2 7 300")
        tracer.send_signal(signal.SIGUSR1)
        row = tracer.read_record("hist")
        assert (row["count"], row["sum"], row["partial"]) == (total, 7 * total, True)
    seek(target, "-2 9 1")
    result = tracer.stop()
    (row,) = [row for row in result.records("hist") if "partial" not in row]
    assert (row["count"], row["min"], row["max"]) == (601, 7, 9)
    stacks = tool("script", "-i", "perf.data", "--format", "folded").lines
    assert sum(int(line.split()[-1]) for line in stacks) == 601 and "lost stack" not in "".join(stacks)
    assert tool("script", "-i", "perf.data").stdout.count("\n--- so far: ") == 2


def test_sigusr1_ends_an_interval_early():
    target = Process(sys.executable, "-c", SEEKER)
    tracer = start_json("run", script("seek_sizes"), "--interval", "1000s", "-p", target.pid)
    for calls in (3, 4):
        seek(target, f"-2 7 {calls}")
        tracer.send_signal(signal.SIGUSR1)
        row = tracer.read_record("hist")
        assert row["count"] == calls and "partial" not in row
    tracer.stop()


def test_maps_that_stayed_empty_are_read_again_once_they_have_a_key():
    target = Process(sys.executable, "-c", SEEKER)
    tracer = start_json("run", script("seek_sizes"), "--interval", "1000s", "-p", target.pid)
    for calls in (1, 0, 0, 0, 5, 0):
        seek(target, f"-2 7 {calls}")
        tracer.send_signal(signal.SIGUSR1)
        assert tracer.read_record("hist")["count"] == calls
    tracer.stop()


@pytest.mark.host_and_guest("6.1")
def test_a_user_address_in_a_key_is_named_after_its_processes_have_gone():
    file = workload("relay")
    live = tool_json("run", script("callers"), f"--attach=hit={file}:leg_[fl]*", "--record", "perf.data", "--", "sh", "-c", "$0; $0", file)
    for result in live, tool_json("script", "-i", "perf.data", "--symfs", "."):
        assert {row["key"].split("+")[0]: row["value"] for row in result.records("count")} == {"leg_first": 2, "leg_last": 14, "0x10": 16}
        assert [(row["key"]["number"], row["key"]["place"].split("+")[0]) for row in result.records("hist")] == [(5, "leg_last"), (5, "leg_first")]
        assert "truncated" not in result.stderr
    compared = [row for row in tool_json("diff", "perf.data", "perf.data").records("count") if row["key"]]
    assert {row["key"].split("+")[0]: row["value"] for row in compared} == {"leg_first": [2, 2], "leg_last": [14, 14], "0x10": [16, 16]}
