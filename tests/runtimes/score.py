"""Scores the library on real runtimes, through real perf. docs/performance.md explains the columns."""

import argparse
import bisect
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from harness import LIBRARY, Box, Recording, Run, Sample, Span, record
from harness.formats import map_path
from runtimes.other_table import OTHER_RUNTIMES
from runtimes.table import RUNTIMES, Runtime

COLUMNS = ["covered", "matched", "stable", "named", "map"]
SCAN = {"JITSPY_NAMES": "scan", "JITSPY_OUTPUT": "jitdump"}


class Profile(NamedTuple):
    run: Run
    samples: list[Sample]  # those in the main process's generated code
    truth: list[Span]  # the runtime's own list, if it ran with its flag


def own_samples(recording: Recording, inject: bool = True) -> list[Sample]:
    """Those in the main process's generated code."""
    if inject:  # the names must come from the dump
        map_path(recording.pid).unlink(missing_ok=True)
    samples = [sample for sample in recording.generated(inject) if sample.pid == recording.pid]
    if len(samples) < 100:
        raise RuntimeError(f"only {len(samples)} samples in generated code")
    return samples


def profile(
    box: Box,
    runtime: Runtime,
    env: dict[str, str],
    own_flag: bool = False,
    inject: bool = True,
    **options: Any,
) -> Profile:
    recording = record(box, runtime.argv(own_flag), runtime.environment(box, own_flag) | env, **options)
    truth = runtime.truth(box.dir, recording.pid) if own_flag else []
    return Profile(recording.run, own_samples(recording, inject), truth)


def shares(samples: list[Sample]) -> dict[str, float]:
    """The percentage of each symbol."""
    counts = Counter(sample.symbol for sample in samples)
    return {symbol: 100 * count / len(samples) for symbol, count in counts.items() if symbol}


def covered(samples: list[Sample]) -> float:
    return sum(shares(samples).values())


def matched(samples: list[Sample], truth: list[Span], by_name: bool = False) -> float:
    """The percentage of samples that agree under a one-to-one pairing of true functions and symbols."""
    spans = sorted(set(truth))
    starts, longest = [span.start for span in spans], max(span.size for span in spans)
    pairs: Counter = Counter()
    for (address, symbol), count in Counter((sample.address, sample.symbol) for sample in samples).items():
        near = spans[bisect.bisect_left(starts, address - longest) : bisect.bisect_right(starts, address)]
        owners = {span.name if by_name else span.start for span in near if span.holds(address)}
        if len(owners) == 1:  # with two owners the address was reused, and the truth has no clock
            pairs[owners.pop(), symbol] += count
    if pairs.total() < len(samples) / 2:
        raise RuntimeError(f"the runtime's own list explains only {pairs.total()} of {len(samples)} samples")
    return 100 * paired(pairs) / pairs.total()


def paired(pairs: Counter) -> int:
    """How many of the (function, symbol) pairs agree when each function has one symbol of its own."""
    functions, symbols, agreed = set(), {None}, 0
    for (function, symbol), count in pairs.most_common():
        if function not in functions and symbol not in symbols:
            functions.add(function)
            symbols.add(symbol)
            agreed += count
    return agreed


def stable(first: list[Sample], second: list[Sample]) -> float:
    again = shares(second)
    return sum(min(share, again.get(symbol, 0)) for symbol, share in shares(first).items())


def named(samples: list[Sample], runtime: Runtime) -> float:
    return sum(
        share
        for symbol, share in shares(samples).items()
        if re.search(runtime.source, symbol) and not symbol.startswith("jit_")
    )


def score(
    box: Box, runtime: Runtime, columns: Collection[str], env: dict[str, str], **options: Any
) -> dict[str, float]:
    row = {}
    if "covered" in columns or "stable" in columns:
        first = profile(box, runtime, SCAN | env, **options)
        if first.run.stdout != box.bare(runtime.argv(), runtime.environment(box)).stdout:
            raise RuntimeError("the program's output changed")
        row["covered"] = covered(first.samples)
    if "matched" in columns:
        flagged = profile(box, runtime, SCAN | env, own_flag=True, **options)
        row["matched"] = matched(flagged.samples, flagged.truth, runtime.by_name)
    if "stable" in columns:
        row["stable"] = stable(first.samples, profile(box, runtime, SCAN | env, **options).samples)
    if "named" in columns:
        row["named"] = named(profile(box, runtime, env, **options).samples, runtime)
    if "map" in columns and runtime.has_map:
        row["map"] = covered(profile(box, runtime, env, inject=False, **options).samples)
    return row


def main() -> bool:
    parser = argparse.ArgumentParser(prog="scripts/score", description=__doc__)
    known = RUNTIMES | OTHER_RUNTIMES
    parser.add_argument("runs", nargs="*", metavar="RUN", help=f"of {', '.join(known)}; default: the 14")
    parser.add_argument("--columns", default=",".join(COLUMNS), help="default: %(default)s")
    parser.add_argument("--library", type=Path, default=LIBRARY)
    parser.add_argument("--watch", choices=["auto", "uffd", "poll"], default="auto")
    parser.add_argument("--user", action="store_true", help="run as an ordinary user")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave recordings and dumps under DIR")
    args = parser.parse_args()
    columns, failed = args.columns.split(","), False
    if unknown := {*args.runs} - {*known} or {*columns} - {*COLUMNS}:
        parser.error(f"unknown: {', '.join(unknown)}")
    options = {"env": {"JITSPY_WATCH": args.watch}, "preload": args.library.resolve(), "user": args.user}
    print(f"| run | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name in args.runs or RUNTIMES:
        with Box(args.keep and args.keep.resolve() / name) as box:
            try:
                row = score(box, known[name].prepare(box), columns, **options)
                cells = " | ".join(f"{row[column]:.1f}" if column in row else "-" for column in columns)
            except (RuntimeError, OSError, ValueError, subprocess.TimeoutExpired) as error:
                cells, failed = f"failed: {error}", True
        print(f"| {name} | {cells} |", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
