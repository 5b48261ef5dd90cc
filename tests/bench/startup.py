"""How long a run takes to start and to end."""

import pathlib
import re
import subprocess
import time
from functools import partial

from measure import FLOOD, OUTPUT, TOOL, Report, require, wall_ms

CALLS = "lseek read write close openat mmap munmap brk".split()
TRUE = "/bin/true"


def launch_to_exit(report: Report, calls: list[str], work: str) -> None:
    pathlib.Path("start.c").write_text("#include <bpftrace-lite.h>\nCOUNT(calls);\n" + "".join(
        f'SEC("tp/syscalls/sys_enter_{call}") int on_{call}(void *ctx) {{ count(calls); return 0; }}\n' for call in calls))
    probes = ",".join(f"tracepoint:syscalls:sys_enter_{call}" for call in calls)

    def launch(*argv: str) -> float:
        elapsed = wall_ms(argv)
        require(re.search(r"calls: [1-9]", OUTPUT.read_text()) is not None, f"{argv[0]} printed no count")
        return elapsed

    ours = partial(launch, TOOL, "run", "start.c", "--", TRUE)
    ours()  # fills the cache
    results = report.take_turns({
        "ours": ours,
        "bpftrace": partial(launch, "bpftrace", "-q", "-c", TRUE, "-e", f"{probes} /pid == cpid/ {{ @calls = count(); }}"),
    })
    report.compare(work, "ms", results, "ours", "bpftrace", times_less=2)


def first_event(*argv: str, mark: str = "parent ") -> float:
    """The command makes its calls at once, and then waits."""
    start = time.monotonic()
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as tracer:
        assert tracer.stdin and tracer.stdout
        print(1, 64, file=tracer.stdin, flush=True)
        require(any(mark in line for line in tracer.stdout), f"{argv[0]} printed no event")
        elapsed = time.monotonic() - start
        tracer.communicate()
    return elapsed * 1e3


def ours_after_edit() -> float:
    pathlib.Path("edited.c").write_text(f"""#include <bpftrace-lite.h>
SEC("tp/syscalls/sys_enter_lseek") int on_lseek(void *ctx)
{{
	struct task_struct *task = (void *)bpf_get_current_task();

	printf("parent %d, edit {time.time_ns()}", BPF_CORE_READ(task, real_parent, tgid));
	return 0;
}}
""")
    return first_event(TOOL, "run", "edited.c", "--", FLOOD)


def built_in_tool(report: Report) -> None:
    """bpftrace gets the least that does the same job: it names each file that the command opens."""
    script = """tracepoint:syscalls:sys_enter_openat /pid == cpid/ { @path[tid] = args->filename; }
        tracepoint:syscalls:sys_exit_openat /@path[tid]/ { printf("%d path=%s\\n", args->ret, str(@path[tid])); delete(@path[tid]); }"""
    ours = partial(first_event, TOOL, "run", "opened_files", "--", FLOOD, mark="path=")
    ours()  # fills the cache
    results = report.take_turns({"ours": ours, "bpftrace": partial(first_event, "bpftrace", "-q", "-c", FLOOD, "-e", script, mark="path=")})
    report.compare("Launch to first event, a cached built-in tool", "ms", results, "ours", "bpftrace", times_less=2)


def starting(report: Report) -> None:
    """Start-up time, of a cached script and of one that was just edited."""
    launch_to_exit(report, CALLS[3:4], "Launch to exit, cached script")
    launch_to_exit(report, CALLS, "The same with 8 tracepoints")
    script = 'tracepoint:syscalls:sys_enter_lseek /pid == cpid/ { printf("parent %d\\n", curtask->real_parent->tgid); }'
    results = report.take_turns({"ours": ours_after_edit, "bpftrace": partial(first_event, "bpftrace", "-q", "-c", FLOOD, "-e", script)})
    report.compare("Launch to first event, after an edit", "ms", results, "ours", "bpftrace", within=1)
    built_in_tool(report)
