"""--format perfetto, in Perfetto's trace processor."""

import os
import pathlib
import time
from collections import Counter

import pytest
from joined import SAMPLING, folded, trace_requests
from processor import tables
from support import Process, end_processes, script, start, start_json, tool, tool_json, workload

WALL = "clock_value - (select clock_value from clock_snapshot where clock_name = 'MONOTONIC')"
OFFSET = f"(select {WALL} from clock_snapshot where clock_name = 'REALTIME')"
ON_THREADS = "from slice s join thread_track k on k.id = s.track_id join thread t using (utid)"
THREADS = f"(select s.id, tid {ON_THREADS})"

# What its flame graph is drawn from.
CALLS = """c.id, c.parent_id, coalesce(y.name, f.name) from stack_profile_callsite c
    join stack_profile_frame f on f.id = c.frame_id left join stack_profile_symbol y using (symbol_set_id)"""
SAMPLES = f"ts - {OFFSET}, tid, cpu, name, callsite_id from perf_sample join thread using (utid)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    end_processes()


def slices(category, *arguments):
    values = "".join(f", extract_arg(s.arg_set_id, 'debug.{name}')" for name in arguments)
    return f"s.name, tid, ts + dur - {OFFSET}, dur{values} {ON_THREADS} where category = '{category}'"


def convert(*options):
    """Of perf.data: the trace, and the same as JSON."""
    tool("script", *options, "--format", "perfetto", "-o", "trace")
    return "trace", tool_json("script", *options)


def stacks_of(found):
    calls = {id: (parent, name) for id, parent, name in found["calls"]}

    def stack(id):
        return () if id is None else (*stack(calls[id][0]), calls[id][1])

    return Counter((comm, *stack(id)) for *_, comm, id in found["samples"])


@pytest.fixture(scope="module")
def handovers(tmp_path_factory):
    path, program = tmp_path_factory.mktemp("recording") / "perf.data", workload("causes")
    options = *SAMPLING, "--off-cpu", "--threshold", 0, "--interval", "50ms", "--record", path
    tool("latency", f"{program}:serve", *options, "--", program, "mutexes", 10)
    return "-i", path, "--off-cpu"


def test_samples_have_their_times_threads_and_stacks():
    trace_requests("record", *SAMPLING, mode="overlapping")
    trace, records = convert()
    found = tables(trace, calls=CALLS, samples=SAMPLES, files="name from stack_profile_mapping where build_id != ''")
    expected = [(sample["time"], sample["tid"], sample["cpu"]) for sample in records.records("sample")]
    assert sorted(row[:3] for row in found["samples"]) == expected != []
    assert stacks_of(found) == folded(tool("script", "--format", "folded"))
    assert (workload("requests"),) in found["files"]


@pytest.mark.parametrize("mode, overlaps", [("overlapping", 1), ("delegated", 0)])
def test_spans_keep_their_lengths_and_fields(mode, overlaps):
    trace_requests("record", mode=mode)
    trace, records = convert()
    found = tables(trace, spans=slices("span", "fields.id"), aside=f"1 {ON_THREADS} where k.name = 'overlapping spans'")
    spans = records.records("event")
    assert len(spans) > 1 and len(found["aside"]) == overlaps
    assert set(found["spans"]) == {
        (span["name"], span.get("subject", span["tid"]), span["time"], span["duration"], span["fields"].get("id"))
        for span in spans
    }


def test_states_arrows_and_counters(handovers):
    trace, records = convert(*handovers)
    found = tables(
        trace,
        states=slices("off-cpu", "cause.wait", "stack"),
        arrows=f"a.tid, b.tid from flow join {THREADS} a on a.id = slice_out join {THREADS} b on b.id = slice_in",
        counters=f"name, unit, ts - {OFFSET}, value from counter c join counter_track k on k.id = c.track_id",
        summary="extract_arg(arg_set_id, 'debug.details.samples') from slice where name = 'summary'",
    )
    waits = [wait for wait in records.records("stretch") if wait["state"] in ("blocked", "waiting")]
    assert Counter(row[:5] for row in found["states"]) == Counter(
        (wait["state"], wait["tid"], wait["time"], wait["weight"], wait.get("wait")) for wait in waits
    )
    assert any(wait == "thread" and "\nserve\n" in stack for *_, wait, stack in found["states"])
    woken = Counter((wait["waker"]["tid"], wait["tid"]) for wait in waits if wait.get("waker", {}).get("tid"))
    assert Counter(found["arrows"]) == woken and woken.total() >= 10

    intervals = [interval for interval in records.records("hist") if interval["count"]]
    assert len(intervals) > 1
    for what, unit in ("count", "count"), ("p99", "ns"):
        graph = sorted(row[2:] for row in found["counters"] if row[:2] == (f"latency_ns {what}", unit))
        assert [point for point in graph if point[1]] == [(each["start"], each[what]) for each in intervals]
        assert graph[-1] == (intervals[-1]["end"], 0)
    assert found["summary"] == [(records.summary["samples"],)]


def test_it_is_under_a_fifth_of_the_json_trace(handovers):
    sizes = [len(tool("script", *handovers, "--format", format).raw) for format in ("perfetto", "trace")]
    assert 5 * sizes[0] <= sizes[1]


def test_the_traces_of_two_machines_line_up():
    times, name = [time.time_ns()], os.fsdecode(b'a"\033\xc3')
    for host in "first", "second":
        named = "unshare", "--uts", "sh", "-c", f'echo {host} >/proc/sys/kernel/hostname && exec "$@"', "-"
        trace_requests("run", *SAMPLING, "--format", "perfetto", "-o", host, mode="odd", name=[name], under=named)
        times.append(time.time_ns())
    pathlib.Path("both").write_bytes(b"".join(pathlib.Path(host).read_bytes() for host in ("second", "first")))
    found = tables(
        "both",
        spans=f"ts, t.machine_id, t.name, p.name {ON_THREADS} join process p using (upid) where category = 'span'",
        hosts="ts, k.machine_id, k.name from slice s join track k on k.id = s.track_id where s.name = 'summary'",
    )
    first, second = sorted(found["spans"])
    assert times[0] < first[0] < times[1] < second[0] < times[2] and first[1] != second[1]
    assert first[2:] == second[2:] == (r'a"\x1b\xc3',) * 2
    assert [row[1:] for row in sorted(found["hosts"])] == [(first[1], "first"), (second[1], "second")]


def test_events_tracepoints_and_several_sampled_events():
    events = "-e", "cpu-clock,task-clock", "-F", 5000, "-e", "syscalls:sys_enter_lseek"
    tool("record", script("recorded"), "--set", "only_numbers=1", *events, "--", workload("numbered"), 50, 200000)
    trace, records = convert()
    found = tables(
        trace,
        events=slices("event", "fields.offset"),
        sessions="count(*) from perf_sample group by perf_session_id",
    )
    expected = [(e["name"], e["tid"], e["time"], 0, e["fields"].get("offset")) for e in records.records("event")]
    assert Counter(found["events"]) == Counter(expected) and len(expected) >= 100
    samples = Counter(sample["name"] for sample in records.records("sample"))
    assert sorted(count for count, in found["sessions"]) == sorted(samples.values())


def test_names_that_a_jit_compiler_gives_at_exit():
    target = Process(workload("jit_dump"), "anonymous", "exit")
    jit_map = pathlib.Path(f"/tmp/perf-{target.pid}.map")
    tracer = start("run", *SAMPLING, "-p", target.pid, "--format", "perfetto", "-o", "trace")
    witness = start_json("run", *SAMPLING, "-p", target.pid)
    for _ in range(3):
        target.send("late\n")
        while witness.read_record("sample")["stack"][0]["dso"] != str(jit_map):
            pass
    target.wait()
    tracer.wait()
    jit_map.unlink()
    leaves = {stack[-1] for stack in stacks_of(tables("trace", calls=CALLS, samples=SAMPLES))}
    assert "late" in leaves and f"[{jit_map.name}]" not in leaves
