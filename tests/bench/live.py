"""The CPU time and memory of a running tracer."""

import os
import re
import subprocess
import time
from collections.abc import Mapping, Sequence
from functools import partial

from measure import FLOOR, LSEEK, OUTPUT, PROBE, TOOL, Flood, Report, Tracer, Usage, count_in_output, peak_megabytes, require, warm_free_pages

THREADS = 2
CALLS = 640_000
PRINTF = 'printf("%lu %d %lu %lu %lu %lu\\n", nsecs, tid, args->__syscall_nr, args->fd, args->offset, args->whence);'
TUNED = {"BPFTRACE_PERF_RB_PAGES": "4096"}


def ours(flood: Flood, program: str, *options: str) -> list[str]:
    return [TOOL, "run", LSEEK, "--only", program, "-p", flood.pid, *options]


def bpftrace(flood: Flood, action: str, *options: str) -> list[str]:
    return ["bpftrace", "-q", *options, "-e", f"{PROBE} /pid == {flood.pid}/ {{ {action} }}"]


def traced(flood: Flood, argv: Sequence[str], calls: int = CALLS, env: Mapping[str, str] = {}) -> Usage:
    tracer = Tracer(argv, env)
    if os.devnull not in argv:
        warm_free_pages()
    flood.call(THREADS, calls)
    return tracer.stop()


def require_all(usage: Usage, sent: int) -> None:
    require(f"{sent} events, 0 samples, 0 lost" in usage.stderr, f"lost or late events: {usage.stderr}")


def require_in_order() -> None:
    times = [float(stamp) for stamp in re.findall(rb'(?:\] +|"time":)([\d.]+)', OUTPUT.read_bytes())]
    require(len(times) >= THREADS * CALLS and times == sorted(times), "lines out of order")


def printing(report: Report) -> None:
    """Tracer CPU per event."""
    megabytes: list[float] = []
    shares: dict[str, list[float]] = {}

    def our_cost(program: str, needle: bytes, *options: str) -> float:
        usage = traced(flood, ours(flood, program, *options))
        require_all(usage, THREADS * CALLS)
        require(count_in_output(needle) == THREADS * CALLS, "lines are missing")
        require_in_order()
        megabytes.append(usage.megabytes)
        return usage.cpu_ns / (THREADS * CALLS)

    def peer_cost(name: str, argv: Sequence[str], env: Mapping[str, str] = {}) -> float:
        usage = traced(flood, argv, env=env)
        lines = count_in_output(b"\n") - count_in_output(b"Lost ") - count_in_output(b"lost_events")
        shares.setdefault(name, []).append(lines / (THREADS * CALLS))
        return usage.cpu_ns / lines

    with Flood() as flood:
        results = report.take_turns({
            "printf": partial(our_cost, "printed", b"bpf:printf"),
            "bpftrace": partial(peer_cost, "bpftrace", bpftrace(flood, PRINTF)),
            "typed": partial(our_cost, "typed", b"bpf:seek"),
            "floor": partial(peer_cost, "floor", [*FLOOR, "bare", flood.pid]),
            "bpftrace tuned": partial(peer_cost, "bpftrace tuned", bpftrace(flood, PRINTF, "-B", "full"), TUNED),
            "json": partial(our_cost, "printed", b'"print"', "--format", "json"),
            "bpftrace JSON": partial(peer_cost, "bpftrace JSON", bpftrace(flood, PRINTF, "-f", "json")),
        })
    for kind, work in ("printf", "CPU per `printf` line"), ("typed", "CPU per typed event"):
        report.compare(work, "ns", results, kind, "bpftrace", times_less=20)
        report.compare(work, "ns", results, kind, "floor", within=1.2)
    report.compare("CPU per `printf` line", "ns", results, "printf", "bpftrace tuned")
    report.compare("CPU per JSON line", "ns", results, "json", "bpftrace JSON", times_less=10)
    report.bound("Resident memory meanwhile", "MB", megabytes, 40)
    delivered = ", ".join(f"{name} {100 * sum(share) / len(share):.0f}%" for name, share in shares.items())
    report.row(["Events delivered meanwhile", "all, in order", delivered, "", "all"], True)


def recording(report: Report) -> None:
    """`record` against perf's, on one tracepoint."""
    shares: list[float] = []

    def cost(*record: str) -> float:
        usage = traced(flood, [*record, "-e", "syscalls:sys_enter_lseek", "-p", flood.pid, "-o", "recorded.data"])
        replay = subprocess.run([TOOL, "script", "-i", "recorded.data", "-o", os.devnull], capture_output=True, text=True, check=True)
        events = int(re.findall(r"(\d+) events", replay.stderr)[0])
        require(record[0] != TOOL or events == THREADS * CALLS, "the recording lacks events")
        os.unlink("recorded.data")
        if record[0] != TOOL:
            shares.append(events / (THREADS * CALLS))
        return usage.cpu_ns / events

    with Flood() as flood:
        results = report.take_turns({"ours": partial(cost, TOOL, "record"), "perf record -B": partial(cost, "perf", "record", "-B")})
    report.compare("`record`, CPU per event", "ns", results, "ours", "perf record -B", times_less=2)
    report.row(["Events recorded meanwhile", "all", f"perf record -B {100 * sum(shares) / len(shares):.0f}%", "", "all"], True)


def idle(report: Report) -> None:
    """Probes attached, and nothing happening."""

    def share() -> float:
        tracer = Tracer(ours(flood, "typed"))
        time.sleep(3)
        used = tracer.cpu_ns() - tracer.start_ns
        tracer.stop()
        return used / 3e9 * 100

    with Flood() as flood:
        report.bound("Idle, with probes attached", "%", report.take_turns({"ours": share})["ours"], 0.2)


def growth(report: Report) -> None:
    """From one to ten million events."""
    megabytes: dict[str, list[float]] = {"10 million": [], "1 million": []}

    def cost(name: str, events: int) -> float:
        usage = traced(flood, ours(flood, "typed", "-o", os.devnull), events // THREADS)
        require_all(usage, events)
        megabytes[name].append(usage.megabytes)
        return usage.cpu_ns / events

    with Flood() as flood:
        results = report.take_turns({"10 million": partial(cost, "10 million", 10_240_000), "1 million": partial(cost, "1 million", 1_024_000)})
    report.compare("CPU per event, of 10 million", "ns", results, "10 million", "1 million", within=1.2)
    report.compare("Resident memory, at 10 million", "MB", megabytes, "10 million", "1 million", within=1.2)


def endurance(report: Report) -> None:
    """Ten minutes, with a burst of events every second."""
    with Flood() as flood:
        tracer = Tracer(ours(flood, "typed", "-F", "99", "-g", "-o", os.devnull))
        costs, megabytes = [], []
        for _ in range(10):
            start = tracer.cpu_ns()
            for _ in range(60):
                flood.call(THREADS, 6400)
                time.sleep(1)
            costs.append((tracer.cpu_ns() - start) / (60 * THREADS * 6400))
            megabytes.append(peak_megabytes(tracer.process.pid))
        require(f"{600 * THREADS * 6400} events" in tracer.stop().stderr, "events are missing")
    for work, unit, values in ("CPU per event", "ns", costs), ("Resident memory", "MB", megabytes):
        results = {"last": values[-3:], "the first three": values[:3]}
        report.compare(f"{work}, in the last three of ten minutes", unit, results, "last", "the first three", within=1.2)
