"""A recording keeps the user names that it uses."""

import os
import pathlib
import shutil

import perf_data
import pytest
from support import example, execute, tool, tool_json, workload

SAMPLED = ["-e", "cpu-clock", "-F", "999"]


@pytest.fixture
def elsewhere():
    """Options for a reader that finds no file at all."""
    os.mkdir("empty")
    return "-i", "perf.data", "--symfs", "empty"


@pytest.mark.host_and_guest("arm64")
@pytest.mark.parametrize("stacks", [[], ["-g"]])
def test_samples_print_the_same_without_any_file(elsewhere, stacks):
    command = "sh", "-c", f"{workload('chain')} 40 {workload('numbered')} 3 2000000"
    live = tool("run", *SAMPLED, *stacks, "--record", "perf.data", "--", *command)
    replay = tool("script", *elsewhere)
    assert " leaf+0x" in live.stdout and " spin+0x" in live.stdout
    assert replay.stdout == live.stdout
    assert "missing" not in replay.stderr
    perf_data.forget_user_names()
    assert " leaf+0x" not in tool("script", *elsewhere).stdout


def test_stacks_counted_in_the_kernel_too(elsewhere):
    command = "sh", "-c", f"{workload('chain')} 1; {workload('chain')} 1"
    options = example("page_faults"), "--record", "perf.data", "--format", "folded"
    live = tool("run", *options, "--", *command).stdout
    assert "dl_main" in live
    assert tool("script", *elsewhere, "--format", "folded").stdout == live


def test_the_vdso_of_another_kernel(elsewhere):
    loop = "import time\nend = time.process_time() + 0.1\nwhile time.process_time() < end: [time.time() for _ in range(1000)]"
    tool("record", "-e", "cpu-clock", "-F", 4999, "-g", "--", "python3", "-c", loop)
    path, release = pathlib.Path("perf.data"), os.uname().release.encode()
    path.write_bytes(path.read_bytes().replace(release, b"9" * len(release)))

    def names():
        samples = tool_json("script", *elsewhere).records("sample")
        return {f["sym"] for sample in samples for f in sample["stack"] if f["dso"] == "[vdso]"}

    assert names() & {"__vdso_clock_gettime", "__kernel_clock_gettime"}
    perf_data.forget_user_names()
    assert names() == {None}


def test_only_lines_miss_the_file_and_perf_sees_nothing_odd():
    path = pathlib.Path(shutil.copy(workload("chain"), "chain")).resolve()
    tool("record", *SAMPLED, "-g", "--", path, 40)
    theirs = execute("perf", "script", "--no-inline", "-i", "perf.data")
    assert " leaf+0x" in theirs.stdout and not theirs.stderr
    path.unlink()
    replay = tool("script", "-i", "perf.data", "-F", "+srcline")
    assert " leaf+0x" in replay.stdout
    assert replay.stderr.count(f"{path} is missing, so its frames have names, but no lines") == 1


def test_a_debug_file_that_comes_later_adds_its_names():
    path = pathlib.Path("chain").resolve()
    execute("objcopy", "--strip-all", workload("chain"), path)
    tool("record", *SAMPLED, "--", path, 40)
    assert " leaf+0x" not in tool("script", "-i", "perf.data").stdout
    shutil.copy(workload("chain"), path)
    assert " leaf+0x" in tool("script", "-i", "perf.data").stdout
