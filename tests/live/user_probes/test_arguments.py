"""Each call counts once, with the right arguments, whatever the compiler made of the function."""

import errno
import functools
import tempfile

import pytest
from support import ARM64, BUILD, ROOT, execute, script, tool, tool_json, workload

SOURCES = ROOT / "tests/live/user_probes/workloads"
CALLS = 10
x86_only = pytest.mark.skipif(ARM64, reason="the flags or registers are x86's")


@pytest.fixture(scope="module")
def build():
    """Compiles a source once for each command."""
    with tempfile.TemporaryDirectory() as folder:

        @functools.cache
        def compiled(command, source):
            path = f"{tempfile.mkdtemp(dir=folder)}/program"
            cache = {"GOCACHE": BUILD / "go-cache"}
            execute("env", *command.split(), "-o", path, SOURCES / source, env=cache, timeout=300)
            return path

        yield compiled


def run(program, **aims):
    options = [f"--attach={name}=:{function}" for name, function in aims.items()]
    return tool_json("run", script("words"), *options, "--", program)


def check_conventions(program):
    result = run(program, six="six", four="narrow", three="wide", two="floating", five="microsoft", result="narrow")
    assert result.prints == ["1 -2 3 4 5 6", "-7 -8 65000 1", "= -1", f"1 {-(2**40)} 2", "11 12", "1 2 3 4 5"]
    result = run(program, four="by_value", two="returns_large", six="spills", result="wide")
    assert result.prints == [f"= {3 - 2**40}", "1 20 -30 4", "41 42", "1 2 3 4 5 6"]


@pytest.mark.host_and_guest("6.1", "6.12", "arm64")
def test_parameters_that_shift_the_registers():
    check_conventions(workload("conventions"))
    assert run(workload("conventions"), results="by_value").prints == ["= 21 -26"]


@x86_only
@pytest.mark.parametrize("command", ["gcc -O0", "clang -O0", "clang -O2", "gcc -O2 -m32", "clang -O0 -m32", "gcc -O2 -gdwarf-4"])
def test_other_compilers_and_word_sizes(build, command):
    check_conventions(build(f"{command} -g", "conventions.c"))


@x86_only
def test_a_32_bit_process_without_dwarf(build):
    program = build("gcc -O2 -m32", "conventions.c")
    assert run(program, six="six", result="narrow").prints == ["1 -2 3 4 5 6", "= -1"]
    assert run(program, plain="six", roundabout="narrow").prints == ["1 -2", "-7 -8"]


@pytest.mark.host_and_guest("6.1", "arm64")
def test_libbpfs_macros_follow_the_arguments():
    assert run(workload("conventions"), plain="returns_large", roundabout="microsoft").prints == ["41 42", "1 2"]


def test_what_a_function_lacks_reads_as_zero_and_is_named():
    result = run(workload("conventions"), three="returns_large", result="spills", results="floating")
    assert result.prints == ["= 0 0", "41 42 0", "= 0"]
    for words in ("returns_large has no arg2", "spills has no result0", "floating has no result0"):
        assert words in result.stderr


def test_a_wildcard_gives_each_function_its_own_layout():
    assert run(workload("conventions"), two="[nrm][aei][rtc]*").prints == ["-7 -8", "41 42", "1 2"]


def symbols(program):
    return execute("nm", program).stdout


@pytest.mark.parametrize("flags", ["", "-flto -fwhole-program"])
def test_a_constprop_clone_counts_and_has_its_constant(build, flags):
    program = build(f"gcc -O3 -g {flags}", "clones.c")
    assert "scaled.constprop" in symbols(program)
    assert run(program, two="scaled").prints == [f"{i} 2" for i in range(CALLS)] + ["100 1"]


def test_without_dwarf_a_clone_counts_unless_its_arguments_are_read(build):
    program = build("gcc -O3", "clones.c")
    assert len(run(program, calls="scaled").prints) == CALLS + 1
    result = run(program, two="scaled")
    assert result.prints == ["100 1"]
    assert "of scaled.constprop.0 cannot be known without DWARF" in result.stderr


def test_an_argument_that_a_clone_has_lost_is_refused_and_the_others_are_read(build):
    program = build("gcc -O3 -g", "clones.c")
    assert "unboxed.isra" in symbols(program)
    assert run(program, second="unboxed").prints == [str(i) for i in range(CALLS)]
    refusal = tool("run", script("words"), "--attach=first=:unboxed", "--", program, status=1)
    assert "arg0 (box) of unboxed.isra.0 cannot be known" in refusal.stderr


def test_a_split_function_counts_once(build):
    program = build("gcc -O2 -g", "clones.c")
    assert "split.part" in symbols(program)
    result = run(program, first="split")
    assert result.prints == [str(i) for i in [*range(CALLS), 100]]
    assert "inlined in 1 place, probed too" in result.stderr
    assert run(program, first="spli*").prints == ["100"]
    assert "split.part.0: some calls may be missed" in run(build("gcc -O2", "clones.c"), calls="split").stderr


def test_inlined_calls_are_probed_or_said_to_be_missed(build):
    program = build("gcc -O2 -g", "clones.c")
    assert run(program, first="only_inlined").prints == [str(i) for i in range(CALLS)]
    assert "as in main, whose calls are missed" in run(program, calls="split", result="split").stderr
    assert "only inlined" in tool("latency", ":only_inlined", "--", program, status=1).stderr


@x86_only
@pytest.mark.parametrize("function, cause", [("padded", "other paths lead to the next"), ("either", "cannot run its instruction")])
def test_an_inlined_copy_that_cannot_take_a_probe_is_left_out(build, function, cause):
    result = run(build("gcc -O2 -g", "inlined_starts.c"), calls=function)
    assert result.prints == ["call"] * CALLS
    assert "leaving out 1 of the inlined copies" in result.stderr and cause in result.stderr


@x86_only
@pytest.mark.parametrize("command", ["gcc -O2 -g", "clang -O2"])
def test_target_clones_are_copies_and_other_dotted_names_are_not(build, command):
    assert run(build(command, "clones.c"), first="by_cpu", calls="width").prints == ["call", "5"]


def test_folded_functions_are_named_and_count_once(build):
    program = build("clang -O2 -ffunction-sections -fuse-ld=lld -Wl,--icf=all", "clones.c")
    assert "shares its code with height" in run(program, calls="width").stderr
    assert run(program, first="[wh][ie]*[ht][th]").prints == ["1", "2"]


@pytest.mark.parametrize("command", ["g++ -O0", "g++ -O2", "g++ -Os", "clang++ -O0", "clang++ -O2"])
def test_constructors_destructors_and_classes(build, command):
    program = build(f"{command} -g", "variants.cpp")
    assert run(program, second="Shape::Shape").prints == ["1", "2", "3"]
    assert len(run(program, calls="Shape::~Shape").prints) == 3
    assert run(program, second="reopen", two="repeat*").prints == ["77", "5 120"]


GO_PROGRAMS = ["go_arguments--O2", "go_arguments--stripped"]


def check_go(program):
    result = run(program, method="main.(*Server).Handle", six="main.six", plain="main.six", two="main.larger*")
    assert sorted(result.prints) == ["1 -2", "1 -2 3 4 5 6", "6 -404", "7 8"]
    result = run(program, results="main.(*Server).Handle")
    assert result.prints == ["= 107 -404"]
    assert "result=107" in tool("latency", ":main.(*Server).Handle", "--threshold", 0, "--", program).stdout


@pytest.mark.host_and_guest("arm64")
@pytest.mark.parametrize("name", GO_PROGRAMS)
def test_go_arguments_and_results(name):
    check_go(workload(name))


@pytest.mark.parametrize(
    "command",
    ["go build -buildmode=pie -ldflags=-s", pytest.param("CGO_ENABLED=0 GOARCH=386 go build", marks=x86_only)],
)
def test_other_builds_of_go(build, command):
    check_go(build(command, "go_arguments.go"))


def test_a_stripped_go_program_that_a_c_linker_has_made(build):
    program = build("CGO_ENABLED=1 go build -buildmode=pie -ldflags=-linkmode=external", "go_arguments.go")
    execute("strip", "-o", "stripped", program)
    check_go("./stripped")


def test_stripped_go_has_names_in_stacks_and_lists():
    program = workload("go_arguments--stripped")
    assert tool("list", f"{program}:main.(*Server).*").lines == [f"uprobe/{program}:main.(*Server).Handle"]
    result = tool("run", script("words"), "--attach=calls=:main.six", "-g", "--format", "folded", "--", program)
    assert "runtime.main;main.main;main.six" in result.stdout


@x86_only
@pytest.mark.parametrize("name", GO_PROGRAMS)
def test_go_assembly_has_its_arguments_on_the_stack(name):
    (call,) = run(workload(name), four="hash/crc32.castagnoliSSE42").prints[-1:]
    assert call.split()[2:] == ["24", "24"]


@x86_only
def test_a_script_that_names_registers_gets_them():
    program = workload("go_arguments--O2")
    result = run(program, go_registers="main.six")
    assert result.prints == ["1 3"] and "register" not in result.stderr
    result = run(program, c_register="main.six")
    assert result.prints == ["4"] and "arg0 (a) of main.six is not in the register" in result.stderr


@pytest.mark.parametrize("level", [0, 2])
def test_rust(build, level):
    program = build(f"rustc -g -C opt-level={level}", "rust_arguments.rs")
    result = run(program, text="rust_arguments::measure", two="rust_arguments::filled", result="rust_arguments::measure")
    assert result.prints == ["xxxx 5 -9", "= -9", "3 77"]
    assert run(program, three="rust_arguments::either").prints == ["1 8 -4"]


def test_list_shows_parameters_and_which_words_they_are():
    def described(function):
        return [line.strip() for line in tool("list", "-v", f"uprobe/{workload('conventions')}:{function}").lines[1:-1]]

    assert described("wide") == ["int before", "long long int value", "int after", "returns long long int"]
    assert described("by_value")[:3] == ["long int before (arg0)", "struct pair pair (arg1, arg2)", "long int after (arg3)"]
    assert described("floating")[:2] == ["double scale (unreadable)", "long int a (arg0)"]


def slow_calls(function, *command):
    result = tool_json("latency", function, "--threshold", "0", "--", *command)
    assert "reads as 0" not in result.stderr
    return [{name: value for name, value in fields.items() if name == "result"} for fields in result.fields("slow_call")]


@pytest.mark.host_and_guest("arm64")
def test_latency_gives_the_result_its_type():
    program = workload("conventions")
    assert slow_calls(":narrow", program) == [{"result": -1}]
    assert slow_calls(":all_ones", program) == [{"result": 2**64 - 1}]
    assert slow_calls(":spills", program) == slow_calls(":floating", program) == [{}]
    assert slow_calls(":main.main", workload("go_arguments--O2")) == [{}]


@pytest.mark.guest("6.1", "6.12")
@pytest.mark.parametrize("mechanism", ["kprobe", "fentry"])
def test_latency_gives_a_kernel_functions_result_its_type(mechanism):
    def results(function):
        arguments = ["latency", function, "--probe-with", mechanism, "--threshold", "0", "--", "rmdir", "absent"]
        return [fields.get("result") for fields in tool_json(*arguments, status=None).fields("slow_call")]

    assert results("do_rmdir") == [-errno.ENOENT]
    assert set(results("putname")) == {None}
