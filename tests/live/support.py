"""What live tests use to run the tool and its workloads, and to read the output."""

import contextlib
import json
import os
import pathlib
import platform
import re
import select
import shlex
import signal
import subprocess
import time

GUESTS = ("5.10", "6.1", "6.12", "7.2", "arm64", "cpus", "64cpus")
PLACE = os.environ.get("TEST_PLACE", "host")
IN_GUEST = PLACE != "host"
ARM64 = platform.machine() == "aarch64"
KERNEL = tuple(map(int, re.match(r"(\d+)\.(\d+)", platform.release()).groups()))
SLOWDOWN = 5 if IN_GUEST else 1
TIMEOUT = 30

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
TOOL = str(BUILD / "bpftrace-lite")
EXAMPLES = sorted(path.stem for path in ROOT.glob("examples/*.c"))

_processes = []


def _built(path):
    assert path.exists(), f"{path} was not built: name it in the test file, and use make"
    return str(path)


def workload(name):
    """The program built from workloads/NAME.c; "libNAME.so" for a library."""
    return _built(BUILD / "tests/workloads" / name)


def script(name):
    """scripts/NAME.c, compiled."""
    return _built(BUILD / "tests/scripts" / f"{name}.o")


def script_source(name):
    (path,) = ROOT.glob(f"tests/live/*/scripts/{name}.c")
    return str(path)


def example(name):
    """examples/NAME.c, compiled."""
    return _built(BUILD / "tests/examples" / f"{name}.o")


def example_source(name):
    return str(ROOT / "examples" / f"{name}.c")


def write_script(body, name="script.c"):
    """Writes a script into the test's folder: the header's #include on line 1, then `body`."""
    path = pathlib.Path(name).resolve()
    path.write_text("#include <bpftrace-lite.h>\n" + body)
    return str(path)


def _unique_keys(pairs):
    members = dict(pairs)
    assert len(members) == len(pairs), f"a key appears twice: {pairs}"
    return members


def _no_constant(name):
    raise AssertionError(f"{name} is not JSON")


def parse_json(data):
    """Refuses what strict readers do: bad UTF-8, lone surrogates, NaN, repeated keys."""
    text = data.decode() if isinstance(data, bytes) else data
    value = json.loads(text, object_pairs_hook=_unique_keys, parse_constant=_no_constant)
    if "\\ud" in text.lower():
        json.dumps(value, ensure_ascii=False).encode()
    return value


def parse_json_lines(data):
    *lines, rest = (data.decode() if isinstance(data, bytes) else data).split("\n")
    assert not rest, f"the last line is cut: {rest!r}"
    return [parse_json(line) for line in lines]


class Result:
    """A process that has ended: `status`, `stdout` and `stderr` as text, `raw` for bytes."""

    def __init__(self, argv, status, raw, stderr):
        self.argv, self.status, self.raw = argv, status, raw
        self.stderr = stderr.decode(errors="backslashreplace")
        self._records = None

    def __repr__(self):
        return (
            f"{shlex.join(self.argv)}\nstatus {self.status}\n"
            f"stdout: {self.raw[-2000:].decode(errors='backslashreplace')}\n"
            f"stderr: {self.stderr[-4000:]}"
        )

    @property
    def stdout(self):
        return self.raw.decode()

    @property
    def lines(self):
        return self.stdout.removesuffix("\n").split("\n") if self.raw else []

    def records(self, type=None, name=None):
        """The output as JSON lines; only those of this type and name, if given."""
        if self._records is None:
            self._records = parse_json_lines(self.raw)
        return [
            record
            for record in self._records
            if type in (None, record["type"]) and name in (None, record.get("name"))
        ]

    def one(self, type, name=None):
        found = self.records(type, name)
        assert len(found) == 1, f"{len(found)} records of type {type}, name {name}: {self!r}"
        return found[0]

    def fields(self, name=None):
        """The fields of each event."""
        return [event["fields"] for event in self.records("event", name)]

    @property
    def prints(self):
        return [record["text"] for record in self.records("print")]

    @property
    def summary(self):
        summary = self.one("summary")
        assert self._records[-1] is summary, "the summary is not last"
        return summary


class Process:
    """A child in a process group of its own, which is killed when the test ends.

    Its pipes are read only while a method waits. Keywords go to subprocess.Popen; `env` adds to
    the environment.
    """

    def __init__(self, *argv, env=None, **options):
        self.argv = [str(word) for word in argv]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = os.environ | {key: str(value) for key, value in (env or {}).items()}
        self.popen = subprocess.Popen(
            self.argv, env=environment, bufsize=0, start_new_session=True, **pipes | options
        )
        self.pid = self.popen.pid
        self._out, self._err = bytearray(), bytearray()
        self._consumed = 0
        self._pidfd = os.pidfd_open(self.pid)
        _processes.append(self)

    def _result(self):
        return Result(self.argv, self.popen.returncode, bytes(self._out), bytes(self._err))

    @property
    def stderr_so_far(self):
        return self._result().stderr

    def _read_until(self, done, what, timeout):
        """With `done` None, reads until the process has ended and its pipes are empty."""
        deadline = time.monotonic() + timeout * SLOWDOWN
        pipes = {self.popen.stdout: self._out, self.popen.stderr: self._err}
        while not (done and done()):
            left = deadline - time.monotonic()
            assert left > 0, f"timed out waiting for {what}: {self._result()!r}"
            waited = [pipe for pipe in pipes if pipe and not pipe.closed] + [self._pidfd]
            ready = select.select(waited, [], [], left)[0]
            if ready == [self._pidfd]:
                assert not done, f"ended before {what}: {self._result()!r}"
                return
            for pipe in pipes.keys() & ready:
                data = pipe.read(1 << 20)
                pipes[pipe] += data
                if not data:
                    pipe.close()

    def wait_for(self, text, timeout=TIMEOUT):
        """Waits for `text` on standard error."""
        self._read_until(lambda: text.encode() in self._err, repr(text), timeout)

    def wait_until_tracing(self, timeout=TIMEOUT):
        self._read_until(lambda: b"\nTracing" in b"\n" + self._err, "the Tracing line", timeout)

    def read_line(self, timeout=TIMEOUT):
        """The next line of standard output. The final Result still holds it."""
        self._read_until(lambda: self._out.find(b"\n", self._consumed) >= 0, "a line", timeout)
        start, self._consumed = self._consumed, self._out.index(b"\n", self._consumed) + 1
        return self._out[start : self._consumed - 1].decode()

    def read_record(self, type=None, timeout=TIMEOUT):
        """The next JSON line, of this type if given."""
        while True:
            record = parse_json(self.read_line(timeout))
            if type in (None, record["type"]):
                return record

    def forget_output(self):
        """Leaves the lines that were read out of the final Result."""
        del self._out[: self._consumed]
        self._consumed = 0

    def send(self, text="\n"):
        self.popen.stdin.write(text.encode())

    def send_signal(self, number):
        os.kill(self.pid, number)

    def wait(self, status=0, timeout=TIMEOUT):
        """Closes standard input and waits for the end. `status` is asserted, unless None."""
        if self.popen.stdin:
            self.popen.stdin.close()
        self._read_until(None, "the end", timeout)
        # Not reaped yet, so that its id is still ours when the group is killed.
        info = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        result = self._result()
        result.status = info.si_status if info.si_code == os.CLD_EXITED else -info.si_status
        assert status in (None, result.status), f"expected status {status}: {result!r}"
        return result

    def stop(self, number=signal.SIGINT, status=0, timeout=TIMEOUT):
        self.send_signal(number)
        self._read_until(None, "the end", timeout)
        return self.wait(status, timeout)

    def _end(self):
        try:
            os.killpg(self.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        with self.popen:
            os.close(self._pidfd)


def end_processes():
    while _processes:
        _processes.pop()._end()


def execute(*argv, status=0, timeout=TIMEOUT, **options):
    """Runs any program to its end."""
    return Process(*argv, **options).wait(status, timeout)


def tool(*arguments, under=(), **options):
    """Runs the tool to its end. `under` is a command to put in front, such as ["unshare", "-m"]."""
    return execute(*under, TOOL, *arguments, **options)


def tool_json(command, *arguments, **options):
    return tool(command, "--format", "json", *arguments, **options)


def start(*arguments, under=(), timeout=TIMEOUT, **options):
    """Starts the tool, and returns once it is tracing."""
    process = Process(*under, TOOL, *arguments, **options)
    process.wait_until_tracing(timeout)
    return process


def start_json(command, *arguments, **options):
    return start(command, "--format", "json", *arguments, **options)


def descriptor_infos(pid):
    """The text of each /proc/PID/fdinfo file, by descriptor. One that closes meanwhile is left out."""
    infos = {}
    for path in pathlib.Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            infos[int(path.name)] = path.read_text()
    return infos


def wait_until(condition, timeout=TIMEOUT):
    """Polls, for what no pipe can tell. Returns the condition's value."""
    deadline = time.monotonic() + timeout * SLOWDOWN
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01 * SLOWDOWN)
    return value
