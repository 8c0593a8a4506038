"""Each example checks its own results. Those of GPT-2 need a download, so are not run here."""

from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_softmax(python):
    assert "agree with NumPy" in python(EXAMPLES / "softmax.py")


def test_training(python):
    assert "step 400" in python(EXAMPLES / "train.py", OMP_NUM_THREADS="1")


def test_dask_maps_blocks_of_a_file_on_a_cluster_of_processes(python):
    pytest.importorskip("distributed")
    assert "Normalised 10000 rows" in python(EXAMPLES / "dask_blocks.py")


def test_camera(python):
    assert "became (3, 224, 224)" in python(EXAMPLES / "camera.py")
