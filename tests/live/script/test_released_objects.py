"""Objects that earlier releases compiled keep running.

released/NAME-N.o is NAME-1.c as built by a release whose ABI version is N, without its DWARF.
Never rebuild one: add another.
"""
import pytest
from support import ARM64, ROOT, tool, workload

pytestmark = pytest.mark.skipif(ARM64, reason="the objects were built for x86-64")


def run(name, *options):
    path = ROOT / "tests/live/script/released" / name
    return tool("run", path, *options, "--", workload("messenger"), "a", "bb", "ccc", "comm=x")


def payloads(result):
    return [line.split(" bpf:")[1] for line in result.lines if " bpf:" in line]


@pytest.mark.parametrize("name", ["header-1.o", "header-2.o"])
def test_an_object_that_uses_the_header(name):
    result = run(name, "--set", "factor=10", "--map-size", "full=2")
    sent = payloads(result)
    assert sent[:3] == [
        "printf: factor 10",
        "shown: hex=0xff time=1.50us bytes=4.00KiB error=-ENOENT address=10.0.0.1 port=443 comm=messenger",
        "large: text=a",
    ]
    assert [(line.split("=")[0], line.split()[-1]) for line in sent[3:6]] == 3 * [("call: duration", "result=-EBADF")]
    assert sent[6:] == ["printf: prctl(15, x)"]
    assert "indexes: count 3, mean 20, p50 20, p90 30, p99 30, max 30" in result.lines
    assert [line.split()[2] for line in result.lines if line.startswith(("[0, 2)", "[2, 4)"))] == ["1", "2"]
    assert {"padded[odd=1 zero=0]: 4", "padded[odd=0 zero=0]: 2", "]: 3"} <= set(result.lines)
    assert " syscall+0x" in result.stdout
    assert ("the stopwatch in_call outlives its threads" in result.stderr) == (name == "header-1.o")
    assert "1 update of full: the map was full" in result.stderr


def test_a_plain_libbpf_object():
    sent = payloads(run("plain-1.o"))
    assert sent == ["events: index=1 text=a", "events: index=2 text=bb", "events: index=3 text=ccc"]
