"""A model from `transformers`, unchanged, under `torch.compile(backend="kiln")`.

Needs `pip install torch transformers`.
"""

import argparse
import functools
import timeit

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The kiln was still warm when the potter")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="on the Hub, or a folder")
    arguments = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    tokens = tokenizer(arguments.prompt, return_tensors="pt").input_ids
    eager = AutoModelForCausalLM.from_pretrained(arguments.model).eval()
    compiled = torch.compile(eager, backend="kiln")
    with torch.no_grad():
        logits = compiled(tokens).logits
        torch.testing.assert_close(logits, eager(tokens).logits, rtol=1e-4, atol=1e-3)
        print(arguments.prompt + tokenizer.decode(logits[0, -1].argmax()))
        for name, model in {"eager": eager, "kiln": compiled}.items():
            times = timeit.repeat(functools.partial(model, tokens), number=1, repeat=5)
            print(f"{name:6}{min(times) * 1e3:8.1f} ms")


if __name__ == "__main__":
    main()
