"""A call of a kernel as one step of PyTorch's autograd, in either mode and under `vmap`.

A derivative is a kernel too, and is called in the same way, so it can be differentiated again.
"""

from collections.abc import Sequence
from typing import Any

import torch

from .._errors import KilnTypeError
from . import operation
from .derivatives import Places, Pure


def apply(pure: Pure, values: Sequence[Any]) -> Any:
    transforms = torch._C._functorch.get_interpreter_stack() or ()
    if any(each.key() == torch._C._functorch.TransformType.Functionalize for each in transforms):
        raise KilnTypeError("functionalize cannot see into a kernel: call the kernel outside it")
    return _Step.apply(pure, *values)


def _present(values: Sequence[Any]) -> Places:
    return tuple(at for at, value in enumerate(values) if value is not None)


def _spread(values: Sequence[Any], places: Places, count: int) -> list[Any]:
    found = dict(zip(places, values, strict=True))
    return [found.get(at) for at in range(count)]


def _inputs(context: Any) -> list[Any]:
    tensors = iter(context.saved_tensors)
    return [next(tensors) if value is None else value for value in context.others]


class _Step(torch.autograd.Function):  # type: ignore[misc]
    """It saves only the inputs, from which a derivative computes again whatever it needs."""

    @staticmethod
    def forward(pure: Pure, *values: Any) -> Any:
        return operation.call(pure, values) if operation.is_traced(values) else pure.run(*values)

    @staticmethod
    def setup_context(context: Any, inputs: Sequence[Any], output: Any) -> None:
        context.pure, *values = inputs
        tensors = [value for value in values if isinstance(value, torch.Tensor)]
        context.save_for_backward(*tensors)
        context.save_for_forward(*tensors)
        context.others = [None if isinstance(value, torch.Tensor) else value for value in values]
        results = output if isinstance(output, tuple) else (output,)
        context.smooth = [y.is_floating_point() or y.is_complex() for y in results]
        context.set_materialize_grads(False)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        needs, given = context.needs_input_grad[1:], _present(gradients)
        if not given:
            return (None,) * (1 + len(needs))
        wanted = tuple(at for at, is_needed in enumerate(needs) if is_needed)
        seeds = [gradients[at].resolve_conj().resolve_neg() for at in given]
        found = apply(context.pure.backward(wanted, given), [*_inputs(context), *seeds])
        return None, *_spread(found, wanted, len(needs))

    @staticmethod
    def jvp(context: Any, _: None, *tangents: Any) -> Any:
        given = _present(tangents)
        wanted = tuple(at for at, is_smooth in enumerate(context.smooth) if is_smooth)
        seeds = [tangents[at].resolve_conj().resolve_neg() for at in given]
        pure = context.pure.forward(given, wanted)
        found = apply(pure, [*_inputs(context), *seeds]) if wanted else ()
        return tuple(_spread(found, wanted, len(context.smooth)))

    @staticmethod
    def vmap(batch: Any, axes: Sequence[int | None], pure: Pure, *values: Any) -> Any:
        if batch.batch_size == 0:
            raise KilnTypeError("vmap cannot map a kernel over an empty batch")
        columns = [
            [value] * batch.batch_size if axis is None else value.unbind(axis)
            for value, axis in zip(values, axes[1:], strict=True)
        ]
        results = [apply(pure, row) for row in zip(*columns, strict=True)]
        if isinstance(results[0], tuple):
            return tuple(map(torch.stack, zip(*results, strict=True))), 0
        return torch.stack(results), 0
