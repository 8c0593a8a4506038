"""Puts a site in front of each run in a function's body."""

import ast
import functools
import itertools
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple

from ..run.split import Run
from . import obstacles
from .flatten import TEMPORARY, Flattener
from .liveness import assigned, live_after_each, read_by
from .runs import MIN_WEIGHT, runs_in, store_of
from .templates import expression, replaced, statements
from .vocabulary import Vocabulary, weight

_FUNCTION = """
if gates.is_resting(): original
else: rewritten
"""
_PASSAGE = """
if any_awake: steps
else: original
"""
_SITE = """
results = None
if site.is_awake:
    try: results = site.run(arguments)
    except site.unbound: pass
if results is None: original
else: delivery
"""
_STORE = "if value is not site.stored: store"
_RESULTS, _VALUE = ".results", ".value"

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_LEAVES = (ast.Name, ast.Constant, ast.expr_context, ast.operator)


class Block(NamedTuple):
    """A list of statements, as steps."""

    code: list[ast.stmt]
    live: list[set[str]]
    """After each step."""
    runs: dict[int, range]
    """By their first steps."""


class Rewriter:
    def __init__(
        self,
        code: CodeType,
        vocabulary: Vocabulary,
        gates: object,
        new_site: Callable[[Run], object],
        new_call: Callable[[], object],
    ) -> None:
        obstacles.check_function(code)
        self._own_names = set(code.co_varnames) - set(code.co_cellvars)
        self._vocabulary = vocabulary
        self._flattener = Flattener(vocabulary, self._own_names)
        self._gates, self._new_site, self._new_call = gates, new_site, new_call
        self._sites: list[ast.Constant] = []
        self.constants: dict[str, object] = {}
        """The objects that strings in the new tree stand for."""
        self.notes: dict[int, str] = {}
        """Why lines have no site."""

    def function_body(self, body: list[ast.stmt]) -> list[ast.stmt]:
        """A copy of the old body serves while every site sleeps."""
        declarations: list[Any] = []
        original = [_without_declarations(statement, declarations) for statement in body]
        self._own_names -= {name for each in declarations for name in each.names}
        for statement in original:
            self._mark_calls(statement)
        return declarations + statements(
            _FUNCTION,
            body[0],
            gates=self._constant(self._gates, body[0]),
            original=original,
            rewritten=self._block(original, set()),
        )

    def _mark_calls(self, statement: ast.stmt) -> None:
        """Notes what is known of each callee, before a temporary hides its name."""
        vocabulary = self._vocabulary
        for node in ast.walk(statement):
            if isinstance(node, ast.Call):
                is_foreign = not vocabulary.is_operation(node)
                may_be_followed = is_foreign and vocabulary.may_be_followed(node.func)
                vars(node).update(callee=node.func, may_be_followed=may_be_followed)

    def _block(self, block: list[ast.stmt], live_beyond: set[str]) -> list[ast.stmt]:
        flattened = [self._flattener.steps(statement) for statement in block]
        steps = [step for each in flattened for step in each]
        code = [step.statement for step in steps]
        live = live_after_each(code, live_beyond)
        runs = {run.start: run for run in runs_in(steps)}
        ends = [*itertools.accumulate(map(len, flattened))]

        result: list[ast.stmt] = []
        start, originals = 0, []
        for statement, end in zip(block, ends, strict=True):
            originals.append(statement)
            if any(run.start < end < run.stop for run in runs.values()):
                continue
            if any(place in runs for place in range(start, end)):
                result += self._passage(originals, Block(code, live, runs), range(start, end))
            else:
                result.append(self._outside_runs(statement, live[end - 1]))
            start, originals = end, []
        return result

    def _passage(self, originals: list[ast.stmt], block: Block, places: range) -> list[ast.stmt]:
        """Rewrites statements that share runs. The originals serve while all their sites sleep."""
        code, live, runs = block
        known = len(self._sites)
        result: list[ast.stmt] = []
        done = range(places.start)
        while done.stop < places.stop:
            done = runs.get(done.stop, range(done.stop, done.stop + 1))
            part = code[done.start : done.stop]
            if done.start in runs:
                result += self._run(part, live[done.start : done.stop])
            else:
                result.append(self._outside_runs(part[0], live[done.start]))
            release = _release_temporaries(part, live[done[-1]])
            if isinstance(part[0], ast.If):
                last: Any = result.pop()
                release = [replaced(last, body=release + last.body, orelse=release + last.orelse)]
            result += release
        if isinstance(originals[-1], ast.If):  # Its blocks must not be written out twice.
            return result
        tests = [
            expression("site.is_awake", code[places.start], site=x) for x in self._sites[known:]
        ]
        any_awake = functools.reduce(lambda a, b: expression("a or b", a, a=a, b=b), tests)
        originals = [self._within(statement, set()) for statement in originals]
        return statements(
            _PASSAGE, any_awake, any_awake=any_awake, steps=result, original=originals
        )

    def _run(self, code: list[ast.stmt], live: list[set[str]]) -> list[ast.stmt]:
        """If the whole run declines, each of its statements has a chance of its own."""
        if len(code) == 1:
            return self._site(code, live[-1], code, is_part=False)
        apart = []
        for statement, after in zip(code, live, strict=True):
            is_heavy = weight(statement) >= MIN_WEIGHT
            apart += self._site([statement], after, [statement], True) if is_heavy else [statement]
        return self._site(code, live[-1], apart, is_part=False)

    def _site(
        self, code: list[ast.stmt], live: set[str], original: list[ast.stmt], is_part: bool
    ) -> list[ast.stmt]:
        first, last = code[0], code[-1]
        target = store_of(last)
        if target:
            live = live.union(read_by([ast.Expr(target)]))
        bound = dict.fromkeys(name for statement in code for name in assigned(statement))
        outputs = [name for name in bound if name in live or self._is_shared(name)]
        run = Run(code, [*read_by(code)], outputs, is_part)
        site = self._constant(self._new_site(run), first)
        self._sites.append(site)

        names = [ast.Name(name, ast.Store()) for name in [*outputs, _VALUE]]
        receivers = _placed(ast.Tuple([*names], ast.Store()), first)
        delivery = statements("names = results", first, names=receivers, results=_RESULTS)
        if target:
            store = replaced(last, value=expression("value", last, value=_VALUE))
            delivery += statements(_STORE, last, value=_VALUE, site=site, store=[store])
        delivery += statements("results = value = None", first, results=_RESULTS, value=_VALUE)
        return statements(
            _SITE,
            first,
            site=site,
            results=_RESULTS,
            arguments=[expression("x", first, x=name) for name in run.inputs],
            original=original,
            delivery=delivery,
        )

    def _is_shared(self, name: str) -> bool:
        return name not in self._own_names and not name.startswith(TEMPORARY)

    def _outside_runs(self, statement: ast.stmt, live: set[str]) -> ast.stmt:
        if isinstance(statement, _SCOPES):
            return statement
        if note := obstacles.of_statement(statement, self._vocabulary):
            self.notes.setdefault(statement.lineno, f"not fused: {note}")
        match statement:
            case ast.While(test=test, body=body, orelse=[]) if weight(test) >= MIN_WEIGHT:
                loop = "while True:\n if not test: break\n body"
                statement = statements(loop, test, test=test, body=body)[0]
        rewritten: ast.stmt = self._within(statement, live.union(read_by([statement])))
        return rewritten

    def _within(self, node: Any, live: set[str]) -> Any:
        """Rewrites its blocks, and gates the calls that may lead to more of the user's code."""
        if not isinstance(node, ast.AST) or isinstance(node, _SCOPES + _LEAVES):
            return node
        fields = {}
        for name, field in ast.iter_fields(node):
            if not isinstance(field, list):
                fields[name] = self._within(field, live)
            elif field and isinstance(field[0], ast.stmt):
                fields[name] = self._block(field, live)
            else:
                fields[name] = [self._within(item, live) for item in field]
        if getattr(node, "may_be_followed", False):
            call = self._constant(self._new_call(), node)
            swap = "call.twin_of(callee) if call.is_awake else callee"
            fields["func"] = expression(swap, node, call=call, callee=fields["func"])
        return replaced(node, **fields)

    def _constant(self, value: object, place: ast.AST) -> ast.Constant:
        key = f"\0kiln {id(value)}"
        self.constants[key] = value
        return ast.copy_location(ast.Constant(key), place)


def _without_declarations(node: Any, found: list[ast.stmt]) -> Any:
    """Takes out `global` and `nonlocal`, which must precede both copies of the body."""
    if isinstance(node, ast.Global | ast.Nonlocal):
        found.append(node)
        return ast.copy_location(ast.Pass(), node)
    if isinstance(node, _SCOPES):
        return node
    blocks = {
        name: [_without_declarations(child, found) for child in getattr(node, name)]
        for name in ("body", "orelse", "finalbody", "handlers", "cases")
        if hasattr(node, name)
    }
    return replaced(node, **blocks)


def _release_temporaries(code: list[ast.stmt], live: set[str]) -> list[ast.stmt]:
    """Clears the dead temporaries, whose arrays the original code would have freed by now."""
    names = {name for statement in code for name in [*read_by([statement]), *assigned(statement)]}
    dead = sorted(name for name in names - live if name.startswith(TEMPORARY))
    return [statements("x = None", code[-1], x=name)[0] for name in dead]


def _placed(tree: ast.expr, place: ast.AST) -> ast.expr:
    return ast.fix_missing_locations(ast.copy_location(tree, place))
