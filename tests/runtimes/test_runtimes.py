"""Stacks of the real runtimes, with default options."""

import collections
import os
import pathlib
import re

import pytest
from support import BUILD, Process, end_processes, execute, start, tool, tool_json

PROGRAMS = pathlib.Path(__file__).resolve().with_name("programs")
BUILT = BUILD / "runtimes"
SAMPLED = "-e", "cpu-clock", "-F", 499, "-g"
KEEP_FRAMES = "-XX:+PreserveFramePointer"
MAP_AT_EXIT = "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"
INTERPRETED = "--interpreted-frames-native-stack"
FOREVER = 600000


def node(*flags, milliseconds=600):
    return "node", *flags, PROGRAMS / "busy.js", milliseconds


def java(*flags, milliseconds=1000):
    return "java", *flags, "-cp", BUILT, "Busy", milliseconds


def python(version, *flags, milliseconds=500):
    return BUILT / f"python{version}/bin/python", *flags, PROGRAMS / "busy.py", milliseconds


# Each command, and what most of its stacks look like. The JVM has one name for all that it interprets.
IN_JS = r"JS:\W?outer [^;]*;(JS:\W?middle [^;]*;)?JS:\W?leaf "
IN_JAVA = r"JavaMain;.*;int Busy\.leaf\(int\)"
IN_PYTHON = r"Py_BytesMain;.*py::outer:.*;py::middle:.*;py::leaf:"
NAMED = {
    "node-jitdump": (node("--perf-prof", INTERPRETED), IN_JS),
    "node-map": (node("--perf-basic-prof", INTERPRETED), IN_JS),
    "java-map-at-exit": (java(KEEP_FRAMES, *MAP_AT_EXIT), IN_JAVA),
    "python-3.12-map": (python("3.12", "-X", "perf"), IN_PYTHON),
    "python-3.13-jitdump": (python("3.13", "-X", "perf_jit"), IN_PYTHON),
    "go": ((BUILT / "busy-go",), r"runtime\.main;main\.main;main\.outer;main\.middle;main\.leaf"),
    "rust": ((BUILT / "busy-rust",), r";main;.*busy::main;busy::outer;busy::middle;busy::leaf"),
}


@pytest.fixture(autouse=True)
def pids(tmp_path, monkeypatch):
    """A test adds the processes whose files in /tmp are to be removed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)
    yield (traced := [])
    end_processes()
    remove_files(traced)


def remove_files(pids):
    for pid in pids:
        for path in f"/tmp/perf-{pid}.map", f"/tmp/jit-{pid}.dump", f"jit-{pid}.dump":
            pathlib.Path(path).unlink(missing_ok=True)


def trace(pids, *arguments):
    result = tool(*arguments)
    pids.append(re.search(r"\(pid (\d+)\)", result.stderr)[1])
    return result


def stacks_of(folded):
    rows = (re.fullmatch(r"[^;]*;(.*) (\d+)", line) for line in folded.split("\n"))
    return [(row[1], int(row[2])) for row in rows if row]


def assert_named(folded, pattern):
    stacks, frames = stacks_of(folded), collections.Counter()
    for stack, count in stacks:
        for frame in stack.split(";"):
            frames[frame] += count * (frame != "[truncated]")
    unnamed = collections.Counter({name: n for name, n in frames.items() if name.startswith("[")})
    assert unnamed.total() <= frames.total() / 100, unnamed
    matching = sum(count for stack, count in stacks if re.search(pattern, stack))
    assert matching > sum(count for _, count in stacks) / 2, max(stacks, key=lambda row: row[1])


def notices(result):
    return [line for line in result.stderr.split("\n") if "process" in line]


@pytest.mark.parametrize("case", NAMED)
def test_a_run_names_its_frames_and_its_recording_stands_alone(pids, case):
    command, pattern = NAMED[case]
    options = *SAMPLED, "--format", "folded", "-o", "live", "--record", "perf.data"
    assert not notices(trace(pids, "run", *options, "--", *command))
    live = pathlib.Path("live").read_text()
    assert_named(live, pattern)
    assert not execute("perf", "script", "--no-inline", "-i", "perf.data").stderr
    remove_files(pids)
    os.mkdir("empty")
    replay = tool("script", "-i", "perf.data", "--symfs", "empty", "--format", "folded")
    assert replay.stdout == live
    assert "missing" not in replay.stderr


@pytest.mark.parametrize("case", NAMED)
def test_profile(pids, case):
    command, pattern = NAMED[case]
    result = trace(pids, "profile", "-F", 499, "--format", "folded", "--", *command)
    assert_named(result.stdout, pattern)
    assert not notices(result)


@pytest.mark.parametrize("case", ["node-jitdump", "python-3.13-jitdump"])
def test_a_server_that_has_not_flushed_its_jitdump(pids, case):
    command, pattern = NAMED[case]
    server = Process(*command[:-1], FOREVER)
    pids.append(server.pid)
    server.read_line()
    result = tool_json("run", *SAMPLED, "-p", server.pid, "--duration", "1s")
    stacks = (reversed(sample["stack"]) for sample in result.records("sample"))
    lines = (";".join(frame["sym"] or "[unknown]" for frame in stack) for stack in stacks)
    assert_named("".join(f"server;{line} 1\n" for line in lines), pattern)


@pytest.mark.parametrize(
    "case, graph", [("node-jitdump", "fp"), ("python-3.13-jitdump", "dwarf,16384")]
)
def test_perfs_recording_needs_no_inject_step(pids, case, graph):
    command, pattern = NAMED[case]
    options = "-N", "-k", "mono", "-e", "cpu-clock", "-F", 199, "--call-graph", graph
    execute("perf", "record", "-o", "perf.data", *options, "--", *command)
    pids.append(tool_json("script", "-i", "perf.data").records("sample")[0]["pid"])
    folded = tool("script", "-i", "perf.data", "--no-inline", "--format", "folded").stdout
    # In code without frame pointers, perf's own chains end in data, which has no name.
    assert_named(re.sub(r"^([^;]*);(\[unknown\];)+", r"\1;", folded, flags=re.M), pattern)


def test_jcmd_during_the_run_names_what_came_before(pids):
    server = Process(*java(KEEP_FRAMES, milliseconds=FOREVER))
    pids.append(server.pid)
    server.read_line()
    tracer = start("run", *SAMPLED, "--format", "folded", "-p", server.pid)
    tool("run", *SAMPLED, "-p", server.pid, "--duration", "1s")
    execute("jcmd", server.pid, "Compiler.perfmap")
    result = tracer.stop()
    assert_named(result.stdout, IN_JAVA)
    assert not notices(result)


@pytest.mark.parametrize(
    "command, advice",
    [
        (node(milliseconds=300), "--perf-basic-prof"),
        (java(milliseconds=300), "Compiler.perfmap"),
        (java(*MAP_AT_EXIT, milliseconds=500), KEEP_FRAMES),
        (python("3.12", milliseconds=200), "-X perf"),
    ],
    ids=["node", "java", "java-frames", "python"],
)
def test_a_runtime_without_its_flag_gets_one_notice(pids, command, advice):
    options = *SAMPLED, "--format", "folded", "--record", "perf.data"
    (notice,) = notices(trace(pids, "run", *options, "--", *command))
    assert advice in notice
