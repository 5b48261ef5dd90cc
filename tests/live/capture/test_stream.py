"""One ordered stream: order, delay and loss."""

import os
import re
import signal
import time

import pytest
from seeking import MANY, Waiting, count_overtaken, numbers_by_thread, seeker, seeks, up_to
from support import script, start, start_json, tool, tool_json

core = pytest.mark.host_and_guest("6.12", "arm64")


def times(result):
    return [record["time"] for record in result.records() if "tid" in record]


@core
def test_a_thread_that_hops_between_cpus_is_in_order():
    result = tool_json("run", seeks(), "--", *seeker("hop", MANY))
    assert list(numbers_by_thread(result).values()) == [up_to(MANY)]
    assert len({event["cpu"] for event in result.records("event")}) > 1
    assert result.summary["events"] == MANY and result.summary["lost_events"] == 0


@core
def test_an_event_has_its_address_where_that_is_asked_for():
    """The kernel is spared the address in other runs, and the CPU in all."""
    cpu = max(os.sched_getaffinity(0))
    fields, command = ["--fields", "cpu,event,ip"], ["--", "taskset", "-c", cpu, *seeker("calls", 1)]
    tool("record", seeks(), *command)
    for result in tool("run", seeks(), *fields, *command), tool("script", *fields):
        (words,) = (line.split() for line in result.lines if "bpf:seek" in line)
        assert words[0] == f"[{cpu:03}]" and int(words[-1], 16) >> 63


def test_an_event_whose_program_was_preempted_is_not_late():
    target = Waiting("calls", 1, "wait", "calls", 1, "wait")
    tracer = start_json("run", script("preempted_seeks"), "-p", target.pid)
    target.advance()
    first = tracer.read_record("event")
    target.advance()
    assert first["time"] < tracer.read_record("event")["time"] < time.monotonic_ns()
    assert "late" not in tracer.stop().stderr


def test_an_idle_cpu_holds_nothing_back():
    target = Waiting("hop", 200, "wait", "calls", 1, "wait")
    tracer = start_json("run", seeks(), "-p", target.pid)
    target.advance()
    assert [tracer.read_record("event")["fields"]["number"] for _ in range(200)] == up_to(200)
    target.advance()
    assert tracer.read_record("event")["fields"]["number"] == 201


def test_a_lone_event_reaches_a_pipe_within_200_ms():
    # The bound is the tool's timer, not its speed; the best of five leaves the machine's load out.
    target = Waiting(*["calls", 1, "wait"] * 5)
    tracer = start_json("run", seeks(), "-p", target.pid)
    delays = []
    for _ in range(5):
        target.advance()
        sent = tracer.read_record("event")["time"]
        delays.append(time.monotonic_ns() - sent)
    assert min(delays) < 200e6


@core
def test_events_and_samples_share_one_timeline_that_ksymbol_opens():
    result = tool_json("run", seeks(), "-e", "cpu-clock", "-F", 499, "--",
                       *seeker(*["spin", 30, "calls", 10] * 3))
    kinds = [record["type"] for record in result.records()]
    assert kinds[0] == "ksymbol" and result.records()[0]["name"].endswith("_on_seek")
    order = "".join(kind[0] for kind in kinds if kind in ("sample", "event"))
    assert re.search("s+e.*s+e.*s+e", order) and order.count("e") == 30
    assert count_overtaken(times(result)) <= result.summary["late"]


def test_there_is_one_ring_for_each_cpu_and_no_other_buffer():
    target = Waiting()
    tracer = start("run", seeks(), "-e", "syscalls:sys_enter_lseek", "-F", 99, "-m", "1M", "-p", target.pid)
    with open(f"/proc/{tracer.pid}/maps") as maps:
        ranges = [line.split()[0].split("-") for line in maps if "perf_event" in line]
    sizes = [int(end, 16) - int(begin, 16) for begin, end in ranges]
    # The small ones are the side-band thread's, which carry no samples.
    assert len([size for size in sizes if size > 1 << 20]) == os.cpu_count()
    assert len(sizes) == 2 * os.cpu_count()


def test_a_sample_inside_the_script_bears_its_name():
    result = tool_json("run", seeks(), "--set", "busy_loops=1000000", "-e", "cpu-clock", "-F", 999,
                       "--", *seeker("calls", 100))
    own = {symbol["name"] for symbol in result.records("ksymbol")}
    inside = [s for s in result.records("sample") if s["stack"][0]["sym"] in own]
    assert len(inside) > 5 and all(s["stack"][0]["dso"] in own for s in inside)


@pytest.mark.host_and_guest("6.1", "arm64")
@pytest.mark.parametrize("after", [0, 5], ids=["at_the_tail", "in_the_middle"])
def test_delivered_and_lost_add_up_to_sent(after):
    target = Waiting("cpu", 0, "calls", MANY, "wait", "calls", after, "wait")
    tracer = start_json("run", seeks(), "-m", "8K", "-p", target.pid)
    tracer.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
    target.advance()
    tracer.send_signal(signal.SIGCONT)
    assert tracer.read_record("lost")["cause"] == "ring_full"
    target.advance()
    result = tracer.stop()

    delivered = len(result.records("event"))
    assert 0 < delivered < MANY and result.summary["events"] == delivered
    assert delivered + result.summary["lost_events"] == MANY + after
    assert sum(loss["count"] for loss in result.records("lost")) == MANY + after - delivered
    kinds = [record["type"][0] for record in result.records() if record["type"] in ("event", "lost")]
    assert "".join(kinds) == "e" * (delivered - after) + "l" + "e" * after
    assert f"{MANY + after - delivered} events of seek" in result.stderr


def test_each_event_has_its_own_losses():
    target = Waiting("calls", 20000, "wait")
    tracer = start_json("run", seeks(), "-e", "syscalls:sys_enter_lseek", "-m", "8K", "-p", target.pid)
    tracer.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
    target.advance()
    tracer.send_signal(signal.SIGCONT)
    result = tracer.stop()
    for name in "seek", "syscalls:sys_enter_lseek":
        assert f"{20000 - len(result.records('event', name))} events of {name}:" in result.stderr


def test_a_run_that_ends_under_a_flood_repeats_nothing_and_invents_no_loss():
    result = tool_json("run", seeks(), "--duration", "50ms", "-m", "16M", "--", *seeker("threads", -1))
    assert result.summary["lost_events"] == 0
    threads = numbers_by_thread(result)
    assert all(numbers == up_to(len(numbers)) for numbers in threads.values())
    # A call that straddles the end may have sent its event but not reached the histogram.
    assert 0 <= result.summary["events"] - result.one("hist")["count"] <= 2


def test_a_slow_reader_causes_counted_loss():
    target = Waiting("calls", 200_000, "wait")
    tracer = start_json("run", seeks(), "-m", "64K", "-p", target.pid)
    target.advance()
    summary = tracer.stop().summary
    assert summary["lost_events"] > 0 and summary["events"] + summary["lost_events"] == 200_000


def test_a_clean_run_gets_one_short_line():
    lines = tool("run", seeks(), "--", *seeker("calls", 3)).stderr.splitlines()
    assert len(lines) == 2 and lines[0].startswith("Tracing") and "3 events, 0 samples, 0 lost" in lines[1]
