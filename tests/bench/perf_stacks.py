"""How many samples in generated code `perf record --call-graph dwarf` unwinds to their thread's entry."""

import argparse
import re
from collections import Counter
from typing import NamedTuple

from harness import Box, Missing, record
from harness.perf import GENERATED
from runtimes.table import RUNTIMES, Runtime

FRAME = re.compile(r"(?m)^\s*[0-9a-f]+ (.*) \((/.*|\[.*\])\)$")
# perf copies 8 KiB of each stack by default, and the native frames below Julia's code take more.
STACK_BYTES = 65528


class Frame(NamedTuple):
    symbol: str
    dso: str


def stacks(box: Box, runtime: Runtime, env: dict[str, str], size: int = STACK_BYTES) -> list[list[Frame]]:
    """The stacks of the samples in generated code, innermost frame first."""
    options = ["--call-graph", f"dwarf,{size}", "-m", "16M"]
    recording = record(box, runtime.argv(), runtime.environment(box) | env, perf=options, hertz=250)
    listing = recording.perf("script", "--no-inline", "-F", "ip,sym,dso", "-i", recording.injected)
    found = ([Frame(*frame) for frame in FRAME.findall(sample)] for sample in listing.split("\n\n"))
    return [stack for stack in found if stack and GENERATED.search(stack[0].dso)]


def is_whole(stack: list[Frame]) -> bool:
    """A thread starts in libc's clone, or in a program's _start, which calls libc."""
    return any("/libc.so" in frame.dso for frame in stack[-2:]) and not GENERATED.search(stack[-1].dso)


def whole_percent(found: list[list[Frame]]) -> float:
    return 100 * sum(map(is_whole, found)) / len(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtimes", nargs="*", help="default: all")
    parser.add_argument("--unwind", default="safe", help="JITSPY_UNWIND (default: %(default)s)")
    parser.add_argument("--names", default="scan", help="JITSPY_NAMES (default: %(default)s)")
    parser.add_argument("--stack", type=int, default=STACK_BYTES, help="bytes that perf copies")
    args = parser.parse_args()
    for name in args.runtimes or RUNTIMES:
        with Box() as box:
            try:
                env = {"JITSPY_UNWIND": args.unwind, "JITSPY_NAMES": args.names}
                found = stacks(box, RUNTIMES[name].prepare(box), env, args.stack)
            except Missing as error:
                print(f"{name:12} skipped: {error}")
                continue
        print(f"{name:12} {whole_percent(found):5.1f}% of {len(found)} stacks are whole", flush=True)
        ends = Counter(tuple(frame.symbol[:50] for frame in s[-2:]) for s in found if not is_whole(s))
        for end, count in ends.most_common(3):
            print(f"{'':12} {100 * count / len(found):5.1f}% end in {' < '.join(end)}")


if __name__ == "__main__":
    main()
