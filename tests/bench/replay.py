"""`script` against `perf script`, on perf's own recordings."""

import os
import pathlib
import struct
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from measure import FLOOD, OUTPUT, SOURCES, TOOL, Report, count_in_output, peak_megabytes, reap, require, spawn, wall_ms

NO_CACHE = {"BPFTRACE_LITE_CACHE": ""}


def perf_record(options: str, command: Sequence[str], orders: str = "") -> None:
    pathlib.Path("perf.data").unlink(missing_ok=True)
    subprocess.run(["perf", "record", "-q", "-N", "-m", "16M", "-o", "perf.data", *options.split(), "--", *command],
                   input=orders, text=True, stdout=subprocess.DEVNULL, check=True)


def against_perf(report: Report, work: str, event: bytes, goal: float, variants: Sequence[str] = (), options: Sequence[str] = ()) -> None:
    counts = set()
    named: dict[str, int] = {}

    def text(*command: str, env: Mapping[str, str] = {}) -> float:
        elapsed = wall_ms([*command, "-i", "perf.data", *options], env)
        counts.add(count_in_output(event))
        named[command[0]] = count_in_output(b"+0x")
        return elapsed

    def fold() -> float:
        elapsed = wall_ms([TOOL, "script", "-i", "perf.data", "--format", "folded"])
        counts.add(sum(int(line.rsplit(" ", 1)[1]) for line in OUTPUT.read_text().splitlines()))
        return elapsed

    contenders: dict[str, Callable[[], float]] = {"text": partial(text, TOOL, "script"), "perf script": partial(text, "perf", "script")}
    if "folded" in variants:
        contenders["folded"] = fold
    if "first" in variants:
        contenders["first"] = partial(text, TOOL, "script", env=NO_CACHE)
    contenders["text"]()  # fills the cache
    results = report.take_turns(contenders)
    require(len(counts) == 1, f"the outputs hold different numbers of samples: {counts}")
    require(named[TOOL] >= 0.99 * named["perf"], f"perf names more frames: {named}")
    report.compare(f"`script`, {min(counts):,} {work}", "ms", results, "text", "perf script", times_less=goal)
    if "folded" in variants:
        report.compare("The same as folded stacks", "ms", results, "folded", "perf script", times_less=goal)
    if "first" in variants:
        report.compare("The same as text, with no cache", "ms", results, "first", "perf script", times_less=goal)


def replaying(report: Report) -> None:
    """Tracepoints, stacks, and DWARF stacks: of one small program, and of a compiler."""
    top = SOURCES.parents[1]
    compiler = ["cc", "-O2", "-S", "-D_GNU_SOURCE", f"-I{top}/tool", f"-I{top}/include",
                *map(str, sorted(top.glob("tool/base/**/*.c")) + sorted(top.glob("tool/timeline/**/*.c")))]
    perf_record("-e syscalls:sys_enter_lseek", [FLOOD], "1 1024000\n")
    against_perf(report, "tracepoint samples", b"sys_enter_lseek:", 15, ["first"])
    # Unlike us, recent perf also adds inlined calls to frame-pointer stacks.
    perf_record("-e cpu-clock -c 25000 -g", [FLOOD], "1 5120000\n")
    against_perf(report, "samples with stacks", b" cpu-clock:", 10, ["folded", "first"], ["--no-inline"])
    perf_record("-e cpu-clock -c 25000 -g", compiler)
    against_perf(report, "such samples of a compiler", b" cpu-clock:", 10, ["folded", "first"], ["--no-inline"])
    perf_record("-e cpu-clock -c 200000 --call-graph dwarf", [FLOOD], "1 6400000\n")
    against_perf(report, "DWARF samples", b" cpu-clock:", 10, ["first"])
    perf_record("-e cpu-clock -c 500000 --call-graph dwarf", compiler)
    # With inlined calls, perf would take minutes.
    against_perf(report, "such samples of a compiler, without inlined calls", b" cpu-clock:", 10, options=["--no-inline"])


def replay_growth(report: Report) -> None:
    """From one to ten million of perf's tracepoint samples."""
    megabytes: dict[str, list[float]] = {"10 million": [], "1 million": []}

    def cost(name: str) -> float:
        process = spawn([TOOL, "script", "-i", name, "-o", os.devnull])
        peak = 0.0
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            peak = max(peak, peak_megabytes(process.pid))
            time.sleep(0.01)
        usage = reap(process)
        events = int(usage.stderr.split(" events")[0].split()[-1])
        require(events > 0.99 * calls[name], f"samples are missing: {usage.stderr}")
        megabytes[name].append(peak)
        return usage.cpu_ns / events

    calls = {"10 million": 10_240_000, "1 million": 1_024_000}
    for name, count in calls.items():
        perf_record("-e syscalls:sys_enter_lseek", [FLOOD], f"1 {count}\n")
        os.rename("perf.data", name)
    results = report.take_turns({name: partial(cost, name) for name in calls})
    report.compare("`script`, CPU per sample, of 10 million", "ns", results, "10 million", "1 million", within=1.2)
    report.compare("`script`, resident memory, at 10 million", "MB", megabytes, "10 million", "1 million", within=1.2)
    for name in calls:
        os.unlink(name)


RECORDS = 1 << 21
ROUND = 1 << 15


def write_rings(path: str, rings: int) -> None:
    """A recording in perf's pipe format, whose records take turns among the rings by time."""
    sample_type = 0x87  # IP, TID, TIME, CPU
    attr = struct.pack("<IIQQQQQ", 1, 128, 0, 1, sample_type, 0, 1 << 18).ljust(128, b"\0")
    sample = struct.Struct("<IHHQIIQII")
    with open(path, "wb") as file:
        file.write(b"PERFILE2" + struct.pack("<QIHH", 16, 64, 0, 8 + 128) + attr)
        for start in range(0, RECORDS, ROUND):
            for cpu in range(rings):
                file.write(b"".join(sample.pack(9, 2, sample.size, 0x1000, 7, 7, 10**9 + 1000 * serial, cpu, 0)
                                    for serial in range(start + cpu, start + ROUND, rings)))
            file.write(struct.pack("<IHH", 68, 0, 8))


def merging(report: Report) -> None:
    """Many rings against two. Only times are printed, so that the merge is most of the work."""

    def cost(rings: int) -> float:
        elapsed = wall_ms([TOOL, "script", "-i", f"{rings}.data", "-F", "time"])
        times = [float(line.rstrip(": ")) for line in OUTPUT.read_text().splitlines()]
        require(len(times) == RECORDS and times == sorted(times), "the merge is wrong")
        return elapsed * 1e6 / RECORDS

    for rings in 2, 256:
        write_rings(f"{rings}.data", rings)
    results = report.take_turns({"256 rings": partial(cost, 256), "2 rings": partial(cost, 2)})
    report.compare("Merging 256 rings, per record", "ns", results, "256 rings", "2 rings", within=2)
    for rings in 2, 256:
        os.unlink(f"{rings}.data")
