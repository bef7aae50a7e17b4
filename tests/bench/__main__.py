"""Measures what build/libjitspy.so costs, and prints Markdown tables."""

import argparse
import sys

from bench import runs, small
from harness import Missing

BENCHMARKS = {
    each.__name__: each
    for each in (
        runs.own,
        runs.host,
        runs.wall,
        small.start,
        small.pair,
        small.sleeping,
        small.many,
        small.soak,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("runs", nargs="*", metavar="RUN", help="for own, host and wall; default: all")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    print(f"\n{BENCHMARKS[args.benchmark].__doc__}\n")
    try:
        BENCHMARKS[args.benchmark](args.runs, args.rounds)
    except Missing as missing:
        print(f"skipped {args.benchmark}: {missing}")


main()
