"""How the llvm target's module is found and loaded, and what is said when it cannot be."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

KILN = Path(os.environ["KILN_COMMAND"])
VERSION = subprocess.check_output([KILN, "--version"], text=True).strip()
MODULE = next(KILN.parents[1].glob(f"lib/libkiln_llvm-{VERSION}.so"), None)
RUN = ["run", "sum(arange(5) * x)", "x=3", "--target", "llvm"]
with_llvm = pytest.mark.skipif(MODULE is None, reason="built without LLVM")


def kiln(*words, command=KILN, **settings):
    environment = {name: value for name, value in os.environ.items() if "KILN_" not in name}
    return subprocess.run(
        [command, *words], capture_output=True, text=True, check=False, env=environment | settings
    )


@pytest.mark.skipif(MODULE is not None, reason="built with LLVM")
def test_a_build_without_llvm_says_so():
    for done in kiln(*RUN), kiln("dump", "x", "x=f32:4", "--emit", "llvm"):
        assert done.returncode == 1
        assert "built without LLVM" in done.stderr


@with_llvm
def test_only_the_llvm_target_loads_llvm():
    assert "libLLVM" not in kiln("info", LD_DEBUG="files").stderr
    assert "libLLVM" not in kiln(*RUN[:-2], LD_DEBUG="files").stderr
    done = kiln(*RUN, LD_DEBUG="files")
    assert "libLLVM" in done.stderr
    assert "30" in done.stdout


@with_llvm
def test_a_moved_program_finds_the_module_beside_it(tmp_path):
    moved = shutil.copy(KILN, tmp_path)
    shutil.copy(MODULE, tmp_path)
    done = kiln(*RUN, command=moved, LD_DEBUG="files")
    assert str(tmp_path / MODULE.name) in done.stderr
    assert "30" in done.stdout


@with_llvm
def test_a_named_module_is_used_or_refused(tmp_path):
    module = tmp_path / "module.so"
    done = kiln(*RUN, KILN_LLVM_MODULE=module)
    assert done.returncode == 1
    assert f"{module}, which cannot be read" in done.stderr

    module.write_text("not a library")
    done = kiln(*RUN, KILN_LLVM_MODULE=module)
    assert done.returncode == 1
    assert f"{module}: file too short" in done.stderr

    shutil.copy(MODULE, module)
    assert "30" in kiln(*RUN, KILN_LLVM_MODULE=module).stdout


@with_llvm
def test_the_ir_keeps_each_rounding():
    text = kiln("dump", "a * a + b", "a=f32:64", "b=f32:64", "--emit", "llvm").stdout
    assert "define" in text
    assert re.search(r"fmul <\d+ x float>", text)
    assert re.search(r"fadd <\d+ x float>", text)
    assert not re.search("fma|fmuladd|contract|fast", text)
