"""System calls and signals are shown by name."""

import pytest
from support import execute, script, tool, tool_json

KILLS = ["sh", "-c", "trap '' 10 35; kill -0 $$; kill -10 $$; kill -35 $$"]


@pytest.mark.host_and_guest("arm64")
def test_fields_keys_and_printf_have_names():
    result = tool_json("run", script("number_names"), "--field-format", "plain=signal", "--", *KILLS)
    assert result.fields("sent") == [
        {"call": "kill", "recent": "mseal", "unknown": -1, "signal": name, "plain": name}
        for name in (0, "SIGUSR1", "SIGRT_3")
    ]
    assert {row["key"] for row in result.records("count")} == {0, "SIGUSR1", "SIGRT_3"}
    assert result.prints == ["[kill  ] 0 0", "[kill  ] SIGUSR1 10", "[kill  ] SIGRT_3 35"]


def test_a_recording_carries_the_names():
    tool("record", script("number_names"), "-o", "perf.data", "--", *KILLS)
    for text in (tool("script", "-i", "perf.data").stdout, execute("perf", "script", "-i", "perf.data").stdout):
        assert "call=kill recent=mseal" in text and "[kill  ] SIGUSR1 10" in text
