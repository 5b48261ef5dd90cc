"""Our recordings in Perfetto's trace processor."""

import collections
import signal

from processor import select
from support import end_processes, script, start, tool, tool_json, wait_until, workload

SAMPLING = "-g", "-e", "cpu-clock", "-F", 5000

# Perfetto knows only SAMPLE, COMM and MMAP records. It counts each of another type, such as EXIT, as
# skipped, in perf's own files too. Any other skipped record is an error.
PROBLEMS = """
    select name || ' ' || value from stats
    where severity != 'info' and value > iif(name != 'perf_record_skipped', 0,
        (select sum(value) from stats where name = 'perf_unknown_record_type'))"""
SAMPLE_TIMES = "select '@' || ts from perf_sample"


def teardown_function():
    end_processes()


def assert_imported(path):
    records = tool_json("script", "-i", path).records()
    times = [f"@{record['time']}" for record in records if record["type"] in ("sample", "event")]
    assert len(times) > 100
    assert select(path, f"{PROBLEMS} union all select 'no problem'") == ["no problem"]
    assert collections.Counter(select(path, SAMPLE_TIMES)) == collections.Counter(times)


def test_a_profile(tmp_path):
    path = tmp_path / "perf.data"
    tool("record", "-o", path, *SAMPLING, "--", workload("numbered"), 100, 2000000)
    assert_imported(path)
    assert "numbered" in select(path, "select distinct name from thread join perf_sample using (utid)")
    identified = select(path, "select name from stack_profile_mapping where build_id != ''")
    assert workload("numbered") in identified


def arguments(path):
    numbers = script("recorded"), "--set", "only_numbers=1"
    return "record", "-o", path, *numbers, *SAMPLING, "--", workload("numbered"), 500, 20000


def test_a_scripts_events_and_a_tracepoint(tmp_path):
    path = tmp_path / "perf.data"
    command, *rest = arguments(path)
    tool(command, "-e", "syscalls:sys_enter_lseek", *rest)
    assert_imported(path)
    assert "bpf:numbered" in select(path, "select name from perf_counter_track")


def test_a_killed_run(tmp_path):
    path = tmp_path / "perf.data"
    recorder = start(*arguments(path), "wait")
    assert recorder.read_line() == "done"
    wait_until(lambda: len(tool_json("script", "-i", path).fields("numbered")) == 500)
    recorder.stop(signal.SIGKILL, status=-signal.SIGKILL)
    assert_imported(path)
