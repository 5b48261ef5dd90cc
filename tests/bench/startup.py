"""How long a run takes to start and to end."""

import os
import pathlib
import re
import subprocess
import time
from collections.abc import Callable
from functools import partial

from measure import FLOOD, OUTPUT, PROBE, TOOL, Report, require, wall_ms

CALLS = "lseek read write close openat mmap munmap brk".split()
TRUE = "/bin/true"
OPENS = "open openat openat2 creat".split()


def settle() -> None:
    """No run pays for the one before, whose probes the kernel frees later, or gains from what perf keeps ready for a second."""
    time.sleep(1.5)


def launch_to_exit(report: Report, calls: list[str], work: str) -> None:
    pathlib.Path("start.c").write_text("#include <bpftrace-lite.h>\nCOUNT(calls);\n" + "".join(
        f'SEC("tp/syscalls/sys_enter_{call}") int on_{call}(void *ctx) {{ count(calls); return 0; }}\n' for call in calls))
    probes = ",".join(f"tracepoint:syscalls:sys_enter_{call}" for call in calls)

    def launch(*argv: str) -> float:
        settle()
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


def first_event(*argv: str, mark: str = "seen ") -> float:
    """The command makes its calls at once, and then waits."""
    settle()
    start = time.monotonic()
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as tracer:
        assert tracer.stdin and tracer.stdout
        print(1, 64, file=tracer.stdin, flush=True)
        require(any(mark in line for line in tracer.stdout), f"{argv[0]} printed no event")
        elapsed = time.monotonic() - start
        tracer.communicate()
    return elapsed * 1e3


def peer(script: str, mark: str = "seen ") -> Callable[[], float]:
    return partial(first_event, "bpftrace", "-q", "-c", FLOOD, "-e", script, mark=mark)


def one_liner(report: Report, work: str, body: str, peer_body: str) -> None:
    """Each text is new, so nothing of it is cached."""
    def ours() -> float:
        text = f'syscall:lseek {{ {body}printf("seen %d at {time.time_ns()}", fd); }}'
        return first_event(TOOL, "run", "-x", text, "--", FLOOD)

    theirs = peer(f'{PROBE} /pid == cpid/ {{ {peer_body}printf("seen %d\\n", args->fd); }}')
    report.compare(work, "ms", report.take_turns({"ours": ours, "bpftrace": theirs}), "ours", "bpftrace", within=0.5)


def edited_script(report: Report) -> None:
    def ours() -> float:
        pathlib.Path("edited.c").write_text(f"""#include <bpftrace-lite.h>
SEC("tp/syscalls/sys_enter_lseek") int on_lseek(void *ctx)
{{
	struct task_struct *task = (void *)bpf_get_current_task();

	printf("seen %d at {time.time_ns()}", BPF_CORE_READ(task, real_parent, tgid));
	return 0;
}}
""")
        return first_event(TOOL, "run", "edited.c", "--", FLOOD)

    theirs = peer(f'{PROBE} /pid == cpid/ {{ printf("seen %d\\n", curtask->real_parent->tgid); }}')
    results = report.take_turns({"ours": ours, "bpftrace": theirs})
    report.compare("The same, a script that was just edited", "ms", results, "ours", "bpftrace", within=0.5)


def built_in_tool(report: Report) -> None:
    """bpftrace gets the least that does the same job: it names the file and the result of each call that opens one."""
    calls = [call for call in OPENS if os.path.exists(f"/sys/kernel/tracing/events/syscalls/sys_enter_{call}")]
    entries = "".join(
        f"tracepoint:syscalls:sys_enter_{call} /pid == cpid/ {{ @path[tid] = args->{'pathname' if call == 'creat' else 'filename'}; }}"
        for call in calls)
    returns = ",".join(f"tracepoint:syscalls:sys_exit_{call}" for call in calls)
    theirs = peer(f'{entries} {returns} /@path[tid]/ {{ printf("%d path=%s\\n", args->ret, str(@path[tid])); delete(@path[tid]); }}', "path=")
    ours = partial(first_event, TOOL, "run", "opened_files", "--", FLOOD, mark="path=")
    ours()  # fills the cache
    results = report.take_turns({"ours": ours, "bpftrace": theirs})
    report.compare("The same, the built-in tool `opened_files`, cached", "ms", results, "ours", "bpftrace", within=0.1)


def starting(report: Report) -> None:
    """Start-up time, of what is cached and of what is new."""
    launch_to_exit(report, CALLS[3:4], "Launch to exit, cached script")
    launch_to_exit(report, CALLS, "The same with 8 tracepoints")
    one_liner(report, "Launch to first event, a new one-liner", "", "")
    one_liner(report, "The same with a count by an expression", "count(calls, offset & 7); ", "@calls[args->offset & 7] = count(); ")
    edited_script(report)
    built_in_tool(report)
