"""The concurrent parts under ThreadSanitizer."""

import platform
import re

import pytest

from harness import need_program
from harness.variants import variant

pytestmark = pytest.mark.slow

# The library comes before TSan's runtime, whose start must therefore call none of our hooks: no alternate
# stack and no symbolizer. `addr2line -fe FILE OFFSET` reads a report. A fork child starts a worker.
OPTIONS = {"TSAN_OPTIONS": "use_sigaltstack=0:symbolize=0:die_after_fork=0"}
# TSan has no room for the addresses that newer kernels choose at random.
FIXED_ADDRESSES = ["setarch", platform.machine(), "-R"]


@pytest.fixture(scope="module")
def tsan():
    need_program("gcc")
    return variant("tsan")


def run_toy(box, tsan, words, env):
    argv = [tsan / "tests/toys/medley", *words]
    return box.run(argv, env | OPTIONS, preload=tsan / "libjitspy.so", under=FIXED_ADDRESSES, check=False)


def test_ring_has_no_race(box, tsan):
    run = box.bare([tsan / "tests/capture/ring_test"], under=FIXED_ADDRESSES)
    assert "100%" in run.stdout and run.stderr == ""


@pytest.mark.parametrize("forks", [0, 1])
def test_threads_that_map_name_and_unmap_code_have_no_race(box, tsan, watch, forks):
    run = run_toy(box, tsan, ["crowd", 100, forks], watch)
    assert (run.stderr, run.status, run.stdout) == ("", 0, "all threads ended\n")
    names = {load.name for load in run.dump().loads}
    assert any(name.startswith("told_") for name in names) and any(name.startswith("jit_") for name in names)


def test_stopping_and_restarting_the_worker_has_no_race(box, tsan, watch):
    run = run_toy(box, tsan, ["lifetime"], watch)
    assert (run.stderr, run.status) == ("", 7) and run.dump().loads


def test_worker_keeps_the_engine_when_threads_race_to_start_it(box, tsan):
    """The worker's CPU time is counted only while it does."""
    for _ in range(8):
        run = run_toy(box, tsan, ["crowd", 4, 0], {"JITSPY_LOG": "stats"})
        assert int(re.search(r"(\d+) us of CPU time", run.stderr)[1]) > 0
