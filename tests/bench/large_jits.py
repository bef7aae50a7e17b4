"""Stacks on large programs: how many reach the entry, and whether Java's hottest methods are JFR's."""

import argparse
import itertools
import re
from collections import Counter
from collections.abc import Iterable
from statistics import mean

from harness import Box, need_program
from harness.recorder import jitspy_record
from runtimes.table import TSC, WORK

JDEPS = ["-m", "jdk.jdeps/com.sun.tools.jdeps.Main", "-summary", "--add-modules", "ALL-SYSTEM"]
JFR = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
JFR_SETTINGS = """<configuration version="2.0"><event name="jdk.ExecutionSample">
<setting name="enabled">true</setting><setting name="period">2 ms</setting></event></configuration>"""
TOP = 20


def reach(stacks: Counter, file: str, entry: str) -> float:
    """The percent of the samples in the program's files, or with a cut stack, that have the entry."""
    own = {
        stack: samples
        for stack, samples in stacks.items()
        if any(re.search(file, frame.file) or frame.name == "[truncated]" for frame in stack)
    }
    whole = sum(n for stack, n in own.items() if any(re.search(entry, frame.name) for frame in stack))
    return 100 * whole / sum(own.values())


def self_samples(stacks: Counter) -> Counter:
    """As JFR counts them: in Java code or its stubs, and not in the JVM, a native method or JFR itself."""
    found: Counter = Counter()
    for stack, samples in stacks.items():
        if any(frame.name.startswith("jdk.jfr.") for frame in stack):
            continue
        if stack[-1].name.endswith(" stub"):
            stack = stack[:-1]
        if stack and stack[-1].file.endswith(".java") and stack[-1].line:
            found[stack[-1].name] += samples
    return found


def record_beside_jfr(box: Box, java: str, sampler: str) -> tuple[Counter, Counter]:
    """Our stacks of one run of jdeps, and JFR's samples of the same run."""
    (box.dir / "only.jfc").write_text(JFR_SETTINGS)
    argv = [java, *JFR, "-XX:StartFlightRecording=filename=run.jfr,settings=only.jfc", *JDEPS]
    stacks = jitspy_record(box, argv, sampler=sampler, timeout=600).frames()
    listing = [re.sub("java$", "jfr", java), "print", "--events", "ExecutionSample", "--stack-depth", 1]
    text = box.bare([*listing, "run.jfr"], timeout=600).stdout
    return stacks, Counter(re.findall(r"stackTrace = \[\s+([^\s(]+)\(", text))


def agreement(first: Counter, second: Counter) -> tuple[int, float]:
    """Of the top methods of the second: how many are in the first's top, and the overlap of their shares."""
    tops = [{name for name, _ in counts.most_common(TOP)} for counts in (first, second)]
    shares = [[counts[name] / counts.total() for name in sorted(tops[1])] for counts in (first, second)]
    return len(tops[0] & tops[1]), 100 * sum(map(min, *shares)) / sum(shares[1])


def print_agreement(title: str, pairs: Iterable[tuple[Counter, Counter]]) -> None:
    common, overlap = map(mean, zip(*itertools.starmap(agreement, pairs)))
    print(f"{title:36}{common:.1f} of {TOP} in common, shares overlap by {overlap:.0f}%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--java", default="java")
    parser.add_argument("--node", default="node")
    parser.add_argument("--sampler", default="auto")
    parser.add_argument("--rounds", type=int, default=4, choices=range(2, 10), help="of jdeps")
    args = parser.parse_args()
    need_program(args.java, args.node)
    with Box() as box:
        tsc = [args.node, TSC, "--noEmit", "--allowJs", "--checkJs", "--lib", "es2023,dom", WORK / "work.js"]
        stacks = jitspy_record(box, tsc, sampler=args.sampler, check=False, timeout=600).frames()
        print(f"tsc:   {reach(stacks, 'tsc.js$', 'Module._compile'):.1f}% reach the entry", flush=True)
        runs, theirs = zip(*(record_beside_jfr(box, args.java, args.sampler) for _ in range(args.rounds)))
    whole = reach(sum(runs, Counter()), "^com/sun/tools/", r"Main.main|Thread.run")
    print(f"jdeps: {whole:.1f}% reach the entry")
    # The JIT compiles each run differently, so two runs differ more than two profilers do.
    ours = [self_samples(stacks) for stacks in runs]
    others = list(itertools.permutations(range(args.rounds), 2))
    print_agreement("JFR against another run of JFR:", ((theirs[i], theirs[j]) for i, j in others))
    print_agreement("jitspy against another run of JFR:", ((ours[i], theirs[j]) for i, j in others))
    print_agreement("jitspy against JFR in the same run:", zip(ours, theirs))


if __name__ == "__main__":
    main()
