"""The output formats, and where they are written."""

import fcntl
import os
import pathlib
import pty
import re
import struct
import termios
import threading
import tty
import xml.etree.ElementTree as ElementTree
from collections import Counter

import pytest
from joined import SAMPLING, folded, trace_requests, weight_of
from support import parse_json, tool, tool_json, workload

SVG = "{http://www.w3.org/2000/svg}"
HOSTILE_NAME = os.fsdecode(b"a\n\033[2J;b \xc3\xa9<\xc3")
HOSTILE_SYMBOL = "<b>&amp;]]>;x"
JOIN = ("--during", "request", "--off-cpu")


def recorded(tmp_path_factory, **how):
    path = tmp_path_factory.mktemp("formats") / "perf.data"
    trace_requests("record", *SAMPLING, "--off-cpu", "-o", path, **how)
    return lambda *options, **keywords: tool("script", "-i", path, *options, **keywords)


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    return recorded(tmp_path_factory, mode="overlapping")


@pytest.fixture(scope="module")
def show_hostile(tmp_path_factory):
    return recorded(tmp_path_factory, mode="odd", name=[HOSTILE_NAME])


def boxes(result):
    """Of a flame graph: each box's title, class and rectangle."""
    return [
        (group.find(SVG + "title").text, group.get("class"), group.find(SVG + "rect").attrib)
        for group in ElementTree.fromstring(result.raw).iter(SVG + "g")
    ]


def test_a_script_event_looks_like_a_tracepoint(show):
    lines = show("-G").lines
    assert re.fullmatch(r" +\S+ +\d+ \[\d{3}\] +\d+\.\d{6}: PERF_RECORD_KSYMBOL addr .*_mark", lines[0])
    event = r" {8}requests [ \d]{7} \[\d{3}\] [ \d]{5,}\.\d{6}: +bpf:request: duration=\S+ms id=\d"
    assert sum(bool(re.fullmatch(event, line)) for line in lines) == 3
    assert "KSYMBOL" not in show("--hide-bpf-events").stdout


def test_fields_are_chosen_as_in_perf(show):
    def last_event(*options):
        return show("--hide-bpf-events", "-F", "sw:", *options).stdout.strip("\n").split("\n\n")[-1]

    assert last_event("-F", "trace:comm,event").split()[-2:] == ["requests", "bpf:request:"]
    assert re.search(r"\d+/\d+ +\d+\.\d{9}: ", last_event("-F", "trace:+pid,-cpu", "--ns"))
    assert "\n\t" in last_event("-F", "trace:+pid")
    assert f'"{workload("requests")} overlapping"' in last_event("-F", "trace:+cmdline")
    assert re.search(r" \d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6} ", last_event("-F", "trace:+tod"))


@pytest.mark.parametrize(
    "options, status, message",
    [
        (("--fields", "comm,tdi"), 2, "did you mean tid"),
        (("--fields", "comm,+tid"), 2, "some fields have + or -"),
        (("--fields", "soft:comm"), 2, "the types are hw, sw"),
        (("--fields", "+addr"), 1, "do not hold the field 'addr'"),
        (("--format", "svg"), 2, "the formats are text, json, folded, flamegraph, trace, perfetto"),
        (("--time", "2,1"), 2, "stops before it starts"),
        (("--time", "10%/2"), 2, "START,STOP in seconds"),
        (("--symfs", "absent"), 2, "No such file"),
        (("-o", "absent/out"), 1, "cannot write absent/out"),
        (("-o", "/dev/full"), 1, "No space left"),
    ],
)
def test_a_wrong_option_is_explained(show, options, status, message):
    assert message in show(*options, status=status).stderr


def test_filters(show):
    samples = show("--format", "json").records("sample")
    start, stop = samples[3]["time"], samples[8]["time"]
    stretch = ",".join(f"{time // 10**9}.{time % 10**9:09}" for time in (start, stop))
    assert show("--format", "json", "--time", stretch).records("sample") == samples[3:9]
    last = samples[-1]
    for option, key, other in [
        ("--comms", "comm", "other"),
        ("--pid", "pid", 1),
        ("--tid", "tid", 1),
        ("--cpu", "cpu", 8000),
    ]:
        kept = show("--format", "json", option, f"{other},{last[key]}").records("sample")
        assert kept == [sample for sample in samples if sample[key] == last[key]]
        assert show("--format", "json", option, other).records("sample") == []


def test_json_has_task_and_mapping_records_on_request(show):
    assert {record["type"] for record in show("--format", "json").records()} == {
        *("ksymbol", "sample", "event", "summary")
    }
    result = show("--format", "json", "--show-task-events", "--show-mmap-events")
    assert result.records("comm", "requests")[0]["exec"]
    assert result.one("exit")["thread"] == result.records("event")[0]["tid"]
    assert workload("requests") in [record["path"] for record in result.records("mmap")]


def test_folded_stacks_count_the_samples(show):
    def from_main(stacks):
        """libc keeps no frame pointers, so what lies beyond main varies."""
        named = Counter()
        for (comm, *frames), count in stacks.items():
            if "main" in frames and all(inner := frames[frames.index("main") :]):
                named[comm, *inner] += count
        return named

    samples = show("--format", "json").records("sample")
    expected = from_main(Counter((s["comm"], *(frame["sym"] for frame in s["stack"][::-1])) for s in samples))
    result = show("--format", "folded")
    assert expected and from_main(folded(result)) >= expected
    assert weight_of(folded(result)) == show("--format", "json").summary["samples"]
    assert max(map(len, folded(show("--format", "folded", "--max-stack", 2)))) == 3


def test_folded_stacks_count_script_events_when_nothing_is_sampled():
    assert trace_requests("run", "--format", "folded", mode="overlapping").lines == [
        "requests;bpf:request 3"
    ]
    stacks = folded(trace_requests("run", "-g", "--format", "folded", mode="overlapping"))
    assert weight_of(stacks) == weight_of(stacks, "main") == 3


def test_folded_stacks_keep_several_events_apart():
    options = ("-e", "cpu-clock", "-e", "task-clock", "-F", 999, "--format", "folded")
    stacks = folded(tool("run", *options, "--", workload("requests"), "odd"))
    assert {stack[0] for stack in stacks} == {"cpu-clock", "task-clock"}


def test_the_flame_graph_has_the_widths_of_the_folded_stacks(show):
    stacks = folded(show("--format", "folded", *JOIN))
    result = show("--format", "flamegraph", *JOIN)
    for name in "serve", "compress_reply", "wait_for_disk":
        widths = [float(rect["width"][:-1]) for title, _, rect in boxes(result) if title.startswith(name + " (")]
        assert sum(widths) == pytest.approx(100 * weight_of(stacks, name) / weight_of(stacks), abs=0.1)
    assert {"task", "off-cpu", "off-cpu kernel"} <= {kind for _, kind, _ in boxes(result)}
    assert "user" in {kind for _, kind, _ in boxes(show("--format", "flamegraph"))}
    assert not re.search(r"href|src=|url\(|@import", result.stdout)


def with_a_loss(format, *options):
    """The one call ends in an exec, and so never returns."""
    program = workload("lifetimes")
    return tool("latency", f"{program}:serve", "--off-cpu", "--format", format, *options, "--", program, "exec")


def test_a_flame_graph_tells_when_it_is_empty_or_incomplete(show):
    assert "Nothing was counted" in show("--format", "flamegraph", "--pid", 1).stdout
    assert "Incomplete. Lost 1 call" in with_a_loss("flamegraph", "--record", "lossy").stdout
    assert "lossy: Incomplete. Lost 1 call" in tool("diff", "lossy", "lossy", "--off-cpu", "--format", "folded").stderr


def test_the_trace_has_spans_samples_and_loads(show):
    records = show("--format", "json", *JOIN)
    events = parse_json(show("--format", "trace", *JOIN).raw)["traceEvents"]

    def of(category):
        return [event for event in events if event.get("cat") == category]

    # The first span holds the third; the second crosses the first.
    assert [event["ph"] for event in of("span")] == ["X", "X", "b", "e"]
    for event, span in zip(of("span"), records.records("event")):
        assert (event["tid"], event["args"]["id"]) == (span["tid"], span["fields"]["id"])
        assert event["ts"] == pytest.approx((span["time"] - span["duration"]) / 1000, abs=0.01)
    assert len(of("sample")) == len(records.records("sample"))
    assert any(event["args"]["stack"][:2] == ["compress_reply", "serve"] for event in of("sample"))
    assert any(event["name"] == "blocked" and event["dur"] > 10000 for event in of("off-cpu"))
    assert any(re.fullmatch("load bpf_prog_.*_mark", event["name"]) for event in of("bpf"))
    assert {"name": "requests"} in [e["args"] for e in events if e["name"] == "thread_name"]
    lossy = parse_json(with_a_loss("trace").raw)
    assert [event.get("cat") for event in lossy["traceEvents"]].count("lost") == 1


def test_spans_with_many_slices_inside_stay_on_their_track():
    result = trace_requests("run", *JOIN, "--format", "trace")
    assert [e["ph"] for e in parse_json(result.raw)["traceEvents"] if e.get("cat") == "span"] == ["X"] * 8


@pytest.mark.parametrize("options", [(), ("--show-task-events",), JOIN, (*JOIN, "--slowest", 1)])
@pytest.mark.parametrize("format", ["text", "json", "folded", "flamegraph", "trace"])
def test_hostile_names_stay_text(show_hostile, format, options):
    if "--show-task-events" in options and format not in ("text", "json"):
        assert "no effect" in show_hostile("--format", format, *options, status=2).stderr
        return
    result = show_hostile("--format", format, *options)
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f]", result.stdout + result.stderr)
    escaped, decoded = r"a\n\x1b[2J;b é<\xc3", "a\n\033[2J;b é<\ufffd"
    if format == "text":
        assert escaped in result.stdout and HOSTILE_SYMBOL in result.stdout
    elif format == "json":
        assert result.one("event")["comm"] == decoded
    elif format == "folded":
        assert weight_of(folded(result), r"a\n\x1b[2J:b_é<\xc3", "<b>&amp:]]>:x") > 0
    elif format == "flamegraph":
        assert {escaped, HOSTILE_SYMBOL} <= {title.rsplit(" (", 1)[0] for title, *_ in boxes(result)}
    else:
        assert {"name": decoded} in [event["args"] for event in parse_json(result.raw)["traceEvents"] if "args" in event]


def on_terminal(show, columns, *options, **env):
    master, terminal = pty.openpty()
    tty.setraw(terminal)
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    chunks = []

    def read():
        try:
            while chunk := os.read(master, 1 << 16):
                chunks.append(chunk)
        except OSError:
            pass

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    show(*options, stdout=terminal, env={"TERM": "xterm", "NO_COLOR": ""} | env)
    os.close(terminal)
    reader.join()
    os.close(master)
    return b"".join(chunks).decode()


def test_text_fits_a_terminal_and_honours_no_color(show):
    coloured, plain = on_terminal(show, 60), on_terminal(show, 60, NO_COLOR=1)
    assert "\033[36mbpf:request:" in coloured and "\033" not in plain + show().stdout
    assert re.sub("\033\\[\\d*m", "", coloured) == plain
    assert max(len(line.expandtabs()) for line in plain.split("\n")) <= 60
    assert "".join(plain.split()) == "".join(show().stdout.split())
    assert on_terminal(show, 60, "--format", "json") == show("--format", "json").stdout


def test_output_replaces_a_file_but_not_after_a_failure(show):
    out = pathlib.Path("out")
    out.write_text("x" * (1 << 20))
    show("-o", out, "--during", "absent", status=1)
    assert out.stat().st_size == 1 << 20
    assert show("-o", out).stdout == "" and out.read_text() == show().stdout
    assert show("-o", "/dev/stdout").stdout == show("-o", "-").stdout == out.read_text()


def test_output_never_overwrites_a_recording():
    trace_requests("record", mode="odd")
    assert "is a recording" in trace_requests("run", "-o", "perf.data", status=1).stderr
    assert tool_json("script").summary["events"] == 1


@pytest.mark.parametrize("link, target, path", [("out", "real/kept", "out"), ("via", "real", "via/kept")])
def test_output_follows_no_link_of_another_user(show, link, target, path):
    kept = pathlib.Path("real/kept")
    kept.parent.mkdir()
    kept.write_text("precious")
    os.symlink(target, link)
    os.lchown(link, 54321, 54321)
    assert "another user's symbolic link" in show("-o", path, status=1).stderr
    assert kept.read_text() == "precious"
    os.lchown(link, 0, 0)
    show("-o", path)
    assert kept.read_text() == show().stdout
