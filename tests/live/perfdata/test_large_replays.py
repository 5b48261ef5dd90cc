"""`script` on recordings too large to hold, and with outputs too large to buffer."""

import os
import pathlib
import random
import resource

import pytest
from perf_data import Builder
from support import TOOL, Process, tool

# A file that another user could write is read, and any other is mapped.
MODES = pytest.mark.parametrize("mode", [0o600, 0o666], ids=["mapped", "read"])


def save(data, mode=0o600):
    pathlib.Path("perf.data").write_bytes(data)
    os.chmod("perf.data", mode)


def save_rounds(count, mode=0o600, padding=0):
    made = Builder().event()
    samples = [made.sample(time, rest=bytes(padding)) for time in range(1, count + 1)]
    rounds = (b"".join(samples[at : at + 1000]) + made.round() for at in range(0, count, 1000))
    save(made.file(*rounds), mode)


@pytest.mark.parametrize("mode, half, padding", [(0o600, 800000, 0), (0o666, 60000, 600)])
def test_sorting_needs_little_memory(mode, half, padding):
    """Each half is too large to wait in memory, and each time comes twice."""
    made = Builder().event()
    times = random.Random(1).sample(range(1, half + 1), half)
    halves = (b"".join(made.sample(t, period=n, rest=bytes(padding)) for t in times) for n in (1, 2))
    save(made.file(made.round().join(halves)), mode)

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20))

    words = tool("script", "-i", "perf.data", "--ns", "-F", "time,period", preexec_fn=limit).raw
    expected = (b"0.%09d: %d" % (time, n) for time in range(1, half + 1) for n in (1, 2))
    assert b" ".join(words.split()) == b" ".join(expected)
    assert "TMPDIR" in tool("script", "-i", "perf.data", env={"TMPDIR": "absent"}, status=1).stderr


@MODES
def test_the_recording_does_not_stay_in_memory(mode):
    save_rounds(50000, mode, padding=2000)
    reader = Process(TOOL, "script", "-i", "perf.data")
    for _ in range(45000):
        reader.read_line()
    status = pathlib.Path(f"/proc/{reader.pid}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 40 << 10
    assert ("/perf.data" in pathlib.Path(f"/proc/{reader.pid}/maps").read_text()) == (mode == 0o600)


@pytest.mark.parametrize("mode, status, words", [(0o600, 1, "shrank"), (0o666, 0, "incomplete")])
@pytest.mark.parametrize("record", [1, 50000, 99999], ids=["behind", "ahead", "last"])
def test_a_recording_that_shrinks_meanwhile(mode, status, words, record):
    """The cut takes the period of a record, and leaves its time."""
    made = Builder().event()
    samples = [made.sample(time, period=7) + made.round() for time in range(1, 100001)]
    data = made.file(*samples)
    save(data, mode)
    reader = Process(TOOL, "script", "-i", "perf.data", "-F", "time,period")
    reader.read_line()
    os.truncate("perf.data", data.index(samples[record]) + 48)
    result = reader.wait(status)
    assert words in result.stderr
    assert {line.split()[1] for line in result.lines} == {"7"}


@pytest.mark.parametrize("format", ["text", "json", "trace"])
def test_a_file_gets_what_a_pipe_gets(format):
    save_rounds(100000)
    pathlib.Path("out").write_bytes(b"old" * 10000000)
    tool("script", "-i", "perf.data", "--format", format, "-o", "out")
    assert pathlib.Path("out").read_bytes() == tool("script", "-i", "perf.data", "--format", format).raw


@pytest.mark.parametrize("lacking", [1, 300000, 3000000])
def test_an_output_that_does_not_fit_is_an_error(lacking):
    save_rounds(100000)
    whole = tool("script", "-i", "perf.data").raw
    room = len(whole) - lacking

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    result = tool("script", "-i", "perf.data", "-o", "out", preexec_fn=limit, status=1)
    assert "cannot write out: File too large" in result.stderr
    assert pathlib.Path("out").read_bytes() == whole[:room]
