"""`script` on files that perf wrote, or could have written."""

import os
import pathlib
import pty
import re
import struct

import perf_data
import pytest
from perf_data import CALLCHAIN, COMPRESSED, COMPRESSED2, RAW, READ, USUAL, Builder
from support import ROOT, TOOL, Process, execute, script, tool, tool_json, wait_until, workload


def save(data, name="perf.data"):
    pathlib.Path(name).write_bytes(data)
    return name


def times_of(data):
    return [sample["time"] for sample in tool_json("script", "-i", save(data)).records("sample")]


def perf(*arguments, **options):
    return execute("perf", *arguments, env={"HOME": os.getcwd()}, **options)


def perf_record(options):
    command = workload("numbered"), 20, 200000
    return perf(*f"record -q -N -B --no-bpf-event -o perf.data {options} --".split(), *command)


def comparable(lines):
    """Without what differs between releases of perf."""
    tid_width, frame_address = r" +(?=-?\d+ )", r"^\t *[0-9a-f]+ "
    alias = r"\S+ (?=\((?!.*/numbered\)).*\)$)"  # which of its names a library's function gets
    return [re.sub(f"{frame_address}|{alias}", "", re.sub(tid_width, " ", x, count=1)) for x in lines]


@pytest.mark.parametrize(
    "options",
    [
        "-e cpu-clock",
        "-e cpu-clock -z -g",
        "-e {cpu-clock,page-faults}:S",
        "-e page-faults -c 1 -d --per-thread",
        "-e cpu-clock --switch-events --sample-cpu -W -I --threads=cpu",
        "-e syscalls:sys_enter_lseek -e sched:sched_process_exec -e task-clock -m 4",
    ],
)
def test_text_equals_perfs(options):
    perf_record(options)
    ours = tool("script", "-i", "perf.data").lines
    # perf 7.2 adds inlined calls even to frame-pointer stacks, where debug files are installed.
    assert ours and comparable(ours) == comparable(perf("script", "--no-inline", "-i", "perf.data").lines)


def test_perfs_pipe():
    save(perf_record("-e syscalls:sys_enter_lseek -g -o -").raw)
    ours = execute("sh", "-c", f"cat perf.data | {TOOL} script -i -").lines
    assert sum("fd: 0x00001092" in line for line in ours) == 20
    assert comparable(ours) == comparable(perf("script", "-i", "perf.data").lines)


def test_header_equals_perfs():
    def stable(lines):
        """Without what differs between releases of perf, or is newer than 6.12."""
        varying = r"# +(missing features|bpf_prog_info empty|btf info empty|e_machine|e_flags|cacheline size)"
        return [line.split(", , ")[0] for line in lines if not re.match(varying, line)]

    perf_record("-e {cpu-clock,page-faults} -k monotonic -z")
    header = tool("script", "-i", "perf.data", "--header-only").lines
    assert stable(header) == stable(perf("script", "-i", "perf.data", "--header-only").lines)
    tool("script", "-i", "perf.data", "--header", "-o", "text")
    body = tool("script", "-i", "perf.data").lines
    assert pathlib.Path("text").read_text().splitlines() == header + body


@pytest.mark.parametrize("events", ["task", "mmap", "switch"])
def test_side_band_records_are_printed_as_perf_does(events):
    perf(*"record -q -N -B --no-bpf-event -e cpu-clock --switch-events -o perf.data sleep 0.01".split())

    def shown(result):
        return [line.split()[1:] for line in result.lines if "PERF_RECORD_" in line]

    arguments = "script", "-i", "perf.data", "-F", "comm,tid,time", f"--show-{events}-events"
    assert shown(tool(*arguments)) == shown(perf(*arguments)) != []


def test_perfs_losses():
    made = Builder().event()
    save(
        made.file(
            made.comm(1, "busy"),
            made.sideband(perf_data.LOST, 2000, made.pack("QQ", 1, 41)),
            made.sideband(perf_data.LOST_SAMPLES, 3000, made.pack("Q", 5)),
            made.sideband(perf_data.THROTTLE, 4000, made.pack("QQQ", 4000, 1, 1)),
            made.sample(5000),
        )
    )
    losses = [(loss["time"], loss["cause"], loss["count"]) for loss in tool_json("script").records("lost")]
    assert losses == [(2000, "ring_full", 41), (3000, "hardware", 5), (4000, "throttled", 1)]
    assert "PERF_RECORD_LOST" not in tool("script").stdout
    arguments = "script", "-i", "perf.data", "-F", "comm,tid,time", "--show-lost-events"
    ours = tool(*arguments).lines
    assert ours[0].endswith("PERF_RECORD_LOST lost 41")
    assert comparable(ours) == comparable(perf(*arguments).lines)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("path", ["/bin/sh", "[vdso]", "/usr/lib64/libc-2.17.so"])
def test_mmap2_without_prot_and_flags(order, path):
    made = Builder(order).event()
    padded = path.encode().ljust(len(path) // 8 * 8 + 8, b"\0")
    body = made.pack("IIQQQIIQQ", 7, 7, 0x1000, 0x1000, 0, 8, 1, 99, 0) + padded
    save(made.file(made.sideband(perf_data.MMAP2, 1, body, misc=perf_data.USER), made.sample(2)))
    mapping, sample = tool("script", "--show-mmap-events", "--symfs", ".").lines
    assert mapping.endswith(f"[0x1000(0x1000) @ 0 08:01 99 0]: r-xp {path}")
    assert sample.endswith(f"({path})")


# Recordings by other releases of perf, with the number of samples and the sum of their periods as
# perf script gives them. Ours were made in a guest.
KEPT = {
    "perf-7.2-compressed.data": (207, 414829656),
    "perf-7.2-pipe.data": (232, 819165588),
}

# These belong to other projects, so they are used only if they are beside the checkout.
OUTSIDE_FOLDER = ROOT.parent / "shared/perf-data"
OUTSIDE = {
    "fibo.compressed2.pipe.data": (547, 942061728),
    "perf.data.armv7.perf_3.14-3.8": (700, 72156940),
    "perf.data.branch-4.14": (13, 2668332),
    "perf.data.callgraph-3.8": (1768, 291177942),
    "perf.data.ctx_switch_namespaces-4.14": (2, 2),
    "perf.data.group_desc-4.14": (13, 189722),
    "perf.data.intel_pt-4.14": (15, 2213124),
    "perf.data.lost_samples-4.4": (191, 3820573),
    "perf.data.piped.header_features_aligned-6.12": (9, 780008),
    "perf.data.piped.target.throttled-3.4": (228, 374982093),
    "perf.data.raw-3.4": (441, 434865892),
    "perf.data.singleprocess-3.8": (13, 1010740),
    "sleep.compressed.data": (8, 2201546),
    "sleep.compressed.pipe.data": (8, 2171147),
    "sleep.data": (7, 668601),
}


def other_recordings():
    """A listed file that is missing fails its test, and so does a file that is not listed."""
    paths = [ROOT / "tests/live/perfdata/recordings" / name for name in KEPT]
    if OUTSIDE_FOLDER.is_dir():
        paths += sorted({*OUTSIDE_FOLDER.glob("*.data*"), *(OUTSIDE_FOLDER / name for name in OUTSIDE)})
    return paths


@pytest.mark.parametrize("path", other_recordings(), ids=lambda path: path.name)
def test_recordings_from_other_machines(path):
    periods = tool("script", "--force", "-i", path, "-F", "period").stdout.split()
    assert (len(periods), sum(map(int, periods))) == {**KEPT, **OUTSIDE}[path.name]

    fields = "-F", "tid,time,period,event"
    ours = tool("script", "--force", "-i", path, *fields)
    assert "incomplete" not in ours.stderr
    assert ("AUX data" in ours.stderr) == ("intel_pt" in path.name)
    # No release of perf reads them all.
    theirs = perf("script", "--force", "--no-itrace", "-i", path, *fields, status=None)
    if theirs.status == 0 and theirs.stdout:
        assert ours.stdout.split() == theirs.stdout.split()


TRACEPOINT = """name: knock
ID: 9
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:int door;\toffset:8;\tsize:4;\tsigned:1;

print fmt: "door=%d", REC->door
"""


@pytest.mark.parametrize("form", ["file", "pipe"])
@pytest.mark.parametrize(
    "order, attr_size, long_size", [("<", 64, 4), ("<", 256, 8), (">", 112, 4), (">", 136, 8)]
)
def test_any_machine(order, attr_size, long_size, form):
    made = Builder(order, attr_size, long_size).tracepoints("house", TRACEPOINT)
    made.event(0, 1, USUAL | CALLCHAIN, bits=(5, 6, 18, 20)).event(2, 9, USUAL | RAW)
    chain = made.pack("QqQQ", 3, -512, 0x1234, 0x5678)
    data = getattr(made, form)(
        made.sample(3000, id=2, rest=made.pack("IHHii", 12, 9, 0, 7, -258)),
        made.sample(2000, period=5, rest=chain),
        made.comm(1000, "abroad"),
    )
    result = tool_json("script", "-i", save(data))
    sample, event = result.one("sample"), result.one("event")
    assert result.records()[:2] == [sample, event]
    assert (sample["name"], sample["period"], sample["time"]) == ("instructions:uH", 5, 2000)
    assert (sample["comm"], sample["tid"], sample["cpu"]) == ("abroad", 7, 1)
    assert [int(frame["addr"], 16) for frame in sample["stack"]] == [0x1234, 0x5678]
    assert (event["name"], event["fields"]) == ("house:knock", {"door": -258})


@pytest.mark.parametrize("type", [COMPRESSED, COMPRESSED2])
def test_records_span_compressed_ones(type):
    made = Builder().event()
    inner = b"".join(made.sample(time) for time in range(1, 40))
    assert times_of(made.file(made.compressed(type, inner), made.sample(40))) == [*range(1, 41)]


def test_what_is_unknown_is_stepped_over():
    made = Builder().event(sample_type=USUAL | 1 << 50)
    data = made.file(
        made.record(200, b"odd"),
        made.record(50, bytes(64)),
        made.record(perf_data.PRIVATE, bytes(72)),
        made.record(perf_data.AUXTRACE, made.pack("Q32x", 300000)) + b"\xff" * 300000,
        made.sample(1, rest=bytes(24)),
    )
    result = tool_json("script", "-i", save(data))
    assert result.one("sample")["time"] == 1
    assert "AUX data" in result.stderr


def test_a_round_releases_what_the_one_before_had_seen():
    made = Builder().event()
    rounds = [[30, 10], [20, 50], [25, 40], [45]]
    data = made.file(*(b"".join(map(made.sample, times)) + made.round() for times in rounds))
    assert times_of(data) == [10, 20, 30, 25, 40, 50, 45]


def test_a_thread_that_is_renamed_within_a_second():
    made = Builder().event()
    records = [made.comm(1, "old"), made.sample(2), made.sample(3), made.comm(4, "new"), made.sample(5)]
    save(made.file(*records))
    assert [line.split()[0] for line in tool("script", "-i", "perf.data").lines] == ["old", "old", "new"]
    samples = tool_json("script", "-i", "perf.data").records("sample")
    assert [sample["comm"] for sample in samples] == ["old", "old", "new"]


def test_a_groups_counters_become_samples():
    made = Builder()
    made.event(1, 0, USUAL | READ, read_format=13).event(1, 2, USUAL | READ, read_format=13)
    values = [(1, 100, 5), (2, 250, 5), (3, 300, 9)]
    data = made.file(*(made.sample(t, rest=made.pack("6Q", 2, 0, a, 1, b, 2)) for t, a, b in values))
    samples = tool_json("script", "-i", save(data)).records("sample")
    periods = [(sample["name"][:4], sample["period"]) for sample in samples]
    assert periods == [("cpu-", 100), ("page", 5), ("cpu-", 150), ("cpu-", 50), ("page", 4)]


def test_progress_is_shown_on_a_terminal():
    made = Builder().event()
    many = made.sample(1) * 20000
    leader, follower = pty.openpty()
    with open("text", "w") as text:
        reader = Process(TOOL, "script", "-i", "-", stdout=text, stderr=follower)
    reader.popen.stdin.write(made.pipe())
    os.set_blocking(leader, False)
    with open(leader, "rb", buffering=0) as terminal:

        def shown():
            reader.popen.stdin.write(many + made.round())
            return b"Replaying" in (terminal.read(4096) or b"")

        wait_until(shown)
        reader.wait()
    os.close(follower)


def test_a_pipe_is_shown_as_it_arrives():
    made = Builder().event()
    reader = Process(TOOL, "script", "--format", "json", "-i", "-")
    reader.popen.stdin.write(made.pipe(made.sample(5), made.round(), made.round()))
    assert reader.read_record("sample")["time"] == 5
    assert "incomplete" not in reader.wait().stderr


def test_the_file_format_through_a_pipe():
    made = Builder().event()
    save(made.file(made.sample(5)), "other")
    assert len(execute("sh", "-c", f"cat other | {TOOL} script").lines) == 1


@pytest.mark.parametrize("form", ["file", "pipe", "killed"])
def test_a_cut_file_gives_its_whole_records(form):
    made = Builder().event()
    samples = [made.sample(time) for time in (1, 2, 3)]
    data = made.pipe(*samples) if form == "pipe" else made.file(*samples)
    data = data[: data.index(samples[2]) + 20]
    if form == "killed":
        data = data[:48] + bytes(8) + data[56:]
    result = tool("script", "-i", save(data))
    assert len(result.lines) == 2 and "incomplete" in result.stderr


def test_damage_is_an_error_after_what_came_before():
    made = Builder().event()
    result = tool("script", "-i", save(made.file(made.sample(1), bytes(8))), status=1)
    assert len(result.lines) == 1 and "damaged at byte 312" in result.stderr


@pytest.mark.parametrize(
    "data, message",
    [
        (b"", "not a perf.data file: it is empty"),
        (b"Some text, and more of it.\n", "not a perf.data file"),
        (b"\x1f\x8b" + bytes(200), "gzip -dc"),
        (b"PERFILE2" + struct.pack("<Q", 104), "incomplete"),
        (b"PERFILE2" + b"\xff" * 200, "impossible sizes"),
        (Builder().event().pipe(Builder().record(66, b"\xf8\xff\xff\xff")), "claim to have"),
    ],
    ids=["empty", "text", "gzip", "cut", "sizes", "formats"],
)
def test_refusals(data, message):
    result = tool("script", "-i", save(data), status=1)
    assert message in result.stderr and not result.raw


def test_no_word_of_a_file_can_crash_the_reader():
    made = Builder().event()
    data = made.file(made.comm(1, "a"), made.sample(2))
    for at in range(8, len(data) - 64, 8):
        for word in (1 << 40, (1 << 64) - 1):
            save(data[:at] + struct.pack("<Q", word) + data[at + 8 :])
            result = tool("script", "--header", "-F", "tid", "-i", "perf.data", status=None)
            assert result.status in (0, 1), result


def test_root_does_not_trust_another_users_file():
    made = Builder().event()
    os.chown(save(made.file(made.sample(1))), 12345, 12345)
    assert "--force" in tool("script", "-i", "perf.data", status=1).stderr
    assert len(tool("script", "-f", "-i", "perf.data").lines) == 1


def test_reading_needs_no_root():
    made = Builder().event()
    with open(save(made.file(made.sample(1)))) as recording, open(TOOL) as program:
        # Another user may not be able to reach either by its path.
        arguments = f"/proc/self/fd/{program.fileno()}", "script", "-i", "-"
        result = execute(*arguments, stdin=recording, pass_fds=[program.fileno()], user=12345)
    assert len(result.lines) == 1


def test_the_output_is_not_the_input():
    made = Builder().event()
    data = made.file(made.sample(1))
    assert "recording itself" in tool("script", "-i", save(data), "-o", "perf.data", status=2).stderr
    assert pathlib.Path("perf.data").read_bytes() == data


def test_a_script_gives_types_to_raw_payloads():
    made = Builder().event(1, 10, USUAL | RAW)
    save(made.file(made.sample(1, rest=made.pack("IiI4x", 12, -5, 6))))
    row = b"BPF output: 0000: fb ff ff ff 06 00 00 00  \xfb\xff\xff\xff....\n"
    assert row in tool("script", "-i", "perf.data").raw
    typed = tool_json("script", "-i", "perf.data", script("raw_pair"))
    assert typed.fields() == [{"left": -5, "right": 6}]
