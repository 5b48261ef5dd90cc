"""--format pprof, judged by `go tool pprof`."""

import datetime
import gzip
import os
import pathlib
import pty
import re
import socket
import time

import pytest
from go_pprof import Profile, pprof
from joined import SAMPLING, folded, trace_requests, weight_of
from support import Process, execute, script, tool, workload

SOURCE = pathlib.Path(__file__).with_name("workloads") / "requests.c"
JOIN = ("--during", "request", "--off-cpu")


def profile_of(*arguments):
    command, *rest = arguments
    tool(command, "--format", "pprof", "-o", "out.pb.gz", *rest)
    return Profile("out.pb.gz")


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("pprof") / "perf.data"
    trace_requests("record", *SAMPLING, "--off-cpu", "-o", path, mode="overlapping")
    return "script", "-i", path


def text_at(line):
    return SOURCE.read_text().split("\n")[line.number - 1].strip()


def lines_of(profile, name):
    return {line for lines in profile.locations.values() for line in lines if line.name == name}


@pytest.mark.parametrize("options", [(), ("--inline",), ("--max-stack", 2)])
def test_each_stack_has_the_samples_of_its_folded_line(recording, options):
    profile = profile_of(*recording, *options)
    assert profile.folded("samples") == folded(tool(*recording, *options, "--format", "folded"))
    assert (profile.units, profile.default) == ({"samples": "count", "cpu": "nanoseconds"}, "cpu")
    assert profile.total("cpu", state="running") == profile.total("samples") * 1001001 > 0


@pytest.mark.parametrize("options", [JOIN, ("--wakers",)])
def test_time_off_the_cpu_is_in_nanoseconds(recording, options):
    profile, stacks = profile_of(*recording, *options), folded(tool(*recording, *options, "--format", "folded"))
    assert profile.units == dict.fromkeys(("cpu", "off_cpu", "wall"), "nanoseconds") and profile.default == "wall"
    assert (profile.total("wall") + 500) // 1000 == weight_of(stacks)
    assert weight_of(profile.folded("wall"), "serve") / 1000 == pytest.approx(weight_of(stacks, "serve"), abs=len(stacks))
    assert profile.total("cpu") == profile.total("wall", state="running") > 0
    assert profile.total("off_cpu") == sum(profile.total("wall", state=state) for state in ("blocked", "waiting"))
    assert weight_of(profile.folded("off_cpu"), "wait_for_disk") > 30e6
    assert profile.total("wall", span="request") == (profile.total("wall") if options == JOIN else 0)


def test_spans_label_their_part_of_a_whole_profile(recording):
    whole, inside = profile_of(*recording), profile_of(*recording, "--during", "request")
    assert whole.total("samples", span="request") == inside.total("samples") > 0
    whole, inside = profile_of(*recording, "--off-cpu"), profile_of(*recording, *JOIN)
    assert whole.total("off_cpu", span="request") == inside.total("off_cpu") < whole.total("off_cpu")


def test_labels_select_samples(recording):
    profile = profile_of(*recording, *JOIN)
    tid = tool(*recording, "--format", "json").records("event")[0]["tid"]
    assert profile.total("wall", thread="requests", pid=str(tid), tid=str(tid)) == profile.total("wall")
    top = pprof("-top", "-tagfocus=state=blocked", "out.pb.gz")
    assert "wait_for_disk" in top and "compress_reply" not in top


def test_frames_have_their_files_build_ids_and_own_lines(recording):
    profile, program = profile_of(*recording, *JOIN), workload("requests")
    assert next(iter(profile.build_ids)) == program
    assert f"Build ID: {profile.build_ids[program]}\n" in execute("readelf", "-n", program).stdout
    kernel = bytes.fromhex(profile.build_ids["[kernel.kallsyms]"])
    assert kernel and kernel in pathlib.Path("/sys/kernel/notes").read_bytes()
    assert {text_at(line) for line in lines_of(profile, "serve")} >= {"compress_reply(20000);", "wait_for_disk(40000);"}
    # The loop is in spin(), which has no frame here.
    assert "spun_us += spin(us);" in {text_at(line) for line in lines_of(profile, "compress_reply")}
    assert not any("volatile" in text_at(line) for line in lines_of(profile, "compress_reply"))
    assert "compress_reply" in pprof("-symbolize=force", "-top", "out.pb.gz")


def test_inlined_calls_share_a_location(recording):
    profile = profile_of(*recording, "--inline")
    pairs = {(text_at(lines[0]), text_at(lines[1])) for lines in profile.locations.values() if lines[0].name == "spin"}
    assert ("for (volatile int i = 0; i < 50000; i++)", "spun_us += spin(us);") in pairs


def test_profile_gives_cpu_time_and_the_wall_clock():
    before = time.time()
    result = tool("profile", "-F", 1000, "--format", "pprof", "--record", "kept", "--", workload("requests"), "odd")
    pathlib.Path("out.pb.gz").write_bytes(result.raw)
    profile = Profile("out.pb.gz")
    samples = int(re.search(r"(\d+) samples", result.stderr)[1])
    assert profile.total("samples", state="running") == samples and profile.total("cpu") == samples * 10**6 > 0
    assert (profile.head["PeriodType"], profile.head["Period"]) == ("cpu nanoseconds", "1000000")
    assert profile.head["Comment"] == f"Host: {socket.gethostname()}"
    day, clock, zone = profile.head["Time"].split()[:3]
    start = datetime.datetime.strptime(f"{day} {clock[:8]} {zone}", "%Y-%m-%d %H:%M:%S %z").timestamp()
    assert before - 1 <= start <= time.time()
    assert profile_of("script", "-i", "kept").folded("cpu") == profile.folded("cpu")


def test_aggregates_have_the_units_of_their_weights():
    profile = profile_of("run", script("weighed_stacks"), "--", workload("requests"), "overlapping")
    assert {name: (unit, profile.total(name, mark="ENDS", fd="-77")) for name, unit in profile.units.items()} == {
        "marks_ns": ("count", 3),
        "ids_bytes": ("bytes", 6),
        "ids_us": ("microseconds", 60),
        "ids_ms_count": ("count", 3),
        "ids_ms_sum": ("milliseconds", 600),
    }
    assert profile.total("ids_bytes", thread="requests") == 12


def test_several_events_have_a_measure_each():
    profile = profile_of("run", "-e", "cpu-clock,faults", "-c", 100000, "--", workload("requests"), "odd")
    assert list(profile.units) == ["cpu-clock_samples", "cpu-clock", "faults_samples", "faults"]
    assert profile.total("cpu-clock") == 100000 * profile.total("cpu-clock_samples") > 0


def test_the_profile_is_named_after_the_program_and_not_its_launcher():
    profile = profile_of("run", "-F", 4999, "-g", "--", "env", workload("requests"), "overlapping")
    assert next(iter(profile.build_ids)) == workload("requests")


def test_an_empty_profile_keeps_its_measures(recording):
    profile = profile_of(*recording, "--pid", 1)
    assert (profile.samples, list(profile.units)) == ([], ["samples", "cpu"])


def test_hostile_names_and_losses_are_text():
    name = os.fsdecode(b"a\n\033[2J\xc3")
    profile = profile_of("run", script("requests"), "--", workload("requests"), "odd", name)
    assert profile.total("events", thread=r"a\n\x1b[2J\xc3", event="request") == 1
    program = workload("lifetimes")
    assert "Incomplete. Lost 1 call" in profile_of("latency", f"{program}:serve", "--off-cpu", "--", program, "exec").text


def test_a_terminal_gets_no_binary(recording):
    ends = pty.openpty()
    assert "name a file with -o" in tool(*recording, "--format", "pprof", stdout=ends[1], status=2).stderr
    for end in ends:
        os.close(end)


@pytest.mark.guest("6.12")
def test_a_profile_of_the_whole_system_has_the_build_ids_of_older_processes():
    """Go would take long to start in a guest, so this looks only at the profile's strings."""
    shell = Process("sh", "-c", "echo ready; while :; do :; done")
    assert shell.read_line() == "ready"
    build_id = re.search(r"Build ID: (\w+)", execute("readelf", "-n", f"/proc/{shell.pid}/exe").stdout)[1]
    assert build_id.encode() in gzip.decompress(tool("profile", "-a", "--duration", "500ms", "--format", "pprof").raw)
