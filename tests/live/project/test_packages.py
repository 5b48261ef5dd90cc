"""mk/install-packages, against stand-ins for dpkg and apt."""

import os
import pathlib
import shutil

from support import ROOT, execute

INSTALL = ROOT / "mk/install-packages"


def machine(**programs):
    """The environment of a machine that has these programs, and no other package manager."""
    folder = pathlib.Path("bin").resolve()
    folder.mkdir()
    for name in ("dirname", "env", "grep", "sed", "sort"):
        os.symlink(shutil.which(name), folder / name)
    for name, body in programs.items():
        path = folder / name.replace("_", "-")
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
    return {"PATH": folder}


def wanted(text):
    path = pathlib.Path("list").resolve()
    path.write_text(text)
    return path


def debian():
    return machine(
        dpkg_query="echo installed one; echo config-files two; echo installed four-b",
        apt_cache='[ "$2" = three-a ] || echo Filename: x',
        apt_get=f'echo "$*" >>{os.getcwd()}/calls',
    )


def test_only_what_is_missing_is_installed():
    packages = wanted("# comment\none\ntwo # why\n\nthree-a three-b\nfour-a four-b\n")
    result = execute(INSTALL, packages, env=debian())
    assert result.lines == ["Installing missing packages: three-a two"]
    assert pathlib.Path("calls").read_text().endswith("--no-install-recommends three-b two\n")


def test_apt_is_left_alone_when_nothing_is_missing():
    assert execute(INSTALL, wanted("one\n"), env=debian()).stdout == ""
    assert not os.path.exists("calls")


def test_other_distributions_get_the_list():
    assert execute(INSTALL, wanted("one\ntwo other\n"), env=machine()).stderr.endswith(": one two\n")
