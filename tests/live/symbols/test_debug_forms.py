"""Debug information as toolchains store it: compressed, split, shared by dwz, or on a server."""

import http.server
import os
import pathlib
import re
import shutil
import socket
import struct
import threading

import pytest
from perf_data import CALLCHAIN, MMAP2, USER, USUAL, Builder
from support import ROOT, execute, tool, tool_json, workload

SOURCES = ROOT / "tests/live/symbols/workloads/chain.c", ROOT / "tool/base/containers/table.c"
BASE = 0x7F0000000000
BUILD_ID = bytes(range(20))
HAS_BUILD_ID = 1 << 14
COMPLAINT = "cannot read all the debug information"


def build(name, *flags, compiler="gcc"):
    path = pathlib.Path(name).resolve()
    common = "-O2", "-g", "-shared", "-fPIC", f"-I{ROOT}/tool", f"-Wl,--build-id=0x{BUILD_ID.hex()}"
    execute(compiler, *common, *flags, *SOURCES, "-o", path)
    return path


def text_offsets(path):
    found = re.search(r" \.text +\w+ +\w+ (\w+) (\w+)", execute("readelf", "-SW", path).stdout)
    start, size = (int(number, 16) for number in found.groups())
    return range(start, start + size, 3)


def replay(path, offsets=None, *options, **keywords):
    """Prints a sample at each offset, with lines and inlined calls."""
    made = Builder().event(sample_type=USUAL | CALLCHAIN)
    body = made.pack("IIQQQB3x20sII256s", 7, 7, BASE, 1 << 30, 0, 20, BUILD_ID, 5, 2, bytes(path))
    records = [made.sideband(MMAP2, 1, body, misc=USER | HAS_BUILD_ID)]
    for offset in offsets or text_offsets(path):
        records.append(made.sample(2, BASE + offset, rest=made.pack("QQ", 1, BASE + offset)))
    pathlib.Path("perf.data").write_bytes(made.file(*records))
    return tool_json("script", "-i", "perf.data", "--inline", "-F", "+srcline", *options, **keywords)


def frames(result):
    return [[(f["sym"], f.get("srcline")) for f in s["stack"]] for s in result.records("sample")]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """Each compiler's ordinary build."""
    folder = tmp_path_factory.mktemp("plain")
    return {compiler: build(folder / compiler, compiler=compiler) for compiler in ("gcc", "clang")}


def copy_of(path, name="lib.so"):
    return pathlib.Path(shutil.copy(path, name)).resolve()


def assert_reads_like(result, reference):
    wanted = frames(replay(reference))
    assert sum(len(stack) > 1 for stack in wanted) > 50
    assert frames(result) == wanted
    assert COMPLAINT not in result.stderr


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(plain, method):
    path = copy_of(plain["gcc"])
    execute("objcopy", f"--compress-debug-sections={method}", path)
    assert_reads_like(replay(path), plain["gcc"])


def test_an_unknown_compression_gets_a_notice(plain):
    path = copy_of(plain["gcc"])
    execute("objcopy", "--compress-debug-sections=zstd", path)
    listing = execute("readelf", "-SW", path).stdout
    image = bytearray(path.read_bytes())
    struct.pack_into("I", image, int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", listing)[1], 16), 99)
    path.write_bytes(image)
    assert replay(path).stderr.count(f"{COMPLAINT} of {path}: it is compressed with neither") == 1


@pytest.mark.parametrize("compiler, version", [("gcc", 4), ("gcc", 5), ("clang", 4), ("clang", 5)])
def test_split_units_and_their_package(plain, compiler, version):
    path = build("lib.so", "-gsplit-dwarf", f"-gdwarf-{version}", compiler=compiler)
    units = list(pathlib.Path().glob("*.dwo"))
    assert len(units) == len(SOURCES)
    for unit in units:
        execute("objcopy", "--compress-debug-sections=zstd", unit)
    assert_reads_like(replay(path), plain[compiler])
    if (compiler, version) == ("gcc", 5):
        return  # Debian 12's llvm-dwp never ends on these
    for unit in units:
        execute("objcopy", "--decompress-debug-sections", unit)
    execute("llvm-dwp", *units, "-o", "lib.so.dwp")
    for unit in units:
        unit.unlink()
    assert_reads_like(replay(path), plain[compiler])


def test_a_split_unit_that_is_a_fifo_or_of_another_build_gets_a_notice():
    path = build("lib.so", "-gsplit-dwarf")
    first, second = pathlib.Path().glob("*.dwo")
    first.rename(second)
    os.mkfifo(first)
    os.mkfifo("lib.so.dwp")
    result = replay(path)
    assert result.stderr.count(COMPLAINT) == 1
    assert {len(stack) for stack in frames(result)} == {1}
    assert any(line for ((_, line),) in frames(result))


def test_probes_read_the_parameters_in_a_split_unit():
    path = build("lib.so", "-gsplit-dwarf")
    assert " milliseconds" in tool("list", "-v", f"{path}:outer").stdout


@pytest.mark.parametrize("form", [[], ["--dwarf-5"]], ids=["gnu", "standard"])
def test_a_supplement_by_its_relative_path(plain, form):
    path = copy_of(plain["gcc"])
    os.mkdir("shared")
    execute("dwz", *form, "-r", "-m", "shared/common", path, copy_of(path, "twin.so"))
    assert_reads_like(replay(path), plain["gcc"])
    shutil.copy(plain["clang"], "shared/common")
    assert f"{COMPLAINT} of {path}: its supplement shared/common is" in replay(path).stderr


class Server(http.server.HTTPServer):
    """debuginfod's protocol, on loopback."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path)
            path = self.server.files.get(self.path)
            data = path.read_bytes() if path else b""
            self.send_response(200 if path else 404)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *arguments):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.files, self.asked = {}, []

    def offer(self, kind, path):
        self.files[f"/buildid/{BUILD_ID.hex()}/{kind}"] = path


def asking(port):
    cache = os.path.abspath("cache")
    url = f"http://127.0.0.1:{port}"
    return {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": cache, "no_proxy": "*"}


@pytest.fixture
def server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def stripped(path):
    execute("objcopy", "--strip-all", path, "lib.so")
    return pathlib.Path("lib.so").resolve()


def test_debuginfod_supplies_the_debug_file_and_the_binary(plain, server):
    path = stripped(plain["gcc"])
    server.offer("debuginfo", plain["gcc"])
    server.offer("executable", copy_of(path, "served"))
    offsets = text_offsets(path)
    path.unlink()
    assert_reads_like(replay(path, offsets, env=asking(server.server_port)), plain["gcc"])
    assert sorted(server.asked) == sorted(server.files)


def test_debuginfod_is_not_believed_about_another_build(plain, server):
    server.offer("debuginfo", pathlib.Path(workload("chain")))
    result = replay(stripped(plain["gcc"]), env=asking(server.server_port))
    assert server.asked and {line for ((_, line),) in frames(result)} == {None}


def test_a_server_that_is_down_gets_one_notice(plain):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        result = replay(stripped(plain["gcc"]), env=asking(silent.getsockname()[1]))
    assert result.stderr.count("debuginfod failed") == 1


def test_the_library_is_loaded_only_when_it_is_needed(plain, server):
    def loads(path, environment):
        return "libdebuginfod" in replay(path, env={"LD_DEBUG": "files"} | environment).stderr

    assert "DEBUGINFOD_URLS" not in os.environ
    assert not loads(stripped(plain["gcc"]), {})
    assert not loads(plain["gcc"], asking(server.server_port))
    assert loads(stripped(plain["gcc"]), asking(server.server_port))
