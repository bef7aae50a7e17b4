"""What the library costs on the real runs."""

import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from typing import NamedTuple

from harness import Box, Missing, Run, need, need_perf
from harness.paths import LIBRARY
from runtimes.table import RUNTIMES, Runtime

HERTZ = 5000
OWN = re.compile(r"/libjitspy[^/]*\)$")
# What a host's thread does because of us, with none of our code on its stack: write faults and TLB flushes.
CAUSED = re.compile(r"\b(do_wp_page|asm_sysvec_call_function\w*)\b")


class Shares(NamedTuple):
    """CPU time in milliseconds."""

    total: float
    own: float  # on a thread named jitspy, or in the library
    worker: float
    hooks: float  # on a host's thread, in or below the library
    caused: float


class Spent(NamedTuple):
    wall: float
    cpu: float
    mib: float
    code_mib: float


def each_run(names: list[str]) -> Iterator[tuple[str, Box, Runtime]]:
    for name in names or RUNTIMES:
        with Box() as box:
            try:
                yield name, box, RUNTIMES[name].prepare(box)
            except Missing as missing:
                print(f"| {name} | skipped: {missing} |")


def code_bytes(run: Run) -> int:
    return sum(load.size for pid in run.dumped_pids for load in run.dump(pid).loads)


def profile(
    box: Box, runtime: Runtime, env: dict[str, str], preload: object, stacks: bool
) -> tuple[Run, Shares]:
    data = box.dir / "cost.data"
    perf = ["perf", "record", "-qN", "-e", "cpu-clock", "-F", HERTZ, "-o", data, *(["-g"] if stacks else [])]
    run = box.run(runtime.argv(), runtime.environment(box) | env, preload=preload, under=perf)
    listing = box.bare(["perf", "script", "-i", data, "-F", "comm,ip,sym,dso"]).stdout.strip("\n")
    need("[kernel" in listing, "the right to sample the kernel")
    own = worker = hooks = caused = 0
    samples = listing.split("\n\n" if stacks else "\n")
    for sample in samples:
        lines = sample.strip().splitlines()
        inside = [bool(OWN.search(line)) for line in lines[stacks:]]
        on_worker = lines[0].startswith("jitspy")
        own += on_worker or any(inside[:1])
        worker += on_worker
        hooks += not on_worker and any(inside)
        caused += not on_worker and not any(inside) and bool(CAUSED.search(sample))
    return run, Shares(*(count * 1000 / HERTZ for count in (len(samples), own, worker, hooks, caused)))


def own(names: list[str], rounds: int) -> None:
    """Percent of all CPU samples that are ours, beside what the amount of new code allows."""
    need_perf()
    print("| run | new code, MB | allowed | default | scan | poll |\n|---|--:|--:|--:|--:|--:|")
    for name, box, runtime in each_run(names):
        rows = [
            [profile(box, runtime, env, LIBRARY, stacks=False) for _ in range(rounds)]
            for env in ({}, {"JITSPY_NAMES": "scan"}, {"JITSPY_WATCH": "poll"})
        ]
        megabytes = statistics.median(code_bytes(run) for run, _ in rows[1]) / 1e6
        allowed = 1 + 100 * 20 * megabytes / statistics.median(shares.total for _, shares in rows[1])
        cells = [statistics.median(100 * shares.own / shares.total for _, shares in row) for row in rows]
        print(
            f"| {name} | {megabytes:.2f} | " + " | ".join(f"{cell:.2f}" for cell in [allowed, *cells]) + " |"
        )


def host(names: list[str], rounds: int) -> None:
    """Percent of the host's own CPU time that it spends on our account."""
    need_perf()
    print("| run | hooks | faults and flushes | waits | all |\n|---|--:|--:|--:|--:|")
    for name, box, runtime in each_run(names):
        rows = []
        for _ in range(rounds):
            _, bare = profile(box, runtime, {}, None, stacks=True)
            run, spied = profile(box, runtime, {"JITSPY_LOG": "stats"}, LIBRARY, stacks=True)
            waited = sum(map(int, re.findall(r"the host waited (\d+) us", run.stderr))) / 1000
            parts = (spied.hooks, spied.caused - bare.caused, waited)
            rows.append([100 * part / (spied.total - spied.worker) for part in parts])
        cells = [max(statistics.median(column), 0) for column in zip(*rows)]
        print(f"| {name} | " + " | ".join(f"{cell:.2f}" for cell in [*cells, sum(cells)]) + " |")


def spend(box: Box, argv: list[object], env: dict[str, str], preload: object) -> Spent:
    start = time.perf_counter()
    process = box.start(argv, env, preload=preload, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if status:
        raise RuntimeError(f"{argv}: wait status {status}")
    run = Run(process.pid, 0, "", "", process.dir)
    live = sum(span.size for span in run.map()) if run.pid in run.dumped_pids else 0
    return Spent(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, live / 2**20)


def wall(names: list[str], rounds: int) -> None:
    """Medians of paired ratios to the bare run, in an order that rotates, and the growth of peak memory."""
    print("| run | bare, s | wall | cpu | own flag: wall | cpu | MiB more | allowed |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    walls = []
    for name, box, runtime in each_run(names):
        ways = [(False, None), (False, LIBRARY), (True, None)]
        runs: list[list[Spent]] = [[], [], []]
        for turn in range(3 * rounds):
            which = (turn + turn // 3) % 3
            flag, preload = ways[which]
            runs[which].append(spend(box, runtime.argv(flag), runtime.environment(box, flag), preload))
        bare, spied, flagged = runs
        ratios = [
            statistics.median(b[column] / a[column] for a, b in zip(bare, other))
            for other in (spied, flagged)
            for column in (0, 1)
        ]
        walls.append(ratios[0])
        more = statistics.median(b.mib - a.mib for a, b in zip(bare, spied))
        allowed = 4 + 1.5 * statistics.median(run.code_mib for run in spied)
        cells = " | ".join(f"{ratio:.3f}" for ratio in ratios)
        seconds = statistics.median(run.wall for run in bare)
        print(f"| {name} | {seconds:.2f} | {cells} | {more:.1f} | {allowed:.1f} |")
    print(f"| median | | {statistics.median(walls):.3f} | | | | | |")
