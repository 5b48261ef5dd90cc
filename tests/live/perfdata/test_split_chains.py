"""perf's recordings whose user stacks are not in the sample's own chain."""

import pathlib
import re
import struct

import pytest
from perf_data import CALLCHAIN, SAMPLE_ID_ALL, USUAL, Builder
from support import execute, tool, tool_json

KERNEL, USER, DEFERRED = (2**64 - n for n in (128, 512, 640))
IN_KERNEL = 0xFFFFFFFF81000100
CALLCHAIN_DEFERRED, DEFERS = 22, 38
BRANCH_STACK, CALL_STACK, HW_INDEX = 1 << 11, 1 << 11, 1 << 17


def words(made, *values):
    return made.pack(f"{len(values) + 1}Q", len(values), *values)


@pytest.mark.parametrize("order", "<>")
def test_a_sample_waits_for_its_deferred_user_stack(order):
    made = Builder(order).event(sample_type=USUAL | CALLCHAIN, bits=(SAMPLE_ID_ALL, DEFERS))

    def sample(time, tid, cookie):
        return made.sample(time, tid=tid, rest=words(made, KERNEL, IN_KERNEL, DEFERRED, cookie))

    def user_part(time, tid, cookie, *stack):
        body = made.pack("Q", cookie) + words(made, *stack)
        return made.sideband(CALLCHAIN_DEFERRED, time, body, tid)

    data = made.file(
        sample(1, 9, 90),  # its thread never leaves the kernel
        sample(2, 7, 69),  # its user part was lost
        sample(3, 7, 70),
        sample(4, 8, 80),
        sample(5, 7, 70),
        user_part(6, 8, 80, 0x8000),
        user_part(7, 7, 70, 0x7000, 0x7100),
    )
    pathlib.Path("perf.data").write_bytes(data)
    result = tool_json("script", "-i", "perf.data")
    stacks = [(s["time"], [int(f["addr"], 16) for f in s["stack"]]) for s in result.records("sample")]
    assert stacks == [
        (4, [IN_KERNEL, 0x8000]),
        (2, [IN_KERNEL]),
        (3, [IN_KERNEL, 0x7000, 0x7100]),
        (5, [IN_KERNEL, 0x7000, 0x7100]),
        (1, [IN_KERNEL]),
    ]
    assert "5 samples, 0 lost" in result.stderr


@pytest.mark.parametrize("index", [0, HW_INDEX])
def test_an_lbr_call_stack_prints_as_in_perf(index):
    made = Builder().event(sample_type=USUAL | CALLCHAIN | BRANCH_STACK)
    attr = bytearray(made.attrs[0])
    struct.pack_into("Q", attr, 72, 1 | CALL_STACK | index)
    made.attrs[0] = bytes(attr)
    calls = made.pack("Q", 2) + bytes(8 if index else 0) + made.pack("6Q", 0x2010, 0x1000, 0, 0x3010, 0x2000, 0)
    chains = [KERNEL, IN_KERNEL, USER, 0x1008, 0xBAD], [USER, 0x1008], [KERNEL, IN_KERNEL]
    samples = (made.sample(1 + n, rest=words(made, *chain) + calls) for n, chain in enumerate(chains))
    pathlib.Path("perf.data").write_bytes(made.file(*samples))
    options = "script", "-i", "perf.data", "-F", "time,ip"
    ours, theirs = (re.findall(r"^\t *(\w+)", r.stdout, re.M) for r in (tool(*options), execute("perf", *options)))
    assert ours == theirs
    assert ours[:4] == [f"{IN_KERNEL:x}", "1000", "2010", "3010"]
