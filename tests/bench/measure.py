"""Running tracers beside the workload, and reporting medians and their ratios."""

import os
import pathlib
import re
import select
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

SOURCES = pathlib.Path(__file__).resolve().parent
BUILD = SOURCES.parents[1] / os.environ.get("BUILD", "build")
TOOL = str(BUILD / "bpftrace-lite")
FLOOD = str(BUILD / "bench/flood")
FLOOR = [str(BUILD / "bench/floor"), str(BUILD / "bench/floor.bpf.o")]
LSEEK = str(BUILD / "bench/lseek.o")
PROBE = "tracepoint:syscalls:sys_enter_lseek"
OUTPUT = pathlib.Path("output")


class Incomplete(Exception):
    """An output lacks what it should hold, so its timing means nothing."""


def require(condition: bool, what: str) -> None:
    if not condition:
        raise Incomplete(what)


class Flood:
    """The workload, waiting for orders."""

    def __init__(self, *argv: str) -> None:
        self.process = subprocess.Popen(argv or [FLOOD], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.pid = str(self.process.pid)

    def __enter__(self) -> "Flood":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def call(self, threads: int, calls: int) -> float:
        """Returns the nanoseconds that a call took, as the workload measures them. `calls` is a multiple of 64."""
        assert self.process.stdin and self.process.stdout
        print(threads, calls, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())


@dataclass
class Usage:
    cpu_ns: float
    megabytes: float
    stderr: str


def reap(process: "subprocess.Popen[bytes]") -> Usage:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    stderr = pathlib.Path("stderr").read_text(errors="replace")
    require(process.returncode in (0, -signal.SIGINT), f"{process.args!r} failed: {stderr}")
    return Usage((usage.ru_utime + usage.ru_stime) * 1e9, usage.ru_maxrss / 1024, stderr)


def spawn(argv: Sequence[str], env: Mapping[str, str] = {}) -> "subprocess.Popen[bytes]":
    # Freeing the last output's pages would be charged to whoever truncates the file.
    OUTPUT.unlink(missing_ok=True)
    with OUTPUT.open("w") as stdout, open("stderr", "w") as stderr:
        return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env={**os.environ, **env})


def warm_free_pages() -> None:
    """A virtual machine may give its free pages back to the host, and each then faults there at its
    next use. That cost would fall on whichever tracer happens to follow one with a small output."""
    filler = pathlib.Path("filler")
    filler.write_bytes(bytes(256 << 20))
    # The kernel gives pages back two seconds after it sees any, so let that pass for earlier ones.
    time.sleep(2.1)
    filler.unlink()


def peak_megabytes(pid: int) -> float:
    """Unlike ru_maxrss, this leaves out the Python that forked it. 0 once it has ended."""
    found = re.search(r"VmHWM:\s*(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


class Tracer:
    """A tracer that has attached. Its usage counts from then on, to its exit."""

    def __init__(self, argv: Sequence[str], env: Mapping[str, str] = {}, idle_ns: float = 2e6) -> None:
        self.process = spawn(argv, env)
        # Not every peer announces that it has attached, so wait until it goes idle.
        self.start_ns = -1e9
        while self.cpu_ns() - self.start_ns > idle_ns or self.is_running():
            self.start_ns = self.cpu_ns()
            time.sleep(0.4)
        self.start_ns = self.cpu_ns()

    def is_running(self) -> bool:
        return pathlib.Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(") ", 1)[1][0] in "RD"

    def cpu_ns(self) -> float:
        # The kernel's encoding of a process's CPU clock.
        return time.clock_gettime_ns(~self.process.pid << 3 | 2)

    def stop(self) -> Usage:
        time.sleep(0.3)
        megabytes = peak_megabytes(self.process.pid)
        with open(os.pidfd_open(self.process.pid), "rb", buffering=0) as ended:
            os.kill(self.process.pid, signal.SIGINT)
            # bpftrace misses one now and then, and would wait for ever.
            while not select.select([ended], [], [], 10)[0]:
                os.kill(self.process.pid, signal.SIGINT)
        usage = reap(self.process)
        return Usage(usage.cpu_ns - self.start_ns, megabytes, usage.stderr)


def wall_ms(argv: Sequence[str], env: Mapping[str, str] = {}) -> float:
    OUTPUT.unlink(missing_ok=True)
    start = time.monotonic()
    reap(spawn(argv, env))
    return (time.monotonic() - start) * 1e3


def count_in_output(needle: bytes) -> int:
    with OUTPUT.open("rb") as output:
        return sum((chunk + output.readline()).count(needle) for chunk in iter(lambda: output.read(1 << 24), b""))


class Report:
    """Takes turns among the contenders, and prints a Markdown table."""

    def __init__(self, rounds: int) -> None:
        self.rounds = rounds
        self.missed = 0
        print("| Work | Ours | Against | Ratio | Goal | |\n|---|---|---|---|---|---|", flush=True)

    def take_turns(self, contenders: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
        results: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(self.rounds):
            for name, measure in contenders.items():
                results[name].append(measure())
        return results

    def row(self, cells: Iterable[str], met: bool | None) -> None:
        self.missed += met is False
        print("|", " | ".join([*cells, {True: "met", False: "**missed**", None: ""}[met]]), "|", flush=True)

    def compare(self, work: str, unit: str, results: Mapping[str, list[float]], ours: str, other: str,
                times_less: float | None = None, within: float | None = None) -> None:
        ratio = statistics.median(results[ours]) / statistics.median(results[other])
        cells = [work, spread(results[ours], unit), f"{other}: {spread(results[other], unit)}"]
        if within:
            self.row([*cells, f"{ratio:.2f} times", f"within {within:g}"], ratio <= within)
        else:
            goal = f"{times_less:g}" if times_less else ""
            self.row([*cells, f"{1 / ratio:.1f} times less", goal], 1 / ratio >= times_less if times_less else None)

    def bound(self, work: str, unit: str, values: list[float], limit: float) -> None:
        self.row([work, spread(values, unit), "", "", f"under {limit:g} {unit}"], statistics.median(values) < limit)


def spread(values: list[float], unit: str) -> str:
    digits = 0 if statistics.median(values) >= 20 else 1 if statistics.median(values) >= 2 else 2
    low, middle, high = (f"{value:,.{digits}f}" for value in (min(values), statistics.median(values), max(values)))
    return f"{middle} {unit} ({low}-{high})"
