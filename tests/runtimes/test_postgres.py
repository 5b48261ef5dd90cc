"""A row lock in the distribution's PostgreSQL is followed to its holder, and not to a busy bystander."""

import os
import time

from support import Process, execute, start, tool

ROUNDS = 20
BUSY = "select count(*) from generate_series(1, 1500000)"
UPDATE = "update accounts set balance = balance + 1"


def ask(session, query):
    session.send(f"{query};\n")
    return session.read_line()


def test_a_row_lock_leads_to_its_holder_and_its_query(postgres, tmp_path):
    postmaster, psql = postgres
    execute(*psql, "-c", "create table accounts as select 0 as balance")
    holder, waiter, decoy = (Process(*psql) for _ in range(3))
    holder_pid, waiter_pid, _ = (int(ask(session, "select pg_backend_pid()")) for session in (holder, waiter, decoy))
    decoy.send("select count(*) from generate_series(1, 1000) a, generate_series(1, 1000) b \\watch 0.001\n")
    recording = tmp_path / "perf.data"
    tracer = start("latency", "postgres:postgresql:query__start..query__done", "--label", "user_str(arg0)",
                   "--slowest", 1, "--record", recording, "-o", os.devnull, "-p", postmaster)
    for _ in range(ROUNDS):
        ask(holder, f"begin; {UPDATE} returning 1")
        waiter.send(f"{UPDATE} returning 2;\n")
        while ask(holder, "select count(*) from pg_locks where not granted") != "1":
            time.sleep(0.001)
        ask(holder, f"{BUSY}; commit")
        waiter.read_line()
    assert "0 lost" in tracer.stop().stderr

    report = "script", "-i", recording, "--tid", waiter_pid, "--slowest"
    spans = tool(*report, ROUNDS, "--format", "json").records("slow_span")
    assert [span["fields"]["label"] for span in spans] == [f"{UPDATE} returning 2;"] * ROUNDS
    shares = [
        sum(step["duration"] for step in span["path"]
            if step["tid"] == holder_pid and BUSY in step.get("span", {}).get("label", "")) / span["duration"]
        for span in spans
    ]
    assert sum(share > 0.5 for share in shares) >= 0.95 * ROUNDS
    steps = [step for span in spans for step in span["path"]]
    assert {step["tid"] for step in steps} == {holder_pid, waiter_pid}
    unexplained = [step for step in steps if step["state"] == "unknown" or step.get("wait", "") is None]
    assert sum(step["duration"] for step in unexplained) < 0.01 * sum(step["duration"] for step in steps)
    text = tool(*report, 1).stdout
    assert "XactLockTableWait" in text and f"for postgres {holder_pid}, in" in text and BUSY in text
