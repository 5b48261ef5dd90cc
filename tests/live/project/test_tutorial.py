"""The tutorial works as it is shown."""

import os
import pathlib
import re

from support import BUILD, ROOT, execute


def test_each_script_and_command_of_the_tutorial():
    page = (ROOT / "docs/tutorial.md").read_text()
    for name, source in re.findall(r"`(\w+\.c)`:\n\n```c\n(.*?)```", page, re.S):
        pathlib.Path(name).write_text(source)
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    result = execute("sh", "-ec", commands, env={"PATH": f"{BUILD}:{os.environ['PATH']}"}, timeout=90)
    for expected in ("bpf:printf: /etc/hostname", "reads[wc]: ", "read_bytes: count", "nap_ns: count 2,",
                     "bpf:long_nap: duration=", "min_ms", '"name":"long_nap"'):
        assert expected in result.stdout
