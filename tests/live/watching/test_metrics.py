"""What --listen and --format prometheus make of each aggregate. tests/prometheus has the real readers."""

import os
import pathlib
import re
import time

import pytest
from scraping import Metrics, Served, fed_by_stdin, lines_for
from support import script, start, tool, tool_json, wait_until, workload

QUICKLY = "--interval", "20ms"


def metrics_of(*arguments, fed):
    process = start("run", "--format", "prometheus", *arguments, *fed_by_stdin())
    process.send(lines_for(*fed))
    return Metrics(process.wait().stdout)


def as_number(text):
    return int.from_bytes(text, "little")


@pytest.mark.host_and_guest("6.1", "arm64")
def test_scrapes_are_cumulative_and_in_base_units():
    served = Served("run", script("aggregate_kinds"), *QUICKLY, *fed_by_stdin())
    assert served.scrape().series["bpftrace_lite_lost_total"][frozenset({("unit", "events")})] == 0
    served.feed((2, 1023, 0, 3))
    served.scrape_when("bpftrace_hits_total", 3)
    served.feed((2, 1024), (2, 10**12))
    metrics = served.scrape_when("bpftrace_hits_total", 5)
    buckets = metrics.by("le", "bpftrace_wait_seconds_bucket")
    assert [buckets[le] for le in ("0.000000511", "0.000001023", "0.000002047", "137.438953471", "+Inf")] == [0, 3, 4, 4, 5]
    assert metrics.sum("bpftrace_wait_seconds_sum") == 1000.000004093 and metrics.sum("bpftrace_wait_seconds_count") == 5
    assert metrics.by("le", "bpftrace_coarse_seconds_bucket") == {
        "-0.000001": 0, "0.249999": 4, "0.499999": 4, "0.749999": 4, "0.999999": 4, "+Inf": 5}
    assert abs(metrics.sum("bpftrace_lite_read_timestamp_seconds") - time.time()) < 600
    assert served.process.wait().stdout == ""


def test_each_kind_has_its_type():
    metrics = metrics_of(script("aggregate_kinds"), fed=[(5, 10, 7), (5, -4, 7), (5, 1, 8), (3, 4096, 2), (3, 1, 3)])
    expected = {
        "total_value": ("gauge", {"7": 6, "8": 1}),
        "least": ("gauge", {"7": -4, "8": 1}),
        "most": ("gauge", {"7": 10, "8": 1}),
        "average_sum": ("summary", {"7": 6, "8": 1}),
        "figures_count": ("summary", {"7": 2, "8": 1}),
        "figures_min": ("gauge", {"7": -4, "8": 1}),
        "figures_max": ("gauge", {"7": 10, "8": 1}),
        "size_bytes_sum": ("histogram", {"2": 4096, "3": 1}),
        "hits_total": ("counter", {None: 0}),
    }
    for name, wanted in expected.items():
        name = "bpftrace_" + name
        assert (metrics.types[re.sub("_sum$|_count$", "", name)], metrics.by("key", name)) == wanted
    # Else they could not be added up.
    bounds = [{dict(pairs)["le"] for pairs in metrics.series["bpftrace_size_bytes_bucket"] if ("key", key) in pairs} for key in "23"]
    assert bounds[0] == bounds[1]


def test_traced_text_stays_text_and_names_do_not_clash():
    texts = [b'a"} 1\n#', b"\\", b"\x1b[2J\xff", "é".encode(), b"\n", b"\\n"]
    metrics = metrics_of(script("awkward_metrics"), fed=[*((0, as_number(text)) for text in texts), (1, 5)])
    assert metrics.by("key", "bpftrace_texts_total") == {'a"} 1\\n#': 1, "\\": 1, "\\x1b[2J\\xff": 1, "é": 1, "\\n": 2}
    assert metrics.sum("bpftrace_clashes_total", le_="1", overflow_="2", outer_inner_name="3") == 1
    assert {metrics.sum("bpftrace_read_seconds_sum"), metrics.sum("bpftrace_read_2_seconds_sum")} == {5e-6, 5e-3}
    assert metrics.types["bpftrace_sent_bytes_total"] == "counter" and metrics.sum("bpftrace_queue_count_value") == 5


def test_a_stack_is_labelled_by_its_innermost_function():
    metrics = metrics_of(script("aggregate_keys"), fed=[(2, 0, 1), (2, 0, 5), (1, 0, -9)])
    assert metrics.by("function", "bpftrace_paths_total") == {"syscall": 2}
    assert metrics.sum("bpftrace_pairs_total", comm="feed", number="-9") == 1


def test_the_maps_of_a_plain_script():
    metrics = metrics_of(script("plain_results"), "--set", "wanted_value=77", fed=[(9, 77, 3, 2), (9, 77, 7)])
    assert metrics.by("le", "bpftrace_spreads_bucket") == {"1": 0, "3": 0, "7": 0, "15": 2, "31": 2, "63": 2, "127": 2, "+Inf": 3}
    assert metrics.sum("bpftrace_spreads_count", key="1", comm="feed") == 3 and "bpftrace_spreads_sum" not in metrics.series
    assert [metrics.sum(f"bpftrace_{name}") for name in ("per_cpu_calls", "per_cpu_bytes", "seen")] == [3, 13, 3]
    assert metrics.types["bpftrace_seen"] == "untyped"


def test_keys_past_the_bound_are_added_up_and_counted():
    served = Served("run", script("aggregate_keys"), "--max-series", 10, *QUICKLY, *fed_by_stdin())
    served.feed(*((0, 0, key) for key in range(10)))
    served.scrape_when("bpftrace_numbers_total", 10)
    served.feed(*((0, 0, key, 2) for key in range(100)))
    metrics = served.scrape_when("bpftrace_numbers_total", 210)
    assert metrics.by("key", "bpftrace_numbers_total") == {**{str(key): 3 for key in range(10)}, None: 180}
    assert metrics.sum("bpftrace_numbers_total", overflow="true") == 180
    assert metrics.sum("bpftrace_lite_overflow_updates_total", aggregate="numbers") == 180
    assert served.process.wait().stderr.count("numbers has more than 10 keys") == 1


def test_losses_show_while_the_run_goes_on_and_count_once():
    served = Served("run", script("awkward_metrics"), "--print-map", "tiny", *QUICKLY, *fed_by_stdin())
    for round in 1, 2:
        served.feed(*((2, 9, key) for key in range(5)))
        metrics = served.scrape_when("bpftrace_lite_lost_by_cause_total", 3 * round, cause="map_full", subject="a plain map")
        assert metrics.sum("bpftrace_lite_lost_total", unit="updates") == 3 * round
    assert metrics.by("key", "bpftrace_tiny") == {"0": 9, "1": 9}
    served.feed((3, 0, 0), (3, 0, 1), (4, 42))
    wait_until(lambda: "bpftrace_tiny" not in served.scrape().series)
    result = served.process.wait()
    assert "\n  6 updates of a plain map" in result.stderr and "told 42" in result.stdout


@pytest.mark.host_and_guest("6.1")
@pytest.mark.parametrize("options", [(), ("--label", "arg1")], ids=["bare", "labelled"])
def test_spans_without_an_end_show_while_the_run_goes_on(options):
    """One starts again, one is abandoned, one's thread exits, and the last is only unfinished."""
    steps = "+first +again - +failed fail thread +exits +running hang".split()
    served = Served("latency", ":shop:order__start..order__done", "--abandon-on", "failure", *options,
                    *("--threshold", "1h") * bool(options), *QUICKLY, "--", workload("passages"), "times", *steps)
    served.scrape_when("bpftrace_lite_lost_by_cause_total", 3, cause="no_end")
    result = served.process.stop()
    assert "1 unfinished" in result.stderr and "\n  3 spans of" in result.stderr and not result.stdout


def test_a_full_lru_hash_shows_while_the_run_goes_on():
    served = Served("run", script("awkward_metrics"), "--print-map", "recent", *QUICKLY, *fed_by_stdin())
    assert not served.scrape().sum("bpftrace_lite_uncountable", cause="map_full")
    served.feed(*((5, 1, key) for key in range(1000)))
    served.scrape_when("bpftrace_lite_uncountable", 1, cause="map_full")
    assert served.process.wait().stderr.count("the map recent is full") == 1


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs 32-bit x86")
def test_a_run_without_scripts_shows_what_it_cannot_count():
    served = Served("run", "-e", "syscalls:sys_enter_lseek", "--", workload("seeker--gcc-m32"), "wait")
    served.scrape_when("bpftrace_lite_uncountable", 1, cause="32_bit")


def test_a_key_of_a_plain_map_keeps_its_place_when_another_overtakes_it():
    served = Served("run", script("awkward_metrics"), "--print-map", "tiny", "--max-series", 1, *QUICKLY, *fed_by_stdin())
    served.feed((2, 5, 0))
    served.scrape_when("bpftrace_tiny", 5)
    served.feed((2, 9, 1))
    assert served.scrape_when("bpftrace_tiny", 14).by("key", "bpftrace_tiny") == {"0": 5, None: 9}


def test_a_format_that_is_asked_for_is_printed_too():
    served = Served("run", script("aggregate_kinds"), "--format", "json", *QUICKLY, *fed_by_stdin())
    served.feed((2, 1, 0, 4))
    served.scrape_when("bpftrace_hits_total", 4)
    assert sum(record["value"] for record in served.process.wait().records("count", "hits")) == 4


def test_a_file_is_replaced_whole_and_keeps_its_mode():
    real = pathlib.Path("folder/real.prom")
    real.parent.mkdir()
    real.touch(0o640)
    os.symlink(real, "reads.prom")
    process = start("run", script("aggregate_kinds"), "--format", "prometheus", "-o", "reads.prom", *QUICKLY, *fed_by_stdin())
    process.send(lines_for((2, 1, 0, 3)))
    wait_until(lambda: Metrics(real.read_text()).sum("bpftrace_hits_total") == 3)
    with real.open() as earlier:
        process.send(lines_for((2, 1)))
        process.wait()
        assert Metrics(earlier.read()).sum("bpftrace_hits_total") == 3
    metrics = Metrics(real.read_text())
    assert metrics.sum("bpftrace_hits_total") == 4
    assert all(("source", "reads") in pairs for series in metrics.series.values() for pairs in series)
    assert os.listdir("folder") == ["real.prom"] and os.path.islink("reads.prom") and real.stat().st_mode & 0o777 == 0o640


def test_a_recording_gives_its_totals_and_the_wall_clock_of_its_intervals():
    pathlib.Path("input").write_text(lines_for((2, 1, 0, 3)))
    before = time.time()
    tool("record", script("aggregate_kinds"), "--interval", "5ms", "--", "sh", "-c", "$0 input; sleep 0.02; $0 input", workload("feed"))
    assert Metrics(tool("script", "--format", "prometheus").stdout).sum("bpftrace_hits_total") == 6
    stamps = [record["wall_time"] for record in tool_json("script").records("count")]
    in_utc = [time.strftime("%FT%T", time.gmtime(second)) for second in (before - 1, time.time() + 1)]
    assert len(stamps) > 1 and all(in_utc[0] < stamp < in_utc[1] and re.search(r"\.\d{3}Z$", stamp) for stamp in stamps)
    headings = re.findall(r"^--- .* --- (.*)", tool("script", env={"TZ": "UTC"}).stdout, re.M)
    assert headings == [stamp.replace("T", " ").rstrip("Z") for stamp in stamps]
    assert re.findall(r"^--- .* --- (.*)", tool("script", env={"TZ": "EAST-3"}).stdout, re.M) != headings
