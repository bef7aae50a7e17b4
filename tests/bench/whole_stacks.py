"""How many stacks through generated code reach their thread's entry with no help from the runtime, and how
many have a false caller. docs/unwinding.md explains the columns."""

import argparse
import re
from collections import Counter

from harness import Box, Missing
from harness.paths import LIBRARY, program
from harness.recorder import Recorded, jitspy_record, record_argv
from runtimes.batch import RUNS as BATCHES
from runtimes.batch import Batch
from runtimes.other_table import OTHER_RUNTIMES
from runtimes.table import RUNTIMES, Runtime

ENTRY = re.compile("__libc_start|start_thread")
GUESSED = "[guessed]"
UNDESCRIBED = {"pcre2", "postgres", "llvmpipe"}  # no adapter steps through their code
RUNS: dict[str, Runtime | Batch] = {
    **RUNTIMES,
    **OTHER_RUNTIMES,
    **{
        f"{name}-batch": BATCHES[name]
        for name in ("luajit", "php-jit", "ruby-yjit", "pypy", "node", "java", "mono")
    },
}
DEFAULT = [
    *("luajit", "luajit-batch", "php", "php-jit-batch", "ruby", "ruby-yjit-batch", "pypy", "pypy-batch"),
    *("spidermonkey", "pcre2"),
]


def command(box: Box, run: Runtime | Batch) -> tuple[list[str], dict[str, str]]:
    if isinstance(run, Batch):
        return run.prepare(box), run.env | {"BATCH_MS": "1500"}
    return run.prepare(box).argv(), run.environment(box)


def through_generated_code(recorded: Recorded) -> Counter:
    return Counter(
        {stack: n for stack, n in recorded.stacks().items() if any(f.startswith("jit_") for f in stack)}
    )


def is_whole(stack: tuple[str, ...]) -> bool:
    return any(ENTRY.match(frame) for frame in stack[:3])


def false_links(box: Box, name: str, sampler: str, flags: list[str]) -> Counter:
    """For the stacks through generated code: the first false link of each, or "same"."""
    if name in UNDESCRIBED:
        return Counter()
    log = box.dir / "paired"
    argv, env = command(box, RUNS[name])
    env |= {"PAIRED_DESCRIPTORS": "1"} if name == "spidermonkey" else {}
    words = record_argv(box.dir / "paired.data", argv, sampler, flags)
    box.bare(
        [program("bench/paired_unwind"), *words[1:]], env | {"PAIRED_LOG": log, "JITSPY_LIBRARY": LIBRARY}
    )
    return Counter(log.read_text(errors="replace").splitlines())


def percent(part: int, counts: Counter) -> str:
    return f"{100 * part / counts.total():.1f}"


def measure(name: str, sampler: str, flags: list[str], explain: bool) -> None:
    with Box() as box:
        argv, env = command(box, RUNS[name])
        recorded = jitspy_record(box, argv, env | {"JITSPY_NAMES": "scan"}, sampler=sampler, flags=flags)
        stacks = through_generated_code(recorded)
    with Box() as box:
        links = false_links(box, name, sampler, flags)
    whole = percent(sum(n for stack, n in stacks.items() if is_whole(stack)), stacks)
    guessed = percent(sum(n for stack, n in stacks.items() if GUESSED in stack), stacks)
    false = percent(links.total() - links["same"], links) if links else ""
    print(f"| {name} | {stacks.total()} | {whole} | {guessed} | {false} |", flush=True)
    if explain:
        ends = Counter()
        for stack, count in stacks.items():
            ends[" > ".join(stack[:3])] += 0 if is_whole(stack) else count
        del links["same"]
        for text, count in (+ends).most_common(4) + links.most_common(4):
            print(f"  {count:5} {text[:200]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runs", nargs="*", metavar="RUN", help=f"of {' '.join(RUNS)}; default: {' '.join(DEFAULT)}"
    )
    parser.add_argument("--sampler", default="auto")
    parser.add_argument("--hertz", default="999")
    parser.add_argument("--explain", action="store_true", help="list where stacks end, and the false links")
    args = parser.parse_args()
    if unknown := set(args.runs) - set(RUNS):
        parser.error(f"no such run: {' '.join(unknown)}")
    print("| Run | Stacks | Whole | With a guess | With a false caller |\n|---|--:|--:|--:|--:|")
    for name in args.runs or DEFAULT:
        try:
            measure(name, args.sampler, ["-F", args.hertz], args.explain)
        except Missing as error:
            print(f"| {name} | skipped: {error} |")


if __name__ == "__main__":
    main()
