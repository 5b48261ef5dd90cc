"""Stacks counted in the kernel."""

import shutil
from collections import Counter
from xml.etree import ElementTree

import pytest
from support import tool, tool_json, workload


def folded(*command, under=()):
    result = tool("profile", "-F", 499, "--format", "folded", "--", *command, under=under)
    return {line.rpartition(" ")[0]: int(line.split()[-1]) for line in result.lines}


@pytest.mark.host_and_guest("6.1", "arm64")
@pytest.mark.parametrize("under", [[], ["unshare", "--pid", "--fork", "--mount-proc"]], ids=["plain", "pid-namespace"])
def test_frames_keep_their_symbols_across_exec_and_exit(under):
    shutil.copy(workload("burner"), "second")
    leaves = Counter()
    for stack, weight in folded(workload("burner"), 200, "./second", 200, under=under).items():
        frames = stack.split(";")
        leaves[frames[0], frames[-1].partition(".")[0]] += weight
    assert leaves["burner", "burn_before_exec"] >= 10
    assert leaves["second", "burn_to_the_end"] >= 10
    assert not leaves["burner", "burn_to_the_end"] and not leaves["second", "burn_before_exec"]


def test_no_sample_leaves_the_kernel():
    result = tool_json("profile", "-F", 499, "--", workload("burner"), 200)
    counts = result.records("count", "samples")
    assert result.summary["samples"] == 0 and not result.records("sample")
    assert sum(record["value"] for record in counts) >= 20
    assert counts[0]["key"]["comm"] == "burner"
    assert counts[0]["key"]["stack"][0]["sym"].startswith("burn_to_the_end")


def test_text_and_flame_graph():
    command = ["-F", 499, "--", workload("burner"), 100]
    lines = tool("profile", "--top", 1, *command).stdout.strip().splitlines()
    assert lines[0].startswith("samples[comm=") and "burn_to_the_end" in lines[1]
    graph = tool("profile", "--format", "flamegraph", *command).stdout
    assert "burn_to_the_end" in "".join(ElementTree.fromstring(graph).itertext())


@pytest.mark.parametrize("option", ["--format=trace", "--during", "--call-graph=dwarf"])
def test_what_needs_samples_points_to_run(option):
    assert "run -F" in tool("profile", option, "--", "true", status=2).stderr
