"""Scrapes of --listen during a flood."""

import concurrent.futures
import http.client
import pathlib
import re
import time

from measure import LSEEK, OUTPUT, TOOL, Flood, Report, Tracer, require
from stalls import lost_events

SERIES = 10_000
CALLS = 1_280_000
INTERVAL_SECONDS = 0.2
FORMATS = {
    "text": "text/plain",
    "protobuf": "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited",
}


def scrape_ms(port: int, accepted: str) -> float:
    """It first waits for new figures, since the tool keeps the encoded form of the old ones."""
    time.sleep(INTERVAL_SECONDS * 1.5)
    start = time.monotonic()
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/metrics", headers={"Accept": accepted})
    body = connection.getresponse().read()
    elapsed = time.monotonic() - start
    require(body.count(b'{key="' if accepted == FORMATS["text"] else b"\x03key") == SERIES, "series are missing")
    return elapsed * 1e3


def scraping(report: Report) -> None:
    times: dict[str, list[float]] = {name: [] for name in FORMATS}
    with Flood() as flood, concurrent.futures.ThreadPoolExecutor() as pool:
        tracer = Tracer([TOOL, "run", LSEEK, "--only", "keyed", "--set", f"keys={SERIES}", "--listen", ":0",
                         "--interval", f"{INTERVAL_SECONDS}s", "-p", flood.pid], idle_ns=20e6)
        try:
            port = int(re.findall(r"serving \S+:(\d+)", pathlib.Path("stderr").read_text())[0])
            flood.call(1, CALLS)
            for _ in range(report.rounds):
                for name, accepted in FORMATS.items():
                    flooding = pool.submit(flood.call, 1, CALLS)
                    times[name].append(scrape_ms(port, accepted))
                    flooding.result()
        finally:
            usage = tracer.stop()
    OUTPUT.unlink()
    for name, values in times.items():
        report.bound(f"A scrape of {SERIES:,} series during a flood, as {name}", "ms", values, 100)
    lost = lost_events(usage, CALLS * (1 + len(FORMATS) * report.rounds))
    report.row(["Events lost meanwhile", f"{lost:,}", "", "", "none"], not lost)
