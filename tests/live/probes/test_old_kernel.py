"""A kernel older than Linux 6.1: what works there, and one short refusal for the rest."""

import pytest
from support import execute, script, tool, tool_json

pytestmark = pytest.mark.guest("5.10")

TOO_OLD = "this kernel is too old: Linux 6.1 or later is needed"


@pytest.fixture(autouse=True)
def kernel_never_warns():
    yield
    assert "WARNING: CPU" not in execute("dmesg").stdout


def assert_refused(*arguments):
    result = tool(*arguments, "--", "echo", "ran", status=1)
    errors = [line for line in result.stderr.splitlines() if "error:" in line]
    assert len(errors) == 1 and errors[0].endswith(TOO_OLD)
    assert "verifier" not in result.stderr and "ran" not in result.stdout


@pytest.mark.parametrize("name, program", [
    ("plain_maps", "raw_tp"), ("plain_maps", "fentry"), ("plain_maps", "sample"),
    ("plain_maps_on_demand", "tp_btf"),
])
def test_plain_scripts_run_where_the_kernel_can(name, program):
    assert "seen[1]: 7" in tool("run", script(name), "--only", program, "-a", "--", "true").stdout


def test_tracepoints_are_sampled():
    result = tool_json("run", "-e", "sched:sched_process_exit", "-g", "--", "true")
    assert result.one("event", "sched:sched_process_exit")["stack"]


@pytest.mark.parametrize("name, program", [
    ("plain_maps", "tracepoint"), ("plain_maps", "kprobe"), ("plain_maps", "uprobe"),
    ("plain_maps_on_demand", "raw_tp"),
])
def test_other_plain_scripts_are_refused(name, program):
    assert_refused("run", script(name), "--only", program)


@pytest.mark.parametrize("command", [("latency", "vfs_read"), ("profile",), ("run", "--off-cpu")])
def test_built_in_programs_are_refused(command):
    assert_refused(*command)


def test_off_cpu_is_refused_before_anything_loads():
    result = tool("run", "--off-cpu", "-v", "--", "true", status=1)
    assert result.stderr.startswith(f"bpftrace-lite: error: --off-cpu: {TOO_OLD}\n")


def test_the_header_is_refused():
    assert_refused("run", script("own_calls"))


def test_check_says_the_same():
    lines = tool("check", env={"CLANG": "none"}, status=1).lines
    rows = {line[:20].strip(): line[20:].split(maxsplit=1) for line in lines}
    for name in ("Linux 6.1 features", "tracepoints", "kprobes", "uprobes and USDT"):
        assert rows[name] == ["no", TOO_OLD]
    assert rows["raw tracepoints"] == rows["fentry and fexit"] == ["yes"]
