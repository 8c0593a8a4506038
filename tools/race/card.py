"""The race on an NVIDIA card, with all the arrays in its memory.

A time is that of many calls in a row and one wait, over their number. So it is the greater of what
the host and the card take: mostly the host's at the listed sizes, and the card's at the large ones.
"""

import functools
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import peers
from groups import ONE_ELEMENT
from oracle import all_right, as_tuple, expected_results, on_host
from results import Results, Row, columns
from workload import Arrays, Call, Workload

PEERS = ("torch", "inductor", "xla")
LARGE_BYTES = 500_000_000
ROUNDS = 5
SAMPLE_SECONDS = 0.02


@dataclass(frozen=True)
class Times:
    calls: dict[str, float]
    """In microseconds."""
    first_calls: dict[str, float]
    """In milliseconds."""
    bytes_moved: int


class Race:
    def __init__(self, names: Sequence[str], accuracy: Any, device: str = "cuda") -> None:
        # Every first call compiles, and XLA leaves the others some memory.
        os.environ |= {
            "CUDA_CACHE_DISABLE": "1",
            "TORCHINDUCTOR_FORCE_DISABLE_CACHES": "1",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            "JAX_PLATFORMS": device,
        }
        import torch

        self.device, self.accuracy = device, accuracy
        self.library = torch.get_device_module(device)
        if not self.library.is_available():
            raise RuntimeError("PyTorch, which holds kiln's arrays too, finds no card")
        makers: dict[str, Callable[[Workload, Arrays], Call]] = {
            "torch": functools.partial(peers.torch_eager, threads=1, device=device),
            "inductor": functools.partial(peers.torch_compile, threads=1, device=device),
            "xla": peers.xla_without_waiting,
        }
        self.makers = {name: makers[name] for name in names} | {"kiln": self.kiln_entry}

    def kiln_entry(self, workload: Workload, inputs: Arrays) -> Call:
        """It allocates its results, as the peers do."""
        import kiln

        kernel = kiln.compile(workload.kernel, target="cuda", accuracy=self.accuracy)
        tensors = [peers.tensor_of(inputs[name], self.device) for name in kernel.inputs]
        return functools.partial(kernel, *tensors)

    def seconds(self, call: Call, number: int) -> tuple[float, Any]:
        """For each of so many calls, and the last one's results."""
        self.library.synchronize()
        start = time.perf_counter()
        for _ in range(number):
            results = call()
        for result in as_tuple(results):
            if hasattr(result, "block_until_ready"):
                result.block_until_ready()
        self.library.synchronize()
        return (time.perf_counter() - start) / number, results

    def best_microseconds(self, calls: Mapping[str, Call]) -> dict[str, float]:
        best = {name: self.seconds(call, 1)[0] for name, call in calls.items()}
        for _ in range(ROUNDS):
            for name, call in calls.items():
                number = math.ceil(SAMPLE_SECONDS / best[name])
                best[name] = min(best[name], self.seconds(call, number)[0])
        return {name: seconds * 1e6 for name, seconds in best.items()}

    def run(self, workload: Workload, inputs: Arrays, expected: list[np.ndarray] | None) -> Times:
        """If nothing is `expected`, the first contender's results stand for the right ones."""
        calls, first_calls = {}, {}
        for name, make in self.makers.items():
            try:
                call = make(workload, inputs)
                seconds, results = self.seconds(call, 1)
                got = [on_host(result) for result in as_tuple(results)]
                expected = expected or got
                if all_right(workload, got, expected):
                    calls[name], first_calls[name] = call, seconds * 1e3
                else:
                    print(f"{name} is left out of {workload.name}: it is wrong", file=sys.stderr)
            except Exception as error:  # One peer's fault must not end the race.
                print(f"{name} is left out of {workload.name}: {error!r:.200}", file=sys.stderr)
        bytes_moved = sum(x.nbytes for x in [*inputs.values(), *(expected or [])])
        return Times(self.best_microseconds(calls), first_calls, bytes_moved)

    def bytes_a_microsecond(self, size: int) -> float:
        """Read and written, by a copy."""
        source, copy = (peers.tensor_of(np.ones(size // 8, np.float32), self.device) for _ in "12")
        return size / self.best_microseconds({"copy": lambda: copy.copy_(source)})["copy"]


def enlarged(workload: Workload, inputs: Arrays, factor: float) -> Arrays:
    """The largest input repeated along the axes that grow, and likewise those that go with it."""
    largest = max(inputs.values(), key=lambda x: x.nbytes)
    times = max(1, round(factor ** (1 / len(workload.growing_axes))))
    repeats = [times if axis in workload.growing_axes else 1 for axis in range(largest.ndim)]
    return {
        name: np.tile(x, repeats) if x.ndim == largest.ndim and len(x) == len(largest) else x
        for name, x in inputs.items()
    }


def report(
    race: Race,
    workloads: Sequence[Workload],
    conditions: list[str],
    save: Path,
    large_bytes: int = LARGE_BYTES,
) -> None:
    def checked(workload: Workload) -> Times:
        inputs = workload.draw()
        return race.run(workload, inputs, expected_results(workload, inputs))

    def line(title: str, values: Mapping[str, float]) -> str:
        return columns(title, [f"{values[n]:.1f}" if n in values else "-" for n in race.makers])

    call_costs = checked(ONE_ELEMENT).calls  # This also starts every library.
    rate = race.bytes_a_microsecond(large_bytes)
    listed: dict[str, Times] = {}
    for size in ("listed", "large"):
        results = Results([f"{conditions[0]}; {size} sizes", *conditions[1:]], [*race.makers], [])
        print(f"\nAt the {size} sizes, in microseconds:\n{results.heading()}")
        for workload in workloads:
            if size == "listed":
                times = listed[workload.name] = checked(workload)
            else:
                factor = large_bytes / listed[workload.name].bytes_moved
                times = race.run(workload, enlarged(workload, workload.draw(), factor), None)
            results.rows.append(Row(workload.name, times.calls, times.bytes_moved / rate))
            print(results.line(results.rows[-1]), flush=True)
        if over := [row.times["kiln"] / row.limit for row in results.rows if "kiln" in row.times]:
            print(f"kiln takes {statistics.geometric_mean(over):.2f} times the limit in the mean.")
        path = save.with_stem(f"{save.stem}-cuda-{size}")
        results.save(path)
        results.draw(path)

    firsts = {
        name: [times.first_calls[name] for times in listed.values() if name in times.first_calls]
        for name in race.makers
    }
    print(f"\n{columns('', [*race.makers])}\n{line('a call, us', call_costs)}")
    print(line("median first call, ms", {n: statistics.median(t) for n, t in firsts.items() if t}))
