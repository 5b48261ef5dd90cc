"""`list`, and that its lines paste into SEC() and -e."""

import pytest
from support import script, tool, tool_json, workload


def test_a_tracepoint_with_its_fields():
    assert tool("list", "-v", "tracepoint/syscalls/sys_enter_lseek").lines == [
        "tracepoint/syscalls/sys_enter_lseek",
        "    int __syscall_nr",
        "    unsigned int fd",
        "    long offset",
        "    unsigned int whence",
    ]


def test_a_raw_tracepoint_with_its_arguments():
    lines = tool("list", "-v", "raw_tp/sched_process_fork").lines
    assert [line.split("*")[0] for line in lines[1:]] == ["    struct task_struct "] * 2


def test_a_word_finds_every_kind_and_each_line_attaches():
    lines = tool("list", "ched_process_exec").lines
    for program, line in (("tp", "tracepoint/sched/sched_process_exec"), ("raw_tp", "raw_tp/sched_process_exec")):
        assert line in lines
        run = tool_json("run", script("any_hook"), f"--attach={program}={line}", "--", "true")
        assert run.prints == [program]


def test_events_are_spelled_for_e():
    assert "cpu-clock" in tool("list").lines
    assert tool("list", "sched:sched_process_exe?").lines == ["sched:sched_process_exec"]


def test_a_files_functions_and_usdt_probes():
    program = workload("probed")
    lines = tool("list", program).lines
    assert {f"uprobe/{program}:probed_local", f"usdt/{program}:probed:guarded"} <= set(lines)
    assert tool("list", "-v", f"usdt/{program}").lines[1:] == ["    s32 arg0", "    u64 arg1"]
    assert "uprobe/libc:malloc" in tool("list", "libc:*alloc").lines


def test_a_cxx_function_pastes():
    program = workload("overloads")
    lines = tool("list", f"uprobe/{program}:shop::*").lines
    assert len(lines) == 2
    for line in lines:
        run = tool_json("run", script("any_hook"), f"--attach=uprobe={line}", "--", program)
        assert run.prints == ["uprobe"]


def test_nothing_found_is_an_error():
    assert "nothing matches" in tool("list", "no_such_thing_anywhere", status=1).stderr


@pytest.mark.guest("6.12")
def test_a_kernel_function_with_its_arguments():
    lines = tool("list", "-v", "kprobe/vfs_read").lines
    assert lines[:2] == ["kprobe/vfs_read", "    struct file *file"]
    assert lines[-1] == "    returns ssize_t"
