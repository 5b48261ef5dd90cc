"""What following slow spans to their causes costs a target that switches often."""

from measure import BUILD, OUTPUT, TOOL, Report, Tracer, require
from stacks import Worker

PROGRAM = str(BUILD / "bench/pingpong")
PERF = ["perf", "record", "-o", "/dev/null", "-g", "--switch-events", "-e", "cpu-clock/freq=999/",
        "-e", "context-switches/period=1/", "-e", "sched:sched_waking"]


def switching(report: Report) -> None:
    with Worker([PROGRAM]) as worker:
        def quickest() -> float:
            return min(worker.work(10) for _ in range(15)) / 1e3

        def traced() -> float:
            tracer = Tracer([TOOL, "latency", f"{PROGRAM}:serve", "--slowest", "3", *worker.target])
            microseconds = quickest()
            require(", 0 lost" in tracer.stop().stderr, "records were lost")
            require("running  work" in OUTPUT.read_text(), "the path has no stacks")
            return microseconds

        def beside(*argv: str) -> float:
            tracer = Tracer([*argv, *worker.target])
            microseconds = quickest()
            tracer.stop()
            return microseconds

        results = report.take_turns({
            "ours": traced,
            "untraced": quickest,
            "sampled": lambda: beside(TOOL, "latency", f"{PROGRAM}:serve", "-F", "999", "-g"),
            "perf record": lambda: beside(*PERF),
        })
        report.compare("`--slowest` at 50,000 switches a second, the target's time for each", "us", results,
                       "ours", "untraced", within=1.025)
        report.compare("The same", "us", results, "ours", "perf record")
        report.compare("With its probes and samples alone", "us", results, "sampled", "untraced", within=1.025)
