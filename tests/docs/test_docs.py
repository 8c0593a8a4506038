"""Compiles or runs each fenced example of the manual, and follows its links."""

import importlib.metadata
import importlib.util
import itertools
import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
KILN = Path(os.environ["KILN_COMMAND"])

PRELUDES = {
    "c": ["kiln/kiln.h", "stdio.h", "stdlib.h"],
    "cpp": ["kiln/kiln.hpp", "array", "cstdio", "vector"],
}
# Commands that build, install or measure at length. The package checks and CI run their like.
TOO_SLOW = re.compile(r"\b(cmake|ctest|pip|git|apt|apt-get|perf|cc|pkg-config)\s|(tools|examples)/")


def examples(*languages):
    for page in PAGES:
        text = page.read_text()
        for match in FENCE.finditer(text):
            if match[2] in languages:
                place = f"{page.name}:{text.count(chr(10), 0, match.start()) + 1}"
                yield pytest.param(match[2], textwrap.dedent(match[3]), id=place)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{KILN.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}")


def run(*words):
    return subprocess.run(words, capture_output=True, text=True, check=False)


def succeed(*words):
    done = run(*words)
    assert done.returncode == 0, done.stdout + done.stderr


def compile_object(language, code):
    compiler = shlex.split(os.environ[f"KILN_COMPILE_{language.upper()}"])
    Path(f"example.{language}").write_text(code)
    return run(*compiler, f"-I{ROOT}", f"-I{ROOT}/jit/include", "-c", f"example.{language}")


@pytest.mark.parametrize(("language", "code"), list(examples("c", "cpp")))
def test_native_example(language, code):
    """An example is an excerpt of the file that it names, a program, statements or definitions."""
    if excerpt := re.match(r"// (\S+\.[ch]pp)\n", code):
        source = {line.strip() for line in (ROOT / excerpt[1]).read_text().splitlines()}
        assert {line.strip() for line in code.splitlines()[1:]} - {"..."} <= source
        return

    if "int main(" in code:
        done = compile_object(language, code)
    else:
        include = re.compile(r"^#include.*\n", re.MULTILINE)
        prelude = "".join(f"#include <{header}>\n" for header in PRELUDES[language])
        prelude += "".join(include.findall(code))
        body = include.sub("", code)
        done = compile_object(language, f"{prelude}int main() {{\n{body}}}\n")
        if done.returncode != 0 and compile_object(language, prelude + body).returncode == 0:
            return
    assert done.returncode == 0, done.stderr
    linker = shlex.split(os.environ["KILN_COMPILE_CPP"])
    succeed(*linker, "example.o", "-o", "example", *shlex.split(os.environ["KILN_LIBRARIES"]))
    succeed("./example")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_python_examples(page):
    """A page's examples run in order, and later ones may use the names of earlier ones."""
    if "KILN_HAS_PYTHON" not in os.environ:
        pytest.skip("needs KILN_PYTHON=ON")
    blocks = [match[3] for match in FENCE.finditer(page.read_text()) if match[2] == "python"]
    backends = importlib.metadata.entry_points(group="torch_dynamo_backends", name="kiln")
    if not (backends and importlib.util.find_spec("torch")):
        blocks = [*itertools.takewhile(lambda block: "import torch" not in block, blocks)]
    if not blocks:
        pytest.skip("needs PyTorch and kiln-jit to be installed")
    Path("example.py").write_text("\n".join(map(textwrap.dedent, blocks)))
    succeed(sys.executable, "example.py")


@pytest.mark.parametrize(("language", "code"), list(examples("sh")))
def test_shell_example(language, code):
    if not TOO_SLOW.search(code):
        succeed(language, "-ec", code)
        return
    succeed(language, "-nc", code)
    for path in re.findall(r"(?<![\w/])(?:tools|examples|tests)/[\w./]+", code):
        assert (ROOT / path).exists()
    for command in re.findall(r"tools/dev (\w+)", code):
        assert f"  {command} " in run(ROOT / "tools/dev", "help").stdout


@pytest.mark.parametrize(("language", "code"), list(examples("kiln")))
def test_kernel_text_parses(language, code):
    Path(f"example.{language}").write_text(code)
    done = run(KILN, "dump", "--emit", "graph", "-f", f"example.{language}")
    assert done.returncode == 0 or "has no value" in done.stderr, done.stderr


@pytest.mark.parametrize(("language", "code"), list(examples("cmake")))
def test_cmake_example_parses(language, code):
    Path("example.cmake").write_text(f"function(never_called)\n{code}endfunction()\n")
    succeed(language, "-P", "example.cmake")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_has_only_checked_examples_and_working_links(page):
    text = page.read_text()
    languages = {match[2] for match in FENCE.finditer(text)}
    assert languages <= {"c", "cpp", "python", "sh", "kiln", "cmake", "text"}
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", text))
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", prose):
        assert (page.parent / link).exists()
