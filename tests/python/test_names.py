"""C++, Python and the manual each spell out the language's functions. They must miss none."""

import re
from pathlib import Path

import kiln

ROOT = Path(__file__).parents[2]
LANGUAGE = set(kiln._native.function_names())
SYNONYMS = {"absolute", "conjugate", "rint"}
NO_OPERATOR = {"positive"}  # Nothing in C++, and no call in Python.


def called_by_name(source):
    return set(re.findall(r'(?:call|_operator)\("(\w+)"', source))


def test_cpp_has_a_shorthand_for_each_function():
    header = (ROOT / "jit/include/kiln/expr.hpp").read_text()
    header = re.sub(r"#define(.*\\\n)*.*", "", header)
    by_macro = re.findall(r"KILN_(?:UNARY|BINARY|REDUCTION)\((\w+)\)", header)
    operators = re.findall(r"KILN_(?:OPERATOR|ASSIGNING)\([^,]+, (\w+)\)", header)
    assert {*by_macro, *operators, *called_by_name(header)} == LANGUAGE - SYNONYMS - NO_OPERATOR

    written_out = re.findall(r'Expr (\w+)\([^{;]*\{\s*return call\("(\w+)"', header)
    assert [pair for pair in written_out if pair[0] != pair[1]] == [("stddev", "std")]


def test_python_has_a_signature_or_an_operator_for_each_function():
    functions = {
        name
        for name, value in vars(kiln._functions).items()
        if getattr(value, "__module__", None) in ("kiln", "kiln._functions")
        and name.islower()
        and not name.startswith("_")
    }
    assert all(getattr(kiln, name).__name__ == name for name in functions)
    operators = called_by_name(Path(kiln._expr.__file__).read_text())
    assert functions | operators == LANGUAGE - SYNONYMS - NO_OPERATOR


def test_the_manual_lists_each_function_and_no_other():
    page = (ROOT / "docs/language.md").read_text()
    section = re.search(r"^## Functions$(.*?)^## ", page, re.MULTILINE | re.DOTALL)[1]
    spans = re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", section, flags=re.DOTALL))
    assert {word for span in spans for word in re.findall(r"\w+", span)} >= LANGUAGE - SYNONYMS
    assert all(f"`{name}`" in page for name in SYNONYMS)

    lists = [span.split() for span in spans if re.fullmatch(r"[a-z]\w+( [a-z]\w+)+", span)]
    calls = [match[1] for span in spans if (match := re.match(r"([a-z_]+)\(", span))]
    assert {*calls, *(name for names in lists for name in names)} <= LANGUAGE
