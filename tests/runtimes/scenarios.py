"""Checks the stacks of a program in workloads/scenarios/, which calls `burn` in many ways."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from harness import Box, need_program
from harness.recorder import jitspy_record
from runtimes.table import WORK

# Of CPU time for each way. The built-in sampler takes only one sample in each tick of the kernel.
SECONDS = {"perf": 0.02, "builtin": 0.1}


class Scenarios:
    def __init__(self, stacks: Counter, source: Path) -> None:
        self.stacks, self.source = stacks, source
        self.paths = Counter()
        for stack, samples in stacks.items():
            self.paths[";".join(frame.name for frame in stack)] += samples

    def expect(self, part: str, whole: str, share: float = 0.9) -> None:
        """Of the stacks in which the pattern `part` is found, this share matches `whole` from the root."""
        paths = Counter({path: samples for path, samples in self.paths.items() if re.search(part, path)})
        right = sum(samples for path, samples in paths.items() if re.match(whole, path))
        assert right and right >= share * paths.total(), (part, [path[-600:] for path in paths])

    def expect_place(self, name: str, marker: str) -> None:
        """The function's frames have the file, and the line with the comment `marker`."""
        line = 1 + [marker in row for row in self.source.read_text().splitlines()].index(True)
        frames = {frame for stack in self.stacks for frame in stack[:-1] if frame.name == name}
        assert frames == {(name, str(self.source), line)}

    def expect_made_functions(self, has_files: bool = True) -> None:
        """Each has its own file, and the caller of its parity: none has the name of one that it replaced."""
        found = set()
        for stack in self.stacks:
            callers = [frame.name[-1] for frame in stack if re.search(r"calls_\d$", frame.name)]
            for frame in stack:
                if match := re.search(r"made_(\d+)$", frame.name):
                    assert match[1] in frame.file or not has_files, stack
                    assert callers == [str(int(match[1]) % 2)], stack
                    found.add(match[1])
        assert len(found) >= 5


def record_scenarios(box: Box, command: Sequence[object], suffix: str, sampler: str) -> Scenarios:
    need_program(command[0])
    source = WORK / "scenarios" / f"scenarios.{suffix}"
    recorded = jitspy_record(box, [*command, source, SECONDS[sampler]], sampler=sampler, flags=["-F", 2000])
    assert "cannot verify" not in recorded.run.stderr
    return Scenarios(recorded.frames(), source)
