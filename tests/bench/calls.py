"""What timing a user function adds to each of its calls."""

import re
import subprocess
from collections.abc import Sequence
from functools import partial

from measure import BUILD, OUTPUT, TOOL, Report, Tracer, require

CALLEES = str(BUILD / "bench/callees")
CALLS = 100_000
SHAPES = {
    "pushes": "that starts with a push",
    "adjusts": "that starts otherwise",
    "guarded": "that starts with a push and has a stack protector",
}


def return_offset(function: str) -> int:
    listing = subprocess.check_output(["objdump", f"--disassemble={function}", "--no-show-raw-insn", CALLEES], text=True)
    instructions = re.findall(r"^ +([0-9a-f]+):\t(\w+)", listing, re.MULTILINE)
    returns = [address for address, mnemonic in instructions if mnemonic == "ret"]
    require(len(returns) == 1, f"{function} has {len(returns)} return instructions")
    return int(returns[0], 16) - int(instructions[0][0], 16)


def timing(report: Report) -> None:
    """`latency` against a uprobe and a uretprobe that fill a histogram, and against its two bare breakpoints."""

    def call_ns(function: str) -> float:
        assert callees.stdin and callees.stdout
        print(function, file=callees.stdin, flush=True)
        return float(callees.stdout.readline())

    def added_ns(function: str, argv: Sequence[str], counted: str) -> float:
        tracer = Tracer(argv)
        with_tracer = call_ns(function)
        stderr = tracer.stop().stderr
        require(counted in OUTPUT.read_text(), f"{argv} missed calls: {stderr}")
        return with_tracer - call_ns(function)

    with subprocess.Popen([CALLEES], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as callees:
        pid = str(callees.pid)
        for function, shape in SHAPES.items():
            place = f"{CALLEES}:{function}"
            pair = (f"uprobe:{place} {{ @start[tid] = nsecs; }} uretprobe:{place} /@start[tid]/ "
                    "{ @ns = hist(nsecs - @start[tid]); @calls++; delete(@start[tid]); }")
            bare = f"uprobe:{place} {{ }} uprobe:{place}+{return_offset(function)} {{ @calls++; }}"
            results = report.take_turns({
                "ours": partial(added_ns, function, [TOOL, "latency", place, "-p", pid], f"count {CALLS},"),
                "bpftrace": partial(added_ns, function, ["bpftrace", "-q", "-p", pid, "-e", pair], f"@calls: {CALLS}\n"),
                "floor": partial(added_ns, function, ["bpftrace", "-q", "--unsafe", "-p", pid, "-e", bare], f"@calls: {CALLS}\n"),
            })
            report.compare(f"Added by `latency` to a function {shape}", "ns", results, "ours", "bpftrace", within=1.5)
            report.compare("The same", "ns", results, "ours", "floor", within=1.2)
