"""What a test needs of the machine. One that lacks it is skipped by name, or fails in CI."""

import functools
import os
import shutil
import subprocess

NOBODY = 65534


class Missing(RuntimeError):
    """The machine lacks something optional."""


def need(condition: object, what: str) -> None:
    if not condition:
        raise Missing(f"needs {what}")


def need_program(*names: object) -> None:
    for name in names:
        need(shutil.which(str(name)), str(name))


def credentials(user: bool) -> dict:
    """Arguments that make a subprocess an ordinary user's. Unless we are root, it is one already."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if user and os.geteuid() == 0 else {}


@functools.cache
def _perf_records(user: bool) -> bool:
    argv = ["perf", "record", "-qNB", "-e", "cpu-clock:u", "-o", "/dev/null", "true"]
    return subprocess.run(argv, cwd="/", capture_output=True, **credentials(user)).returncode == 0


def need_perf(user: bool = False) -> None:
    need_program("perf")
    need(_perf_records(user), "a perf that may record (sysctl kernel.perf_event_paranoid=2)")
