"""Each system call and allocation of the library fails in turn, and the host must not notice."""

import errno
import itertools
import os
import struct
import subprocess

import pytest

from harness import Box, program, read_dump
from harness.formats import map_path

# As in tests/support/fault.c: first, sequel, error, count, failed call.
PLAN = struct.Struct("=5q")
ONCE, SAME_CALL_FROM_THEN_ON, ALL_FROM_THEN_ON = range(3)
FAULTS = {
    "once": (ONCE, errno.ENOMEM),
    "same-call-from-then-on": (SAME_CALL_FROM_THEN_ON, errno.EPERM),
    "all-from-then-on": (ALL_FROM_THEN_ON, errno.EIO),
}
# The scenarios, and how many programs each runs: a lasting fault meets the fork child and the exec anew.
PROGRAMS = {"memory": 1, "names": 1, "lifetime": 3}
# A run takes milliseconds, and the library's longest wait is 10 s.
HANG = 60
# Lasting faults that begin at neighbouring calls are much alike. `make faults` tries them all.
STEP = int(os.environ.get("FAULT_STEP", "7"))


def run_with_fault(box, argv, env, first, fault):
    """The run, how many calls the library made, and the number of the one that failed first."""
    plan = box.dir / "plan"
    plan.write_bytes(PLAN.pack(first, *FAULTS[fault], 0, 0))
    env = {**env, "FAULT_PLAN": plan}
    try:
        run = box.run(argv, env, preload=program("faulty_lib.so"), check=False, timeout=HANG)
    except subprocess.TimeoutExpired:
        pytest.fail(f"the host hangs when call {first} fails")
    return run, *PLAN.unpack(plan.read_bytes())[-2:]


def harm_done(run, bare, most_lines):
    if (run.status, run.stdout) != (bare.status, bare.stdout):
        yield f"status {run.status}, output {run.stdout!r}"
    # Who asks for userfaultfd by name is told that it failed, whatever else fails later.
    complaints = [line for line in run.warnings if "userfaultfd" not in line]
    if run.stderr.splitlines() != run.warnings or len(complaints) > most_lines:
        yield f"errors {run.stderr!r}"
    for path in run.dir.rglob("jit-*.dump"):
        if path.stat().st_size and read_dump(path).tail:
            yield "a torn record in the dump"
    if map_path(run.pid).exists() and map_path(run.pid).read_bytes()[-1:] not in (b"", b"\n"):
        yield "a torn line in the map"


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("scenario", PROGRAMS)
def test_host_survives_each_failure(box, watch, scenario, fault):
    argv = [program("toys/medley"), scenario]
    bare = box.bare(argv, check=False)
    most_lines = 1 if fault == "once" else PROGRAMS[scenario]
    harm = []
    for first in itertools.count(1, 1 if fault == "once" else STEP):
        with Box() as scratch:
            run, calls, failed = run_with_fault(scratch, argv, watch, first, fault)
            harm += [f"call {first} (number {failed}): {each}" for each in harm_done(run, bare, most_lines)]
            if calls < first:  # so this run had no fault
                assert run.dump().loads and not run.warnings and calls > 100
                break
    assert not harm, "\n".join(harm)
