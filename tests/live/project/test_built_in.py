"""How a built-in tool is named, listed and found."""

import pathlib
import re
import shlex

import pytest
from support import EXAMPLES, ROOT, example_source, start_json, tool, tool_json

BPFTRACE_TOOLS = """bashreadline biolatency biolatency-kp biosnoop biostacks bitesize capable cpuwalk dcsnoop execsnoop
    gethostlatency killsnoop loads mdflush naptime oomkill opensnoop pidpersec runqlat runqlen setuids ssllatency sslsnoop
    statsnoop swapin syncsnoop syscount tcpaccept tcpconnect tcpdrop tcplife tcpretrans tcpsynbl threadsnoop vfscount vfsstat
    writeback xfsdist""".split()
IMPOSTOR = '#include <bpftrace-lite.h>\nBEGIN(greet) { printf("impostor"); }\n'
FORKS_TWICE = ["--", "sh", "-c", "(:); (:); :"]


def refusal(*arguments, status=1):
    return tool(*arguments, status=status).stderr


def documented_commands():
    section = (ROOT / "docs/from-bpftrace.md").read_text().split("## Tools")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*`) \| `(.*?)`", section, re.M)
    return {name: command for names, command in rows for name in re.findall(r"`(.*?)`", names)}


def test_each_tool_is_listed_in_a_line():
    lines = tool("list", "--tools").lines
    assert [line.split()[0] for line in lines] == EXAMPLES
    assert [line for line in lines if not re.fullmatch(r"[a-z_]+  +[A-Z].{20,78}", line)] == []


def test_a_pattern_finds_tools_by_name_or_summary():
    assert [line.split()[0] for line in tool("list", "--tools", "tcp_?r").lines] == ["tcp_drops"]
    assert [line.split()[0] for line in tool("list", "--tools", "SETUID").lines] == ["uid_changes"]
    assert "run opened_files" in refusal("list", "--tools", "opensnoop")
    assert "no effect" in refusal("list", "--tools", "-v", status=2)


def test_the_binary_carries_the_examples_as_they_are():
    for name in EXAMPLES:
        source = tool("list", "--source", name).stdout
        assert source == pathlib.Path(example_source(name)).read_text()
        assert f"bpftrace-lite run {name}" in source
        # Clang would look for a header in quotes in the current folder.
        assert not re.search(r'#\s*include\s*"', source)


def test_the_manual_has_every_tool():
    assert sorted(re.findall(r"^\| `([a-z_]+)` \|", (ROOT / "docs/reference/tools.md").read_text(), re.M)) == EXAMPLES


def test_a_tool_runs_records_and_builds_by_name():
    assert tool_json("run", "fork_counts", *FORKS_TWICE).one("count", "processes")["value"] == 2
    tool("record", "fork_counts", *FORKS_TWICE)
    assert "processes[sh]: 2" in tool("script").stdout
    tool("build", "fork_counts")
    assert "processes[sh]: 2" in tool("run", "fork_counts.o", *FORKS_TWICE).stdout


def test_a_tool_does_not_start_with_its_own_loading():
    assert tool("run", "uid_changes", "--", "true").lines == []
    assert "PERF_RECORD_KSYMBOL" in tool("run", "uid_changes", "--show-bpf-events", "--record", "perf.data", "--", "true").stdout
    assert "PERF_RECORD_KSYMBOL" not in tool("script").stdout


def test_help_has_the_description_and_the_options():
    text = tool("run", "process_exits", "--help").stdout
    assert text.startswith("Each process that ends") and re.search(r"--set failed_only=false +\w*[Bb]ool", text)


def test_no_file_stands_in_for_a_tool():
    for name in "fork_counts", "fork_counts.c":
        pathlib.Path(name).write_text(IMPOSTOR)
    for name in "bpftrace-lite.h", "vmlinux.h":
        pathlib.Path(name).write_text("#error impostor\n")
    result = tool("run", "fork_counts", *FORKS_TWICE, env={"BPFTRACE_LITE_CACHE": ""})
    assert "processes[sh]: 2" in result.stdout and "impostor" not in result.stdout
    assert "write ./fork_counts\n" in result.stderr and "write ./fork_counts.c\n" in result.stderr


def test_no_file_stands_in_for_a_name_that_is_not_ours():
    pathlib.Path("biolatency").write_text(IMPOSTOR)
    message = refusal("run", "biolatency", "--", "true")
    assert "write ./biolatency" in message and "run block_latency" in message
    assert "impostor" in tool("run", "./biolatency", "--", "true").stdout


@pytest.mark.parametrize("path", ["fork_counts.c", "./fork_counts", "examples/fork_counts.c"])
def test_no_tool_stands_in_for_a_file(path):
    message = refusal("run", path, "--", "true")
    assert f"cannot open {path}" in message and "only its name: fork_counts" in message


@pytest.mark.parametrize("arguments, hint", [
    ("run block_latncy", "did you mean block_latency?"),
    ("run block-latency", "did you mean block_latency?"),
    ("record leaks", "did you mean memory_leaks?"),
    ("build biolatency.bt", "run block_latency"),
    ("run biolatency-bpfcc", "run block_latency"),
    ("run opensnop", "run opened_files"),
    ("list --source execsnoop", "run new_processes"),
    ("run zebra", "list --tools"),
    ("opened_files", "run opened_files"),
    ("opensnoop", "run opened_files"),
])
def test_an_unknown_name_gets_a_suggestion(arguments, hint):
    result = tool(*arguments.split(), *["--", "true"] * arguments.startswith(("run", "record")), status=None)
    assert result.status in (1, 2) and hint in result.stderr


def test_the_one_liner_for_bashreadline():
    command = shlex.split(documented_commands()["bashreadline"])
    shell = start_json(*command, "--", "bash", "--norc", "-i", env={"HISTFILE": "/dev/null"})
    shell.send("exit 0\n")
    assert shell.wait().prints == ["exit 0"]


def test_familiar_names_lead_where_the_manual_says():
    commands = documented_commands()
    assert set(BPFTRACE_TOOLS) <= set(commands)
    for name, command in commands.items():
        if named := re.fullmatch(r"run (\w+)", command):
            assert named[1] in EXAMPLES
        if name not in EXAMPLES:
            assert f"bpftrace-lite {command}\n" in refusal("list", "--source", name)
