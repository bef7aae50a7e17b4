"""The samplers' and inject's figures. docs/sampler.md and docs/perf.md explain them."""

import argparse
import itertools
import os
import random
import re
import statistics
from collections import Counter
from collections.abc import Callable

from harness import JITSPY, Box, Missing, record
from harness.perf import PERF
from harness.recorder import CONTAINER, Recorded, jitspy_record, record_argv, work
from runtimes.table import RUNTIMES, Runtime

ENTRY = re.compile(r"_start$|__libc_start_(call_)?main|start_thread|(__GI_)?_*clone3?$")
# What the kernel and the library do for a sample, on the host's thread.
SAMPLING = re.compile(
    r"posix_cpu_timers_work|arch_do_signal|do_notify_resume|sys_rt_sigreturn|process_vm_rw|sys_prctl"
    r"|sys_timer_|\b(on_signal|sampler_capture|copy_stack|copy_directly|outbox_\w+)\b"
)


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


def stacks(box: Box, runtime: Runtime, _: int) -> dict[str, float]:
    """The percentage of samples whose stack reaches the thread's entry."""
    ours = in_container(box, runtime, "builtin", []).stacks()
    whole = sum(weight for stack, weight in ours.items() if any(map(ENTRY.match, stack)))
    recording = record(
        box, runtime.argv(), runtime.environment(box), perf=["--call-graph", "dwarf"], hertz=250
    )
    box.bare([JITSPY, "inject", "-i", recording.data, "-o", "injected"])
    text = recording.perf("script", "--no-inline", "--max-stack", 1024, "-i", "injected", "-F", "comm,ip,sym")
    chains = [chain.split() for chain in text.split("\n\n") if chain.strip()]
    theirs = [any(map(ENTRY.match, chain)) for chain in chains if chain[0] != "jitspy"]
    return {"builtin": 100 * whole / ours.total(), "perf-dwarf": 100 * statistics.mean(theirs)}


def cost(box: Box, runtime: Runtime, _: int) -> dict[str, float]:
    """At 99 Hz, as percentages of the program's own CPU time, by sampling it all with perf, as root."""
    argv = record_argv(box.dir / "costed", runtime.argv(), "builtin", ["-F", 99])
    env = runtime.environment(box)
    recording = record(
        box, argv, env, perf=["-g"], event="cpu-clock", hertz=4000, preload=None, deny=CONTAINER
    )
    text = recording.perf("script", "--no-inline", "-i", recording.data, "-F", "comm,pid,ip,sym")
    chains = [(*chain.lstrip().split("\n")[0].rsplit(None, 1), chain) for chain in text.split("\n\n")[:-1]]
    recorder = chains[0][1]
    end = max(index for index, (_, pid, _) in enumerate(chains) if pid != recorder)
    start = min(index for index, (_, pid, _) in enumerate(chains) if pid != recorder)
    counts: Counter = Counter()
    for index, (name, pid, chain) in enumerate(chains):
        if pid == recorder:
            counts["recorder" if start < index < end else "once"] += 1
        elif name == "jitspy":
            counts["worker"] += 1
        else:
            counts["handler" if SAMPLING.search(chain) else "program"] += 1
    shares = {part: 100 * counts[part] / counts["program"] for part in ("handler", "recorder", "worker")}
    return shares | {"once-ms": counts["once"] / 4, "program-ms": counts["program"] / 4}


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
    tables: dict[str, Callable] = {"overlap": overlap, "stacks": stacks, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=[*tables, "inject"])
    parser.add_argument("runtimes", nargs="*", help="default: all")
    parser.add_argument("--rounds", type=int, default=3, help="of each sampler, for overlap")
    args = parser.parse_args()
    if args.figure == "inject":
        inject()
        return
    for name in args.runtimes or RUNTIMES:
        with Box() as box:
            try:
                row = tables[args.figure](box, RUNTIMES[name].prepare(box), args.rounds)
                text = "  ".join(f"{key} {value:6.1f}" for key, value in row.items())
            except Missing as missing:
                text = f"skipped: {missing}"
        print(f"{name:12}{text}", flush=True)


if __name__ == "__main__":
    main()
