"""Stacks as keys: whose names they get, and that their tables last."""

import os
import re
import shutil
import signal
import statistics
import time
from collections import Counter
from pathlib import Path

import pytest
from support import IN_GUEST, Process, descriptor_infos, execute, script, start_json, tool
from support import tool_json, workload

SOAK_SECONDS = int(os.environ.get("SOAK_SECONDS", 0))


def turns():
    return [workload("turns"), workload("libplugin_a.so"), workload("libplugin_b.so")]


def plugin_of(stack):
    (name,) = (frame["sym"] for frame in stack if "in_plugin_" in (frame["sym"] or ""))
    return name[-1]


def plugin_counts(result):
    counts = Counter()
    for path in result.records("count", "paths"):
        if path["key"]:
            counts[plugin_of(path["key"])] += path["value"]
    return counts


def command(target, *lines):
    for line in lines:
        target.send(f"{line}\n")
        target.read_line()


@pytest.mark.host_and_guest("6.1", "7.2", "arm64")
def test_two_plugins_take_turns_at_one_address():
    rounds = 5 if IN_GUEST else 500
    shell = ["sh", "-c", f'echo plugins {rounds} | "$@" >/dev/null', "sh", *turns()]
    result = tool_json("run", script("stack_keys"), "--", *shell)
    paths = result.records("count", "paths")
    assert len({tuple(frame["addr"] for frame in path["key"]) for path in paths}) == 1
    assert sorted((plugin_of(path["key"]), path["value"]) for path in paths) == [
        ("a", rounds),
        ("b", rounds),
    ]


@pytest.mark.parametrize("noise", [200, 5000], ids=["in_the_main_ring", "in_every_ring"])
def test_the_record_of_a_plugin_is_lost(noise):
    target = Process("taskset", "-c", min(os.sched_getaffinity(0)), *turns())
    command(target, "noise 0")
    options = ["-m", "8K", "--interval", "20ms", "-p", target.pid]
    tracer = start_json("run", script("stack_keys"), *options)
    command(target, "visit 0")
    tracer.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
    command(target, f"noise {noise}", "hold 1", *["visit 1"] * (noise == 200))
    resumed = time.monotonic_ns()
    tracer.send_signal(signal.SIGCONT)
    while tracer.read_record("count")["start"] < resumed:
        pass
    command(target, "visit 1")
    result = tracer.stop()
    assert "side-band records" in result.stderr
    assert plugin_counts(result) == {"a": 1, "b": 1 + (noise == 200)}


@pytest.mark.guest("6.1")
def test_files_in_two_btrfs_subvolumes_share_an_inode_number():
    execute("modprobe", "btrfs")
    shell = f"""mkfs.btrfs -qf --mixed /dev/vda >&2; mkdir disk; mount -t btrfs /dev/vda disk
        for name in a b; do
            btrfs -q subvolume create disk/$name
            cp {Path(workload("libplugin_a.so")).parent}/libplugin_$name.so disk/$name/plugin.so
        done"""
    plugins = [Path(f"disk/{name}/plugin.so").resolve() for name in "ab"]
    workload("libplugin_b.so")
    try:
        execute("sh", "-ec", shell)
        assert len({plugin.stat().st_ino for plugin in plugins}) == 1
        target = Process(workload("turns"), *plugins)
        command(target, "hold 0")
        tracer = start_json("run", script("stack_keys"), "-p", target.pid)
        command(target, "plugins 3")
        assert plugin_counts(tracer.stop()) == {"a": 3, "b": 3}
        target.wait()
    finally:
        execute("umount", "--lazy", "disk", status=None)


def entries(program, function, *options):
    aim = ["--attach", f"enter={program}:{function}", "--format", "folded"]
    result = tool("run", script("stack_at_entry"), *aim, *options, "--", program)
    return [line.rpartition("main;")[2] for line in result.lines], result.stderr


@pytest.mark.host_and_guest("6.1", "arm64")
def test_a_function_at_its_entry_has_its_caller():
    stacks, notices = entries(workload("leaf_calls"), "leaf")
    assert stacks == ["recursive;recursive;recursive;inner;leaf 5"] and "truncated" not in notices


@pytest.mark.parametrize("build", ["leaf_calls--gcc-O0", "leaf_calls--gcc-O0-cet"])
def test_each_level_of_a_recursion_is_there_once(build):
    stacks, _ = entries(workload(build), "recursive")
    assert stacks == [";".join(["recursive"] * levels) + " 5" for levels in (1, 2, 3)]


def test_a_stack_is_cut_at_code_without_frame_pointers():
    program = Path(shutil.copy(workload("leaf_calls--gcc-O2"), "program")).resolve()
    (stack,), notices = entries(program, "leaf", "--record", "perf.data")
    frames = stack.removesuffix(" 5").split(";")
    assert frames[0] == "[truncated]" and frames[-2:] == ["inner", "leaf"]
    assert set(frames[1:-2]) <= {"recursive"} and notices.count("[truncated]") == 1
    program.unlink()
    assert tool("script", "--format", "folded").lines == [stack]


@pytest.mark.host_and_guest("6.1")
def test_each_match_of_a_wildcard_takes_stacks():
    result = tool_json("run", script("stack_wildcard"), "--", "sh", "-c", "/bin/true; :")
    assert sum(path["value"] for path in result.records("count", "paths")) == 3


def usage_of(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    infos = descriptor_infos(pid).values()
    locked = (re.search(r"memlock:\s*(\d+)", info) for info in infos if "map_type" in info)
    return {
        "resident KiB": int(re.search(r"RssAnon:\s*(\d+)", status)[1]),
        "map KiB": sum(int(match[1]) for match in locked) // 1024,
        "open files": len(infos),
    }


def test_churn_fills_no_table():
    """`make test-soak` runs this for long enough to see that nothing grows."""
    children, room = (200, 1024) if SOAK_SECONDS else (5, 32)
    target = Process(*turns())
    options = ["--interval", "20ms", "--map-size", room, "-p", target.pid]
    tracer = start_json("run", script("stack_keys"), *options)
    command(target, "keep")
    counted, usages, start = Counter(), [], time.monotonic()
    # A stack that nothing holds is dropped within three seconds.
    while time.monotonic() - start < (SOAK_SECONDS or 3.2) or len(usages) < 10:
        command(target, f"children {children}", f"plugins {10 * children}")
        while sum(counted.values()) < (len(usages) + 1) * 22 * children:
            record = tracer.read_record()
            assert record["type"] != "lost"
            if record["name"] == "paths" and record["key"]:
                counted[plugin_of(record["key"])] += record["value"]
        usages.append(usage_of(tracer.pid))
        tracer.forget_output()
    assert counted["a"] == counted["b"] == len(usages) * 11 * children
    command(target, "count")
    result = tracer.stop()
    (kept,) = (record for record in result.records("count", "kept_paths") if record["key"])
    assert plugin_of(kept["key"]) == "a"
    # On a busy machine the side-band thread may miss a build id, which these names do not need.
    assert all(re.match(r"  \d+ details? ", line) for line in result.stderr.partition(" samples")[2].splitlines()[1:])
    quarter = len(usages) // 4
    for name in usages[0] if SOAK_SECONDS else ["open files"]:
        early = max(usage[name] for usage in usages[quarter : 2 * quarter])
        late = statistics.median(usage[name] for usage in usages[-quarter:])
        print(f"{len(usages) * children} processes; {name}: {early}, then {late}")
        assert late <= 1.1 * early + 4, name
