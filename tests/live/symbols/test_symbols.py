"""Names for user code: file layouts, debug files, namespaces, JIT code and unwinding."""

import collections
import lzma
import os
import pathlib
import re
import shutil
import struct

import pytest
from perf_data import forget_user_names
from support import ROOT, Process, execute, script, script_source, start_json, tool, tool_json
from support import wait_until, workload

CHAIN = ROOT / "tests/live/symbols/workloads/chain.c"
NAMES = ["leaf", "middle", "outer", "main"]
SAMPLED = ["-e", "cpu-clock", "-F", "999"]
BASE = 0x7F0000000000


def build(name, *flags):
    path = pathlib.Path(name).resolve()
    keep_frames = ["-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"]
    execute("gcc", "-O2", "-g", *keep_frames, "-Wl,--build-id", CHAIN, "-o", path, *flags)
    return path


def names(record):
    return [frame["sym"] for frame in record["stack"]]


def commonest(result):
    """The stack of most samples."""
    samples = result.records("sample")
    assert samples, result
    winner = collections.Counter(tuple(names(sample)) for sample in samples).most_common(1)[0][0]
    return next(sample for sample in samples if tuple(names(sample)) == winner)


def sampled(*command, options=("-g",), **keywords):
    return tool_json("run", *SAMPLED, *options, "--", *command, **keywords)


def record(*command, options=("-g",)):
    """The replay will have to find the files."""
    tool("record", *SAMPLED, *options, "--", *command)
    forget_user_names()


def leaves(result, dso):
    """The names of the innermost frames in a file, each once. Few samples hit the PLT: never it."""
    frames = (sample["stack"][0] for sample in result.records("sample"))
    found = dict.fromkeys(frame["sym"] for frame in frames if frame["dso"] == str(dso))
    return [name for name in found if not (name or "").endswith("plt")]


def write_samples(places):
    """Writes perf.data, with a process for each file and a sample at each of its offsets."""

    def entry(type, body):
        body += bytes(-len(body) % 8)
        return struct.pack("IHH", type, 2, 8 + len(body)) + body

    data = b""
    for pid, (path, offsets) in enumerate(places.items(), 100):
        data += entry(1, struct.pack("IIQQQ", pid, pid, BASE, 1 << 30, 0) + bytes(path) + b"\0")
        data += b"".join(entry(9, struct.pack("QII", BASE + at, pid, pid)) for at in offsets)
    attr = struct.pack("IIQQQ", 1, 128, 0, 1, 3).ljust(144, b"\0")
    header = struct.pack("8s8Q", b"PERFILE2", 104, 144, 104, 144, 248, len(data), 0, 0)
    pathlib.Path("perf.data").write_bytes(header.ljust(104, b"\0") + attr + data)


@pytest.mark.parametrize(
    "flags",
    ["-pie", "-no-pie", "-static", "-fuse-ld=lld", "-fuse-ld=lld -no-pie", "-Wl,-z,noseparate-code"],
)
def test_each_layout_gives_the_whole_stack(flags):
    path = build("chain", *flags.split())
    sample = commonest(sampled(path, 40))
    assert names(sample)[:4] == NAMES
    assert sample["stack"][0]["dso"] == str(path)


@pytest.mark.parametrize("flags", ["-pie", "-fuse-ld=lld", "-fcf-protection -Wl,-z,ibtplt"])
def test_plt_entries_are_named_as_objdump_names_them(flags):
    if "ibtplt" in flags and os.uname().machine != "x86_64":
        flags = "-Wl,-z,pac-plt"
    path = build("chain", *flags.split())
    listing = execute("objdump", "-dF", path).stdout
    entries = re.findall(r"^\w+ <(\w+@plt)> \(File Offset: (\w+)\):", listing, re.M)
    assert "clock@plt" in dict(entries)
    write_samples({path: [int(offset, 16) + 2 for _, offset in entries]})
    found = [names(sample)[0] for sample in tool_json("script").records("sample")]
    assert found == [name for name, _ in entries]


def test_every_part_of_libc_has_the_name_that_perf_gives_it():
    maps = pathlib.Path("/proc/self/maps").read_text()
    start, end, offset, path = re.search(r"(\w+)-(\w+) r-xp (\w+) .* (/.*/libc\.so.*)", maps).groups()
    first = int(offset, 16)
    write_samples({pathlib.Path(path): range(first, first + int(end, 16) - int(start, 16), 61)})
    fields = ["-i", "perf.data", "-F", "ip,sym,symoff,dso"]
    pairs = zip(execute("perf", "script", *fields).lines, tool("script", *fields).lines, strict=True)
    named = [pair for pair in pairs if "+0x" in pair[0] and "plt" not in pair[0] + pair[1]]
    assert len(named) > 5000
    assert [pair for pair in named if pair[0].split() != pair[1].split()] == []


def strip(path, debug, *options):
    pathlib.Path(debug).parent.mkdir(parents=True, exist_ok=True)
    execute("objcopy", "--only-keep-debug", path, debug)
    execute("objcopy", "--strip-all", *options, path)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_debuglink_is_followed_only_to_the_same_build(build_id):
    path = build("chain", f"-Wl,--build-id={build_id}")
    strip(path, ".debug/chain.debug", "--add-gnu-debuglink=.debug/chain.debug")
    record(path, 40)
    assert names(commonest(tool_json("script")))[:4] == NAMES
    strip(build("other", "-DLEAF=impostor", f"-Wl,--build-id={build_id}"), ".debug/chain.debug")
    assert leaves(tool_json("script"), path) == [None]


def test_a_prelinked_file_finds_its_debug_file_by_build_id_under_symfs():
    same = ["-no-pie", "-Wl,--build-id=0x" + "ab" * 20]
    strip(build("before", *same), f"root/usr/lib/debug/.build-id/ab/{'ab' * 19}.debug")
    path = build("chain", *same, "-Wl,-Ttext-segment=0x3000000")
    strip(path, "unused")
    record(path, 40)
    os.renames(path, f"root{path}")
    assert leaves(tool_json("script"), path) == [None]
    assert names(commonest(tool_json("script", "--symfs", "root")))[:4] == NAMES


def test_packed_symbols_inside_a_stripped_file():
    path = build("chain")
    strip(path, "symbols")
    pathlib.Path("symbols.xz").write_bytes(lzma.compress(pathlib.Path("symbols").read_bytes()))
    execute("objcopy", "--add-section", ".gnu_debugdata=symbols.xz", path)
    assert names(commonest(sampled(path, 40)))[:4] == NAMES


def test_names_are_demangled():
    assert names(commonest(sampled(build("chain", "-DLEAF=_ZN5shape4areaEl"), 40)))[0] == "shape::area"


def line_of(path, marker):
    lines = pathlib.Path(path).read_text().split("\n")
    number = next(i for i, line in enumerate(lines, 1) if marker in line)
    return f"{os.path.basename(path)}:{number}"


def test_source_lines_and_inlined_calls():
    options = ["-g", "--inline", "--fields", "+srcline"]
    burn, leaf, middle, *_ = commonest(sampled(workload("chain"), 60, options=options))["stack"]
    assert (burn["sym"], burn["inlined"]) == ("burn", True)
    assert burn["srcline"].startswith("burn.h:")
    assert (leaf["sym"], leaf["srcline"]) == ("leaf", line_of(CHAIN, "the inlined call"))
    assert (middle["sym"], middle["srcline"]) == ("middle", line_of(CHAIN, "the real call"))


@pytest.mark.parametrize("graph", ["fp", "dwarf"])
def test_inlined_frames_are_the_same_when_their_text_is_kept(graph):
    """With source lines, each frame is printed afresh."""
    tool("record", *SAMPLED, "--call-graph", graph, "--", workload("chain"), 60)
    kept, afresh = (
        [frame for sample in tool_json("script", "--inline", *more).records("sample") for frame in sample["stack"]]
        for more in ([], ["-F", "+srcline"])
    )
    assert sum(frame.get("inlined", False) for frame in kept) > 10
    assert kept == [{key: frame[key] for key in frame.keys() - {"srcline"}} for frame in afresh]


def test_100_brief_children_each_resolve_against_their_own_mappings():
    first, second = build("first"), build("second", "-DLEAF=after_exec")
    result = sampled("sh", "-c", f"for i in $(seq 99); do {first} 20; done; {first} 20 {second} 20")
    seen = collections.defaultdict(set)
    for sample in result.records("sample"):
        if names(sample)[0] in ("leaf", "after_exec") and names(sample)[1:4] == NAMES[1:]:
            seen[sample["comm"], names(sample)[0], sample["stack"][0]["dso"]].add(sample["pid"])
    assert seen.keys() == {("first", "leaf", str(first)), ("second", "after_exec", str(second))}
    parents, execed = seen.values()
    assert len(parents) == 100 and len(execed) == 1 and execed <= parents


def test_a_library_takes_the_address_of_one_that_was_unloaded():
    libraries = [build(f"lib{name}.so", "-shared", "-fPIC", f"-DLEAF={name}") for name in "ab"]
    result = sampled(workload("plugins"), *libraries)
    assert len(set(re.findall(r"outer at (\w+)", result.stderr))) == 1
    found = [names(sample)[0] for sample in result.records("sample")]
    found = [name for name in found if name in ("a", "b")]
    assert found == sorted(found) and set(found) == {"a", "b"}


def test_a_deleted_file_is_read_in_a_live_run():
    path = pathlib.Path(shutil.copy(workload("chain"), "brief")).resolve()
    result = sampled("sh", "-c", f"exec 3<{path}; rm {path}; /proc/self/fd/3 300")
    assert names(commonest(result))[:4] == NAMES


def headless(name):
    """Starts a copy of that workload, and returns its path and its pid."""
    path = pathlib.Path(shutil.copy(workload("headless"), name)).resolve()
    process = Process(path)
    process.read_line()
    wait_until(lambda: not pathlib.Path(f"/proc/{process.pid}/maps").read_text())
    return path, process.pid


def watch(pid, *options):
    """Records a process until it has a sample in leaf(), and returns that sample."""
    options = *SAMPLED, *options, "--fields", "+cmdline", "--record", "perf.data"
    tracer = start_json("run", *options, "-p", pid)
    while names(sample := tracer.read_record("sample"))[0] != "leaf":
        pass
    tracer.stop()
    forget_user_names()
    return sample


def test_an_old_process_without_its_main_thread_and_with_a_newline_in_its_path():
    path, pid = headless("new\nline")
    assert watch(pid)["cmdline"] == str(path)
    assert "leaf" in leaves(tool_json("script"), path)


def test_a_file_that_was_deleted_before_the_run_is_missed_until_it_is_back(monkeypatch):
    monkeypatch.setenv("BPFTRACE_LITE_CACHE", "")  # or it would keep an extract
    path, pid = headless("upgraded")
    path.unlink()
    watch(pid)
    assert f"{path} (deleted) is missing" in tool("script").stderr
    shutil.copy(workload("headless"), path)
    assert "leaf" in leaves(tool_json("script"), f"{path} (deleted)")


def test_perf_unwinds_our_dwarf_recordings():
    watch(headless("old")[1], "--call-graph", "dwarf")
    assert " survive+0x" in execute("perf", "script", "--no-inline", "-i", "perf.data").stdout
    record(workload("chain"), 50, options=["--call-graph", "dwarf"])
    assert " outer+0x" in execute("perf", "script", "--no-inline", "-i", "perf.data").stdout


def test_another_mount_namespace_has_another_binary_at_the_same_path(monkeypatch):
    monkeypatch.setenv("BPFTRACE_LITE_CACHE", "")  # or it would keep an extract
    path, inner = build("chain"), build("inner", "-DLEAF=contained")
    command = ["unshare", "-m", "sh", "-c", f"mount --bind {inner} {path} && exec {path} 300"]
    live = leaves(sampled(*command), path)
    assert "contained" in live and "leaf" not in live
    record(*command)
    replay = tool_json("script")
    assert leaves(replay, path) == [None]
    assert f"{path} is not the build that ran" in replay.stderr


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_rebuilt_file_is_never_used(build_id):
    path = build("chain", f"-Wl,--build-id={build_id}")
    record(path, 40)
    assert "leaf" in leaves(tool_json("script"), path)
    path.write_bytes(build("new", "-DLEAF=impostor", f"-Wl,--build-id={build_id}").read_bytes())
    assert leaves(tool_json("script"), path) == [None]


def test_odd_files_at_mapped_paths_neither_hang_nor_crash():
    image = pathlib.Path(workload("chain")).read_bytes()
    paths = [pathlib.Path(name).resolve() for name in ("fifo", "zero", "empty", "cut", "huge")]
    fifo, zero, empty, cut, huge = paths
    os.mkfifo(fifo)
    zero.symlink_to("/dev/zero")
    empty.touch()
    cut.write_bytes(image[: len(image) // 2])
    swollen = bytearray(image)
    (table,), (count,) = struct.unpack_from("Q", image, 0x28), struct.unpack_from("H", image, 0x3C)
    for index in range(1, count - 1):
        struct.pack_into("Q", swollen, table + 64 * index + 32, 96 << 30)
    huge.write_bytes(swollen)
    os.truncate(huge, 100 << 30)
    write_samples(dict.fromkeys(paths, range(0, len(image), 64)))
    result = tool_json("script", "--fields", "+srcline", under=["prlimit", f"--data={1 << 30}"])
    huge.unlink()
    assert [leaves(result, path) for path in paths] == [[None]] * len(paths)


def test_a_fifo_as_supplementary_debug_file_is_not_opened():
    path = build("chain")
    os.mkfifo("fifo")
    pathlib.Path("link").write_bytes(os.path.abspath("fifo").encode() + b"\0" + b"i" * 20)
    execute("objcopy", "--add-section", ".gnu_debugaltlink=link", path)
    options = ["-g", "--inline", "--fields", "+srcline"]
    assert commonest(sampled(path, 40, options=options))["stack"][0]["srcline"].startswith("burn.h")


def test_the_vdso_has_names():
    loop = "import time\nend = time.process_time() + 0.2\nwhile time.process_time() < end: [time.time() for _ in range(1000)]"
    stacks = sampled("python3", "-c", loop).records("sample")
    found = {frame["sym"] for sample in stacks for frame in sample["stack"] if frame["dso"] == "[vdso]"}
    assert found & {"__vdso_clock_gettime", "__kernel_clock_gettime"}


def wait_for_leaf(tracer, name):
    while names(tracer.read_record("sample"))[0] != name:
        pass


def test_jit_code_is_named_as_its_map_grows_in_another_namespace():
    inside = f"exec 3<{workload('jit')}; mount -t tmpfs none /tmp && exec /proc/self/fd/3"
    tracer = start_json("run", *SAMPLED, "--", "unshare", "-mpf", "sh", "-c", inside)
    for name in ("LazyCompile:*first app.js:1", "second"):
        tracer.send(name + "\n")
        wait_for_leaf(tracer, name)
    tracer.wait()


@pytest.mark.parametrize("fault", ["owner", "mode", "link"])
def test_a_jit_map_that_another_user_could_have_planted_is_refused(fault):
    target = Process(workload("jit"))
    path = pathlib.Path(f"/tmp/perf-{target.pid}.map")
    alias = path.with_suffix(".alias")
    tracer = start_json("run", *SAMPLED, "-p", target.pid)
    wait_until(path.exists)
    spoil = {"owner": lambda: os.chown(path, 12345, 0), "mode": lambda: path.chmod(0o666)}
    spoil.get(fault, lambda: os.link(path, alias))()
    try:
        target.send("planted\n")
        tracer.wait_for(f"not using {path}")
    finally:
        alias.unlink(missing_ok=True)
        target.wait()
    assert leaves(tracer.wait(), path) == [None]


@pytest.mark.host_and_guest("arm64")
def test_dwarf_unwinds_through_libc_and_a_signal():
    result = sampled(workload("frameless"), options=["--call-graph", "dwarf", "-F", "199"])
    stack = next(names(sample) for sample in result.records("sample") if names(sample)[0] == "leaf")
    wanted = ["leaf", "realigned", "handler", "compare", "main", "_start"]
    assert [name for name in stack if name in wanted] == wanted
    assert stack[-1] == "_start"


def named_frames(text):
    """Without the PLT, which older perfs misname."""
    frames = re.findall(r"^\t *\w+ (.*)", text, re.M)
    return collections.Counter(f for f in frames if not re.search(r"^\[unknown|plt |^_init ", f))


@pytest.mark.parametrize("graph", ["fp", "dwarf"])
def test_the_frames_that_perf_names_have_the_same_names(graph):
    command = f"{workload('frameless')}; {workload('chain')} 30; ls -lR /usr/include >/dev/null"
    capture = ["record", "-N", "-o", "perf.data", *SAMPLED, "--call-graph", graph]
    execute("perf", *capture, "--", "sh", "-c", command)
    options = ["script", "-i", "perf.data", "-F", "tid,ip,sym,dso", "--no-inline"]
    samples = (run.stdout.strip().split("\n\n") for run in (execute("perf", *options), tool(*options)))
    named, missed = collections.Counter(), collections.Counter()
    for texts in zip(*samples, strict=True):
        theirs, ours = (named_frames(text) for text in texts)
        named.update(perf=theirs.total(), ours=ours.total())
        missed += theirs - ours
    assert named["ours"] >= named["perf"] > 500
    # perf keeps mappings past an exec, and now and then names a stray address by them.
    assert missed.total() <= named["perf"] // 200, missed


@pytest.mark.parametrize(
    "graph", [pytest.param("fp", marks=pytest.mark.host_and_guest("6.1", "6.12", "arm64")), "dwarf"]
)
def test_a_stack_at_a_functions_entry_has_its_caller_once(graph):
    path = workload("entries")
    for stack in (["framed", "caller", "main"], ["bare", "framed", "caller", "main"]):
        options = ["--attach", f"enter={path}:{stack[0]}", "--call-graph", graph]
        result = tool_json("run", script("stack_at"), *options, "--", path)
        assert names(result.one("event"))[: len(stack)] == stack


@pytest.mark.host_and_guest("6.1", "6.12", "arm64")
def test_each_level_of_a_recursion_is_there_at_the_entry():
    path = workload("callers")
    options = ["--attach", f"enter={path}:descend", "--call-graph", "fp"]
    stacks = map(names, tool_json("run", script("stack_at"), *options, "--", path).records("event"))
    assert [stack[: stack.index("serve")] for stack in stacks] == [["descend"] * n for n in (1, 2, 3, 4)]


def test_a_caller_whose_call_never_returns_has_its_own_name():
    assert names(commonest(sampled(workload("callers"))))[:3] == ["serve", "launch", "main"]


@pytest.mark.host_and_guest("arm64")
def test_a_frameless_wrapper_of_libc_does_not_hide_its_caller():
    options = ["--attach", "enter=syscall:getppid", "-g"]
    result = tool_json("run", script("stack_at"), *options, "--", workload("entries"))
    user = [frame["sym"] for frame in result.one("event")["stack"] if int(frame["addr"], 16) < 1 << 63]
    assert user[0].endswith("getppid") and user[1:3] == ["caller", "main"]


def test_under_off_cpu_samples_have_those_callers_too():
    options = ["-e", "syscalls:sys_enter_getppid", "--off-cpu"]
    stack = names(tool_json("run", *options, "--", workload("entries")).one("event"))
    assert stack[stack.index("main") - 1] == "caller"


def test_bpf_frames_have_names_and_source_lines():
    options = ["--only", "inside", "-g", "--fields", "+srcline"]
    result = tool_json("run", script("stack_at"), *options, "--", workload("entries"))
    stack = result.records("event")[0]["stack"]
    send, inside = [frame for frame in stack if (frame["sym"] or "").startswith("bpf_prog_")][-2:]
    source = script_source("stack_at")
    assert send["sym"].endswith("_send") and send["dso"] == send["sym"]
    assert inside["sym"].endswith("_inside")
    assert re.fullmatch(r"\w+\.[ch]:\d+", send["srcline"])  # within the header's emit()
    assert inside["srcline"] == line_of(source, "its caller")
