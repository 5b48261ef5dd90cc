"""Kernel settings, changed for the length of a block."""

import contextlib
import pathlib

from support import IN_GUEST


@contextlib.contextmanager
def sysctl(name, value):
    assert IN_GUEST, "a test that changes a sysctl must be marked for a guest"
    path = pathlib.Path("/proc/sys", name.replace(".", "/"))
    original = path.read_text()
    path.write_text(str(value))
    try:
        yield
    finally:
        path.write_text(original)
