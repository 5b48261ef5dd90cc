"""Aggregates, fed with known numbers."""

import math
import random
import re
import signal
from collections import Counter
from pathlib import Path

import pytest
from support import IN_GUEST, Process, execute, script, start_json, tool, tool_json, workload, write_script

U64_MAX = 2**64 - 1
S64_MIN = -(2**63)
BPF_PROG_TYPE_SYSCALL = 31
EVERYWHERE = pytest.mark.host_and_guest("6.1", "arm64")


def feed(lines, threads=1):
    """The command that sends each (channel, value, key, times); the last two may be left out."""
    Path("input").write_text(
        "".join("%d %d %d %d\n" % (*line, *(0, 1)[len(line) - 2 :]) for line in lines)
    )
    return ["--", workload("feed"), "input", threads]


def buckets(record):
    return [(bucket["min"], bucket["max"], bucket["count"]) for bucket in record["buckets"]]


def values(result, kind, name):
    return [(record["key"], record["value"]) for record in result.records(kind, name)]


def block(text, name):
    """The lines of the aggregate that `name` opens."""
    return next(part for part in text.strip().split("\n\n") if part.startswith(name)).splitlines()


EXTREMES = [(1, -5), (1, 0), (0, 1), (1, 2), (0, 10 << 30), (0, 2**63), (0, U64_MAX), (1, S64_MIN)]


@EVERYWHERE
def test_each_value_has_its_bucket():
    small = [(4, value) for value in (-11, -10, -8, -7, -1, 0, 1, 2, 8, 9, 10, S64_MIN)]
    result = tool_json("run", script("aggregate_kinds"), *feed(EXTREMES + small))
    record = result.one("hist", "bio")
    assert buckets(record) == [
        (S64_MIN, S64_MIN, 1),
        (-7, -4, 1),
        (0, 0, 1),
        (1, 1, 1),
        (2, 3, 1),
        (2**33, 2**34 - 1, 1),
        (2**63, U64_MAX, 2),
    ]
    assert (record["count"], record["min"], record["max"]) == (8, S64_MIN, U64_MAX)
    assert record["sum"] is None and record["key"] is None
    assert record["start"] < record["end"]
    assert buckets(result.one("hist", "small")) == [
        (None, -11, 2),
        (-10, -8, 2),
        (-7, -5, 1),
        (-1, 1, 3),
        (2, 4, 1),
        (8, 9, 2),
        (10, None, 1),
    ]


def test_direct_cells_give_what_the_hash_maps_do():
    lines = feed([(1, value, 0, 300) for value in (-1, 0, 63, 64, 2**36 - 1, 2**36, 2**40)], threads=2)
    direct, hashed = (
        tool_json("run", script("aggregate_kinds"), *options, *lines).one("hist", "bio")
        for options in ([], ["--map-size", "bio=1000"])
    )
    assert direct["count"] == 7 * 300 * 2
    for name in "buckets", "count", "sum", "min", "max", "p50", "p90":
        assert direct[name] == hashed[name]


def test_a_script_that_only_counts_may_have_any_licence():
    source = write_script("""
        char LICENSE[] SEC("license") = "MIT";
        COUNT(calls);
        SEC("tp/syscalls/sys_enter_getppid") int on_call(void *ctx) { count(calls); return 0; }
    """)
    assert tool_json("run", source, "--", workload("crowd"), 1, 100).one("count", "calls")["value"] == 100


def test_labels():
    sizes = [(3, 10 << 30, 1), (3, U64_MAX, 1), (4, -20), (4, -10), (4, 10)]
    text = tool("run", script("aggregate_kinds"), *feed(EXTREMES + sizes)).stdout

    def labels(name):
        return [re.sub(r" +\d+ \|.*", "", line) for line in block(text, name)[1:]]

    assert labels("bio") == [
        *("[-8E]", "...", "(-8, -4]", "(-4, -2]", "[-1]", "[0]", "[1]", "[2, 4)"),
        *("...", "[8G, 16G)", "...", "[8E, 16E)"),
    ]
    assert labels("size_bytes[1]") == ["[8.00GiB, 16.0GiB)", "...", "[8.00EiB, 16.0EiB)"]
    assert labels("small") == [
        *("(..., -10)", "[-10, -7)", "[-7, -4)", "[-4, -1)", "[-1, 2)", "[2, 5)", "[5, 8)"),
        *("[8, 10)", "[10, ...)"),
    ]


def test_the_text_of_a_histogram():
    lines = [(2, 1000000, 0, 1210), (2, 1400000, 0, 801), (2, 3100000, 0, 37)]
    text = tool("run", script("aggregate_kinds"), *feed(lines)).stdout
    assert block(text, "wait_ns") == [
        "wait_ns: count 2048, mean 1.19ms, p50 1.00ms, p90 1.40ms, p99 3.10ms, max 3.10ms",
        "[524us, 1.05ms)     1210 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@|",
        "[1.05ms, 2.10ms)     801 |@@@@@@@@@@@@@@@@@@@@@@@@@@              |",
        "[2.10ms, 4.19ms)      37 |@                                       |",
    ]
    assert block(text, "hits") == ["hits: 2048"]
    assert block(text, "bio") == ["bio: No samples"]
    assert "PERF_RECORD" not in text


def test_empty_aggregates_are_valid_json():
    result = tool_json("run", script("aggregate_kinds"), *feed([]))
    record = result.one("hist", "bio")
    assert (record["count"], record["buckets"]) == (0, [])
    assert {record[name] for name in ("sum", "min", "max", "mean", "p50", "p999")} == {None}
    assert values(result, "count", "hits") == [(None, 0)]
    assert values(result, "min", "least") == [(None, None)]


def test_statistics_are_exact_and_percentiles_close():
    generator = random.Random(1)
    numbers = sorted(int(generator.lognormvariate(11, 2)) for _ in range(20000))
    shuffled = generator.sample(numbers, len(numbers))
    result = tool_json("run", script("aggregate_kinds"), *feed([(2, n) for n in shuffled]))
    for name in ("wait_ns", "coarse_us"):
        record = result.one("hist", name)
        assert (record["count"], record["sum"]) == (len(numbers), sum(numbers))
        assert (record["min"], record["max"]) == (numbers[0], numbers[-1])
        for key, share in (("p50", 500), ("p90", 900), ("p99", 990), ("p999", 999)):
            true = numbers[math.ceil(len(numbers) * share / 1000) - 1]
            assert record[key] == pytest.approx(true, rel=0.02)
    linear = Counter(min(number // 250000, 4) for number in numbers)
    assert [count for *_, count in buckets(record)] == [linear[i] for i in range(5)]


def test_totals_are_sorted_and_cut_by_top():
    lines = [(5, 1, 7), (5, 2, 7), (5, -9, 8), (5, 4, 8), (5, 2**63 - 1, 9, 3)]
    result = tool_json("run", script("aggregate_kinds"), *feed(lines))
    assert values(result, "sum", "total") == [(9, None), (7, 3), (8, -5)]
    assert values(result, "min", "least") == [(8, -9), (7, 1), (9, 2**63 - 1)]
    assert values(result, "max", "most") == [(9, 2**63 - 1), (8, 4), (7, 2)]
    assert values(result, "mean", "average") == [(9, 2**63 - 1), (7, 1.5), (8, -2.5)]
    text = tool("run", script("aggregate_kinds"), "--top", 2, *feed(lines)).stdout
    assert block(text, "total") == [f"total[9]: {3 * (2**63 - 1)}", "total[7]: 3", "(2 of 3 keys)"]
    assert block(text, "figures")[1] == "figures[7]: count 2, sum 3, mean 1.5, min 1, max 2"


def test_ten_thousand_busy_keys_fit_by_default():
    result = tool_json("run", script("aggregate_busy"), "--top", 1, *feed([(0, 0, 0, 10000 * 32)]))
    assert result.one("hist", "spread")["count"] == 32 and not result.records("lost")


@EVERYWHERE
def test_keys_of_each_sort():
    lines = [(0, 0, -3, 2), (0, 0, 5), *((1, noise, 4) for noise in range(1, 51))]
    lines += [(3, 0, 1), (4, 11), (5, 0, 1), (5, 22, 1), (5, 33, 1)]
    result = tool_json("run", script("aggregate_keys"), "--map-size", "holes=1", *feed(lines))
    assert values(result, "count", "numbers") == [(-3, 2), (5, 1)]
    assert values(result, "count", "wide") == [(2**70 + 253, 2), (2**70 + 5, 1)]
    words = dict(values(result, "count", "words"))
    assert words == {"ab": 50, "much to": 50, "feed": 50, None: 50}
    assert values(result, "count", "commands") == [("feed", 100)]
    assert values(result, "count", "pairs") == [({"comm": "feed", "number": 4}, 50)]
    assert values(result, "count", "holes") == [({"small": 1, "large": 2, "bits": 3}, 100)]
    assert values(result, "count", "stopped") == [(None, 2)]
    assert not result.records("lost")


def test_a_keys_family_says_which_address_it_holds():
    source = write_script(
        """
struct peer { ipv6_t address; u16 family; };
COUNT(peers, struct peer);
BEGIN(once)
{
	struct peer peer = { .family = 2 };

	__builtin_memcpy(&peer.address, "\\x7f\\0\\0\\1", 4);
	count(peers, peer);
}
"""
    )
    key = tool_json("run", source, "--", "true").one("count", "peers")["key"]
    assert key == {"address": "127.0.0.1", "family": 2}


@pytest.mark.host_and_guest("arm64", "cpus")
def test_a_bucket_with_few_hits_still_has_a_bar():
    text = tool("run", script("aggregate_flood"), *feed([(0, 1, 0, 495), (0, 4, 0, 4)])).stdout
    bars = [line.split("|")[1].count("@") for line in block(text, "values") if "|" in line]
    assert bars == [40, 0, 1]


def test_a_duration_of_whole_intervals_ends_with_no_sliver():
    options = "--interval", "300ms", "--duration", "600ms"
    assert len(tool_json("run", script("aggregate_flood"), *options, "--", "sleep", 60).records("hist")) == 2


def test_intervals_add_up_under_load():
    each = 20000 if IN_GUEST else 1000000
    lines = [(0, value, 0, each // 100) for value in range(100)]
    result = tool_json("run", script("aggregate_flood"), "--interval", "10ms", *feed(lines, 2))
    records = result.records("hist", "values")
    assert sum(record["count"] for record in records) == 2 * each
    assert sum(record["sum"] or 0 for record in records) == each * 99
    assert sum(record["count"] > 0 for record in records) > 1
    assert all(a["end"] == b["start"] for a, b in zip(records, records[1:]))


def test_a_merged_interval_has_all_its_updates():
    result = tool_json("run", script("stalled_update"), "--interval", "10ms", "--", "sleep", 60)
    keyless, keyed = (result.records("count", name)[0] for name in ("keyless", "keyed"))
    assert (keyless["value"], keyed["value"]) == (1, 1)


def test_the_cells_that_a_preempted_update_has_are_left_to_it():
    result = tool_json("run", script("stalled_direct"), "--interval", "10ms", "--", "sleep", 60)
    assert result.records("count", "keyless")[0]["value"] == 12


@pytest.mark.host_and_guest("6.1")
def test_many_cells_are_taken_once_each_by_a_program():
    """On the host they are more than one run of it takes."""
    keys = range(1000, 2300 if IN_GUEST else 36000)
    target = Process("sh", "-c", 'while read _; do "$@"; echo; done', "sh", *feed([(0, 0, key) for key in keys])[1:])
    tracer = start_json("run", script("wide_keys"), "--map-size", "wide=100000", "--interval", "1h", "-p", target.pid)
    target.send()
    target.read_line()
    target.send()
    tracer.send_signal(signal.SIGUSR1)
    tracer.read_record("count")
    infos = execute("sh", "-c", f"cat /proc/{tracer.pid}/fdinfo/*", status=None).stdout
    assert re.search(rf"prog_type:\s+{BPF_PROG_TYPE_SYSCALL}\n", infos)
    target.read_line()
    totals = Counter()
    for key, value in values(tracer.stop(), "count", "wide"):
        if key:
            totals[key["first"], key["last"]] += value
    assert totals == {(key, key + 1): 2 for key in keys}


@pytest.mark.parametrize("name, channel", [("numbers", 0), ("by_number", 3)])
def test_a_full_map_is_one_loss(name, channel):
    lines = [(channel, 0, key) for key in range(100)]
    result = tool_json("run", script("aggregate_keys"), "--map-size", f"{name}=16", *feed(lines))
    assert [(loss["cause"], loss["count"]) for loss in result.records("lost")] == [("map_full", 84)]
    assert result.stderr.count(f"--map-size {name}=") == 1


def test_stacks_are_keys():
    lines = [(2, 0, depth, depth + 1) for depth in range(100)]
    result = tool_json("run", script("aggregate_keys"), *feed(lines))
    paths = values(result, "count", "paths")
    assert [count for _, count in paths] == list(range(100, 0, -1))
    depths = [sum("descend" in (frame["sym"] or "") for frame in stack) for stack, _ in paths]
    assert [depth - depths[-1] for depth in depths] == list(range(99, -1, -1))


@pytest.mark.parametrize("option, depth", [("--max-stack=2", 2), ("--hide-call-graph", 1)])
def test_keys_that_differ_only_in_hidden_frames_are_one(option, depth):
    tool("record", script("aggregate_keys"), *feed([(2, 0, 3, 5), (2, 0, 6, 7)]))
    whole, cut = (tool_json("script", "-i", "perf.data", *more).records("count", "paths") for more in ([], [option]))
    assert [row["value"] for row in whole] == [7, 5]
    assert [(row["key"], row["value"]) for row in cut] == [(whole[0]["key"][:depth], 12)]


def test_a_lost_stack_keeps_its_weight():
    command = feed([(2, 0, depth) for depth in range(100)])
    options = ["--map-size", "stacks=4", "--format", "folded"]
    result = tool("run", script("aggregate_keys"), *options, *command)
    weights = {line.rpartition(" ")[0]: int(line.split()[-1]) for line in result.lines}
    (lost,) = (weight for stack, weight in weights.items() if "[lost stack]" in stack)
    assert sum(weights.values()) == 100 and lost >= 93
    assert f"{lost} stacks" in result.stderr and "--map-size stacks=" in result.stderr


def test_a_recording_replays_the_same():
    lines = [(0, 0, 5), (1, 0, 4), (2, 0, 3), (2, 0, 6)]
    live = tool("run", script("aggregate_keys"), "--record", "perf.data", *feed(lines)).stdout
    assert "descend" in live and tool("script").stdout == live


def test_a_misspelt_map_is_refused():
    result = tool("run", script("aggregate_keys"), "--map-size", "numbres=9", *feed([]), status=2)
    assert "did you mean numbers" in result.stderr


@pytest.mark.parametrize(
    "declaration, call, message",
    [
        ("LINEAR_HIST(it, 0, 10, 0)", "", "the step of it must be more than 0"),
        ("HIST(it)", "hist(it, 1, 2)", "give it a key if"),
        ("HIST(it)", "sum(it, 1)", "it is not declared by SUM()"),
        ("COUNT(it, struct { int a, b; })", "count(it, 1)", "missing field 'b'"),
        ("COUNT(it, comm_t)", "count(it, 1)", "the key of it is a string"),
        ("STOPWATCH(it)", "stopwatch_start(it, comm())", "STOPWATCH(it, KEY_TYPE)"),
        ("STOPWATCH(it)", "u32 ns; stopwatch_stop(it, &ns)", "needs 64 bits"),
    ],
)
def test_a_mistake_is_a_compile_error(declaration, call, message):
    program = 'SEC("raw_tp/sys_enter") int take(void *ctx) { %s; return 0; }' % call
    source = write_script(f"{declaration};\n{program}\n")
    assert message in tool("build", source, "-o", "script.o", status=1).stderr


@pytest.mark.parametrize("taken_back", [0, 3, 10])
def test_a_plain_map_is_weighed_once_whatever_the_intervals(taken_back):
    Path("first").write_text("0 0 0 10\n")
    Path("second").write_text(f"1 0 0 {taken_back}\n")
    # Without address randomisation, the two processes have the same stack.
    command = ["setarch", "-R", "sh", "-c", "$0 first; sleep 0.1; $0 second; sleep 0.1", workload("feed")]
    options = [script("plain_stacks"), "--print-map", "paths", "--interval", "20ms"]
    tool("record", *options, "-o", "run.data", "--", *command)
    assert len(tool_json("script", "-i", "run.data").records("map", "paths")) > 1
    folded = tool("script", "-i", "run.data", "--format", "folded").lines
    assert [int(line.split()[-1]) for line in folded] == [10 - taken_back] * (taken_back < 10)


class TestPlainScripts:
    @staticmethod
    def run(*options, status=0):
        lines = [(9, 77, key, key + 1) for key in (0, 1, 3, 7)]
        arguments = [script("plain_results"), "--set", "wanted_value=77", *options]
        return tool_json("run", *arguments, *feed(lines, threads=2), status=status)

    def test_results_print_by_their_types(self):
        result = self.run()
        spread = result.one("hist", "spreads")
        assert buckets(spread) == [(0, 1, 2), (2, 3, 4), (8, 15, 8), (128, None, 16)]
        assert (spread["key"], spread["value"], spread["count"]) == (1, {"comm": "feed"}, 30)
        assert {spread[name] for name in ("sum", "min", "max", "mean", "p50")} == {None}
        assert values(result, "map", "per_cpu") == [(1, {"calls": 30, "bytes": 140})]
        assert values(result, "map", "seen") == [(None, 30)]
        assert values(result, "map", "per_key") == [(3, 24), (1, 4), (0, 2)]
        paths = values(result, "map", "paths")
        assert [count for _, count in paths] == [16, 8, 4, 2]
        assert any("descend" in (frame["sym"] or "") for frame in paths[0][0]["user_stack_id"])
        assert paths[0][0]["kern_stack_id"] == []
        names = {record["name"] for record in result.records("map")}
        assert names == {"per_cpu", "paths", "seen", "per_key", "by_stack"}
        unspread = result.one("hist", "unspread")
        assert (unspread["value"], unspread["buckets"]) == ({"comm": "feed"}, [])
        assert "whole_machine" not in spread

    def test_options_choose_maps_and_their_slots(self):
        result = self.run(
            *("--print-map", "start", "--print-map", "spreads", "--linear-slots", "spreads=10"),
            *("--map-size", "start=50"),
        )
        assert {record["name"] for record in result.records("map")} == {"start"}
        linear = [(0, 9, 2), (10, 19, 4), (30, 39, 8), (70, None, 16)]
        assert buckets(result.one("hist", "spreads")) == linear

    def test_formats_apply_to_keys_and_values(self):
        formats = ("per_*.key=address", "bytes=port", "by_stack.key=stack")
        result = self.run(*(f"--field-format={text}" for text in formats))
        assert "do_syscall_64" in [frame["sym"] for frame in result.one("map", "by_stack")["key"]]
        assert values(result, "map", "per_cpu") == [("1.0.0.0", {"calls": 30, "bytes": 140 << 8})]
        assert values(result, "map", "per_key")[0] == ("3.0.0.0", 24)
        assert result.one("hist", "spreads")["key"] == 1

    def test_a_histogram_prints_each_intervals_share(self):
        target = Process("sh", "-c", 'while read _; do "$@"; echo; done', "sh", *feed([(9, 77, 3, 4)])[1:])
        tracer = start_json("run", script("plain_results"), "--set", "wanted_value=77", "--interval", "10ms", "-p", target.pid)
        for _ in range(2):
            target.send()
            target.read_line()
            counted = 0
            while counted < 4:
                record = tracer.read_record("hist")
                counted += record["count"] * (record["name"] == "spreads")
        assert sum(record["count"] for record in tracer.stop().records("hist", "spreads")) == 8
