"""Every option of every command either acts or is refused."""

import functools
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from support import ROOT, TOOL, Process, script, tool, workload

LIVE = ("run", "record", "latency", "profile")


def help_of(*command):
    return subprocess.run([TOOL, *command, "--help"], capture_output=True, text=True, check=True).stdout


@functools.cache
def options_of(command):
    """By their long names, if they have one."""
    found = re.findall(r"^  (?:(?:-\w,|   ) (--[\w-]+)|(-\w)\b)", help_of(command), re.M)
    return {long or short for long, short in found} - {"--usage"}


class Scene(NamedTuple):
    """Each command runs twice: without the options, and with all of them that it has.

    An option's pattern must match only the second output or, after a "!", only the first.
    """

    commands: tuple
    common: str
    options: dict


SCENES = {
    "capture": Scene(LIVE, "", {
        "--event task-clock": r"Tracing .*task-clock",
        "--freq 77": r"Tracing .* at 77 Hz",
        "--cpu 0": r"Tracing .* on CPU 0",
        "--cost": r"cost of \w+",
        "--interval 5ms": r"\n--- \d",
        "--output kept": "kept holds",
        "--record recorded": "wrote .* to recorded",
        "--per comm": r"latency_ns\[feed\]",
        "--threshold 0": "bpf:slow_call: ",
        "--compression-level=3": r"compressed : Zstd, level = 3",
    }),
    "target": Scene(LIVE, "", {
        "--pid {sleeper}": r"Tracing pid \d+",
        "--duration 20ms": "!Ctrl-C|Tracing taskset",
    }),
    "period": Scene(LIVE, "-e faults -c 1", {"--count 1000000000": r"events, 0 samples[,;]"}),
    "g": Scene(("run", "record", "latency"), "--threshold=0", {"-g": r"bpf:\w+: .*\n\t"}),
    "call graph": Scene(("run", "record", "latency"), "--threshold=0", {"--call-graph fp": r"bpf:\w+: .*\n\t"}),
    "text": Scene(("run", "latency", "profile", "script"), "-g --threshold=0 --per=process", {
        "--top 1": r"\(1 of \d+ keys\)",
        "--fields=-dso": r"!\t.* \(/",
        "--ns": r"\d\.\d{9}:",
        "--max-stack 1": r"!\n\t.*\n\t",
        "--show-task-events": "PERF_RECORD_EXIT",
        "--show-mmap-events": "PERF_RECORD_MMAP",
        "--show-switch-events": "PERF_RECORD_SWITCH",
        "--header": "# cmdline",
    }),
    "hiding": Scene(("run", "latency", "profile", "script"), "-g --threshold=0 --show-bpf-events", {
        "--hide-call-graph": r"!\n\t.*\n\t",
        "--hide-bpf-events": "!PERF_RECORD_KSYMBOL",
    }),
    "json": Scene(("run", "latency", "profile", "script"), "", {
        "--format json": '"type":"summary"',
        "--output kept": "kept holds",
        "--show-bpf-events": '"type":"ksymbol"[^\n]*"unregister":false',
    }),
    "letters": Scene(("script",), "", {"-F +pid": r"\d+/\d+ +\[", "-G": r"!\n\t.*\n\t"}),
    "header": Scene(("script",), "", {"--header-only": "!bpf:seek: "}),
}

# Those that take a guest, or more than a pattern, to see acting: the file with the test that does.
TESTED_IN = {
    "--all-cpus": ("capture/test_targets.py", '"-a"'),
    "--cgroup": "capture/test_targets.py",
    "--no-inherit": "capture/test_target_events.py",
    "--include-self": "capture/test_targets.py",
    "--mmap-pages": ("capture/test_stream.py", '"-m"'),
    "--verbose": ("script/test_refusals.py", '"-v"'),
    "--include-dir": ("script/test_cache.py", '"-I"'),
    "--define": ("script/test_cache.py", '"-D"'),
    "--btf": "script/test_refusals.py",
    "--mcpu": "script/test_compile.py",
    "--set": "script/test_settings.py",
    "--map-size": "aggregates/test_aggregates.py",
    "--print-map": "aggregates/test_aggregates.py",
    "--one-liner": ("script/test_one_liners.py", '"-x"'),
    "--print-script": "script/test_one_liners.py",
    "--sort": "aggregates/test_showing.py",
    "--linear-slots": "aggregates/test_aggregates.py",
    "--label": "probes/test_between.py",
    "--abandon-on": "probes/test_between.py",
    "--only": "probes/test_probes.py",
    "--skip": "probes/test_probes.py",
    "--attach": "probes/test_probes.py",
    "--probe-with": "probes/test_kprobes.py",
    "--confine-uprobes": "user_probes/test_confinement.py",
    "--skip-shared-tails": "user_probes/test_hazards.py",
    "--unsafe": "user_probes/test_returns.py",
    "--type": "script/test_plain_output.py",
    "--field-format": "script/test_plain_output.py",
    "--span": "script/test_plain_output.py",
    "--during": "timeline/test_spans.py",
    "--slowest": "timeline/test_spans.py",
    "--off-cpu": "timeline/test_spans.py",
    "--keep-last": "flight/test_flight_recorder.py",
    "--keep-size": "flight/test_flight_recorder.py",
    "--dump-on": "flight/test_flight_recorder.py",
    "--dump-after": "flight/test_flight_recorder.py",
    "--max-dumps": "flight/test_flight_recorder.py",
    "--wakers": "timeline/test_causes.py",
    "--span-scope": "timeline/test_spans.py",
    "--span-window": "timeline/test_spans.py",
    "--inline": "symbols/test_symbols.py",
    "--no-inline": "symbols/test_symbols.py",
    "--symfs": "perfdata/test_recording.py",
    "--show-lost-events": "perfdata/test_recording.py",
    "--listen": ("scraping.py", '"--listen"'),
    "--max-series": "watching/test_metrics.py",
    "--watch": "watching/test_watch.py",
    "--force": "perfdata/test_perf_files.py",
    "--input": ("perfdata/test_perf_files.py", '"-i"'),
    "script --comms": "timeline/test_formats.py",
    "script --pid": "timeline/test_formats.py",
    "script --tid": "timeline/test_formats.py",
    "script --cpu": "timeline/test_formats.py",
    "script --time": "timeline/test_formats.py",
    "profile --call-graph": "symbols/test_whole_stacks.py",
    "profile -g": ("project/test_options.py", '"-g --threshold'),
    **{f"diff {option}": "timeline/test_diff.py" for option in ("--format", "--output", "--top", "--event", "--comms")},
    "annotate --asm": "perfdata/test_recording.py",
    "annotate --event": ("project/test_options.py", '"--event", event'),
    "list --verbose": ("probes/test_list.py", '"-v"'),
    "list --tools": "project/test_built_in.py",
    "list --source": "project/test_built_in.py",
    "list --pid": ("project/test_options.py", '"list", "--pid"'),
    "build --arch": "script/test_compile.py",
    "build --output": ("script/test_compile.py", '"-o"'),
}

# The last option of each is one that could have no effect there.
REFUSED = """
    run -e faults --top 3
    run -e faults --print-script
    run -e faults --interval 1s
    run -e faults --cost
    run -e faults --map-size 9
    run -e faults --inline
    run -e faults --include-self
    run -e faults --compression-level
    run -e faults --format folded --ns
    run -e faults --format folded --fields comm
    run -e faults --format flamegraph --show-bpf-events
    run -e faults --format trace --show-task-events
    run -e faults --format json --fields=-cpu
    run -e faults --format prometheus --max-series 9
    run {aggregates} --max-series 9
    run {aggregates} --listen :0 --top 3
    run {aggregates} --define X
    run {aggregates} --include-dir .
    run {aggregates} --probe-with kprobe
    run {aggregates} --confine-uprobes
    run {aggregates} -g
    run {sends} --map-size 9
    run {stacks} --linear-slots paths
    record -e faults --interval 1s
    record -e faults --dump-on sched:sched_switch
    record -e faults --max-dumps 3
    profile --keep-last 1s
    record {aggregates} --mcpu v1
    latency syscall:lseek --call-graph fp
    latency syscall:lseek --fields +pid
    latency syscall:lseek --ns
    latency syscall:lseek --label arg0
    latency syscall:lseek --off-cpu --format folded --label arg0
    latency syscall:lseek --abandon-on syscall:read
    latency syscall:lseek --wakers
    latency syscall:lseek --listen :0 --format trace --wakers
    profile --fields +pid
    profile --format folded --top 3
    profile --format folded --sort key
    script --type events=event
    script --field-format id=hex
    script --define X
    script --header-only --output kept
    script --format trace --fields +srcline
    script -i only-aggregates.data --pid 1
    script -i only-aggregates.data --show-switch-events
    build {aggregates} -o kept --btf /sys/kernel/btf/vmlinux
    build {aggregates} -o kept --arch arm64
    list sched:sched_switch --pid 1
""".strip().split("\n    ")


def name_of(words):
    return re.split("[ =]", words)[0]


def subject_of(command):
    """Aggregates with keys and stacks, and events."""
    if command in ("run", "record"):
        return [script("aggregate_keys"), script("seeks")]
    return {"latency": ["syscall:lseek"], "profile": ["-e", "faults", "-c", 1]}.get(command, [])


def feeding():
    Path("input").write_text("0 0 1 1\n0 0 2 1\n2 0 3 1\n2 0 6 1\n")
    return ["--", "taskset", "-c", 0, "sh", "-c", "$0 input; sleep 0.02; $0 input; $1 calls 2", workload("feed"), workload("seeker")]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        tool("record", *subject_of("record"), "--off-cpu", "-e", "faults", "-c", 20, *feeding())
        tool("record", script("aggregate_keys"), "--interval", "5ms", "-o", "only-aggregates.data", *feeding())
    return folder


def output_of(command, words, recordings):
    if command == "script":
        result = tool(command, "-i", recordings / "perf.data", *words)
    else:
        subject = [] if command == "profile" and {"-e", "--event"} & set(words) else subject_of(command)
        result = tool(command, *subject, *words, *([] if "--pid" in words else feeding()))
    text = result.stdout + result.stderr
    for path in map(Path, ("kept", "recorded", "perf.data")):
        if path.exists():
            is_recording = path.read_bytes().startswith(b"PERFILE2")
            text += f"{path} holds " + (tool("script", "-i", path, "--header").stdout if is_recording else path.read_text())
            path.unlink()
    return text


output_without_options = functools.cache(output_of)


@pytest.mark.parametrize("scene, command", [(name, command) for name in SCENES for command in SCENES[name].commands])
def test_options_act(scene, command, recordings):
    _, common, options = SCENES[scene]
    options = {words: pattern for words, pattern in options.items() if name_of(words) in options_of(command)}
    common = [word for word in common.split() if not word.startswith("--") or name_of(word) in options_of(command)]
    if command == "script":
        common = [word for word in common if word != "-g"]
    sleeper = Process("sleep", 60)
    before = output_without_options(command, tuple(common), recordings)
    after = output_of(command, common + " ".join(options).format(sleeper=sleeper.pid).split(), recordings)
    for words, pattern in options.items():
        lacking, having = (after, before) if pattern.startswith("!") else (before, after)
        assert re.search(pattern.lstrip("!"), having), (words, having[-3000:])
        assert not re.search(pattern.lstrip("!"), lacking), (words, lacking[-3000:])


@pytest.mark.parametrize("line", REFUSED)
def test_an_option_with_nothing_to_act_on_is_refused(line, recordings):
    os.chdir(recordings)
    words = line.format(aggregates=script("aggregate_kinds"), stacks=script("plain_stacks"), sends=script("plain_sends")).split()
    message = tool(*words, *(["--", "touch", "ran"] if words[0] in LIVE else []), status=2, stdin=subprocess.DEVNULL).stderr
    option = name_of([word for word in words if word.startswith("-")][-1])
    assert re.search(f"error: {option} .*would have no effect", message)
    assert not os.path.exists("ran") and not os.path.exists("kept")


def test_every_option_has_a_case():
    commands = re.findall(r"^  (\w+) ", help_of(), re.M)
    assert {"run", "check"} <= set(commands) and {"-g", "--top", "--freq"} <= options_of("run")
    missing = []
    for command in commands:
        in_scenes = {name_of(words) for scene in SCENES.values() if command in scene.commands for words in scene.options}
        for option in options_of(command) - in_scenes:
            place = TESTED_IN.get(f"{command} {option}") or TESTED_IN.get(option)
            path, spelling = place if isinstance(place, tuple) else (place, option)
            if not path or spelling not in (ROOT / "tests/live" / path).read_text():
                missing.append(f"{command} {option}")
    assert not missing, "add each to SCENES or TESTED_IN, and to REFUSED if it cannot always act"


def test_annotate_counts_the_chosen_event():
    tool("record", "-e", "cpu-clock/period=1000000000/,faults/period=1/", "--", "true")
    timer, faults = (tool("annotate", "-i", "perf.data", "--event", event, status=1).stderr
                     for event in ("cpu-clock/period=1000000000/", "faults/period=1/"))
    assert re.search(r"[1-9]\d+ samples", faults) and timer != faults


def test_list_finds_a_program_by_its_process():
    target = Process(workload("seeker"), "wait")
    target.wait_for("waiting")
    assert any(line.endswith(":main") for line in tool("list", "--pid", target.pid, "mai?").lines)


def test_a_range_of_time_keeps_the_intervals_that_overlap_it(recordings):
    def intervals(*options):
        records = tool("script", "-i", recordings / "only-aggregates.data", "--format", "json", *options).records("count")
        return sorted({(record["start"], record["end"]) for record in records})

    every = intervals()
    middle = sum(every[1]) // 2
    assert intervals("--time", ",".join([f"{middle // 10**9}.{middle % 10**9:09}"] * 2)) == [every[1]]
    text = tool("script", "-i", recordings / "only-aggregates.data", "--ns").stdout
    assert f"{every[1][1] % 10**9:09} ---" in text


def test_the_records_of_tasks_and_mappings_need_no_event():
    assert "PERF_RECORD_EXIT" in tool("run", "--show-task-events", "--", "true").stdout
    assert "PERF_RECORD_MMAP" in tool("run", "--show-mmap-events", "--", "true").stdout


def test_a_picture_names_the_aggregates_that_it_leaves_out(recordings):
    result = tool("script", "-i", recordings / "only-aggregates.data", "--format", "folded")
    assert re.findall(r"leaves out the aggregate (\w+)", result.stderr) == ["numbers", "wide"] and "descend" in result.stdout
