"""probe() tells the matches of a pattern apart, and `latency` has a histogram for each."""

import os
from pathlib import Path

import pytest
from support import ARM64, execute, script, tool, tool_json, workload

PREFIX = "__arm64_sys_" if ARM64 else "__x64_sys_"
LEGS = {"leg_first": 1, "leg_middle": 3, "leg_last": 7, "leg_nested": 5}
CALLS = {"getsid": 6, "getpgid": 3}


def hits(*aims, options=()):
    result = tool_json("run", script("probe_names"), *(f"--attach={aim}" for aim in aims), *options, "--", workload("relay"))
    assert result.prints == ["BEGIN"] and result.fields("fired") == [{"where": "END"}]
    return {row["key"]: row["value"] for row in result.records("count")}


def named(template, counts):
    return {template.format(name): count for name, count in counts.items()}


def timed(*words):
    result = tool_json("latency", *words, "--", workload("relay"))
    return result, {str(row["key"]): row["count"] for row in result.records("hist", "latency_ns")}


def test_tracepoints():
    assert hits("classic=syscalls/sys_enter_get[ps][gi]*d") == named("syscalls:sys_enter_{}", CALLS)


@pytest.mark.host_and_guest("6.1")
def test_a_list_of_system_calls_has_each_once():
    assert hits("enter=syscall:getsid,get[ps][gi]*d") == named("syscalls:sys_enter_{}", CALLS)
    assert "sys_enter_absent" in tool("run", script("probe_names"), "--attach=enter=syscall:getsid,absent", "--", "true", status=1).stderr


@pytest.mark.parametrize("program, kind", [("raw", "raw_tp"), pytest.param("typed", "tp_btf", marks=pytest.mark.guest("6.1"))])
def test_raw_tracepoints(program, kind):
    assert hits(f"{program}=sched_process_ex[ei][ct]") == {f"{kind}/sched_process_{name}": 1 for name in ("exec", "exit")}


@pytest.mark.host_and_guest("6.1", "arm64")
def test_user_functions_that_share_their_return():
    file = workload("relay")
    assert hits(f"enter={file}:leg_*", f"leave={file}:leg_*", f"marker={file}:relay:*") == {
        **named(f"uprobe/{file}:{{}}", LEGS), **named(f"uretprobe/{file}:{{}}", LEGS),
        f"usdt/{file}:relay:lap": 6, f"usdt/{file}:relay:pause": 3,
    }


@pytest.mark.guest("6.12", "7.2")
def test_user_functions_in_a_multi_link():
    file = workload("relay")
    assert hits(f"leave={file}:leg_*", options=["-a"]) == named(f"uretprobe/{file}:{{}}", LEGS)


@pytest.mark.parametrize("mechanism", [pytest.param("kprobe", marks=pytest.mark.guest("6.1", "6.12", "arm64")),
                                       pytest.param("fentry", marks=pytest.mark.guest("6.12"))])
def test_kernel_functions(mechanism):
    pattern = f"{PREFIX}get[ps][gi]*d"
    assert hits(f"enter={pattern}", f"leave={pattern}", options=["--probe-with", mechanism]) == {
        **named(f"entry/{PREFIX}{{}}", CALLS), **named(f"return/{PREFIX}{{}}", CALLS)
    }


@pytest.mark.host_and_guest("7.2")
def test_latency_of_each_user_function():
    result, counts = timed(f"{workload('relay')}:leg_*", "--threshold", "20ms")
    assert counts == LEGS and not result.summary["unfinished"]
    assert {"function": "leg_first", "result": 7} in result.fields("slow_call")
    least = {row["key"]: row["min"] for row in result.records("hist")}
    assert least["leg_first"] >= 20e6 > least["leg_last"]


def test_latency_of_each_function_with_a_label_and_for_each_process():
    result, _ = timed(f"{workload('relay')}:leg_*", "--threshold", 0, "--label", "arg0", "--per", "process")
    assert [call["label"] for call in result.fields("slow_call") if call["function"] == "leg_nested"] == [1, 2, 3, 4, 5]
    assert {(row["key"]["function"], row["key"]["comm"]): row["count"] for row in result.records("hist")} == {
        (name, "relay"): count for name, count in LEGS.items()
    }


@pytest.mark.parametrize("pattern", ["syscall:get[ps][gi]*d", "syscall:" + ",".join(CALLS),
                                     pytest.param("syscall:*", marks=pytest.mark.host_and_guest("arm64"))])
def test_latency_of_each_system_call(pattern):
    counts = timed(pattern)[1]
    assert {name: count for name, count in counts.items() if name in CALLS} == CALLS


@pytest.mark.parametrize("pattern", [pytest.param("get[ps][gi]*d", marks=pytest.mark.guest("6.1", "6.12", "arm64")),
                                     pytest.param("[gs]et*", marks=pytest.mark.guest("7.2"))])
def test_latency_of_each_kernel_function(pattern):
    result, counts = timed(PREFIX + pattern)
    assert {name: count for name, count in counts.items() if name.endswith(tuple(CALLS))} == named(PREFIX + "{}", CALLS)
    assert not result.summary["unfinished"]


@pytest.mark.guest("6.1", "7.2")
def test_latency_pairs_the_levels_of_a_deep_kernel_recursion():
    """Each qdisc of a chain destroys the next. Newer kernels allow only 8. There are enough matches for a multi-link."""
    parents = ["root", *(f"parent {level}:1" for level in range(1, 40))]
    Path("chain").write_text("".join(f"qdisc add dev lo {parent} handle {level}: prio\n" for level, parent in enumerate(parents, 1)))
    execute("modprobe", "sch_prio")
    steps = "tc -batch chain; tc qdisc show >made; tc qdisc del dev lo root"
    result = tool_json("latency", "[pq][rd]i[os][_c]*", "--threshold", 0, "--", "unshare", "-n", "sh", "-c", steps)
    depth = Path("made").read_text().count("qdisc prio")
    calls = [event for event in result.records("event") if event["fields"]["function"] == "prio_destroy"]
    starts = [call["time"] - call["duration"] for call in calls[-depth:]]
    assert len(starts) == depth >= 8 and starts == sorted(starts, reverse=True)


def test_latency_takes_what_list_prints():
    for pattern, count in ("tracepoint/syscalls/sys_enter_getsid", 6), ("syscalls:sys_exit_getpgid", 3), (f"{workload('relay')}:leg_las?", 7):
        (line,) = tool("list", pattern).lines
        assert timed(line)[1] == {"None": count}


@pytest.mark.guest("7.2")
@pytest.mark.parametrize("function", ["syscall:getppid", PREFIX + "getppid"])
def test_latency_loses_no_call_where_programs_are_preempted(function):
    assert "may preempt" in tool("check", status=None).stdout
    threads, calls = 4 * os.cpu_count(), 10000
    result = tool_json("latency", function, "--", workload("crowd"), threads, calls)
    assert result.one("hist", "latency_ns")["count"] == threads * calls
    assert not result.records("lost")


@pytest.mark.guest("7.2")
def test_a_system_call_with_its_fields_loses_none_either():
    threads, calls = 4 * os.cpu_count(), 10000
    result = tool_json("run", script("parent_asks"), "--", workload("crowd"), threads, calls)
    assert [(row["key"], row["value"]) for row in result.records("count")] == [("getppid", threads * calls)]
