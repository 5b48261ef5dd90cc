"""The tutorial works as it is shown."""

import os
import pathlib
import re
import shlex

import pytest
from support import BUILD, ROOT, Process, execute, script, script_source, start_json, tool, tool_json

LESSONS = dict(enumerate(re.findall(r"```console\n# (.*)\n```", (ROOT / "docs/tutorial.md").read_text()), 1))

# The characters of each command in bpftrace's docs/tutorial_one_liners.md; the last as an -e.
BPFTRACE_LENGTHS = [45, 48, 99, 70, 91, 74, 151, 86, 52, 68, 71, 109]


def words(number):
    return shlex.split(LESSONS[number])[1:]


def lesson(number, *command):
    return tool_json(*words(number), "--", *command)


def totals(result):
    return {str(row["key"]): row["value"] for row in result.records("count")}


def test_no_lesson_is_half_as_long_again_as_bpftraces():
    assert len(LESSONS) == len(BPFTRACE_LENGTHS)
    for ours, theirs in zip(LESSONS.values(), BPFTRACE_LENGTHS):
        assert len(ours) <= 1.5 * theirs, ours


def test_lessons_that_list_and_print():
    assert "syscalls:sys_enter_openat" in tool(*words(1)).lines
    assert lesson(2, "true").prints == ["hello world"]
    assert "/etc/passwd" in lesson(3, "head", "-c", 0, "/etc/passwd").prints


def test_lessons_that_count():
    assert totals(lesson(4, "dd", "if=/dev/zero", "of=/dev/null", "count=500"))["dd"] > 1000
    assert totals(lesson(8, "sh", "-c", "/bin/true; /bin/true; :"))["sched:sched_process_fork"] == 2


def test_the_lesson_on_one_process():
    target = Process("cat")
    target.send("up\n")
    target.read_line()
    tracer = start_json(*words(5)[:-1], target.pid)
    target.send("x" * 776 + "\n")
    target.read_line()
    assert tracer.stop().one("hist", "read_bytes")["max"] == 777


def test_lessons_on_stacks():
    assert "read" in "".join(totals(lesson(9, "sh", "-c", "ulimit -t 1; cat /dev/urandom >/dev/null; :")))
    assert "nanosleep" in "".join(totals(lesson(10, "sleep", "0.05")))


def test_the_guests_script_is_what_the_other_lessons_stand_for():
    def bare(source):
        return re.sub(r"/\*.*?\*/|__attribute__\(\(.*?\)\)\)|\s", "", source)

    one_liners = [word for number in (6, 7, 11, 12) for word in words(number)[1:]]
    assert bare(tool("run", *one_liners, "--print-script").stdout) == bare(pathlib.Path(script_source("kernel_lessons")).read_text())


@pytest.mark.guest("6.12")
def test_lessons_on_kernel_functions_and_disks():
    reads = "dd if=/dev/zero of=/dev/null bs=1777 count=7; dd if=/dev/vda of=/dev/null bs=24k count=3 iflag=direct"
    result = tool_json("run", script("kernel_lessons"), "-a", "--", "sh", "-c", reads)
    assert {bucket["min"]: bucket["count"] for bucket in result.one("hist", "sizes")["buckets"]}[1600] >= 7
    assert {row["key"]: row["count"] for row in result.records("hist", "read_ns")}["dd"] >= 10
    assert result.one("hist", "io_bytes")["sum"] >= 3 * 24576
    assert "vda" in result.prints


def test_each_script_and_command_of_the_tutorial():
    page = (ROOT / "docs/tutorial.md").read_text()
    for name, source in re.findall(r"`(\w+\.c)`:\n\n```c\n(.*?)```", page, re.S):
        pathlib.Path(name).write_text(source)
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    result = execute("sh", "-ec", commands, env={"PATH": f"{BUILD}:{os.environ['PATH']}"}, timeout=90)
    for expected in ("bpf:printf: /etc/hostname", "reads[wc]: ", "read_bytes: count", "nap_ns: count 2,",
                     "bpf:long_nap: duration=", "min_ms", '"name":"long_nap"'):
        assert expected in result.stdout
