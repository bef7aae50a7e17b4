"""The worker shares the privileges of the host's threads, but not their urgency or their lifetime."""

import pytest

from harness import Truth
from harness.hosts import as_bare, host


@pytest.mark.parametrize(
    "scenario",
    [
        "keep_capabilities",
        "real_time",
        "dlopen_from_origin",
        pytest.param("raw_thread_exit", marks=pytest.mark.slow),
    ],
)
def test_worker_is_no_obstacle(box, watch, scenario):
    truth = Truth(box)
    run = as_bare(box, [host("inheritance"), scenario], watch, truth)
    assert (truth.missed(run), run.warnings) == ([], [])


def test_exit_from_a_handler_that_interrupts_a_hook_closes_the_dump(box):
    for _ in range(10):
        assert box.run([host("inheritance"), "exit_inside_a_hook"]).dump().closed
