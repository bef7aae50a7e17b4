"""Real perf: record, inject and script."""

import functools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness.box import Box, Run
from harness.needs import need_perf

# With no build-id cache, inject takes a third of the time and leaves nothing in ~/.debug.
PERF = ["perf", "--buildid-dir", "/dev/null"]
GENERATED = re.compile(
    r"perf-\d+\.map$|^//anon|^/memfd:|^/dev/zero|^/anon_hugepage|^\[(anon|heap|unknown)|sbcl\.core$"
    r"|/jitted-\d+-[\d-]+\.so$"
)
SAMPLE = re.compile(r"(?m)^\s*(\d+)\s+(\d+)\.(\d{9}):\s+([0-9a-f]+) (.*) \((/.*|\[.*\])\)$")


class Sample(NamedTuple):
    pid: int
    stamp: int  # nanoseconds on CLOCK_MONOTONIC
    address: int
    symbol: str | None
    dso: str


class Recording:
    def __init__(self, box: Box, run: Run, data: Path, user: bool) -> None:
        self.box, self.run, self.data, self._user = box, run, data, user
        self.pids = Counter(map(int, self.perf("script", "-G", "-i", data, "-F", "pid").split()))
        box.pids.update(self.pids)

    @property
    def pid(self) -> int:
        """The process with the most samples."""
        return self.pids.most_common(1)[0][0]

    def perf(self, *arguments: object) -> str:
        """What a perf command prints, run as the user who recorded."""
        return self.box.bare([*PERF, *arguments], user=self._user).stdout

    @functools.cached_property
    def injected(self) -> Path:
        """The recording after `perf inject --jit`."""
        path = self.data.with_suffix(".injected")
        self.perf("inject", "--jit", "-i", self.data, "-o", path)
        return path

    def samples(self, inject: bool = True) -> list[Sample]:
        """All samples, named by the jitdump or, without `inject`, by the perf map."""
        data = self.injected if inject else self.data
        listing = self.perf("script", "-G", "--ns", "-F", "pid,time,ip,sym,dso", "-i", data)
        return [
            Sample(
                int(pid), int(seconds + nanos), int(ip, 16), None if symbol == "[unknown]" else symbol, dso
            )
            for pid, seconds, nanos, ip, symbol, dso in SAMPLE.findall(listing)
        ]

    def generated(self, inject: bool = True) -> list[Sample]:
        """The samples that fell in generated code, in any process."""
        return [sample for sample in self.samples(inject) if GENERATED.search(sample.dso)]


def record(
    box: Box,
    argv: Sequence[object],
    env: Mapping[str, object] | None = None,
    *,
    perf: Sequence[object] = (),
    event: str = "cpu-clock:u",
    hertz: int = 2000,
    user: bool = False,
    **options: Any,
) -> Recording:
    """`Box.run` under `perf record`, which gets the further options `perf`."""
    need_perf(user)
    data = box.dir / f"perf{len(box.pids)}.data"
    under = [*PERF, "record", "-qNB", "--no-bpf-event", "-k", "mono", "-e", event, "-F", hertz, "-o", data]
    run = box.run(argv, env, under=[*under, *perf, "--"], user=user, **options)
    return Recording(box, run, data, user)
