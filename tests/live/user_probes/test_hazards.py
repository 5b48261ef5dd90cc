"""x86 code in which a breakpoint would harm the program, or lose its calls."""

import pytest
from support import ARM64, Process, script, tool, tool_json, workload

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


def test_a_call_with_a_frame_pointer_ends_at_its_stack_protector():
    result = latency("framed_by_*")
    assert result.stdout.count(f"count {ROUNDS},") == 2 and " 0 lost" in result.stderr
    assert "0 returns of frames are probed" in result.stderr


def test_the_traps_that_a_tail_call_costs_other_callers_are_reported():
    assert latency("ends_in_shared", 2000).stderr.count("other calls have hit") == 1
    assert "other calls" not in latency("ends_in_shared").stderr


def test_shared_tails_can_be_skipped():
    result = tool_json("latency", ":ends_*", "--skip-shared-tails", "--", workload("hazards"))
    assert {row["key"]: row["count"] for row in result.records("hist")} == {"ends_alone": ROUNDS, "ends_in_match": ROUNDS}
    named = result.stderr.split("others call too: ")[1].splitlines()[0]
    assert set(named.split(", ")) == {"ends_in_shared", "ends_in_loop", "ends_either_way", "ends_with_it", "ends_by_detour"}
    assert "return of shared is clear" in result.stderr and not result.summary["unfinished"]


def test_skipping_every_match_is_refused():
    assert "leaves nothing" in tool("latency", ":ends_in_sh*", "--skip-shared-tails", "--", workload("hazards"), status=1).stderr


def test_unsafe_puts_no_breakpoint_in_a_shared_tail():
    result = tool("latency", ":ends_in_sh*", "--unsafe", "--", workload("hazards"))
    assert f"count {ROUNDS}," in result.stdout and "return of shared is clear" in result.stderr


def test_an_entry_probe_on_a_loop_needs_no_breakpoint_in_its_tail_call():
    result = tool_json("run", script("returns_by_number"), "--only", "enter", "--attach", "enter=:ends_in_loop", "--", workload("hazards"))
    assert [(row["key"], row["value"]) for row in result.records("count", "entries")] == [(3, ROUNDS)]
    assert "return of shared is clear" in result.stderr


@pytest.mark.parametrize("functions, way_out", [(":ends_in_shared", "its caller"), (":ends_*", "--skip-shared-tails")])
def test_the_run_ends_when_a_tail_call_slows_a_running_process(functions, way_out):
    target = Process(workload("hazards"), -1)
    assert way_out in tool("latency", functions, "-p", target.pid, status=1).stderr.split("ended the run")[1]
