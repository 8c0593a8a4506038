"""Makes, calls, copies, pickles, evicts and drops kernels in random order, with NumPy as the model.

All kernels take the same few signatures, so one that gets another's code gives a wrong number.
"""

import copy
import functools
import gc
import multiprocessing
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest

import kiln


def formula(x, s=2, *, a, b, form):
    y = x * a + s * b
    return {"map": y, "sum": y.sum(1), "both": (y, y.max(0))}[form]


def text_of(a, b, form):
    results = {"map": "y", "sum": "sum(y, 1)", "both": "y, max(y, 0)"}[form]
    return f"y = x * {a} + s * {b}; {results}"


class Walk:
    def __init__(self, seed):
        self.random, self.kernels, self.made = random.Random(seed), [], 0

    def make(self):
        choose = self.random.choice
        self.made += 1
        fixed = {"a": self.made, "b": choose(range(5)), "form": choose(["map", "sum", "both"])}
        model = functools.partial(formula, **fixed)
        targets = [t for t in kiln.targets() if t != "llvm" or self.random.random() < 0.05]
        options = {"target": choose(targets), "threads": choose([1, 2])}
        dynamic = choose([None, {"x": {0: "n"}}])
        way = choose(["text", "text", "evaluate", "partial", "closure", "inlined"])
        if way == "text":
            kernel = kiln.compile(text_of(**fixed), dynamic=dynamic, **options)
        elif way == "evaluate":
            kernel = functools.partial(kiln.evaluate, text_of(**fixed), **options)
        elif way == "partial":
            kernel = kiln.jit(model, dynamic=dynamic, **options)
        else:
            inner = kiln.jit(model) if way == "inlined" else model
            kernel = kiln.jit(dynamic=dynamic, **options)(lambda x, s=2: inner(x, s))
        self.kernels = [*self.kernels[-7:], (kernel, model, way)]

    def call(self, kernel, model, way):
        choose = self.random.choice
        shape, dtype, order = (choose([2, 3]), 19), choose(["f8", "i8"]), choose("CCF")
        x = np.random.default_rng(self.random.getrandbits(32)).integers(0, 99, shape)
        inputs = {"x": x.astype(dtype, order), "s": choose(range(9))}
        if way not in ("text", "evaluate") and choose([False, True]):
            del inputs["s"]
        expected = model(**inputs)
        is_tuple = isinstance(expected, tuple)
        out = None
        if choose([False, True]):
            out = tuple(map(np.empty_like, expected)) if is_tuple else np.empty_like(expected)
        results = kernel(**inputs, out=out)
        assert isinstance(results, tuple) == is_tuple
        pairs = zip(results, expected, strict=True) if is_tuple else [(results, expected)]
        for result, wanted in pairs:
            np.testing.assert_array_equal(result, wanted, strict=True)

    def call_on_another_thread(self, *entry):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(self.call, *entry).result()

    def call_wrongly(self, kernel, model, way):
        with pytest.raises(kiln.Error):
            kernel(x=np.ones((2, 19)), s=np.ones(5))

    def dump(self, kernel, model, way):
        if way != "evaluate":
            assert "stage" in kernel.dump("plan", np.ones((2, 19)), 1)

    def duplicate(self, kernel, model, way):
        module = pickle if way in ("text", "partial") else cloudpickle
        ways = [copy.copy, copy.deepcopy, lambda kernel: pickle.loads(module.dumps(kernel))]
        self.kernels.append((self.random.choice(ways)(kernel), model, way))

    def drop(self, *entry):
        self.kernels.remove(entry)
        gc.collect(0)

    def evict(self, *entry):
        kiln.set_cache_budget(self.random.choice([0, 20_000, 2**26, 2**26]))

    def step(self):
        if not self.kernels or self.random.random() < 0.15:
            return self.make()
        others = [self.call_on_another_thread, self.call_wrongly, self.dump, self.duplicate]
        action = self.random.choice([*[self.call] * 6, *others, self.drop, self.evict])
        action(*self.random.choice(self.kernels))
        statistics = kiln.cache_statistics()
        assert statistics.bytes <= statistics.budget_bytes


def walk(seed):
    state = Walk(seed)
    for _ in range(300):
        state.step()


def test_random_walks(python):
    assert python(__file__) == "done\n"


if __name__ == "__main__":
    # Each in a process where kiln has done nothing yet, since some faults show only early on.
    for seed in range(16):
        child = multiprocessing.get_context("fork").Process(target=walk, args=[seed])
        child.start()
        child.join()
        assert child.exitcode == 0, f"seed {seed}"
    print("done")
