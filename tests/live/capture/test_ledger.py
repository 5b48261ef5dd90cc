"""Causes of loss that no other feature's tests provoke."""

import pytest
from seeking import seeker
from support import KERNEL, script, tool, tool_json


@pytest.mark.guest("6.1", "6.12")
def test_a_program_skipped_inside_another_is_counted_or_said_to_be_uncountable():
    result = tool_json("run", script("nested_probe"), "--", *seeker("calls", 40))
    assert (result.one("count", "outer")["value"], result.one("count", "inner")["value"]) == (40, 0)
    assert result.summary["causes"]["recursion"] == (40 if KERNEL >= (6, 7) else None)
    assert ("not countable here: recursion" in result.stderr) == (KERNEL < (6, 7))


@pytest.mark.guest("arm64")
def test_time_spent_waiting_for_a_counter_is_reported_and_replayed():
    def trace(count):
        events = ",".join(f"cycles/period={50_000_000 + n}/" for n in range(count))
        return tool_json("run", "-e", events, "--record", "out.data", "--", *seeker("spin", 400))

    assert trace(1).summary["causes"]["multiplexed"] == 0
    # The PMU has seven counters at most, so of fourteen events each waits at least half of the time.
    result = trace(14)
    assert result.summary["causes"]["multiplexed"] > 0.8 * 7 * 400e6
    assert {loss["unit"] for loss in result.records("lost")} >= {"nanoseconds"}
    assert tool("script", "-i", "out.data", "--format", "json").raw == result.raw
