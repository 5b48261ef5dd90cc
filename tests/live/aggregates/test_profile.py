"""Stacks counted in the kernel."""

import shutil
from collections import Counter
from xml.etree import ElementTree

import pytest
from support import IN_GUEST, tool, tool_json, workload

WORK = 20 if IN_GUEST else 200
IN_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc"]


def folded(*command, under=()):
    result = tool("profile", "-F", 499, "--format", "folded", "--", *command, under=under)
    return {line.rpartition(" ")[0]: int(line.split()[-1]) for line in result.lines}


@pytest.mark.parametrize(
    "under",
    [
        pytest.param([], id="plain", marks=pytest.mark.host_and_guest("arm64")),
        pytest.param(IN_PID_NAMESPACE, id="namespace", marks=pytest.mark.host_and_guest("6.1")),
    ],
)
def test_frames_keep_their_symbols_across_exec_and_exit(under):
    shutil.copy(workload("burner"), "second")
    leaves = Counter()
    for stack, weight in folded(workload("burner"), WORK, "./second", WORK, under=under).items():
        frames = stack.split(";")
        leaves[frames[0], frames[-1].partition(".")[0]] += weight
    assert leaves["burner", "burn_before_exec"] >= 3
    assert leaves["second", "burn_to_the_end"] >= 3
    assert not leaves["burner", "burn_to_the_end"] and not leaves["second", "burn_before_exec"]


def test_no_sample_leaves_the_kernel():
    result = tool_json("profile", "-F", 499, "--", workload("burner"), WORK)
    counts = result.records("count", "samples")
    total = sum(record["value"] for record in counts)
    assert not result.records("sample") and total >= 10
    assert result.summary["samples"] == total and f"0 events, {total} samples, 0 lost" in result.stderr
    assert counts[0]["key"]["comm"] == "burner"
    assert counts[0]["key"]["stack"][0]["sym"].startswith("burn_to_the_end")


def test_text_and_flame_graph():
    command = ["-F", 499, "--", workload("burner"), WORK]
    lines = tool("profile", "--top", 1, *command).stdout.strip().splitlines()
    assert lines[0].startswith("samples[comm=") and "burn_to_the_end" in lines[1]
    graph = tool("profile", "--format", "flamegraph", *command).stdout
    assert "burn_to_the_end" in "".join(ElementTree.fromstring(graph).itertext())


@pytest.mark.parametrize("option", ["--format=trace", "--during"])
def test_what_needs_samples_points_to_run(option):
    assert "run -F" in tool("profile", option, "--", "true", status=2).stderr


@pytest.mark.parametrize("events, words", [("sched:sched_switch", "--format folded"), ("cpu-clock,faults", "one event")])
def test_no_event_is_swapped_for_another_or_mixed_with_one(events, words):
    assert words in tool("profile", "-e", events, "--", "true", status=2).stderr
