"""A profile, as `go tool pprof` reads it."""

import re
from collections import Counter
from typing import NamedTuple

from support import execute


def pprof(*arguments):
    # Newer releases of Go build the tool at its first use.
    result = execute("go", "tool", "pprof", *arguments, timeout=300)
    # Told to look names up again, it seeks a file even for a BPF program.
    complaints = [line for line in result.stderr.splitlines() if "failed for bpf_prog_" not in line]
    assert not re.search("fail|error", "\n".join(complaints), re.I), result.stderr
    return result.stdout


class Line(NamedTuple):
    name: str
    path: str
    number: int


class Sample(NamedTuple):
    values: dict
    labels: dict
    lines: list  # from the root


class Profile:
    def __init__(self, source):
        self.text = pprof("-raw", source)
        head, samples, locations, mappings = re.split("^(?:Samples:|Locations|Mappings)\n", self.text, flags=re.M)
        measures, *samples = re.split(r"\n(?= *-?\d[-\d ]*:)", samples)
        self.head = dict(re.findall(r"^(\w+): (.*)", head, re.M))
        self.units = dict(re.findall(r"(\S+)/(\w+)", measures))
        self.default = re.search(r"(\S+)/\w+\[dflt\]", measures)[1]
        self.build_ids = dict(re.findall(r"^\d+: \S+ (\S+) (\w*) ", mappings, re.M))
        self.locations = {}
        for text in re.split(r"\n(?= *\d+: 0x)", locations) if locations else []:
            id, rest = re.match(r" *(\d+): 0x\w+ (?:M=\d+ )?(.*)", text, re.S).groups()
            lines = re.findall(r"^ *(.*) (\S*?):(\d+)(?::\d+)? s=0", rest, re.M)
            self.locations[id] = [Line(name, path, int(number)) for name, path, number in lines]
        self.samples = [self._sample(text) for text in samples]

    def _sample(self, text):
        first, _, rest = text.partition("\n")
        values, ids = first.split(":")
        lines = [line for id in ids.split() for line in self.locations[id]]
        labels = dict(re.findall(r"(\w+):\[(.*?)\](?= \w+:\[|$)", rest, re.M))
        return Sample(dict(zip(self.units, map(int, values.split()))), labels, lines[::-1])

    def total(self, measure, **labels):
        return sum(sample.values[measure] for sample in self.samples if labels.items() <= sample.labels.items())

    def folded(self, measure):
        stacks = Counter()
        for sample in self.samples:
            stacks[sample.labels["thread"], *(line.name for line in sample.lines)] += sample.values[measure]
        return +stacks
