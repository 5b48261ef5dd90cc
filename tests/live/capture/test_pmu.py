"""Hardware samples beside a script's data. Only the arm64 guest is sure to have a PMU."""

import pytest
from support import example, tool_json

pytestmark = pytest.mark.guest("arm64")

READS = 50
SIZE = 65521
READER = ["dd", "if=/dev/urandom", "of=/dev/null", f"bs={SIZE}", f"count={READS}", "status=none"]


def trace(*options):
    return tool_json("run", example("read_latency"), "--set", "min_us=0", *options, "--", *READER)


def test_cycles_share_a_timeline_with_a_kprobe_script():
    result = trace("-e", "cycles", "-c", 2_000_000, "-g")
    spans = [e for e in result.records("event", "slow_read") if e["fields"]["bytes"] == SIZE]
    samples = result.records("sample")
    assert len(spans) == READS
    assert result.one("hist", "read_ns")["count"] == len(result.records("event"))
    assert {(sample["name"], sample["period"]) for sample in samples} == {("cycles", 2_000_000)}
    assert [record["type"] for record in result.records()[:2]] == ["ksymbol"] * 2

    times = [record["time"] for record in result.records() if record["type"] in ("event", "sample")]
    assert sum(after < before for before, after in zip(times, times[1:])) <= result.summary["late"]

    # The two agree on the clock: what is sampled in the generator lies inside a read.
    generating = [s for s in samples if {"get_random_bytes_user", "vfs_read"} <= {f["sym"] for f in s["stack"]}]
    inside = [s for s in generating if any(0 <= span["time"] - s["time"] <= span["duration"] for span in spans)]
    # A span is stamped after its stack has been copied, which under emulation moves it past its first samples.
    assert len(inside) > len(generating) / 2, (len(inside), len(generating))
    assert generating[-1]["time"] <= spans[-1]["time"]
    assert result.summary["samples"] == len(samples)
    assert result.summary["lost_events"] == result.summary["lost_samples"] == 0


def test_a_frequency_alone_samples_cycles():
    result = trace("-F", 499)
    assert {sample["name"] for sample in result.records("sample")} == {"cycles"}
    assert "cpu-clock" not in result.stderr
