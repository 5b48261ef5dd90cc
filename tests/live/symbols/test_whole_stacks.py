"""Stacks that reach the start of their thread with no option, or say that they do not."""

import pathlib
import re
import signal
from collections import Counter

import pytest
from support import (ARM64, IN_GUEST, ROOT, Process, execute, script, script_source, start_json, tool, tool_json,
                     wait_until, workload)

RATE = 199 if IN_GUEST else 999
SAMPLED = ["-e", "cpu-clock", "-F", RATE]
WORK = 200 if IN_GUEST else 40
WAYS = {"-g": ["run", "-g"], "profile": ["profile"], "--off-cpu": ["run", "--off-cpu"]}


def user_names(stack):
    return tuple(frame["sym"] or "" for frame in stack if int(frame["addr"], 16) < 1 << 63)


def stacks_in(result):
    """The user part of each stack, the leaf first, with its number of samples."""
    found = Counter(user_names(sample["stack"]) for sample in result.records("sample"))
    for row in result.records("count", "samples"):
        found[user_names(row["key"]["stack"] if row["key"] else [])] += row["value"]
    del found[()]
    return found


def sampled(way, *command, options=()):
    result = tool_json(*WAYS[way], *SAMPLED, *options, "--", *command)
    assert result.summary["lost_samples"] == 0
    return stacks_in(result)


def callers_of_leaf(stacks):
    """Without the C library's own, whose names depend on its debug file."""
    ours = re.compile(r"leaf|sparse|descend|in_thread|undescribed|decoy|main|_start|\[.*")
    return {tuple(filter(ours.fullmatch, stack)) for stack in stacks if "leaf" in stack}


@pytest.mark.parametrize(
    "way",
    [
        pytest.param("-g", marks=pytest.mark.host_and_guest("arm64")),
        pytest.param("profile", marks=pytest.mark.host_and_guest("6.1", "arm64")),
        "--off-cpu",
    ],
)
def test_stacks_are_whole_or_say_so(way):
    found = callers_of_leaf(sampled(way, workload("shapes"), WORK, "sparse", "thread", "deep", "undescribed"))
    deep = {stack for stack in found if "descend" in stack}
    assert deep and all(set(stack[1:-1]) == {"descend"} and stack[-1] == "[truncated]" for stack in deep)
    assert found - deep == {
        ("leaf", "sparse", "main", "_start"),
        ("leaf", "sparse", "in_thread"),
        ("leaf", "undescribed", "[truncated]"),
    }


def test_rules_that_are_only_in_debug_frame():
    source = ROOT / "tests/live/symbols/workloads/shapes.c"
    flags = "-O2", "-g", "-D_GNU_SOURCE", "-pthread", "-fno-optimize-sibling-calls", "-fno-asynchronous-unwind-tables"
    execute("gcc", *flags, source, "-o", "whole")
    execute("objcopy", "--compress-debug-sections=zlib-gnu", "whole", "packed")
    execute("objcopy", "--compress-debug-sections=zlib", "--only-keep-debug", "whole", "split.debug")
    execute("objcopy", "--strip-debug", "--add-gnu-debuglink=split.debug", "whole", "split")
    for program in "./packed", "./split":
        assert callers_of_leaf(sampled("-g", program, WORK, "sparse")) == {("leaf", "sparse", "main", "_start")}


@pytest.mark.parametrize("way", ["-g", "profile"])
def test_stock_programs_and_brief_processes(way):
    source = ROOT / "tests/live/symbols/workloads/shapes.c"
    command = f"gcc -O2 -S {source}; python3 -c 'import asyncio'; for i in $(seq 40); do ls /usr/include; done >list"
    stacks = sampled(way, "sh", "-c", command)
    cut = {stack: count for stack, count in stacks.items() if stack[-1] == "[truncated]"}
    assert stacks.total() > 100 and sum(cut.values()) <= 3 + stacks.total() // 100, cut
    interpreted = [stack for stack in stacks if "PyImport_ImportModuleLevelObject" in stack and stack not in cut]
    assert interpreted and all("Py_BytesMain" in stack for stack in interpreted)


@pytest.mark.parametrize("way", ["-g", "profile"])
@pytest.mark.host_and_guest("arm64")
def test_through_libc_and_a_signal(way):
    wanted = ("leaf", "realigned", "handler", "compare", "main", "_start")
    stacks = [stack for stack in sampled(way, workload("frameless")) if "leaf" in stack]
    wrong = [stack for stack in stacks if tuple(name for name in stack if name in wanted) != wanted]
    # On arm64, clang 14 gives no unwind rules to a prologue or an epilogue, and leaf() has one of each.
    assert len(wrong) <= 2 * ARM64 and all(stack[-1] == "[truncated]" for stack in wrong), wrong
    assert len(wrong) < len(stacks)


@pytest.mark.parametrize("way", [pytest.param("-g", marks=pytest.mark.host_and_guest("arm64")), "profile"])
def test_go(way):
    stacks = sampled(way, workload("recursive--O2"), WORK * 5)
    # Not while the runtime preempts it, which may be before it has a frame.
    ours = [stack for stack in stacks if "main.bottom" in stack and stack[0] in ("main.bottom", "main.tiny")]
    assert ours
    for stack in ours:
        assert stack[stack.index("main.bottom") : -1] == ("main.bottom", *["main.descend"] * 6, "main.main", "runtime.main")
        assert stack[-1].startswith("runtime.goexit")


def test_a_recording_has_chains_that_perf_reads_and_none_of_the_stack():
    command = ["--", workload("shapes"), WORK, "sparse", "deep"]
    tool("record", *SAMPLED, "--call-graph", "dwarf", "-o", "copies.data", "--", workload("shapes"), WORK, "undescribed")
    assert b"swordfish" in pathlib.Path("copies.data").read_bytes()
    tool("record", *SAMPLED, "-g", *command)
    assert b"swordfish" not in pathlib.Path("perf.data").read_bytes()
    ours = stacks_in(tool_json("script"))
    assert ("leaf", "sparse", "main", "_start") in callers_of_leaf(ours)
    assert any(stack[-1] == "[truncated]" for stack in ours)
    text = execute("perf", "script", "-i", "perf.data", "-F", "ip,sym", "--no-inline", "--max-stack", 1000).stdout
    theirs = [tuple(re.findall(r"(\S+)$", sample, re.M)) for sample in text.strip().split("\n\n")]
    assert callers_of_leaf(theirs) == {
        tuple(name for name in stack if name != "[truncated]") for stack in callers_of_leaf(ours)
    }


@pytest.mark.parametrize("way", ["-g", "profile"])
def test_code_with_frame_pointers_is_not_copied_for_long(way):
    """The ring has room for the chains of a stopped reader, and not for copies. `profile` needs none."""
    target = Process(workload("framed"))
    options = ["-m", "2M", *(["--interval", "50ms"] if way == "profile" else [])]
    tracer = start_json(*WAYS[way], *SAMPLED, *options, "-p", target.pid)

    def work(milliseconds):
        target.send(f"{milliseconds}\n")
        target.read_line()

    work(200)
    seen = 0
    while seen < 20:
        seen += tracer.read_record("count")["value"] if way == "profile" else bool(tracer.read_record("sample"))
    tracer.send_signal(signal.SIGSTOP)
    work(300)
    tracer.send_signal(signal.SIGCONT)
    result = tracer.stop()
    stacks = stacks_in(result)
    whole = [stack for stack in stacks if stack[:3] == ("spin", "work", "main") and stack[-1] == "_start"]
    # Of half a second. On a busy machine, the ring may lose some of the first copies.
    assert sum(stacks[stack] for stack in whole) > 0.3 * RATE
    assert all(stack in whole or stack[-1] == "[truncated]" for stack in stacks if stack[0] == "spin")


@pytest.mark.parametrize(
    "form", ["source", *(pytest.param(form, marks=pytest.mark.host_and_guest("6.1")) for form in ("built", "foreign"))]
)
def test_script_events(form):
    """An object that `build` did not make leaves the copy to the kernel, which takes less."""
    path = workload("shapes")
    name = "stack_at_uncopied" if form == "foreign" else "stack_at"
    program = script_source(name) if form == "source" else script(name)
    result = tool_json("run", program, "--attach", f"enter={path}:leaf", "-g", "--", path, 0, "sparse")
    found = callers_of_leaf([user_names(result.one("event")["stack"])])
    assert found == {("leaf", "sparse", *(["[truncated]"] if form == "foreign" else ["main", "_start"]))}


@pytest.mark.host_and_guest("arm64")
def test_threads_that_were_asleep_before_the_run():
    target = Process(workload("lifetimes--O2"), "sleep")
    target.read_line()
    states = pathlib.Path(f"/proc/{target.pid}/task")
    wait_until(lambda: [path.read_text().split()[2] for path in states.glob("*/stat")] == ["S", "S"])
    result = tool_json("run", "--off-cpu", "--duration", "10ms", "-p", target.pid)
    stacks = {stretch["tid"] == target.pid: user_names(stretch["stack"]) for stretch in result.records("stretch")}
    assert "sleep_throughout" in stacks[True] and stacks[True][-1] == "_start"
    assert "wait_for_reply" in stacks[False] and stacks[False][-1] != "[truncated]"


@pytest.mark.parametrize("method, is_whole", [("fp", False), ("dwarf", True)])
def test_profile_takes_a_method(method, is_whole):
    stacks = sampled("profile", workload("shapes"), WORK, "sparse", options=["--call-graph", method])
    assert (("leaf", "sparse", "main", "_start") in callers_of_leaf(stacks)) == is_whole


def test_a_profile_that_the_kernel_counts_none_of_is_not_called_empty():
    target = Process("sh", "-c", "echo; while :; do :; done")
    target.read_line()
    result = tool_json("profile", *SAMPLED, "--duration", "200ms", "-p", target.pid)
    assert stacks_in(result) and "nothing to report" not in result.stderr


@pytest.mark.host_and_guest("6.1", "arm64")
def test_a_slow_call():
    result = tool_json("latency", "libc:usleep", "--threshold", 0, "-g", "--", workload("shapes"), 0, "sparse")
    assert callers_of_leaf([user_names(result.one("event")["stack"])]) == {("leaf", "sparse", "main", "_start")}


@pytest.mark.host_and_guest("arm64")
def test_a_uretprobe_does_not_hide_the_caller():
    """The workload plants the probe in itself, as another tracer would."""
    stacks = sampled("-g", workload("shapes"), WORK, "probed")
    assert callers_of_leaf(stacks) == {("leaf", "sparse", "main", "_start")}
