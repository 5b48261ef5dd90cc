"""Return probes: the target behaves as if it were not traced, and each call counts once."""

import re
from pathlib import Path

import pytest
from support import ARM64, Process, execute, script, start_json, tool, tool_json, workload, write_script

ROUNDS = 20
STATUS = 7
EVERYWHERE = pytest.mark.host_and_guest("6.1", "6.12", "arm64")
ALSO_6_1 = pytest.mark.host_and_guest("6.1")
ARM64_ONLY = pytest.mark.guest("arm64")
GO = "return_goroutines--O2"


def aim(name, target):
    return [script(name), "--attach", f"*={target}"]


def traced(command, *arguments, program):
    """The tool's results, once the program has been seen to do what it does when left alone."""
    alone = execute(*program, status=STATUS)
    result = tool_json(command, *arguments, "--", "sh", "-c", '"$@" >output; echo $? >status', "sh", *program)
    assert (Path("output").read_text(), int(Path("status").read_text())) == (alone.stdout, STATUS)
    return result, alone


def counts(result, name):
    return {record["key"]: record["value"] for record in result.records("count", name)}


def timed(result, name="latency_ns"):
    return sum(record["count"] for record in result.records("hist", name))


def left(result):
    losses = result.records("lost")
    assert all(loss["cause"] == "no_return" or loss["count"] is None for loss in losses), losses
    return sum(loss["count"] or 0 for loss in losses)


@pytest.mark.parametrize(
    "name",
    [
        "return_shapes--gcc-O0",
        pytest.param("return_shapes--gcc-O2", marks=pytest.mark.host_and_guest("6.1", "6.12")),
        "return_shapes--clang-O0",
        "return_shapes--clang-O2",
        "return_shapes--gcc-O2-nopie",
        "return_shapes--gcc-O2-static",
        "return_shapes--gcc-O2-cet",
        "return_shapes--gcc-O0-m32",
        "return_shapes--gcc-O2-m32",
        "return_shapes--clang-O2-m32",
        "return_shapes--gcc-O2-m32-nopie",
        pytest.param("return_shapes--O0", marks=ARM64_ONLY),
        pytest.param("return_shapes--O2", marks=ARM64_ONLY),
        "return_exceptions--gcc-O0",
        pytest.param("return_exceptions--gcc-O2", marks=ALSO_6_1),
        "return_exceptions--clang-O0",
        "return_exceptions--clang-O2",
        pytest.param("return_exceptions--O2", marks=ARM64_ONLY),
        "return_panics--rust-O0",
        "return_panics--rust-O2",
        "return_goroutines--O0",
        pytest.param("return_goroutines--O2", marks=EVERYWHERE),
        "return_goroutines--stripped",
    ],
)
def test_every_entry_and_return_counts_once(name):
    program = workload(name)
    functions = "main.timed*[gG]" if "goroutines" in name else "timed_*"
    result, alone = traced("run", *aim("returns_by_number", f"{program}:{functions}"), program=[program])
    rows = [[int(word) for word in line.split()] for line in alone.lines]
    assert "leaving out" not in result.stderr
    assert counts(result, "entries") == {number: entries for number, entries, _ in rows}
    assert counts(result, "returns") == {number: returns for number, _, returns in rows if returns}
    assert left(result) == sum(max(entries - returns, 0) for _, entries, returns in rows)


@pytest.mark.parametrize(
    "name, function, calls, unfinished",
    [
        pytest.param("return_shapes--O2", "timed_recursion", 100, 0, marks=EVERYWHERE),
        ("return_shapes--O2", "timed_switch", ROUNDS, 0),
        ("return_shapes--O2", "timed_library_tail", ROUNDS, 0),
        ("return_shapes--O2", "timed_fiber", 2 * ROUNDS - 2, 2),
        ("return_shapes--O2", "timed_fork", 1, 0),
        ("return_shapes--gcc-O2-cet", "timed_switch", ROUNDS, 0),
        ("return_shapes--gcc-O2-cet", "timed_longjmp", 15, 5),
        ("return_shapes--clang-O2-cet", "timed_recursion", 100, 0),
        ("return_shapes--gcc-O2-cet", "timed_recursion", 100, 0),
        ("return_shapes--gcc-O2-m32", "timed_longjmp", 15, 5),
        ("return_exceptions--O2", "timed_passed_through", 15, 5),
        ("return_panics--rust-O2", "timed_panicker", 15, 5),
        pytest.param(GO, "main.timedGrowing", 2000, 0, marks=pytest.mark.host_and_guest("arm64")),
        (GO, "main.timedPanicking", 32, 8),
        (GO, "main.(*server).Handle", 40, 0),
        ("return_oddities", "odd_data", 2 * ROUNDS, 0),
        ("return_oddities", "odd_vector", ROUNDS, 0),
        pytest.param("return_oddities", "odd_loop", ROUNDS, 0, marks=EVERYWHERE),
        ("return_oddities", "odd_two_loops", ROUNDS, 0),
        ("return_oddities", "odd_ping", 2 * ROUNDS, 0),
    ],
)
def test_latency(name, function, calls, unfinished):
    result, _ = traced("latency", f"{workload(name)}:{function}", program=[workload(name)])
    assert (timed(result), left(result)) == (calls, unfinished)


@pytest.mark.parametrize("name", ["return_shapes--gcc-O2-cet", "return_shapes--clang-O2-cet"])
def test_the_result_is_read_when_the_epilogue_has_set_it(name):
    result, _ = traced("latency", f"{workload(name)}:timed_recursion", "--threshold", 0, program=[workload(name)])
    assert result.fields("slow_call") == [{"result": 7}] * 100


@pytest.mark.parametrize("function", ["putc", "getc", "qsort", "strspn", "dlopen", "pthread_mutex_trylock"])
def test_functions_of_libc(function):
    program = workload("return_oddities")
    result = tool_json("latency", f"libc:{function}", "-o", "results", "--", program, "libc", status=None)
    assert result.stdout == execute(program, "libc", status=STATUS).stdout
    assert f'"count":{ROUNDS},' in Path("results").read_text() and " 0 lost" in result.stderr


@EVERYWHERE
@pytest.mark.parametrize("options", [[], ["--unsafe"]])
def test_a_plain_script_sees_the_registers_of_a_uretprobe(options):
    program = workload("return_oddities")
    result, _ = traced("run", *aim("returns_plain", f"{program}:odd_caller"), *options, program=[program])
    caller = int(re.search(r"caller (\w+)", result.stderr)[1], 16)
    seen = {record["name"]: record["value"] for record in result.records("map")}
    assert seen.get("popped", 0) == (0 if ARM64 else 8)
    assert seen["returned_to"] == seen["result"] == seen["sleepable_result"] == seen["sleepable_returned_to"] == caller


def test_reading_the_registers_or_sleeping_is_safe_from_signals():
    program = workload("return_signals")
    result, _ = traced("run", *aim("returns_plain", f"{program}:interrupted"), program=[program])
    seen = {record["name"]: record["value"] for record in result.records("map")}
    assert seen["returned_to"] == seen["sleepable_returned_to"] and seen["result"] >= 50


@pytest.mark.parametrize(
    "body, cause",
    [
        ("count(paths, user_stack());", "takes a user stack"),
        ("bpf_probe_read_kernel(copy, sizeof(copy), ctx);", "copy of all registers"),
    ],
)
def test_what_only_a_uretprobe_gets_right_needs_unsafe(body, cause):
    program = workload("return_oddities")
    source = write_script(
        "COUNT(paths, callstack_t);\nstatic char copy[sizeof(struct pt_regs)];\n"
        f'SEC("return/{program}:odd_caller") int ON_RETURN(leave) {{ {body} return copy[0] & 0; }}\n'
    )
    message = tool("run", source, "--", program, status=1).stderr
    assert cause in message and "--unsafe" in message
    shown = tool("run", source, "--unsafe", "--", program, status=None).stdout
    assert ("main+" in shown) == ("user_stack" in body)


@EVERYWHERE
def test_a_function_that_is_only_a_return_instruction():
    program = workload("return_oddities")
    target = f"{program}:odd_empty"
    result, _ = traced("run", *aim("returns_by_number", target), "--only", "leave", program=[program])
    assert (sum(counts(result, "returns").values()), left(result)) == (ROUNDS, 0)
    message = tool("latency", target, "--", program, status=1).stderr
    assert "nothing but a return instruction" in message and "--unsafe" in message
    result, _ = traced("latency", target, "--unsafe", program=[program])
    assert (timed(result), left(result)) == (ROUNDS, 0)


@EVERYWHERE
@pytest.mark.parametrize("mode", ["fp", "dwarf"])
def test_the_stack_of_a_slow_call_has_its_caller(mode):
    program = workload("return_oddities")
    result, _ = traced("latency", f"{program}:odd_framed", "--threshold", 0, "--call-graph", mode, program=[program])
    assert [frame["sym"] for frame in result.one("event", "slow_call")["stack"][:2]] == ["odd_framed", "main"]


@ARM64_ONLY
def test_a_stack_needs_unsafe_where_no_unwind_table_tells_the_caller():
    program = workload("return_oddities")
    message = tool("latency", f"{program}:odd_data", "--threshold", 0, "-g", "--", program, status=1).stderr
    assert "no unwind table" in message and "--unsafe" in message


@pytest.mark.skipif(ARM64, reason="the code is x86's")
def test_32_bit_code_has_its_registers_patched_and_needs_unsafe_for_stacks():
    program = workload("return_shapes--gcc-O0-m32")
    target = f"{program}:timed_switch"
    result, _ = traced("run", *aim("returns_plain", target), program=[program])
    kernel, _ = traced("run", *aim("returns_plain", target), "--unsafe", program=[program])
    ours, theirs = ({record["name"]: record["value"] for record in each.records("map")} for each in (result, kernel))
    assert ours["popped"] == 4 and ours["returned_to"] % 4096 == theirs["returned_to"] % 4096
    message = tool("latency", target, "--threshold", 0, "-g", "--", program, status=1).stderr
    assert "32-bit" in message and "--unsafe" in message


@pytest.mark.parametrize("mode", ["fp", "dwarf"])
def test_stacks_of_stripped_go_have_the_caller_at_entry_and_return(mode):
    program = workload("return_goroutines--stripped")
    source = write_script(
        f'SEC("entry/{program}:main.timedPanicking") int ON_ENTRY(enter) {{ printf("in"); return 0; }}\n'
        f'SEC("return/{program}:main.timedPanicking") int ON_RETURN(leave) {{ printf("out"); return 0; }}\n'
    )
    result, _ = traced("run", source, "--call-graph", mode, program=[program])
    stacks = [tuple(frame["sym"] for frame in line["stack"][:2]) for line in result.records("print")]
    assert stacks == [("main.timedPanicking", "main.timedRecovering")] * (40 + 32)


@pytest.mark.parametrize("options", [[], ["--threshold", "100s", *([] if ARM64 else ["-g"])]])
def test_a_signal_handler_on_its_own_stack_may_call_the_probed_function(options):
    program = workload("return_signals")
    result, _ = traced("latency", f"{program}:interrupted", *options, program=[program])
    assert timed(result) > 2000 and left(result) == 0


@pytest.mark.skipif(ARM64, reason="the instruction is x86's")
def test_a_function_that_starts_with_a_trap_is_left_out_of_a_wildcard():
    program = workload("return_signals")
    result, _ = traced("run", *aim("returns_timed", f"{program}:interrupt*"), program=[program])
    assert timed(result, "call_ns") > 2000 and "leaving out 1 of the 2 functions" in result.stderr


def test_tail_calls_that_come_back_are_calls():
    program = workload("return_oddities")
    result, _ = traced("run", *aim("returns_by_number", f"{program}:odd_ping"), program=[program])
    assert counts(result, "entries") == dict.fromkeys([1, 2, 3], 2 * ROUNDS)
    assert (counts(result, "returns"), left(result)) == ({0: 6 * ROUNDS}, 0)


def test_a_call_that_began_before_the_run_is_not_reported():
    target = Process(workload("return_oddities"), "wait")
    assert target.read_line() == "inside"
    tracer = start_json("run", *aim("returns_by_number", ":odd_waiting"), "-p", target.pid)
    target.send()
    target.wait(STATUS)
    result = tracer.wait()
    assert (counts(result, "entries"), counts(result, "returns"), left(result)) == ({0: ROUNDS}, {0: ROUNDS}, 0)


def test_calls_that_were_left_are_counted_while_the_process_lives_on():
    target = Process(workload("return_oddities"), "leave")
    assert target.read_line() == "inside"
    tracer = start_json("latency", ":odd_leaving", "-p", target.pid)
    target.send()
    assert target.read_line() == "inside"
    assert left(tracer.stop()) == ROUNDS


def test_calls_that_were_left_take_up_no_room():
    program = workload("return_exceptions--O2")
    many = ["sh", "-c", 'for i in $(seq 12); do "$0"; done >/dev/null; true', program]
    result = tool_json("latency", f"{program}:timed_thrower", "--map-size", "calls=4", "--", *many)
    assert (timed(result), left(result)) == (12 * 15, 12 * 5)


def test_a_stopwatch_on_a_go_function_goes_by_goroutine():
    program = workload(GO)
    result, _ = traced("run", *aim("returns_timed", f"{program}:main.timedSleeping"), program=[program])
    record = result.one("hist", "call_ns")
    assert record["count"] == 40 and record["min"] >= 2_000_000 and "thread" not in result.stderr


def test_a_stopwatch_that_cannot_go_by_goroutine_gets_a_notice():
    source = write_script(
        "STOPWATCH(in_call);\n"
        "static void restart(void) { stopwatch_start(in_call); }\n"
        'SEC("return/:main.timedSleeping") int ON_RETURN(leave) { restart(); return 0; }\n'
    )
    assert "may return on another thread" in tool("run", source, "--", workload(GO), status=None).stderr


def test_the_stacks_of_a_go_call_come_with_a_notice():
    result = tool("latency", ":main.timedSleeping", "--slowest", 1, "--", workload(GO), status=None)
    assert "other goroutines" in result.stderr


def test_a_jump_through_a_pointer_needs_unsafe():
    program = workload("return_oddities")
    message = tool("latency", ":odd_pointer", "--", program, status=1).stderr
    assert "function pointer" in message and "--unsafe" in message
    result, _ = traced("latency", f"{program}:odd_pointer", "--unsafe", program=[program])
    assert timed(result) == ROUNDS


def test_a_wildcard_leaves_such_a_function_out():
    program = workload("return_oddities")
    result, _ = traced("run", *aim("returns_timed", f"{program}:odd_p*"), program=[program])
    assert "leaving out 1 of the 3 functions" in result.stderr


@pytest.mark.parametrize(
    "offset, words",
    [
        (11, "inside an instruction"),
        (4, "not known to be code"),
        (22, "past the end"),
        (2**64 - 1, "past the end"),
    ],
)
@pytest.mark.parametrize("by_address", [False, True])
def test_an_offset_must_start_an_instruction(offset, words, by_address):
    program = workload("return_oddities")
    start = int(re.search(r"(\w+) T odd_data", execute("nm", program).stdout)[1], 16)
    place = f"{start + offset:#x}" if by_address and offset < 22 else f"odd_data+{offset}"
    arguments = [script("returns_by_number"), "--only", "enter", "--attach", f"enter=uprobe/:{place}"]
    assert words in tool("run", *arguments, "--", program, status=1).stderr


def test_an_offset_that_starts_an_instruction():
    program = workload("return_oddities")
    arguments = [script("returns_by_number"), "--only", "enter", "--attach", f"enter=uprobe/{program}:odd_data+15"]
    result, _ = traced("run", *arguments, program=[program])
    assert sum(counts(result, "entries").values()) == 2 * ROUNDS


@pytest.mark.skipif(ARM64, reason="the instructions are x86's")
def test_instructions_that_the_kernel_runs_wrongly_get_no_breakpoint():
    program = workload("return_oddities")

    def at(offset):
        return [script("returns_by_number"), "--only", "enter", "--attach", f"enter=uprobe/{program}:odd_red_zone+{offset}"]

    result, _ = traced("run", *at(5), program=[program])
    assert sum(counts(result, "entries").values()) == ROUNDS
    assert "cannot run its instruction" in tool("run", *at(15), "--", program, status=1).stderr
