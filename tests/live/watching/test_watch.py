"""--watch, as tmux shows it."""

import pty
import re
import shlex

import pytest
from scraping import lines_for
from support import TOOL, Process, execute, script, tool, wait_until, workload


class Terminal:
    """The tool in a pane of a tmux of our own. The pane stays when the tool has ended."""

    def __init__(self, *arguments, columns=80, rows=24):
        Process("tmux", "-S", "socket", "-f", "/dev/null", "-D")
        self.tmux = "tmux", "-S", "socket", "-N"
        wait_until(lambda: execute(*self.tmux, "start-server", status=None).status == 0)
        command = shlex.join(map(str, (TOOL, *arguments)))
        self.run("new-session", "-d", "-x", columns, "-y", rows, f"trap : INT; {command}; echo status $?; read _")

    def run(self, *words):
        return execute(*self.tmux, *words).stdout

    def showing(self, pattern):
        return wait_until(lambda: re.search(pattern, screen := self.run("capture-pane", "-p"), re.S) and screen)

    def scrollback(self):
        return int(self.run("display", "-p", "#{history_size}"))


def feeding(*lines):
    with open("input", "w") as file:
        file.write(lines_for(*lines))
    return "--", "sh", "-c", "while $0 input; do sleep 0.02; done", workload("feed")


def test_aggregates_are_redrawn_in_place_and_fit():
    terminal = Terminal("run", script("aggregate_kinds"), "--watch", "--interval", "100ms",
                        *feeding((2, 1500), *((3, 1 << key, key) for key in range(40))), rows=50)
    screen = terminal.showing(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}, the last \S+s\nSo far: 0 events, 0 samples, 0 lost.*"
                              r"\nbio:.*\nwait_ns: count \d+, mean 1.50us.*\|@{40}\|\n.*\nsize_bytes\[.*\n\.\.\.\n.*\nfigures:")
    scrolled = terminal.scrollback()
    terminal.showing(f"^(?!{screen[:23]})\\d")
    assert terminal.scrollback() == scrolled

    terminal.run("resize-window", "-x", 50, "-y", 40)
    terminal.showing(r"^\d{4}-.*\n\[1.02us, 2.05us\) +\d+ \|@+\|\n.*figures:")
    terminal.run("send-keys", "C-c")
    terminal.showing(r"^\d{4}-.*hits: \d+.*0 lost.*status 0")


def test_events_and_notices_are_not_wiped_out():
    terminal = Terminal("run", script("awkward_metrics"), "--watch", "--interval", "50ms", "--listen", ":0", "--max-series", 1,
                        *feeding((0, int.from_bytes(b"\x1b[2J", "little")), (0, 65), (4, 42)), columns=160, rows=40)
    terminal.showing(r"texts\[\\x1b\[2J\].*told 42\n")
    terminal.run("send-keys", "C-c")
    terminal.showing(r"told 42\n.*texts has more than 1 keys.*status 0")


def test_profile_shows_the_busiest_functions():
    terminal = Terminal("profile", "--watch", "--interval", "200ms", "-e", "faults", "-c", 1, *feeding((0, 0)))

    # A capture may catch two screens, half of each.
    def is_ranked():
        screen = terminal.showing(r"samples: \d+\n +self +total +file +function\n.*ld-linux")
        shares = [(float(own), float(total)) for own, total in re.findall(r"^ *([\d.]+)% +([\d.]+)%", screen, re.M)]
        return len(shares) > 1 and shares == sorted(shares, key=lambda pair: -pair[0]) and all(own <= total <= 100 for own, total in shares)

    wait_until(is_ranked)


@pytest.mark.parametrize("options, env, reason", [
    ((), {"TERM": "dumb"}, "a terminal that can be redrawn"),
    (("-o", "kept"), {"TERM": "xterm"}, "a terminal that can be redrawn"),
    (("--format", "json"), {"TERM": "xterm"}, "draws text, not json"),
])
def test_it_needs_a_terminal_and_text(options, env, reason):
    with open((ends := pty.openpty())[0]), open(ends[1], "w") as terminal:
        assert reason in tool("profile", "--watch", *options, "--", "true", stdout=terminal, env=env, status=2).stderr
