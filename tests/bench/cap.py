"""The most that one reader takes in, from rings that rings.c fills in memory."""

import statistics
import subprocess
from functools import partial

from measure import BUILD, LSEEK, OUTPUT, TOOL, Report, count_in_output, reap, require, spawn, spread

# What a row says, a kind of sample in rings.c, and the format.
ROWS = [
    ("typed events as text", "events", "text"),
    ("typed events, recorded", "events", "record"),
    ("stacks of 16 frames as text", "chains", "text"),
    ("stacks of 16 frames, folded", "chains", "folded"),
    ("stacks of 16 frames, recorded", "chains", "record"),
]
UNWOUND = [("as text", "text"), ("folded", "folded")]
BUSY_MACHINE = 256 * 999 / 1e6  # millions of samples a second


def samples_in_output(form: str) -> int:
    if form == "text":
        return count_in_output(b"worker ")
    if form == "record":
        recording = OUTPUT.rename("rings.data")
        reap(spawn([TOOL, "script", "-i", str(recording), "-F", "cpu"]))
        recording.unlink()
        return count_in_output(b"\n")
    require(b"[truncated]" not in OUTPUT.read_bytes(), "stacks are truncated")
    return sum(int(line.rsplit(" ", 1)[1]) for line in OUTPUT.read_text().splitlines())


def capping(report: Report) -> None:
    """256 rings against two, by wall time."""
    idle_us: list[float] = []

    def millions_a_second(kind: str, rings: int, form: str) -> float:
        OUTPUT.unlink(missing_ok=True)
        run = subprocess.run([BUILD / "bench/rings", LSEEK, kind, str(rings), form, OUTPUT], capture_output=True, text=True)
        require(run.returncode == 0, run.stderr)
        samples, nanoseconds, idle_ns = map(int, run.stdout.split())
        require(samples_in_output(form) == samples, f"{kind} are missing from the {form} output")
        if rings == 256:
            idle_us.append(idle_ns / 1e3)
        return samples * 1e3 / nanoseconds

    for work, kind, form in ROWS:
        results = report.take_turns({f"{rings} rings": partial(millions_a_second, kind, rings, form) for rings in (256, 2)})
        many, few = results.values()
        ratio = statistics.median(few) / statistics.median(many)
        report.row([f"The cap for {work}, from 256 rings", spread(many, "M/s"), f"2 rings: {spread(few, 'M/s')}",
                    f"{ratio:.2f} times slower", "within 2"], ratio <= 2)
    for work, form in UNWOUND:
        rates = report.take_turns({"": partial(millions_a_second, "copies", 256, form)})[""]
        report.row([f"The cap for stacks of 30 frames that are unwound, {work}", spread(rates, "M/s"),
                    f"256 CPUs at 999 Hz: {BUSY_MACHINE:.2f} M/s", f"{statistics.median(rates) / BUSY_MACHINE:.1f} times more", "1"],
                   statistics.median(rates) >= BUSY_MACHINE)
    report.bound("A pass over 256 empty rings", "us", idle_us, 10)
