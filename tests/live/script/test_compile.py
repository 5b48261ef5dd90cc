"""From a file as people save it to an object, or to a message that helps."""

import os
import pathlib
import shutil
import struct

import pytest
from support import TOOL, Process, execute, script, tool, tool_json, write_script

GREETING = '#include <bpftrace-lite.h>\n\nBEGIN(greet)\n{\n\tprintf("héllo %d\\n", \\\n1);\n}\n'
HEADER = "#include <bpftrace-lite.h>\n"
PLAIN = "#include <vmlinux.h>\n#include <bpf/bpf_helpers.h>\n"


def write(name, contents):
    path = pathlib.Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return name


def prints(*arguments, **keywords):
    result = tool_json("run", *arguments, "--", "true", **keywords)
    assert "warning" not in result.stderr
    return [text.strip() for text in result.prints]


def refusal(name, contents):
    message = tool("build", write(name, contents), "-o", "out.o", status=1).stderr
    assert not pathlib.Path("out.o").exists()
    assert "/bpftrace-lite/" not in message and "/proc/" not in message
    return message


def test_a_file_from_windows_in_an_awkward_place():
    saved = b"\xef\xbb\xbf" + GREETING.replace("\n", "\r\n").encode()
    assert prints(write("my déjà \"vu\"/it's $a\\b #1.c", saved)) == ["héllo 1"]


def test_a_script_runs_by_its_first_line():
    source = f"#!/usr/bin/env -S {TOOL} run --format json\r\n{GREETING}PARAM(int, level, 3);\n"
    os.chmod(write("greet", source), 0o755)
    assert execute("./greet", "--", "true").prints == ["héllo 1"]
    assert "level" in execute("./greet", "--help").stdout
    assert "bad.c:3:6:" in refusal("bad.c", "\ufeff#!/bin/false\n\nint a b;\n")
    assert "bpftrace's language" in refusal("old.bt", "#!/usr/bin/env bpftrace\nsoftware:faults { }\n")


@pytest.mark.parametrize("name", ["-o.c", "@list.c"])
def test_a_name_that_looks_like_an_option(name):
    tool("build", "-o", "out.o", "--", write(name, GREETING))
    assert prints("out.o") == ["héllo 1"]


@pytest.mark.parametrize("path", ["./a.c", "-", "includes.c"])
def test_assembly_after_a_file_that_begins_with_a_macro(path):
    assembly = 'SEC("?uprobe") int probe(void *ctx) { asm volatile("r0 = 0" ::: "r0"); return 0; }\n'
    write("greet.h", GREETING)
    write("includes.c", '#include "greet.h"\n' + assembly)
    with open(write("a.c", GREETING + assembly)) as source:
        tool("build", "-o", "out.o", "--", path, stdin=source)
    assert prints("out.o") == ["héllo 1"]


def test_the_instruction_set_can_be_chosen():
    source = write("half.c", PLAIN + 'SEC("raw_tp/sys_enter") int f(u32 *ctx) { return *ctx ^ 200; }')
    for options, opcode in ([], 0xa4), (["--mcpu", "v1"], 0xa7):  # 32-bit and 64-bit xor
        tool("build", *options, source, "-o", "out.o")
        assert bytes([opcode, 0, 0, 0, 200, 0, 0, 0]) in pathlib.Path("out.o").read_bytes()
    assert "is not v1" in tool("build", "--mcpu", "3", source, status=2).stderr


@pytest.mark.parametrize("string", ["user_str(name)", "comm()"])
def test_strings_compile_beside_a_functions_arguments(string):
    program = f'SEC("entry/libc:puts") int ON_ENTRY(e, char *name) {{ printf("%p %s", name, {string}); return 0; }}'
    tool("build", write("a.c", HEADER + program))


def test_standard_input():
    process = Process(TOOL, "run", "--format", "json", "-", "--", "true")
    process.send(GREETING)
    assert [text.strip() for text in process.wait().prints] == ["héllo 1"]


@pytest.mark.host_and_guest("6.12")
def test_kernel_types_are_reached_through_pointers():
    source = write_script(
        """
#define TYPE(name) struct name##_struct
struct file { int mine; };
enum { PIDTYPE_SID = 77 };
BEGIN(look)
{
	TYPE(task) *task = (void *)bpf_get_current_task();

	printf("%d %d %d\\n", BPF_CORE_READ(task, mm, exe_file) != NULL, PIDTYPE_SID,
	       BPF_CORE_READ(task, signal, pids[PIDTYPE_TGID], numbers[0].nr) == BPF_CORE_READ(task, tgid));
}
"""
    )
    assert prints(source) == ["1 77 1"]


def test_a_script_brings_its_own_vmlinux_h():
    write("theirs/vmlinux.h", "typedef int only_theirs;\n")
    source = "#include <vmlinux.h>\nonly_theirs number;\n"
    tool("build", write("theirs/beside.c", source))
    tool("build", write("apart.c", source), "-I", "theirs")
    os.chown("theirs/vmlinux.h", 65534, 65534)
    assert "only_theirs" in tool("build", "theirs/beside.c", status=1).stderr


def test_uapi_headers_and_newer_libbpf_macros():
    source = """
#include <errno.h>
#include <stdint.h>
#include <linux/bpf.h>
#include <linux/ptrace.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>
_Static_assert(sizeof(uintptr_t) == 8 && LIMIT == 4, "");
long sum;
SEC("uprobe") int BPF_UPROBE(enter, long a, long b, long c, long d, long e, long f)
{
	int i;

	bpf_for(i, 0, LIMIT)
		sum += f;
	return EPERM;
}
"""
    assert tool("build", write("uapi.c", source), "-DLIMIT=4").stderr == ""
    assert pathlib.Path("uapi.o").read_bytes().startswith(b"\x7fELF")


def test_a_mistake_in_a_macro_points_at_the_script():
    body = "EVENT(seen, { int count; });\nBEGIN(go)\n{\n\temit(seen, .cuont = 1);\n}\n"
    message = refusal("a.c", HEADER + body)
    assert "a.c:5:" in message and "emit(seen, .cuont = 1);" in message
    assert "did you mean count" in message
    assert len(message.splitlines()) <= 10


def test_many_errors_are_cut_short():
    source = "".join(f"int a{n} = absent{n};\n" for n in range(8))
    message = refusal("a.c", source)
    assert "absent2" in message and "absent3" not in message and "5 more" in message
    assert "absent7" in tool("build", "a.c", "-v", status=1).stderr


LARGE_STACK = """SEC("raw_tp/task_rename") int large(void *ctx)
{
	char text[600];

	return bpf_get_current_comm(text, sizeof(text));
}
"""
OLD_MAP = """struct bpf_map_def SEC("maps") counts = {
	.type = BPF_MAP_TYPE_HASH,
	.key_size = sizeof(int),
	.max_entries = 64
};
"""
OLD_MAP_WORDS = ["__uint(key_size, sizeof(int));", "__uint(max_entries, 64);", '} counts SEC(".maps");']
BCC = """#include <uapi/linux/ptrace.h>
BPF_HASH(start, u32);
int kprobe__vfs_read(struct pt_regs *ctx) { start.update(&pid, &now); return 0; }
"""
REFUSED = {
    "empty": ("", ["is empty"]),
    "utf16": (GREETING.encode("utf-16"), ["UTF-16", "iconv"]),
    "binary": (b"\x89PNG\r\n\0\0\0", ["neither C source nor a BPF object"]),
    "program": (pathlib.Path("/bin/true").read_bytes(), ["not a BPF object", "after `--`"]),
    "kernel_header": ("#include <linux/slab.h>\n", ["a.c:1:", "<vmlinux.h>"]),
    "own_header": ('#include "absent.h"\n', ["absent.h", "-I DIR"]),
    "large_stack": (PLAIN + LARGE_STACK, ["a.c:", "512 bytes", "per-CPU"]),
    "undeclared": (HEADER + "HIST(sizes);\nBEGIN(go) { hist(sizse, 1); }\n", ["a.c:3:", "mean sizes"]),
    "bpftrace": ("kprobe:vfs_read { @ = count(); }\n", ["bpftrace's", 'SEC("kprobe/vfs_read")']),
    "bcc": (BCC, ["bcc", "__type(key, u32)", '} start SEC(".maps")', "bpf_map_update_elem(&start"]),
    "old_map": (PLAIN + OLD_MAP, OLD_MAP_WORDS),
    "old_map_and_headers": ('#include "bpf_legacy.h"\n' + OLD_MAP, OLD_MAP_WORDS),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_what_cannot_compile_is_explained(kind):
    contents, expected = REFUSED[kind]
    message = refusal("a.c", contents)
    for words in expected:
        assert words in message
    assert len(message.splitlines()) <= 10


def test_what_is_no_file_or_is_cut_short():
    assert "No such file" in tool("build", "absent.c", status=1).stderr
    assert "is a folder" in tool("build", ".", "-o", "out.o", status=1).stderr
    write("cut.o", pathlib.Path(script("settings")).read_bytes()[:2000])
    assert "cannot open cut.o" in tool("run", "cut.o", "--", "true", status=1).stderr


def section_offset(image, name):
    headers, count, names = struct.unpack_from("<Q12xHH", image, 40)
    sections = [struct.unpack_from("<I20xQ", image, headers + 64 * i) for i in range(count)]
    return next(at for label, at in sections if image.startswith(name + b"\0", sections[names][1] + label))


def test_damaged_btf_is_refused():
    """The top byte of each word of the first types, and of the first function's record."""
    image = pathlib.Path(script("raw_pair")).read_bytes()
    types, functions = section_offset(image, b".BTF") + 24, section_offset(image, b".BTF.ext") + 32
    messages = []
    for at in [*range(types + 3, types + 160, 4), *range(functions + 3, functions + 20, 4)]:
        result = tool("build", write("a.o", image[:at] + b"\x7f" + image[at + 1:]), "-o", os.devnull, status=None)
        assert result.status in (0, 1), (at, result)
        messages.append(result.stderr)
    assert "a.o is damaged" in messages[0] and "a.o is damaged" in messages[-1]


def test_clang_is_found_by_any_of_its_names():
    write("a.c", "int number;\n")
    env = {"PATH": pathlib.Path.cwd(), "CLANG": ""}
    assert "install clang" in tool("build", "a.c", env=env, status=1).stderr
    assert "CLANG is set" in tool("build", "a.c", env={"CLANG": "absent"}, status=1).stderr
    os.symlink(shutil.which(os.environ.get("CLANG") or "clang"), "clang-17")
    tool("build", "a.c", env=env)


def test_build_loses_nothing():
    write("a.c", "int number;\n")
    assert "overwrite" in tool("build", "a.c", "-o", "./a.c", status=2).stderr
    write("a.o", "the last good one")
    tool("build", write("a.c", "int number = ;\n"), status=1)
    assert pathlib.Path("a.o").read_text() == "the last good one"


def test_build_follows_no_link_of_another_user():
    os.mkdir("private")
    os.mkfifo("private/pipe")
    for link, target, output in ("folder", "private", "folder/a.o"), ("pipe", "private/pipe", "pipe"):
        os.symlink(target, link)
        os.lchown(link, 12345, 12345)
        assert "symbolic link" in tool("build", script("settings"), "-o", output, status=1).stderr
    assert os.listdir("private") == ["pipe"]
    os.lchown("folder", 0, 0)
    tool("build", script("settings"), "-o", "folder/a.o")
    assert sorted(os.listdir("private")) == ["a.o", "pipe"]


def test_building_for_another_machine():
    other = "x86" if os.uname().machine == "aarch64" else "arm64"
    write("a.c", f"#include <vmlinux.h>\n#ifndef __TARGET_ARCH_{other}\n#error\n#endif\nu8 byte;\n")
    assert "--btf" in tool("build", "a.c", "--arch", other, status=2).stderr
    assert "no BTF" in tool("build", "a.c", "--arch", other, "--btf", "a.c", status=1).stderr
    tool("build", "a.c", "--arch", other, "--btf", "/sys/kernel/btf/vmlinux")


@pytest.mark.parametrize("tag, members", [("key", "serial, other"), ("mm_struct", "map_count, other")])
def test_a_struct_of_the_scripts_own_is_not_relocated_as_the_kernels(tag, members):
    """task_struct points at both, so vmlinux.h declares them."""
    first = members.split(",")[0]
    source = write_script(f"""
struct {tag} {{ int {members}; }};
struct {tag} own = {{ 42, 43 }};
BEGIN(show)
{{
	const struct task_struct *task = (const void *)bpf_get_current_task();

	printf("%d %d %d", own.{first}, own.other, BPF_CORE_READ(task, tgid) > 0);
}}
""")
    assert tool_json("run", source, "--", "true").prints == ["42 43 1"]
