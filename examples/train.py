"""Teaches a small network to tell three spirals apart, with `grad` and an in-place Adam kernel.

NumPy does the matrix products. All that lies between them, forwards and backwards, is kiln's.
"""

import sys

import numpy as np

import kiln
from kiln import Expr

CLASSES, POINTS, HIDDEN, STEPS = 3, 600, 64, 400


@kiln.jit
def activate(z: Expr, bias: Expr) -> Expr:
    return kiln.gelu(z + bias)


@kiln.jit
def activate_backward(z: Expr, bias: Expr, d_hidden: Expr) -> tuple[Expr, Expr]:
    hidden = activate(z, bias)
    return kiln.grad(hidden, z, d_hidden), kiln.grad(hidden, bias, d_hidden)


@kiln.jit
def cross_entropy(z: Expr, bias: Expr, labels: Expr) -> tuple[Expr, Expr, Expr, Expr]:
    """The loss and the accuracy, fused with the loss's gradients."""
    logits = z + bias
    loss = -kiln.take_along_axis(kiln.log_softmax(logits), labels[:, None], axis=1).mean()
    accuracy = (logits.argmax(axis=1) == labels).mean()
    return loss, accuracy, kiln.grad(loss, z), kiln.grad(loss, bias)


# `step` is a plain number, so its new value on each call recompiles nothing.
adam = kiln.compile("""
    m1 = 0.9 * m + 0.1 * gradient
    v1 = 0.999 * v + 0.001 * gradient * gradient
    change = (m1 / (1 - 0.9 ** step)) / (sqrt(v1 / (1 - 0.999 ** step)) + 1e-8)
    p - 0.02 * change, m1, v1
""")


class Parameter:
    def __init__(self, value: np.ndarray) -> None:
        self.value = value.astype(np.float32)
        self.m, self.v = np.zeros_like(self.value), np.zeros_like(self.value)

    def update(self, gradient: np.ndarray, step: int) -> None:
        p, m, v = self.value, self.m, self.v
        adam(p=p, m=m, v=v, gradient=gradient, step=step, out=(p, m, v))


def spirals(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    labels = np.arange(POINTS) % CLASSES
    radius = random.uniform(0.1, 1, POINTS)
    angle = 2 * np.pi * labels / CLASSES + 5 * radius + random.normal(0, 0.15, POINTS)
    points = radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    return points.astype(np.float32), labels


def train() -> float:
    random = np.random.default_rng(0)
    x, labels = spirals(random)
    w1, b1 = Parameter(random.normal(0, 1, (2, HIDDEN))), Parameter(np.zeros(HIDDEN))
    w2, b2 = Parameter(random.normal(0, 0.1, (HIDDEN, CLASSES))), Parameter(np.zeros(CLASSES))
    for step in range(1, STEPS + 1):
        z = x @ w1.value
        hidden = activate(z, b1.value)
        loss, accuracy, d_logits, d_b2 = cross_entropy(hidden @ w2.value, b2.value, labels)
        d_z, d_b1 = activate_backward(z, b1.value, d_logits @ w2.value.T)
        w1.update(x.T @ d_z, step)
        b1.update(d_b1, step)
        w2.update(hidden.T @ d_logits, step)
        b2.update(d_b2, step)
        if step == 1 or step % 100 == 0:
            print(f"step {step:3}: loss {loss:.4f}, accuracy {accuracy:.1%}")
    return float(accuracy)


if __name__ == "__main__" and train() < 0.98:
    sys.exit("the network did not learn")
