"""What the kernel refuses is told in a few lines: where, what, and the cure."""

import pathlib
import shutil

import pytest
from support import TOOL, execute, script, script_source, tool

NO_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
MISTAKES = {
    "unchecked": ("may be NULL", "if (!pointer)"),
    "in_callee": ("may be NULL", "if (!pointer)"),
    "unbounded_index": ("out of bounds", "bound it"),
    "endless": ("that a loop ends", "constant bound"),
    "deep_stack": ("stack is too large", "per-CPU array"),
    "direct_read": ("read directly", "BPF_CORE_READ"),
    "wrong_helper": ("helper is not allowed", "another helper"),
    "missing_field": ("lacks a field", "did you mean tgid"),
    "in_header": ("the probe's context", "own ctx"),
}


def assert_points_at(message, name, mark):
    lines = pathlib.Path(script_source(name)).read_text().splitlines()
    number, text = next((n, t) for n, t in enumerate(lines, 1) if f"/* {mark} */" in t)
    assert f"{name}.c:{number}: " in message
    assert text.strip() in message
    assert len(message.splitlines()) <= 10


def where(program):
    """Newer kernels accept two of the mistakes."""
    mark = pytest.mark.guest if program in ("endless", "deep_stack") else pytest.mark.host_and_guest
    return pytest.param(program, marks=mark("6.1", "6.12"))


@pytest.mark.parametrize("program", [where(program) for program in MISTAKES])
def test_a_mistake_is_placed_and_explained(program):
    message = tool("run", script("refused"), "--only", program, "--", "true", status=1).stderr
    assert_points_at(message, "refused", program)
    for words in MISTAKES[program]:
        assert words in message


@pytest.mark.host_and_guest("6.1")
def test_a_missing_licence():
    message = tool("run", script("unlicensed"), "--", "true", status=1).stderr
    assert_points_at(message, "unlicensed", "unlicensed")
    assert 'SEC("license")' in message


def test_the_whole_log_is_shown_on_request():
    command = ("run", script("refused"), "--only", "unchecked")
    assert "call bpf_map_lookup_elem" not in tool(*command, "--", "true", status=1).stderr
    assert "call bpf_map_lookup_elem" in tool(*command, "-v", "--", "true", status=1).stderr


def test_too_few_privileges():
    result = tool("run", script("settings"), "--", "true", under=NO_CAPABILITIES, status=1)
    assert "sudo" in result.stderr
    assert len(result.stderr.splitlines()) <= 3


def test_a_kernel_without_btf():
    pathlib.Path("a.c").write_text("#include <vmlinux.h>\nu32 number;\n")
    shutil.copyfile("/sys/kernel/btf/vmlinux", "kept.btf")
    hide = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "-"]
    message = tool("build", "a.c", under=hide, status=1).stderr
    assert "CONFIG_DEBUG_INFO_BTF" in message and "--btf FILE" in message
    tool("build", "a.c", "--btf", "kept.btf", under=hide)


def verdicts(result):
    rows = [line for line in result.lines[1:] if line[:1].strip()]
    return {row[:20].strip(): row[20:].split()[0] for row in rows}


def test_check_agrees_with_the_machine():
    found = verdicts(tool("check"))
    basics = ("privileges", "kernel memory", "kernel types (BTF)", "clang")
    for name in (*basics, "script output", "timer samples"):
        assert found[name] == "yes"
    has_kprobes = pathlib.Path("/sys/bus/event_source/devices/kprobe").exists()
    assert found["kprobes"] == ("yes" if has_kprobes else "no")


def test_check_says_how_to_get_what_is_missing():
    result = execute(*NO_CAPABILITIES, "env", "PATH=/nowhere", "CLANG=", TOOL, "check", status=1)
    found = verdicts(result)
    assert (found["privileges"], found["clang"], found["tracepoints"]) == ("no", "no", "untried")
    assert "sudo" in result.stdout and "install clang" in result.stdout


@pytest.mark.guest("6.12", "arm64")
def test_check_finds_every_kind_of_probe():
    found = verdicts(tool("check", env={"CLANG": "none"}))
    for name in ("tracepoints", "kprobes", "fentry and fexit", "uprobes and USDT", "uprobe.multi"):
        assert found[name] == "yes"
