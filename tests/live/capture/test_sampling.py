"""-e, -F, -c and -g."""

import pytest
from seeking import seeker, seeks
from settings import sysctl
from support import script, tool, tool_json


def leaves(result, name=None):
    return [sample["stack"][0] for sample in result.records("sample", name)]


@pytest.mark.guest("6.1")
def test_f_alone_falls_back_on_the_timer_without_a_pmu():
    result = tool_json("run", "-F", 199, "-g", "--", *seeker("spin", 100))
    assert "cpu-clock" in result.stderr and "no hardware PMU" in result.stderr
    assert {sample["name"] for sample in result.records("sample")} == {"cpu-clock"}
    refusal = tool("run", "-e", "cycles", "--", "true", status=1).stderr
    assert "cannot sample cycles" in refusal and "-e cpu-clock" in refusal


def test_stacks_have_kernel_and_user_symbols():
    result = tool_json("run", "-F", 999, "-g", "--", *seeker("spin", 100, "calls", 500_000))
    stacks = [[frame["sym"] for frame in s["stack"]] for s in result.records("sample")]
    assert any(stack[:2] == ["spin", "main"] for stack in stacks)
    assert any(frame["dso"] == "[kernel.kallsyms]" and frame["sym"] for frame in leaves(result))


def test_modifiers_keep_user_and_kernel_code_apart():
    result = tool_json("run", "-e", "cpu-clock:u", "-e", "task-clock:k", "-c", 500_000, "--",
                       *seeker("spin", 50, "calls", 500_000))
    in_kernel = {name: {int(frame["addr"], 16) >> 63 for frame in leaves(result, name)}
                 for name in ("cpu-clock:u", "task-clock:k")}
    assert in_kernel == {"cpu-clock:u": {0}, "task-clock:k": {1}}
    assert {sample["period"] for sample in result.records("sample")} == {500_000}


def test_a_period_skips_hits_but_a_frequency_never_thins_a_tracepoint():
    event, command = "syscalls:sys_enter_lseek", seeker("cpu", 0, "calls", 1000)
    assert len(tool_json("run", "-e", event, "-c", 10, "--", *command).records("event")) == 100
    assert len(tool_json("run", "-e", event, "-F", 10, "--", *command).records("event")) == 1000


def test_tracepoints_by_wildcard_have_their_fields():
    result = tool_json("run", "-e", "syscalls:sys_*_lseek", "--", *seeker("calls", 3))
    assert [f["offset"] for f in result.fields("syscalls:sys_enter_lseek")] == [1, 2, 3]
    assert [f["ret"] for f in result.fields("syscalls:sys_exit_lseek")] == [-9] * 3


def test_script_events_have_stacks_under_g():
    [event] = tool_json("run", seeks(), "-g", "--", *seeker("calls", 1)).records("event")
    assert "main" in [frame["sym"] for frame in event["stack"]]


@pytest.mark.parametrize("arguments, status, message", [
    (["-e", "cpu-clok"], 1, "did you mean cpu-clock"),
    (["-e", "sched:sched_swtich"], 1, "did you mean sched:sched_switch"),
    (["-e", "cpu-clock:z"], 1, "unknown event modifier"),
    (["-e", "nothing:*"], 1, "no tracepoint matches"),
    (["-F", "100000000"], 1, "perf_event_max_sample_rate"),
    (["-F", "0"], 2, "-F: '0' is not a whole number"),
    (["-F", "9", "-c", "9"], 2, "not both"),
    (["-e", "cpu-clock", "-c", "5"], 2, "least period"),
    (["--call-graph", "lbr"], 2, "neither fp nor dwarf"),
    ([], 2, "nothing to trace"),
])
def test_a_wrong_event_is_explained(arguments, status, message):
    assert message in tool("run", *arguments, "--", "true", status=status).stderr


@pytest.mark.guest("6.12")
def test_throttling_is_counted_as_perf_would_see_it():
    with sysctl("kernel.perf_event_max_sample_rate", 250):
        result = tool_json("run", "-e", "cpu-clock", "-c", 1_000_000, "--record", "out.data", "--",
                           *seeker("spin", 200))
    throttles = sum(loss["count"] for loss in result.records("lost") if loss["cause"] == "throttled")
    assert throttles > 0 and f"{throttles} times of cpu-clock" in result.stderr
    with open("out.data", "rb") as recording:
        # The header of a THROTTLE record with our trailer: type 5, 64 bytes.
        assert recording.read().count(b"\5\0\0\0\0\0\x40\0") == throttles


def test_a_program_takes_stacks_on_a_precise_user_event():
    """The kernel applies its rule for precise events to the timer too, so this needs no PMU."""
    result = tool_json("run", script("sampled_stacks"), "-g", "-e", "cpu-clock:upp", "-F", 999, "--",
                       *seeker("spin", 100))
    assert any(int(text) >= 2 for text in result.prints)
