"""--during, --off-cpu and --slowest. The arithmetic has its own tests, in unit/test_join.c."""

import itertools
import os
import re

import pytest
from joined import SAMPLING, folded, trace_requests, weight_of
from support import Process, example, script, tool, tool_json, workload

FORMATS = ("text", "json", "folded", "flamegraph", "trace")


class Recording:
    def __init__(self, path, mode):
        self.path = path
        result = trace_requests("record", *SAMPLING, "--off-cpu", "-o", path, mode=mode)
        self.spun, self.slept = map(int, re.search(r"spun (\d+) slept (\d+)", result.stderr).groups())
        self.everything = self.json()

    def json(self, *options, **keywords):
        return tool_json("script", "-i", self.path, *options, **keywords)

    def folded(self, *options):
        return folded(tool("script", "-i", self.path, "--format", "folded", *options))

    def spans(self, name="request"):
        return [(e["time"] - e["duration"], e["time"]) for e in self.everything.records("event", name)]

    def samples_in(self, spans, wanted=lambda sample: True):
        return [
            sample
            for sample in self.everything.records("sample")
            if wanted(sample) and any(start <= sample["time"] <= end for start, end in spans)
        ]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    made = {}

    def of(mode):
        if mode not in made:
            made[mode] = Recording(tmp_path_factory.mktemp(mode) / "perf.data", mode)
        return made[mode]

    return of


@pytest.mark.host_and_guest("6.1", "arm64")
def test_the_profile_shows_why_the_slow_requests_were_slow(recording):
    mixed = recording("mixed")
    stacks = mixed.folded("--during", "request", "--off-cpu")
    total = sum(end - start for start, end in mixed.spans()) / 1000
    assert len(mixed.spans()) == 8
    assert weight_of(stacks) == pytest.approx(total, rel=0.001)
    assert weight_of(stacks, "look_in_cache") == 0
    assert weight_of(mixed.folded(), "look_in_cache") > 0
    # A virtual CPU that is kept waiting takes no samples.
    error = 0.05 * total + weight_of(stacks, "[unsampled]")
    assert weight_of(stacks, "compress_reply") == pytest.approx(mixed.spun, abs=error)
    assert weight_of(stacks, "wait_for_disk") == pytest.approx(mixed.slept, abs=error)
    assert weight_of(stacks, "compress_reply") > 8 * 20000 / 4
    assert weight_of(stacks, "wait_for_disk", "[blocked]") > 8 * 40000 / 2


def by_time(record):
    return record["time"]


def count_late(times):
    """The records that came after a later one. The summary counts these, and side-band ones too."""
    return sum(time < latest for time, latest in zip(times, itertools.accumulate(times, max)))


@pytest.mark.parametrize("mode", ["mixed", "overlapping"])
def test_just_the_samples_inside_spans_are_kept_once_and_in_order(recording, mode):
    made = recording(mode)
    joined = made.json("--during", "request")
    assert joined.records("sample") == made.samples_in(made.spans()) != []
    assert joined.records("event") == made.everything.records("event")
    assert len(joined.records("sample")) < len(made.everything.records("sample"))
    times = [record["time"] for record in joined.records() if record["type"] in ("sample", "event")]
    assert count_late(times) <= joined.summary["late"]
    # The join reorders nothing, and makes no record late that was not.
    assert joined.summary["late"] == made.everything.summary["late"]
    kept = [record for record in joined.records() if record["type"] in ("sample", "event")]
    assert kept == [record for record in made.everything.records() if record in kept]


def test_time_in_overlapping_spans_counts_once(recording):
    made = recording("overlapping")
    starts, ends = zip(*made.spans())
    records = made.json("--during", "request", "--off-cpu").records()
    assert sum(record.get("weight", 0) for record in records) == max(ends) - min(starts)


def test_a_span_takes_the_samples_of_its_subject_its_cpu_or_all(recording):
    made = recording("delegated")
    request, errand = (made.everything.one("event", name) for name in ("request", "errand"))
    assert errand["tid"] == request["tid"] != errand["subject"]
    for name, scope, wanted in [
        ("request", "thread", lambda sample: sample["tid"] == request["tid"]),
        ("errand", "thread", lambda sample: sample["tid"] == errand["subject"]),
        ("request", "cpu", lambda sample: sample["cpu"] == request["cpu"]),
        ("request", "all", lambda sample: True),
    ]:
        kept = made.json("--during", name, "--span-scope", scope).records("sample")
        assert kept == made.samples_in(made.spans(name), wanted)
        assert kept or scope == "cpu"
    stacks = made.folded("--during", "errand", "--off-cpu")
    assert weight_of(stacks) == pytest.approx(errand["duration"] / 1000, abs=1)
    assert weight_of(stacks, "wait_for_disk") > 0 == weight_of(stacks, "look_in_cache")


@pytest.mark.parametrize("mode", ["mixed", "overlapping"])
def test_spans_that_outlast_the_window_keep_their_beginnings(recording, mode):
    made = recording(mode)
    during, narrow = ("--during", "request"), ("--span-window", "10ms")
    for options in [during, (*during, "--fields", "+srcline")]:
        whole, recalled = made.json(*options), made.json(*options, *narrow)
        assert sorted(recalled.records("sample"), key=by_time) == sorted(whole.records("sample"), key=by_time)
        assert recalled.summary == whole.summary
    assert made.folded(*during, "--off-cpu", *narrow) == made.folded(*during, "--off-cpu")
    whole, recalled = (made.json(*during, "--slowest", 3, *more).records("slow_span") for more in [(), narrow])
    assert recalled == whole


def test_the_report_of_the_slowest(recording):
    mixed = recording("mixed")
    options = ("--during", "request", "--slowest", 3)
    report = mixed.json(*options).records("slow_span")
    events = sorted(mixed.everything.records("event"), key=lambda event: -event["duration"])
    assert [span["fields"] for span in report] == [event["fields"] for event in events[:3]]
    for span in report:
        assert span["running"] + span["waiting"] + span["blocked"] == span["duration"]
        assert span["running"] > 15e6 and span["blocked"] > 10e6 and span["waiting"] > 0
        heaviest = {}
        for stack in reversed(span["stacks"]):
            heaviest[stack["state"]] = [frame["sym"] for frame in stack["stack"]]
        assert "wait_for_disk" in heaviest["blocked"] and "compress_reply" in heaviest["running"]

    text = tool("script", "-i", mixed.path, *options).stdout
    assert "request: the slowest 3 of 8\n" in text and "cpu-clock" not in text
    assert re.search(r"ms +\d+% running  compress_reply < serve < ", text)
    picture = tool("script", "-i", mixed.path, *options, "--format", "flamegraph")
    assert text[text.index("request: the slowest") :] in picture.stderr


def test_waiting_for_a_cpu_is_told_from_being_blocked():
    cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    Process(*cpu, "sh", "-c", "echo; while :; do :; done").read_line()
    options = ("--during", "request", "--off-cpu", "--format", "folded", *SAMPLING)
    result = tool("run", script("requests"), *options, "--", *cpu, workload("requests"), "overlapping")
    assert weight_of(folded(result), "compress_reply", "[waiting]") > weight_of(
        folded(result), "compress_reply", "[blocked]"
    )
    records = trace_requests("run", "--format", "json", "--off-cpu", mode="odd").records("stretch")
    slept = [r["state"] for r in records if "wait_for_disk" in [f["sym"] for f in r["stack"]]]
    assert ("blocked", "waiting") in zip(slept, slept[1:]), "the wake-up was not seen"


def test_off_cpu_needs_no_spans():
    result = tool("run", "-F", 999, "--off-cpu", "--format", "folded", "--", workload("requests"), "odd")
    assert weight_of(folded(result), "wait_for_disk", "[blocked]") >= 4000
    assert weight_of(folded(result), "odd") > 40000


@pytest.mark.parametrize("format", FORMATS)
def test_a_replay_prints_what_the_live_run_did(format):
    view = ("--during", "request", "--off-cpu", "--span-window", "70ms", "--format", format)
    live = trace_requests("run", *SAMPLING, *view, "--record", "kept.data", mode="overlapping")
    assert b"compress_reply" in live.raw
    assert tool("script", "-i", "kept.data", *view).raw == live.raw


def test_latency_does_it_without_a_script():
    program = workload("requests")
    options = ("--threshold", "55ms", "--off-cpu", "--format", "folded")
    stacks = folded(tool("latency", f"{program}:serve", *options, "--", program, "overlapping"))
    assert weight_of(stacks, "compress_reply") > 5000 and weight_of(stacks, "wait_for_disk") > 10000
    assert weight_of(stacks, "look_in_cache") == 0


def test_the_example_explains_a_slow_read():
    options = ("--set", "min_us=5000", *SAMPLING, "--during", "slow_read", "--off-cpu")
    view = ("--format", "flamegraph", "-o", "why.svg")
    tool("run", example("slow_reads"), *options, *view, "--", workload("requests"), "slow_read")
    assert re.search(r'class="off-cpu kernel"><title>\w*pipe_read ', open("why.svg").read())


@pytest.mark.parametrize(
    "options, status, message",
    [
        (("-F", 99, "--during", "reqest"), 1, "one of: errand, request|one of: request, errand"),
        (("-F", 99, "--slowest", 3), 2, "several events are spans"),
        (("--during", "request", "--off-cpu", "--span-scope", "all"), 2, "own thread"),
        (("--span-window", "1s"), 2, "needs --during"),
        (("--during", "request", "--span-scope", "core"), 2, "thread, cpu and all"),
    ],
)
def test_a_join_that_cannot_work_is_refused(options, status, message):
    result = trace_requests("run", *options, status=status)
    assert re.search(message, result.stderr) and "spun" not in result.stderr


def test_a_recording_without_samples_still_has_its_times():
    trace_requests("record", "--off-cpu", "-e", "sched:sched_process_exec", mode="odd")
    stacks = folded(tool("script", "--during", "request", "--off-cpu", "--format", "folded"))
    assert stacks["requests", "[unsampled]"] > 25000 and weight_of(stacks, "[blocked]") > 4000
    trace_requests("record", mode="odd")
    assert "record with -F 999" in tool("script", "--during", "request", status=1).stderr


def test_record_off_cpu_samples_with_stacks_as_run_does():
    trace_requests("record", "--off-cpu", mode="odd")
    assert any(len(sample["stack"]) > 2 for sample in tool_json("script").records("sample"))


def test_off_cpu_needs_a_recording_made_with_it():
    trace_requests("record", *SAMPLING, mode="odd")
    assert "record --off-cpu" in tool("script", "--off-cpu", status=1).stderr
    span = tool_json("script", "--during", "request", "--slowest", 1).one("slow_span")
    assert span["running"] is None and span["samples"] > 0


@pytest.mark.guest("6.12")
def test_system_wide_a_thread_that_has_exited_is_not_blocked():
    command = ("sh", "-c", f"{workload('requests')} odd brief; sleep 1")
    stacks = folded(tool("run", "-a", "-F", 99, "--off-cpu", "--format", "folded", "--", *command))
    assert weight_of(stacks, "brief") > 0
    assert weight_of(stacks, "brief", "do_task_dead") == 0
    assert weight_of(stacks, "sleep", "do_nanosleep", "[blocked]") > 500000
