"""Sections, tracepoints, the choice of programs, and the programs that the tool runs itself."""

import pathlib
import re

import pytest
from support import execute, script, start_json, tool, tool_json, workload, write_script

CALLS = 10


def hooked(*options, steps=(), **keywords):
    return tool_json("run", script("any_hook"), *options, "--", workload("probed"), *steps, **keywords)


def programs_hit(*options, steps=()):
    result = tool_json("run", script("alternatives"), *options, "--", workload("probed"), *steps)
    return [fields["program"] for fields in result.fields()], result.stderr


@pytest.mark.host_and_guest("6.1", "arm64")
def test_tracepoint_fields_have_their_names_and_types():
    program = workload("probed")
    prints = tool_json("run", script("tracepoint_fields"), "--", program, "seeks", "reads").prints
    assert [text for text in prints if text.startswith("lseek")] == [
        f"lseek {2**32 - 100} {offset} 1" for offset in range(5, CALLS)
    ]
    assert prints.count("result -9") == CALLS
    assert "openat -100 /dev/zero" in prints
    assert f"exec {program}" in prints


@pytest.mark.parametrize("way", ["load", "callee", "helper", "entry"])
def test_an_object_for_another_layout_runs_if_its_fields_have_not_moved(way):
    result = tool_json("run", script("other_kernel"), "--only", f"good_{way}", "--",
                       workload("probed"), "seeks")
    assert result.prints == [f"probed {offset}" for offset in range(CALLS)]


def test_the_data_of_a_field_does_not_depend_on_the_others():
    program = workload("probed")
    result = tool_json("run", script("other_kernel"), "--only", "good_data", "--", program)
    assert result.prints == [str(program)]


@pytest.mark.parametrize("way, field", [
    ("load", "whence"), ("branch", "whence"), ("callee", "whence"), ("long_copy", "whence"),
    ("cast", "whence"), ("string", "fd"), ("array", "fd"), ("index", "fd"), ("choice", "fd"),
    ("format", "fd"), ("data", "old_pid"),
    ("callback", "fd"),  # a context that is stored for a callback counts as read in full
])
def test_a_program_that_reads_a_moved_field_is_refused(way, field):
    result = tool("run", script("other_kernel"), "--only", f"bad_{way}", "--", "true", status=1)
    assert f"program bad_{way}: it reads the field {field}, which this kernel's" in result.stderr


@pytest.mark.guest("6.1", "6.12")
def test_an_object_from_the_host_reads_block_requests_on_other_kernels():
    write = ["dd", "if=/dev/zero", "of=/dev/vda", "bs=8192", "seek=3", "count=1", "oflag=direct"]
    assert "8192 bytes at 48" in tool_json("run", script("request_bytes"), "-a", "--", *write).prints


def test_a_program_aimed_at_another_tracepoint_must_find_its_fields_there():
    result = tool("run", script("other_kernel"), "--attach", "good_load=syscalls/sys_enter_read", "--",
                  "true", status=1)
    assert "field offset, which this kernel's syscalls/sys_enter_read lacks" in result.stderr


def test_a_type_that_is_only_cast_to_is_compared_too():
    """The object is edited as if a kernel with other names for the fields had made it."""
    source = write_script("""SEC("tp/syscalls/sys_enter_lseek") int cast(void *ctx) {
        printf("%u", ((struct tracepoint__syscalls__sys_enter_lseek *)ctx)->whence); return 0; }""")
    tool("build", source, "-o", "cast.o")
    built = pathlib.Path("cast.o")
    built.write_bytes(built.read_bytes().replace(b"\0whence\0", b"\0origin\0"))
    assert "it reads the field origin" in tool("run", built, "--", "true", status=1).stderr


def test_a_cast_to_the_sections_type_is_compared_with_another_tracepoint():
    source = write_script("""SEC("tp/syscalls/sys_enter_lseek") int cast(void *ctx) {
        printf("%u", ((struct tracepoint__syscalls__sys_enter_lseek *)ctx)->whence); return 0; }""")
    result = tool("run", source, "--attach", "cast=syscalls/sys_enter_read", "--", "true", status=1)
    assert "field whence, which this kernel's syscalls/sys_enter_read lacks" in result.stderr


def test_a_misspelt_tracepoint_type_gets_near_matches():
    source = write_script("TRACEPOINT(sched, sched_swich) { return 0; }")
    assert "sched/sched_switch" in tool("run", source, "--", "true", status=1).stderr


@pytest.mark.parametrize(
    "aim",
    ["tp=sched/sched_process_exec", "tp=sched:sched_process_e?ec", "raw_tp=sched_process_exec",
     "raw_tp=sched_process_exe*", "tp_btf=sched_process_exec"],
)
def test_each_kind_of_tracepoint(aim):
    assert hooked("--attach", aim).prints == [aim.split("=")[0]]


@pytest.mark.parametrize("kind", ["tp", "raw_tp", "tp_btf"])
def test_a_wildcard_of_tracepoints(kind):
    assert hooked("--attach", f"{kind}=sched_process_[ef][xo][er][ck]", steps=["fork"]).prints == [kind] * 2


@pytest.mark.parametrize("target, step", [
    ("sched_process_[ef][xo][er][ck]", "fork"),
    pytest.param("fentry/exit_f[is]*", "seeks", marks=pytest.mark.guest("6.1")),
])
def test_a_program_with_a_callback_attaches_to_every_match(target, step):
    assert hooked("--attach", f"looping={target}", steps=[step]).prints == ["10"] * 2


@pytest.mark.host_and_guest("6.1")
def test_returning_zero_hides_nothing_from_perf():
    tracer = start_json("run", script("any_hook"), "--attach", "tp=syscalls/sys_enter_lseek", "--", "cat")
    counted = execute("unshare", "-m", "perf", "stat", "-x,", "-e", "syscalls:sys_enter_lseek", workload("probed"), "seeks")
    assert counted.stderr.startswith(f"{CALLS},")
    tracer.stop()


@pytest.mark.guest("6.12")
def test_perfs_old_section_filters_its_tracepoint():
    result = hooked("--only", "odd_offsets", "-e", "syscalls:sys_enter_lseek", steps=["seeks"])
    assert [fields["offset"] for fields in result.fields()] == [1, 3, 5, 7, 9]


@pytest.mark.parametrize(
    "options, status, words",
    [
        ("--only misspelt", 1, ["program misspelt", "kprobr/vfs_read", "did you mean kprobe"]),
        ("--only foreign", 1, ['SEC("kprobe/vfs_read")']),
        ("--only variables", 1, ['SEC("kprobe/null_lseek")', "BPF_KPROBE"]),
        ("--only tp", 1, ["has no target", "--attach tp="]),
        ("--attach tp=sched/sched_swich", 1, ["program tp: the kernel has no", "sched/sched_switch"]),
        ("--attach tp=nothing/*", 1, ["no tracepoint matches"]),
        ("--attach raw_tp=sched_swich", 1, ["program raw_tp", "sched_switch"]),
        ("--attach tp_btf=sched/sched_switch", 1, ["without its system"]),
        ("--attach tp=kprobe/vfs_read", 2, ["different contexts"]),
        ("--attach tp", 2, ["PROGRAM=TARGET"]),
        ("--skip kprob", 2, ["--skip", "did you mean kprobe"]),
        ("--probe-with magic", 2, ["kprobe or fentry"]),
        ("", 1, ["none of its programs is selected"]),
    ],
)
def test_a_refusal_names_the_cause_and_the_way_out(options, status, words):
    result = tool("run", script("any_hook"), *options.split(), "--", "true", status=status)
    assert all(word in result.stderr for word in words), result


def test_a_plain_script_gets_one_program_to_a_hook_and_skips_what_is_absent():
    hits, notices = programs_hit()
    assert hits == ["exec_btf"]
    assert re.search(r"exec_btf .* not exec_raw", notices)
    assert re.search(r"gone: .*sys_enter_bygone", notices)
    assert re.search(r"no target.*unaimed", notices)


def test_options_choose_the_programs():
    assert programs_hit("--skip", "exec_btf,pipe_*")[0] == ["exec_raw"]
    assert sorted(programs_hit("--only", "exec_raw,exec_btf")[0]) == ["exec_btf", "exec_raw"]
    aimed = programs_hit("--only", "unaimed", "--attach", "unaimed=:probed_sum", steps=["calls"])
    assert aimed[0] == ["unaimed"] * CALLS


def test_a_plain_script_with_nothing_left_is_an_error():
    result = tool("run", script("alternatives"), "--only", "gon?", "--", "true", status=1)
    assert "sys_enter_bygone" in result.stderr


@pytest.mark.guest("6.1")
def test_of_fentry_and_kprobe_one_is_chosen():
    assert "pipe_fentry (fentry/do_pipe2), not pipe_kprobe" in programs_hit("--only", "pipe_*")[1]
    forced = programs_hit("--only", "pipe_*", "--probe-with", "kprobe")[1]
    assert "pipe_kprobe (kprobe/do_pipe2), not pipe_fentry" in forced


@pytest.mark.guest("6.12")
def test_a_function_that_ftrace_cannot_patch_is_skipped():
    """It has types, so that the program loads; it is declared inline, which implies notrace."""
    aim = ["--attach", "pipe_f*=blk_account_io_start"]
    hits, notices = programs_hit("--only", "exec_btf,pipe_f*", *aim)
    assert hits == ["exec_btf"] and "keeps probes out of blk_account_io_start" in notices
    alone = tool("run", script("alternatives"), "--only", "pipe_f*", *aim, "--", "true", status=1)
    assert "try its caller" in alone.stderr


@pytest.mark.host_and_guest("6.1")
def test_begin_periodic_and_end_programs_run_whatever_the_target():
    tracer = start_json("run", script("own_calls"), "--", "cat")
    while tracer.read_record("print")["text"] != "end":
        pass
    assert tracer.wait().prints == ["begin", "tick 1", "tick 2", "tick 3", "end"]


def test_too_short_a_period_is_refused():
    result = tool("run", script("own_calls"), "--attach", "tick=10us", "--", "true", status=1)
    assert "shorter than 1ms" in result.stderr


def test_a_program_on_each_sample_of_its_own_event():
    prints = hooked("--attach", "sample=context-switches/period=1/", steps=["wander"]).prints
    assert len(prints) >= 4 and set(prints) == {"sample"}


@pytest.mark.host_and_guest("6.12", "arm64")
def test_a_counter_follows_its_thread_through_sleeps_and_cpus():
    result = tool_json("run", script("counted"), "--", workload("probed"), "wander")
    call = result.one("event", "call")
    worked, slept = 20e6, 200e6
    assert 0.75 * worked < call["fields"]["ns"] < call["duration"] - slept / 2
