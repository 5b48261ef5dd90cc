"""`diff`: its numbers against known ones, and against what `script` says of each recording."""

import math
import os
import pathlib
import random
import re
import shutil
import xml.etree.ElementTree as ElementTree
from collections import Counter

import pytest
from joined import SAMPLING, folded, trace_requests, weight_of
from support import script, tool, tool_json, workload

SVG = "{http://www.w3.org/2000/svg}"


def record_fed(path, name, lines, *options):
    """Each line is a channel, a value and a key. They are sent twice, in different intervals."""
    pathlib.Path("input").write_text("".join("%d %d %d 1\n" % line for line in lines))
    command = "sh", "-c", "$0 input; sleep 0.02; $0 input", workload("feed")
    tool("record", script(name), *options, "--interval", "5ms", "-o", path, "--", *command)


def find(result, name, key=None):
    (found,) = [record for record in result.records() if record.get("name") == name and record.get("key") == key]
    return found


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """The second spins in another function, under another name."""
    folder = tmp_path_factory.mktemp("diff")
    for name, how in ("old", {"mode": "overlapping"}), ("new", {"mode": "odd", "name": [os.fsdecode(b"new\033<")]}):
        trace_requests("record", *SAMPLING, "-F", 4999, "--off-cpu", "-o", folder / name, **how)
    return folder / "old", folder / "new"


def test_a_span_that_neither_side_has_gets_only_its_count():
    tool("latency", "syscall:write", "--threshold", "60s", "--record", "old", "--", "echo")
    assert re.search(r"^slow_call spans .*\n  count +0 +0\n(?! )", tool("diff", "old", "old").stdout, re.M)


def test_histograms_are_added_up_over_their_intervals():
    numbers = random.Random(1)
    values = [sorted(int(numbers.lognormvariate(mean, 1)) for _ in range(count)) for mean, count in ((13, 1000), (11, 700))]
    for path, side in zip(("old", "new"), values):
        record_fed(path, "aggregate_kinds", [(2, value, 0) for value in side])
    result = tool_json("diff", "old", "new")
    for name in "wait_ns", "coarse_us":
        found = find(result, name)
        assert (found["count"], found["max"]) == ([2000, 1400], [side[-1] for side in values])
        assert found["mean"] == pytest.approx([sum(side) / len(side) for side in values], abs=0.001)
        for key, rank in ("p50", 500), ("p90", 900), ("p99", 990), ("p999", 999):
            assert found[key] == pytest.approx([side[math.ceil(len(side) * rank / 1000) - 1] for side in values], rel=0.016)
    assert find(result, "hits")["value"] == [2000, 1400]

    text = tool("diff", "old", "new").stdout
    assert re.search(r"\nwait_ns +before +after +change\n  count +2000 +1400 +-30\.0%\n  mean +\d+us +\S+us +-8\d\.\d%\n", text)
    low = [2 * sum(value < 250000 for value in side) for side in values]
    assert re.search(rf"\n  \[0us, 250000us\) +{low[0]} \|@+ *\| +{low[1]} \|@{{16}}\|\n", text)


def test_keys_are_matched_and_each_kind_keeps_its_meaning():
    record_fed("old", "aggregate_kinds", [(5, -4, 1), (5, 10, 1), (5, 7, 2), (4, -11, 0), (4, -1, 0), (4, 2, 0)])
    record_fed("new", "aggregate_kinds", [(5, 1, 1), (5, 50, 3), (4, -1, 0)])
    result = tool_json("diff", "old", "new")
    assert [find(result, "total", key)["value"] for key in (None, "1", "2", "3")] == [[26, 102], [12, 2], [14, 0], [0, 100]]
    assert [find(result, name, "1")["value"] for name in ("least", "most", "average")] == [[-4, 1], [10, 1], [3, 1]]
    assert find(result, "most", "2")["value"] == [7, None]
    assert find(result, "figures")["count"] == [6, 4] and find(result, "small")["p50"] == [-1, -1]
    text = tool("diff", "old", "new", "--top", 1).stdout
    assert re.search(r"\ntotal, all keys +26 +102 +\+292\.3%\ntotal\[3\] +0 +100\n\(1 of 3 keys\)\n", text)


def test_a_plain_scripts_totals_count_once():
    for path, times in ("old", 1), ("new", 3):
        record_fed(path, "plain_results", [(9, 77, 1)] * times, "--set", "wanted_value=77")
    result = tool_json("diff", "old", "new")
    totals = [sum(record["count"] for record in tool_json("script", "-i", path).records("hist", "spreads")) for path in ("old", "new")]
    assert find(result, "spreads")["count"] == totals and 3 * totals[0] == totals[1] > 0
    assert find(result, "spreads")["p50"] == [None, None]
    assert find(result, "seen")["value"] == [tool_json("script", "-i", path).records("map", "seen")[-1]["value"] for path in ("old", "new")]


def test_spans_are_compared_as_histograms(pair):
    spans = [[span["duration"] for span in tool_json("script", "-i", path).records("event", "request")] for path in pair]
    result = tool_json("diff", *pair)
    assert (find(result, "request")["count"], find(result, "request")["max"]) == ([3, 1], [max(side) for side in spans])
    assert find(result, "errand")["count"] == [0, 0]


@pytest.mark.parametrize("options, unit", [((), 1), (("--off-cpu", "--during", "request"), 1000)])
def test_functions_have_their_weights_in_the_folded_stacks(pair, options, unit):
    sides = [folded(tool("script", "-i", path, "--format", "folded", *options)) for path in pair]
    result, slack = tool_json("diff", *pair, *options), (unit - 1) * max(map(len, sides))
    assert result.one("stacks")["total"] == pytest.approx([unit * weight_of(side) for side in sides], abs=unit - 1)
    for name in "main", "serve", "compress_reply":
        leaves = [Counter({stack: weight for stack, weight in side.items() if stack[-1] == name}) for side in sides]
        assert find(result, name)["total"] == pytest.approx([unit * weight_of(side, name) for side in sides], abs=slack)
        assert find(result, name)["self"] == pytest.approx([unit * weight_of(side) for side in leaves], abs=slack)


def test_the_text_lists_what_moved_most(pair):
    text = tool("diff", *pair).stdout
    rows = re.findall(r"^ +(\S+)% +\d+ +(\S+)% +\d+ +([-+]\S+?)~? +(.*)", text.split("with all that it calls")[0], re.M)
    changes = {name: float(change) for *_, change, name in rows}
    assert changes["<b>&amp;]]>;x"] > 0 > changes["compress_reply"]
    assert sorted(map(abs, changes.values()), reverse=True) == list(map(abs, changes.values()))
    assert all(float(after) - float(before) == pytest.approx(float(change), abs=0.16) for before, after, change, _ in rows)
    assert tool("diff", pair[0], pair[0]).stdout.count("No share moved.") == 2


def test_the_pictures_match_stacks_across_thread_names(pair):
    lines = [line.rsplit(" ", 2) for line in tool("diff", *pair, "--format", "folded").lines]
    totals = [weight_of(folded(tool("script", "-i", path, "--format", "folded"))) for path in pair]
    assert [sum(int(line[side]) for line in lines) for side in (1, 2)] == totals
    assert not any("new" in stack.split(";")[0] for stack, *_ in lines)

    tool("diff", *pair, "--format", "flamegraph", "-o", "diff.svg")
    kinds = {(group.find(SVG + "title").text.rsplit(" (", 1)[0], group.get("class")) for group in ElementTree.parse("diff.svg").iter(SVG + "g")}
    assert {("all", "same"), ("<b>&amp;]]>;x", "grew"), ("compress_reply", "shrank")} <= kinds


def test_one_of_several_events_is_compared():
    for path, period in ("old", 1), ("new", 2):
        tool("record", "-e", "faults,minor-faults", "-c", period, "-o", path, "--", "true")
    assert "-e chooses others" in tool("diff", "old", "new").stderr
    result = tool_json("diff", "old", "new", "--event", "faults")
    assert result.one("stacks")["total"] == [len(tool_json("script", "-i", path).records("sample", "faults")) for path in ("old", "new")]
    assert "different rates" in result.stderr
    assert "has no stacks of cycles" in tool("diff", "old", "new", "-e", "cycles", status=1).stderr


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("old", 2, "needs two recordings"),
        ("old new third", 2, "third is a third"),
        ("- -", 2, "only one of the recordings"),
        ("old absent", 1, "absent"),
        ("old new --format pprof", 2, "its formats are text, json"),
        ("old new --format folded --top 1", 2, "would have no effect"),
        ("old new --during absent", 1, "old: there is no event absent"),
        ("old new --output new", 1, "new is a recording"),
        ("old new --comms absent --format flamegraph", 1, "the first recording has no samples"),
    ],
)
def test_a_mistake_is_explained(pair, arguments, status, message):
    for path in pair:
        shutil.copy(path, ".")
    assert message in tool("diff", *arguments.split(), status=status).stderr


def test_what_profile_has_counted_is_known_to_be_sampled():
    for path, period in ("old", 1), ("new", 2):
        tool("profile", "-e", "faults", "-c", period, "--record", path, "--", "sh", "-c", ":")
    result = tool("diff", "old", "new")
    assert "different rates" in result.stderr and ", of faults\n" in result.stdout and re.search(r"\d~ ", result.stdout)
