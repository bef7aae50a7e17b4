"""What a toy JIT says that it ran (tests/support/toy.h), and how dumps and samples compare with that."""

import bisect
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from harness.box import Box, Run
from harness.formats import Dump
from harness.perf import Sample


class Ran(NamedTuple):
    """One function, during one stretch of time."""

    pid: int
    id: int
    since: int
    until: int
    start: int
    code: bytes


class Truth:
    def __init__(self, box: Box) -> None:
        self.path = Path(box.dir, f"truth{len(box.pids)}")
        self.path.touch()
        self.path.chmod(0o666)
        self.env = {"TOY_TRUTH": str(self.path)}

    def read(self) -> list[Ran]:
        rows = [line.split() for line in self.path.read_text().splitlines()]
        if not rows:
            raise RuntimeError("the toy ran nothing")
        return [Ran(*(int(field, 16) for field in row[:-1]), bytes.fromhex(row[-1])) for row in rows]

    def missed(self, run: Run) -> list[str]:
        """Says which functions are not in their process's dump, byte for byte, when they last ran."""
        dumps = {pid: run.dump(pid) for pid in run.dumped_pids}
        return [
            f"function {ran.id} of {ran.pid} at {ran.start:#x}"
            for ran in self.read()
            if ran.pid not in dumps or not _holds(dumps[ran.pid], ran)
        ]

    def unrecorded(self, run: Run) -> list[str]:
        """As `missed`, for a recording: there a child's code may be in its parent's dump."""
        dumps = [run.dump(pid) for pid in run.dumped_pids]
        return [
            f"function {ran.id} of {ran.pid} at {ran.start:#x}"
            for ran in self.read()
            if not any(_holds(dump, ran) for dump in dumps)
        ]

    def pairs(self, samples: list[Sample]) -> Counter:
        """Counts (function id, symbol) over the samples that fell in a function while it ran."""
        runs = sorted(self.read(), key=lambda ran: (ran.pid, ran.since))
        keys = [(ran.pid, ran.since) for ran in runs]
        found = ((runs[bisect.bisect_right(keys, (each.pid, each.stamp)) - 1], each) for each in samples)
        return Counter(
            (ran.id, each.symbol)
            for ran, each in found
            if ran.pid == each.pid
            and each.stamp <= ran.until
            and 0 <= each.address - ran.start < len(ran.code)
        )


def _holds(dump: Dump, ran: Ran) -> bool:
    load = dump.at(ran.start, ran.until)
    return bool(load) and load.code[ran.start - load.start :].startswith(ran.code)
