"""`make install`, `make deb` and `make demo`, and what they leave."""

import os
import pathlib
import re
import shutil
import subprocess

import pytest
from support import BUILD, EXAMPLES, IN_GUEST, ROOT, TOOL, execute, tool

pytestmark = pytest.mark.skipif(IN_GUEST, reason="make cannot write to the checkout in a guest")

MAKE = ["make", "-s", "-C", str(ROOT), f"BUILD={os.path.relpath(BUILD, ROOT)}"]
ODD_PREFIX = "/opt/an odd-prefix"
NO_CLANG = {"PATH": "/nonexistent"}
DD = ["--", shutil.which("dd"), "if=/dev/zero", "of=/dev/null", "status=none"]


def make(*arguments):
    return subprocess.run([*MAKE, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("staged")
    make("install", f"DESTDIR={folder}", f"PREFIX={ODD_PREFIX}")
    return pathlib.Path(f"{folder}{ODD_PREFIX}")


@pytest.fixture(scope="module")
def package():
    make("deb")
    return max(BUILD.glob("bpftrace-lite_*.deb"), key=os.path.getmtime)


@pytest.fixture(scope="module")
def unpacked(package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    subprocess.run(["dpkg-deb", "-x", package, folder], check=True)
    return folder / "usr"


@pytest.fixture(params=["staged", "unpacked"])
def prefix(request):
    return request.getfixturevalue(request.param)


def installed(prefix, *arguments, env=None):
    """Runs the installed tool where neither the checkout nor the system's headers can be seen."""
    hide = 'mount -t tmpfs none /usr/include && mount -t tmpfs none "$1" && shift && exec "$@"'
    command = ["env", *(f"{name}={value}" for name, value in (env or {}).items())]
    command += [f"XDG_CACHE_HOME={os.getcwd()}", prefix / "bin/bpftrace-lite", *arguments]
    return execute("unshare", "-m", "sh", "-c", hide, "sh", ROOT, *command)


def test_a_script_needs_only_clang_and_its_object_nothing(prefix):
    source = shutil.copy(ROOT / "demo/slow_reads.c", ".")
    installed(prefix, "build", source, "-o", "built.o")
    for script, env in ((source, None), ("built.o", NO_CLANG)):
        options = ["--format", "json", "--set", "min_us=0", *DD, "bs=4321", "count=10"]
        result = installed(prefix, "run", script, *options, env=env)
        assert result.fields("slow_read").count({"bytes": 4321}) == 10


def test_built_in_programs_need_no_clang(prefix):
    latency = ["latency", "syscall:write", "--format", "json", *DD, "count=10"]
    assert installed(prefix, *latency, env=NO_CLANG).one("hist")["count"] == 10
    profile = ["profile", "-F", "999", "--format", "folded", *DD, "bs=1M", "count=4000"]
    assert re.search(r"^dd;.* \d+$", installed(prefix, *profile, env=NO_CLANG).stdout, re.M)


def test_what_comes_with_it(prefix):
    assert re.fullmatch(r"bpftrace-lite \d+\.\d+\.\d+\n", installed(prefix, "--version").stdout)
    examples = prefix.glob("share/bpftrace-lite/examples/*.c")
    assert sorted(path.stem for path in examples) == EXAMPLES != []
    assert (prefix / "include/bpftrace-lite.h").exists()
    assert (prefix / "include/bpftrace-lite/abi.h").exists()
    assert (prefix / "share/doc/bpftrace-lite/docs/tasks/why.svg").exists()
    assert list(prefix.glob("share/man/man1/bpftrace-lite.1*"))


def test_the_package_depends_on_each_library_and_not_on_clang(package, unpacked):
    depends = execute("dpkg-deb", "-f", package, "Depends").stdout
    names = {part.split()[0] for part in depends.split(",")}
    dynamic = execute("readelf", "-d", unpacked / "bin/bpftrace-lite").stdout
    for library in re.findall(r"Shared library: \[(.*)\]", dynamic):
        owners = execute("dpkg", "-S", f"*/{library}").lines
        assert names & {line.split(":")[0] for line in owners}, library
    assert re.search(r"libbpf1 \(>= 1:1\.[1-9]", depends) and "clang" not in depends


def test_uninstall_leaves_no_file(tmp_path):
    make("install", f"DESTDIR={tmp_path}")
    assert (tmp_path / "usr/local/bin/bpftrace-lite").exists()
    make("uninstall", f"DESTDIR={tmp_path}")
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == []


def options_by_command():
    commands = re.findall(r"^  ([a-z]+) ", tool("--help").stdout, re.M)
    assert "run" in commands
    pattern = re.compile(r"^  (?:-\S+, |    )(--[a-z0-9-]+)", re.M)
    return {command: pattern.findall(tool(command, "--help").stdout) for command in commands}


def test_the_man_page_has_every_option(staged):
    page = staged / "share/man/man1/bpftrace-lite.1"
    result = execute("groff", "-man", "-ww", "-Tascii", "-P-cbou", page)
    assert result.stderr == ""
    sections = dict(re.findall(r"^   ([a-z]+)\n((?:(?: {4}.*)?\n)+)", result.stdout, re.M))
    for command, options in options_by_command().items():
        for option in options:
            # groff 1.24 indents by 5, and older ones by 7.
            assert re.search(rf"^( {{5}}| {{7}})(\S+, )*{option}\b", sections[command], re.M), option


def test_completion(staged):
    def complete(*words):
        code = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _bpftrace_lite "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
        file = staged / "share/bash-completion/completions/bpftrace-lite"
        return execute("bash", "-c", code, file, TOOL, *words).stdout.split()

    assert complete("r") == ["run", "record"]
    assert complete("run", "--") == options_by_command()["run"]
    assert complete("run", "--format", "f") == ["folded", "flamegraph"]
    assert complete("run", "--format", "=", "j") == ["json"]
    pathlib.Path("tcp_dump.c").touch()
    assert complete("run", "tcp_d") == ["tcp_drops", "tcp_dump.c"]
    assert "true" in complete("run", "--", "tru")
    assert complete("run", "--", "ls", "--") == []


def test_demo():
    output = make("demo")
    assert re.search(r"PERF_RECORD_KSYMBOL .* name bpf_prog_\w+_leave$", output, re.M)
    assert len(re.findall(r"bpf:slow_read: duration=\S+ bytes=8388608$", output, re.M)) == 4
    assert re.search(r"^ +reader .* (cycles|cpu-clock)\S*: +[0-9a-f]+ \w+\+0x", output, re.M)
    assert 1004 <= int(re.search(r"^read_ns: count (\d+)", output, re.M)[1]) < 1020
