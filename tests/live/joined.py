"""What the tests of spans and of the formats share."""

import re
from collections import Counter

from support import script, tool, workload

SAMPLING = ("-e", "cpu-clock", "-F", 999, "-g")


def trace_requests(command, *options, mode="mixed", name=(), **keywords):
    program = workload("requests")
    return tool(command, script("requests"), *options, "--", program, mode, *name, **keywords)


def folded(result):
    """The weight of each stack, as a tuple from the root."""
    stacks = Counter()
    for line in result.lines:
        stack, weight = re.fullmatch(r"(.+) (\d+)", line).groups()
        stacks[tuple(stack.split(";"))] += int(weight)
    return stacks


def weight_of(stacks, *frames):
    """Of the stacks that hold all these frames."""
    return sum(weight for stack, weight in stacks.items() if set(frames) <= set(stack))
