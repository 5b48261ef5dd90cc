"""`script` against `perf script`, on perf's own recordings."""

import os
import struct
import subprocess
from functools import partial

from measure import FLOOD, OUTPUT, TOOL, Report, count_in_output, require, wall_ms


def perf_record(calls: int, *options: str) -> None:
    subprocess.run(["perf", "record", "-q", "-N", "-m", "16M", "-o", "perf.data", *options, "--", FLOOD],
                   input=f"1 {calls}\n", text=True, stdout=subprocess.DEVNULL, check=True)


def against_perf(report: Report, work: str, event: bytes, goal: float, folded: bool = False) -> None:
    counts = set()

    def text(*command: str) -> float:
        elapsed = wall_ms([*command, "script", "-i", "perf.data"])
        counts.add(count_in_output(event))
        return elapsed

    def fold() -> float:
        elapsed = wall_ms([TOOL, "script", "-i", "perf.data", "--format", "folded"])
        counts.add(sum(int(line.rsplit(" ", 1)[1]) for line in OUTPUT.read_text().splitlines()))
        return elapsed

    results = report.take_turns({"text": partial(text, TOOL), "perf script": partial(text, "perf"), **({"folded": fold} if folded else {})})
    require(len(counts) == 1, f"the outputs hold different numbers of samples: {counts}")
    report.compare(f"`script`, {min(counts):,} {work}", "ms", results, "text", "perf script", times_less=goal)
    if folded:
        report.compare("The same as folded stacks", "ms", results, "folded", "perf script", times_less=goal)


def replaying(report: Report) -> None:
    """Tracepoints, stacks, and DWARF stacks."""
    perf_record(1_024_000, "-e", "syscalls:sys_enter_lseek")
    against_perf(report, "tracepoint samples", b"sys_enter_lseek:", 8)
    perf_record(5_120_000, "-e", "cpu-clock", "-c", "25000", "-g")
    against_perf(report, "samples with stacks", b" cpu-clock:", 8, folded=True)
    perf_record(6_400_000, "-e", "cpu-clock", "-c", "200000", "--call-graph", "dwarf")
    against_perf(report, "DWARF samples", b" cpu-clock:", 3)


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
