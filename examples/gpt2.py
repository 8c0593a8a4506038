"""Greedy text generation with GPT-2. NumPy does the matrix products, and kiln all the rest.

Needs `pip install huggingface_hub safetensors tokenizers`.
"""

import argparse
import functools
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import kiln

FILES = ["config.json", "model.safetensors", "tokenizer.json"]

# What lies between the matrix products is plain NumPy code, so that it can run either way.
Array = Any


def layer_norm(x: Array, weight: Array, bias: Array, eps: float) -> Array:
    centred = x - x.mean(axis=-1, keepdims=True)
    scale = 1 / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + eps)
    return centred * scale * weight + bias


def embed(
    tokens: Array, table: Array, places: Array, weight: Array, bias: Array, eps: float
) -> tuple[Array, Array]:
    x = table[tokens] + places
    return x, layer_norm(x, weight, bias, eps)


def add_and_norm(
    x: Array, update: Array, update_bias: Array, weight: Array, bias: Array, eps: float
) -> tuple[Array, Array]:
    x = x + (update + update_bias)
    return x, layer_norm(x, weight, bias, eps)


def split_in_three(x: Array, bias: Array) -> tuple[Array, Array, Array]:
    x, width = x + bias, len(bias) // 3
    return x[:, :width], x[:, width : 2 * width], x[:, 2 * width :]


def causal_softmax(scores: Array, queries: Array, keys: Array, scale: float) -> Array:
    x = np.where(keys <= queries[:, None], scores * scale, -np.inf)
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e * (1 / e.sum(axis=-1, keepdims=True))


def bias_gelu(x: Array, bias: Array) -> Array:
    x = x + bias
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def most_likely(logits: Array) -> Array:
    return logits.argmax()


def with_numpy(function: Callable[..., Any], dynamic: object) -> Callable[..., Any]:
    """Runs a function as it stands, with the `out` that a kernel has."""

    def call(*arguments: Any, out: tuple[np.ndarray, ...] = ()) -> Any:
        results = function(*arguments)
        if out:
            for destination, result in zip(out, results, strict=True):
                destination[...] = result
        return results

    return call


class Gpt2:
    def __init__(self, folder: Path, weights: dict[str, np.ndarray], build: Any) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        self.weights = weights
        self.positions = np.arange(self.config["n_positions"], dtype=np.int32)
        shape = (self.config["n_layer"], len(self.positions), self.config["n_embd"])
        self.keys, self.values = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        self.product_seconds = 0.0

        # With these axes dynamic, the kernels compiled for the prompt serve every later token.
        new, seen = {0: "new"}, {0: "seen"}
        self.embed = build(embed, dynamic={"tokens": new, "places": new})
        self.add_and_norm = build(add_and_norm, dynamic={"x": new, "update": new})
        self.split_in_three = build(split_in_three, dynamic={"x": new})
        self.causal_softmax = build(
            causal_softmax, dynamic={"scores": {1: "new", 2: "seen"}, "queries": new, "keys": seen}
        )
        self.bias_gelu = build(bias_gelu, dynamic={"x": new})
        self.most_likely = build(most_likely, dynamic={})

    def product(self, a: np.ndarray, b: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        start = time.perf_counter()
        result: np.ndarray = np.matmul(a, b, out=out)
        self.product_seconds += time.perf_counter() - start
        return result

    def linear(self, x: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The product, and the bias that the next kernel is to add."""
        return self.product(x, self.weights[f"{name}.weight"]), self.weights[f"{name}.bias"]

    def norm(self, name: str) -> tuple[np.ndarray, np.ndarray, float]:
        eps = self.config["layer_norm_epsilon"]
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"], eps

    def heads(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(len(x), self.config["n_head"], -1).transpose(1, 0, 2)

    def attend(self, h: np.ndarray, layer: int, start: int) -> np.ndarray:
        end = start + len(h)
        queries, keys, values = np.empty_like(h), self.keys[layer, :end], self.values[layer, :end]
        projected = self.linear(h, f"h.{layer}.attn.c_attn")
        self.split_in_three(*projected, out=(queries, keys[start:], values[start:]))
        scores = self.product(self.heads(queries), self.heads(keys).mT)
        scale = (self.config["n_embd"] / self.config["n_head"]) ** -0.5
        shares = self.causal_softmax(scores, self.positions[start:end], self.positions[:end], scale)
        mixed = np.empty_like(h)
        self.product(shares, self.heads(values), out=self.heads(mixed))
        return mixed

    def next_token(self, tokens: list[int], start: int) -> int:
        """Reads `tokens`, which follow the `start` that are in the cache already."""
        table, layers = self.weights["wte.weight"], self.config["n_layer"]
        places = self.weights["wpe.weight"][start : start + len(tokens)]
        x, h = self.embed(np.array(tokens), table, places, *self.norm("h.0.ln_1"))
        for layer in range(layers):
            update = self.linear(self.attend(h, layer, start), f"h.{layer}.attn.c_proj")
            x, h = self.add_and_norm(x, *update, *self.norm(f"h.{layer}.ln_2"))
            h = self.bias_gelu(*self.linear(h, f"h.{layer}.mlp.c_fc"))
            update = self.linear(h, f"h.{layer}.mlp.c_proj")
            following = f"h.{layer + 1}.ln_1" if layer + 1 < layers else "ln_f"
            x, h = self.add_and_norm(x, *update, *self.norm(following))
        return int(self.most_likely(self.product(table, h[-1])))

    def generate(self, prompt: list[int], count: int) -> list[int]:
        tokens, start = list(prompt), 0
        for _ in range(count):
            token = self.next_token(tokens[start:], start)
            start = len(tokens)
            tokens.append(token)
            if token == self.config["eos_token_id"]:
                break
        return tokens

    def time_outside_products(self, run: Callable[[], object]) -> float:
        self.product_seconds, start = 0.0, time.perf_counter()
        run()
        return time.perf_counter() - start - self.product_seconds


def compare(models: dict[str, Gpt2], tokens: list[int], prompt_length: int) -> None:
    def decode(model: Gpt2) -> None:
        for at in range(prompt_length, len(tokens)):
            model.next_token([tokens[at]], at)

    print("\nMilliseconds outside matrix products, the best of 3:")
    print(f"{'':8}{f'a prompt of {len(tokens)} tokens':>26}{'each new token':>18}")
    for name, model in models.items():
        runs = functools.partial(model.next_token, tokens, 0), functools.partial(decode, model)
        reading, writing = (min(map(model.time_outside_products, [run] * 3)) for run in runs)
        print(f"{name:8}{reading * 1e3:26.2f}{writing * 1e3 / (len(tokens) - prompt_length):18.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The kiln was still warm when")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="on the Hub, or a folder")
    parser.add_argument("--tokens", type=int, default=40, help="how many to generate")
    parser.add_argument("--time", action="store_true", help="compare kiln's time with NumPy's")
    arguments = parser.parse_args()

    folder = Path(arguments.model)
    if not folder.is_dir():
        folder = Path(snapshot_download(arguments.model, allow_patterns=FILES))
    if missing := [name for name in FILES if not (folder / name).exists()]:
        parser.error(f"{folder} has no {', '.join(missing)}")
    weights = {
        name.removeprefix("transformer."): weight.astype(np.float32, copy=False)
        for name, weight in load_file(folder / "model.safetensors").items()
    }
    # Between products, the cores are busy with the spinning threads of NumPy's BLAS.
    model = Gpt2(folder, weights, functools.partial(kiln.jit, threads=1))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    prompt = tokenizer.encode(arguments.prompt).ids
    if not 0 < len(prompt) < len(prompt) + arguments.tokens <= len(model.positions):
        parser.error(f"it takes a prompt and new tokens, at most {len(model.positions)} together")

    tokens = model.generate(prompt, arguments.tokens)
    print(tokenizer.decode(tokens))
    print(f"({kiln.cache_statistics().compiles} kernels compiled)", file=sys.stderr)
    if arguments.time:
        compare({"kiln": model, "NumPy": Gpt2(folder, weights, with_numpy)}, tokens, len(prompt))


if __name__ == "__main__":
    main()
