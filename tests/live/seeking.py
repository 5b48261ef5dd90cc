"""The seeker workload, and the script that traces it."""

import collections
import itertools
import re

from support import SLOWDOWN, Process, descriptor_infos, script, workload

# As many calls as make the point on the host, and fewer where each is slow.
MANY = 100_000 // (1 if SLOWDOWN == 1 else 10)


def seeks():
    return script("seeks")


def seeker(*steps):
    return [workload("seeker"), *steps]


class Waiting(Process):
    """A seeker that is at its first `wait`."""

    def __init__(self, *steps, under=()):
        super().__init__(*under, *seeker("wait", *steps))
        self._waits = 1
        self.wait_for("waiting\n")

    def advance(self):
        """Lets it go on to its next `wait`."""
        self._waits += 1
        self.send()
        self.wait_for("waiting\n" * self._waits)


def numbers_by_thread(result):
    numbers = collections.defaultdict(list)
    for event in result.records("event", "seek"):
        numbers[event["tid"]].append(event["fields"]["number"])
    return numbers


def up_to(count):
    return list(range(1, count + 1))


def count_overtaken(values):
    """How many come after a larger one. Each late record excuses one of these, and no more."""
    return sum(value < highest for value, highest in zip(values, itertools.accumulate(values, max)))


def bpf_ids(pid):
    """The ids of the BPF programs that a process holds."""
    infos = "".join(descriptor_infos(pid).values())
    return set(map(int, re.findall(r"^prog_id:\s*(\d+)", infos, re.MULTILINE)))
