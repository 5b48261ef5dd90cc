"""The guests are what the other tests take them for."""

import os
import pathlib

import pytest
from support import ARM64, GUESTS, IN_GUEST, KERNEL, PLACE, ROOT, execute

USER_CACHE = os.environ.get("XDG_CACHE_HOME", "")


@pytest.mark.guest(*GUESTS)
def test_machine():
    cpus = pathlib.Path("/sys/devices/system/cpu")
    assert ARM64 == (PLACE == "arm64")
    online, possible = {"cpus": (4, 128), "64cpus": (64, 64)}.get(PLACE, (2, 2))
    assert (cpus / "online").read_text() == f"0-{online - 1}\n"
    assert (cpus / "possible").read_text() == f"0-{possible - 1}\n"
    assert os.path.exists("/sys/bus/event_source/devices/kprobe")
    assert os.path.exists("/dev/vda")


@pytest.mark.guest("5.10", "6.1", "6.12", "7.2")
def test_kernel_version():
    named = tuple(map(int, PLACE.split(".")))
    # Debian testing's kernel moves on.
    assert KERNEL >= named if PLACE == "7.2" else KERNEL == named


@pytest.mark.guest("6.1")
def test_the_kernel_loads_modules_on_demand():
    os.mkdir("mounted")
    execute("unshare", "-m", "mount", "-t", "binfmt_misc", "none", "mounted")
    assert os.path.exists("/sys/module/binfmt_misc")


@pytest.mark.skipif(IN_GUEST, reason="a guest cannot start another")
def test_run_passes_on_words_output_and_status(tmp_path):
    code = 'printf "%s|" "$@" "$PWD"; echo trouble >&2; echo kept >"$SHARE/file"; sleep 999 & exit 7'
    command = ["sh", "-c", code, "sh", "it's", "two words", "$HOME"]
    run = [ROOT / "tests/guest/run", "--disk", "--share", "shared", "--", *command]
    result = execute(*run, status=7, timeout=900, env={"XDG_CACHE_HOME": USER_CACHE})
    assert result.stdout == f"it's|two words|$HOME|{tmp_path}|"
    assert result.stderr.endswith("trouble\n")
    assert (tmp_path / "shared/file").read_text() == "kept\n"
