"""The flight recorder: what triggers a dump, what a dump holds, and what stays on disk."""

import collections
import os
import random
import re
import resource
import shlex
import shutil
import signal
import statistics
import time
from pathlib import Path

import pytest
from seeking import Waiting
from support import ROOT, Process, execute, script, start, start_json, tool, tool_json, wait_until, workload

SOAK_SECONDS = int(os.environ.get("SOAK_SECONDS", 0))
MS = 1_000_000


class Staller(Process):
    def __init__(self):
        super().__init__(workload("staller"))
        self.order("fast 1")

    def order(self, *lines):
        for line in lines:
            self.send(f"{line}\n")
            self.read_line()


def dumps(stem="perf.data"):
    return sorted(Path().glob(f"{stem}.*"))


def next_dump(tracer, known=()):
    """Waits for one that is not among those known, and for its line."""
    path = wait_until(lambda: min(set(dumps()) - set(known), default=None))
    tracer.wait_for(f"wrote {path}: ")
    return path


def replay(path, *options):
    return tool_json("script", "-i", path, *options)


def steps(result):
    return [fields["number"] for fields in result.fields("step")]


def outlast(ms):
    """Lets a window of this length pass. Longer does no harm."""
    time.sleep(ms / 1000 + 0.2)


def leave_behind(tracer, ms):
    """All so far leaves a window of this length, however busy the machine: a dump ends a chunk."""
    tracer.send_signal(signal.SIGUSR2)
    next_dump(tracer).unlink()
    time.sleep(ms / 1000 + 0.01)


def recording(target, *options, **keywords):
    return start("record", script("flight"), "-p", target.pid, *options, **keywords)


def timing(target, *options):
    function = f"{workload('staller')}:handle"
    return start_json("latency", function, "-p", target.pid, "--record", "perf.data", *options)


@pytest.mark.host_and_guest("6.1", "arm64")
def test_a_dump_has_the_last_moments_and_their_aggregates():
    target = Staller()
    tracer = recording(target, "--keep-last", "800ms", "-g")
    target.order("emit 5")
    assert not os.listdir()
    leave_behind(tracer, 800)
    ordered = time.monotonic_ns()
    target.order("emit 3", "call 0")
    path = next_dump(tracer)
    assert "2 triggers, 2 dumps\n" in tracer.stop().stderr
    assert os.listdir() == [path.name] and re.fullmatch(r"perf\.data\.\d{16}", path.name)
    assert path.stat().st_mode & 0o777 == 0o600

    result = replay(path)
    about, (reason,) = result.summary["dump"], result.records("event", "reason")
    assert about["trigger"] == "dump()" and not about["cut_short"]
    assert about["start"] <= about["trigger_time"] - 800 * MS and reason["time"] <= about["trigger_time"] <= about["end"]
    # Only a machine that stalled between the orders leaves any of the three out.
    if about["start"] < ordered:
        assert steps(result) == [6, 7, 8] and result.one("hist", "numbers")["count"] == 3
    assert reason["comm"] == "staller" and "main" in [frame["sym"] for frame in reason["stack"]]


def test_stock_perf_opens_a_dump():
    target = Staller()
    tracer = recording(target, "--keep-last", "100ms", "-g", "-z")
    outlast(100)
    target.order("call 0")
    path = next_dump(tracer)
    tracer.stop()
    result = execute("perf", "script", "-i", path)
    assert re.search(r"staller .*bpf:reason.* start=0\n(\t.*\n)*\t.* main\+", result.stdout) and not result.stderr


def test_perf_gets_the_build_id_of_a_program_that_has_replaced_another():
    shutil.copy("/bin/sh", "program")
    target = Process("sh", "-c", "read line; ./program -c 'exec env echo'; read line; ./program wait")
    tracer = start("record", "-e", "cpu-clock", "-p", target.pid, "--keep-last", "100ms")
    target.send("\n")
    target.read_line()
    leave_behind(tracer, 100)
    os.rename("program", "former")
    shutil.copy(workload("seeker"), "program")
    target.send("\n")
    target.wait_for("waiting")
    tracer.stop()
    build_id = execute("perf", "buildid-list", "-i", "program").stdout.strip()
    assert f"{build_id} {Path('program').resolve()}" in execute("perf", "buildid-list", "-i", *dumps()).stdout


@pytest.mark.parametrize("order, options", [("span", ["--dump-on", "slow"]), ("call", [])])
def test_a_span_is_whole_though_longer_than_the_window(order, options):
    target = Staller()
    tracer = recording(target, "--keep-last", "50ms", *options)
    target.order("emit 2")
    outlast(0)
    began = time.monotonic_ns()
    target.order("emit 2")
    outlast(50)
    target.order(f"{order} {began}")
    result = replay(next_dump(tracer))
    (span,) = result.records("event")[len(steps(result)):]
    assert steps(result)[-2:] == [3, 4] and result.summary["dump"]["start"] <= span["time"] - span["duration"]
    assert result.records("event")[0]["comm"] == "staller"


def test_memory_cuts_a_dump_short_and_it_says_so():
    target = Staller()
    tracer = recording(target, "--keep-last", "1h", "--keep-size", "4M", "-m", "8M")
    target.order("emit 80000", "call 0")
    path = next_dump(tracer)
    assert "--keep-size cut it short" in tracer.stop().stderr
    result = replay(path)
    assert 1000 < len(steps(result)) < 4 * 2**20 / 64 and result.summary["dump"]["cut_short"]
    assert steps(result) == list(range(steps(result)[0], 80001))
    assert "--keep-size cut it short" in result.stderr


def test_a_flood_after_a_trigger_does_not_push_it_out():
    target = Staller()
    tracer = recording(target, "--keep-size", "4M", "-m", "8M", "--dump-on", "slow", "--dump-after", "1h")
    target.order("span 0", "emit 50000")
    result = replay(next_dump(tracer))
    assert result.fields("slow") and len(steps(result)) > 1000


def test_triggers_share_a_dump_that_has_what_follows():
    target = Staller()
    tracer = recording(target, "--keep-last", "1h", "--dump-on", "slow", "--dump-after", "1h")
    target.order("span 0", "span 0", "call 0", "emit 2")
    outlast(0)
    assert not dumps()
    assert "3 triggers, 1 dump\n" in tracer.stop().stderr
    result = replay(*dumps())
    assert steps(result) == [1, 2] and result.summary["dump"]["triggers"] == 3


def test_recording_goes_on_and_only_the_newest_dumps_of_this_run_stay():
    others = [Path("perf.data.2001010100000000"), Path("perf.data.old")]
    for path in others:
        path.write_text("not ours")
    target = Staller()
    tracer = recording(target, "--keep-last", "1h", "--max-dumps", 1)
    target.order("emit 1")
    tracer.send_signal(signal.SIGUSR2)
    first = next_dump(tracer, others)
    first.write_text("now another file")
    target.order("emit 1000", "call 0")
    second = next_dump(tracer, [*others, first])
    target.order("emit 1000", "call 0")
    assert "3 triggers, 3 dumps; --max-dumps kept the newest 1" in tracer.stop().stderr
    (last,) = set(dumps()) - {*others, first}
    assert last != second and all(path.exists() for path in [*others, first])
    assert steps(replay(last)) == list(range(1, 2002))


@pytest.mark.parametrize("order, name", [("span 0", "slow"), ("call 0", "dump()")])
def test_a_trigger_is_not_lost_in_a_full_ring(order, name):
    target = Staller()
    os.sched_setaffinity(target.pid, [min(os.sched_getaffinity(0))])
    tracer = recording(target, "--keep-last", "1h", "--dump-on", "slow", "-m", "8K")
    tracer.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
    target.order("emit 1000", order)
    tracer.send_signal(signal.SIGCONT)
    result = replay(next_dump(tracer))
    assert result.summary["dump"]["trigger"] == name and not result.fields("slow") + result.fields("reason")
    assert len(steps(result)) + result.summary["lost_events"] == 1001


def test_a_tracepoint_is_not_lost_as_a_trigger_in_a_full_ring():
    target = Staller()
    os.sched_setaffinity(target.pid, [min(os.sched_getaffinity(0))])
    tracer = recording(target, "--keep-last", "1h", "--dump-on", "syscalls:sys_enter_write", "-m", "8K")
    tracer.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
    target.order("emit 1000")
    tracer.send_signal(signal.SIGCONT)
    assert replay(next_dump(tracer)).summary["dump"]["trigger"] == "syscalls:sys_enter_write"


@pytest.mark.guest("6.12")
def test_the_whole_system_is_named_as_it_was():
    sleeper = Process(shutil.copy(workload("seeker"), "./before"), "wait", "spin", 200)
    sleeper.wait_for("waiting")
    tracer = start("record", "-a", "-e", "cpu-clock", "-F", 999, "-g", "--keep-size", "64M")
    sleeper.wait()
    os.unlink("before")
    tracer.send_signal(signal.SIGUSR2)
    path = next_dump(tracer)
    tracer.stop()
    assert re.search(r"^before;.*;main;spin", tool("script", "-i", path, "--format", "folded").stdout, re.M)


@pytest.mark.parametrize("ending", [signal.SIGUSR2, signal.SIGINT])
def test_a_dump_has_the_losses_of_its_own_time(ending):
    target = Staller()
    tracer = start("record", script("filling"), "-p", target.pid, "--keep-last", "400ms")
    target.order("emit 100")
    leave_behind(tracer, 400)
    began = time.monotonic_ns()
    target.order("emit 7")
    tracer.send_signal(ending)
    summary = replay(next_dump(tracer)).summary
    assert summary["causes"]["map_full"] == 7 or summary["dump"]["start"] > began
    assert "105 updates" in (tracer.wait() if ending == signal.SIGINT else tracer.stop()).stderr


def test_a_full_disk_costs_one_dump():
    target = Staller()
    tracer = recording(target, "--keep-last", "1h")
    resource.prlimit(tracer.pid, resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
    target.order("emit 1000", "call 0")
    tracer.wait_for("lost a dump of ")
    assert not os.listdir()
    resource.prlimit(tracer.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    target.order("call 0")
    assert "1 of 2 dumps could not be written" in tracer.stop(status=1).stderr
    assert len(steps(replay(*dumps()))) == 1000


def test_a_tracepoint_is_a_trigger():
    options = ["--keep-last", "1h", "--dump-on", "sched:sched_process_fork"]
    assert "0 triggers, 0 dumps" in tool("record", "-F", 99, *options, "--", "true").stderr
    assert not os.listdir()
    tool("record", "-F", 99, *options, "--", "sh", "-c", "/bin/true; :")
    result = replay(*dumps())
    assert result.summary["dump"]["trigger"] == result.one("event")["name"] == "sched:sched_process_fork"


def suggested_command(stderr):
    return shlex.split(re.findall("see `bpftrace-lite (.*)`", stderr)[-1])


@pytest.mark.host_and_guest("6.12")
def test_the_suggested_command_gives_the_critical_path_of_a_stall():
    target = Staller()
    tracer = timing(target, "--threshold", "300ms", "--off-cpu", "--keep-last", "50ms")
    outlast(50)
    target.order("fast 10", "stall 400")
    next_dump(tracer)
    live = tracer.stop()
    assert live.one("hist")["count"] == 11
    result = tool(*suggested_command(live.stderr), "--format", "json")
    (span,) = (span for span in result.records("slow_span") if span["fields"]["result"] == 1)
    (cause,) = (step for step in span["path"] if step.get("wait") == "timer")
    assert cause["tid"] != span["tid"] and "wait_for_timer" in [frame["sym"] for frame in cause["stack"]]


def test_a_thread_that_fell_asleep_before_the_window_has_its_stack():
    program = shutil.copy(workload("staller"), "program")
    target = Process(f"./{program}")
    target.send("fast 1\n")
    target.read_line()
    tracer = start("record", "--off-cpu", "-p", target.pid, "--keep-last", "100ms")
    outlast(100)
    os.unlink(program)
    tracer.stop()
    result = tool("script", "-i", *dumps(), "--off-cpu", "--format", "folded")
    (line,) = (line for line in result.lines if "sleep_for_ever" in line)
    assert re.search(r"futex.*;\[blocked\] \d+$", line)


def test_the_signal_shows_a_call_that_hangs():
    target = Staller()
    tracer = timing(target, "--threshold", "100ms", "--off-cpu", "--keep-last", "50ms")
    target.order("hang")
    outlast(100)
    tracer.send_signal(signal.SIGUSR2)
    next_dump(tracer)
    result = replay(*dumps(), "--slowest", 1)
    span = result.one("slow_span")
    assert span["unfinished"] and span["duration"] >= 300 * MS
    assert result.summary["dump"]["start"] <= span["time"] - span["duration"]


def test_100_of_100_stalls_are_caught():
    target = Staller()
    tracer = timing(target, "--threshold", "5ms", "--off-cpu", "--keep-last", "50ms", "--max-dumps", 100)
    for _ in range(100):
        target.order("fast 20", "stall 6")
    tracer.stop()
    caught = set()
    for path in dumps():
        result = replay(path, "--slowest", 1000)
        assert not result.summary["dump"]["missed_triggers"]
        for span in result.records("slow_span"):
            if not span["unfinished"] and not span["unknown"] and span["path"]:
                caught.add(span["fields"]["result"])
    assert caught >= set(range(1, 101)) and len(dumps()) < 50


def without_times_and_pids(result):
    """The keys of by_stack are stack ids, which differ between runs."""
    aggregates = (repr(record) for record in result.records() if "start" in record and record["name"] != "by_stack")
    return sorted(re.sub(r"'(start|end|wall_time|pid|tgid)': [^,}]+", "", text) for text in aggregates)


@pytest.mark.parametrize("name", ["aggregate_kinds", "aggregate_keys", "plain_results"])
def test_aggregates_add_up_as_if_read_once(name):
    numbers = random.Random(19)
    for part in "abc":
        lines = [(numbers.randrange(6), numbers.getrandbits(numbers.choice([3, 12, 20, 64])), numbers.randrange(4)) for _ in range(200)]
        lines += [(9, 0, numbers.randrange(1, 9)) for _ in range(10)]
        Path(part).write_text("".join(f"{channel} {value} {key} 2\n" for channel, value, key in lines))
    feeding = ["--", "setarch", "-R", "sh", "-c", "for part in a b c; do $0 $part; sleep 0.07; done", workload("feed")]
    once = without_times_and_pids(tool_json("run", script(name), *feeding))
    in_parts = without_times_and_pids(tool_json("run", script(name), "--record", "perf.data", "--keep-last", "1ms", *feeding))
    assert len(once) > 5 and in_parts == once


def test_profile_keeps_a_recording():
    live = tool("profile", "-F", 999, "--record", "perf.data", "--", workload("seeker"), "spin", 50)
    assert "spin" in live.stdout and tool("script").stdout == live.stdout


def test_a_dump_of_profile_has_only_the_last_stacks():
    target = Waiting("spin", 50, "wait", "calls", -1)
    tracer = start("profile", "-F", 999, "--format", "folded", "--record", "perf.data", "--keep-last", "300ms", "-p", target.pid)
    target.advance()
    leave_behind(tracer, 300)
    clock = ~target.pid << 3 | 2  # the kernel's encoding of a process's CPU clock
    until = time.clock_gettime(clock) + 0.05
    target.send()
    wait_until(lambda: time.clock_gettime(clock) > until)
    live, dumped = tracer.stop().stdout, tool("script", "-i", *dumps(), "--format", "folded").stdout
    assert ";spin" in live and ";spin" not in dumped and ";syscall" in dumped


def test_a_stack_from_before_the_window_never_gets_another_plugins_names():
    target = Process(workload("turns"), workload("libplugin_a.so"), workload("libplugin_b.so"))
    tracer = start("record", script("stack_keys"), "-p", target.pid, "--keep-last", "100ms")
    for line in "keep", "plugins 1", "hold 1":
        target.send(f"{line}\n")
        target.read_line()
    outlast(100)
    target.send("count\n")
    target.read_line()
    tracer.stop()
    (kept,) = (record for record in replay(*dumps()).records("count", "kept_paths") if record["key"])
    assert "in_plugin_b" not in repr(kept)


CHURN = 'while read n; do for i in $(seq $n); do cp "$0" p$i; ./p$i spin 1 calls 1; rm p$i; done; done'


def test_churn_leaves_memory_flat_and_frames_named():
    """`make test-flight-soak` runs this for long enough to see that nothing grows.

    The live output stands for a full recording, whose replay is the same.
    """
    batch = 100 if SOAK_SECONDS else 10
    target = Process("sh", "-c", CHURN, workload("seeker"))
    options = ["-F", 999, "-g", "-p", target.pid, "--record", "perf.data", "--keep-last", "2s" if SOAK_SECONDS else "500ms"]
    tracer = start_json("run", script("seeks"), *options)
    live, sizes, rounds, began = collections.deque(maxlen=50_000), [], 0, time.monotonic()
    while time.monotonic() - began < (SOAK_SECONDS or 1) or len(sizes) < 4 or (SOAK_SECONDS and rounds < 20):
        target.send(f"{batch}\n")
        for _ in range(batch):
            while (record := tracer.read_record())["type"] != "event":
                live.append(record)
            live.append(record)
        sizes.append(int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{tracer.pid}/status").read_text())[1]))
        tracer.forget_output()
        rounds += 1
        # The caches of symbols fill first.
        if SOAK_SECONDS and rounds == 20:
            sizes, began = [], time.monotonic()
    target.send("100000\n")
    tracer.read_record("event")
    live.extend(tracer.stop().records())
    full = {(record["time"], record["tid"]): record for record in live if "stack" in record}
    named = same = 0
    for record in replay(*dumps()).records():
        if "stack" in record:
            original = full[record["time"], record["tid"]]
            assert record["comm"] == original["comm"]
            named += sum(bool(frame["sym"]) for frame in original["stack"])
            same += sum(bool(ours["sym"]) and ours == theirs for ours, theirs in zip(record["stack"], original["stack"]))
    quarter = len(sizes) // 4
    early, late = max(sizes[quarter : 2 * quarter]), statistics.median(sizes[-quarter:])
    print(f"{rounds * batch} programs; {same} of {named} frames named; resident KiB: {sizes[:: len(sizes) // 4]}")
    assert named and same >= 0.999 * named
    assert not SOAK_SECONDS or late <= 1.1 * early


def test_a_script_may_have_a_dump_of_its_own():
    assert "dump()" not in tool("run", script("own_dump"), "--", "sleep", 600).stderr
    assert "dump() does nothing without --keep-last" in tool("run", script("flight"), "--", "true").stderr


@pytest.mark.parametrize("options, status, message", [
    ("--keep-last 1s -o -", 2, "- is no file"),
    ("--keep-last 1s -o /dev/null", 2, "/dev/null is no file"),
    ("--keep-last 1s -o absent/perf.data", 1, "cannot write absent/perf.data"),
    ("--keep-size 100", 2, "give 1M or more"),
    ("--keep-size 99999G", 2, "more than this machine's memory"),
    ("--keep-last 1s --dump-on slwo", 2, "it takes step, slow, reason, or a tracepoint"),
    ("--keep-last 1s --dump-on sched:absent", 1, "sched:absent"),
])
def test_wrong_options_are_refused_before_the_command_runs(options, status, message):
    assert message in tool("record", script("flight"), *options.split(), "--", "touch", "ran", status=status).stderr
    assert not os.listdir()


def test_the_example_units_command_runs():
    unit = (ROOT / "examples/flight-recorder.service").read_text().replace("\\\n", "")
    words = shlex.split(re.search("^ExecStart=(.*)", unit, re.M)[1])[1:]
    words.remove("-a")
    words[words.index("-o") + 1] = "perf.data"
    assert "oom:mark_victim, or `kill -USR2 " in tool(*words, "--", "true").stderr
