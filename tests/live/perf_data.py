"""Builds perf.data files byte by byte, for what the installed perf cannot be made to write."""

import pathlib
import struct

IP, TID, TIME, READ, CALLCHAIN, ID, CPU, PERIOD, RAW = 1, 2, 4, 16, 32, 64, 128, 256, 1024
IDENTIFIER = 1 << 16
USUAL = IDENTIFIER | IP | TID | TIME | CPU | PERIOD
SAMPLE_ID_ALL = 18
COMM, SAMPLE, PRIVATE, FINISHED_ROUND, AUXTRACE, COMPRESSED, COMPRESSED2 = 3, 9, 65, 68, 71, 81, 83
LOST, THROTTLE, MMAP2, LOST_SAMPLES = 2, 5, 10, 13
TRACING_DATA, HOSTNAME, EVENT_DESC, COMPRESSION = 1, 3, 12, 27
USER = 2
USER_SYMBOLS, LATE_SYMBOLS = 14, 15


class Builder:
    """`order` is "<" or ">". Event n has the id n + 1."""

    def __init__(self, order="<", attr_size=128, long_size=8):
        self.order, self.attr_size, self.long_size = order, attr_size, long_size
        self.attrs, self.features = [], {HOSTNAME: self.string("somewhere")}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def string(self, text):
        return self.pack("I", 64) + text.encode().ljust(64, b"\0")

    def event(self, type=1, config=0, sample_type=USUAL, read_format=0, bits=(SAMPLE_ID_ALL,)):
        flags = sum(1 << (bit if self.order == "<" else 63 - bit) for bit in bits)
        attr = self.pack("IIQQQQQ", type, self.attr_size, config, 1, sample_type, read_format, flags)
        self.attrs.append(attr.ljust(self.attr_size, b"\0"))
        return self

    def tracepoints(self, system, text):
        self.features[TRACING_DATA] = b"".join(
            [
                b"\x17\x08\x44tracing0.6\0",
                self.pack("BBI", self.order == ">", self.long_size, 4096),
                b"header_page\0" + self.pack("Q", 0) + b"header_event\0" + self.pack("Q", 0),
                self.pack("II", 0, 1) + system.encode() + b"\0",
                self.pack("IQ", 1, len(text)) + text.encode() + self.pack("IIQ", 0, 0, 0),
            ]
        )
        return self

    def record(self, type, body=b"", misc=0):
        return self.pack("IHH", type, misc, 8 + len(body)) + body

    def sample(self, time, ip=0x1000, tid=7, cpu=1, period=1, id=1, rest=b""):
        body = self.pack("QQIIQIIQ", id, ip, tid, tid, time, cpu, 0, period)
        return self.record(SAMPLE, body + rest, USER)

    def comm(self, time, name, tid=7):
        return self.sideband(COMM, time, self.pack("II16s", tid, tid, name.encode()), tid)

    def sideband(self, type, time, body, tid=7, misc=0):
        return self.record(type, body + self.pack("IIQIIQ", tid, tid, time, 0, 0, 1), misc)

    def round(self):
        return self.record(FINISHED_ROUND)

    def compressed(self, type, data, piece=50):
        """One zstd frame of stored blocks, a block to a record."""
        records = []
        for at in range(0, len(data), piece):
            part = data[at : at + piece]
            body = (len(part) << 3).to_bytes(3, "little") + part
            body = body if at else b"\x28\xb5\x2f\xfd\x00\x50" + body
            if type == COMPRESSED2:
                body = self.pack("Q", len(body)) + body + bytes(-len(body) % 8)
            records.append(self.record(type, body))
        return b"".join(records)

    def magic(self):
        return self.pack("Q", int.from_bytes(b"PERFILE2", "little"))

    def file(self, *records):
        data, count = b"".join(records), len(self.attrs)
        ids = b"".join(self.pack("Q", n + 1) for n in range(count))
        attrs = b"".join(a + self.pack("QQ", 104 + 8 * n, 8) for n, a in enumerate(self.attrs))
        start = 104 + len(ids) + len(attrs)
        bits = sum(1 << feature for feature in self.features)
        header = self.magic() + self.pack(
            "8Q", 104, self.attr_size + 16, 104 + len(ids), len(attrs), start, len(data), 0, 0
        )
        header += self.pack("Q" if self.long_size == 8 else "I", bits).ljust(32, b"\0")
        table, contents = b"", b""
        for _, content in sorted(self.features.items()):
            offset = start + len(data) + 16 * len(self.features) + len(contents)
            table += self.pack("QQ", offset, len(content))
            contents += content
        return header + ids + attrs + data + table + contents

    def pipe(self, *records):
        opening = [self.record(64, a + self.pack("Q", n + 1)) for n, a in enumerate(self.attrs)]
        for feature, content in self.features.items():
            if feature == TRACING_DATA:
                opening.append(self.record(66, self.pack("I", len(content))) + content)
            else:
                opening.append(self.record(80, self.pack("Q", feature) + content))
        return b"".join([self.magic(), self.pack("Q", 16), *opening, *records])


def records_of(data):
    """Yields the offset, type and size of each whole record of a little-endian file."""
    at, size = struct.unpack_from("<QQ", data, 40)
    end = min(at + size, len(data)) if size else len(data)
    while at + 8 <= end:
        type, _, size = struct.unpack_from("<IHH", data, at)
        if at + size > end:
            return
        yield at, type, size
        at += size


def forget_user_names(path="perf.data"):
    """Makes a recording of ours depend on its files, by giving its names a kind that is skipped."""
    data = bytearray(pathlib.Path(path).read_bytes())
    for at, type, _ in records_of(data):
        if type == PRIVATE and data[at + 14] in (USER_SYMBOLS, LATE_SYMBOLS):
            data[at + 15] = 0xFF
    pathlib.Path(path).write_bytes(data)


def sections_of(data):
    """The offset and size of each feature of a little-endian file."""
    start, size, _, _, bits = struct.unpack_from("<5Q", data, 40)
    numbers = [number for number in range(64) if bits >> number & 1]
    return dict(zip(numbers, struct.iter_unpack("<QQ", data[start + size :][: 16 * len(numbers)])))


def features_of(data):
    return {number: data[at : at + size] for number, (at, size) in sections_of(data).items()}
