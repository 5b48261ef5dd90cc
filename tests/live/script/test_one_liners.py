"""-x: the script that it writes, what that does, and where its errors point."""

import os
import re
from pathlib import Path

import pytest
from support import tool, tool_json, workload


def run(text, *command):
    return tool_json("run", "-x", text, "--", *command)


def printed(text):
    return tool("run", "-x", text, "--print-script").stdout


def keys(result, name):
    return [(row["key"], row.get("value", row.get("count"))) for row in result.records("count", name) + result.records("hist", name)]


def test_keys_get_the_types_of_their_expressions():
    result = run("""
        syscall:kill { count(sent, (signal_t)sig, comm()); count(words, "a"); count(words, "more than sixteen letters");
                       count(wide, sig); count(wide, 1L << 40); count(pairs, (u8)1, -sig, "x"); int idle }
        task:task_rename { count(names, ctx->oldcomm, ctx->newcomm) }
        """, "sh", "-c", "trap '' 10; kill -10 $$; printf new >/proc/self/comm")
    assert keys(result, "sent") == [({"sig": "SIGUSR1", "comm": "sh"}, 1)]
    assert sorted(keys(result, "words")) == [("a", 1), ("more than sixteen letters", 1)]
    assert sorted(keys(result, "wide")) == [(10, 1), (2**40, 1)]
    assert keys(result, "pairs") == [({"key": 1, "sig": -10, "key_2": "x"}, 1)]
    assert ({"oldcomm": "sh", "newcomm": "new"}, 1) in keys(result, "names")
    assert result.stderr.count("unused variable 'idle'") == 1


def test_uses_that_agree_on_their_keys_take_one_run_of_clang():
    clang = Path("counting-clang")
    clang.write_text(f'#!/bin/sh\ncase "$*" in -c*"-xc -"*) echo >>runs;; esac\nexec {os.environ.get("CLANG") or "clang"} "$@"\n')
    clang.chmod(0o755)
    result = tool_json("run", "-x", """syscall:kill { count(sent, (signal_t)sig); count(sides, "in", sig & 7); stopwatch_start(busy, sig); }
        return/syscall:kill { u64 ns; count(sides, "out", -1); hist(took, stopwatch_stop(busy, &ns, 10L), (char *)16);
                              count(again, stopwatch_stop(busy, &ns, 10L)); }
        task:task_rename { count(names, ctx->oldcomm, comm()); count(olds, ctx->oldcomm); }""",
                       "--", "sh", "-c", "trap '' 10; kill -10 $$; printf new >/proc/self/comm", env={"CLANG": str(clang.resolve())})
    assert Path("runs").read_text() == "\n"
    assert keys(result, "sent") == [("SIGUSR1", 1)] and ("sh", 1) in keys(result, "olds")
    assert sorted(keys(result, "sides"), key=str) == [({"key": "in", "sig": 2}, 1), ({"key": "out", "sig": -1}, 1)]
    assert ({"oldcomm": "sh", "comm": "sh"}, 1) in keys(result, "names")
    assert keys(result, "took") == [("0x10", 1)] and result.one("hist", "took")["max"] == 1
    assert keys(result, "again") == [(0, 1)]


def test_a_choice_of_literals_is_a_string():
    result = run("""syscall:kill { count(alone, sig ? "real" : "test"); count(alone, comm());
                                   count(paired, (sig > 5 ? "high" : "low"), sig); }""", "sh", "-c", "kill -0 $$")
    assert sorted(keys(result, "alone")) == [("sh", 1), ("test", 1)]
    assert keys(result, "paired") == [({"sig": "low", "sig_2": 0}, 1)]


def test_comments_and_literals_may_hold_anything():
    source = printed("""BEGIN /* a, { */, /* k:f */ END // @b = count() {
        { printf("%c @c /d/ {", '"'); /* $e = 1;
        @f */ } tracepoint/sched/* { }""")
    assert re.findall(r"^(BEGIN|END|SEC.*)", source, re.M) == ["BEGIN", "END", 'SEC("tracepoint/sched/*")']


def test_a_system_calls_tracepoint_has_its_parameters_and_the_tools_choice_of_hook():
    text = "struct { int sig; } last; syscalls:sys_enter_kill { count(sent, sig); } syscalls:sys_exit_* { count(left, probe(), ctx->ret); }"
    assert re.findall(r'SEC\("(.*)"\)', printed(text)) == ["entry/syscall:kill", "return/syscall:*"]
    result = run(text, "sh", "-c", "kill -0 $$")
    assert keys(result, "sent") == [(0, 1)] and ({"probe": "syscalls:sys_exit_kill", "ret": 0}, 1) in keys(result, "left")


def test_every_system_call_can_be_counted():
    """Calls that are newer than the tool keep their own tracepoints, whose records may be short."""
    result = run("syscalls:sys_enter_* { count(calls, probe()); }", workload("relay"))
    assert ("syscalls:sys_enter_getsid", 6) in keys(result, "calls") and "refused" not in result.stderr


def test_each_kind_of_probe_that_list_prints():
    file = workload("relay")
    patterns = f"{file}:leg_nes*", f"usdt/{file}:lap", "tracepoint/syscalls/sys_enter_getsid", "raw_tp/sched_process_exit", "minor-faults"
    function, usdt, tracepoint, raw, event = (tool("list", pattern).lines[0] for pattern in patterns)
    result = run(f"""{function}, {usdt}, {tracepoint} {{ sum(total, arg0, probe()); }}
        {raw} {{ printf("%s", kernel_str(p->comm)); }} {event} {{ count(faults); }}
        return/{file}:leg_nested {{ maximum(deepest, retval); }} END {{ printf("%s", probe()); }}""", file)
    assert {row["key"]: row["value"] for row in result.records("sum")} == {function: 15, usdt: 15, "syscalls:sys_enter_getsid": 0}
    assert result.prints == ["relay", "END"] and result.one("max", "deepest")["value"] == 5


def test_declarations_stopwatches_and_several_options():
    result = tool_json("run", "-x", "#include <errno.h>", "--set", "wanted=5", "-x", """PARAM(int, wanted, 0); u64 seen;
        static int is_absent(long result) { return result == -ENOENT; } // a } in a comment
        syscall:chdir { stopwatch_start(busy); }""", "-x", """return/syscall:chdir {
        u64 ns; if (stopwatch_stop(busy, &ns) && is_absent(retval)) { seen += wanted; hist(absent_ns, ns); } }
        END { printf("%llu }", seen) }""", "--", "sh", "-c", "cd /; cd /absent; cd /absent; :")
    assert result.prints == ["10 }"] and result.one("hist", "absent_ns")["count"] == 2


def test_the_printed_script_is_an_ordinary_one():
    source = printed("syscalls:sys_enter_getsid { count(calls, comm()); }")
    assert "COUNT(calls, comm_t);" in source and "btl_" not in source
    Path("grown.c").write_text(source)
    assert keys(tool_json("run", "grown.c", "--", workload("relay")), "calls") == [("relay", 6)]


def test_a_kernel_function_has_its_parameters_by_name_and_type():
    source = printed('''vfs_read { sum(asked, count); sum(flags, arg0); } return/vfs_read { sum(got, retval); }
        fexit/vfs_write { sum(written, retval + file->f_mode); } vfs_* { sum(firsts, arg1); } vfs_open { sum(places, PT_REGS_SP(ctx)); }''')
    for line in ("int ON_ENTRY(on_vfs_read, struct file *file, char *buf, size_t count)", "int ON_RETURN(on_vfs_read_return, ssize_t retval)",
                 "loff_t *pos, ssize_t retval)", "int ON_ENTRY(on_vfs, long arg0, long arg1)", 'SEC("kprobe/vfs_open")'):
        assert line in re.sub(r" *__attribute__\(\(.*?\)\)\) *", " ", source)
    Path("grown.c").write_text(source)
    tool("build", "grown.c", "-o", "grown.o")


def test_a_name_may_have_commas_and_braces():
    source = printed("uprobe/absent:f<a, b>(int, char)::{lambda()#1}::operator()() const, cpu-clock/period=9,freq=9/, EVERY/1s{count(n);}")
    assert re.findall(r'SEC\("(.*)"\)|EVERY\(\w+, "1s"\)', source) == [
        "uprobe/absent:f<a, b>(int, char)::{lambda()#1}::operator()() const", "perf_event/cpu-clock/period=9,freq=9/", ""]


@pytest.mark.parametrize("text, message", [
    ("BEGIN { count(a); printf(\"%d\", ^absent); }", "undeclared identifier 'absent'"),
    ("BEGIN { count(a); }\nsched:sched_switch { count(b, ctx->^absent); }", "no member named 'absent'"),
    ("BEGIN { count(a, ^comm); }", "these are calls"),
    ("BEGIN { count(a); ^hist(3); }", "takes a name of your choice first"),
    ("BEGIN ^{ count(a);", "is not closed"),
    ("BEGIN { printf(^\"a); }", "quote is not closed"),
    ("BEGIN { } ^END", "no { STATEMENTS } follow"),
    ("BEGIN { } ^sched:sched_swich { count(a, arg0); }", "did you mean sched/sched_switch"),
    ("^vfs_raed { sum(a, count); }", "did you mean vfs_read"),
    ("^syscall:raed { count(a, fd); }", "sys_enter_read"),
    ("PARAM(int, fd, 3); ^syscall:read { if (arg0 == fd) count(a); }", "fd is both a parameter"),
    ("u64 total, count; ^vfs_read { count++; }", "count is both a parameter"),
    ("BEGIN { u64 ns; stopwatch_start(a); stopwatch_stop(^b, &ns); }", "nothing starts the stopwatch b"),
    ("BEGIN { ^stopwatch_stop(a); }", "stopwatch_stop(NAME, &ns)"),
    ("#define BARE count(a)\nBEGIN { count(a, 1); ^BARE; }", "give a a key"),
    ("BEGIN { count(a, ^(bool)1); count(a, 300); }", "another type in another use"),
    ("BEGIN { count(a, ^pid()); count(a, comm()); }", "another type in another use"),
    ("BEGIN { { struct k { int x; } v = {}; count(a, ^v); } struct k { long x, y; } v = {}; count(a, v); }", "another type in another use"),
    ("BEGIN { count(a, 1); ^count(a, 1, 2); }", "a has 2 keys here, and 1 in its first use"),
    ("BEGIN { u8 bytes[6] = {}; count(a, ^bytes); }", "with an expression of type 'u8[6]'"),
    ("sched:sched_process_exec { count(a, ^ctx->filename); }", "tracepoint_data(FIELD)"),
    ("BEGIN { if (comm() ^== \"sh\") exit(); }", "str_equal(a, b)"),
    ("^vfs_read { sum(a, arg4); }", "there is no arg4"),
])
def test_an_error_points_into_what_was_typed(text, message):
    result = tool("run", "-x", text.replace("^", ""), "--", "true", status=None)
    before, after = text.split("^")
    line, column = before.count("\n") + 1, len(before.split("\n")[-1])
    typed = before.split("\n")[-1] + after
    assert result.status and message in result.stderr and f"-x:{line}:{column + 1}: " in result.stderr
    quote, caret = re.search(rf"^(.*){re.escape(typed)}\n(.*)\^$", result.stderr, re.M).groups()
    assert len(caret) - len(quote) == column and "stdin" not in result.stderr and "-fmacro" not in result.stderr


@pytest.mark.parametrize("statement", ['printf("%s", 1);', "sum(a, *(int *)ctx->pid);"])
def test_a_later_refusal_names_the_statement(statement):
    before = "syscalls:sys_enter_kill { count(n); "
    message = tool("run", "-x", before + statement.replace("(int *)", "(int *)(long)") + " }", "--", "true", status=1).stderr
    assert re.search(rf"-x:1:{len(before) + 1}\b", message) and "stdin" not in message


@pytest.mark.parametrize("start", [["run", "-x"], ["run", "-e"], ["-e"]])
def test_bpftraces_language_gets_a_pointer(start):
    message = tool(*start, "tracepoint:syscalls:sys_exit_read /args.ret > 0/ { @b[comm] = hist(args.ret); } kretprobe:f { }", status=2).stderr
    for pointer in ("write syscalls:sys_exit_read", "write { if (args.ret > 0)", "write hist(NAME, VALUE, KEY...)", "write return/f", "run -x '"):
        assert pointer in message


def test_a_program_after_e_is_sent_to_x():
    assert "run -x 'BEGIN { exit(); }'" in tool("run", "-e", "BEGIN { exit(); }", status=2).stderr
    assert '"@a = count() /x/ {"' in printed('BEGIN { printf("@a = count() /x/ {"); }')
