"""The flame graph and the trace, in a real browser."""

import json
import re

import pytest
from browser import Browser
from joined import SAMPLING, folded, trace_requests, weight_of
from support import tool


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    opened = Browser(tmp_path_factory.mktemp("profile"))
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    path = tmp_path_factory.mktemp("recording") / "perf.data"
    trace_requests("record", *SAMPLING, "--off-cpu", "-o", path)
    return lambda *options: tool("script", "-i", path, "--during", "request", "--off-cpu", *options)


@pytest.fixture
def graph(browser, show, tmp_path):
    show("--format", "flamegraph", "-o", tmp_path / "why.svg")
    browser.open((tmp_path / "why.svg").as_uri())
    return browser


def box(name, part="rect"):
    titles = "[...document.querySelectorAll('#frames title')]"
    named = f"{titles}.filter(title => title.textContent.startsWith({json.dumps(name + ' (')}))"
    widest_first = "(a, b) => b.nextSibling.getAttribute('width').slice(0, -1) - a.nextSibling.getAttribute('width').slice(0, -1)"
    return f"{named}.sort({widest_first})[0].parentElement.querySelector('{part}')"


def text_of(browser, id):
    return browser.evaluate(f"document.getElementById('{id}').textContent")


def matches(browser):
    return browser.evaluate("[...document.querySelectorAll('.match title')].map(t => t.textContent)")


def test_hover_tells_the_weight(graph):
    graph.point_at(box("wait_for_disk"))
    assert text_of(graph, "details") == graph.evaluate(box("wait_for_disk", "title") + ".textContent")


def test_zoom_and_back(graph):
    spinning, sleeping = box("compress_reply"), box("wait_for_disk")
    whole, before = graph.place(box("all"))["width"], graph.place(spinning)
    assert before["width"] < 0.8 * whole
    for reset in (lambda: graph.click("document.getElementById('reset')"), lambda: graph.press("Escape")):
        graph.click(spinning)
        assert graph.place(spinning)["width"] == pytest.approx(whole, abs=1)
        assert graph.place(box("serve"))["width"] == pytest.approx(whole, abs=1)
        assert graph.place(sleeping)["width"] == 0
        reset()
        assert graph.place(spinning) == pytest.approx(before, abs=1)
        assert graph.place(sleeping)["width"] > 0


@pytest.mark.parametrize(
    "query, frame",
    [("COMPRESS|compress_r", "compress_reply"), ("^(serve|wait_for_disk)$", "serve"), ("[blo", "[blocked]")],
)
def test_search_marks_frames_and_counts_each_sample_once(graph, show, query, frame):
    stacks = folded(show("--format", "folded"))
    graph.press("/", *query)
    assert any(title.startswith(frame) for title in matches(graph))
    share = float(text_of(graph, "matched").removeprefix("Matched: ").removesuffix("%"))
    assert share == pytest.approx(100 * weight_of(stacks, frame) / weight_of(stacks), abs=0.2)
    graph.press("Escape")
    assert matches(graph) == [] and text_of(graph, "matched") == ""


def test_a_diff_shows_what_grew_and_what_is_gone(browser, tmp_path):
    paths = tmp_path / "old", tmp_path / "new"
    for path, mode in zip(paths, ("overlapping", "odd")):
        trace_requests("record", *SAMPLING, "-F", 4999, "-o", path, mode=mode)
    tool("diff", *paths, "--format", "flamegraph", "-o", tmp_path / "diff.svg")
    browser.open((tmp_path / "diff.svg").as_uri())
    gone, grown = box("compress_reply"), box("<b>&amp;]]>;x")
    for element, is_red in (gone, False), (grown, True):
        red, _, blue = map(int, browser.evaluate(f"getComputedStyle({element}).fill")[4:-1].split(","))
        assert (red > blue) == is_red
    browser.point_at(gone)
    assert re.fullmatch(r"compress_reply \(\S+% → 0\.00%, -\S+ points; \d+ → 0 samples\)", text_of(browser, "details"))
    browser.click(gone)
    assert browser.place(gone)["width"] == pytest.approx(browser.place(box("all"))["width"], abs=1)
    assert browser.place(grown)["width"] == 0


def test_the_performance_panel_reads_the_trace(browser, show):
    """Debian's Chromium has no chrome://tracing, but its developer tools have this reader."""
    browser.open("devtools://devtools/bundled/trace_app.html")
    spans = browser.evaluate(
        """(async (trace) => {
            const { TraceModel } = await import("./models/trace/trace.js");
            const model = TraceModel.Model.createWithAllHandlers();
            await model.parse(trace.traceEvents);
            const parsed = model.parsedTrace();
            const [process] = (parsed.data ?? parsed).Renderer.processes.values();
            const [thread] = process.threads.values();
            return [...thread.tree.roots].map(({ entry, children }) =>
                [thread.name, entry.args.id ?? entry.name, children.some((c) => c.entry.name === "blocked")]);
        })(%s)"""
        % show("--format", "trace").stdout
    )
    assert spans == [["requests", id, True] for id in range(50, 401, 50)]
