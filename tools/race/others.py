"""The races beside the table of workloads. Each has a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
FUSED = "map layout reduce map-reduce"
RACES = {
    "two-threads": f"tools/race/race.py {FUSED} products --threads 2 --save build-race/two.txt",
    "fallback": f"tools/race/race.py {FUSED} --target fallback --peers numpy"
    " --save build-race/fallback.txt",
    "latency": "tools/race/latency.py",
    "numpy-programs": "tools/race/numpy_programs.py",
    "numexpr": "tools/race/numexpr_sizes.py",
    "models": "tools/race/torch_models.py",
    "torch-calls": "tools/race/torch_calls.py",
    "gpt2": "examples/gpt2.py --tokens 200 --time",
    "camera": "examples/camera.py",
    "cpp": "tools/dev bench --benchmark_repetitions=5 --benchmark_enable_random_interleaving=true",
}


def run(name: str) -> bool:
    """Whether it ran to its end."""
    print(f"\n== {name}: {RACES[name]}", flush=True)
    script, *arguments = RACES[name].split()
    interpreter = [sys.executable] if script.endswith(".py") else []
    threads = {"OMP_NUM_THREADS": "1", "KILN_THREADS": "1"} if script.startswith("examples") else {}
    command = [*interpreter, str(ROOT / script), *arguments]
    return subprocess.run(command, cwd=ROOT, env=os.environ | threads).returncode == 0
