"""Machines with two kinds of core. Their PMUs are mocks in sysfs, which stand for kernel events."""

import pathlib

import pytest
from seeking import seeker
from support import tool, tool_json

SOFTWARE, CPU_CLOCK, NEVER_FIRES = 1, 0, 8
ON_BOTH_CPUS = ("cpu", 0, "spin", 50, "cpu", 1, "spin", 50)


def hybrid(big_events, little_events):
    """A command prefix under which CPU 0 has the PMU `big`, and CPU 1 has `little`."""
    for cpu, (name, events) in enumerate({"big": big_events, "little": little_events}.items()):
        pmu = pathlib.Path("pmus", name)
        (pmu / "events").mkdir(parents=True)
        (pmu / "type").write_text(f"{SOFTWARE}\n")
        (pmu / "cpus").write_text(f"{cpu}\n")
        for event, config in events.items():
            (pmu / "events" / event).write_text(f"config={config}\n")
    mount = 'mount --bind pmus /sys/bus/event_source/devices && exec "$@"'
    return ["unshare", "-m", "sh", "-c", mount, "sh"]


def sample(event, machine):
    result = tool_json("run", "-e", event, "-c", 1_000_000, "--", *seeker(*ON_BOTH_CPUS),
                       under=machine)
    return {record["cpu"] for record in result.records("sample")}, result.stderr


@pytest.mark.parametrize("event, cpu", [("big/ticks/", 0), ("little/config=0/u", 1), ("ticks", 0)])
def test_an_event_of_one_pmu_is_opened_on_its_cpus_only(event, cpu):
    cpus, stderr = sample(event, hybrid({"ticks": CPU_CLOCK}, {}))
    assert cpus == {cpu}
    assert stderr.count(f"{event} exists on only 1 of ") == 1


def test_a_name_that_both_pmus_have_takes_the_encoding_of_each():
    machine = hybrid({"ticks": CPU_CLOCK, "late": NEVER_FIRES},
                     {"ticks": CPU_CLOCK, "late": CPU_CLOCK})
    assert sample("ticks:u", machine)[0] == {0, 1}
    assert sample("late", machine)[0] == {1}


def test_raw_and_software_events_cover_both_kinds_of_core():
    machine = hybrid({}, {})
    assert sample(f"r{CPU_CLOCK}", machine)[0] == {0, 1}
    assert sample("cpu-clock", machine)[0] == {0, 1}


def test_an_event_that_no_traced_cpu_has_is_refused():
    machine = hybrid({"ticks": CPU_CLOCK}, {})
    result = tool("run", "-e", "big/ticks/", "-C", 1, "--", "true", under=machine, status=1)
    assert "none of the traced CPUs has the event big/ticks/" in result.stderr


@pytest.mark.guest("arm64")
@pytest.mark.parametrize("event, cpus", [("cycles", {0, 1}), ("little/cycles/", {1})])
def test_cycles_cover_every_core_unless_a_pmu_is_named(event, cpus):
    assert sample(event, hybrid({}, {}))[0] == cpus
