"""What a tracer adds to the system calls of the program that it traces."""

import os
import re
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from live import PRINTF, bpftrace, ours
from measure import BUILD, FLOOR, OUTPUT, TOOL, Flood, Report, Tracer, count_in_output, require

TURNS, TURN = 8, 256_000
PACED_CALLS = 128_000


def best_ns(flood: Flood) -> float:
    """The best of many short stretches leaves the machine's noise out."""
    cpus = sorted(os.sched_getaffinity(0))
    times = []
    for turn in range(TURNS):
        os.sched_setaffinity(flood.process.pid, {cpus[turn % len(cpus)]})
        times.append(flood.call(1, TURN))
        time.sleep(0.02)
    return min(times)


def traced_ns(flood: Flood, argv: Sequence[str], counter: bytes, least: int = TURNS * TURN) -> float:
    """`counter` finds how many calls the tracer saw."""
    tracer = Tracer(argv)
    with_tracer = best_ns(flood)
    stderr = tracer.stop().stderr
    with OUTPUT.open("rb") as output:
        seen = re.search(counter, stderr.encode() + output.read(1 << 20))
    require(seen is not None and int(seen[1]) >= least, f"{argv} missed calls: {stderr}")
    return with_tracer


def added_ns(report: Report, flood: Flood, contenders: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
    results = report.take_turns({**contenders, "untraced": partial(best_ns, flood)})
    untraced = min(results["untraced"])
    return {name: [ns - untraced for ns in values] for name, values in results.items()}


def overhead(report: Report) -> None:
    """The least time that a probe adds to its call."""
    with Flood() as flood, Flood() as other:
        results = added_ns(report, flood, {
            "emit": partial(traced_ns, flood, ours(flood, "typed", "-o", os.devnull), rb"(\d+) events"),
            "bare output": partial(traced_ns, flood, [*FLOOR, "bare", flood.pid, "drain"], rb"(\d+) drained"),
            "outside": partial(traced_ns, flood, ours(other, "typed"), rb"\n(0) events", 0),
            "empty program": partial(traced_ns, flood, [*FLOOR, "empty", flood.pid], rb"\n(0) drained", 0),
            "hist": partial(traced_ns, flood, ours(flood, "counted"), rb"count (\d+)"),
            "bpftrace": partial(traced_ns, flood, bpftrace(flood, "@ = hist(args->offset);"), rb"\[128K, 256K\) +(\d+)",
                                TURNS * (TURN - (128 << 10))),
        })
    report.compare("Added to a call by `emit`", "ns", results, "emit", "bare output", within=1.15)
    report.compare("Added to a call outside the target", "ns", results, "outside", "empty program", within=1.3)
    report.compare("Added to a call by `hist`", "ns", results, "hist", "bpftrace", within=0.8)


def bursting(report: Report) -> None:
    """The mean time that a printed line adds to its call, with cold caches and the reader's wake-ups."""

    def mean_ns(argv: Sequence[str]) -> float:
        tracer = Tracer(argv)
        with_tracer = bursts.call(1, PACED_CALLS)
        stderr = tracer.stop().stderr
        require(count_in_output(b" 8 18446744073709551615 ") == PACED_CALLS, f"{argv} missed calls: {stderr}")
        return with_tracer

    with Flood(str(BUILD / "bench/bursts")) as bursts:
        results = report.take_turns({
            "printf": partial(mean_ns, ours(bursts, "printed")),
            "bpftrace": partial(mean_ns, bpftrace(bursts, PRINTF)),
            "untraced": partial(bursts.call, 1, PACED_CALLS),
        })
    untraced = statistics.median(results["untraced"])
    added = {name: [ns - untraced for ns in values] for name, values in results.items()}
    report.compare("Added to a call by `printf`, as a mean", "ns", added, "printf", "bpftrace", within=1)


def bystanding(report: Report) -> None:
    """The time added to lseek() while the probes are on sethostname()."""
    with Flood() as flood:
        entry, leave = (f"tracepoint:syscalls:sys_{side}_sethostname /pid == {flood.pid}/" for side in ("enter", "exit"))
        begin = 'BEGIN { printf("0 calls\\n"); } '
        timing = f"{entry} {{ @start[tid] = nsecs; }} {leave} {{ @ns = hist(nsecs - @start[tid]); }}"
        results = added_ns(report, flood, {
            "script": partial(traced_ns, flood, ours(flood, "elsewhere"), rb"\n(0) events", 0),
            "bpftrace": partial(traced_ns, flood, ["bpftrace", "-q", "-e", f"{begin}{entry} {{ @ = hist(args->len); }}"], rb"(0) calls", 0),
            "latency": partial(traced_ns, flood, [TOOL, "latency", "syscall:sethostname", "-p", flood.pid], rb"\n(0) events", 0),
            "bpftrace's pair": partial(traced_ns, flood, ["bpftrace", "-q", "-e", begin + timing], rb"(0) calls", 0),
        })
    report.compare("Added to a system call that no probe names", "ns", results, "script", "bpftrace", within=1)
    report.compare("The same under `latency syscall:NAME`", "ns", results, "latency", "bpftrace's pair", within=1)
