"""Normalises the rows of a memory-mapped array on a cluster of processes.

Needs `pip install 'dask[array,distributed]'`. The kernel travels to the workers as a pickle, and
each compiles it for its own CPU.
"""

import tempfile
from pathlib import Path

import dask.array
import numpy as np
from distributed import Client, LocalCluster

import kiln

ROWS, COLUMNS, ROWS_IN_BLOCK = 10_000, 256, 3_000


# Dask brings the parallelism, and the last block is shorter than the others.
@kiln.jit(threads=1, dynamic={"block": {0: "rows"}})
def normalise(block: kiln.Expr) -> kiln.Expr:
    return kiln.layer_norm(block)


def map_rows(path: Path, start: int, stop: int) -> np.ndarray:
    """Each worker maps the file itself, so that no input crosses between processes."""
    rows: np.ndarray = np.load(path, mmap_mode="r")[start:stop]
    return rows


def open_in_blocks(path: Path) -> dask.array.Array:
    blocks = []
    for start in range(0, ROWS, ROWS_IN_BLOCK):
        stop = min(start + ROWS_IN_BLOCK, ROWS)
        rows = dask.delayed(map_rows)(path, start, stop)
        blocks.append(dask.array.from_delayed(rows, (stop - start, COLUMNS), np.float32))
    return dask.array.concatenate(blocks)


def main() -> None:
    data = np.random.default_rng(0).normal(3, 2, (ROWS, COLUMNS)).astype(np.float32)
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster),
    ):
        path = Path(folder, "data.npy")
        np.save(path, data)
        result = open_in_blocks(path).map_blocks(normalise, dtype=np.float32).compute()

    centred = data - data.mean(axis=1, keepdims=True)
    expected = centred / np.sqrt(data.var(axis=1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(result, expected, atol=1e-5)
    print(f"Normalised {len(result)} rows on 2 worker processes; NumPy agrees.")


if __name__ == "__main__":
    main()
