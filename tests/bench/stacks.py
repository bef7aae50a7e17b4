"""Scores the source stacks of each runtime. tests/runtimes/batch.py explains the columns."""

import argparse

from harness import Box, Missing
from runtimes.batch import RUNS, score

COLUMNS = ["function", "stack", "false", "leaf", "line", "split"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=f"default: all of {' '.join(RUNS)}")
    parser.add_argument("--sampler", default="auto")
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--using", metavar="PROGRAM", help="another release of the runtime")
    args = parser.parse_args()
    if unknown := set(args.runs) - set(RUNS):
        parser.error(f"no such run: {' '.join(unknown)}")
    print(f"{'':18}" + "".join(f"{column:>9}" for column in COLUMNS))
    for name in args.runs or RUNS:
        run = RUNS[name].using(args.using) if args.using else RUNS[name]
        with Box() as box:
            try:
                result = score(box, run, args.sampler, args.seconds, hertz=249)
                row = "".join(f"{getattr(result, column):9.1f}" for column in COLUMNS)
            except Missing as error:
                row = f"skipped: {error}"
        print(f"{name:18}{row}", flush=True)


if __name__ == "__main__":
    main()
