"""The command's figures: how fast `report` is, and how often `diff` is right on real recordings."""

import argparse
import itertools
import json
import random
import resource
import statistics
import struct
from collections import Counter
from pathlib import Path

from harness import Box
from harness.forge import MS, PID, SAMPLE, START, Forge
from harness.needs import need_program
from harness.paths import JITSPY
from harness.recorder import record_argv

FUNCTIONS, STACKS, THREADS = 20_000, 200_000, 8
ROUNDS_A_SECOND = 95  # of quarter.js


def forge_large(path: Path, samples: int) -> Path:
    """Native code, and generated code that is compiled again as the samples come, in stacks 5 to 45 deep."""
    chance = random.Random(1)
    forge = Forge(path)
    forge.library("/libbig.so", {f"_ZN3big9work{i:05}Ev": 16 * i for i in range(FUNCTIONS // 2)})
    forge.mapping("/libbig.so", 0x100000, 8 * FUNCTIONS)
    for i in range(FUNCTIONS // 2):
        for time in (0, 1 + chance.randrange(samples)):
            forge.load(f"function{i} app.js:{i}", 0x100000 + 8 * FUNCTIONS + 16 * i, time=time)
    stacks = [b""]
    for _ in range(STACKS):
        callers = chance.choice(stacks)[-8 * chance.randrange(1, 41) :]
        callees = [
            0x100001 + 4 * chance.randrange(4 * FUNCTIONS) for _ in range(5)
        ]  # four call sites in each
        stacks.append(struct.pack("<5Q", *callees) + callers)
    for i in range(samples):
        stack = stacks[1 + chance.randrange(STACKS)]
        head = struct.pack("<IIQIIQ", SAMPLE, 32 + len(stack), START + i * MS, PID, PID + i % THREADS, MS)
        forge.events += [head, stack]
    return forge.save()


def cpu_seconds(box: Box, argv: list) -> float:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    box.bare(argv)
    return used() - before


def bench_report(box: Box, _: argparse.Namespace) -> None:
    previous = 0.0
    for samples in (100_000, 1_000_000, 10_000_000):
        path = forge_large(box.dir / "large", samples)
        depth = ((path / "events").stat().st_size / samples - 32) / 8
        seconds = statistics.median(cpu_seconds(box, [JITSPY, "report", "-i", path]) for _ in range(3))
        growth = f", {seconds / previous:.1f} times the last" if previous else ""
        print(f"report, {samples:>10,} samples {depth:.0f} deep: {seconds:.2f} s of CPU time{growth}")
        previous = seconds


def slower_functions(box: Box, before: Path, after: Path) -> list[str]:
    run = box.bare([JITSPY, "diff", before, after, "--fail-above", 10, "--json"], check=False)
    return [finding["name"] or "the whole" for finding in json.loads(run.stdout)["regressions"]]


def bench_diff(box: Box, options: argparse.Namespace) -> None:
    need_program("node")
    for sampler in options.samplers:
        paths = {
            factor: [box.dir / f"{sampler}-{factor}-{i}" for i in range(options.runs)] for factor in (1, 1.3)
        }
        for i, factor in itertools.product(range(options.runs), paths):
            argv = ["node", Path(__file__).resolve().with_name("quarter.js"), 10 * ROUNDS_A_SECOND, factor]
            if not (paths[factor][i] / "symbols").exists():
                box.bare(record_argv(paths[factor][i], argv, sampler), timeout=900)
        reports = [json.loads(box.bare([JITSPY, "report", "--json", "-i", path]).stdout) for path in paths[1]]
        times = [report["cpu_seconds"] for report in reports]
        print(f"{sampler}: the unchanged program took {min(times):.1f} to {max(times):.1f} s")
        caught = [
            any("victim" in name for name in slower_functions(box, *pair))
            for pair in itertools.product(paths[1], paths[1.3])
        ]
        pairs = list(itertools.permutations(paths[1], 2))
        blamed = [slower_functions(box, *pair) for pair in pairs]
        alarms = [bool(names) for names in blamed]
        for label, failures in (("30% slower", caught), ("unchanged", alarms)):
            apart = failures[:: options.runs + 1] if failures is caught else failures[:: 2 * options.runs]
            print(
                f"  {label}: fails {sum(failures)} of all {len(failures)} pairs, "
                f"and {sum(apart)} of the {len(apart)} that share no recording"
            )
        twice = [
            x and y
            for (p, x), (q, y) in itertools.combinations(zip(pairs, alarms, strict=True), 2)
            if not set(p) & set(q)
        ]
        print(f"  unchanged, with one retry: fails {sum(twice)} of {len(twice)} combinations")
        print(f"  wrongly blamed: {dict(Counter(itertools.chain(*blamed)))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=["report", "diff"])
    parser.add_argument("--runs", type=int, default=10, help="recordings of each program")
    parser.add_argument("--samplers", nargs="+", default=["perf", "builtin"])
    parser.add_argument("--keep", type=Path, help="a folder for the recordings, which a later call reuses")
    options = parser.parse_args()
    with Box(options.keep) as box:
        {"report": bench_report, "diff": bench_diff}[options.figure](box, options)


if __name__ == "__main__":
    main()
