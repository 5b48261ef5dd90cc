"""The manual's commands work as they are shown, and its links lead somewhere."""

import pathlib
import re

import pytest
from manual import PAGES, Command, commands, commands_of, save_scripts
from support import ROOT, Process, execute, script, script_source, start, tool

# The characters of each command in bpftrace's docs/tutorial_one_liners.md; the last as an -e.
BPFTRACE_LENGTHS = [45, 48, 99, 70, 91, 74, 151, 86, 52, 68, 71, 109]

# Running these here would recurse. Each has the file that runs it, and the words that do.
RUN_ELSEWHERE = {
    "make demo": ("tests/live/project/test_install.py", 'make("demo")'),
    "make test": (".ci/run", "\nstep make test\n"),
}

# What the one-liners' output is of.
ACTIVITY = "cat /etc/hostname; ls | wc; sleep 0.01; dd if=/dev/zero of=/dev/null bs=1777 count=7"
DISK_READS = "dd if=/dev/vda of=/dev/null bs=24k count=3 iflag=direct"

ONE_LINERS = [command for command in commands("guest") if "-x" in command.words]
DOCUMENTS = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def test_no_lesson_is_half_as_long_again_as_bpftraces():
    for lesson, theirs in zip(commands_of("docs/tutorial.md"), BPFTRACE_LENGTHS):
        assert len(lesson.text) <= 1.5 * theirs, lesson.text


def test_something_else_runs_each_make_command():
    assert [" ".join(command.words) for command in commands("make")] == list(RUN_ELSEWHERE)
    for path, words in RUN_ELSEWHERE.values():
        assert words in (ROOT / path).read_text()


def test_a_shape_allows_other_numbers_but_not_other_words():
    command = Command("", "", ["read_ns: count 7, p50 65.3ms", "..."])
    assert not command.missing_from("first\nread_ns:  count 1200, p50 1.02us")
    for other in "read_ns: count 7, p90 65.3ms", "read_us: count 7, p50 65.3ms", "read_ns: count 7", "":
        assert command.missing_from(other)


@pytest.mark.parametrize("page", [page for page in PAGES if commands("host", [page])])
def test_commands_that_have_a_target(page):
    save_scripts(page)
    target = Process("dd", "bs=4k")
    for command in commands("host", [page]):
        process = command.start({r"\bPID\b": target.pid})
        if command.ends_by_itself:
            command.check(process.wait())
        else:
            for _ in range(2):  # the first read may have begun before the run
                target.send("a line\n")
                target.read_line()
            command.check(process.stop())


@pytest.mark.parametrize(
    "command",
    [command for command in ONE_LINERS if not re.search("vfs_|block:", command.text)],
    ids=lambda command: command.words[3].split()[0],
)
def test_a_one_liner_alone_on_a_command(command):
    command.check(tool(*command.words[1:], "--", "sh", "-c", ACTIVITY))


def test_the_guests_script_is_what_the_one_liners_stand_for():
    def bare(source):
        return re.sub(r"/\*.*?\*/|__attribute__\(\(.*?\)\)\)|\s", "", source)

    printed = tool("run", *(word for command in ONE_LINERS for word in ("-x", command.words[3])), "--print-script")
    saved = pathlib.Path(script_source("one_liners"))
    assert bare(printed.stdout) == bare(saved.read_text()), f"{saved} should be:\n{printed.stdout}"


@pytest.mark.guest("6.12")
def test_all_one_liners_on_the_whole_system():
    """They are compiled on the host, as one script: in a guest, each would take clang ten seconds."""
    result = tool("run", script("one_liners"), "-a", "--", "sh", "-c", f"{ACTIVITY}; {DISK_READS}")
    for command in ONE_LINERS:
        command.check(result)
    assert int(re.search(r"^\[1600, 1800\) +(\d+)", result.stdout, re.M)[1]) >= 7
    assert re.search(r"^stacks\[\n\tffff", result.stdout, re.M)


@pytest.mark.guest("6.12")
def test_other_commands_on_the_whole_system():
    for command in commands("guest"):
        if command not in ONE_LINERS:
            tracer = start(*command.words[1:])
            execute("sh", "-c", ACTIVITY)
            command.check(tracer.stop())


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.M | re.S)


def leads_somewhere(folder, link):
    name, _, anchor = link.partition("#")
    path = folder / name
    if not anchor or not path.exists():
        return path.exists()
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def links(path):
    found = re.findall(r"\]\((?!https?:)(.*?)\)", prose(path))
    return [path.name + link if link.startswith("#") else link for link in found]


def test_each_link_leads_somewhere():
    broken = [f"{path}: {link}" for path in DOCUMENTS for link in links(path) if not leads_somewhere(path.parent, link)]
    assert broken == []


def test_the_index_has_every_page():
    index = ROOT / "docs/README.md"
    assert {index.parent / link for link in links(index)} == set(ROOT.glob("docs/**/*.md")) - {index}


def test_each_page_that_the_code_names_exists():
    folders = "tool", "include", "progs", "examples", "demo", "mk", "packaging", "tests", ".ci"
    found = execute("grep", "-rIoE", r"\bdocs/[a-z/-]+\.md(#[a-z-]+)?", *folders, cwd=ROOT).lines
    assert found and [line for line in found if not leads_somewhere(ROOT, line.split(":")[1])] == []
