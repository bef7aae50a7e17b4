"""`jitspy record`, and what the command reads back from its recordings."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.box import Box, Run
from harness.needs import need, need_perf, need_program
from harness.paths import JITSPY, program
from harness.pprof import read_stacks

CONTAINER = ["perf_event_open", "userfaultfd"]  # what Docker's seccomp profile denies


def work(*words: object) -> list:
    """The command line of a program whose profile is known."""
    return [program("preload/sampler/work"), *words]


def in_pid_namespace(box: Box) -> list[str]:
    """The words that run a command as the first process of a pid namespace."""
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    need_program("unshare")
    need(box.bare([*unshare, "true"], check=False).status == 0, "user namespaces")
    return unshare


class Recorded:
    def __init__(self, box: Box, run: Run | None, path: Path) -> None:
        self.box, self.run, self.path = box, run, path

    def report(self, *options: object) -> dict[str, Any]:
        return json.loads(self.box.bare([JITSPY, "report", "-i", self.path, "--json", *options]).stdout)

    def samples(self, by: str = "function") -> Counter:
        """Each row's own samples."""
        counts: Counter = Counter()
        for row in self.report("--by", by)["rows"]:
            counts[row["name"]] += row["self_samples"]
        return +counts

    def hottest(self) -> str:
        return self.samples().most_common(1)[0][0]

    def stacks(self) -> Counter:
        """The weight of each stack, a tuple of names with the outermost first."""
        text = self.box.bare([JITSPY, "export", "-i", self.path, "--format", "folded", "-o", "-"]).stdout
        rows = (line.rpartition(" ") for line in text.splitlines())
        return Counter({tuple(stack.split(";")): int(weight) for stack, _, weight in rows})

    def frames(self, *options: object) -> Counter:
        """The samples of each stack, a tuple of (name, file, line) with the outermost first."""
        profile = self.box.dir / "frames.pb.gz"
        profile.unlink(missing_ok=True)
        self.box.bare([JITSPY, "export", "-i", self.path, "-o", profile, *options])
        return read_stacks(profile)


def record_argv(path: Path, argv: Sequence[object], sampler: str, flags: Sequence[object] = ()) -> list:
    if sampler == "perf":
        need_perf()
    return [JITSPY, "record", "-o", path, "--sampler", sampler, *flags, "--", *argv]


def jitspy_record(
    box: Box,
    argv: Sequence[object],
    env: Mapping[str, object] | None = None,
    *,
    sampler: str = "builtin",
    flags: Sequence[object] = (),
    **options: Any,
) -> Recorded:
    """`Box.bare` under `jitspy record`, which gets the further options `flags`."""
    path = box.dir / f"recording{len(box.pids)}"
    return Recorded(box, box.bare(record_argv(path, argv, sampler, flags), env, **options), path)
