"""What the header's calls send, and how it is printed."""
import pathlib

import pytest
from support import script, tool, tool_json, workload, write_script

everywhere = pytest.mark.host_and_guest("6.1", "arm64")


def payloads(result):
    """The text after the event's name, by that name."""
    found = {}
    for line in result.lines:
        if " bpf:" in line:
            name, _, text = line.split(" bpf:", 1)[1].partition(": ")
            found.setdefault(name, []).append(text)
    return found


def strings(*words, run=tool_json, **keywords):
    return run("run", script("payload_strings"), "--", workload("messenger"), *words, **keywords)


@everywhere
def test_fields_have_exact_values():
    result = tool_json("run", script("payload_fields"), "--", workload("messenger"), "x")
    assert result.fields("request") == [{
        "negative": -16, "positive": 127, "wide": 2**50 - 1,
        "named": "BLUE", "unnamed": 7, "unset": "UNSET",
        "both": {"word": 0x04030201, "bytes": [1, 2, 3, 4]},
        "points": [{"x": 1, "y": -1}, {"x": 2, "y": -2}],
        "least": -2**127, "most": 2**128 - 1, "flag": True, "pointer": "0xabc",
        "full": "full", "literal": "read", "omitted": 0,
    }]
    assert result.fields("shown") == [{
        "mask": 0xf0, "took": 1420000, "size": 4096, "failed": -2, "worked": 3,
        "from": "127.0.0.1", "to": "2001:db8::1", "port": 443,
    }]
    span = result.one("event", "padded")
    assert (span["duration"], span["fields"]) == (1500, {"first": 1, "second": 1, "third": 1})
    assert result.fields("tick") == [{}]
    assert "words 1 2 1" in result.prints, "padding is zero"


def test_text_of_fields_and_conversions():
    text = payloads(tool("run", script("payload_fields"), "--", workload("messenger"), "x"))
    assert "both={word=67305985 bytes=[1,2,3,4]} points=[{x=1 y=-1},{x=2 y=-2}]" in text["request"][0]
    assert text["shown"] == [
        "mask=0xf0 took=1.42ms size=4.00KiB failed=-ENOENT worked=3 from=127.0.0.1 "
        "to=2001:db8::1 port=443"
    ]
    assert text["padded"] == ["duration=1.50us first=1 second=1 third=1"]
    assert [line for line in text["printf"] if not line.startswith("words")] == [
        "bare 100%",
        "[   42|42   |-0042|+42|007|0xff|FF|010|-56|18446744073709551615|-9223372036854775808|z]",
        "[50%|    ab|ab    |ab|  x|0005|-2]",
        "-ENOENT -ERESTARTSYS 10.0.0.1 2001:db8::1 2001:0db8:0000:0000:0000:0000:0000:0001",
        "01:02:03:0a:0b:0c 01 02 0102030a0b0c 4.00KiB 1.42ms 0x10 2.50",
        " ".join(str(n) for n in range(1, 17)),
    ]


@pytest.mark.parametrize("name", ["payload_fields", "payload_strings"])
def test_a_recording_prints_the_same(name):
    command = ["--", workload("messenger"), "x", "absent"]
    tool("record", script(name), *command)
    replayed, live = payloads(tool("script")), payloads(tool("run", script(name), *command))
    for text in replayed, live:
        text.pop("brief", None)  # It holds the pid.
    assert live and replayed == live


@everywhere
def test_strings_are_whole_or_marked():
    words = ["a", "", "absent", "b" * 63, "c" * 64, "d" * 4095, "e" * 4096]
    result = strings(*words)
    brief = result.records("event", "brief")
    assert [event["fields"]["text"] for event in brief] == [
        "a", "", None, "b" * 63, "c" * 60 + "...", "d" * 60 + "...", "e" * 60 + "...",
    ]
    whole = ["a", "", None, *words[3:6], "e" * 4092 + "..."]
    assert result.fields("whole") == [{"text": text, "after": 7} for text in whole]
    assert result.fields("blank") == len(words) * [{"text": "", "after": 0}]
    assert [fields["text"] for fields in result.fields("path")] == whole
    assert result.prints == [
        "messenger/messenger: " + ("<unreadable>" if text is None else text) for text in whole
    ]
    for event in brief:
        fields = event["fields"]
        assert (fields["pid"], fields["tid"], fields["targeted"]) == (event["pid"], event["tid"], True)


def test_strings_as_keys():
    result = strings("a", "skipped", "a", "", "absent")
    assert {row["key"]: row["value"] for row in result.records("count", "seen")} == {"a": 2, "": 1, None: 1}


def test_hostile_text_stays_text():
    words = ["comm=a\n\033[2J;b", "é\udcc3"]
    result = strings(*words, run=tool)
    assert "\033" not in result.stdout
    assert payloads(result)["printf"] == [r"a\n\x1b[2J;b/a\n\x1b[2J;b: é\xc3"]
    fields = strings(*words).fields("brief")[0]
    assert (fields["comm"], fields["text"]) == ("a\n\033[2J;b", "é\ufffd")


@pytest.mark.guest("6.12")
def test_ids_are_those_of_the_tools_namespace():
    event = strings("a", under=["unshare", "--pid", "--fork", "--mount-proc"]).one("event", "brief")
    assert event["fields"]["pid"] == event["fields"]["tid"] == event["pid"] < 20


def test_exit_ends_the_run():
    result = strings("a", "stop", "b", status=None)
    assert [fields["text"] for fields in result.fields("brief")] == ["a"]
    assert result.summary["lost_events"] == 0


@everywhere
def test_running_out_of_scratch_space_is_counted():
    result = tool_json("run", script("payload_nested"), "--", workload("messenger"), "a", "b")
    assert [fields["depth"] for fields in result.fields("level")] == 2 * [8, 7, 6, 5, 4, 3, 2, 1]
    assert result.summary["lost_events"] == 2


def test_the_largest_payloads_arrive_whole():
    result = tool_json("run", script("payload_largest"), "--", workload("messenger"), "a")
    for name in "stamped", "unstamped", "largest":
        assert result.fields(name) == [{"first": 1, "text": "", "last": 7}]


def refusal(statement, declarations=""):
    path = write_script(
        f"{declarations}\n"
        'SEC("raw_tp/sys_enter") int probe(void *ctx) { char name[8] = "x"; (void)name;\n'
        f"{statement};\nreturn 0; }}\n"
    )
    stderr = tool("run", path, "--", "true", status=1).stderr
    assert "Tracing" not in stderr
    return stderr


@pytest.mark.parametrize("statement, declarations, words", [
    ('printf("%s %d", "a", 1ULL)', "", "%d takes an integer of up to 4 bytes, but argument 2 is"),
    ('printf("%llu", 1)', "", "use %d"),
    ('printf("%s", (char *)ctx)', "", "user_str"),
    ('printf("%pI4", &ctx)', "", "pass the value itself"),
    ('printf("%d %d", 1)', "", "%d has no argument"),
    ('printf("%d", 1, 2)', "", "no conversion for argument 2"),
    ('printf("%n", 1)', "", "%n is not a conversion"),
    ("emit(e, .name = name)", "EVENT(e, { char name[8]; });", "error"),
    ("emit(e, .nmae = 1)", "EVENT(e, { int name; });", "nmae"),
    ("emit(e)", "EVENT(e, { u64 duration; });", "reserved"),
    ("emit(e)", "EVENT(e, { char text[40000]; });", "32760 bytes at most"),
])
def test_a_mistake_is_refused_at_its_line(statement, declarations, words):
    stderr = refusal(statement, declarations)
    assert "script.c:4" in stderr and words in stderr


def test_an_object_of_a_later_release_is_refused():
    path = write_script("")
    pathlib.Path(path).write_text(
        '__attribute__((section(".rodata.btl"))) const volatile unsigned btl_abi_version = 99;\n'
        '__attribute__((section("raw_tp/sys_enter"))) int probe(void *ctx) { return 0; }\n'
    )
    assert "ABI version is 99" in tool("run", path, "--", "true", status=1).stderr
