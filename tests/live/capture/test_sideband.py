"""Other people's BPF programs, and what the side-band thread catches."""

import os
import re
import signal

import pytest
from seeking import Waiting, seeker, seeks
from support import Process, execute, script, start, tool, wait_until, workload


def bpf_user(name, life_us=-1):
    """A process that has loaded a program, and the program's id."""
    process = Process(workload("bpf_user"), "load", name, life_us)
    return process, int(process.read_line())


def lines_about(text, name, program_id):
    return [line[line.index("PERF_RECORD"):] for line in text.splitlines()
            if line.endswith((f"_{name}", f", id {program_id}"))]


@pytest.mark.parametrize("events", [[], ["-e", "cpu-clock,page-faults,sched:sched_switch"]],
                         ids=["one_event", "several"])
@pytest.mark.parametrize("name", ["early_x", "early_xy"], ids=["padded", "more_padded"])
def test_a_program_loaded_before_the_start_is_announced_as_perf_reads_it(events, name):
    _, program_id = bpf_user(name)
    live = tool("run", *events, "--show-bpf-events", "--record", "out.data", "--", "true")
    ours = lines_about(live.stdout, name, program_id)
    assert len(ours) == 2
    assert re.fullmatch(rf"PERF_RECORD_KSYMBOL addr ffff\w+ len [1-9]\d* type 1 flags 0x0 name bpf_prog_\w{{16}}_{name}", ours[0])
    assert ours[1] == f"PERF_RECORD_BPF_EVENT type 1, flags 0, id {program_id}"
    perf = execute("perf", "script", "-i", "out.data", "--show-bpf-events")
    assert lines_about(perf.stdout, name, program_id) == ours


def test_a_synthesized_symbol_equals_the_one_that_the_kernel_sends_at_unload():
    user, program_id = bpf_user("unloaded")
    tracer = start("run", "--show-bpf-events", "--", *seeker("wait"))
    user.wait()
    while not tracer.read_line().endswith(f"type 2, flags 0, id {program_id}"):
        pass
    symbols = [line for line in lines_about(tracer.wait().stdout, "unloaded", 0)]
    assert [line.replace("flags 0x1", "flags 0x0") for line in symbols] == [symbols[0]] * 2


def test_an_old_program_with_a_subprogram_has_the_names_that_the_kernel_gave_it():
    owner = start("run", script("stack_at"), "--only", "inside", "--", *seeker("wait"))
    announced = tool("run", "--show-bpf-events", "--", "true").stdout
    symbols = re.findall(r"PERF_RECORD_KSYMBOL .*_(?:inside|send)\n", owner.wait().stdout)
    assert len(symbols) == 2 and all(symbol in announced for symbol in symbols)


def test_by_default_only_the_scripts_own_symbols_are_shown():
    result = tool("run", seeks(), "--", workload("bpf_user"), "load", "other", 0)
    assert [line.rsplit("_", 1)[1] for line in result.lines if "PERF_RECORD" in line] == ["seek"]
    assert "PERF_RECORD" not in tool("run", seeks(), "--hide-bpf-events", "--", "true").stdout


def test_a_brief_programs_info_is_caught():
    tool("record", "-o", "out.data", "--", workload("bpf_user"), "load", "brief_one", 200_000)
    header = execute("perf", "report", "--header-only", "-I", "-i", "out.data").stdout
    assert re.search(r"bpf_prog_info \d+: bpf_prog_\w+_brief_one", header)


def test_a_program_that_gets_away_keeps_its_name_and_is_counted():
    tracer = start("run", "--show-bpf-events", "--record", "out.data", "--", *seeker("wait"))
    tracer.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
    user, program_id = bpf_user("got_away", 0)
    wait_until(lambda: not execute(workload("bpf_user"), "exists", program_id).stdout)
    tracer.send_signal(signal.SIGCONT)
    result = tracer.wait()
    assert len(lines_about(result.stdout, "got_away", program_id)) == 4
    assert re.search(r"[1-9]\d* details? of BPF programs: gone before", result.stderr)


def test_cmdline_is_that_of_a_new_process_and_of_an_old_one():
    arguments = "run", seeks(), "--fields", "cmdline,event"
    steps = "calls", 1, "wait"
    tracer = start(*arguments, "--", "sh", "-c", '"$@"; true', "-", *seeker(*steps))
    while "bpf:seek" not in (line := tracer.read_line()):
        pass
    assert "seeker calls 1 wait" in line and "sh -c" not in line

    old = Waiting("child", 1)
    tracer = start(*arguments, "-p", old.pid)
    old.wait()
    assert "seeker wait child 1" in tracer.wait().stdout


@pytest.mark.guest("6.12")
def test_cost_reports_each_programs_runs():
    result = tool("run", seeks(), "--cost", "--", *seeker("calls", 1000))
    runs, each = map(int, re.search(r"cost of on_seek: (\d+) runs, (\d+) ns each", result.stderr).groups())
    assert runs >= 1000 and each > 0
