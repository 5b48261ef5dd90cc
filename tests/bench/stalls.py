"""Floods that go on while the tool has something slow to do."""

import pathlib
import re
import subprocess
import time

from measure import LSEEK, OUTPUT, TOOL, Flood, Report, Tracer, Usage, count_in_output, require

KEYS = 100_000
COMPILE = "read go && exec clang -O2 -c -x c++ -include regex /dev/null -o /dev/null"


def lost_events(usage: Usage, sent: int) -> int:
    totals = re.search(r"\n(\d+) events, \d+ samples(?:; lost (\d+) events)?", usage.stderr)
    delivered, lost = map(int, totals.groups("0")) if totals else (0, 0)
    require(delivered + lost >= sent, f"events are unaccounted for: {usage.stderr}")
    return lost


def beside_a_new_binary(flood: Flood) -> tuple[int, Usage]:
    """Samples of clang make the tool read LLVM's symbols, and the flood's stacks libc's DWARF."""
    calls = 512_000
    with subprocess.Popen(["sh", "-c", COMPILE], stdin=subprocess.PIPE, text=True) as compiler:
        tracer = Tracer([TOOL, "run", LSEEK, "--only", "typed", "-e", "cpu-clock", "-F", "999", "-g", "--inline",
                         "-p", f"{flood.pid},{compiler.pid}"])
        print("go", file=compiler.stdin, flush=True)
        while "libLLVM" not in pathlib.Path(f"/proc/{compiler.pid}/maps").read_text():
            time.sleep(0.001)
        flood.call(1, calls)
    usage = tracer.stop()
    require(count_in_output(b" clang::") > 0, "clang's frames have no names")
    return lost_events(usage, calls), usage


def beside_a_large_map(flood: Flood) -> tuple[int, Usage]:
    calls = 3_200_000
    tracer = Tracer([TOOL, "run", LSEEK, "--only", "keyed", "--set", f"keys={KEYS}", "--interval", "500ms",
                     "--map-size", f"calls={4 * KEYS}", "--top", "1", "-p", flood.pid])
    flood.call(1, calls)
    usage = tracer.stop()
    require(count_in_output(b"\ncalls") > 2, "too few intervals")
    return lost_events(usage, calls), usage


def stalls(report: Report) -> None:
    for work, run in (
        ("Events lost with `-g --inline`, as clang is first seen", beside_a_new_binary),
        (f"Events lost as {KEYS:,} keys are read each interval", beside_a_large_map),
    ):
        with Flood() as flood:
            results = [run(flood) for _ in range(report.rounds)]
        OUTPUT.unlink()
        lost = sum(count for count, _ in results)
        peak = max(usage.megabytes for _, usage in results)
        report.row([work, f"{lost:,}, in {peak:.0f} MB at most", "", "", "none"], not lost)
