"""The guests are what the other tests take them for."""

import os
import pathlib

import pytest
from support import ARM64, GUESTS, PLACE, execute


@pytest.mark.guest(*GUESTS)
def test_machine():
    cpus = pathlib.Path("/sys/devices/system/cpu")
    assert ARM64 == (PLACE == "arm64")
    assert (cpus / "online").read_text() == ("0-3\n" if PLACE == "cpus" else "0-1\n")
    assert (cpus / "possible").read_text() == ("0-127\n" if PLACE == "cpus" else "0-1\n")
    assert os.path.exists("/sys/bus/event_source/devices/kprobe")
    assert os.path.exists("/dev/vda")


@pytest.mark.guest("6.1")
def test_the_kernel_loads_modules_on_demand():
    os.mkdir("mounted")
    execute("unshare", "-m", "mount", "-t", "binfmt_misc", "none", "mounted")
    assert os.path.exists("/sys/module/binfmt_misc")
