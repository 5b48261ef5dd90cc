"""The commands that the README, the tutorial and the task pages show, and checks of their output.

Every command has a place, and the tests of a place run all of its commands:

    host     tests/live/project/test_manual.py
    guest    the same file, for those that trace the whole system
    servers  tests/runtimes/test_tasks.py, for those that need PostgreSQL or Redis
    make     nothing: test_manual.py names what runs each
"""

import functools
import os
import pathlib
import re
import shlex
from typing import NamedTuple

from support import BUILD, ROOT, Process

TASKS = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/tasks/*.md"))
PAGES = ["README.md", "docs/tutorial.md", *TASKS]
OTHER_LANGUAGES = "c", "yaml"

# What differs from run to run, and what stands for it in the shape of a line.
VARYING = [
    (r"^\s*(<.*|\.\.\.)$", ""),
    (r"\b(running|runnable|blocked)(.*?)  \S.*", r"\1\2 STACK"),
    (r"\b[0-9a-f]+ \S+ \(\S+\)$", "FRAME"),
    (r"\|[@ ]*\|", "BAR"),
    (r"cycles\S*?(?=:?(\s|$))|cpu-clock", "EVENT"),
    (r"[0-9a-f]{16}", "HEX"),
    (r"(?<![A-Za-z_\d])[-+]?\d+(\.\d+)?([num]?s|[KMG]iB|B|%)?~?", "N"),
    (r"\bN samples", "N sample"),
    (r"^N events?, N sample\b.*", "SUMMARY"),
    (r"\s+", " "),
]


@functools.cache
def shape(line):
    for pattern, replacement in VARYING:
        line = re.sub(pattern, replacement, line)
    return line.strip()


class Command(NamedTuple):
    page: str
    text: str
    shown: list  # the lines of output below it

    @property
    def words(self):
        return shlex.split(self.text, comments=True)

    @property
    def traces(self):
        return bool(re.match(r"bpftrace-lite (run|record|latency|profile) ", self.text))

    @property
    def ends_by_itself(self):
        return not self.traces or "--" in self.words

    @property
    def place(self):
        if self.words[0] == "make":
            return "make"
        if not self.ends_by_itself and "-p" not in self.words:
            return "guest"
        return "servers" if self.page in TASKS or "postgres" in self.text else "host"

    def start(self, replacements=None, **options):
        """Starts it as a shell would, and waits until it traces. `replacements` maps patterns to text."""
        text = self.text
        for pattern, replacement in (replacements or {}).items():
            text = re.sub(pattern, str(replacement), text)
        environment = {"PATH": f"{BUILD}:{os.environ['PATH']}"} | options.pop("env", {})
        process = Process("bash", "-o", "pipefail", "-c", f"exec {text}", env=environment, **options)
        if self.traces:
            process.wait_until_tracing()
        return process

    def missing_from(self, output):
        """The lines that the page shows, and that have no line of the same shape in `output`."""
        shapes = {"", *map(shape, set(output.splitlines()))}
        return [line for line in self.shown if shape(line) not in shapes]

    def check(self, result):
        output = result.stdout + result.stderr
        assert not self.missing_from(output), f"{self.page} shows other output for {self.text}:\n{output}"
        for name in re.findall(r"(?:-o|--record) (?!/dev/)(\S+)", result.argv[-1]):
            assert any(path.stat().st_size for path in pathlib.Path().glob(f"{name}*")), f"{self.text}: no {name}"


def commands_of(page):
    """Each line of an `sh` block, and each line after `$ ` in a `console` block, without sudo."""
    found = []
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S):
        if language in OTHER_LANGUAGES:
            continue
        assert language == "sh" or (language == "console" and block.startswith("$ ")), f"{page}: what is {block}"
        for line in re.sub(r"\\\n *", "", block).splitlines():
            if language == "sh" or line.startswith("$ "):
                found.append(Command(page, line.removeprefix("$ ").removeprefix("sudo "), []))
            else:
                found[-1].shown.append(line)
    return found


def commands(place, pages=PAGES):
    return [command for page in pages for command in commands_of(page) if command.place == place]


def save_scripts(page):
    """Writes each C block that the page gives a name into the current folder."""
    for name, source in re.findall(r"`(\w+\.c)`:\n\n```c\n(.*?)```", (ROOT / page).read_text(), re.S):
        pathlib.Path(name).write_text(source)
