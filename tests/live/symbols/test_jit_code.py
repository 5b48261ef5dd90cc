"""jitdump, code that is mapped twice, and names that come at exit. tests/runtimes has real runtimes."""

import itertools
import os
import pathlib
import re

import pytest
from support import Process, execute, start, start_json, tool, tool_json, workload

SAMPLED = ["-e", "cpu-clock", "-F", "999"]


@pytest.fixture(autouse=True)
def maps():
    """A test adds the JIT maps that it leaves in /tmp."""
    yield (paths := [])
    for path in paths:
        path.unlink(missing_ok=True)


def compiler(memory, log):
    return workload("jit_dump"), memory, log


def finish(process, *names):
    process.send("".join(name + "\n" for name in names))
    return process.wait()


def map_of(result):
    return pathlib.Path(f"/tmp/perf-{re.search(r'pid ([0-9]+)', result.stderr)[1]}.map")


def generated(result):
    """The names of the samples in generated code, in order, without repeats."""
    leaves = (sample["stack"][0] for sample in result.records("sample"))
    names = (f["sym"] for f in leaves if re.search(r"/jit-\d|/perf-\d|memfd", f["dso"] or ""))
    return [name for name, _ in itertools.groupby(names)]


@pytest.mark.parametrize("memory", ["anonymous", "twice"])
def test_a_live_run_names_what_the_jitdump_still_buffers_and_its_recording_keeps_that(memory):
    tracer = start_json("run", *SAMPLED, "--record", "perf.data", "--", *compiler(memory, "dump"))
    for name in ("first", "second"):
        tracer.send(name + "\n")
        while tracer.read_record("sample")["stack"][0]["sym"] != name:
            pass
    (dump,) = pathlib.Path().glob("jit-*.dump")
    assert dump.stat().st_size == 0
    live = finish(tracer, "third")
    assert generated(live) == ["first", "second", "third"]
    dump.unlink()
    assert tool_json("script", "-i", "perf.data").records("sample") == live.records("sample")


@pytest.mark.host_and_guest("arm64")
def test_a_jitdumps_unwind_data_leads_to_the_caller():
    options = *SAMPLED, "--call-graph", "dwarf"
    result = finish(start_json("run", *options, "--", *compiler("anonymous", "dump")), "loop")
    stacks = [[frame["sym"] for frame in s["stack"]] for s in result.records("sample")]
    assert {tuple(stack[:3]) for stack in stacks if stack[0] == "loop"} == {("loop", "run", "main")}


def test_stacks_counted_in_the_kernel_have_the_name_of_their_time():
    options = "-F", 999, "--format", "folded"
    result = finish(start("profile", *options, "--", *compiler("anonymous", "dump")), "first", "next")
    assert re.search(r";first \d+$", result.stdout, re.M)


def test_an_address_in_a_payload_has_the_name_of_its_time():
    command = compiler("anonymous", "dump")
    program = '%s:run { printf("%%ps", (void *)arg0); }' % command[0]
    live = finish(start_json("run", "-x", program, "--record", "perf.data", "--", *command), "first", "second", "third")
    assert live.prints == tool_json("script").prints == ["first", "second", "third"]


def perf_record(*command, options=()):
    return Process("perf", "record", "-N", "-o", "perf.data", *SAMPLED, *options, "--", *command)


def test_perfs_recordings_need_no_inject_step():
    finish(perf_record(*compiler("anonymous", "dump"), options=["-k", "mono"]), "first", "second")
    assert generated(tool_json("script", "-i", "perf.data")) == ["first", "second"]
    (dump,) = pathlib.Path().resolve().glob("jit-*.dump")
    os.chown(dump, 12345, 0)
    refused = tool_json("script", "-i", "perf.data")
    assert generated(refused) == [None] and f"not using {dump}" in refused.stderr
    dump.unlink()
    os.mkfifo(dump)
    assert f"{dump} is missing" in tool("script", "-i", "perf.data").stderr


@pytest.mark.parametrize("names, shown", [(["only"], "only"), (["first", "second"], None)])
def test_on_another_clock_only_an_address_with_one_name_gets_it(names, shown):
    finish(perf_record(*compiler("anonymous", "dump")), *names)
    assert generated(tool_json("script", "-i", "perf.data")) == [shown]


def test_perfs_recording_misses_its_jit_map_and_a_file_without_a_build_id(maps):
    program = pathlib.Path("program").resolve()
    execute("objcopy", "-R", ".note.gnu.build-id", workload("jit_dump"), program)
    # The timer may never hit the program's own code, but its first instruction always faults.
    finish(perf_record(program, "anonymous", "map", options=["-g", "-e", "faults/period=1/"]), "first")
    whole = tool_json("script", "-i", "perf.data")
    maps.append(pathlib.Path(f"/tmp/perf-{whole.records('sample')[0]['pid']}.map"))
    assert generated(whole) == ["first"] and "missing" not in whole.stderr
    maps[0].unlink()
    program.unlink()
    notices = tool("script", "-i", "perf.data").stderr
    assert notices.count(f"{maps[0]} is missing") == notices.count(f"{program} is missing") == 1


def test_a_jit_map_names_code_that_is_mapped_twice(maps):
    result = finish(start_json("run", *SAMPLED, "--", *compiler("twice", "map")), "first")
    maps.append(map_of(result))
    assert generated(result) == ["first"]


@pytest.mark.parametrize("packing", [[], ["-z"]])
def test_names_that_come_at_exit_reach_folded_stacks_and_the_recording(maps, packing):
    target = Process(*compiler("anonymous", "exit"))
    maps.append(pathlib.Path(f"/tmp/perf-{target.pid}.map"))
    options = *SAMPLED, "-p", target.pid
    folded = start("run", *options, "--format", "folded", "--record", "perf.data", *packing)
    # The tool lags behind its target. Once this one has printed, both have looked in vain.
    witness = start_json("run", *options)
    for _ in range(3):
        target.send("late\n")
        while witness.read_record("sample")["stack"][0]["dso"] != str(maps[0]):
            pass
    target.wait()
    live = folded.wait().stdout
    assert re.search(r";late \d+$", live, re.M) and ".map" not in live
    maps[0].unlink()
    assert tool("script", "-i", "perf.data", "--format", "folded").stdout == live
    assert generated(tool_json("script", "-i", "perf.data")) == ["late"]
