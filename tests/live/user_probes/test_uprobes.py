"""Functions and USDT probes of programs and libraries."""

import os
import shutil

import pytest
from support import Process, execute, script, start_json, tool, tool_json, workload

CALLS = 10
SUMS = [i - 2 + 3 + 4 + 5 + 2**40 for i in range(CALLS)]


def aim(target):
    return [script("any_function"), "--attach", f"enter={target}", "--attach", f"leave={target}"]


def results(result):
    return [fields["result"] for fields in result.fields("left")]


def traced(target, *command, options=()):
    return results(tool_json("run", *aim(target), *options, "--", *command))


def refusal(target, *command):
    return tool("run", *aim(target), "--", *command, status=1).stderr


@pytest.mark.host_and_guest("6.1", "arm64")
def test_six_arguments_and_the_result_in_the_command_and_its_child():
    program = workload("probed")
    target = f"{program}:probed_sum"
    result = tool_json("run", *aim(target), "--skip=enter", f"--attach=six={target}", "--", program, "fork", "calls")
    assert [fields["arguments"] for fields in result.fields("entered")] == [[i, -2, 3, 4, 5, 2**40] for i in range(CALLS)] * 2
    assert results(result) == SUMS * 2


def test_the_name_of_a_file_adds_no_line_to_a_message():
    program = shutil.copy(workload("return_oddities"), "./a\nforged")
    listed = tool("list", "-v", f"{program}:odd_data").stdout
    refused = tool("latency", ":absent", "--", program, status=1).stderr
    noticed = tool("latency", f"{program}:odd_p*", "--", program, status=None).stderr
    lost = tool("latency", f"{shutil.copy(workload('return_shapes--O2'), program)}:timed_longjmp", "--", program, status=None).stderr
    for text in listed, refused, noticed, lost:
        assert "a\\nforged" in text and "\nforged" not in text


def test_the_command_by_its_name_or_by_none():
    for target in ("probed:probed_sum", ":probed_sum"):
        assert traced(target, workload("probed"), "calls") == SUMS


@pytest.mark.host_and_guest("6.1")
def test_a_wildcard_of_functions():
    found = traced(":probed_[sl]*", workload("probed"), "calls")
    assert found == [value for total in SUMS for value in (total, -total)]


@pytest.mark.host_and_guest("6.1")
def test_confined_uprobes_leave_the_children_out():
    assert traced(":probed_sum", workload("probed"), "fork", "calls", options=["--confine-uprobes"]) == SUMS


@pytest.mark.parametrize(
    "target, expected",
    [("libprobed:versioned", [101, 202]), ("libprobed.so:versioned@PROBED_1", [101]), ("libprobed:versioned@@PROBED_2", [202])],
)
def test_a_library_on_the_commands_runpath_and_its_versions(target, expected):
    workload("libprobed.so")
    assert traced(target, workload("probed"), "library") == expected


def test_an_ifunc_of_libc_is_resolved_and_a_strangers_is_explained():
    found = traced("libc:strnlen", workload("probed"), "strings", options=["--confine-uprobes"])
    assert found.count(4) >= CALLS
    assert "is an IFUNC" in refusal("libprobed:picked", workload("probed"))


def test_a_running_process_keeps_the_file_that_it_mapped():
    program = shutil.copy(workload("probed"), "private")
    target = Process(f"./{program}", "wait", "calls")
    target.read_line()
    os.unlink(program)
    tracer = start_json("run", *aim("private:probed_sum"), "-p", target.pid)
    target.send("\n")
    assert results(tracer.wait()) == SUMS


@pytest.mark.parametrize("path", ["{}/private", "./link"])
def test_a_path_stands_for_the_file_that_ran_before_an_upgrade(path):
    os.symlink(shutil.copy(workload("probed"), "private"), "link")
    target = Process("./private", "wait", "calls")
    target.read_line()
    os.rename(shutil.copy(workload("probed"), "upgrade"), "private")
    tracer = start_json("run", *aim(f"{path.format(os.getcwd())}:probed_sum"), "-p", target.pid)
    target.send("\n")
    assert results(tracer.wait()) == SUMS


def test_a_path_is_looked_up_in_the_targets_mount_namespace():
    decoy = os.path.abspath(shutil.copy(workload("overloads"), "program"))
    command = f"mount --bind {workload('probed')} {decoy} && exec {decoy} wait calls"
    target = Process("unshare", "-m", "sh", "-c", command)
    target.read_line()
    tracer = start_json("run", *aim(f"{decoy}:probed_sum"), "-p", target.pid)
    target.send("\n")
    assert results(tracer.wait()) == SUMS


def test_a_separate_debug_file_of_the_same_build_only():
    execute("objcopy", "--only-keep-debug", workload("probed"), "bare.debug")
    execute("objcopy", "--strip-all", "--add-gnu-debuglink=bare.debug", workload("probed"), "bare")
    assert traced("./bare:probed_sum", "./bare", "calls") == SUMS
    execute("objcopy", "--redefine-sym", "main=probed_sum", workload("overloads"), "bare.debug")
    assert "it is stripped" in refusal("./bare:probed_sum", "./bare")


@pytest.mark.parametrize(
    "name, expected",
    [("shop::price", [3, 65]), ("shop::price(char const*)", [65]), ("_ZN4shop5priceEl", [3])],
)
def test_cxx_names(name, expected):
    assert sorted(traced(f":{name}", workload("overloads"))) == expected


@pytest.mark.parametrize(
    "target, program, words",
    [
        (":probed_smu", "probed", ["program enter", "did you mean probed_sum"]),
        (":shop::prize", "overloads", ["did you mean shop::price"]),
        ("libprobde:versioned", "probed", ["did you mean libprobed"]),
        ("/absent/file:main", "probed", ["/absent/file", "No such file"]),
        ("/etc/passwd:main", "probed", ["not an ELF file"]),
    ],
)
def test_a_refusal_names_the_cause(target, program, words):
    message = refusal(target, workload(program))
    assert all(word in message for word in words), message
