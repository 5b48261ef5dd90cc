"""Decides which tests run where, and cleans up after each."""

import json
import os

import pytest

pytest.register_assert_rewrite("support")
import support

# A test that wants debuginfod starts its own server.
os.environ.pop("DEBUGINFOD_URLS", None)


def pytest_addoption(parser):
    parser.addoption("--places", default=support.PLACE, help="run the tests meant for these")
    parser.addoption("--plan", help="write each place's test files to this file")
    parser.addoption("--tally", help="write the number of tests by outcome, and those that failed, to this file")


def pytest_configure(config):
    if not support.IN_GUEST and config.option.places != "host":
        raise pytest.UsageError("a guest's tests write to its disk: run them with make test-guest")


def places_of(item):
    mark = next((m for m in item.iter_markers() if m.name in ("guest", "host_and_guest")), None)
    if not mark:
        return {"host"}
    if not mark.args or not set(mark.args) <= set(support.GUESTS):
        raise pytest.UsageError(f"{item.nodeid}: {mark.name}() takes some of {support.GUESTS}")
    return set(mark.args) | ({"host"} if mark.name == "host_and_guest" else set())


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.option.plan:
        plan = {}
        for item in items:
            for place in places_of(item):
                plan.setdefault(place, {})[str(item.path)] = None
        with open(config.option.plan, "w") as file:
            json.dump({place: list(files) for place, files in plan.items()}, file)
    items[:] = [item for item in items if places_of(item) & set(config.option.places.split(","))]


def pytest_terminal_summary(terminalreporter, config):
    def reports(*outcomes):
        return [report for outcome in outcomes for report in terminalreporter.stats.get(outcome, ())]

    if config.option.tally:
        failed = reports("failed", "error")
        counts = len(reports("passed")), len(failed), len(reports("skipped", "xfailed"))
        with open(config.option.tally, "w") as file:
            json.dump({"counts": counts, "failed": [f"{config.rootpath}/{report.nodeid}" for report in failed]}, file)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """The tests share a compile cache, which is not the user's."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    """Each test works in a folder of its own, and leaves no process behind."""
    monkeypatch.chdir(tmp_path)
    yield
    support.end_processes()
