"""Stacks as keys: whose names they get, and that their tables last."""

import os
import re
import statistics
import time
from collections import Counter
from pathlib import Path

import pytest
from support import IN_GUEST, Process, descriptor_infos, script, start_json, tool_json, workload

SOAK_SECONDS = int(os.environ.get("SOAK_SECONDS", 0))


def turns():
    return [workload("turns"), workload("libplugin_a.so"), workload("libplugin_b.so")]


def plugin_of(stack):
    """The plugin whose function is on the stack, which its files must agree with."""
    files = {frame["dso"][-4] for frame in stack if "libplugin_" in (frame["dso"] or "")}
    names = {frame["sym"][-1] for frame in stack if "in_plugin_" in (frame["sym"] or "")}
    assert len(files) == 1 and names <= files, stack
    return files.pop()


@pytest.mark.host_and_guest("6.1", "7.2", "arm64")
def test_two_plugins_take_turns_at_one_address():
    rounds = 5 if IN_GUEST else 500
    command = ["sh", "-c", f'echo plugins {rounds} | "$@" >/dev/null', "sh", *turns()]
    result = tool_json("run", script("stack_keys"), "--", *command)
    paths = result.records("count", "paths")
    assert len({tuple(frame["addr"] for frame in path["key"]) for path in paths}) == 1
    assert sorted((plugin_of(path["key"]), path["value"]) for path in paths) == [
        ("a", rounds),
        ("b", rounds),
    ]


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
    target.send("keep\n")
    target.read_line()
    counted, usages, start = Counter(), [], time.monotonic()
    # A stack that nothing holds is dropped within three seconds.
    while time.monotonic() - start < (SOAK_SECONDS or 3.2) or len(usages) < 10:
        target.send(f"children {children}\nplugins {10 * children}\n")
        target.read_line(), target.read_line()
        while sum(counted.values()) < (len(usages) + 1) * 22 * children:
            record = tracer.read_record()
            assert record["type"] != "lost"
            if record["name"] == "paths" and record["key"]:
                counted[plugin_of(record["key"])] += record["value"]
        usages.append(usage_of(tracer.pid))
        tracer.forget_output()
    assert counted["a"] == counted["b"] == len(usages) * 11 * children
    target.send("count\n")
    target.read_line()
    result = tracer.stop()
    (kept,) = (record for record in result.records("count", "kept_paths") if record["key"])
    assert plugin_of(kept["key"]) == "a"
    assert "0 lost" in result.stderr
    quarter = len(usages) // 4
    for name in usages[0] if SOAK_SECONDS else ["open files"]:
        early = max(usage[name] for usage in usages[quarter : 2 * quarter])
        late = statistics.median(usage[name] for usage in usages[-quarter:])
        print(f"{len(usages) * children} processes; {name}: {early}, then {late}")
        assert late <= 1.1 * early + 4, name
