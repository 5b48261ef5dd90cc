"""Draining waits for neither symbols, nor map snapshots, nor output.

Each run sends more than its rings hold and less than the queue does. So the output may be as slow
as it likes, and only a stall of the draining thread can lose an event.
"""

import ctypes
import os
import re
import shutil

import pytest
from seeking import Waiting, numbers_by_thread, seeker, seeks, up_to
from support import ARM64, Process, descriptor_infos, execute, script, start, start_json, tool, tool_json, wait_until

# At 56 bytes or more each, twice what the two rings of 4 MiB on a small machine hold.
FLOOD = 300_000


def test_output_that_nobody_reads_loses_nothing():
    target = Waiting("calls", FLOOD, "wait")
    tracer = start_json("run", seeks(), "-p", target.pid)
    target.advance()
    result = tracer.stop()
    assert numbers_by_thread(result) == {target.pid: up_to(FLOOD)}
    assert result.summary["lost_events"] == 0


def test_the_first_sight_of_a_huge_binary_loses_nothing():
    compiler = Process("sh", "-c", "read go && exec clang -O2 -c -x c++ -include regex /dev/null -o /dev/null")
    target = Waiting("calls", FLOOD, "wait")
    tracer = start("run", seeks(), "-e", "cpu-clock", "-F", 999, "-g", "--inline", "--format", "folded",
                   "-p", f"{target.pid},{compiler.pid}")
    compiler.send()
    wait_until(lambda: "clang" in open(f"/proc/{compiler.pid}/maps").read())
    target.advance()
    compiler.wait()
    result = tracer.stop()
    assert re.search(rf"\n{FLOOD} events, \d+ samples(, 0 lost|; lost 0 events, 0 samples)", result.stderr)
    assert "clang::" in result.stdout


def test_reading_100_000_keys_each_interval_loses_nothing():
    target = Waiting(*["calls", FLOOD // 3, "wait"] * 3)
    tracer = start_json("run", script("many_keys"), "--interval", "50ms", "--map-size", "calls=400000",
                        "-p", target.pid)
    for _ in range(3):
        target.advance()
    result = tracer.stop()
    assert numbers_by_thread(result) == {target.pid: up_to(FLOOD)}
    rows = result.records("count", "calls")
    assert sum(row["value"] for row in rows) == FLOOD and len({str(row["key"]) for row in rows}) == 100_000
    assert len({row["end"] for row in rows}) > 1

    # A snapshot keeps its place in the timeline, however long it took.
    latest = 0
    for record in result.records():
        if record["type"] == "count":
            assert record["end"] >= latest
        latest = record["time"] if record["type"] == "event" else latest


def test_a_full_queue_is_counted_and_keeps_the_names_right():
    shutil.copy(seeker()[0], "latecomer")
    steps = f"read go; {seeker()[0]} calls {FLOOD}; exec ./latecomer wait calls 5 wait"
    target = Process("sh", "-c", steps)
    tracer = start_json("run", seeks(), "-m", "64K", "--record", "out.data", "-p", target.pid)
    target.send()
    target.wait_for("waiting\n")
    while tracer.read_record("lost")["cause"] != "queue_full":
        pass
    target.send()
    target.wait_for("waiting\n" * 2)
    result = tracer.stop()

    summary = result.summary
    assert summary["causes"]["queue_full"] > 0 and summary["events"] + summary["lost_events"] == FLOOD + 5
    assert {event["comm"] for event in result.records("event") if event["pid"] == target.pid} == {"latecomer"}
    assert "the output was too far behind" in result.stderr
    assert tool("script", "-i", "out.data", "--format", "json").raw == result.raw
    told_perf = re.findall(r"PERF_RECORD_LOST lost (\d+)", execute(
        "perf", "script", "-i", "out.data", "--show-lost-events", "-F", "time").stdout)
    assert 0 <= sum(map(int, told_perf)) - summary["causes"]["queue_full"] <= summary["causes"]["ring_full"]


def freeze_hash_maps(pid):
    """Programs can still update a frozen map, but the tool can no longer take a snapshot of it."""
    get_fd_by_id, freeze = 14, 22

    def bpf(command, argument):
        attr = ctypes.c_uint32(argument)
        result = ctypes.CDLL(None).syscall(280 if ARM64 else 321, command, ctypes.byref(attr), 4)
        assert result >= 0
        return result

    for info in descriptor_infos(pid).values():
        if match := re.search(r"map_type:\s1\n.*map_id:\s(\d+)", info, re.S):
            descriptor = bpf(get_fd_by_id, int(match[1]))
            bpf(freeze, descriptor)
            os.close(descriptor)


@pytest.mark.parametrize("options", [[], ["--interval", "50ms"]], ids=["at_the_end", "during_the_run"])
def test_a_failure_keeps_the_records_that_wait_for_the_output(options):
    target = Waiting("calls", 20_000, "wait", "calls", 1, "wait")
    # With a size, the histogram is all in its hash maps.
    tracer = start_json("run", seeks(), "--map-size", "numbers=10000", *options, "-p", target.pid)
    target.advance()
    freeze_hash_maps(tracer.pid)
    target.advance()
    result = tracer.wait(status=1) if options else tracer.stop(status=1)
    assert "cannot read the map" in result.stderr
    (numbers,) = numbers_by_thread(result).values()
    assert numbers[:20_000] == up_to(20_000) and result.summary["lost_events"] == 0


def test_every_thread_at_once():
    """Gives ThreadSanitizer the side-band, snapshot and output threads side by side."""
    command = f"for i in $(seq 30); do {seeker()[0]} calls 100 spin 5; done"
    result = tool_json("run", seeks(), "-e", "cpu-clock", "-F", 999, "-g", "--off-cpu", "--interval", "20ms",
                       "--record", "out.data", "-z", "--", "sh", "-c", command)
    assert list(numbers_by_thread(result).values()) == [up_to(100)] * 30
    assert sum(hist["count"] for hist in result.records("hist")) == 3000
