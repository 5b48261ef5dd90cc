"""The server of --listen: what it refuses, its limits, and its profiles."""

import contextlib
import gzip
import pathlib
import re
import socket

import pytest
from go_pprof import Profile
from scraping import Served, fed_by_stdin
from support import TIMEOUT, Process, script, tool, wait_until, workload

QUICKLY = "--interval", "20ms"
PROFILE = "/debug/pprof/profile"
CONNECTIONS = 32


def counting(*options):
    return Served("run", script("aggregate_keys"), *QUICKLY, *options, *fed_by_stdin())


def connect(served, sent=b""):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    client.settimeout(TIMEOUT)
    client.connect(("127.0.0.1", served.port))
    client.sendall(sent)
    return client


def rest_of(client):
    data = b""
    with client, contextlib.suppress(ConnectionError):
        while part := client.recv(1 << 16):
            data += part
    return data


def profile_in(response):
    assert response.status == 200
    pathlib.Path("got.pb.gz").write_bytes(response.read())
    return Profile("got.pb.gz")


def test_it_listens_on_loopback_and_only_reads():
    served = Served("run", script("aggregate_kinds"), *fed_by_stdin())
    sockets = pathlib.Path(f"/proc/{served.process.pid}/net/tcp").read_text()
    assert re.findall(rf"(\w+):{served.port:04X} \w+:0000 0A", sockets) == ["0100007F"]
    assert [served.get("/metrics", method, body=b"x")[0] for method in ("POST", "PUT", "DELETE")] == [405] * 3
    assert served.get("/metrics", "HEAD") == (200, b"") and b"/metrics" in served.get("/")[1]
    assert served.get("/other")[0] == 404
    assert served.get(PROFILE) == (404, b"this run takes no stacks: start `profile`, or add -F 99 -g\n")

    result = tool("run", script("aggregate_kinds"), "--listen", served.port, "--", "touch", "ran", status=1)
    assert f"port {served.port} of 127.0.0.1: Address already in use" in result.stderr and not pathlib.Path("ran").exists()


@pytest.mark.parametrize("address", ["", "localhost", ":65536", "::1:9435", "[::1]", "[]:1", "http://localhost:9435"])
def test_a_bad_address_is_refused(address):
    assert "is not [HOST]:PORT" in tool("profile", "--listen", address, "--", "true", status=2).stderr


def test_broken_requests_are_refused():
    served = counting()
    for request in b"GET /metrics HTTP/1.1\r\nCookie: " + b"x" * 20000 + b"\r\n\r\n", b"\x16\x03\x01 \0 \r\n\r\n":
        assert b"200 OK" not in rest_of(connect(served, request))
    assert [served.get(f"{PROFILE}?seconds={text}")[0] for text in ("0", "301", "-1", "x")] == [400] * 4
    assert served.scrape().types


def test_slow_clients_hold_up_neither_tracing_nor_a_scrape_nor_the_end():
    served = counting()
    served.feed(*((0, 0, key) for key in range(3000)))
    served.scrape_when("bpftrace_numbers_total", 3000)
    unread = connect(served, b"GET /metrics HTTP/1.0\r\n\r\n")
    silent = [connect(served, b"GET /met") for _ in range(2 * CONNECTIONS)]
    served.feed((0, 0, 1, 500))
    served.scrape_when("bpftrace_numbers_total", 3500)
    assert rest_of(silent[0]) == b""
    assert ", 0 lost" in served.process.wait().stderr
    for client in unread, *silent:
        client.close()


def test_a_request_that_never_ends_is_dropped():
    with connect(counting(), b"GET /metrics HTTP/1.1\r\n") as client:
        def is_dropped():
            try:
                client.send(b"x")
            except ConnectionError:
                return True

        wait_until(is_dropped)


def await_orders(served, count):
    """Four are gathered at once, so it fills the other places and waits for a refusal."""
    fillers = [served.ask(f"{PROFILE}?seconds=300") for _ in range(4 - count)]
    served.scrape()
    assert served.get(f"{PROFILE}?seconds=1")[0] == 503
    for _ in range(2):
        served.scrape_when("bpftrace_lite_read_timestamp_seconds", served.scrape().sum("bpftrace_lite_read_timestamp_seconds") + 0.01)
    return fillers


@pytest.mark.parametrize("name, channel, options", [("aggregate_keys", 2, ()), ("plain_stacks", 0, ("--print-map", "paths"))])
def test_a_profile_has_what_came_after_its_request_until_the_run_ends(name, channel, options):
    served = Served("run", script(name), *options, *QUICKLY, *fed_by_stdin())
    metric = "bpftrace_paths" + "_total" * (name == "aggregate_keys")
    served.feed((channel, 0, 1, 100))
    served.scrape_when(metric, 100)
    asked = served.ask(f"{PROFILE}?seconds=300")
    fillers = await_orders(served, 1)
    served.feed((channel, 0, 1, 3), (channel, 0, 2, 4))
    served.process.wait()
    profile = profile_in(asked.getresponse())
    assert sorted(sample.values["paths"] for sample in profile.samples) == [3, 4] and len(fillers) == 3
    assert ("descend" in profile.text) == (name == "aggregate_keys")
    assert set(re.findall(r"\d+: (0x\w+)", profile.text)) == {"0x0"}


def test_a_client_that_leaves_frees_its_profile():
    served = counting()
    for filler in await_orders(served, 0):
        filler.close()
    status, body = wait_until(lambda: (answer := served.get(f"{PROFILE}?seconds=1"))[0] != 503 and answer)
    assert status == 200 and gzip.decompress(body)


@pytest.mark.parametrize("command", [("profile", *QUICKLY), ("run", "-F", 99, "-g")], ids=["counted", "sampled"])
def test_go_tool_pprof_reads_the_endpoint(command, monkeypatch):
    monkeypatch.setenv("PPROF_TMPDIR", ".")
    target = Process("sh", "-c", "while :; do :; done")
    served = Served(*command, "-e", "cpu-clock", "-p", target.pid)
    profile = Profile(f"http://{served.address}{PROFILE}?seconds=1")
    assert profile.total("cpu", thread="sh") == profile.total("cpu") > 0
    assert served.process.stop().stdout == ""


def test_a_run_with_a_report_serves_the_samples_of_its_spans():
    target = Process("sh", "-c", "read go; exec $0 overlapping", workload("requests"))
    served = Served("run", script("requests"), script("aggregate_kinds"), "--during", "request", "--slowest", 1, "--off-cpu",
                    "--span-window", "10ms", "--format", "json", *QUICKLY, "-p", target.pid)
    asked = served.ask(f"{PROFILE}?seconds=300")
    fillers = await_orders(served, 1)
    target.send("\n")
    target.wait()
    result = served.process.wait()
    profile = profile_in(asked.getresponse())
    assert profile.total("off_cpu", span="request") == profile.total("off_cpu") > 30e6 and len(fillers) == 3
    assert result.one("slow_span") and not result.records("sample") + result.records("stretch")
