"""How fast `report` and `flame` are."""

import random
import resource
import statistics
import struct
import sys
from pathlib import Path

from harness import Box
from harness.forge import MS, PID, SAMPLE, START, Forge
from harness.needs import need_program
from harness.paths import JITSPY

FUNCTIONS, STACKS, THREADS = 20_000, 200_000, 8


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


def bench_report(box: Box) -> None:
    previous = 0.0
    for samples in (100_000, 1_000_000, 10_000_000):
        path = forge_large(box.dir / "large", samples)
        depth = ((path / "events").stat().st_size / samples - 32) / 8
        seconds = statistics.median(cpu_seconds(box, [JITSPY, "report", "-i", path]) for _ in range(3))
        growth = f", {seconds / previous:.1f} times the last" if previous else ""
        print(f"report, {samples:>10,} samples {depth:.0f} deep: {seconds:.2f} s of CPU time{growth}")
        previous = seconds


def bench_flame(box: Box) -> None:
    need_program("/usr/bin/time")  # a child of ours would start with our own peak of memory
    argv = [JITSPY, "flame", "-i", forge_large(box.dir / "large", 1_000_000)]
    seconds = statistics.median(cpu_seconds(box, argv) for _ in range(3))
    kibibytes = int(box.bare(["/usr/bin/time", "-f", "%M", *argv]).stderr.split()[-1])
    print(f"flame, 1,000,000 samples: {seconds:.2f} s of CPU time, {kibibytes * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    with Box() as scratch:
        {"report": bench_report, "flame": bench_flame}[sys.argv[1]](scratch)
