"""A masked softmax, three ways: as text, as a traced function, and in one line."""

import numpy as np

import kiln

scores = np.random.default_rng(0).normal(size=(12, 128, 128)).astype(np.float32)
mask = np.triu(np.full((128, 128), -np.inf, np.float32), k=1)

from_text = kiln.compile("softmax(scores * 0.125 + mask)")


@kiln.jit
def traced(scores: kiln.Expr, mask: kiln.Expr, scale: float = 0.125) -> kiln.Expr:
    x = scores * scale + mask
    e = kiln.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


e = np.exp(scores * 0.125 + mask)
expected = e / e.sum(axis=-1, keepdims=True)
for result in (
    from_text(scores, mask),
    traced(scores, mask),
    kiln.evaluate("softmax(scores * 0.125 + mask)"),
):
    np.testing.assert_allclose(result, expected, rtol=1e-5)

print(f"All three agree with NumPy, on {from_text.target}. The first runs as:")
print(from_text.dump("plan", scores, mask))
