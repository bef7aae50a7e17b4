"""The figures of docs/interpreters.md."""

import argparse
import itertools
import math
import os
import re
import shlex
import statistics
from collections import Counter
from pathlib import Path

from harness import Box, Missing, need, need_program
from harness.recorder import jitspy_record, record_argv
from runtimes.interpreters import INTERPRETERS, Interpreter, stress

TOP = 20
DEFAULT_HERTZ = 249


def soak(box: Box, interpreter: Interpreter, args: argparse.Namespace) -> str:
    """Walks at 10 kHz, with no crash, hang or changed output."""
    walks = 0
    while walks < args.walks:
        with Box() as scratch:
            more = stress(scratch, interpreter, rounds=100)
        assert more, "no sample was walked"
        walks += more
    return f"{walks} walks"


def starts(box: Box, interpreter: Interpreter, args: argparse.Namespace) -> str:
    """Short runs at 20 kHz, so that a layout is learned while the interpreter sets itself up: the least and
    the median percent of the samples on the line that calls."""
    rows = interpreter.source("calls").read_text().splitlines()
    line = 1 + ["n - 1" in row for row in rows].index(True)
    shares = []
    for _ in range(args.rounds):
        argv = interpreter.argv("calls", 3)
        stacks = jitspy_record(box, argv, sampler=args.sampler, flags=["-F", 20000]).frames()
        calling = (
            samples
            for stack, samples in stacks.items()
            if any(frame.name.endswith("fibonacci") and frame.line == line for frame in stack)
        )
        shares.append(100 * sum(calling) / stacks.total())
    return f"{min(shares):.0f}  {statistics.median(shares):.0f}"


def entry(box: Box, interpreter: Interpreter, args: argparse.Namespace) -> str:
    """The samples of a large program whose outermost source frame is in its first file. The first and the
    last tenth of the run are left out, for the interpreter's start and end."""
    recorded = jitspy_record(box, interpreter.argv("large"), sampler=args.sampler)
    seconds = recorded.report()["duration_seconds"]
    stacks = recorded.frames("--from", f"{0.1 * seconds:.3f}", "--to", f"{0.9 * seconds:.3f}")
    first = interpreter.source("large").name
    roots: Counter = Counter()
    for stack, samples in stacks.items():
        root = next((frame for frame in stack if frame.line or frame.name == "[truncated]"), None)
        roots[root and (root.file.endswith(first) or root.name)] += samples
    whole, native = roots.pop(True, 0), roots.pop(None, 0)
    total = stacks.total()
    return f"{100 * whole / total:.1f}% of {total}; {native} native only; other roots: {roots.most_common(4)}"


def _beside_twin(box: Box, command: list, twin: list) -> float:
    """Both run at once on one CPU, so whatever slows the machine slows them alike."""
    pinned = ["taskset", "-c", max(os.sched_getaffinity(0))]
    processes = [box.start([*pinned, *argv], preload=None) for argv in (command, twin)]
    profiled, bare = (
        float(re.search(r"^[\d.]+$", process.finish(check=False).stdout, re.MULTILINE)[0])
        for process in processes
    )
    return 100 * (profiled / bare - 1)


def cost(box: Box, interpreter: Interpreter, args: argparse.Namespace) -> str:
    """Percent more CPU time in the host than in a bare twin: the median, and its standard error."""
    argv = interpreter.argv("calls", 60)
    ways = {"jitspy": record_argv(box.dir / "recording", argv, args.sampler)}
    if rival := shlex.split(interpreter.rival):
        need_program(rival[0])
        # It samples by the wall clock, half of which is the twin's.
        ways[Path(rival[0]).name] = [*rival, "--rate", DEFAULT_HERTZ // 2, "--", *argv]
    cells = []
    for name, command in ways.items():
        shares = [_beside_twin(box, command, argv) for _ in range(args.rounds)]
        error = statistics.stdev(shares) * math.sqrt(math.pi / 2 / len(shares))
        cells.append(f"{name} {statistics.median(shares):+.1f} ±{error:.1f}")
    return "  ".join(cells)


def _own_leaves(box: Box, interpreter: Interpreter, sampler: str) -> Counter:
    leaves: Counter = Counter()
    for stack, samples in jitspy_record(box, interpreter.argv("large"), sampler=sampler).frames().items():
        if leaf := next((frame for frame in reversed(stack) if frame.file), None):
            leaves[leaf.name.rpartition(".")[2], leaf.file.rpartition("/")[2]] += samples
    return leaves


def _py_spy_leaves(box: Box, interpreter: Interpreter) -> Counter:
    rival = [*shlex.split(interpreter.rival), "--rate", DEFAULT_HERTZ, "--"]
    box.bare([*rival, *interpreter.argv("large")], check=False)
    leaves: Counter = Counter()
    for name, file, samples in re.findall(
        r"([^;\n]+) \(([^;\n]*?)(?::\d+)?\) (\d+)\n", (box.dir / "rival.txt").read_text()
    ):
        leaves[name, file.rpartition("/")[2]] += int(samples)
    return leaves


def _distance(reference: Counter, other: Counter) -> float:
    shares = (
        (count / reference.total(), other[name] / other.total()) for name, count in reference.most_common(TOP)
    )
    return 100 * sum(abs(first - second) for first, second in shares)


def agreement(box: Box, interpreter: Interpreter, args: argparse.Namespace) -> str:
    """The summed difference in self time, in points, over py-spy's top 20 functions."""
    need("py-spy" in interpreter.rival, "a release that py-spy reads")
    need_program(interpreter.rival.split()[0])
    theirs = [_py_spy_leaves(box, interpreter) for _ in range(args.rounds)]
    ours = [_own_leaves(box, interpreter, args.sampler) for _ in range(args.rounds)]
    within = statistics.mean(itertools.starmap(_distance, itertools.permutations(theirs, 2)))
    across = statistics.mean(itertools.starmap(_distance, itertools.product(theirs, ours)))
    return f"py-spy to py-spy {within:.1f}  py-spy to jitspy {across:.1f}"


def main() -> None:
    figures = {figure.__name__: figure for figure in (soak, starts, entry, cost, agreement)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=figures)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {' '.join(INTERPRETERS)}")
    parser.add_argument("--sampler", default="perf")
    parser.add_argument("--rounds", type=int, default=5, help="for starts, cost and agreement")
    parser.add_argument("--walks", type=int, default=1000000, help="for soak")
    args = parser.parse_args()
    if unknown := set(args.names) - set(INTERPRETERS):
        parser.error(f"no such interpreter: {' '.join(unknown)}")
    print(figures[args.figure].__doc__)
    for name in args.names or INTERPRETERS:
        with Box() as box:
            try:
                row = figures[args.figure](box, INTERPRETERS[name], args)
            except Missing as missing:
                row = f"skipped: {missing}"
        print(f"{name:22}{row}", flush=True)


if __name__ == "__main__":
    main()
