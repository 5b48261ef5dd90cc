"""One interval's reading of an aggregate with many keys, from the kernel's map to a file."""

import os
import pathlib
import re
import signal
import subprocess
import time

from measure import BUILD, OUTPUT, TOOL, Flood, Report, Tracer, require

KEYS = 100_032  # the flood's calls come in 64s
SCRIPT = str(BUILD / "bench/keys.o")
CELL_BY_CELL = str(BUILD / "bench/cell_by_cell")


def map_id(tracer: Tracer) -> str:
    """Of its largest map."""
    infos = [path.read_text() for path in pathlib.Path(f"/proc/{tracer.process.pid}/fdinfo").iterdir()]
    found = [re.search(r"max_entries:\s*(\d+)\nmap_flags:\s*0x1\n.*map_id:\s*(\d+)", info, re.DOTALL) for info in infos]
    return max((int(match[1]), match[2]) for match in found if match)[1]


def compare_readers(report: Report, work: str, program: str, name: str, unused: str, form: str) -> None:
    row = f"{name}[".encode()
    with Flood() as flood:
        tracer = Tracer([TOOL, "run", SCRIPT, "--only", program, "--map-size", f"{unused}=1", "--interval", "1h", "-p", flood.pid])

        def ours() -> float:
            flood.call(1, KEYS)
            size, start = OUTPUT.stat().st_size, tracer.cpu_ns()
            os.kill(tracer.process.pid, signal.SIGUSR1)
            written = size
            while written == size or written != OUTPUT.stat().st_size:
                written = OUTPUT.stat().st_size
                time.sleep(0.2)
            elapsed = tracer.cpu_ns() - start
            with OUTPUT.open("rb") as output:
                output.seek(size)
                require(output.read().count(row) == KEYS, "we printed other keys than were counted")
            return elapsed / 1e6

        def cell_by_cell() -> float:
            flood.call(1, KEYS)
            path = pathlib.Path("cells")
            path.unlink(missing_ok=True)
            with path.open("wb") as output:
                subprocess.run([CELL_BY_CELL, map_id(tracer), form], stdout=output, check=True)
            text = path.read_bytes()
            require(text.count(row) == KEYS, "cell_by_cell printed other keys than were counted")
            return int(text.splitlines()[-1]) / 1e6

        ours()  # loads the program that empties the map
        results = report.take_turns({"ours": ours, "two calls a cell": cell_by_cell})
        tracer.stop()
    report.compare(work, "ms", results, "ours", "two calls a cell", times_less=5)


def reading(report: Report) -> None:
    compare_readers(report, "CPU to read and print a `COUNT` of 100,000 keys", "counts", "calls", "sizes", "count")
    compare_readers(report, "The same for a `HIST`", "histograms", "sizes", "calls", "hist")
