"""Each verifier accepts what this build's clang made of the examples and the built-in programs.

`make test-release` brings the other versions of clang.
"""

import re

import pytest
from support import EXAMPLES, example, tool, workload

pytestmark = pytest.mark.guest("6.1", "6.12", "7.2", "arm64")


def loaded_programs(command, *arguments, **options):
    """Traces a short workload. --cost names the programs that the kernel took."""
    result = tool(command, "--cost", *arguments, "--", workload("chores"), "nap", 1, **options)
    return re.findall(r"cost of (\S+): \d+ runs", result.stderr)


@pytest.mark.guest("6.1", "7.2", "arm64")
def test_every_example():
    """In one run, since each would spend most of its time on the start and the end. arm64 has 6.12."""
    examples = [example(name) for name in EXAMPLES if name != "cycles_per_call"]
    assert len(loaded_programs("run", *examples, timeout=120)) >= len(examples)


@pytest.mark.guest("arm64")
def test_the_example_that_needs_a_pmu():
    assert loaded_programs("run", example("cycles_per_call"))


@pytest.mark.parametrize(
    "command",
    [
        "latency vfs_read --probe-with kprobe --threshold 0",
        "latency vfs_read --per comm --slowest 1 --off-cpu",
        "latency syscall:read --per process",
        "latency libc:read",
        "latency vfs_read..libc:write --abandon-on syscall:close --threshold 0",
        "latency syscall:read..read --per process --slowest 1",
        "profile",
    ],
)
def test_built_in(command):
    assert loaded_programs(*command.split())
