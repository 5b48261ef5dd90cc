"""The built-in tools that watch the whole machine or kernel functions. The test itself plants the answers."""

import concurrent.futures
import ctypes
import fcntl
import mmap
import os
import pathlib
import socket
import struct
import threading
import time

import pytest
from support import Process, example, execute, start_json, wait_until

pytestmark = pytest.mark.guest("6.1")

PAGE = mmap.PAGESIZE
MADV_PAGEOUT = 21
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP = 0x8914, 0x8916, 1


def trace(*arguments):
    return start_json("run", *arguments)


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def wake_the_flushers():
    """A change of their period does. They write as many pages as the statistics have dirty."""
    pathlib.Path("/proc/sys/vm/stat_refresh").write_text("1")
    period = pathlib.Path("/proc/sys/vm/dirty_writeback_centisecs")
    usual = int(period.read_text())
    period.write_text(str(usual + 1))
    period.write_text(str(usual))


def test_block_requests_sizes_stacks_and_writeback():
    device = pathlib.Path("/sys/block/vda/dev").read_text().strip()
    with open("/dev/vda", "r+b", 0) as cached, open(os.open("/dev/vda", os.O_RDWR | os.O_DIRECT), "r+b", 0) as direct:
        tracer = trace(example("block_requests"), example("block_sizes"), example("block_stacks"), example("writeback"), "-p", os.getpid())
        os.preadv(direct.fileno(), [mmap.mmap(-1, 2 * PAGE)], 512 * 64)
        os.pwrite(direct.fileno(), mmap.mmap(-1, PAGE), 512 * 128)
        os.fsync(direct.fileno())
        cached.write(bytes(5 * PAGE))
        wake_the_flushers()
        while tracer.read_record("event")["fields"].get("device") != device:
            pass
        result = tracer.stop()
    assert columns(result.fields("request"), "tid", "disk", "operation", "sector", "size", "failed") == [
        (os.getpid(), "vda", "REQ_OP_READ", 64, 2 * PAGE, False),
        (os.getpid(), "vda", "REQ_OP_WRITE", 128, PAGE, False),
        (os.getpid(), "vda", "REQ_OP_FLUSH", 0, 0, False)]
    assert {row["key"]["operation"]: row["sum"] for row in result.records("hist")} == {"REQ_OP_READ": 2 * PAGE, "REQ_OP_WRITE": PAGE}
    assert [(row["value"], "blkdev_read_iter" in str(row["key"])) for row in result.records("sum")] == [(2 * PAGE, True), (PAGE, False)]
    assert [row for row in result.fields("written") if row["device"] == device] == [{"device": device, "reason": "periodic", "pages": 5}]


def test_tcp_backlog_drops_and_retransmits():
    tracer = trace(example("tcp_backlog"), example("tcp_drops"), example("tcp_retransmits"))
    with socket.create_server(("::1", 0), family=socket.AF_INET6, backlog=1) as full, socket.socket() as deaf:
        deaf.bind(("127.0.0.2", 0))
        clients = [socket.socket()] + [socket.socket(socket.AF_INET6) for _ in range(3)]
        clients[0].connect_ex(deaf.getsockname())
        clients[1].connect(full.getsockname())
        clients[2].connect(full.getsockname())
        clients[3].setblocking(False)
        clients[3].connect_ex(full.getsockname())
        while (again := tracer.read_record("event"))["name"] != "retransmit":
            pass
        result = tracer.stop()
        port, deaf_port, waiting_port = (end.getsockname()[1] for end in (full, deaf, clients[3]))
        for client in clients:
            client.close()
    assert columns([again["fields"]], "local", "local_port", "remote_port", "state") == [("::1", waiting_port, port, "SYN_SENT")]
    refused = result.fields("drop")[0]
    assert columns([refused], "source", "destination", "destination_port") == [("127.0.0.1", "127.0.0.2", deaf_port)]
    # The second is what an object that was built for another kernel says.
    assert refused["where"].startswith("tcp_v4_rcv+") and refused["reason"].endswith(("NO_SOCKET", "NOT_SPECIFIED"))
    queued, found_full = result.one("hist"), result.one("count")
    assert queued["key"] == found_full["key"] == {"port": port, "limit": 1}
    assert (queued["min"], queued["max"], queued["count"] - found_full["value"]) == (0, 2, 2)


@pytest.mark.guest("7.2")
def test_a_retransmission_that_cannot_be_sent_is_not_shown():
    def lose_the_address_for_one_timeout():
        def set_address(address):
            fcntl.ioctl(client, SIOCSIFADDR, struct.pack("16sH2x4s16x", b"lo", socket.AF_INET, socket.inet_aton(address)))

        def timeouts():
            return client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 3)[2]

        assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0
        with socket.socket() as client, socket.socket() as first:
            fcntl.ioctl(client, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            with socket.create_server(("127.0.0.1", 0), backlog=0) as full:
                first.connect(full.getsockname())
                client.setblocking(False)
                client.connect_ex(full.getsockname())
                set_address("192.0.2.1")
                gone, before = time.monotonic_ns(), timeouts()
                wait_until(lambda: timeouts() > before)
                back = time.monotonic_ns()
                set_address("127.0.0.1")
                while (sent := tracer.read_record("event")["time"]) < gone:
                    pass
                assert sent > back

    tracer = trace(example("tcp_retransmits"))
    # The namespace ends with the thread.
    with concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(lose_the_address_for_one_timeout).result()


def test_capability_checks_and_lookup_misses():
    tracer = trace(example("capability_checks"), example("lookup_misses"), "-p", os.getpid())
    name = socket.gethostname()
    socket.sethostname(name)
    os.seteuid(1)
    try:
        with pytest.raises(PermissionError):
            socket.sethostname(name)
    finally:
        os.seteuid(0)
    assert not os.path.exists("/sys/kernel/absent/below")
    result = tracer.stop()
    assert result.fields("denied") == [{"capability": "CAP_SYS_ADMIN"}]
    assert {row["key"]["capability"]: row["value"] for row in result.records("count")}["CAP_SYS_ADMIN"] == 1
    assert {"filesystem": "sysfs", "folder": "kernel", "name": "absent"} in result.fields("miss")


def test_oom_kills_reclaim_stalls_and_swap_ins():
    group = pathlib.Path("/sys/fs/cgroup/tight")
    controllers = group.parent / "cgroup.subtree_control"
    had_memory = "memory" in controllers.read_text()
    controllers.write_text("+memory")
    group.mkdir()
    (group / "memory.max").write_text(str(512 * PAGE))
    tracer = trace(example("oom_kills"), example("reclaim_stalls"), example("swap_ins"), "--set", "min_us=0", "--set", "min_ms=0")
    try:
        hog = Process("sh", "-c", f"echo $$ >{group}/cgroup.procs; exec dd if=/dev/zero of=/dev/null bs=8M count=1")
        hog.wait(status=-9)
        # A disk in memory is written at once, so the pages do not linger in the swap cache.
        execute("sh", "-c", "modprobe brd rd_nr=1 rd_size=1024 && mkswap /dev/ram0 && swapon /dev/ram0")
        memory = mmap.mmap(-1, 7 * PAGE, mmap.MAP_PRIVATE)
        memory.write(b"x" * len(memory))
        resident = ctypes.create_string_buffer(7)

        def is_paged_out():
            memory.madvise(MADV_PAGEOUT)
            ctypes.CDLL(None).mincore(ctypes.byref(ctypes.c_char.from_buffer(memory)), len(memory), resident)
            return not any(resident.raw)

        wait_until(is_paged_out)
        assert memory[::PAGE] == b"x" * 7
        result = tracer.stop()
    finally:
        execute("sh", "-c", "swapoff /dev/ram0; rmmod brd", status=None)
        group.rmdir()
        if not had_memory:
            controllers.write_text("-memory")
    assert columns(result.fields("oom_kill"), "victim", "victim_comm", "total_pages", "cgroup") == [(hog.pid, "dd", 512, "tight")]
    stalls = [event for event in result.records("event", "stall") if event["pid"] == hog.pid]
    assert {event["fields"]["shortage"] for event in stalls} == {"cgroup_limit"}
    assert sum(row["sum"] for row in result.records("hist", "stall_ns")) == sum(event["duration"] for event in result.records("event", "stall"))
    assert [event["pid"] for event in result.records("event", "slow_swap_in")] == [os.getpid()] * 7
    assert result.one("hist", "swap_in_ns")["count"] == 7


def test_kernel_locks():
    """A thread that waits for a terminal's input holds its mutex meanwhile."""
    keyboard, terminal = os.openpty()
    tracer = trace(example("kernel_locks"), "--set", "min_us=0", "-p", os.getpid())
    holder, waiter = (threading.Thread(target=os.read, args=(terminal, 9)) for _ in range(2))
    for reader in holder, waiter:
        reader.start()
        wait_until(lambda: "n_tty_read" in pathlib.Path(f"/proc/self/task/{reader.native_id}/stack").read_text())
    os.write(keyboard, b"a\nb\n")
    holder.join(), waiter.join()
    result = tracer.stop()
    os.close(keyboard), os.close(terminal)
    waits = [(event["fields"]["kind"], event["duration"]) for event in result.records("event") if event["tid"] == waiter.native_id]
    places = [(row["key"]["kind"], row["value"]) for row in result.records("sum") if "n_tty_read" in str(row["key"])]
    assert [kind for kind, ns in set(places) & set(waits)].count("mutex") == 1
