"""The samplers' and inject's figures. docs/sampler.md and docs/perf.md explain them."""

import argparse
import itertools
import os
import random
import statistics
import sys
from collections import Counter

from harness import JITSPY, Box, Missing, program, record
from harness.perf import PERF
from harness.recorder import CONTAINER, Recorded, jitspy_record, work
from runtimes.table import RUNTIMES, Runtime


def in_container(box: Box, runtime: Runtime, sampler: str, flags: list) -> Recorded:
    home = box.dir / "home"
    home.mkdir(0o555, exist_ok=True)
    env = runtime.environment(box) | {"HOME": home}
    deny = CONTAINER if sampler == "builtin" else ["userfaultfd"]
    return jitspy_record(box, runtime.argv(), env, sampler=sampler, flags=flags, user=True, deny=deny)


def common_share(first: Counter, second: Counter, count: int) -> float:
    """The percentage that two profiles have in common, when each is cut to `count` samples."""
    draw = random.Random(1)
    a, b = (Counter(draw.sample(list(profile.elements()), count)) for profile in (first, second))
    return 100 * (a & b).total() / count


def overlap(box: Box, runtime: Runtime, rounds: int) -> dict[str, float]:
    expected = box.bare(runtime.argv(), runtime.environment(box), user=True).stdout
    ours, perfs = [], []
    for _ in range(rounds):
        recorded = in_container(box, runtime, "builtin", [])
        if recorded.run.stdout != expected:
            raise RuntimeError("the program's output changed")
        ours.append(recorded.samples())
        perfs.append(in_container(box, runtime, "perf", ["-F", recorded.report()["frequency"]]).samples())
    count = min(profile.total() for profile in ours + perfs)
    across = statistics.mean(common_share(a, b, count) for a, b in itertools.product(ours, perfs))
    within = statistics.mean(common_share(a, b, count) for a, b in itertools.combinations(perfs, 2))
    return {"samples": count, "perf-perf": within, "builtin-perf": across, "gap": within - across}


def interruptions(rounds: int) -> None:
    """What sampling takes from a thread, the kernel's interrupts included, beyond what a bare run loses."""
    library = program("bench/gaps_lib.so")
    hosts = {
        "native": work("late_library", library),
        "python": [sys.executable, "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1]).plugin()", library],
    }
    ways = {"perf": ("perf", []), "perf -F 249": ("perf", ["-F", 249]), "builtin": ("builtin", [])}
    for (host, argv), (way, (sampler, flags)) in itertools.product(hosts.items(), ways.items()):
        with Box() as box:
            costs = [
                float(jitspy_record(box, argv, sampler=sampler, flags=flags).run.stdout)
                - float(box.bare(argv).stdout)
                for _ in range(rounds)
            ]
        print(f"{host:8}{way:12}{statistics.median(costs):5.2f}%", flush=True)


def inject() -> None:
    with Box() as box:
        recording = record(box, work("many_functions", 50000))
        seconds, reports = {}, {}
        for name, argv in (("jitspy", [JITSPY, "inject"]), ("perf", ["perf", "inject", "--jit"])):
            start = os.times()
            box.bare([*argv, "-i", recording.data, "-o", name], timeout=900)
            _, _, user, system, wall = (after - before for before, after in zip(start, os.times()))
            seconds[name] = f"{wall:.2f} s ({user + system:.2f} s of CPU)"
            report = box.bare([*PERF, "report", "--stdio", "-i", name, "--sort", "dso,sym"]).stdout
            reports[name] = sorted(line for line in report.splitlines() if "(Tip:" not in line)
        print(
            f"{len(recording.run.dump(recording.pid).loads)} functions: perf inject {seconds['perf']}, "
            f"jitspy inject {seconds['jitspy']}, same report: {reports['perf'] == reports['jitspy']}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=["overlap", "interruptions", "inject"])
    parser.add_argument("runtimes", nargs="*", help="default: all")
    parser.add_argument("--rounds", type=int, default=3, help="of each sampler")
    args = parser.parse_args()
    if args.figure == "inject":
        inject()
        return
    if args.figure == "interruptions":
        interruptions(args.rounds)
        return
    for name in args.runtimes or RUNTIMES:
        with Box() as box:
            try:
                row = overlap(box, RUNTIMES[name].prepare(box), args.rounds)
                text = "  ".join(f"{key} {value:6.1f}" for key, value in row.items())
            except Missing as missing:
                text = f"skipped: {missing}"
        print(f"{name:12}{text}", flush=True)


if __name__ == "__main__":
    main()
