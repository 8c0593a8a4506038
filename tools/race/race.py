"""Races kiln against the libraries that one would use instead, and against the memory's limit.

A time is in microseconds: the best of five interleaved rounds, less what that contender takes to be
called from Python with one element, but never by that below the limit. The limit is the time to
move the workload's bytes and compute nothing. The lead is the best peer's time over kiln's. A
contender whose result is wrong is left out. NumPy, oneDNN and Eigen always use one thread.

With --target cuda the race is on a card, against PyTorch, torch.compile and XLA, at the listed
sizes and at about 0.5 GB. Nothing is subtracted there; a call's cost and the first's come last.
"""

import argparse
import ctypes
import functools
import os
import sys
import time
import timeit
import warnings
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import card
import native
import peers
from oracle import as_tuple, expected_results, is_right
from peers import Call, Contender
from results import Results, Row
from workloads import GROUPS, ONE_ELEMENT, Arrays, Workload, page_aligned

ROUNDS = 5
SAMPLES_IN_ROUND = 4
SAMPLE_SECONDS = 0.005
REST_SECONDS = 0.02  # For the last contender's workers to stop spinning.


def level_the_field(threads: int) -> None:
    """Gives all the same cores, and spares those that allocate their results the page faults."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    os.environ |= {"OMP_NUM_THREADS": str(threads), "KMP_BLOCKTIME": "5", "JAX_PLATFORMS": "cpu"}
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(-1, 2**31 - 1)  # M_TRIM_THRESHOLD
    mallopt(-4, 0)  # M_MMAP_MAX
    mallopt(-8, 1)  # M_ARENA_MAX
    warnings.simplefilter("ignore")


def kiln_entry(workload: Workload, inputs: Arrays, threads: int, **options: Any) -> Call:
    import kiln

    kernel = kiln.compile(workload.kernel, threads=threads, **options)
    out = tuple(map(page_aligned, as_tuple(kernel(**inputs))))
    return functools.partial(kernel, **inputs, out=out if len(out) > 1 else out[0])


def time_calls(calls: Mapping[str, Call]) -> dict[str, float]:
    best = {name: timeit.timeit(call, number=1) for name, call in calls.items()}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            time.sleep(REST_SECONDS)
            number = max(1, int(SAMPLE_SECONDS / best[name]))
            samples = timeit.repeat(call, number=number, repeat=SAMPLES_IN_ROUND)
            best[name] = min(best[name], min(samples) / number)
    return {name: seconds * 1e6 for name, seconds in best.items()}


def time_workload(
    workload: Workload, contenders: Mapping[str, Contender], threads: int
) -> dict[str, float]:
    """Each contender's gross time, and those of the two ways to move the bytes."""
    inputs = workload.draw()
    expected = expected_results(workload, inputs)
    calls = {}
    for name, contender in contenders.items():
        try:
            call = contender(workload, inputs, threads)
            if call is None:
                continue
            pairs = zip(as_tuple(call()), expected, strict=True)
            if all(is_right(result, want) for result, want in pairs):
                calls[name] = call
            else:
                print(f"{name} is left out of {workload.name}: it is wrong", file=sys.stderr)
        except Exception as error:  # One peer's fault must not end the race.
            print(f"{name} is left out of {workload.name}: {error!r:.200}", file=sys.stderr)
    read, written = (sum(x.nbytes for x in arrays) for arrays in (inputs.values(), expected))
    calls["cached"] = native.move_bytes(read, written, False, threads)
    calls["streamed"] = native.move_bytes(read, written, True, threads)
    return time_calls(calls)


def installed_peers(names: Sequence[str], threads: int) -> dict[str, Contender]:
    found = {}
    for name in names:
        try:
            peers.PEERS[name](ONE_ELEMENT, ONE_ELEMENT.draw(), threads)
            found[name] = peers.PEERS[name]
        except ImportError as error:
            print(f"{name} is missing, and is left out: {error}", file=sys.stderr)
    return found


def race(
    workloads: Sequence[Workload], contenders: Mapping[str, Contender], threads: int
) -> Iterator[Row]:
    overhead = time_workload(ONE_ELEMENT, contenders, threads)
    for workload in workloads:
        gross = time_workload(workload, contenders, threads)
        limit = max(0.1, min(gross.pop(way) - overhead[way] for way in ("cached", "streamed")))
        net = {name: max(t - overhead.get(name, 0), min(t, limit)) for name, t in gross.items()}
        yield Row(workload.name, net, limit)


def conditions(arguments: argparse.Namespace) -> list[str]:
    import kiln

    cpu_info = Path("/proc/cpuinfo").read_text().splitlines()
    cpus = (line.partition(":")[2].strip() for line in cpu_info if line.startswith("model name"))
    target = kiln.compile("x", target=arguments.target).target
    wanted = ("numpy", "numexpr", "torch", "jax", "onednn-cpu-gomp", "cmeel-eigen")
    versions = {f"{d.name} {d.version}" for d in metadata.distributions() if d.name in wanted}
    machine = f"{next(cpus, os.uname().machine)}; target {target}; threads {arguments.threads}"
    return [
        f"{kiln.devices()[0] if target == 'cuda' else machine}; accuracy {arguments.accuracy}",
        ", ".join([f"kiln {kiln.__version__}", *sorted(versions)]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser("tools/dev race", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; by default all")
    parser.add_argument("-k", default="", metavar="TEXT", help="only workloads so named, in part")
    parser.add_argument("--peers", help=f"any of {','.join(peers.PEERS)}; by default all")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--target", choices=["avx512", "avx2", "llvm", "fallback", "cuda"])
    parser.add_argument("--accuracy", default="precise", choices=["precise", "fast"])
    parser.add_argument(
        "--save",
        type=Path,
        default=Path("build-race/race.txt"),
        metavar="FILE",
        help="for the times, with a .md table and an .svg chart beside it; by default %(default)s",
    )
    parser.add_argument("--redraw", type=Path, metavar="FILE", help="only draw from saved times")
    arguments = parser.parse_args()
    if arguments.redraw:
        try:
            Results.read(arguments.redraw).draw(arguments.redraw)
        except (OSError, ValueError) as error:
            parser.error(f"cannot redraw {arguments.redraw}: {error}")
        return

    known = card.PEERS if arguments.target == "cuda" else peers.PEERS
    names = arguments.peers.split(",") if arguments.peers else [*known]
    if unknown := {*names} - {*known} | {*arguments.groups} - GROUPS.keys():
        parser.error(f"there is no peer or group named {', '.join(sorted(unknown))}")
    chosen = [w for g in arguments.groups or GROUPS for w in GROUPS[g] if arguments.k in w.name]
    if not chosen:
        parser.error(f"no workload has {arguments.k!r} in its name")
    if arguments.threads < 1:
        parser.error("--threads must be at least 1")
    if arguments.save.suffix in (".md", ".svg"):
        parser.error("the table or the chart would overwrite the times: save them as a .txt")

    if arguments.target == "cuda":
        try:
            on_card = card.Race(names, arguments.accuracy)
        except (ImportError, RuntimeError) as error:
            parser.error(f"cannot race on a card: {error}")
        card.report(on_card, chosen, conditions(arguments), arguments.save)
        return

    level_the_field(arguments.threads)
    ours = functools.partial(kiln_entry, target=arguments.target, accuracy=arguments.accuracy)
    contenders = installed_peers(names, arguments.threads) | {"kiln": ours}
    results = Results(conditions(arguments), list(contenders), [])
    print(results.heading())
    for row in race(chosen, contenders, arguments.threads):
        results.rows.append(row)
        print(results.line(row), flush=True)
    results.save(arguments.save)
    results.draw(arguments.save)


if __name__ == "__main__":
    main()
