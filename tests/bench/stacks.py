"""What whole stacks cost: beside perf's DWARF stacks, and beside frame pointers alone."""

import os
import pathlib
import subprocess
import time
from collections.abc import Sequence
from functools import partial

from measure import BUILD, OUTPUT, TOOL, Report, Tracer, count_in_output, reap, require, spawn

FRAMED = [str(BUILD / "bench/deep")]

# The distribution's Python, as a program that we did not build. Its orders are those of deep.c.
STOCK = ["/usr/bin/python3", "-uc", """
import ast, json, sys, time
source = open(json.decoder.__file__).read()
for line in sys.stdin:
    start = time.thread_time_ns()
    for _ in range(int(line) // 2):
        json.dumps(ast.dump(ast.parse(source)))
    print(time.thread_time_ns() - start)
"""]

CLOCK = ["-e", "cpu-clock"]
FAST_HZ = 20000


class Worker:
    def __init__(self, argv: Sequence[str]) -> None:
        self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.target = ["-p", str(self.process.pid)]
        self.work(10)

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def work(self, amount: int) -> float:
        """Returns the CPU nanoseconds that it took."""
        assert self.process.stdin and self.process.stdout
        print(amount, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())


def whole_samples() -> int:
    """In folded output."""
    lines = [line.rsplit(" ", 1) for line in OUTPUT.read_text().splitlines()]
    total, whole = (sum(int(count) for stack, count in lines if part in stack) for part in ("", ";_start;"))
    require(whole >= 0.99 * total > 0, f"only {whole} of {total} stacks are whole")
    return total


def warm_walk() -> float:
    frames, nanoseconds = map(int, subprocess.check_output([BUILD / "bench/unwind"]).split())
    require(frames >= 20, f"only {frames} frames were unwound")
    return nanoseconds / 1e3


def against_perf(report: Report, worker: Worker) -> None:
    sizes: dict[str, list[float]] = {"record -g": [], "perf record --call-graph dwarf": []}

    def ours() -> float:
        tracer = Tracer([TOOL, "run", *CLOCK, "-g", "--format", "folded", *worker.target])
        worker.work(4000)
        return tracer.stop().cpu_ns / 1e3 / whole_samples()

    def recorded() -> float:
        tracer = Tracer([TOOL, "record", *CLOCK, "-g", "-o", "ours.data", *worker.target])
        worker.work(4000)
        tracer.stop()
        reap(spawn([TOOL, "script", "-i", "ours.data", "--format", "folded"]))
        return os.path.getsize("ours.data") / whole_samples()

    def theirs() -> float:
        pathlib.Path("perf.data").unlink(missing_ok=True)
        tracer = Tracer(["perf", "record", "-N", *CLOCK, "--call-graph", "dwarf", "-o", "perf.data", *worker.target])
        worker.work(4000)
        cpu_ns = tracer.stop().cpu_ns + reap(spawn(["perf", "script", "--no-inline", "-i", "perf.data"])).cpu_ns
        samples = count_in_output(b" cpu-clock:")
        require(samples > 0, "perf has no samples")
        sizes["perf record --call-graph dwarf"].append(os.path.getsize("perf.data") / samples)
        sizes["record -g"].append(recorded())
        return cpu_ns / 1e3 / samples

    results = report.take_turns({"ours": ours, "perf record, perf script": theirs})
    report.compare("Python's whole stacks, CPU from sample to folded stack", "us", results, "ours",
                   "perf record, perf script", times_less=10)
    report.compare("Their recording, per sample", "B", sizes, "record -g", "perf record --call-graph dwarf", times_less=20)
    os.unlink("perf.data")


def costs_per_sample(worker: Worker, command: Sequence[str], amount: int) -> tuple[float, float]:
    """In microseconds of the target's CPU, and of the tool's. Only a high rate lifts that above the noise."""
    alone = min(worker.work(amount) for _ in range(3))
    tracer = Tracer([TOOL, *command, *CLOCK, "-F", str(FAST_HZ), "--format", "folded", *worker.target])
    times = [worker.work(amount) for _ in range(8)]
    tool_ns = tracer.stop().cpu_ns
    samples = sum(int(line.split()[-1]) for line in OUTPUT.read_text().splitlines())
    require(samples > 0, "there are no samples")
    return (min(times) - alone) * len(times) / 1e3 / samples, tool_ns / 1e3 / samples


def cost_per_sample(worker: Worker, command: Sequence[str], amount: int) -> float:
    return sum(costs_per_sample(worker, command, amount))


def default_profile(report: Report, worker: Worker) -> None:
    megabytes = []

    def share() -> float:
        """The tool's CPU at 99 Hz, and what a sample costs the target, as measured at a high rate."""
        tracer = Tracer([TOOL, "profile", "--format", "folded", *worker.target])
        target_ns = 0.0
        while target_ns < 30e9:
            target_ns += worker.work(1000)
        usage = tracer.stop()
        whole_samples()
        megabytes.append(usage.megabytes)
        return 100 * (usage.cpu_ns / target_ns + costs_per_sample(worker, ["profile"], 200)[0] * 99 / 1e6)

    report.bound("`profile` of Python for 30 s, share of its CPU", "%", report.take_turns({"": share})[""], 0.3)
    report.bound("Its resident memory", "MB", megabytes, 64)


def beside_outsiders(worker: Worker) -> float:
    """The tool's share of one CPU, while the target sleeps and a shell starts programs flat out."""
    tracer = Tracer([TOOL, "profile", *worker.target])
    start = time.monotonic_ns()
    subprocess.run(["sh", "-c", "for i in $(seq 4000); do /bin/true; done"], check=True)
    share = 100 * (tracer.cpu_ns() - tracer.start_ns) / (time.monotonic_ns() - start)
    tracer.stop()
    return share


def unwinding(report: Report) -> None:
    report.bound("Unwinding 20 warm frames", "us", report.take_turns({"": warm_walk})[""], 2)
    with Worker(STOCK) as worker:
        against_perf(report, worker)
        default_profile(report, worker)
        shares = report.take_turns({"": partial(beside_outsiders, worker)})[""]
        report.bound("`profile -p` while other processes start flat out, share of one CPU", "%", shares, 1)
    with Worker(FRAMED) as worker:
        for command in ["run", "-g"], ["profile"]:
            results = report.take_turns({
                "ours": partial(cost_per_sample, worker, command, 100),
                "--call-graph fp": partial(cost_per_sample, worker, [command[0], "--call-graph", "fp"], 100),
            })
            report.compare(f"`{' '.join(command)}` of code with frame pointers, per sample", "us", results, "ours",
                           "--call-graph fp", within=1.1)
