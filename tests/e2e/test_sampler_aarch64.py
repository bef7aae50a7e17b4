"""The recorder and the built-in sampler for AArch64, under qemu-user."""

import functools
import os
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, ROOT, need, need_program
from harness.recorder import Recorded

pytestmark = pytest.mark.slow

SYSROOT = Path(os.environ.get("JITSPY_ARM64_ROOT", "/opt/jitspy-arm64"))
QEMU = ["qemu-aarch64", "-L", SYSROOT]


@functools.cache
def cross_build():
    need_program("aarch64-linux-gnu-gcc", "qemu-aarch64")
    unwinder = SYSROOT / "usr/lib/aarch64-linux-gnu/libunwind-aarch64.so"
    need(unwinder.exists(), f"{unwinder}, from scripts/install-arm64")
    env = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))}
    build = f"BUILD={os.path.relpath(BUILD, ROOT)}"
    subprocess.run(["make", "-s", "-C", ROOT, build, "arm64-record"], env=env, check=True)
    return BUILD / "arm64"


def record(box, name, scenario):
    """The recording is read by this machine's own jitspy."""
    build = cross_build()
    host = [*QEMU, "-E", f"LD_PRELOAD={build}/libjitspy.so", build / "tests/sampler" / name, scenario]
    run = box.bare([*QEMU, build / "jitspy", "record", "--sampler", "builtin", "--", *host])
    return Recorded(box, run, box.dir / "jitspy.data")


def test_stack_passes_through_generated_code(box):
    stack = record(box, "work", "through_generated").stacks().most_common(1)[0][0]
    assert (stack[0], stack[-3], stack[-2][:4], stack[-1]) == ("_start", "through_generated", "jit_", "light")


@pytest.mark.parametrize("host", ["blocks_every_signal", "signals_itself_with_urg", "tiny_stack"])
def test_host_sees_what_it_sees_bare_and_is_sampled(box, host):
    recorded = record(box, "signals", host)
    assert recorded.run.stdout == box.bare([*QEMU, cross_build() / "tests/sampler/signals", host]).stdout
    assert recorded.hottest() == "burn"
