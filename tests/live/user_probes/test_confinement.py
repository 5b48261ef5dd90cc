"""Breakpoints lie in the target, with its threads and children, and nowhere else."""

import os
import pathlib
import shutil
import signal

import pytest
from support import ARM64, KERNEL, Process, execute, script, start_json, tool, tool_json, wait_until, workload, write_script

BREAKPOINT = bytes.fromhex("a00020d4" if ARM64 else "cc")
TRACEFS = "mount -t tracefs nodev /sys/kernel/tracing 2>/dev/null"
READ_ONLY_TRACEFS = ["unshare", "-m", "sh", "-c", f'{TRACEFS}; mount -o remount,bind,ro /sys/kernel/tracing && exec "$@"', "-"]
CONTAINER = ["unshare", "--pid", "--fork", "--mount-proc"]


class Paused:
    """A task of family.c at its step `wait`."""

    def __init__(self, process):
        self.pid, self.function, self.semaphore, self.tid = (int(word.replace("(nil)", "0"), 0) for word in process.read_line().split())

    def read(self, address, size):
        with open(f"/proc/{self.tid}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, address)

    @property
    def has_breakpoint(self):
        return self.read(self.function, len(BREAKPOINT)) == BREAKPOINT

    @property
    def has_semaphore(self):
        return any(self.read(self.semaphore, 2))


def family(steps, **options):
    process = Process(workload("family"), *steps.split(), **options)
    return process, Paused(process)


def probes(*programs):
    library = workload("libfamily.so")
    places = {"marked": "family:called"}
    names = programs or ("enter", "leave")
    aims = [f"--attach={name}={library}:{places.get(name, 'family_call')}" for name in names]
    return [script("family_calls"), "--only", ",".join(names), *aims]


def calls_made():
    return os.path.getsize("calls")


def counts(result):
    return {record["name"]: record["value"] for record in result.records("count") if record["value"]}


def unprobed(result):
    return result.summary["causes"].get("unprobed", 0)


def assert_exact(result, calls):
    """Before Linux 6.12 a quick fork may cost probes, but never in silence."""
    assert calls
    if unprobed(result) and KERNEL < (6, 12):
        assert 0 < counts(result)["entries"] <= calls
    else:
        assert (counts(result), unprobed(result)) == ({"entries": calls, "returns": calls}, 0)


def definitions_of(tracer):
    listing = execute("unshare", "-m", "sh", "-c", f"{TRACEFS}; cat /sys/kernel/tracing/uprobe_events")
    return [line for line in listing.lines if f"/btl_{tracer.pid}_" in line]


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param("call fork call exec call vfork call thread call thread exec call", marks=pytest.mark.host_and_guest("6.1", "6.12", "arm64")),
        "fork orphan orphan thread fork call",
        pytest.param("storm 4", marks=pytest.mark.host_and_guest("6.1", "6.12")),
        "storm 6",
    ],
)
def test_each_call_of_a_commands_descendants_counts_once(steps):
    assert_exact(tool_json("run", *probes(), "--", workload("family"), *steps.split()), calls_made())


@pytest.mark.host_and_guest("6.1", "6.12", "arm64")
def test_a_bystander_has_no_breakpoint_and_no_semaphore():
    target, inside = family("load wait fork wait call")
    _, earlier = family("load wait")
    tracer = start_json("run", *probes("enter", "leave", "may_sleep", "marked"), "-p", target.pid)
    _, later = family("load wait")
    target.send()
    child = Paused(target)
    assert [(task.has_breakpoint, task.has_semaphore) for task in (inside, child)] == [(True, True)] * 2
    assert [(task.has_breakpoint, task.has_semaphore) for task in (earlier, later)] == [(False, False)] * 2
    target.send()
    result = tracer.wait()
    assert counts(result) == dict.fromkeys(("entries", "returns", "sleepable", "guarded"), 2)
    assert not unprobed(result)


@pytest.mark.guest("6.12")
def test_the_whole_system_gets_breakpoints_and_its_command_is_the_unnamed_file():
    _, bystander = family("load wait")
    tracer = start_json("run", *probes("enter"), "-a")
    assert bystander.has_breakpoint
    tracer.stop()
    result = tool_json("run", script("family_calls"), "--only=enter", "--attach=enter=main", "-a", "--", workload("family"))
    assert counts(result) == {"entries": 1}


@pytest.mark.parametrize("options", [pytest.param([], marks=pytest.mark.host_and_guest("6.1")), ["--confine-uprobes"]], ids=["default", "confined"])
def test_a_process_whose_first_thread_has_exited(options):
    target, _ = family("thread wait call thread call")
    tracer = start_json("run", *probes(), *options, "-p", target.pid)
    target.send()
    assert_exact(tracer.wait(), 2)


def test_a_thousand_threads():
    target, _ = family("load crowd 1000")
    tracer = start_json("run", *probes(), "-p", target.pid)
    target.send()
    assert_exact(tracer.wait(), 1000)


@pytest.mark.host_and_guest("6.1")
def test_confined_uprobes_serve_every_thread_and_no_child():
    target, _ = family("load crowd 5 fork call wait")
    tracer = start_json("run", *probes(), "--confine-uprobes", "-p", target.pid)
    target.send()
    assert not Paused(target).has_breakpoint
    target.send()
    assert_exact(tracer.wait(), calls_made() - 1)


@pytest.mark.host_and_guest("6.1")
def test_a_child_that_changes_its_user_gets_its_probes_back():
    # In this mode the loader ignores $ORIGIN.
    target, _ = family(f"wait fork setuid library {workload('libfamily.so')} wait fork call")
    tracer = start_json("run", *probes(), "-p", target.pid)
    target.send()
    child = Paused(target)
    wait_until(lambda: child.has_breakpoint)
    target.send()
    result = tracer.wait()
    assert counts(result) == {"entries": 2, "returns": 2} and unprobed(result) > 0


def test_a_script_without_the_target_filter_is_confined_too():
    _, bystander = family("load wait")
    target, inside = family("load wait")
    source = write_script(f'UNFILTERED();\nSEC("uprobe/{workload("libfamily.so")}:family_call") int hit(void *ctx) {{ return 0; }}\n')
    tracer = start_json("run", source, "-p", target.pid)
    assert inside.has_breakpoint and not bystander.has_breakpoint
    assert "in the target only" in tracer.stop().stderr


def test_the_tool_in_a_container():
    steps = "call fork thread exec call".split()
    assert_exact(tool_json("run", *probes(), "--", workload("family"), *steps, under=CONTAINER), calls_made())


def test_a_target_in_a_container():
    assert_exact(tool_json("run", *probes(), "--", *CONTAINER, workload("family"), "call", "fork", "call"), calls_made())


@pytest.mark.host_and_guest("6.1")
def test_without_tracefs_children_are_followed_and_the_delay_is_a_loss():
    target, _ = family("load wait call fork exec load wait call thread wait call exec load wait call")
    _, bystander = family("load wait")
    tracer = start_json("run", *probes(), "-p", target.pid, under=READ_ONLY_TRACEFS)
    target.send()
    for _ in range(3):
        child = Paused(target)
        wait_until(lambda: child.has_breakpoint and is_idle(tracer))
        target.send()
    assert not bystander.has_breakpoint and not definitions_of(tracer)
    result = tracer.wait()
    assert counts(result) == {"entries": 5, "returns": 5} and unprobed(result) > 0
    assert "where tracefs is writable" in result.stderr


def is_idle(tracer):
    """Whether the tool has acted on all that it has heard."""
    tasks = pathlib.Path(f"/proc/{tracer.pid}/task").iterdir()
    try:
        return all((task / "stat").read_text().rpartition(") ")[2][0] == "S" for task in tasks)
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.fixture
def cgroup():
    folder = pathlib.Path(f"/sys/fs/cgroup/confined-{os.getpid()}")
    (folder / "below").mkdir(parents=True, exist_ok=True)
    return folder


def move(task, folder):
    (folder / "cgroup.procs").write_text(str(task.pid))


@pytest.mark.guest("6.1", "6.12")
@pytest.mark.parametrize("under", [[], READ_ONLY_TRACEFS], ids=["inherited", "without_tracefs"])
def test_breakpoints_follow_processes_into_and_out_of_a_cgroup(cgroup, under):
    leaver, parent = family("load wait fork wait call")
    joiner, newcomer = family("load thread wait call")
    move(parent, cgroup / "below")
    tracer = start_json("run", *probes(), "--cgroup", cgroup, under=under)
    assert parent.has_breakpoint and not newcomer.has_breakpoint
    leaver.send()
    child = Paused(leaver)
    move(newcomer, cgroup)
    move(parent, cgroup.parent)
    wait_until(lambda: newcomer.has_breakpoint and not parent.has_breakpoint and is_idle(tracer))
    assert child.has_breakpoint
    for process in (leaver, joiner):
        process.send()
        process.wait()
    result = tracer.stop()
    assert counts(result) == {"entries": 2, "returns": 2} and unprobed(result) > 0


@pytest.mark.guest("6.1")
def test_children_that_are_born_into_and_out_of_a_cgroup(cgroup):
    tracer = start_json("run", *probes(), "--cgroup", cgroup)
    process, inside = family(f"load into {cgroup} wait call into {cgroup.parent} wait call")
    wait_until(lambda: inside.has_breakpoint and is_idle(tracer))
    process.send()
    outside = Paused(process)
    wait_until(lambda: not outside.has_breakpoint)
    process.send()
    process.wait()
    assert counts(tracer.stop()) == {"entries": 1, "returns": 1}


@pytest.mark.guest("6.1")
def test_a_cgroup_with_tasks_that_a_container_cannot_name_is_refused(cgroup):
    move(family("wait")[1], cgroup / "below")
    assert "--pid=host" in tool("run", *probes(), "--cgroup", cgroup, under=CONTAINER, status=1).stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.host_and_guest("6.1"))])
def test_nothing_is_left_behind(ending):
    target, task = family("load wait call")
    tracer = start_json("run", *probes("enter", "leave", "marked"), "-p", target.pid)
    assert task.has_breakpoint and definitions_of(tracer)
    tracer.stop(ending, status=None)
    assert not task.has_breakpoint and not task.has_semaphore
    wait_until(lambda: not definitions_of(tracer))
    target.send()
    target.wait()


def test_the_janitor_takes_the_breakpoints_out_of_hundreds_of_processes():
    target, _ = family("load wait" + " fork" * 250 + " wait")
    tracer = start_json("run", *probes("enter", "marked"), "-p", target.pid)
    target.send()
    youngest = Paused(target)
    assert youngest.has_breakpoint and youngest.has_semaphore
    tracer.stop()
    wait_until(lambda: not definitions_of(tracer))
    assert not youngest.has_breakpoint and not youngest.has_semaphore


def test_a_run_removes_the_definitions_of_dead_runs_and_no_others():
    target, _ = family("load wait call")
    dead, alive = (start_json("run", *probes(), "-p", target.pid) for _ in range(2))
    (janitor,) = pathlib.Path(f"/proc/{dead.pid}/task/{dead.pid}/children").read_text().split()
    os.kill(int(janitor), signal.SIGKILL)
    dead.stop(signal.SIGKILL, status=-signal.SIGKILL)
    dead.popen.wait()
    wait_until(lambda: tool("run", *probes(), "--", "true") and not definitions_of(dead))
    target.send()
    assert_exact(alive.wait(), 1)


@pytest.mark.host_and_guest("arm64")
def test_an_instruction_that_the_kernel_cannot_step_is_reported():
    def aim(name):
        return [script("family_calls"), "--only=enter", f"--attach=enter={workload('libfamily.so')}:{name}"]

    target, _ = family("load wait call")
    tracer = start_json("run", *aim("family_*"), "-p", target.pid)
    target.send()
    result = tracer.wait()
    assert counts(result) == {"entries": 1} and "leaving out 1 of the 2" in result.stderr
    assert "cannot run its instruction" in tool("run", *aim("family_refused"), "--", workload("family"), status=1).stderr


def test_a_colon_in_the_files_path():
    os.mkdir("app:v2")
    shutil.copy(workload("overloads"), "app:v2/a:b")
    shutil.copy(workload("family"), "app")
    aimed = "--attach=enter=./app:v2/a:b:shop::price"
    assert counts(tool_json("run", script("family_calls"), "--only=enter", aimed, "--", "./app:v2/a:b")) == {"entries": 2}
    assert any(line.startswith("uprobe/./app:v2/a:b:") for line in tool("list", "./app:v2/a:b").lines)
