"""`latency START..END` and --label, on a workload that notes when it passes each probe."""

import os
import shutil
from pathlib import Path

import pytest
from support import ROOT, Process, execute, start_json, tool, tool_json, workload

ORDERS = "+first 2 - 5 +second 9 -"
USDT = ":shop:order__start..order__done"
GUESTS = pytest.mark.guest("6.1", "6.12", "arm64")


def passing(steps):
    return ["--", workload("passages"), "times", *steps.split(" ")]


def between(probes, steps, *options, **keywords):
    return tool_json("latency", probes, "--threshold", 0, *options, *passing(steps), **keywords)


def check_spans(result, *pairs, no_end=0):
    """Each span lies between the two steps of its pair, and the histogram holds just those."""
    times = [list(map(int, line.split())) for line in Path("times").read_text().splitlines()]
    durations = [span["duration"] for span in result.records("event", "slow_call")]
    assert len(durations) == len(pairs)
    for ns, (first, last) in zip(durations, pairs):
        assert times[last][0] - times[first][1] <= ns <= times[last][1] - times[first][0]
    record = result.one("hist", "latency_ns")
    assert (record["count"], record["sum"]) == (len(durations), sum(durations))
    assert sum(lost["count"] for lost in result.records("lost") if lost["cause"] == "no_end") == no_end
    assert result.summary["unfinished"] == 0


def labels(result):
    return [fields["label"] for fields in result.fields("slow_call")]


@pytest.mark.parametrize(
    "probes",
    [
        pytest.param(USDT, marks=pytest.mark.host_and_guest("6.1", "arm64")),
        "usdt/passages:shop:order__start..usdt/passages:shop:order__done",
        ":order__start..closing",
        ":opening..shop:order__done",
        pytest.param("passages:opening..closing", marks=pytest.mark.host_and_guest("arm64")),
        "uretprobe/:opening..return/:closing",
        "syscall:mkdirat..unlinkat",
        "syscalls:sys_exit_mkdirat..sys_enter_unlinkat",
        "tracepoint/syscalls/sys_enter_mkdirat..:closing",
        ":shop:order__start..task:task_rename",
        ":opening..raw_tp/task_rename",
        pytest.param("do_mkdirat..do_unlinkat", marks=GUESTS),
        pytest.param(":opening..do_unlinkat", marks=pytest.mark.guest("6.12")),
        pytest.param("syscall:mkdirat..do_unlinkat", marks=pytest.mark.guest("6.12")),
        pytest.param("kretprobe/do_mkdirat..:shop:order__done", marks=GUESTS),
        pytest.param(":opening..tp_btf/task_rename", marks=pytest.mark.guest("6.1")),
    ],
)
def test_any_two_probes_need_no_clang(probes):
    result = between(probes, ORDERS, env={"CLANG": "/absent"})
    check_spans(result, (0, 2), (4, 6))
    assert result.fields("slow_call") == [{}, {}]


@pytest.mark.parametrize(
    "probes",
    ["../a..b/copy:opening..closing", "../a..b/copy:opening..../a..b/copy:closing", "./copy:opening.../copy:main.glob..func1",
     "syscall:mkdirat..../a..b/copy:closing", "uprobe/../a..b/copy:opening..main.glob..func1"],
)
def test_dots_in_paths_and_names(probes):
    os.mkdir("a..b")
    os.chdir("a..b")
    shutil.copy(workload("passages"), "copy")
    check_spans(tool_json("latency", probes, "--threshold", 0, "--", "./copy", "times", *ORDERS.split()), (0, 2), (4, 6))
    one = tool_json("latency", "../a..b/copy:main.glob..func1", "--", "./copy", "times", "-")
    assert one.one("hist", "latency_ns")["count"] == 1


@pytest.mark.parametrize("options", [[], ["--label", "arg1"]], ids=["bare", "labelled"])
def test_a_start_without_an_end_is_counted_and_makes_no_span(options):
    result = between(USDT, "- +failed 30 +again - - thread +exits thread - +last", *options)
    check_spans(result, (3, 4), no_end=3)


def test_one_probe_at_both_ends_gives_the_time_between_its_hits():
    result = between(":opening..opening", "+a 3 +b 1 +c", "--label", "user_str(arg0)")
    check_spans(result, (0, 2), (2, 4), no_end=1)
    assert labels(result) == ["a", "b"]


def test_a_third_probe_abandons_a_span():
    check_spans(between(USDT, "+failed fail - +next -", "--abandon-on", "failure"), (3, 4), no_end=1)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_start_on_a_cpu_that_is_left_out_drops_the_one_before():
    chosen, other = sorted(os.sched_getaffinity(0))[:2]
    target = Process("taskset", "-c", chosen, workload("passages"), "times", *"hang +old hang +new hang - +last -".split())
    target.wait_for("hanging")
    tracer = start_json("latency", USDT, "--threshold", 0, "-C", chosen, "-p", target.pid)
    for step, cpu in (2, other), (4, chosen):
        target.send("x")
        target.wait_for(f"hanging at {step}")
        os.sched_setaffinity(target.pid, {cpu})
    target.send("x")
    target.wait()
    check_spans(tracer.wait(), (6, 7), no_end=1)


def end_while_hanging(steps, *options):
    target = Process(workload("passages"), "times", "hang", *steps.split(), "hang")
    target.wait_for("hanging")
    tracer = start_json("latency", USDT, "--slowest", 3, "--off-cpu", *options, "-p", target.pid)
    target.send("x")
    target.wait_for(f"hanging at {len(steps.split()) + 1}")
    return tracer.stop()


def test_an_unfinished_span_is_listed_but_not_taken_for_a_slow_one():
    result = end_while_hanging("+stuck 20", "--label", "user_str(arg0)", "--record", "kept")
    span = result.one("slow_span")
    assert span["unfinished"] and span["stopwatch"] == "order__start..order__done" and span["duration"] >= 20e6
    assert span["fields"] == {"label": "stuck"} and span == tool_json("script", "-i", "kept", "--slowest", 1).one("slow_span")
    assert " label=stuck\n" in tool("script", "-i", "kept", "--slowest", 1).stdout
    assert result.summary["unfinished"] == 1 and "or has skipped END" in result.stderr
    assert not tool("script", "-i", "kept", "--during", "slow_call", "--off-cpu", "--format", "folded").stdout


def test_an_abandoned_span_is_not_unfinished():
    result = end_while_hanging("+failed fail", "--abandon-on", "failure")
    assert result.summary["unfinished"] == 0 and not result.records("slow_span")


def test_the_slowest_have_their_labels_live_and_in_a_replay():
    options = ["--label", "user_str(arg0)", "--per", "process", "--slowest", 2, "--record", "kept"]
    live = tool_json("latency", USDT, *options, *passing("+nap 30 -"))
    replay = tool_json("script", "-i", "kept", "--slowest", 2)
    assert live.one("slow_span")["fields"] == replay.one("slow_span")["fields"] == {"label": "nap"}
    assert " label=nap\n" in tool("script", "-i", "kept").stdout
    assert "passages" in str(live.one("hist", "latency_ns")["key"])


@pytest.mark.parametrize(
    "probes, label, expected",
    [
        (USDT, "user_str(arg0)", ["first", "second"]),
        (USDT, "arg1 * 100 + arg2", [-7, 393]),
        (USDT, "comm()", ["passages", "closed"]),
        (USDT, '"a ) literal"', ["a ) literal"] * 2),
        (":opening..closing", "arg2 + arg1", [-7, -3]),
        (":opening..closing", "PT_REGS_PARM2(ctx) & 0xff", [0, 4]),
        ("return/:opening..closing", "retval", [100, 104]),
        ("syscall:mkdirat..unlinkat", "arg0 - ctx->mode", [-7, -11]),
        ("task:task_rename..syscall:exit_group", "ctx->newcomm", ["closed"]),
        ("sched:sched_process_exec..:opening", "str_starts_with(kernel_str(arg0), \"/\")", [1]),
        (":opening", "user_str(arg0)", ["first", "second"]),
        ("syscall:mkdirat", "user_str(arg1)", ["first", "second"]),
    ],
)
def test_a_label_comes_from_the_start(probes, label, expected):
    assert labels(between(probes, ORDERS, "--label", label)) == expected


@pytest.mark.guest("6.1")
@pytest.mark.parametrize("probes, mechanism", [("do_mkdirat", "fentry"), ("do_mkdirat..do_unlinkat", "kprobe")])
def test_a_label_from_a_kernel_function(probes, mechanism):
    label = "kernel_str(BPF_CORE_READ((struct filename *)arg1, name))"
    assert labels(between(probes, ORDERS, "--label", label, "--probe-with", mechanism)) == ["first", "second"]


def test_a_function_keeps_its_result_beside_the_label():
    assert between(":opening", "+a", "--label", "arg2").fields("slow_call") == [{"label": -7, "result": 100}]


def test_a_label_is_right_in_each_clone_and_each_level_of_a_recursion():
    execute("gcc", "-O3", "-g", ROOT / "tests/live/user_probes/workloads/clones.c", "-o", "clones")
    assert labels(tool_json("latency", ":scaled", "--threshold", 0, "--label", "arg1", "--", "./clones")) == [2] * 10 + [1]
    nested = [workload("timed_calls"), "bounds", "nested", 3, 1]
    assert labels(tool_json("latency", ":nest", "--threshold", 0, "--label", "arg0", "--", *nested)) == [1, 2, 3]


def test_only_a_label_needs_clang():
    result = between(USDT, "-", "--label", "arg1", env={"CLANG": "/absent"}, status=1)
    assert "--label" in result.stderr and "install clang" in result.stderr


@pytest.mark.parametrize("label, room", [("user_str(arg0)", 256), ("user_str(arg0, 1024)", 1024)])
def test_long_and_unreadable_strings(label, room):
    fits = "x" * (room - 1)
    result = between(USDT, f"+{fits} - +{fits}y - +z - cold -", "--label", label)
    assert labels(result) == [fits, fits[:-3] + "...", "z", None]


@pytest.mark.parametrize(
    "probes, label, message",
    [
        (USDT, "user_str(query)", "undeclared identifier 'query'"),
        (USDT, "user_str(arg0", "parentheses"),
        (USDT, "", "empty"),
        (USDT, "arg3", "has 3 arguments"),
        (USDT, "user_str(arg0, 4096)", "1024 bytes at most"),
        (USDT, "*(char *)arg0", "bpf_probe_read"),
        ("syscall:mkdirat", "arg3", "has 3 arguments"),
        ("return/:opening..closing", "arg0", "only retval"),
    ],
)
def test_a_bad_label_is_refused_briefly(probes, label, message):
    result = tool("latency", probes, "--threshold", 0, "--label", label, *passing("-"), status=None)
    assert result.status and message in result.stderr and "--label" in result.stderr
    assert len(result.stderr.splitlines()) <= 8 and not os.path.exists("times")


@pytest.mark.parametrize(
    "probes, message",
    [
        (":opening..", "a probe on each side"),
        (":shop:order__start..order__don", "shop:order__done"),
        (":shop:order__start", ":shop:order__start..END"),
        ("task:task_rename", "task:task_rename..END"),
        (":opening..closin", "closing"),
        ("sched:sched_swich..sched_waking", "sched_switch"),
        ("../absent:f..g", "cannot open ../absent:"),
    ],
)
def test_a_wrong_probe_is_named(probes, message):
    result = tool("latency", probes, *passing("-"), status=None)
    assert result.status and message in result.stderr
