"""Text generation with GPT-2, wholly in kiln.

Needs `pip install huggingface_hub safetensors "tokenizers>=1"`, and `torch` for `--time`.
"""

import argparse
import functools
import json
import sys
import timeit
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import kiln

FILES = ["config.json", "model.safetensors", "tokenizer.json"]

EMBED = "table[tokens] + places"
PROJECT = "(layer_norm(x, eps=eps) * gain + shift) @ w + b"
ATTEND = """
    i = arange(q.shape[1]) + (k.shape[1] - q.shape[1])
    scores = q @ swapaxes(k, 1, 2) * q.shape[2] ** -0.5
    softmax(where(arange(k.shape[1]) <= i[:, None], scores, -inf)) @ v"""
EXPAND = f"gelu_tanh({PROJECT})"
ADD = "x + (h @ w + b)"
LOGITS = "logits = table @ (layer_norm(x, eps=eps) * gain + shift)"
# Of the best `k` tokens, the fewest that hold `top_p` of their probability take part in the draw.
DRAW = """
    p = softmax(topk(logits, {k}) / temperature)
    total = cumsum(where(cumsum(p) - p < top_p, p, 0))
    argtopk(logits, {k})[sum(total < random_uniform(seed, ()) * total[-1])]"""


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_k: int
    top_p: float
    seed: int


class Kernels:
    """For any number of new tokens, or else for just one, whose products take other loops."""

    def __init__(self, many: bool) -> None:
        def build(text: str, *names: str, axis: int = 0, **more: dict[int, str]) -> kiln.Kernel:
            return kiln.compile(text, dynamic={n: {axis: "new"} for n in names if many} | more)

        self.embed = build(EMBED, "tokens", "places")
        self.project = build(PROJECT, "x")
        self.attend = build(ATTEND, "q", axis=1, k={1: "seen"}, v={1: "seen"})
        self.expand = build(EXPAND, "x")
        self.add = build(ADD, "x", "h")


class Gpt2:
    """Without `sampling`, it always takes the likeliest token."""

    def __init__(
        self,
        config: dict[str, Any],
        weights: dict[str, np.ndarray],
        sampling: Sampling | None = None,
    ) -> None:
        self.config, self.weights, self.sampling = config, weights, sampling
        self.one, self.many = Kernels(many=False), Kernels(many=True)
        choice = DRAW.format(k=sampling.top_k) if sampling else "argmax(logits)"
        self.choose = kiln.compile(f"{LOGITS}\n{choice}")
        # For each layer and position: the queries, keys and values.
        shape = (config["n_layer"], config["n_positions"], 3 * config["n_embd"])
        self.cache = np.zeros(shape, np.float32)

    def linear(self, name: str) -> dict[str, Any]:
        return {"w": self.weights[f"{name}.weight"], "b": self.weights[f"{name}.bias"]}

    def norm(self, name: str) -> dict[str, Any]:
        gain, shift = self.linear(name).values()
        return {"gain": gain, "shift": shift, "eps": self.config["layer_norm_epsilon"]}

    def heads(self, x: np.ndarray) -> np.ndarray:
        depth = self.config["n_embd"] // self.config["n_head"]
        return x.reshape(len(x), -1, depth).swapaxes(0, 1)

    def draw(self, position: int) -> dict[str, Any]:
        if self.sampling is None:
            return {}
        seed = self.sampling.seed * self.config["n_positions"] + position
        return {
            "temperature": self.sampling.temperature,
            "top_p": self.sampling.top_p,
            "seed": seed,
        }

    def next_token(self, tokens: list[int], start: int) -> int:
        """Reads `tokens`, which follow the `start` that are in the cache already."""
        kernels, end = self.one if len(tokens) == 1 else self.many, start + len(tokens)
        table, places = self.weights["wte.weight"], self.weights["wpe.weight"][start:end]
        x = kernels.embed(table=table, tokens=np.array(tokens), places=places)
        mixed, count = np.empty_like(x), self.config["n_head"]
        for layer, cache in enumerate(self.cache):
            norm, linear = self.norm(f"h.{layer}.ln_1"), self.linear(f"h.{layer}.attn.c_attn")
            kernels.project(x=x, **norm, **linear, out=cache[start:end])
            seen = self.heads(cache[:end])
            q, k, v = seen[:count, start:], seen[count:-count], seen[-count:]
            kernels.attend(q=q, k=k, v=v, out=self.heads(mixed))
            kernels.add(x=x, h=mixed, **self.linear(f"h.{layer}.attn.c_proj"), out=x)
            norm, linear = self.norm(f"h.{layer}.ln_2"), self.linear(f"h.{layer}.mlp.c_fc")
            h = kernels.expand(x=x, **norm, **linear)
            kernels.add(x=x, h=h, **self.linear(f"h.{layer}.mlp.c_proj"), out=x)
        return int(self.choose(table=table, x=x[-1], **self.norm("ln_f"), **self.draw(end)))

    def generate(self, prompt: list[int], count: int) -> list[int]:
        tokens, start = list(prompt), 0
        for _ in range(count):
            token = self.next_token(tokens[start:], start)
            start = len(tokens)
            tokens.append(token)
            if token == self.config["eos_token_id"]:
                break
        return tokens


class TorchGpt2(Gpt2):
    """The same steps in PyTorch, for comparison."""

    def __init__(self, config: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
        import torch

        super().__init__(config, weights)
        self.tensors = {name: torch.from_numpy(weight) for name, weight in weights.items()}

    def next_token(self, tokens: list[int], start: int) -> int:
        import torch
        from torch.nn import functional

        def norm(x: Any, name: str) -> Any:
            gain, shift = self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]
            return functional.layer_norm(x, gain.shape, gain, shift, eps)

        def linear(x: Any, name: str, out: Any = None) -> Any:
            w, b = self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]
            return torch.addmm(b, x, w, out=out)

        end, eps = start + len(tokens), self.config["layer_norm_epsilon"]
        x = self.tensors["wte.weight"][tokens] + self.tensors["wpe.weight"][start:end]
        for layer, cache in enumerate(torch.from_numpy(self.cache)):
            linear(norm(x, f"h.{layer}.ln_1"), f"h.{layer}.attn.c_attn", cache[start:end])
            q, k, v = cache[:end].view(1, end, 3, self.config["n_head"], -1).permute(2, 0, 3, 1, 4)
            h = functional.scaled_dot_product_attention(q[:, :, start:], k, v, is_causal=start == 0)
            x += linear(h[0].transpose(0, 1).flatten(1), f"h.{layer}.attn.c_proj")
            h = linear(norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp.c_fc")
            x += linear(functional.gelu(h, approximate="tanh"), f"h.{layer}.mlp.c_proj")
        return int((self.tensors["wte.weight"] @ norm(x[-1], "ln_f")).argmax())


def compare(models: dict[str, Gpt2], tokens: list[int], prompt_length: int) -> None:
    def write(model: Gpt2) -> list[int]:
        return [model.next_token([tokens[at]], at) for at in range(prompt_length, len(tokens))]

    def best(function: Any, *arguments: Any) -> float:
        call = functools.partial(function, *arguments)
        return 1e3 * min(timeit.repeat(call, number=1, repeat=3))

    print(f"\nMilliseconds, the best of 3:\n{'':8}", end="")
    print(f"{f'{prompt_length} tokens':>14}{f'{len(tokens)} tokens':>14}{'each new one':>14}")
    choices = []
    for name, model in models.items():
        short, long = (best(model.next_token, tokens[:end], 0) for end in (prompt_length, None))
        each = best(write, model) / (len(tokens) - prompt_length)
        print(f"{name:8}{short:14.1f}{long:14.1f}{each:14.1f}")
        choices.append(write(model))
    print(f"They agree on {np.equal(choices[0], choices[1]).sum()} of {len(choices[0])} tokens.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The kiln was still warm when")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="on the Hub, or a folder")
    parser.add_argument("--tokens", type=int, default=40, help="how many to generate")
    parser.add_argument(
        "--temperature", type=float, default=0.8, help="0 takes the likeliest token"
    )
    parser.add_argument("--top-k", type=int, default=40, help="how many tokens may be drawn")
    parser.add_argument("--top-p", type=float, default=0.95, help="their share of the probability")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--time", action="store_true", help="compare kiln's time with PyTorch's")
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
    config = json.loads((folder / "config.json").read_text())
    sampling = Sampling(arguments.temperature, arguments.top_k, arguments.top_p, arguments.seed)
    if not (sampling.temperature >= 0 and sampling.top_p > 0):
        parser.error("the temperature cannot be negative, and top-p must be above 0")
    if not 0 < sampling.top_k <= config["vocab_size"]:
        parser.error(f"top-k must be from 1 to {config['vocab_size']}")
    model = Gpt2(config, weights, sampling if sampling.temperature > 0 else None)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    prompt = tokenizer.encode(arguments.prompt).ids
    if not 0 < len(prompt) < len(prompt) + arguments.tokens <= config["n_positions"]:
        parser.error(f"it takes a prompt and new tokens, at most {config['n_positions']} together")

    tokens = model.generate(prompt, arguments.tokens)
    print(tokenizer.decode(tokens))
    print(f"({kiln.cache_statistics().compiles} kernels compiled)", file=sys.stderr)
    if arguments.time:
        models = {"kiln": Gpt2(config, weights), "PyTorch": TorchGpt2(config, weights)}
        compare(models, tokens, len(prompt))


if __name__ == "__main__":
    main()
