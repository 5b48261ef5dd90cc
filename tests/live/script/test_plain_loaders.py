"""Plain libbpf scripts that were written for a loader: ring buffers, bpf_printk(), iterators, filled maps."""
import os
import pathlib
import sys
import sysconfig

import pytest
from support import Process, execute, script, script_source, start_json, tool, tool_json, workload

EVERYWHERE = pytest.mark.host_and_guest("6.1", "7.2", "arm64")


def run(name, *words, options=(), runner=tool_json, **keywords):
    return runner("run", script(name), *options, "--", workload("messenger"), *words, **keywords)


def events(result):
    return [(record["name"], record["fields"]) for record in result.records("event")]


def three(index, text):
    return [("files", {"result": -1}), ("files", {"index": index, "flags": 0}), ("names", {"index": index, "text": text})]


@EVERYWHERE
def test_reservations_are_typed_zeroed_and_sent_as_they_are_submitted():
    result = run("plain_ring", "three", "discard", "t" * 1000, "yes", "no", "yes", "x")
    assert events(result) == three(1, "three") + three(3, "t" * 1000) + [
        ("dynamic", {"index": 4, "flags": 0, "raw": "00" * 11}),
        ("dynamic", {"index": 6, "flags": 0, "raw": "00" * 13}),
    ]
    assert result.summary["causes"]["output_failed"] == result.summary["lost_events"] == 1
    assert "EMSGSIZE" in result.stderr


def test_a_reservation_that_finds_no_room_is_counted():
    result = run("plain_ring", "hoard")
    assert result.one("map", "refusals")["value"] == result.summary["lost_events"] == 20 - 16


def test_what_the_ring_cannot_hold_is_counted():
    result = run("plain_ring", "flood", options=("-m", "1"))
    numbers = [fields["result"] for fields in result.fields("files")]
    assert numbers == sorted(numbers) and 0 < len(numbers) == 5000 - result.summary["lost_events"]


@pytest.mark.parametrize("name, count", [("plain_ring", 3), ("plain_printk", 2)])
def test_only_the_target_is_shown_and_no_ring_buffer_is_made(name, count):
    target = Process("sh", "-c", 'read go; exec "$0" this', workload("messenger"))
    tracer = start_json("run", script(name), "-p", target.pid)
    infos = [path.read_text() for path in pathlib.Path(f"/proc/{tracer.pid}/fdinfo").iterdir()]
    assert sum("map_type:\t27\n" in info for info in infos) <= 2  # the tool's own, for new tasks and programs
    execute(workload("messenger"), "that")
    target.send("go\n")
    target.wait()
    result = tracer.wait()
    assert result.summary["events"] == count and "this" in result.stdout and "that" not in result.stdout


@EVERYWHERE
def test_printk_formats_as_the_kernel_does_from_any_function():
    result = run("plain_printk", "all the functions here!", "a\x1b", "absent")
    numbers = "literal|-1 4294967295 ffffffffffffffff x 100%"
    addresses = "10.0.0.1 0a00:0001:0000:0000:0000:0000:0000:0001 %q %d"
    assert result.prints == [
        "bare", "five 1 2 3 4 5", "global 1", "global 2", "element 1", "element 2",
        f"messenger |a\x1b|{numbers}", addresses, f"messenger |<unreadable>|{numbers}", addresses,
    ]
    assert "trace_pipe" not in result.stderr


def test_printk_of_a_sleepable_program_is_left_to_the_kernel():
    result = run("plain_sleepable", "a", "b")
    assert result.one("map", "copies")["value"] == 2 and "trace_pipe" in result.stderr


def test_printk_in_a_section_that_only_libbpf_knows_is_left_to_the_kernel():
    pathlib.Path("packets.c").write_text("""
        #include <linux/bpf.h>
        #include <bpf/bpf_helpers.h>
        static __attribute__((noinline)) void tell(int queue) { bpf_printk("queue %d", queue); }
        SEC("xdp") int arrived(struct xdp_md *ctx) { tell(ctx->rx_queue_index); return XDP_PASS; }
    """)
    tool("build", "packets.c")
    assert b"tell.____fmt" in pathlib.Path("packets.o").read_bytes()


@pytest.mark.parametrize("name, line", [("plain_ring", "text=this"), ("plain_printk", "|this|literal|-1 4294967295")])
def test_a_recording_replays_here_and_in_perf(name, line):
    live = run(name, "this", options=("--record", "kept"), runner=tool)
    assert line in live.stdout and tool("script", "-i", "kept").stdout == live.stdout
    assert line in execute("perf", "script", "-i", "kept", env={"HOME": os.getcwd()}).stdout


def test_an_object_compiled_elsewhere_for_a_ring_buffer_is_refused():
    pathlib.Path("ring.c").write_text("""
        #include <linux/bpf.h>
        #include <bpf/bpf_helpers.h>
        struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 4096); } rb SEC(".maps");
        SEC("raw_tp/sys_enter") int probe(void *ctx) { int n = 1; return bpf_ringbuf_output(&rb, &n, 4, 0); }
    """)
    execute("clang", "-target", "bpf", "-O2", "-g", "-I/usr/include/" + sysconfig.get_config_var("MULTIARCH"), "-c", "ring.c")
    assert "give its source" in tool("run", "ring.o", "--", "true", status=1).stderr


def settings(*texts):
    return [word for text in texts for word in ("--set", text)]


def test_options_fill_maps_and_variables():
    options = settings("rules[2].factor=10", "rules[2].label=two", "rules[3].factor=1", "base=100", "next[0]=follows")
    result = run("plain_loaded", "a", "b", "c", options=options)
    assert result.fields("verdicts") == [{"product": 120, "label": "two"}, {"product": 103, "label": ""}]
    assert result.prints == 2 * ["followed"] and not result.records("map")
    assert not os.path.exists("/sys/fs/bpf/rules")


@pytest.mark.parametrize("texts, status, words", [
    (["rule[1].factor=1"], 2, "did you mean rules"),
    (["rules[1].factr=1"], 2, "did you mean factor"),
    (["rules[x].factor=1"], 2, "the key: 'x' is not an integer"),
    (["rules[1=1"], 2, "no closing ]"),
    (["rules[1]factor=1"], 2, "expected .MEMBER"),
    (["next[0]=absent"], 2, "no program absent"),
    ([f"rules[{key}].factor=1" for key in range(3)], 1, "room for 2 entries"),
])
def test_an_entry_that_does_not_fit_is_refused(texts, status, words):
    assert words in run("plain_loaded", options=settings(*texts), runner=tool, status=status).stderr


@pytest.mark.guest("6.12")
def test_iterators_list_everything_once_and_end_the_run():
    sleeper = Process("cat")
    result = tool_json("run", script("plain_hooks"), "--only", "lists,writes", "-m", "16")
    assert result.prints.count(f"{sleeper.pid} cat") == 1
    tids = [fields["tid"] for fields in result.fields("seq")]
    assert tids.count(sleeper.pid) == 1 and len(tids) * 2004 > 16 * 4096
    assert result.summary["lost_events"] == 0


@pytest.mark.guest("6.12")
def test_a_system_call_without_its_prefix_and_a_security_hook():
    command = (sys.executable, "-S", "-c", "import os; os.getpgid(0)")
    result = tool_json("run", script("plain_hooks"), "--only", "unprefixed", "--", *command)
    assert result.prints == ["getpgid"] and "pt_regs" in result.stderr
    command = (sys.executable, "-S", "-c", "import os; os.getpgid(1)")
    assert tool_json("run", script("plain_hooks"), "--only", "security", "--", *command).prints == ["allowed"]


NEWER = """
    #include <vmlinux.h>
    #include <bpf/bpf_core_read.h>
    #include "message.h"
    struct task_struct___old { int tgid; } __attribute__((preserve_access_index));
    const volatile bool insist;
    ON_MESSAGE(reads) {
        struct task_struct *task = (void *)bpf_get_current_task();
        bpf_printk("%s", ctx->text);
        if (bpf_core_field_exists(struct task_struct___old, tgid) && !insist)
            bpf_printk("%d", BPF_CORE_READ(task, tgid));
        else
            bpf_printk("%d", BPF_CORE_READ(task, member_of_the_future));
    }
    char LICENSE[] SEC("license") = "GPL";
"""


def test_a_member_of_a_newer_kernel_may_be_used_in_dead_code():
    pathlib.Path("newer.c").write_text(NEWER)
    tool("build", "newer.c", "-I", os.path.dirname(script_source("plain_ring")))
    _, line = tool_json("run", "newer.o", "--", workload("messenger"), "a").prints
    assert int(line) > 1
    refusal = tool("run", "newer.o", "--set", "insist=true", "--", "true", status=1).stderr
    assert "lacks a field" in refusal and "task_struct.member_of_the_future" in refusal


def test_a_kfunc_needs_no_prototype():
    pathlib.Path("kfunc.c").write_text("""
        #include <vmlinux.h>
        #include <bpf/bpf_helpers.h>
        SEC("tp_btf/task_newtask") int probe(__u64 *ctx) { return !bpf_lookup_user_key(1, 0); }
    """)
    tool("build", "kfunc.c")
    pathlib.Path("kfunc.c").write_text(pathlib.Path("kfunc.c").read_text().replace("user_key", "user_kye"))
    assert "bpf_lookup_user_kye" in tool("build", "kfunc.c", status=1).stderr
