"""Captures what the tracker is fed in real runs, and scores the scanner on that. See docs/scanner.md."""

import argparse
import bisect
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from harness import Box, Sample, Span
from harness.formats import read_spans
from harness.paths import BUILD
from runtimes.other_table import OTHER_RUNTIMES
from runtimes.score import SCAN, covered, matched, profile
from runtimes.table import RUNTIMES

RUNS = RUNTIMES | OTHER_RUNTIMES
TOOLS = BUILD / "tests/scanner/corpus"


class Found(NamedTuple):
    stamp: int
    start: int
    size: int
    is_part: bool
    name: str


def capture(name: str, folder: Path) -> None:
    """Leaves three files in `folder`: the calls, the runtime's own list, and the samples."""
    with Box() as box:
        runtime = RUNS[name].prepare(box)
        run, samples, truth = profile(box, runtime, SCAN, True, False, preload=TOOLS / "librecorder.so")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "truth").write_text("".join(f"{s.start:x} {s.size:x} {s.name}\n" for s in sorted({*truth})))
        (folder / "samples").write_text("".join(f"{s.stamp} {s.address:x}\n" for s in samples))
        shutil.move(run.dir / f"calls-{samples[0].pid}", folder / "calls")


def replay(folder: Path, *options: str) -> str:
    command = [TOOLS / "replay", *options, folder / "calls"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, errors="replace").stdout


def read_found(folder: Path) -> list[Found]:
    """In the order in which perf applies them."""
    rows = (line.split(" ", 4) for line in replay(folder).splitlines())
    found = (
        Found(int(t), int(start, 16), int(size, 16), part == "1", name) for t, start, size, part, name in rows
    )
    return sorted(found, key=lambda each: each.stamp)


def occupants(found: list[Found], addresses: set[int]) -> dict[int, list[Found]]:
    """What has been at each address, oldest first."""
    ordered = sorted(addresses)
    history: dict[int, list[Found]] = {address: [] for address in ordered}
    for each in found:
        low, high = (bisect.bisect_left(ordered, edge) for edge in (each.start, each.start + each.size))
        for address in ordered[low:high]:
            history[address].append(each)
    return history


def name_samples(folder: Path, found: list[Found]) -> list[Sample]:
    rows = [(int(stamp), int(ip, 16)) for stamp, ip in map(str.split, (folder / "samples").open())]
    history = occupants(found, {address for _, address in rows})
    names = (next((f.name for f in reversed(history[ip]) if f.stamp <= stamp), None) for stamp, ip in rows)
    return [Sample(0, stamp, address, name, "") for (stamp, address), name in zip(rows, names)]


def score_functions(found: list[Found], truth: list[Span]) -> tuple[float, float]:
    """Of the true functions that were captured, the percentage that is cut right (its middle and its
    quarters are in one record, which has no other's middle), and that whose start is exact."""
    quarters = {span: [span.start + span.size * i // 4 for i in (2, 1, 0)] for span in truth}
    history = occupants(found, {address for each in quarters.values() for address in each})
    last = {span: [history[a][-1] if history[a] else None for a in each] for span, each in quarters.items()}
    seen = {span: records for span, records in last.items() if any(records)}
    sharers = Counter(records[0] for records in seen.values())
    right = sum(
        middle and middle == quarter and sharers[middle] == 1 or 0 for middle, quarter, _ in seen.values()
    )
    exact = sum(bool(records[2]) and records[2].start == span.start for span, records in seen.items())
    return 100 * right / max(len(seen), 1), 100 * exact / max(len(seen), 1)


def print_losses(samples: list[Sample], truth: list[Span]) -> None:
    """The hottest pairs of a true function and a name that another pair has taken."""
    owners = {}
    for address in {sample.address for sample in samples}:
        owners[address] = next((span for span in truth if span.holds(address)), None)
    pairs = Counter((owners[sample.address], sample.symbol) for sample in samples)
    where = {(owners[sample.address], sample.symbol): sample.address for sample in samples}
    taken: dict[object, object] = {None: None}
    for (span, symbol), count in pairs.most_common():
        if (symbol is None or span and (span in taken or symbol in taken)) and count > len(samples) / 1000:
            rival = taken.get(span) or taken.get(symbol)
            function = span and span.name[:50]
            print(f"  {count} at {where[span, symbol]:x}: {function} as {symbol}, lost to {rival}")
        if span and symbol:
            taken.setdefault(span, symbol)
            taken.setdefault(symbol, span.name[:50])


def score(name: str, folder: Path, explain: bool) -> None:
    found, truth = read_found(folder), read_spans(folder / "truth")
    samples = name_samples(folder, found)
    by_name = name in RUNS and RUNS[name].by_name
    figures = [matched(samples, truth, by_name), *score_functions(found, truth)] if truth else []
    cells = [f"{figure:.1f}" for figure in (covered(samples), *figures)] + ["-"] * (3 - len(figures))
    print(f"| {name} | {' | '.join(cells)} | {len(found)} | {len(truth)} |")
    if explain:
        print_losses(samples, truth)


def bench(name: str, folder: Path) -> None:
    megabytes, scanner, capstone = map(float, replay(folder, "--bench").split())
    print(f"| {name} | {megabytes:.2f} | {megabytes / scanner:.0f} | {megabytes / capstone:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/corpus", description=__doc__)
    parser.add_argument("action", choices=["capture", "score", "bench"], help="all capture what is missing")
    parser.add_argument("runs", nargs="*", metavar="RUN", help=f"of {', '.join(RUNS)}; default: the scored")
    parser.add_argument("--corpus", type=Path, default=BUILD / "corpus", help="default: %(default)s")
    parser.add_argument("--explain", action="store_true", help="list where samples are lost")
    args = parser.parse_intermixed_args()
    if args.action == "score":
        print("| run | covered | matched | cut right | exact start | records | listed |\n|---|" + "--:|" * 6)
    elif args.action == "bench":
        print("| run | MB of code | scanner, MB/s | Capstone alone, MB/s |\n|---|--:|--:|--:|")
    for name in args.runs or RUNTIMES:
        folder = args.corpus / name
        if args.action == "capture" or not (folder / "calls").exists():
            if name not in RUNS:
                parser.error(f"unknown: {name}")
            capture(name, folder)
        if args.action == "score":
            score(name, folder, args.explain)
        elif args.action == "bench":
            bench(name, folder)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
