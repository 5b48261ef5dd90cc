"""x86 code in which a breakpoint would harm the program, or lose its calls."""

import pytest
from support import ARM64, script, tool, workload

pytestmark = pytest.mark.skipif(ARM64, reason="the code is x86's")

ROUNDS = 20


def latency(function, *arguments, status=0):
    return tool("latency", f":{function}", "--", workload("hazards"), *arguments, status=status)


@pytest.mark.parametrize("place", ["saves_flags", "calls_kernel+5", "copies"])
def test_an_instruction_that_cannot_be_stepped_is_refused(place):
    arguments = [script("returns_by_number"), "--only", "enter", "--attach", f"enter=uprobe/:{place}"]
    assert "cannot run its instruction" in tool("run", *arguments, "--", workload("hazards"), status=1).stderr


def test_data_after_a_call_is_not_taken_for_code():
    assert "calls a part of itself" in latency("calls_over_data", status=1).stderr


def test_a_probe_does_not_move_onto_a_call_where_there_may_be_a_shadow_stack():
    assert "calls_first is probed" in latency("calls_first").stderr


def test_a_call_counts_if_its_return_address_is_not_paged_in():
    result = latency("unmaps_stack")
    assert f"count {ROUNDS}," in result.stdout and " 0 lost" in result.stderr


def test_the_traps_that_a_tail_call_costs_other_callers_are_reported():
    assert latency("ends_in_shared", 2000).stderr.count("other calls have hit") == 1
    assert "other calls" not in latency("ends_in_shared").stderr
