"""Our own recordings: in `script`, in `annotate` and in stock perf."""

import os
import pathlib
import pty
import re
import shutil
import signal
import stat
import struct

import perf_data
import pytest
import support
from support import ROOT, execute, script, start, tool, tool_json, wait_until, workload

NUMBERS = "--set", "only_numbers=1"
SAMPLING = "-e", "cpu-clock", "-F", 1000 if support.IN_GUEST else 5000


def seeks(count, spins=0):
    return "--", workload("numbered"), count, spins


def perf(*arguments, **options):
    return execute("perf", *arguments, env={"HOME": os.getcwd()}, **options)


def numbers_in(path):
    result = tool_json("script", "-i", path)
    return [fields["number"] for fields in result.fields("numbered")], result.stderr


def replays_as_it_ran(view, capture):
    live = tool("run", script("recorded"), "--record", "kept", *view, *capture)
    replayed = tool("script", "-i", "kept", *view)
    assert live.raw and replayed.raw == live.raw
    assert re.sub(r".*wrote .* to kept\n", "", live.stderr).count(replayed.stderr) == 1
    return replayed


@pytest.mark.parametrize("format", ["text", "json", "folded", "flamegraph", "trace"])
def test_replay_equals_the_live_run(format):
    capture = "-g", *SAMPLING, "-e", "kmem:kmalloc", "--interval", "20ms", *seeks(40, 500000)
    replays_as_it_ran(("--format", format), capture)


@pytest.mark.guest("6.1")
def test_replay_equals_the_live_run_on_an_older_kernel():
    replays_as_it_ran((), ("-g", *SAMPLING, *seeks(10, 500000)))


def test_losses_replay():
    summary = replays_as_it_ran(("--format", "json"), ("-m", "4K", *seeks(20000))).summary
    assert summary["events"] + summary["lost_events"] == 2 * 20000 + 4


def test_the_kernels_lost_records_can_be_shown():
    """The ring overflows while the tool is stopped, and the next event brings a LOST record."""
    seeker = f"{workload('numbered')} 5000 0"
    steps = f"kill -STOP $PPID; {seeker}; kill -CONT $PPID; echo on >&2; read; {seeker}"
    command = "taskset", "-c", min(os.sched_getaffinity(0)), "bash", "-c", steps
    recorder = start("record", script("recorded"), *NUMBERS, "-m", "16K", "--", *command)
    recorder.wait_for("on\n")
    wait_until(lambda: numbers_in("perf.data")[0])
    recorder.send("\n")
    recorder.wait()

    def lost(result):
        return re.findall(r"(\d+\.\d+): PERF_RECORD_LOST lost (\d+)$", result.stdout, re.M)

    assert not lost(tool("script", "-i", "perf.data"))
    ours = lost(tool("script", "-i", "perf.data", "--show-lost-events"))
    assert ours == lost(perf("script", "-i", "perf.data", "--show-lost-events"))
    assert sum(int(count) for _, count in ours) > 4000


def test_context_switches_can_be_shown():
    naps = "--", "/usr/bin/python3", "-c", "import time\nfor _ in range(20): time.sleep(0.002)"
    live = tool("run", script("recorded"), "--record", "kept", "--show-switch-events", *naps)

    def switches(result):
        return re.findall(r"(\d+) \[\d+\] +(\S+): PERF_RECORD_(SWITCH.*?) *$", result.stdout, re.M)

    assert sum(text.endswith("OUT") for _, _, text in switches(live)) >= 20
    assert sum(text.endswith("IN") for _, _, text in switches(live)) >= 20
    assert switches(live) == switches(perf("script", "-i", "kept", "--show-switch-events"))
    assert not switches(tool("script", "-i", "kept"))
    as_json = tool_json("script", "-i", "kept", "--show-switch-events")
    assert len(as_json.records("switch")) == len(switches(live))


SHAPES = (
    "bpf:shapes: tiny=-1 small=-2 medium=-3 large=-4 yes=true parity=ODD none=NEITHER "
    "point={x=5 y=6} row=[7,-8,9] low=5 signed_bits=-200 word=12345678 host=10.0.1.2 port=8080 "
    "mask=0xabc last=end"
)


@pytest.mark.parametrize("options", ["-o kept", "-o kept -z", "-o -", "-o - -z"])
def test_stock_perf_reads_ours(options):
    capture = script("recorded"), "--set", "work=20000", "-g", *SAMPLING, *seeks(100, 200000)
    recorded = tool("record", *options.split(), *capture)
    if recorded.raw:
        pathlib.Path("kept").write_bytes(recorded.raw)

    theirs = perf("script", "-i", "kept")
    assert not theirs.stderr
    assert SHAPES in theirs.stdout
    assert r'"numbered" \ 100% [   -7] [8   ] 0xff z -9 50%' in theirs.stdout
    assert "bpf:printf: [   1] [   six] 200 127.0.0.1" in theirs.stdout
    assert "bpf:printf: no arguments" in theirs.stdout
    assert re.findall(r"bpf:numbered: number=(\d+)", theirs.stdout) == [*map(str, range(1, 101))]
    for frame in r"spin\+0x.*/numbered", r"bpf_prog_\w+_on_seek\+0x", r"\w\+0x\w+ \(\[kernel.kallsyms":
        assert re.search(frame, theirs.stdout)
    for sample in theirs.stdout.split("\n\n"):
        assert sample.count(" syscall+0x") <= 1
    report = perf("report", "-i", "kept", "--stdio", "--header", "-g", "none")
    assert "_on_seek" in report.stdout and "bpftrace-lite" in report.stdout and not report.stderr

    ours = tool_json("script", "-i", "kept")
    assert len(ours.records("sample")) == theirs.stdout.count(" cpu-clock: ")
    assert "incomplete" not in ours.stderr


def assert_strict_readers_accept(data):
    """The rules of perf 7.2 and of Perfetto, whichever perf is installed."""
    private_sizes = [size for _, type, size in perf_data.records_of(data) if type == perf_data.PRIVATE]
    assert min(private_sizes) >= 80 and not any(size % 8 for size in private_sizes)

    sections = perf_data.sections_of(data)
    read_so_far = sum(struct.unpack_from("<QQ", data, 40)) + 16 * len(sections)
    assert perf_data.HOSTNAME in sections
    for at, size in sorted(sections.values()):
        assert at >= read_so_far
        read_so_far = at + size
    assert read_so_far == len(data)


def test_the_layout_suits_strict_readers():
    tool("record", script("recorded"), "--off-cpu", "-m", "8M", *seeks(20000))
    data = pathlib.Path("perf.data").read_bytes()
    assert len(data) > 2 << 20, "the features have had to move"
    assert_strict_readers_accept(data)
    sections = perf_data.sections_of(data).values()
    assert min(sections)[0] == sum(struct.unpack_from("<QQ", data, 40)) + 16 * len(sections)

    record_nothing("packed", "-z")
    compression = perf_data.features_of(pathlib.Path("packed").read_bytes())[perf_data.COMPRESSION]
    mmap_len = struct.unpack("<5I", compression)[4]
    assert mmap_len >= 64 << 10 and mmap_len % 4096 == 0


def test_the_header_has_what_perf_needs_later():
    tool("record", script("recorded"), *SAMPLING, *seeks(1))
    header = perf("script", "-i", "perf.data", "--header-only").stdout
    assert re.search(r"bpf_prog_info \d+:.*_on_seek", header, re.S) and "btf info of id" in header
    assert "reference time" in header and "name = bpf:numbered" in header
    files = perf("buildid-list", "-i", "perf.data").stdout
    assert "[kernel.kallsyms]" in files and workload("numbered") in files


@pytest.mark.parametrize("options, count", [((), 500), (("-z",), 500), (("-m", "8M"), 40000)])
def test_a_killed_run_keeps_what_it_had(options, count):
    recorder = start("record", script("recorded"), *options, *NUMBERS, *seeks(count), "wait")
    assert recorder.read_line() == "done"
    wait_until(lambda: len(numbers_in("perf.data")[0]) == count)
    recorder.stop(signal.SIGKILL, status=-signal.SIGKILL)
    numbers, notices = numbers_in("perf.data")
    assert numbers == [*range(1, count + 1)] and "incomplete" in notices
    theirs = perf("script", "-i", "perf.data")
    assert theirs.stdout.count("bpf:numbered") == count and not theirs.stderr
    assert_strict_readers_accept(pathlib.Path("perf.data").read_bytes())


def whole_samples(data):
    return sum(type == perf_data.SAMPLE for _, type, _ in perf_data.records_of(data))


def assert_whole_records_are_read(path):
    numbers, notices = numbers_in(path)
    assert numbers == [*range(1, whole_samples(pathlib.Path(path).read_bytes()) + 1)]
    assert numbers and "incomplete" in notices


def test_a_cut_copy():
    tool("record", script("recorded"), *NUMBERS, *seeks(2000))
    data = pathlib.Path("perf.data").read_bytes()
    samples = [at for at, type, _ in perf_data.records_of(data) if type == perf_data.SAMPLE]
    for size in samples[1], samples[1000] + 3, samples[1500] + 30, len(data) - 1:
        pathlib.Path("cut").write_bytes(data[:size])
        assert_whole_records_are_read("cut")


def test_a_full_disk():
    os.mkdir("small")
    steps = 'mount -t tmpfs -o size=1m none small && "$@"; status=$?; cp small/kept .; exit $status'
    under = "unshare", "-m", "sh", "-c", steps, "sh"
    capture = script("recorded"), *NUMBERS, "-m", "8M", *seeks(40000)
    result = tool("record", "-o", "small/kept", *capture, under=under, status=1)
    assert "No space left on device" in result.stderr
    assert_whole_records_are_read("kept")
    kept, lost = map(int, re.search(r"(\d+) events, 0 samples; lost (\d+) events", result.stderr).groups())
    assert kept == len(numbers_in("kept")[0]) and f"{lost} events: the recording could not be written" in result.stderr

    shown = tool_json("run", "--record", "small/kept", *capture, under=under, status=1)
    lacking = shown.summary["events"] - len(numbers_in("kept")[0])
    assert f"the recording lacks the last {lacking} events" in shown.stderr


def record_nothing(path, *more, **options):
    return tool("record", *more, "-e", "cpu-clock", "-o", path, "--", "true", **options)


def test_an_existing_file_becomes_old():
    pathlib.Path("kept").write_text("earlier")
    record_nothing("kept", umask=0)
    assert pathlib.Path("kept.old").read_text() == "earlier"
    assert stat.S_IMODE(os.stat("kept").st_mode) == 0o600


def test_another_users_link_is_not_followed():
    os.mkdir("private")
    pathlib.Path("private/file").write_text("precious")
    for link, target in ("kept", "private/file"), ("folder", "private"):
        os.symlink(target, link)
        os.lchown(link, 12345, 12345)
    record_nothing("kept")
    assert "symbolic link" in record_nothing("folder/file", status=1).stderr
    assert os.listdir("private") == ["file"] and not os.path.islink("kept")
    assert pathlib.Path("private/file").read_text() == "precious"


def test_no_recording_goes_to_a_terminal():
    ends = pty.openpty()
    assert "terminal" in record_nothing("-", stdout=ends[1], status=2).stderr
    for end in ends:
        os.close(end)


def test_any_name_of_standard_output_keeps_the_commands_text_out_of_it():
    for name in "-", "/dev/stdout", "/dev/fd/1":
        result = tool("record", "-e", "cpu-clock", "-o", name, "--", "sh", "-c", "echo $((6 * 7))nd")
        assert result.raw.startswith(b"PERFILE2") and b"42nd" not in result.raw
        assert "42nd" in result.stderr


def test_a_later_format_version_is_refused():
    record_nothing("kept")
    data = pathlib.Path("kept").read_bytes()
    pathlib.Path("kept").write_bytes(data.replace(b"bftl\2\0", b"bftl\x63\0"))
    assert "format version 99" in tool("script", "-i", "kept", status=1).stderr


def test_symfs_finds_binaries_elsewhere():
    program = shutil.copy(workload("numbered"), os.getcwd())
    tool("record", *SAMPLING, "--", program, 10, 2000000)
    perf_data.forget_user_names()
    os.renames(program, f"root{program}")
    assert " spin+0x" not in tool("script", "-i", "perf.data").stdout
    assert " spin+0x" in tool("script", "-i", "perf.data", "--symfs", "root").stdout


def line_shares(text):
    """The percentage and the samples on each line of source that has any."""
    rows = re.findall(r"^ *([\d.]+)% +(\d+) {1,6}\d+  (.*)", text, re.M)
    return {source: (float(share), int(samples)) for share, samples, source in rows}


@pytest.mark.host_and_guest("arm64")
def test_annotate():
    tool("record", script("recorded"), *NUMBERS, "--set", "work=20000", *SAMPLING, *seeks(400))
    samples = tool_json("script", "-i", "perf.data").records("sample")
    inside = sum((sample["stack"][0]["sym"] or "").endswith("_on_seek") for sample in samples)

    text = tool("annotate", "-i", "perf.data", "on_seek").stdout
    assert re.search(rf"_on_seek \(id \d+\): {inside} of the {len(samples)} samples", text)
    source, (share, count) = max(line_shares(text).items(), key=lambda item: item[1])
    assert "the hot line" in source and share == pytest.approx(100 * count / inside, abs=0.01)
    assert text in tool("annotate", "-i", "perf.data").stdout

    code = tool("annotate", "-i", "perf.data", "--asm", "on_seek")
    counts = re.findall(r"% +(\d+) +[0-9a-f]{16}: ", code.stdout)
    assert sum(map(int, counts)) == inside and line_shares(code.stdout) == line_shares(text)
    assert re.search(r":  u?div", code.stdout)
    assert "on_seek?" in tool("annotate", "-i", "perf.data", "on_seak", status=1).stderr


def test_annotate_needs_samples():
    tool("record", script("recorded"), *seeks(1))
    assert "-F HZ" in tool("annotate", "-i", "perf.data", status=1).stderr


def known_part(value, expected):
    """`value` without the keys that later releases have added."""
    if isinstance(value, dict) and isinstance(expected, dict):
        return {key: known_part(value[key], expected[key]) for key in value if key in expected}
    if isinstance(value, list) and isinstance(expected, list) and len(value) == len(expected):
        return [*map(known_part, value, expected)]
    return value


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_version_is_still_read(version):
    """Made in a guest, from scripts/recorded.c: its kernel's and BPF symbols are not ours."""
    path = ROOT / f"tests/live/perfdata/recordings/version-{version}.data"
    expected = support.parse_json_lines(path.with_suffix(".jsonl").read_bytes())
    result = tool_json("script", "--force", "-i", path, "--symfs", os.getcwd())
    assert known_part(result.records(), expected) == expected
    assert "incomplete" not in result.stderr
    assert "the hot line" in tool("annotate", "--force", "-i", path).stdout


@pytest.mark.parametrize("form", ["pipe", "compressed", "killed"])
def test_each_form_of_version_1_is_still_read(form):
    """Release 0.1.0 made these in a guest, from scripts/recorded.c and `numbered 200 0`."""
    path = ROOT / f"tests/live/perfdata/recordings/version-1-{form}.data"
    numbers, notices = numbers_in(shutil.copy(path, "kept"))
    assert numbers == [*range(1, 201)] and ("incomplete" in notices) == (form == "killed")
