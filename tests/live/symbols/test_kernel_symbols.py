"""Names for the kernel and its modules."""

import os
import pathlib
import re

import pytest
from support import execute, script, tool, tool_json, workload

KERNEL_DSO = "[kernel.kallsyms]"


def kernel_frames(result):
    """Of the one event within getppid(); exec and exit may hit the same probe."""
    (event,) = (e for e in result.records("event") if any("getppid" in (f["sym"] or "") for f in e["stack"]))
    return [frame for frame in event["stack"] if int(frame["addr"], 16) >> 63]


def at_getppid(command, *options):
    aim = ["--attach", "enter=kprobe/__task_pid_nr_ns", "-g"]
    return tool(command, script("stack_at"), *aim, *options, "--", workload("entries"))


@pytest.mark.guest("6.1", "6.12", "arm64")
def test_a_kprobes_stack_has_its_caller_once_live_and_in_a_replay():
    live = kernel_frames(at_getppid("run", "--format", "json"))
    at_getppid("record")
    assert kernel_frames(tool_json("script")) == live
    names = [frame["sym"] for frame in live]
    assert names[0] == "__task_pid_nr_ns" and names[1].endswith("sys_getppid")
    assert None not in names and len(set(names)) == len(names)
    assert {frame["dso"] for frame in live} == {KERNEL_DSO}


@pytest.mark.guest("6.1")
@pytest.mark.parametrize("command", ["run", "record"])
def test_a_module_that_is_loaded_during_the_run(command):
    use = "modprobe brd rd_nr=1 rd_size=16384 && dd if=/dev/zero of=/dev/ram0 bs=1M count=16 oflag=direct"
    arguments = ["-e", "cpu-clock", "-F", "199", "-g", "--", "sh", "-c", use]
    if command == "record":
        tool("record", *arguments)
    result = tool_json("script") if command == "record" else tool_json("run", *arguments)
    execute("rmmod", "brd")
    frames = [frame for sample in result.records("sample") for frame in sample["stack"]]
    assert "brd_submit_bio" in {frame["sym"] for frame in frames if frame["dso"] == "[brd]"}


@pytest.mark.guest("6.1")
def test_hidden_addresses_get_one_notice():
    setting = pathlib.Path("/proc/sys/kernel/kptr_restrict")
    before = setting.read_text()
    setting.write_text("2")
    try:
        result = at_getppid("run", "--format", "json")
    finally:
        setting.write_text(before)
    assert result.stderr.count("kptr_restrict") == 1
    assert {frame["sym"] for frame in kernel_frames(result)} == {None}


def perf_record_in_kernel(command="dd if=/dev/zero of=/dev/null bs=1M count=300"):
    options = "record -q -N -B --no-bpf-event -e cpu-clock -F 499 -g -o perf.data -- sh -c"
    execute("perf", *options.split(), command, env={"HOME": os.getcwd()})


def replay(cache):
    return tool("script", "-i", "perf.data", env={"BPFTRACE_LITE_CACHE": cache})


def test_a_replay_keeps_the_kernels_symbols_and_trusts_only_its_own_copy():
    perf_record_in_kernel()
    plain = replay("").stdout
    name = re.search(rf" (\w+)\+0x\w+ \({re.escape(KERNEL_DSO)}", plain)[1].encode()
    assert replay("cache").stdout == plain
    (entry,) = pathlib.Path("cache").iterdir()
    assert entry.stat().st_mode & 0o777 == 0o600
    whole = entry.read_bytes()

    def is_used():
        """An entry that is not used is replaced."""
        with entry.open() as before:
            assert replay("cache").stdout == plain
            return os.fstat(before.fileno()).st_nlink == 1

    assert is_used()
    for damaged in whole.replace(name, name.swapcase()), whole[:-1], b"":
        entry.write_bytes(damaged)
        assert not is_used()
    entry.chmod(0o666)
    assert not is_used()


@pytest.mark.guest("6.1")
def test_the_kept_symbols_follow_modules_and_kptr_restrict():
    perf_record_in_kernel("dd if=/dev/zero of=/dev/null bs=1M count=30")
    replay("cache")
    execute("modprobe", "brd", "rd_nr=1", "rd_size=16384")
    setting = pathlib.Path("/proc/sys/kernel/kptr_restrict")
    before = setting.read_text()
    try:
        perf_record_in_kernel("dd if=/dev/zero of=/dev/ram0 bs=1M count=16 oflag=direct")
        first = replay("cache").stdout
        assert " brd_submit_bio+" in first and replay("cache").stdout == first
        setting.write_text("2")
        assert "brd_submit_bio" not in (hidden := replay("cache")).stdout
        assert "vfs_write" not in hidden.stdout and "kptr_restrict" in hidden.stderr
    finally:
        setting.write_text(before)
        execute("rmmod", "brd")
