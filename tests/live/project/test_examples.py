"""Each example, against a workload whose answer is known."""

import os
import pathlib
import re

import pytest
from support import EXAMPLES, example, execute, start, tool, tool_json, workload

NAP_NS = 20_000_000


def chores(name, count):
    return ["--", workload("chores"), name, count]


def folded(*arguments):
    lines = tool("run", "--format", "folded", *arguments).lines
    return [(line.rsplit(" ", 1)[0].split(";"), int(line.rsplit(" ", 1)[1])) for line in lines]


def test_every_example_has_a_test():
    tests = "".join(path.read_text() for path in pathlib.Path(__file__).parents[1].glob("*/test_*.py"))
    assert [name for name in EXAMPLES if f'example("{name}")' not in tests] == []


@pytest.mark.guest("6.1", "6.12", "7.2", "arm64")
def test_read_latency():
    result = tool_json("run", example("read_latency"), "--set", "min_us=0", *chores("nap", 5))
    naps = [event["duration"] for event in result.records("event", "slow_read") if event["fields"]["bytes"] == 8]
    assert len(naps) == 5 and max(naps) > NAP_NS / 2
    histogram = result.one("hist", "read_ns")
    assert histogram["count"] == len(result.records("event"))
    assert histogram["sum"] == sum(event["duration"] for event in result.records("event"))


@pytest.mark.host_and_guest("6.1", "arm64")
def test_slow_reads():
    result = tool_json("run", example("slow_reads"), "--set", "min_us=0", *chores("nap", 3))
    naps = [fields for fields in result.fields("slow_read") if fields["bytes"] == 8]
    assert naps == [{"bytes": 8, "fd": 3, "filesystem": "anon_inodefs", "file": "[timerfd]"}] * 3


def test_slow_reads_leaves_out_the_quick_ones():
    result = tool_json("run", example("slow_reads"), "--set", "min_us=5000000", *chores("nap", 3))
    assert result.records("event") == []


def test_slow_syscalls():
    result = tool_json("run", example("slow_syscalls"), "--set", "min_ms=1", "--call-graph", "dwarf", *chores("nap", 4))
    naps = [event for event in result.records("event") if event["fields"] == {"call": "read", "result": 8}]
    assert len(naps) == 4
    assert all("nap" in [frame["sym"] for frame in event["stack"]] for event in naps)


@pytest.mark.guest("6.1", "6.12", "7.2")
def test_block_latency():
    result = tool_json("run", example("block_latency"), "--set", "min_ms=0", *chores("disk", 30))
    histogram = result.one("hist", "disk_ns")
    assert (histogram["key"], histogram["count"]) == ("vda", 30)
    (tid,) = {request["tid"] for request in result.fields("slow_request")}
    assert tid and result.fields("slow_request") == [{"disk": "vda", "tid": tid, "comm": "chores"}] * 30


@pytest.mark.guest("6.12")
def test_runqueue_latency():
    result = tool_json("run", example("runqueue_latency"), "--set", "min_us=0", "-e", "sched:sched_switch", *chores("nap", 10))
    # It waits once for each time that it has left its CPU, but for the last.
    switches = result.records("event", "sched:sched_switch")
    waits = result.fields("waited")
    assert 10 <= len(waits) == result.one("hist")["count"]
    # The tracepoint's event starts a little earlier in exec than the script, and ends earlier in exit.
    order = "".join("w" if event["name"] == "waited" else "S" for event in result.records("event"))
    meanwhile = order.lstrip("S").rstrip("w")
    assert len(meanwhile) >= 18 and abs(meanwhile.count("w") - meanwhile.count("S")) <= 1, order
    assert {wait["tid"] for wait in waits} == {switches[0]["tid"]}


@pytest.mark.guest("6.1", "6.12", "7.2")
def test_off_cpu():
    result = tool_json("run", example("off_cpu"), "--set", "min_ms=0", *chores("nap", 10))
    napping = [row for row in result.records(name="off_cpu_ns") if "timerfd_read" in str(row["key"])]
    # A compiler may unroll the loop, and so give the nap several callers.
    assert 10 * NAP_NS / 2 < sum(row["value"] for row in napping) < napping[0]["end"] - napping[0]["start"]
    assert {row["key"]["comm"] for row in napping} == {"chores"}
    assert sum(span["duration"] for span in result.records("event", "absence")) == sum(row["value"] for row in result.records("sum"))


def test_opened_files():
    long_path = "/absent/" + "d/" * 1500
    result = tool_json("run", example("opened_files"), "--", "sh", "-c", f"true </etc/passwd; true <{long_path}; true")
    assert result.fields("open")[-2] == {"result": 3, "path": "/etc/passwd"}
    assert result.fields("open")[-1]["path"] == long_path
    assert "result=-ENOENT path=" in tool("run", example("opened_files"), "--", "cat", "/absent", status=1).stdout


def test_new_processes():
    result = tool_json("run", example("new_processes"), "--", "sh", "-c", f"/bin/true a 'b c'; /bin/true {'x' * 2000}; exit")
    *_, short, long = result.records("event", "exec")
    assert short["fields"]["arguments"] == "/bin/true a b c" and not short["fields"]["cut"]
    assert long["fields"]["cut"] and long["fields"]["parent"] == short["fields"]["parent"] != short["pid"]


@pytest.mark.host_and_guest("arm64")
def test_syscall_counts():
    top = tool_json("run", example("syscall_counts"), "--top", 1, *chores("ask", 1234)).records(name="syscalls")
    assert [(row["key"], row["value"]) for row in top] == [({"comm": "chores", "call": "getppid"}, 1234)]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs 32-bit x86")
@pytest.mark.parametrize("name, options", [("syscall_counts", ()), ("slow_syscalls", ("--set", "min_ms=0"))])
def test_a_32_bit_call_does_not_get_the_name_of_another(name, options):
    result = tool_json("run", example(name), *options, "--", workload("seeker--gcc-m32"), "calls", 7)
    calls = [row["key"]["call"] for row in result.records("count")] + [span["call"] for span in result.fields()]
    # lseek() has the number of readv() on x86-64.
    assert 32019 in calls and "readv" not in calls


def test_tcp_connects():
    result = tool_json("run", example("tcp_connects"), *chores("dial", 3))
    ports = re.findall(r"port (\d+)", result.stderr)
    assert len(ports) == 3 and [text.strip() for text in result.prints] == [f"connect to 127.0.0.1:{port}" for port in ports]


def test_page_faults():
    stacks = folded(example("page_faults"), *chores("touch", 500))
    assert max(weight for frames, weight in stacks if frames[-1] == "touch") == 500


def test_malloc_sizes():
    histogram = tool_json("run", example("malloc_sizes"), "--confine-uprobes", *chores("allocate", 100)).one("hist")
    # The first call of malloc() may call it again.
    assert histogram["count"] in (100, 101) and histogram["min"] == histogram["max"] == 3000


@pytest.mark.guest("arm64")
def test_cycles_per_call():
    target = f"*={workload('chores')}:labour"
    histogram = tool_json("run", example("cycles_per_call"), "--attach", target, *chores("labour", 2)).one("hist")
    assert histogram["count"] == 4 and histogram["max"] > 3 * histogram["min"] > 0


def test_neither_examples_nor_latency_hide_a_hit_from_perf():
    def counts():
        events = "syscalls:sys_enter_read,syscalls:sys_exit_read,syscalls:sys_enter_openat,syscalls:sys_exit_openat,raw_syscalls:sys_exit"
        stderr = execute("unshare", "-m", "perf", "stat", "-x,", "-e", events, *chores("nap", 2)).stderr
        return [int(line.split(",")[0]) for line in stderr.splitlines()]

    alone = counts()
    start("run", example("slow_reads"), example("slow_syscalls"), example("opened_files"), "--", "cat")
    start("latency", "syscall:read", "--", "cat")
    assert counts() == alone and min(alone) > 0
