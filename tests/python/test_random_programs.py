"""All features at once: random programs on any layout, with dynamic axes, `out=` over an input and
gradients. KILN_TEST_PROGRAMS sets how many are run, and KILN_TEST_SEED the seed of the first."""

import math
import os
import re

import numpy as np
import pytest
from fuse_harness import function_of, was_fused
from language_in_numpy import NAMES
from random_programs import GROUPS, Program

import kiln
from kiln._fuse.lower import costs


def for_each_program(usual_count, check):
    """What `check` gives for each program but those that the cuda target refuses."""
    first = int(os.environ.get("KILN_TEST_SEED", 1))
    outcomes = []
    for seed in range(first, first + int(os.environ.get("KILN_TEST_PROGRAMS", usual_count))):
        program = Program(seed)
        try:
            outcomes.append(check(program))
        except Exception as error:
            if "the cuda target cannot run" not in str(error):
                raise AssertionError(
                    "\n".join([f"KILN_TEST_SEED={seed}", *program.statements])
                ) from error
    return outcomes


def laid_out(program):
    """New copies of the inputs, each in one of several layouts."""
    layouts = [
        np.array,
        np.array,
        lambda x: np.array(x, order="F"),
        lambda x: np.repeat(x, 2, -1)[..., ::2],
        lambda x: x[::-1].copy()[::-1],
    ]
    return {name: program.pick(layouts)(x) for name, x in program.inputs.items()}


def compiled(program, text, target):
    """Half of the time an axis of the inputs is dynamic, unless a statement needs a fixed one."""
    fixed = kiln.compile(text, target=target)
    inputs = {name: program.inputs[name] for name in fixed.inputs}
    axis = int(program.random.integers(program.inputs["x0"].ndim))
    marks = {name: {axis: "n"} for name, x in inputs.items() if x.shape[axis] > 1}
    kernel = kiln.compile(text, target=target, dynamic=marks)
    try:
        kernel.dump("graph", **inputs)
    except ValueError:
        return fixed
    return program.pick([kernel, fixed])


def assert_close(got, variable):
    assert (got.shape, np.iscomplexobj(got)) == (
        variable.value.shape,
        variable.value.dtype.kind == "c",
    )
    assert np.abs(got - variable.value).max() <= variable.tolerance


def check_values(program, target):
    names = [program.result, program.pick(list(program.variables))]
    kernel = compiled(program, program.text_of(*names) + ", ".join(names), target)
    inputs = {name: x for name, x in laid_out(program).items() if name in kernel.inputs}
    results = kernel(**inputs)
    for got, name in zip(results, names, strict=True):
        assert_close(got, program.variables[name])

    spare = list(inputs.values())
    out = []
    for got in results:
        fits = [at for at, x in enumerate(spare) if (x.shape, x.dtype) == (got.shape, got.dtype)]
        out.append(spare.pop(fits[0]) if fits else np.empty_like(got))
    for got, name in zip(kernel(**inputs, out=tuple(out)), names, strict=True):
        assert_close(got, program.variables[name])
    return kernel.dump("graph", **inputs)


def check_gradient(program, target):
    """Against differences along a random direction, unless they show a kink."""
    text = program.text_of(program.result)
    if program.is_single or "stop_gradient" in text or "x0" not in text:
        return ""
    loss = "sum(sin(real({0})) - 0.5 * imag({0}))"
    kernel = compiled(program, text + f"grad({loss.format(program.result)}, x0)", target)
    inputs = {name: x for name, x in laid_out(program).items() if name in kernel.inputs}
    gradient = kernel(**inputs)

    x = program.inputs["x0"]
    direction = program.random.normal(size=(*x.shape, 2)) @ [1, 1j if np.iscomplexobj(x) else 0]
    step = 1e-7
    before, at, after = (
        eval(loss.format("y"), dict(NAMES), {"y": program.evaluate(x0=x + turn * step * direction)})
        for turn in (-1, 0, 1)
    )
    tolerance = 1e-4 * (1 + np.linalg.norm(gradient))
    if not abs(after - 2 * at + before) / step > tolerance:
        assert abs(np.vdot(gradient, direction).real - (after - before) / (2 * step)) < tolerance
    return kernel.dump("graph", **inputs)


def check_fuse(program):
    body = program.text_of(program.result) + f"return {program.result}"
    function = kiln.fuse(function_of(", ".join(program.inputs), body, **NAMES))
    for _ in range(3):
        assert_close(function(**laid_out(program)), program.variables[program.result])
    return function.explain()


@pytest.fixture(params=["avx512", "avx2", "llvm", "fallback", "cuda"])
def any_target(request):
    if request.param not in kiln.targets() + ["cuda"] * ("KILN_STANDIN_FILE" in os.environ):
        pytest.skip(f"this process cannot run {request.param}")
    return request.param


@pytest.mark.parametrize("check", [check_values, check_gradient])
def test_text_agrees_with_numpy(check, any_target):
    count = 8 if any_target in ("llvm", "cuda") else 150
    graphs = for_each_program(count, lambda program: check(program, any_target))
    assert any_target in ("llvm", "cuda") or any("n0" in graph for graph in graphs)


def test_fuse_agrees_with_numpy(monkeypatch):
    # These arrays are too small for a kernel to pay.
    monkeypatch.setattr(costs, "is_worth_compiling", lambda *_: True)
    monkeypatch.setattr(costs, "of_kernel", lambda *_: -math.inf)
    explanations = for_each_program(100, check_fuse)
    assert sum(map(was_fused, explanations)) >= len(explanations) // 4


def test_the_programs_use_every_function():
    used = {word for forms, _ in GROUPS for form in forms for word in re.findall(r"\w+", form)}
    assert set(kiln._native.function_names()) - used == {"grad"}
