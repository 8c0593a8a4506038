"""The statistics of random numbers. The C++ tests hold the stream itself, on every target."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kiln

COUNT = 1 << 20


def is_even(cells, count):
    """Whether Pearson's statistic is within 5 sigma, on either side."""
    seen = np.bincount(cells.astype(np.int64).ravel(), minlength=count)
    statistic = ((seen - seen.mean()) ** 2).sum() / seen.mean()
    return abs(statistic - (count - 1)) < 5 * math.sqrt(2 * (count - 1))


def draw(function, dtype, seed=1):
    return kiln.compile(f"{function}(seed, {COUNT}, {dtype})")(seed).astype(np.float64)


def test_the_check_of_evenness_can_fail():
    assert not is_even(np.arange(COUNT) % 256, 256)
    assert not is_even(draw("random_uniform", "f32") ** 1.02 * 256, 256)


def test_each_byte_is_even_alone_and_beside_the_next():
    bytes_ = (
        kiln.compile(f"random_bits(seed, {COUNT})")(3).view(np.uint8).reshape(-1, 4).astype(int)
    )
    for column in bytes_.T:
        assert is_even(column, 256)
        assert is_even(column[::2] * 256 + column[1::2], 65536)


@pytest.mark.parametrize("dtype", ["f32", "f64", "f16", "bf16"])
def test_uniform_numbers_fill_the_half_open_interval(dtype):
    u = draw("random_uniform", dtype)
    assert 0 <= u.min() <= u.max() < 1
    assert is_even(u * 256, 256)
    assert is_even((u[::2] * 16).astype(int) * 16 + u[1::2] * 16 // 1, 256)


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_normal_numbers_have_their_distribution_and_are_independent(dtype):
    z = draw("random_normal", dtype)
    ranks = np.vectorize(math.erfc)(z / math.sqrt(2)) / 2
    assert is_even(ranks * 1000, 1000)
    assert is_even(ranks[::2] * 32 // 1 * 32 + ranks[1::2] * 32 // 1, 1024)
    tail = COUNT * math.erfc(3.5 / math.sqrt(2))
    assert abs((abs(z) > 3.5).sum() - tail) < 5 * math.sqrt(tail)
    lags = np.fft.irfft(abs(np.fft.rfft(z)) ** 2)
    assert abs(lags[1:]).max() < 6.5 * lags[0] / math.sqrt(COUNT)


def test_neighbouring_seeds_and_the_two_distributions_are_unrelated():
    first = draw("random_uniform", "f32")
    others = [draw("random_uniform", "f32", seed) for seed in (2, 1 + 2**32)]
    for other in [*others, abs(draw("random_normal", "f32"))]:
        assert abs(np.corrcoef(first, other)[0, 1]) < 5 / math.sqrt(COUNT)


def test_a_seed_is_taken_modulo_2_to_the_64_and_compiles_nothing(compiles):
    kernel = kiln.jit(lambda seed: kiln.random_bits(seed, (3, 5), np.uint64))
    with compiles(1):
        assert_array_equal(kernel(-1), kernel(2**64 - 1))
        assert not (kernel(1) == kernel(2)).any()
    assert_array_equal(kernel(-1), kernel(np.int8(-1)))


@pytest.mark.parametrize("shape", [(64, 768), (63, 767), (10,)])
def test_dropout_stores_no_mask_and_its_gradient_has_the_same_one(shape):
    text = "y = where(random_uniform(seed, x.shape) >= 0.25, x * 2, 0); y, grad(y, x)"
    kernel, x = kiln.compile(text), np.ones(shape, np.float32)
    assert_array_equal(*kernel(7, x))
    assert "temporary" not in kernel.dump("plan", 7, x)


def test_misuse_is_named(refused):
    with refused(TypeError, "'seed'", "0.5"):
        kiln.compile("random_bits(0.5, 3)")()
    with refused(TypeError, "rank 0"):
        kiln.compile("random_bits(s, 3)")(np.arange(3))
    with refused(TypeError, "a float type"):
        kiln.compile("random_normal(1, 3, i32)")()
    with refused(TypeError, "an integer type"):
        kiln.compile("random_bits(1, 3, f32)")()
