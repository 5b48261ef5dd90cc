"""What following slow spans to their causes costs a target that switches often."""

from measure import BUILD, OUTPUT, TOOL, Report, Tracer, require
from stacks import Worker

PROGRAM = str(BUILD / "bench/pingpong")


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

        results = report.take_turns({"ours": traced, "untraced": quickest})
        report.compare("`--slowest` at 50,000 switches a second, the target's time for each", "us", results,
                       "ours", "untraced", within=1.025)
