"""Which of a plain script's maps are results."""

from pathlib import Path

import pytest
from support import script, tool, tool_json, workload


@pytest.mark.guest("6.1")
def test_maps_are_judged_by_use_and_none_is_left_out_in_silence():
    Path("input").write_text("8 30 1 3\n8 50 2 2\n8 40 3 1\n")
    thrice = "$0 input 1; $0 input 2"
    result = tool_json("run", script("plain_uses"), "--", "sh", "-c", thrice, workload("feed"))
    maps = {}
    for record in result.records("map"):
        maps.setdefault(record["name"], {})[record["key"]] = record["value"]
    assert set(maps) == {"restarts", "job_starts_total", "cpu_temp", "heap", "start_max", "tmp_total"}
    assert maps["restarts"] == {1: 9, 2: 6, 3: 3} and maps["start_max"] == {None: 50}
    assert maps["heap"] == {0: {"calls": 18, "largest": 50, "last_value": 40}}
    (scratch,) = (line for line in result.stderr.splitlines() if "its scratch space" in line)
    assert set(scratch.rpartition(": ")[2].split(", ")) == {"totals", "counts", "members", "previous"}
    assert "neither hashes nor arrays: backlog" in result.stderr and "trace_pipe" in result.stderr

    assert maps["cpu_temp"] == {1: 30, 2: 50}
    assert result.summary["causes"]["map_full"] == 3 and "--map-size" in result.stderr


def test_a_script_with_the_header_names_the_plain_maps_that_it_does_not_print():
    assert "(see --print-map): paths" in tool("run", script("plain_stacks"), "--", "true").stderr
