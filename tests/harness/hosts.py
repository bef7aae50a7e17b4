"""Running a host with and without the library."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from harness.box import Box, Run
from harness.paths import program
from harness.recorder import record_argv
from harness.truth import Truth

# Far beyond any host's second or two, and short enough that a few hangs do not hold up a whole check.
HANG = 60


def host(name: str) -> Path:
    return program(f"preload/hosts/{name}")


def recorded(
    box: Box, argv: Sequence[object], env: Mapping[str, object], sampler: str, **options: Any
) -> Run:
    """Runs under `jitspy record`. The result has the recording's dumps, and not the summary."""
    folder = box.dir / f"recording{len(box.pids)}"
    launcher = ["env", f"LD_PRELOAD={preload}"] if (preload := options.pop("preload", None)) else []
    run = box.bare(record_argv(folder, [*launcher, *argv], sampler), env, **options)
    said = re.sub(r"(?ms)^jitspy: \d+ samples, .*", "", run.stderr)
    return dataclasses.replace(run, stderr=said, dir=folder / "jit")


def as_bare(
    box: Box,
    argv: Sequence[object],
    env: Mapping[str, object],
    truth: Truth | None = None,
    sampler: str | None = None,
    **options: Any,
) -> Run:
    """Asserts that status and output are as bare, but for our warnings. A `sampler` means `record`."""
    options = {"check": False, "timeout": HANG, **options}
    bare = box.run(argv, env, **options | {"preload": None})
    assert 0 <= bare.status < 99 and not bare.stderr, f"the host fails by itself: {bare}"
    if bare.stdout.splitlines()[-1:] and (last := bare.stdout.splitlines()[-1]).startswith("needs "):
        pytest.skip(f"{argv[1]} {last}")  # of the kernel or the user: nothing that we could install
    env = {**env, **(truth.env if truth else {})}
    run = recorded(box, argv, env, sampler, **options) if sampler else box.run(argv, env, **options)
    assert (run.status, run.stdout) == (bare.status, bare.stdout), f"{run}\nbare: {bare}"
    assert run.stderr.splitlines() == run.warnings, run.stderr
    return run
