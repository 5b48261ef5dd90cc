"""The compile cache: when clang runs, and whom the cache trusts."""

import os
import pathlib
import shutil

import pytest
from support import TOOL, Process, script_source, tool, tool_json, write_script

NOBODY = 65534


class Project:
    """A script and its header, with a cache of their own and a clang that counts its runs."""

    def __init__(self):
        self.cache = pathlib.Path("cache").resolve()
        self.clang = pathlib.Path("counting-clang").resolve()
        real = os.environ.get("CLANG") or shutil.which("clang")
        self.clang.write_text(f'#!/bin/sh\necho >>"$0.runs"\nexec {real} "$@"\n')
        self.clang.chmod(0o755)
        self.env = {"CLANG": self.clang, "BPFTRACE_LITE_CACHE": self.cache}
        pathlib.Path("headers").mkdir()
        pathlib.Path("headers/word.h").write_text('#define WORD "first"\n')
        pathlib.Path("a.c").write_text('#include "word.h"\nchar word[] = WORD;\n')

    def ran_clang(self):
        return self.clang_runs() > 0

    def clang_runs(self):
        runs = pathlib.Path(f"{self.clang}.runs")
        ran = len(runs.read_text()) if runs.exists() else 0
        runs.unlink(missing_ok=True)
        return ran

    def build(self, *options, expect=b"first", **keywords):
        """Returns whether clang ran."""
        result = tool("build", "a.c", "-I", "headers", "-o", "-", *options, env=self.env, **keywords)
        assert expect + b"\0" in result.raw
        return self.ran_clang()

    def entries(self):
        return list(self.cache.iterdir())


@pytest.fixture
def project():
    return Project()


def test_cached_then_rebuilt_then_run_without_clang(project):
    source = write_script('#include "headers/word.h"\nBEGIN(greet) { printf(WORD "\\n"); }\n')

    def run(path, **env):
        prints = tool_json("run", path, "--", "/bin/true", env=project.env | env).prints
        return [text.strip() for text in prints], project.ran_clang()

    assert run(source) == (["first"], True)
    assert run(source) == (["first"], False)
    pathlib.Path("headers/word.h").write_text('#define WORD "other"\n')
    assert run(source) == (["other"], True)
    tool("build", source, "-o", "ahead.o", env=project.env)
    project.ran_clang()
    assert run("ahead.o", PATH="/nowhere", CLANG="") == (["other"], False)


def test_cached_kernel_types_relocate_as_the_whole_do(project):
    def run(*options):
        result = tool_json("run", script_source("relocated"), *options, "--", "/bin/true", env=project.env)
        return result.prints, {entry.stat().st_ino for entry in project.cache.glob("types-*")}

    prints, entries = run()
    assert prints[0] == "0 16 1" and entries
    assert run() == (prints, entries)
    # A type's id needs all of them.
    assert run("-D", "WITH_TYPE_ID") == ([*prints, "1"], entries)


def test_a_new_one_liner_is_one_run_on_the_precompiled_header(project):
    def run(text):
        return tool_json("run", "-x", text, "--", "/bin/true", env=project.env).prints, project.clang_runs()

    assert run('BEGIN { printf("first"); }') == (["first"], 3)
    # The header itself never looks into a struct cred.
    read = 'BEGIN { printf("%d", BPF_CORE_READ(bpf_get_current_task_btf(), cred, euid.val)); }'
    assert run(read) == ([str(os.geteuid())], 1)
    # The precompiled types have this name, and would lend the struct their layout.
    own = 'struct inode { int i_ino; }; BEGIN { printf("%zu", sizeof(struct inode)); }'
    assert run(own)[0] == ["4"]


def test_whatever_decides_the_result_is_noticed(project):
    assert project.build()
    assert not project.build()
    assert project.build("-D", "UNUSED")
    assert not project.build()

    header = pathlib.Path("headers/word.h")
    before = header.stat()
    header.write_text('#define WORD "fresh"\n')
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.build(expect=b"fresh")

    pathlib.Path("word.h").write_text('#define WORD "nearer"\n')
    assert project.build(expect=b"nearer")

    project.clang.write_text(project.clang.read_text() + "# upgraded\n")
    assert project.build(expect=b"nearer")


@pytest.mark.parametrize("operand, path, cached", [('"more.h"', "headers/more.h", True), ("MORE", "headers/x/more.h", False)])
def test_a_header_that_was_missed_is_noticed_when_it_appears(project, operand, path, cached):
    pathlib.Path("headers/word.h").write_text(
        f'#define MORE <x/more.h>\n#if __has_include ({operand})\n#define WORD "found"\n#else\n#define WORD "first"\n#endif\n')
    assert project.build()
    assert project.build() != cached
    os.mkdir("headers/x")
    pathlib.Path(path).touch()
    assert project.build(expect=b"found")


def test_warnings_are_shown_again(project):
    pathlib.Path("a.c").write_text("int f(void) { int idle; return 0; }\n")
    for ran in (True, False):
        assert "unused variable 'idle'" in tool("build", "a.c", env=project.env).stderr
        assert project.ran_clang() == ran


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data.replace(b"first", b"wrong")]
)
def test_a_damaged_entry_is_replaced(project, damage):
    project.build()
    (entry,) = project.entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert project.build()
    assert not project.build()


def test_what_another_user_can_write_is_not_trusted(project):
    project.build()
    os.chown(project.entries()[0], NOBODY, NOBODY)
    assert project.build()
    assert not project.build()
    project.cache.chmod(0o777)
    assert project.build()
    project.cache.chmod(0o700)
    os.chown(project.cache, NOBODY, NOBODY)
    assert project.build()


def test_root_leaves_nothing_in_a_home(project):
    home = pathlib.Path("home").resolve()
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    project.env["BPFTRACE_LITE_CACHE"] = home / ".cache/bpftrace-lite"
    project.build()
    del project.env["BPFTRACE_LITE_CACHE"]
    project.env |= {"HOME": home, "XDG_CACHE_HOME": home}
    setup = f'mount --bind {home.parent}/headers /var/cache && exec "$@"'
    project.build(under=["unshare", "-m", "sh", "-c", setup, "-"])
    assert not list(home.iterdir())
    assert len(list(pathlib.Path("headers/bpftrace-lite").iterdir())) == 1


@pytest.mark.parametrize("state", ["head -c 4096 /dev/zero >cache/fill", "mount -o remount,ro cache"])
def test_a_full_or_read_only_disk(project, state):
    project.cache.mkdir()
    setup = f'mount -t tmpfs -o size=4k,mode=700 none cache && {state} && "$@" && ls cache >left'
    project.env["TMPDIR"] = project.cache
    assert project.build(under=["unshare", "-m", "sh", "-c", setup, "-"])
    assert "script" not in pathlib.Path("left").read_text()


def test_concurrent_runs(project):
    command = (TOOL, "build", "a.c", "-I", "headers", "-o", "-")
    runs = [Process(*command, env=project.env) for _ in range(4)]
    assert len({run.wait().raw for run in runs}) == 1
    assert len(project.entries()) == 1
    project.ran_clang()
    assert not project.build()


@pytest.mark.parametrize("count, size, kept", [(300, 1, 255), (10, 10 << 20, 6)])
def test_the_oldest_entries_make_room(project, count, size, kept):
    project.cache.mkdir(mode=0o700)
    (project.cache / "notes.txt").touch()
    old = [project.cache / f"script-{age:016x}" for age in range(count)]
    for age, path in enumerate(old):
        path.touch()
        os.truncate(path, size)
        os.utime(path, (1000 - age, 1000 - age))
    project.build()
    assert [path for path in old if path.exists()] == old[:kept]
    assert (project.cache / "notes.txt").exists()
    assert not project.build()
