"""Stacks on large programs: how many reach the entry, and whether Java's hottest methods are JFR's."""

import argparse
import re
from collections import Counter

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
    """As JFR counts them: in Java code or its stubs, and not in the JVM or a native method."""
    found: Counter = Counter()
    for stack, samples in stacks.items():
        if stack[-1].name.endswith(" stub"):
            stack = stack[:-1]
        if stack and stack[-1].file.endswith(".java") and stack[-1].line:
            found[stack[-1].name] += samples
    return found


def jfr_samples(box: Box, java: str) -> Counter:
    (box.dir / "only.jfc").write_text(JFR_SETTINGS)
    box.bare([java, *JFR, "-XX:StartFlightRecording=filename=run.jfr,settings=only.jfc", *JDEPS], timeout=600)
    jfr = re.sub("java$", "jfr", java)
    text = box.bare(
        [jfr, "print", "--events", "ExecutionSample", "--stack-depth", 1, "run.jfr"], timeout=600
    ).stdout
    return Counter(re.findall(r"stackTrace = \[\s+([^\s(]+)\(", text))


def agreement(first: Counter, second: Counter) -> str:
    """Of the top methods of the second: how many are in the first's top, and the overlap of their shares."""
    tops = [{name for name, _ in counts.most_common(TOP)} for counts in (first, second)]
    shares = [[counts[name] / counts.total() for name in sorted(tops[1])] for counts in (first, second)]
    overlap = 100 * sum(map(min, *shares)) / sum(shares[1])
    return f"{len(tops[0] & tops[1])} of {TOP} in common, shares overlap by {overlap:.0f}%"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--java", default="java")
    parser.add_argument("--node", default="node")
    parser.add_argument("--sampler", default="auto")
    args = parser.parse_args()
    need_program(args.java, args.node)
    with Box() as box:
        tsc = [args.node, TSC, "--noEmit", "--allowJs", "--checkJs", "--lib", "es2023,dom", WORK / "work.js"]
        stacks = jitspy_record(box, tsc, sampler=args.sampler, check=False, timeout=600).frames()
        print(f"tsc:   {reach(stacks, 'tsc.js$', 'Module._compile'):.1f}% reach the entry", flush=True)
        stacks = jitspy_record(box, [args.java, *JDEPS], sampler=args.sampler, timeout=600).frames()
        print(
            f"jdeps: {reach(stacks, '^com/sun/tools/', r'Main.main|Thread.run'):.1f}% reach the entry",
            flush=True,
        )
        first, second = jfr_samples(box, args.java), jfr_samples(box, args.java)
        print(f"JFR against JFR:    {agreement(first, second)}")
        print(f"jitspy against JFR: {agreement(self_samples(stacks), second)}")


if __name__ == "__main__":
    main()
