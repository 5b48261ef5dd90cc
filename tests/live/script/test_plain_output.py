"""What plain libbpf scripts send."""
import pathlib
import sysconfig

import pytest
from support import Process, execute, script, script_source, start_json, tool, tool_json, workload

CONNECTION = {
    "family": 2, "port": 0x5000, "address": [10, 0, 0, 1, 9] + 11 * [0], "task": [97, 98, 99, 0],
    "result": -2, "took_us": 1500,
}


def sends(*options, words=("x",), source=None, run=tool_json, **keywords):
    return run("run", source or script("plain_sends"), *options, "--", workload("messenger"), *words, **keywords)


@pytest.mark.host_and_guest("6.1")
def test_types_are_told_apart_and_lengths_are_true():
    words = ["abcdefghi"[:size] for size in range(1, 10)]
    result = sends(words=words)
    assert result.fields("events") == 9 * [CONNECTION, {"tag": 1, "value": 2**32 - 1}]
    assert [fields["words"] for fields in result.fields("commands")] == ["ls\0" + word for word in words]
    assert result.fields("opaque") == 9 * [{"raw": "010000000200000003000000"}]
    assert "--type opaque=TYPE" in result.stderr


def test_a_named_type_leaves_the_known_ones_of_its_map_alone():
    result = sends("--type", "events=struct hidden", source=script_source("plain_sends"))
    assert result.fields("events") == [CONNECTION, {"tag": 1, "value": 2**32 - 1}]


def test_other_processes_are_left_out():
    target = Process("sh", "-c", 'read go; exec "$0" inside', workload("messenger"))
    tracer = start_json("run", script("plain_sends"), "-p", target.pid)
    execute(workload("messenger"), "outside")
    target.send("go\n")
    target.wait()
    assert [fields["words"] for fields in tracer.wait().fields("commands")] == ["ls\0inside"]


def test_options_supply_what_the_script_does_not_say():
    formats = ["port=port", "events.address=address", "task=string", "result=errno", "value=hex"]
    options = [word for text in formats for word in ("--field-format", text)]
    options += ["--span", "took_us", "--type", "opaque=struct hidden"]
    result = sends(*options, source=script_source("plain_sends"), run=tool)
    assert "family=2 port=80 address=10.0.0.1 task=abc result=-ENOENT took_us=1.50ms" in result.stdout
    assert "tag=1 value=0xffffffff" in result.stdout
    assert "bpf:opaque: a=1 b=2 c=3" in result.stdout
    assert "words=ls x" in result.stdout
    assert sends("--span", "took_us").records("event", "events")[0]["duration"] == 1500000


@pytest.mark.parametrize("option, value, words", [
    ("--type", "evnets=packed", "events"),
    ("--type", "opaque=pakced", "packed"),
    ("--type", "opaque", "MAP=TYPE"),
    ("--field-format", "prot=port", "did you mean port"),
    ("--field-format", "port=colour", "the formats are"),
    ("--field-format", "family=address", "cannot be shown that way"),
    ("--span", "words", "not an integer"),
    ("--span", "took_us:days", "the unit is"),
])
def test_an_option_that_fits_nothing_is_refused(option, value, words):
    assert words in sends(option, value, run=tool, status=2).stderr


@pytest.mark.host_and_guest("6.1")
def test_a_script_for_either_buffer_takes_the_perf_one():
    result = sends(source=script("plain_either"), words="ab")
    assert result.fields("events") == [{"index": 1}, {"index": 2}]


def test_an_object_compiled_elsewhere_is_hex_until_its_type_is_named():
    pathlib.Path("foreign.c").write_text("""
        #include <linux/bpf.h>
        #include <bpf/bpf_helpers.h>
        struct pair { int a, b, c; } *kept;
        struct { __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); __uint(key_size, 4);
                 __uint(value_size, 4); } out SEC(".maps");
        SEC("tracepoint/syscalls/sys_enter_lseek") int probe(int *ctx) {
            struct pair pair = { 1, 2, 3 };
            if (ctx[4] == -1) bpf_perf_event_output(ctx, &out, BPF_F_CURRENT_CPU, &pair, sizeof(pair));
            return 1;
        }
        char LICENSE[] SEC("license") = "GPL";
    """)
    include = "-I/usr/include/" + sysconfig.get_config_var("MULTIARCH")
    execute("clang", "-target", "bpf", "-O2", "-g", include, "-c", "foreign.c")
    result = sends(source="foreign.o")
    assert result.fields("out") == [{"raw": "010000000200000003000000"}]
    assert "--type out=TYPE" in result.stderr
    assert sends("--type", "out=pair", source="foreign.o").fields("out") == [{"a": 1, "b": 2, "c": 3}]


@pytest.mark.guest("6.12")
def test_a_payload_that_overflows_its_records_size_is_a_loss():
    """Three calls send 65,536 bytes more than their records say, the least of which is 16."""
    pathlib.Path("huge.c").write_text("""
        #include <linux/bpf.h>
        #include <bpf/bpf_helpers.h>
        struct { __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); __uint(key_size, 4);
                 __uint(value_size, 4); } out SEC(".maps");
        char bytes[70000];
        SEC("uprobe/:main") int probe(void *ctx) {
            bpf_perf_event_output(ctx, &out, BPF_F_CURRENT_CPU, bytes, 65516);
            bpf_perf_event_output(ctx, &out, BPF_F_CURRENT_CPU, bytes, 65532);
            bpf_perf_event_output(ctx, &out, BPF_F_CURRENT_CPU, bytes, 70000);
            return bpf_perf_event_output(ctx, &out, BPF_F_CURRENT_CPU, bytes, 4);
        }
        char LICENSE[] SEC("license") = "GPL";
    """)
    include = "-I/usr/include/" + sysconfig.get_config_var("MULTIARCH")
    execute("clang", "-target", "bpf", "-O2", "-g", include, "-c", "huge.c")
    summary = sends(source="huge.o").summary
    assert (summary["events"], summary["lost_events"], summary["late"]) == (1, 3, 0)
