"""Shows when generated code moves. `tools/dev golden` rewrites the files after a wanted change.

A file's first line is the command that prints the rest of it.
"""

import os
import platform
import shlex
import subprocess
from pathlib import Path

import pytest


@pytest.mark.skipif(platform.machine() != "x86_64", reason="has no x86 back end")
@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("*.txt")), ids=lambda p: p.stem)
def test_dump_is_unchanged(path):
    command, expected = path.read_text().split("\n", 1)
    words = shlex.split(command.removeprefix("$ kiln "))
    dump = subprocess.check_output([os.environ["KILN_COMMAND"], *words], text=True)
    if "KILN_REWRITE_GOLDEN" in os.environ:
        path.write_text(f"{command}\n{dump}")
    else:
        assert dump == expected
