"""USDT probes: their operands, semaphores and names."""

import pytest
from support import ARM64, ROOT, execute, script, tool, tool_json, workload

CALLS = 10
SOURCE = ROOT / "tests/live/user_probes/workloads/operands.c"

# The first two arguments of each probe of operands.c, in the order in which they fire.
EXPECTED = ["4242 0", "-6 5", "13 -77", "-31 33", "13 14", "12 -6", "-5 65000", "-9 200", "4660 -5", "18 4660", "-3 0"]


def run(program, *aims):
    return tool_json("run", script("usdt_arguments"), *(f"--attach={aim}" for aim in aims), "--", program)


@pytest.mark.host_and_guest("6.1", "6.12", "arm64")
def test_every_operand_is_read():
    result = run(workload("operands"), "two=:forms:[!v]*")
    assert result.prints == EXPECTED
    assert "reads as 0" not in result.stderr


@pytest.mark.skipif(ARM64, reason="these are x86's flags")
@pytest.mark.parametrize(
    "build",
    [
        "gcc -O0",
        "gcc -O2 -no-pie -fno-pie",
        "gcc -O2 -fPIC",
        "gcc -O2 -m32",
        "gcc -O2 -m32 -no-pie -fno-pie",
        "clang -O0",
        "clang -O2",
        "clang -O2 -m32",
    ],
)
def test_the_operands_of_other_builds(build):
    # sys/sdt.h suits both word sizes, but is installed for one.
    execute(*build.split(), "-idirafter", "/usr/include/x86_64-linux-gnu", SOURCE, "-o", "program")
    assert run("./program", "two=:forms:[!v]*").prints == EXPECTED


def test_each_probe_alone_and_two_programs_in_one_map():
    result = run(workload("operands"), "two=:element", "first=:forms:member")
    assert result.prints == ["0 -6", "13 14"]


def test_a_double_comes_as_its_bits():
    assert run(workload("operands"), "last=:beside_double").prints == ["3 0 3ff8000000000000 0"]


@pytest.mark.host_and_guest("arm64")
def test_an_unreadable_argument_is_named_and_spares_the_others():
    result = run(workload("operands"), "two=:vector")
    assert result.prints == ["0 7"]
    assert "arg0 of forms:vector reads as 0" in result.stderr
    assert run(workload("operands"), "first=:vector").prints == ["-22 0"]
    listed = tool("list", "-v", f"usdt/{workload('operands')}:vector").lines
    assert listed[1].startswith("    f64 arg0 (unreadable") and listed[2] == "    s32 arg1"


@pytest.mark.skipif(ARM64, reason="operands name no variables there")
def test_a_variable_that_stripping_took_is_named():
    execute("gcc", "-O2", "-s", SOURCE, "-o", "stripped")
    result = run("./stripped", "first=:global")
    assert result.prints == ["-22 0"]
    assert "total(%rip)" in result.stderr


@pytest.mark.host_and_guest("6.1")
def test_the_semaphore_is_raised_in_children_too():
    aimed = "--attach=usdt=:probed:guarded"
    result = tool_json("run", script("any_hook"), aimed, "--", workload("probed"), "fork", "usdt")
    assert result.prints == [f"{-i} {2**40}" for i in range(CALLS)] * 2


def test_a_misspelt_probe():
    result = tool("run", script("any_hook"), "--attach=usdt=:probed:garded", "--", workload("probed"), status=1)
    assert "did you mean probed:guarded" in result.stderr


def test_a_plain_script_prints_its_own_results_and_not_libbpfs_map():
    output = tool("run", script("plain_usdt"), "--", workload("operands")).stdout
    assert "total: 27" in output and "__bpf_usdt" not in output
