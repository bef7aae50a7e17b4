"""How often `compare` and `diff` are right, in trials that share no recording.

Each trial's result is added to a file as it ends, and a later call with that file goes on from there.
"""

import argparse
import itertools
import json
import shlex
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, NamedTuple

from harness import Box
from harness.commands import rows
from harness.needs import need_program
from harness.paths import BUILD, JITSPY
from harness.recorder import jitspy_record

PROGRAMS = Path(__file__).resolve().with_name("quarters")
CLASSES = BUILD / "tests/bench/quarters"
RUNTIMES = {
    "python": ["/usr/bin/python3", PROGRAMS / "quarters.py"],
    "ruby": ["ruby", PROGRAMS / "quarters.rb"],
    "php": ["php", PROGRAMS / "quarters.php"],
    "node": ["node", PROGRAMS / "quarters.js"],
    "java": ["java", "-cp", CLASSES, "Quarters"],
}
FUNCTIONS = ["mix_bits", "format_rows", "count_keys", "walk_table"]  # the last is bound by the cache
CALL_SECONDS = 0.0063  # in step with no kernel's tick
RUN_SECONDS = {"compare": 1.5, "diff": 10}
KINDS = [("compare", 15), ("compare", 0), ("diff", 30), ("diff", 0)]

Result = dict[str, Any]


class Trial(NamedTuple):
    command: str
    slowdown: int  # in percent
    runtime: str
    number: int

    @property
    def victim(self) -> str:
        return FUNCTIONS[(self.number + list(RUNTIMES).index(self.runtime)) % len(FUNCTIONS)]


def program(runtime: str, seconds: float, steps: list[float]) -> list[str]:
    rounds = seconds / CALL_SECONDS / len(FUNCTIONS)
    return [*map(str, RUNTIMES[runtime]), *(str(round(number)) for number in [rounds, *steps])]


def prepare(runtime: str) -> None:
    need_program(RUNTIMES[runtime][0])
    if runtime == "java":
        with Box() as box:
            box.bare(["javac", "-d", CLASSES, PROGRAMS / "Quarters.java"])


def calibrate(runtime: str) -> list[float]:
    """The steps with which each function takes a quarter of the time on this machine."""
    steps = [100_000.0] * len(FUNCTIONS)
    with Box() as box:
        for seconds in (1, 1, 3):
            path = jitspy_record(box, program(runtime, seconds, steps)).path
            found = rows(box, "-i", path)
            for i, name in enumerate(FUNCTIONS):
                spent = max((row["total_seconds"] for row in found if row["name"].endswith(name)), default=0)
                steps[i] *= seconds / len(FUNCTIONS) / max(spent, 0.02)
    return steps


def run_trial(trial: Trial, steps: list[float], keep: Path | None) -> Result:
    slowed = [n * (1 + trial.slowdown / 100 * (name == trial.victim)) for name, n in zip(FUNCTIONS, steps)]
    sides = [program(trial.runtime, RUN_SECONDS[trial.command], side) for side in (steps, slowed)]
    start = time.monotonic()
    with Box(keep and keep / "-".join(map(str, trial))) as box:
        if trial.command == "compare":
            words = ["--sampler", "builtin", "--budget", "60s", *map(shlex.join, sides)]
            words += ["--keep", "runs"] if keep else []
        else:
            words = [jitspy_record(box, side, timeout=900).path for side in sides]
        argv = [JITSPY, trial.command, "--fail-above", 10, "--json", "--limit", 1, *words]
        run = box.bare(argv, check=False, timeout=900)
    if not run.stdout:
        raise RuntimeError(f"{trial}: {run.stderr}")
    return {
        "trial": trial,
        "status": run.status,
        "seconds": time.monotonic() - start,
        **json.loads(run.stdout),
    }


def all_trials(options: argparse.Namespace) -> Iterator[Trial]:
    """In an order of which any beginning is a fair sample."""
    for number, runtime, (command, slowdown) in itertools.product(
        range(options.trials), options.runtimes, KINDS
    ):
        if command in options.commands and options.only in (None, "slower" if slowdown else "unchanged"):
            yield Trial(command, slowdown, runtime, number)


def is_counted(result: Result) -> bool:
    """Whether the function that was made slower is named, or whether unchanged code failed."""
    trial = Trial(*result["trial"])
    names = [finding["name"] or "" for finding in result["regressions"]]
    return bool(result["status"]) and (not trial.slowdown or any(trial.victim in name for name in names))


def print_table(results: list[Result]) -> None:
    print(f"| Trial | {' | '.join(RUNTIMES)} | All | Undecided | Median time | Median CPU time |")
    print("|---" + "|--:" * (len(RUNTIMES) + 4) + "|")
    for command, slowdown in KINDS:
        kind = [result for result in results if tuple(result["trial"][:2]) == (command, slowdown)]
        if not kind:
            continue
        groups = [[result for result in kind if result["trial"][2] == runtime] for runtime in RUNTIMES]
        cells = [f"{sum(map(is_counted, group))} of {len(group)}" for group in [*groups, kind]]
        cells.append(str(sum(result["outcome"] == "undecided" for result in kind)))
        cpu = [(result["before_seconds"] + result["after_seconds"]) * result["after_runs"] for result in kind]
        cells += [f"{statistics.median(times):.0f} s" for times in ([r["seconds"] for r in kind], cpu)]
        label = f"{slowdown}% slower: named" if slowdown else "unchanged: failed"
        print(f"| `{command}`, {label} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=BUILD / "bench-diff.jsonl")
    parser.add_argument("--trials", type=int, default=20, help="of each kind, on each runtime; 0 only prints")
    parser.add_argument("--jobs", type=int, default=1, help="trials at once")
    parser.add_argument("--runtimes", nargs="+", choices=RUNTIMES, default=list(RUNTIMES))
    parser.add_argument("--commands", nargs="+", choices=RUN_SECONDS, default=list(RUN_SECONDS))
    parser.add_argument("--only", choices=["slower", "unchanged"])
    parser.add_argument("--keep", type=Path, help="a folder for the recordings")
    options = parser.parse_args()
    with options.results.open("a+", buffering=1) as file, ThreadPoolExecutor(options.jobs) as pool:
        file.seek(0)
        lines = [json.loads(line) for line in file]
        steps = {line["runtime"]: line["steps"] for line in lines if "steps" in line}
        results = [line for line in lines if "trial" in line]
        done = {Trial(*result["trial"]) for result in results}
        trials = [trial for trial in all_trials(options) if trial not in done]
        for runtime in sorted({trial.runtime for trial in trials}):
            prepare(runtime)
            if runtime not in steps:
                steps[runtime] = calibrate(runtime)
                print(json.dumps({"runtime": runtime, "steps": steps[runtime]}), file=file)
        futures = [pool.submit(run_trial, trial, steps[trial.runtime], options.keep) for trial in trials]
        try:
            for future in as_completed(futures):
                results.append(future.result())
                print(json.dumps(results[-1]), file=file)
        finally:
            pool.shutdown(cancel_futures=True)
    print_table(results)


if __name__ == "__main__":
    main()
