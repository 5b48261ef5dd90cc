"""Our metrics in a Prometheus server, and under promtool. All of it is on loopback."""

import json
import math
import os
import pathlib
import random
import socket
import urllib.parse
import urllib.request

import pytest
from scraping import Served, fed_by_stdin
from support import Process, end_processes, execute, script, wait_until

PROGRAMS = pathlib.Path(os.environ["PROMETHEUS"])
QUICKLY = "--interval", "100ms"
QUANTILES = 0.5, 0.9, 0.99, 0.999
TEXT = b'a"\\\n\xff'


class Prometheus:
    """With `native` it asks for protobuf, and else for text."""

    def __init__(self, folder, targets, native):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = "127.0.0.1:%d" % free.getsockname()[1]
        job = {"job_name": "tools", "static_configs": [{"targets": [target.address for target in targets]}]}
        (folder / "config").write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
        Process(PROGRAMS / "prometheus", f"--config.file={folder}/config", f"--storage.tsdb.path={folder}/data",
                f"--web.listen-address={self.address}", *["--enable-feature=native-histograms"] * native, cwd=folder)

    def query(self, expression):
        url = f"http://{self.address}/api/v1/query?query={urllib.parse.quote(expression)}"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
                return json.load(response)["data"]["result"]
        except OSError:
            return []

    def number(self, expression):
        found = self.query(expression)
        return float(found[0]["value"][1]) if len(found) == 1 else None


def latencies(seed, median):
    generator = random.Random(seed)
    return [int(generator.lognormvariate(math.log(median), 1.5)) for _ in range(5000)]


# One machine is a hundred times slower, so the two have few buckets in common.
LATENCIES = latencies(1, 50_000), latencies(2, 5_000_000)
EVERY = sorted(LATENCIES[0] + LATENCIES[1])


@pytest.fixture(scope="module")
def tools():
    served = [Served("run", script("aggregate_kinds"), *QUICKLY, *fed_by_stdin()) for _ in LATENCIES]
    for each, values in zip(served, LATENCIES):
        each.feed((1, -300), (1, 0), (1, 7), (5, -2, 1), (5, 9, 1), (3, 100, 4), *((2, value) for value in values))
        each.scrape_when("bpftrace_hits_total", len(values))
    awkward = Served("run", script("awkward_metrics"), "--max-series", 1, *QUICKLY, *fed_by_stdin())
    awkward.feed((0, int.from_bytes(TEXT, "little")))
    awkward.scrape_when("bpftrace_texts_total", 1)
    awkward.feed((0, 65), (1, 5), *((2, 1, key) for key in range(3)))
    awkward.scrape_when("bpftrace_lite_lost_total", 1)
    plain = Served("run", script("plain_results"), "--set", "wanted_value=77", *QUICKLY, *fed_by_stdin())
    plain.feed((9, 77, 3, 2))
    plain.scrape_when("bpftrace_seen", 2)
    yield [*served, awkward, plain]
    end_processes()


@pytest.fixture(scope="module")
def servers(tools, tmp_path_factory):
    both = {way: Prometheus(tmp_path_factory.mktemp(way), tools, way == "protobuf") for way in ("text", "protobuf")}
    for server in both.values():
        wait_until(lambda: server.number("sum(up)") == len(tools), timeout=120)
    return both


def truth(quantile):
    return EVERY[math.ceil(quantile * len(EVERY)) - 1] / 1e9


@pytest.mark.parametrize("way", ["text", "protobuf"])
def test_one_query_adds_up_both_tools(servers, way):
    expected = {
        "sum(bpftrace_hits_total)": len(EVERY),
        'sum(bpftrace_total_value{key="1"})': 14,
        "min(bpftrace_figures_min)": -2,
        "sum(bpftrace_average_sum) / sum(bpftrace_average_count)": 3.5,
        "bpftrace_seen": 2,
        'bpftrace_spreads_bucket{le=~"15(.0)?"} - on() bpftrace_spreads_bucket{le=~"7(.0)?"}': 2,
        'bpftrace_spreads_bucket{le="+Inf"}': 2,
        'bpftrace_texts_total{overflow="true"}': 1,
        'sum(bpftrace_lite_lost_total{unit="updates"})': 1,
    }
    assert {query: servers[way].number(query) for query in expected} == expected
    assert [found["metric"]["key"] for found in servers[way].query('bpftrace_texts_total{key!=""}')] == ['a"\\\\n\\xff']


@pytest.mark.parametrize("quantile", QUANTILES)
def test_a_native_histogram_gives_percentiles_within_4_percent(servers, quantile):
    found = servers["protobuf"].number(f"histogram_quantile({quantile}, sum(bpftrace_wait_seconds))")
    assert found == pytest.approx(truth(quantile), rel=0.04)


def test_a_native_histogram_has_its_count_sum_and_both_signs(servers):
    number = servers["protobuf"].number
    assert number("histogram_count(sum(bpftrace_wait_seconds))") == len(EVERY)
    assert number("histogram_sum(sum(bpftrace_wait_seconds))") == pytest.approx(sum(EVERY) / 1e9, rel=1e-12)
    thirds = [number(f"histogram_quantile({quantile}, sum(bpftrace_bio))") for quantile in (0.2, 0.5, 0.8)]
    assert thirds == pytest.approx([-300, 0, 7], rel=0.04)
    assert number("histogram_count(sum(bpftrace_small))") == 0


def test_a_classic_histogram_gives_the_right_power_of_two(servers):
    found = servers["text"].number("histogram_quantile(0.99, sum by (le) (bpftrace_wait_seconds_bucket))")
    assert int(math.log2(found * 1e9)) == int(math.log2(truth(0.99) * 1e9))


def test_promtool_has_no_complaint(tools, tmp_path):
    for served in tools:
        (tmp_path / "scraped").write_text(served.scrape().text)
        with (tmp_path / "scraped").open() as scraped:
            result = execute(PROGRAMS / "promtool", "check", "metrics", stdin=scraped)
        assert not result.stdout + result.stderr
