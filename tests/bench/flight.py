"""The flight recorder, beside `perf record --overwrite`."""

import os
import pathlib
import signal
import statistics
import subprocess
import time
from collections.abc import Sequence

from measure import BUILD, LSEEK, OUTPUT, TOOL, Report, Tracer, count_in_output, require, spread, wall_ms

CPUS = os.cpu_count() or 1
PERF = "perf record --overwrite"
RATE, KEPT, SECONDS = 5000, 10, 13


def dumps() -> list[pathlib.Path]:
    return list(pathlib.Path().glob("flight.data.2*"))


def fly(argv: Sequence[str]) -> tuple[float, float]:
    """Returns the tracer's share of the machine in percent, and the milliseconds from the signal to the file."""
    with subprocess.Popen([BUILD / "bench/paced"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as load:
        assert load.stdin and load.stdout
        tracer = Tracer([*argv, "-o", "flight.data", "-p", str(load.pid)])
        print(SECONDS, RATE, file=load.stdin, flush=True)
        load.stdout.readline()
        share = (tracer.cpu_ns() - tracer.start_ns) / (SECONDS * CPUS * 1e7)
        asked = time.monotonic()
        tracer.process.send_signal(signal.SIGUSR2)
        while not dumps():
            require(time.monotonic() < asked + 30, "no dump came")
            time.sleep(0.002)
        delay = (time.monotonic() - asked) * 1e3
        tracer.stop()
    wall_ms([TOOL, "script", "-i", str(min(dumps())), "-G"])
    require(count_in_output(b"seek: ") >= 0.98 * KEPT * RATE * CPUS, "the dump lacks events")
    for path in [*dumps(), OUTPUT]:
        path.unlink()
    return share, delay


def flying(report: Report) -> None:
    ours = [TOOL, "record", LSEEK, "--only", "typed", "-e", "cpu-clock", "-F", "99", "--keep-last", f"{KEPT}s"]
    perf = ["perf", "record", "--overwrite", "--switch-output", "-m", "32M", "-g",
            "-e", "cpu-clock/freq=99/", "-e", "syscalls:sys_enter_lseek"]
    contenders = {"ours": [*ours, "-g"], "fp": [*ours, "--call-graph", "fp"], PERF: perf}
    shares: dict[str, list[float]] = {name: [] for name in contenders}
    delays: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(report.rounds):
        for name, argv in contenders.items():
            share, delay = fly(argv)
            shares[name].append(share)
            delays[name].append(delay)
    peer = f"{PERF}: {spread(shares[PERF], '%')}"
    report.row(["The flight recorder's share of the machine", spread(shares["ours"], "%"), peer, "", "under 0.5 %"],
               statistics.median(shares["ours"]) < 0.5)
    report.bound("The same with `--call-graph fp`", "%", shares["fp"], 0.5)
    report.bound(f"From SIGUSR2 to a dump of {KEPT} s on disk", "ms", delays["ours"], 250)
    report.row(["The same", spread(delays["ours"], "ms"), f"{PERF}: {spread(delays[PERF], 'ms')}", "", ""], None)
