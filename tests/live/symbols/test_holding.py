"""A run holds nothing that its target needs, and still names the frames of files that are gone."""

import collections
import os
import pathlib
import shutil
import struct

import pytest
from support import ARM64, ROOT, Process, execute, script, start, start_json, tool, tool_json
from support import wait_until, workload

CHAIN = ROOT / "tests/live/symbols/workloads/chain.c"
CALLERS = ["middle", "outer", "main"]
RUN = ["run", "-e", "cpu-clock", "-F", "999", "-g"]
PROFILE = ["profile", "-F", "999"]
RECORD = ["record", *RUN[1:]]
MIB = 1 << 20

# Fails unless the disk can be unmounted within two seconds.
UNMOUNT = "for i in $(seq 40); do umount disk 2>/dev/null && break; sleep 0.05; done; rmdir disk"


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    """So that no test finds the extracts that another's recording left."""
    monkeypatch.setenv("BPFTRACE_LITE_CACHE", str(tmp_path / "cache"))


def build(leaf, *flags):
    frames = ["-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"]
    execute("gcc", "-O2", "-g", *frames, f"-DLEAF={leaf}", CHAIN, "-o", leaf, *flags)
    return leaf


def add_section(binary, name, size):
    pathlib.Path("padding").write_bytes(bytes(size))
    execute("objcopy", "--add-section", f"{name}=padding", binary)


def with_disk(size="32m"):
    """A prefix for a command, which mounts ./disk for it and its children alone."""
    os.makedirs("disk", exist_ok=True)
    return ["unshare", "-m", "sh", "-c", f'mount -t tmpfs -o size={size} none disk && exec "$@"', "-"]


def leaves_by_comm(folded):
    """The functions that middle() called."""
    leaves = collections.defaultdict(set)
    for line in folded:
        comm, *frames = line.rsplit(" ", 1)[0].split(";")
        if "middle" in frames[:-1]:
            leaves[comm].add(frames[frames.index("middle") + 1])
    return leaves


def cpu_ticks(process):
    return int((process / "stat").read_text().split()[13])


def trace(command, shell, size="32m"):
    """Runs shell commands with a disk, and returns the result with folded stacks."""
    target = ["--", "sh", "-ec", shell]
    if command is not RECORD:
        return tool(*command, "--format", "folded", *target, under=with_disk(size))
    tool(*command, *target, under=with_disk(size))
    return tool("script", "--format", "folded")


def rounds(count, between):
    """Builds take turns at one path. Each round has its own comm, by a symbolic link."""
    expected = {f"round{i}": "odd" if i % 2 else "even" for i in range(count)}
    for comm in expected:
        os.symlink("disk/program", comm)
    steps = (f"cp -p {leaf} disk/program; ./{comm} 15; {between}" for comm, leaf in expected.items())
    # On a cold disk, the first look at the shell's own libraries takes longer than a round.
    return "\n".join(["cp -p odd disk/program; rm disk/program; sleep 0.3", *steps]), expected


def assert_each_round_has_its_name(result, expected):
    found = leaves_by_comm(result.lines)
    assert {comm: names & {"odd", "even"} for comm, names in found.items()} == {
        comm: {leaf} for comm, leaf in expected.items()
    }
    assert "no names" not in result.stderr


@pytest.mark.parametrize(
    "command, build_id",
    [(PROFILE, "sha1"), (PROFILE, "none"), (RUN, "sha1"), (RECORD, "sha1")],
    ids=["profile", "profile-no-build-id", "run", "record"],
)
def test_deleted_binaries_do_not_fill_the_disk(command, build_id):
    for leaf in "odd", "even":
        add_section(build(leaf, f"-Wl,--build-id={build_id}"), ".padding", 2 * MIB)
    shell, expected = rounds(40, "rm disk/program")
    assert_each_round_has_its_name(trace(command, shell), expected)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_binary_is_rewritten_in_place(build_id):
    for leaf in "odd", "even":
        build(leaf, f"-Wl,--build-id={build_id}")
    shell, expected = rounds(6, "sleep 0.05")
    assert_each_round_has_its_name(trace(PROFILE, shell), expected)


def test_an_inode_number_is_reused():
    """In the test's own folder: ext4 and XFS give a deleted file's number to the next one."""
    for leaf in "odd", "even":
        build(leaf, "-Wl,--build-id=none")
    os.mkdir("disk")
    shell, expected = rounds(12, "rm disk/program")
    result = tool(*PROFILE, "--format", "folded", "--", "sh", "-ec", shell)
    assert_each_round_has_its_name(result, expected)


def test_a_forged_build_id_does_not_rename_another_file():
    for leaf in "odd", "even":
        build(leaf, "-Wl,--build-id=0x" + "ab" * 20)
    result = trace(PROFILE, "cp odd even disk; disk/odd 30; disk/even 30; " + UNMOUNT)
    found = leaves_by_comm(result.lines)
    assert "odd" in found["odd"] - found["even"] and "even" in found["even"] - found["odd"]


@pytest.mark.parametrize("command", [PROFILE, RUN, RECORD], ids=lambda command: command[0])
def test_a_disk_is_unmounted_after_its_program_and_library_ran(command):
    build("leaf", "-shared", "-fPIC", "-Wl,--build-id")
    shell = f"cp leaf {workload('plugins')} disk; disk/plugins disk/leaf; {UNMOUNT}"
    assert "leaf" in leaves_by_comm(trace(command, shell).lines)["plugins"]


def test_a_disk_is_unmounted_after_a_process_from_before_the_run_has_gone():
    shell = f"""cp {build("leaf")} /bin/sh disk
        disk/sh -c 'echo $$; read go; exec disk/leaf 100'
        {UNMOUNT}; echo unmounted; read end"""
    target = Process(*with_disk(), "sh", "-ec", shell)
    tracer = start_json(*PROFILE, "-p", f"{target.read_line()},{target.pid}")
    target.send()
    assert target.read_line() == "unmounted"
    assert '"leaf"' in tracer.stop().stdout


@pytest.mark.guest("6.1")
def test_a_whole_system_profile_and_a_container_from_before_it():
    execute("modprobe", "overlay")
    shell = f"""mkdir -p disk/lower disk/upper disk/work disk/root
        cp {workload("chain")} disk/lower
        mount -t overlay -o lowerdir=disk/lower,upperdir=disk/upper,workdir=disk/work none disk/root
        disk/root/chain 1000000 & echo $!
        read go; kill $!; wait
        for i in $(seq 100); do umount disk/root 2>/dev/null && break; sleep 0.05; done
        {UNMOUNT}; echo unmounted"""
    target = Process(*with_disk(), "sh", "-ec", shell)
    process = pathlib.Path("/proc", target.read_line())
    wait_until(lambda: cpu_ticks(process) > 10)
    tracer = start(*PROFILE, "-a", "--format", "folded")
    before = cpu_ticks(process)
    wait_until(lambda: cpu_ticks(process) > before + 20)
    target.send()
    assert target.read_line() == "unmounted"
    assert "leaf" in leaves_by_comm(tracer.stop().lines)["chain"]


def test_the_disk_of_the_script_is_unmounted():
    shutil.copy(script("seeks"), "script.o")
    under = [*with_disk(), "sh", "-c", 'cp script.o disk && exec "$@"', "-"]
    tool("run", "disk/script.o", "--", "sh", "-ec", UNMOUNT, under=under)


def stacks_of(*options, program="program 60"):
    """The stacks of ./program, from a disk that is unmounted during the run."""
    shell = f"cp program disk; disk/{program}; {UNMOUNT}"
    result = tool_json(*RUN[:-1], *options, "--", "sh", "-ec", shell, under=with_disk())
    return [sample["stack"] for sample in result.records("sample") if sample["comm"] == "program"]


def test_an_extract_has_unwind_rules_lines_and_inlined_calls():
    os.rename(build("leaf", "-fomit-frame-pointer", "-gz"), "program")
    stacks = stacks_of("--call-graph", "dwarf", "--inline", "--fields", "+srcline")
    whole = [stack for stack in stacks if [f["sym"] for f in stack[:5]] == ["burn", "leaf", *CALLERS]]
    assert whole and whole[0][0]["srcline"].startswith("burn.h:")


def test_an_extract_unwinds_without_section_headers():
    image = bytearray(pathlib.Path(build("leaf", "-fomit-frame-pointer")).read_bytes())
    struct.pack_into("Q", image, 0x28, 0)
    struct.pack_into("HH", image, 0x3C, 0, 0)
    pathlib.Path("program").write_bytes(image)
    os.chmod("program", 0o755)
    stacks = stacks_of("--call-graph", "dwarf")
    assert any(len(stack) > 4 and "libc" in stack[4]["dso"] for stack in stacks)


@pytest.mark.skipif(ARM64, reason="gcc builds no 32-bit programs there")
def test_an_extract_of_a_32_bit_program():
    os.rename(build("leaf", "-m32"), "program")
    assert "leaf" in {stack[0]["sym"] for stack in stacks_of("-g")}


def test_an_extract_of_a_stripped_go_program():
    execute("go", "build", "-ldflags=-s -w", "-o", "program", CHAIN.with_name("spinner.go"))
    assert "main.spin" in {stack[0]["sym"] for stack in stacks_of("-g", program="program")}


def test_past_the_limit_on_memory_frames_are_unnamed_and_counted():
    """Five extracts of 60 MiB, which are also too large to be made while their program runs."""
    steps = []
    for i in range(5):
        steps.append(f"cp {build(f'leaf{i}', '-Wl,--build-id')} disk/program")
        steps.append("objcopy --add-section .gnu_debug_padding=padding disk/program")
        os.symlink("disk/program", f"round{i}")
        steps.append(f"./round{i} 30; rm disk/program")
    with open("padding", "wb") as padding:
        padding.truncate(60 * MIB)
    result = trace(PROFILE, "\n".join([*steps, UNMOUNT]), size="512m")
    found = leaves_by_comm(result.lines)
    named = {comm: {name for name in names if "leaf" in name} for comm, names in found.items()}
    assert len(named) == 4 and all(names == {"leaf" + comm[-1]} for comm, names in named.items())
    assert "addresses have no names: their files vanished" in result.stderr
