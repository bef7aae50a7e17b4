"""The recorder and the built-in sampler for AArch64, under qemu-user."""

import pytest

from harness.recorder import Recorded
from harness.variants import QEMU_ARM64, arm64

pytestmark = pytest.mark.slow


def record(box, name, scenario):
    """The recording is read by this machine's own jitspy."""
    build = arm64("arm64-record")
    host = [
        *QEMU_ARM64,
        "-E",
        f"LD_PRELOAD={build}/libjitspy.so",
        build / "tests/preload/sampler" / name,
        scenario,
    ]
    run = box.bare([*QEMU_ARM64, build / "jitspy", "record", "--sampler", "builtin", "--", *host])
    return Recorded(box, run, box.dir / "jitspy.data")


def test_stack_passes_through_generated_code(box):
    stack = record(box, "work", "through_generated").stacks().most_common(1)[0][0]
    assert (stack[0], stack[-3], stack[-2][:4], stack[-1]) == ("_start", "through_generated", "jit_", "light")


@pytest.mark.parametrize("host", ["blocks_every_signal", "signals_itself_with_urg", "tiny_stack"])
def test_host_sees_what_it_sees_bare_and_is_sampled(box, host):
    recorded = record(box, "signals", host)
    bare = box.bare([*QEMU_ARM64, arm64("arm64-record") / "tests/preload/sampler/signals", host])
    assert recorded.run.stdout == bare.stdout
    assert recorded.hottest() == "burn"
