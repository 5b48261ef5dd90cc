"""The built-in tools that follow a target, against planted answers."""

import functools
import os
import re
import signal
import sys

from support import Process, example, start_json, tool_json, workload

CONNECTED = """
listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
client = socket.create_connection(listener.getsockname()[:2])
tell(listener.getsockname()[1], client.getsockname()[1])
"""


def trace_python(name, code, *options):
    """The result also has `told`: the numbers that the code gave to tell()."""
    prelude = "import os, signal, socket, sys, time\ndef tell(*numbers): print('told', *numbers, file=sys.stderr)\n"
    result = tool_json("run", name, *options, "--", sys.executable, "-ISc", prelude + code)
    result.told = [int(word) for line in re.findall(r"^told (.*)", result.stderr, re.M) for word in line.split()]
    assert result.summary["lost_events"] == 0
    return result


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def values(result, name):
    return [(row["key"], row["value"]) for row in result.records(name=name)]


def test_process_exits():
    result = trace_python(example("process_exits"), """
import threading
def with_threads():
    for _ in range(8):
        threading.Thread(target=signal.pause).start()
    time.sleep(0.02)
    os._exit(3)
for end in with_threads, lambda: os._exit(0), lambda: os.kill(os.getpid(), signal.SIGKILL):
    tell(os.waitpid(os.fork() or end(), 0)[0])
tell(os.getpid())
""", "--set", "failed_only=true")
    failed, _, killed, parent = result.told
    assert columns(result.fields(), "pid", "parent", "status", "signal") == [(failed, parent, 3, 0), (killed, parent, 0, "SIGKILL")]
    assert 20e6 <= result.records("event")[0]["duration"] < 60e9


def test_fork_counts():
    result = tool_json("run", example("fork_counts"), "--", "sh", "-c", f"{workload('leaker')}; (:); (:); :")
    assert (values(result, "processes"), values(result, "threads")) == ([("sh", 3)], [("leaker", 10)])


def test_new_threads():
    threads = tool_json("run", example("new_threads"), "--", workload("leaker")).fields()
    assert [thread["function"].split("+")[0] for thread in threads] == ["free_block"] * 10


def test_uid_changes():
    result = trace_python(example("uid_changes"), "os.setresuid(11, 12, 11)\ntry: os.setuid(0)\nexcept OSError: pass")
    assert columns(result.fields(), "call", "result", "uid", "euid") == [("setresuid", 0, 11, 12), ("setuid", -1, 11, 12)]


def test_signals():
    target, outsider = Process("cat"), Process("cat")
    tracer = start_json("run", example("signals"), "-p", target.pid)
    outsider.stop(signal.SIGTERM, status=-signal.SIGTERM)
    target.send_signal(signal.SIGWINCH)
    target.stop(signal.SIGKILL, status=-signal.SIGKILL)
    assert columns(tracer.wait().fields(), "signal", "from", "to", "to_comm", "fate") == [
        ("SIGWINCH", os.getpid(), target.pid, "cat", "ignored"), ("SIGKILL", os.getpid(), target.pid, "cat", "queued")]


def test_signals_does_not_blame_a_timer_on_a_task():
    result = trace_python(example("signals"), """
signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
signal.setitimer(signal.ITIMER_REAL, 0.001)
while True: pass
""")
    assert columns(result.fields(), "signal", "from", "from_comm")[0] == ("SIGALRM", 0, "")


def test_sleeps():
    result = tool_json("run", example("sleeps"), "--", "sleep", "0.03125")
    # Newer coreutils round up by a nanosecond.
    assert result.fields() in ([{"asked": 31_250_000 + extra, "result": 0}] for extra in (0, 1))
    assert result.one("event")["duration"] >= 31.25e6


def test_stat_calls():
    result = trace_python(example("stat_calls"), "os.stat('/etc'); os.fstat(0); os.path.islink('/absent'); os.statvfs('/proc'); os._exit(0)")
    assert columns(result.fields()[-3:], "path", "result") == [("/etc", 0), ("/absent", -2), ("/proc", 0)]


def test_file_syncs():
    result = trace_python(example("file_syncs"), """
fd = os.open("journal", os.O_CREAT | os.O_WRONLY)
os.fsync(fd); os.fdatasync(fd); os.fsync(fd)
try: os.fsync(99)
except OSError: pass
""")
    assert columns(result.fields(), "call", "file", "result") == [
        ("fsync", "journal", 0), ("fdatasync", "journal", 0), ("fsync", "journal", 0), ("fsync", "", -9)]
    assert columns(result.records("hist"), "key", "count") == [("fsync", 3), ("fdatasync", 1)]


def test_file_io():
    result = trace_python(example("file_io"), """
fd = os.memfd_create("table")
os.write(fd, b"x" * 1000); os.writev(fd, [b"x" * 100] * 2); os.pwrite(fd, b"x" * 30, 0); os.pwritev(fd, [b"x" * 4], 0)
os.lseek(fd, 0, 0)
os.read(fd, 400); os.readv(fd, [bytearray(30)]); os.pread(fd, 2, 0)
os.write(os.pipe()[1], b"x" * 5555)
""", "--set", "min_ms=0")
    moved = values(result, "moved_bytes")
    assert [(key["direction"], size) for key, size in moved if key["file"] == "memfd:table"] == [("writing", 1234), ("reading", 432)]
    assert [size for key, size in moved if key["direction"] == "writing"] == [1234]
    assert [row["count"] for row in result.records("hist") if row["key"] == {"filesystem": "tmpfs", "direction": "writing"}] == [4]
    assert [call["bytes"] for call in result.fields() if call["file"] == "memfd:table"] == [1000, 200, 30, 4, 400, 30, 2]


def test_tcp_accepts():
    result = trace_python(example("tcp_accepts"), f"""host = "127.0.0.2"{CONNECTED}
local = socket.socket(socket.AF_UNIX); local.bind("local"); local.listen()
socket.socket(socket.AF_UNIX).connect("local"); local.accept()
tell(listener.accept()[0].detach())
""")
    server, client, fd = result.told
    assert columns(result.fields(), "local", "local_port", "remote", "remote_port", "fd", "still_queued") == [
        ("127.0.0.2", server, "127.0.0.1", client, fd, 0)]


def test_tcp_handshakes():
    result = trace_python(example("tcp_handshakes"), f"""host = "127.0.0.1"{CONNECTED}
deaf = socket.socket(); deaf.bind((host, 0))
socket.socket().connect_ex(deaf.getsockname())
tell(deaf.getsockname()[1], os.getpid())
""")
    server, client, deaf, pid = result.told
    assert columns(result.fields(), "remote_port", "established", "tid") == [(server, True, pid), (deaf, False, pid)]
    assert result.fields()[0]["local_port"] == client
    assert result.one("hist")["sum"] == result.records("event")[0]["duration"]


def test_tcp_lives():
    result = trace_python(example("tcp_lives"), f"""host = "127.0.0.1"{CONNECTED}
server = listener.accept()[0]
client.send(b"x" * 300); server.send(server.recv(300, socket.MSG_WAITALL)[:20]); client.recv(20, socket.MSG_WAITALL)
time.sleep(0.02)
client.shutdown(socket.SHUT_WR); server.recv(1); server.shutdown(socket.SHUT_WR)
TCP_CLOSE = b"\\7"
while any(end.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) != TCP_CLOSE for end in (client, server)): pass
""")
    server, client = result.told
    assert sorted(columns(result.fields(), "outgoing", "local_port", "remote_port", "sent", "received")) == [
        (False, server, client, 20, 300), (True, client, server, 300, 20)]
    assert min(event["duration"] for event in result.records("event")) >= 20e6


def test_name_lookups():
    result = trace_python(example("name_lookups"), """
socket.getaddrinfo("127.0.0.1", 80); socket.getaddrinfo(None, 80); socket.gethostbyname_ex("127.0.0.2")
""")
    # Python resolves the last name itself, and then calls gethostbyname_r().
    hosts = [lookup["host"] for lookup in result.fields()]
    assert hosts[0] == "127.0.0.1" and set(hosts[1:]) == {"127.0.0.2"} and result.one("hist")["count"] == len(hosts)


def test_memory_leaks():
    result = tool_json("run", example("memory_leaks"), "--set", "show_size=1003", "--", workload("leaker"))
    ours = [(key["stack"][1]["sym"], size) for key, size in values(result, "unfreed_bytes") if key["stack"][1]["dso"].endswith("/leaker")]
    assert dict(ours) == {"by_malloc": 10010, "by_calloc": 10020, "by_first_realloc": 10030, "by_growing": 2000040,
                          "by_failing_to_grow": 10040, "by_aligned_alloc": 10880, "by_memalign": 10050, "by_posix_memalign": 10060}
    assert values(result, "by_size_bytes")[0] == (200004, 2000040)
    assert result.fields() == [{"size": 1003}] * 10


def test_memory_leaks_leaves_out_young_blocks():
    result = tool_json("run", example("memory_leaks"), "--set", "min_age_ms=600000", "--", workload("leaker"))
    assert [key for key, _ in values(result, "unfreed_bytes")] == [None]


def test_lock_waits():
    result = tool_json("run", example("lock_waits"), "--set", "min_us=0", "--", workload("contender"))
    locks = [int(lock) for lock in re.findall(r"^lock (\d+)", result.stderr, re.M)]
    waits = {event["fields"]["lock"]: event["duration"] for event in result.records("event")}
    places = [(key, ns) for key, ns in values(result, "lock_wait_ns") if key["lock"] in locks]
    assert len(locks) == 3 and {key["lock"]: ns for key, ns in places} == {lock: waits[lock] for lock in locks}
    assert all("contend" in [frame["sym"] for frame in key["stack"]] for key, _ in places)
    assert result.one("sum", "other_wait_ns")["value"] > 0


def test_busy_cpus_and_runqueue_length():
    cpu = max(os.sched_getaffinity(0))
    pin = functools.partial(os.sched_setaffinity, 0, {cpu})
    spinners = [Process("sh", "-c", "echo; while :; do :; done", preexec_fn=pin) for _ in range(4)]
    for spinner in spinners:
        spinner.read_line()
    tracer = start_json("run", example("busy_cpus"), example("runqueue_length"), "--interval", "50ms", "-p", spinners[0].pid)
    while not tracer.read_record("stats")["count"] or not tracer.read_record("count")["value"]:
        pass
    result = tracer.stop()
    assert {key for key, _ in values(result, "samples_on_cpu")} - {None} == {cpu}
    queues = [row for row in result.records("stats") if row["count"]]
    # A sample may find another CPU halfway through changing the queue.
    assert {row["key"] for row in queues} == {cpu} and min(row["min"] for row in queues) >= 2
    assert max(row["max"] for row in queues) >= 3
