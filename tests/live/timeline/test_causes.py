"""The critical path of a slow span, against causes that workloads/causes.c plants beside a busy decoy."""

import json
import os
import re
import time
from collections import Counter
from itertools import dropwhile
from pathlib import Path

import pytest
from joined import folded, weight_of
from support import ARM64, IN_GUEST, TOOL, Process, script, start, start_json, tool, tool_json, wait_until, workload

COUNT = int(os.environ.get("CAUSES_COUNT", 3 if IN_GUEST else 10))


def arguments(mode, *options, count=COUNT, path=()):
    program = workload("causes")
    # On arm64, clang 14 gives an epilogue no unwind table, which leaves only the kernel's return probe.
    return f"{program}:serve", "-F", 199 if IN_GUEST else 999, *["--unsafe"] * ARM64, *options, "--", program, mode, count, *path


def slow_spans(mode, *options, **keywords):
    """Each slow call is followed by a quick one."""
    result = tool_json("latency", *arguments(mode, "--slowest", 2 * COUNT, *options, **keywords))
    return checked(sorted(result.records("slow_span"), key=lambda span: span["time"])[::2])


def checked(spans):
    assert len(spans) == COUNT
    for span in spans:
        ends = [span["time"] - span["duration"], *(step["start"] + step["duration"] for step in span["path"])]
        assert ends == [*(step["start"] for step in span["path"]), span["time"]]
        assert "decoy" not in {step["comm"] for step in span["path"]}
    assert time_of(spans, is_unexplained) <= 0.01 * time_of(spans)
    return spans


def functions(step):
    return {frame["sym"] for frame in step["stack"]}


def is_unexplained(step):
    return step["state"] == "unknown" or step["state"] == "blocked" and not step["wait"]


def time_of(spans, wanted=lambda step: True):
    return sum(step["duration"] for span in spans for step in span["path"] if wanted(step))


def assert_comes_first(spans, expected, cause, states=("running", "blocked", "unknown")):
    """A busy machine adds any amount of waiting, for a CPU and for other programs. That is left out.

    An emulated CPU stalls for longer than any cause lasts, so in a guest it only has to be there.
    """
    if IN_GUEST:
        assert time_of(spans, lambda step: step["state"] in states and cause(step) == expected) > 0
        return
    hits = 0
    for span in spans:
        times = Counter()
        for step in span["path"]:
            times[cause(step)] += step["duration"] * (step["state"] in states and "waker" not in step)
        hits += times.most_common(1)[0][0] == expected
    assert hits >= 0.95 * len(spans)


def work_of(step):
    return step["comm"], step["hops"], "planted_work" in functions(step)


@pytest.mark.parametrize("mode, hops", [
    ("mutexes", 2),
    pytest.param("tcp", 1, marks=pytest.mark.host_and_guest("6.1", "arm64")),
    pytest.param("condition", 1, marks=pytest.mark.host_and_guest("arm64")),
    ("pipe", 1),
    ("flock", 1),
    ("child", 1),
])
def test_the_path_leads_to_the_thread_that_worked(mode, hops):
    spans = slow_spans(mode)
    # On a busy machine the culprit may be done before a thread in the middle gets to wait for it.
    assert_comes_first(spans, ("culprit", True), lambda step: work_of(step)[::2])
    assert time_of(spans, lambda step: work_of(step) == ("culprit", hops, True)) > 0


@pytest.mark.host_and_guest("6.1", "arm64")
def test_a_timer_is_not_blamed_on_the_task_that_it_interrupted():
    spans = slow_spans("timer")
    assert_comes_first(spans, "timer", lambda step: step.get("wait"))
    assert time_of(spans, lambda step: "nap" in functions(step) and step.get("wait", "timer") != "timer") == 0
    assert time_of(spans, lambda step: step["hops"]) == 0


@pytest.mark.host_and_guest("6.1", "7.2", "arm64")
def test_nor_is_a_brief_one_which_takes_no_stack_if_a_task_ends_it():
    """The decoy is mostly in system calls."""
    spans = slow_spans("timers")
    assert time_of(spans, lambda step: step["hops"]) == 0 < time_of(spans, lambda step: step.get("wait") == "timer")


def test_a_recording_has_no_mappings_of_a_bystander():
    for _ in os.sched_getaffinity(0):
        Process("nice", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M")
    tool("latency", *arguments("timer", "--slowest", 1, "--record", "perf.data"))
    mappings = tool("script", "--show-mmap-events").stdout
    assert "/causes" in mappings and "/dd" not in mappings


@pytest.mark.parametrize("mode, hops", [("timeouts", 1), ("relay", 2)])
def test_the_path_leads_past_timeouts(mode, hops):
    """An answer that comes while a timeout has its thread awake wakes nobody. Such spans are left out."""
    def is_planted(step):
        return work_of(step) == ("culprit", hops, True)

    spans = tool_json("latency", *arguments(mode, "--slowest", 30, count=30)).records("slow_span")
    spans = [span for span in spans if time_of([span], is_planted)]
    assert time_of(spans, lambda step: step.get("wait") == "timer") < time_of(spans, is_planted) / 4


def test_a_timer_is_not_the_cause_of_a_wait_that_goes_on():
    target = Process(workload("causes"), "hang", 1)
    target.read_line()
    tracer = start_json("latency", f"{workload('causes')}:serve", "--slowest", 1, "-p", target.pid)
    target.send()
    target.read_line()
    wait_until(lambda: Path(f"/proc/{target.pid}/stat").read_text().split()[2] == "S")
    spans = tracer.stop().records("slow_span")
    assert time_of(spans, lambda step: step.get("wait") == "timer") == 0 < time_of(spans, is_unexplained)


@pytest.mark.guest("6.1")
def test_the_disk():
    assert_comes_first(slow_spans("disk", path=["/dev/vda"]), "disk", lambda step: step.get("wait"), ["blocked"])


def test_time_waiting_for_a_cpu_names_who_had_it():
    spans = slow_spans("hog")
    assert time_of(spans, lambda step: step["state"] == "waiting") > 0.7 * time_of(spans)
    assert time_of(spans, lambda step: step.get("throttled")) == 0
    behind = Counter()
    for step in (step for span in spans for step in span["path"] if "behind" in step):
        behind[step["behind"]["comm"]] += step["duration"]
    # Other programs may run there too, but the decoy has the other CPUs.
    assert behind["culprit"] > 0 == behind["causes"] and (behind["decoy"] == 0 or len(os.sched_getaffinity(0)) == 1)


@pytest.mark.guest("6.1", "7.2")
def test_cgroup_throttling():
    group = Path("/sys/fs/cgroup/throttled")
    (group.parent / "cgroup.subtree_control").write_text("+cpu")
    group.mkdir()
    (group / "cpu.max").write_text("10000 100000")
    program = workload("causes")
    command = "sh", "-c", f'echo $$ >{group}/cgroup.procs; exec "$@"', "-", program, "busy", COUNT
    result = tool_json("latency", f"{program}:serve", "-F", 99, "--slowest", COUNT, "--", *command)
    spans = checked(result.records("slow_span"))
    assert time_of(spans, lambda step: step.get("throttled")) > time_of(spans, lambda step: step["state"] == "waiting") / 2


def record_outsider(answer, *options, count=COUNT):
    os.mkfifo("answers")
    Path("answer.py").write_text(f"import os, sys, time\n{answer}")
    shell = '"$@" <answers | exec python3 answer.py >answers'
    options = "--slowest", count, "--record", "kept", *options
    Process("sh", "-c", shell, "-", TOOL, "latency", *arguments("outsider", *options, count=count)).wait()


def test_a_waker_outside_the_target_is_named_with_its_stack():
    record_outsider("while os.read(0, 1): time.sleep(0.03); os.write(1, b'x')", "--format", "json", "-o", "out")
    spans = checked(tool_json("script", "-i", "kept", "--symfs", ".", "--slowest", COUNT).records("slow_span"))
    assert spans == [record for record in map(json.loads, open("out")) if record["type"] == "slow_span"]
    waits = [step for span in spans for step in span["path"] if step["state"] == "blocked" and "ask" in functions(step)]
    assert waits
    for step in waits:
        assert (step["wait"], step["waker"]["comm"]) == ("thread", "python3")
        assert any("pipe_write" in frame["sym"] for frame in step["waker_stack"])
        assert {"Py_BytesMain", "_start"} <= {frame["sym"] for frame in step["waker_stack"]}
    assert re.search(r"for python3 \d+, outside the target\s+_?Py\w+ \(write\)", tool("script", "-i", "kept", "--slowest", 1).stdout)


def test_a_waker_outside_the_target_has_its_stack_after_an_exec():
    answer = """if sys.argv[1:]: os.write(1, b'x')
if os.read(0, 1): time.sleep(0.1); os.execv(sys.executable, ['python3', 'answer.py', 'again'])"""
    record_outsider(answer, "-o", os.devnull, count=2)
    last = max(tool_json("script", "-i", "kept", "--slowest", 2).records("slow_span"), key=lambda span: span["time"])
    assert "Py_BytesMain" in {frame["sym"] for step in last["path"] for frame in step.get("waker_stack", ())}


@pytest.mark.guest("6.1")
def test_a_waker_outside_a_cgroup_has_its_stack():
    group = Path("/sys/fs/cgroup/woken")
    (group.parent / "cgroup.subtree_control").write_text("+cpu")
    group.mkdir()
    target = Process(workload("causes"), "outsider", 2)
    assert target.popen.stdout.read(1)
    (group / "cgroup.procs").write_text(str(target.pid))
    tracer = start_json("latency", f"{workload('causes')}:serve", "-F", 99, "--slowest", 1, "--cgroup", group)
    target.send("x")
    assert target.popen.stdout.read(1)
    wait_until(lambda: Path(f"/proc/{target.pid}/stat").read_text().split()[2] == "S")
    time.sleep(0.01)  # A briefer wait gets no user frames.
    target.send("x")
    target.wait()
    (span,) = tracer.stop().records("slow_span")
    (step,) = (step for step in span["path"] if step.get("waker", {}).get("pid") == os.getpid())
    assert "_PyEval_EvalFrameDefault" in {frame["sym"] for frame in step["waker_stack"]}


def test_an_outsider_that_wakes_a_crowd_does_not_flood_the_ring_with_its_stack():
    crowd = """import os, threading
for _ in range(600): threading.Thread(target=os.read, args=(0, 1)).start()
print(flush=True)"""
    target = Process("python3", "-c", crowd)
    target.read_line()
    tracer = start("run", "-F", 99, "--wakers", "--format", "folded", "-p", target.pid)
    target.wait()
    stacks = folded(tracer.wait())
    woken = Counter()
    for stack, weight in stacks.items():
        woken[tuple(dropwhile(lambda frame: frame != "[blocked]", stack))] += weight
    assert 0 < weight_of(woken, "pipe_release", "_PyEval_EvalFrameDefault") < weight_of(woken, "pipe_release") / 2


@pytest.mark.parametrize("label", [(), ("--label", "pid()")], ids=["plain", "label"])
def test_calls_under_the_threshold_are_compared_with(label):
    result = tool("latency", *arguments("timer", "--threshold", "35ms", "--slowest", 2, "--record", "perf.data", *label))
    report = result.stdout[result.stdout.index("slow_call: the slowest") :]
    assert re.search(r"A quick span takes .* more:\n +\+[\d.]+m?s blocked on a timer  nap", report)
    assert report in tool("script", "--slowest", 2).stdout
    assert all(event["duration"] >= 35e6 for event in tool_json("script").records("event"))


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    path = tmp_path_factory.mktemp("chain") / "perf.data"
    live = tool("latency", *arguments("mutexes", "--slowest", 1, "--record", path))
    return live, lambda *options: tool("script", "-i", path, *options)


def test_the_text_is_an_indented_account_that_fits(chain):
    live, replay = chain
    report = live.stdout[live.stdout.index("slow_call: the slowest") :]
    assert report in replay("--slowest", 1).stdout
    assert max(map(len, report.splitlines())) <= 100 and "schedule" not in report and "waiting" not in report
    chain = r"% blocked  take_outer \(pthread_mutex_lock\) < serve.*\n.*%  for middle \d+\n(.*\n)*.*%   blocked  hold_outer.*\n"
    assert re.search(chain + r".*%    for culprit \d+\n(.*\n)*.*%     running  planted_work", report)
    assert re.search(r"A quick span takes .* more:\n(.*\n)*? +\+[\d.]+m?s blocked  take_outer", report)


def test_flame_graphs_go_on_into_the_wakers(chain):
    _, replay = chain
    options = "--during", "slow_call", "--format", "folded"
    plain, stacks = (folded(replay(*options, option)) for option in ("--off-cpu", "--wakers"))
    assert weight_of(stacks) == pytest.approx(weight_of(plain), abs=len(stacks))
    chain = r"take_outer;.*\[blocked\];\[waker:middle\];.*hold_outer;.*\[blocked\];\[waker:culprit\];.*planted_work"
    assert sum(weight for stack, weight in stacks.items() if re.search(chain, ";".join(stack))) > 5000
    assert weight_of(plain, "planted_work") == weight_of(stacks, "other_work") == 0
    assert weight_of(folded(replay(*options, "--wakers", "--span-window", "1ms")), "planted_work") == pytest.approx(
        weight_of(stacks, "planted_work"), rel=0.01)
    assert weight_of(folded(replay("--wakers", "--format", "folded")), "take_outer", "planted_work") > 5000
    assert "[waker:culprit]" in replay("--wakers", "--format", "flamegraph").stdout


def test_a_flame_graph_names_a_timer():
    assert weight_of(folded(tool("latency", *arguments("timer", "--wakers", "--format", "folded", count=1))), "nap", "[timer]") > 0


def test_a_flame_graph_leads_past_timeouts():
    stacks = folded(tool("latency", *arguments("timeouts", "--wakers", "--format", "folded", count=30)))
    # The culprit itself ends only the last 2 ms or so of each 20. On a busy machine, some of its answers wake nobody.
    assert weight_of(stacks, "[waker:culprit]") > weight_of(stacks, "[timer]") / 3


def test_traces_draw_wakeups_as_arrows(chain):
    _, replay = chain
    events = json.loads(replay("--off-cpu", "--format", "trace").stdout)["traceEvents"]
    names = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    tails, heads = ({event["id"]: names[event["tid"]] for event in events if event["ph"] == phase} for phase in "sf")
    assert {("culprit", "middle"), ("middle", "causes")} <= {(tails[id], heads[id]) for id in tails | heads}


def test_a_waker_shows_the_span_that_it_was_in():
    """That span has ended when the waiter's does, or else it ends a moment later."""
    tool("latency", *arguments("nested", "--slowest", 1, "--record", "perf.data"))
    spans = tool_json("script", "--slowest", 99).records("slow_span")
    steps = [step for span in spans if span["tid"] == span["pid"] for step in span["path"]]
    steps = [step for step in steps if "planted_work" in functions(step) and "span" in step]
    assert steps and all(step["span"]["result"] == step["tid"] for step in steps)
    assert re.search(r"for culprit (\d+), in duration=\S+ result=\1\n", tool("script", "--slowest", 99).stdout)


def test_a_request_is_charged_with_its_own_work_on_any_thread():
    options = "--slowest", 4, "--record", "perf.data"
    result = tool_json("run", script("handoffs"), *options, "--", workload("pool"))
    assert not result.records("event", "turn") and tool_json("script").records("event", "turn")
    spans = result.records("slow_span")
    assert sorted(span["fields"]["id"] for span in spans) == [1, 2, 3, 4]
    for span in spans:
        assert time_of([span]) == span["duration"] == span["running"] + span["waiting"] + span["blocked"] + span["unknown"]
        assert time_of([span], lambda step: step.get("wait") == "handoff") > 9e6
        assert time_of([span], lambda step: step.get("wait") == "timer" and "finish" in functions(step)) > 0
        assert time_of([span], lambda step: "chore" in functions(step)) == 0
    threads = {name: {step["tid"] for span in spans for step in span["path"] if name in functions(step)}
               for name in ("parse", "finish")}
    assert threads["parse"] == {spans[0]["pid"]} != threads["finish"] == {spans[0]["tid"]}
    for window in "5s", "1ms":
        stacks = folded(tool("script", "--during", "request", "--off-cpu", "--span-window", window, "--format", "folded"))
        assert weight_of(stacks) == pytest.approx(time_of(spans) / 1000, abs=len(stacks))
        assert weight_of(stacks, "chore") == 0 < min(weight_of(stacks, "parse"), weight_of(stacks, "finish"))
