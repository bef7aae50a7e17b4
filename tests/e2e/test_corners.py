"""Hosts that do rare things with privileges, scheduling, exit and the arguments of hooked calls."""

import pytest

from harness import Truth
from harness.hosts import as_bare, host


@pytest.mark.parametrize(
    "scenario",
    [
        "keep_capabilities",
        "real_time",
        "dlopen_from_origin",
        "open_bad_path",
        pytest.param("raw_thread_exit", marks=pytest.mark.slow),
    ],
)
def test_host_is_unharmed_in_a_corner(box, watch, scenario):
    truth = Truth(box)
    run = as_bare(box, [host("corners"), scenario], watch, truth)
    assert (truth.missed(run), run.warnings) == ([], [])


def test_exit_from_a_handler_that_interrupts_a_hook_closes_the_dump(box):
    for _ in range(10):
        assert box.run([host("corners"), "exit_inside_a_hook"]).dump().closed
