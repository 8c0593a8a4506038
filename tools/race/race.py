"""Races kiln against the libraries that one would use instead, and against the memory's limit.

A time is in microseconds: the best of five interleaved rounds, less what that contender takes to be
called from Python with one element, but never by that below the limit. The limit is the time to
move the workload's bytes and compute nothing. The lead is the best peer's time over kiln's. A
contender whose result is wrong is left out. Where a peer has several ways, its best counts. Only
kiln, PyTorch, XLA, numexpr, ggml, OpenCV, Faiss, SimSIMD and NumPy's BLAS use more than one thread.

The other races, from models to cpp, print tables of their own. With no argument but --save, all are
run after the workloads, which repeats every figure in the manual.

With --target cuda the race is on a card, against PyTorch, torch.compile and XLA, at the listed
sizes and at about 0.5 GB. Nothing is subtracted there; a call's cost and the first's come last.
"""

import argparse
import functools
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import card
import native
import others
import peers
import ways
from groups import GROUPS, ONE_ELEMENT
from oracle import all_right, as_tuple, expected_results
from peers import Contender
from results import Results, Row
from timing import MOVES, level_the_field, time_calls
from workload import Arrays, Call, Way, Workload, page_aligned

WORKLOADS_BETWEEN_OVERHEADS = 10
PEERS = [*dict.fromkeys([*peers.PEERS, *ways.MODULES])]


def kiln_entry(workload: Workload, inputs: Arrays, threads: int, **options: Any) -> Call:
    import kiln

    kernel = kiln.compile(workload.kernel, threads=threads, **options)
    if workload.overwrites:
        return functools.partial(kernel, **inputs, out=inputs[workload.overwrites])
    out = tuple(map(page_aligned, as_tuple(kernel(**inputs))))
    return functools.partial(kernel, **inputs, out=out if len(out) > 1 else out[0])


def entrants(workload: Workload, contenders: Mapping[str, Contender | None]) -> list[Way]:
    own = [way for way in workload.ways if way.peer in contenders]
    names = ["kiln"] if workload.ways else [*contenders]
    return own + [Way(n, functools.partial(c, workload)) for n in names if (c := contenders[n])]


def time_workload(
    workload: Workload, contenders: Mapping[str, Contender | None], threads: int
) -> dict[str, float]:
    """Each contender's gross time, and those of the two ways to move the bytes."""
    inputs = workload.draw()
    expected = expected_results(workload, inputs)
    calls = []
    for way in entrants(workload, contenders):
        own = {n: page_aligned(x) if n == workload.overwrites else x for n, x in inputs.items()}
        try:
            call = way.prepare(own, threads)
            if call is None:
                continue
            if all_right(workload, call(), expected):
                calls.append((way.peer, call))
            else:
                print(f"{way.peer} is left out of {workload.name}: it is wrong", file=sys.stderr)
        except Exception as error:  # One peer's fault must not end the race.
            print(f"{way.peer} is left out of {workload.name}: {error!r:.200}", file=sys.stderr)
    read = sum(x.nbytes for name, x in inputs.items() if name != workload.overwrites)
    written = read if workload.overwrites else sum(x.nbytes for x in expected)
    moves = [(m, native.move_bytes(read, written, m == "streamed", threads)) for m in MOVES]
    return time_calls(calls + moves)


def installed_peers(names: Sequence[str], threads: int) -> dict[str, Contender | None]:
    """Each with how it runs a kernel's text, if it can."""
    found: dict[str, Contender | None] = {}
    for name in names:
        try:
            if name in peers.PEERS:
                peers.PEERS[name](ONE_ELEMENT, ONE_ELEMENT.draw(), threads)
            else:
                ways.library(name, threads)
            found[name] = peers.PEERS.get(name)
        except ImportError as error:
            print(f"{name} is missing, and is left out: {error}", file=sys.stderr)
    return found


def race(
    workloads: Sequence[Workload], contenders: Mapping[str, Contender | None], threads: int
) -> Iterator[Row]:
    overhead: dict[str, float] = {}
    for number, workload in enumerate(workloads):
        # Taken just once, in a busy moment, it could exceed the whole time of a small workload.
        if number % WORKLOADS_BETWEEN_OVERHEADS == 0:
            again = time_workload(ONE_ELEMENT, contenders, threads)
            overhead = {name: min(t, overhead.get(name, t)) for name, t in again.items()}
        try:
            gross = time_workload(workload, contenders, threads)
        except ImportError as error:
            print(f"{workload.name} is left out, as nothing can check it: {error}", file=sys.stderr)
            continue
        limit = max(0.1, min(gross.pop(move) - overhead[move] for move in MOVES))
        net = {name: max(t - overhead.get(name, 0), min(t, limit)) for name, t in gross.items()}
        yield Row(workload.name, net, limit)


def conditions(arguments: argparse.Namespace) -> list[str]:
    import kiln

    cpu_info = Path("/proc/cpuinfo").read_text().splitlines()
    cpus = (line.partition(":")[2].strip() for line in cpu_info if line.startswith("model name"))
    target = kiln.compile("x", target=arguments.target).target
    wanted = """numpy numexpr torch jax onednn-cpu-gomp cmeel-eigen scipy numba bottleneck simsimd
        faiss-cpu opencv-python-headless llama_cpp_python""".split()
    installed = {d.name.lower(): d.version for d in metadata.distributions()}
    versions = [f"{name} {installed[name]}" for name in wanted if name in installed]
    machine = f"{next(cpus, os.uname().machine)}; target {target}; threads {arguments.threads}"
    return [
        f"{kiln.devices()[0] if target == 'cuda' else machine}; accuracy {arguments.accuracy}",
        ", ".join([f"kiln {kiln.__version__}", *sorted(versions)]),
    ]


def race_groups(
    groups: Sequence[str], arguments: argparse.Namespace, parser: argparse.ArgumentParser
) -> None:
    known = card.PEERS if arguments.target == "cuda" else PEERS
    names = arguments.peers.split(",") if arguments.peers else [*known]
    if unknown := {*names} - {*known} | {*groups} - GROUPS.keys():
        parser.error(f"there is no peer or group named {', '.join(sorted(unknown))}")
    chosen = [w for g in groups for w in GROUPS[g] if arguments.k in w.name]
    if arguments.target == "cuda":
        chosen = [w for w in chosen if not w.ways]  # Those ways are for a CPU.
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


def main() -> None:
    parser = argparse.ArgumentParser("tools/dev race", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join([*GROUPS, *others.RACES])}")
    parser.add_argument("-k", default="", metavar="TEXT", help="only workloads so named, in part")
    parser.add_argument("--peers", help=f"any of {','.join(PEERS)}; by default all")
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

    further = [name for name in arguments.groups if name in others.RACES]
    if vars(arguments) == vars(parser.parse_args([])) | {"save": arguments.save}:
        further = [*others.RACES]
    groups = [name for name in arguments.groups if name not in further]
    cores = os.sched_getaffinity(0)
    if groups or not arguments.groups:
        race_groups(groups or [*GROUPS], arguments, parser)
    os.sched_setaffinity(0, cores)
    if failed := [name for name in further if not others.run(name)]:
        sys.exit(f"These races failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
