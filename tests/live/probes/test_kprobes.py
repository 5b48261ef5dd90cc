"""Kernel functions: kprobes, fentry and wildcards."""

import os
import pathlib
import signal

import pytest
from support import ARM64, descriptor_infos, execute, script, start, tool, tool_json, workload

CALLS = 10
MARKED_SIZE = 4242
PREFIX = "__arm64_sys_" if ARM64 else "__x64_sys_"


def traced(function, *options, steps):
    aim = ["--attach", f"enter={function}", "--attach", f"leave={function}"]
    return tool_json("run", script("any_function"), *aim, *options, "--", workload("probed"), *steps)


def hooked(*options, steps):
    return tool_json("run", script("any_hook"), *options, "--", workload("probed"), *steps)


def kprobes_in_place():
    """The kernel's kprobes, and the definitions in tracefs."""
    show = "mount -t debugfs none /mnt && cat /mnt/kprobes/list /mnt/tracing/kprobe_events"
    return execute("unshare", "-m", "sh", "-c", show).lines


@pytest.mark.guest("6.1", "6.12", "arm64")
@pytest.mark.parametrize("mechanism", ["kprobe", "fentry"])
def test_one_script_reads_arguments_and_result_by_either_mechanism(mechanism):
    result = traced("vfs_read", "--probe-with", mechanism, steps=["reads"])
    assert [fields["arguments"][2] for fields in result.fields("entered")].count(MARKED_SIZE) == CALLS
    assert result.fields("left").count({"result": MARKED_SIZE}) == CALLS


def test_the_same_script_follows_a_system_call():
    result = traced("syscall:lseek", steps=["seeks"])
    assert [fields["arguments"][:3] for fields in result.fields("entered")] == [[-100, i, 1] for i in range(CALLS)]
    assert result.fields("left") == [{"result": -9}] * CALLS


@pytest.mark.guest("6.1", "6.12")
def test_each_kind_of_function_probe():
    kinds = ["kprobe", "kretprobe", "fentry", "fexit"]
    aims = [f"--attach={kind}={PREFIX}lseek" for kind in kinds] + ["--attach=ksyscall=lseek"]
    result = hooked(*aims, steps=["seeks"])
    assert sorted(result.prints) == sorted((kinds + ["ksyscall"]) * CALLS)
    assert not result.records("lost")


@pytest.mark.guest("6.1")
def test_perfs_old_function_section():
    assert len(hooked("--only", "perf_function", steps=["reads"]).prints) >= CALLS


@pytest.mark.guest("6.1", "6.12")
def test_200_threads_asleep_in_a_kretprobed_function_all_return():
    result = traced("vfs_read", "--probe-with", "kprobe", "--skip", "enter", steps=["sleepers"])
    assert result.fields("left").count({"result": 1}) == 200


@pytest.mark.guest("6.12")
def test_returns_that_a_multi_link_misses_are_counted():
    result = traced("vfs_rea[d]", "--skip", "enter", steps=["sleepers"])
    returned = result.fields("left").count({"result": 1})
    missed = sum(loss["count"] for loss in result.records("lost") if loss["cause"] == "probe_missed")
    assert returned < 200 <= returned + missed


@pytest.mark.guest("6.1", "6.12")
def test_a_misspelt_function_gets_near_matches_and_leaves_nothing_attached():
    aims = ["--attach=kprobe=vfs_write", "--attach=kretprobe=vfs_write", "--attach=ksyscall=kprobe/vfs_raed"]
    result = tool("run", script("any_hook"), *aims, "--", "true", status=1)
    assert "program ksyscall" in result.stderr and "did you mean vfs_read" in result.stderr
    assert not [line for line in kprobes_in_place() if " r " in line or "bpftrace_lite" in line]


@pytest.mark.guest("6.1")
def test_what_a_killed_run_defined_is_removed_by_the_next():
    tracer = start("run", script("any_hook"), "--attach=kretprobe=vfs_write", "--", "cat")
    tracer.send_signal(signal.SIGKILL)
    tracer.popen.wait()
    assert any("bpftrace_lite" in line for line in kprobes_in_place())
    hooked("--attach=kretprobe=vfs_write", steps=[])
    assert not any("bpftrace_lite" in line for line in kprobes_in_place())


def links_of(pid):
    return [text for text in descriptor_infos(pid).values() if "link_type" in text]


@pytest.mark.guest("6.12")
def test_a_wildcard_of_hundreds_is_one_link():
    tracer = start("run", script("any_hook"), "--attach=ksyscall=*", "--format=json", "--", workload("probed"), "wait", "seeks")
    assert len([link for link in links_of(tracer.pid) if "kprobe_multi" in link]) == 1
    tracer.send("\n")
    assert tracer.wait().stdout.count('"ksyscall"') > CALLS


@pytest.mark.guest("6.1")
def test_wildcards_without_multi_links():
    aims = [f"--attach={kind}={PREFIX}[lr][se][ea][ed]*" for kind in ("kprobe", "fentry")]
    prints = hooked(*aims, steps=["seeks", "reads"]).prints
    assert prints.count("kprobe") == prints.count("fentry") >= 2 * CALLS


@pytest.mark.guest("arm64")
def test_probes_attach_while_cpu_0_is_offline():
    online = pathlib.Path("/sys/devices/system/cpu/cpu0/online")
    online.write_text("0")
    try:
        aims = ["ksyscall=lseek", "tp=syscalls/sys_enter_lseek", "uprobe=:probed_sum"]
        result = hooked(*(f"--attach={aim}" for aim in aims), steps=["seeks", "calls"])
    finally:
        online.write_text("1")
    assert len(result.prints) == len(aims) * CALLS


def test_a_kernel_without_kprobes_says_what_works():
    if os.path.exists("/sys/bus/event_source/devices/kprobe"):
        pytest.skip("this kernel has kprobes")
    result = tool("run", script("any_hook"), "--attach=kprobe=vfs_read", "--", "true", status=1)
    assert "has no kprobes" in result.stderr and 'SEC("entry/' in result.stderr
