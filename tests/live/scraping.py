"""Starting the tool with --listen, and reading its metrics."""

import http.client
import re

from support import SLOWDOWN, TIMEOUT, start, wait_until, workload

LABEL = r'([a-z_][a-z0-9_]*)="((?:[^"\\\n]|\\[\\"n])*)"'


def lines_for(*lines):
    """For `feed`: each (channel, value, key, times); the last two may be left out."""
    return "".join("%d %d %d %d\n" % (*line, *(0, 1)[len(line) - 2 :]) for line in lines)


def fed_by_stdin():
    return ["--", workload("feed"), "/dev/stdin"]


class Metrics:
    """The text format. It refuses a line that is malformed, and a series or family that comes twice."""

    def __init__(self, text):
        self.text, self.types, self.series = text, {}, {}
        *lines, rest = text.split("\n")
        assert not rest
        for line in lines:
            if line.startswith("# TYPE "):
                name, kind = line.split()[2:]
                assert name not in self.types, line
                self.types[name] = kind
            elif not line.startswith("# HELP "):
                name, labels, value = re.fullmatch(r"([a-z_0-9]+)(?:\{(.*)\})? (-?[\d.]+)", line).groups("")
                assert re.fullmatch(f"(?:{LABEL}(?:,|$))*", labels), line
                pairs = frozenset((label, re.sub(r"\\(.)", r"\1", text)) for label, text in re.findall(LABEL, labels))
                assert pairs not in self.series.setdefault(name, {}), line
                self.series[name][pairs] = float(value) if "." in value else int(value)

    def sum(self, name, **labels):
        return sum(value for pairs, value in self.series.get(name, {}).items() if set(labels.items()) <= pairs)

    def by(self, label, name):
        return {dict(pairs).get(label): value for pairs, value in self.series[name].items()}


class Served:
    """The tool, listening on a free port of loopback."""

    def __init__(self, command, *arguments, **options):
        self.process = start(command, "--listen", ":0", *arguments, **options)
        self.port = int(re.search(r"serving http://127\.0\.0\.1:(\d+)/metrics", self.process.stderr_so_far)[1])
        self.address = f"127.0.0.1:{self.port}"

    def feed(self, *lines):
        self.process.send(lines_for(*lines))

    def ask(self, path, method="GET", **options):
        """Returns the connection, whose getresponse() waits for the answer."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT * SLOWDOWN)
        connection.request(method, path, **options)
        return connection

    def get(self, path, method="GET", **options):
        response = self.ask(path, method, **options).getresponse()
        return response.status, response.read()

    def scrape(self):
        status, body = self.get("/metrics")
        assert status == 200
        return Metrics(body.decode())

    def scrape_when(self, name, total, **labels):
        """The first scrape in which the metric has reached `total`."""
        return wait_until(lambda: (metrics := self.scrape()).sum(name, **labels) >= total and metrics)
