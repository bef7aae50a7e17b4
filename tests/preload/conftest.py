"""The engine's two homes, for the tests of hosts."""

import pytest

from harness import Truth
from harness.hosts import as_bare


@pytest.fixture(params=["host", "recorder"])
def captured(request: pytest.FixtureRequest, box: object, watch: dict[str, str]) -> object:
    """Runs a host bare, and in each home under each watcher. Asserts that no code is missed."""
    # Each sampler gets its turn, with no further runs.
    sampler = (
        {"uffd": "perf", "poll": "builtin"}[watch["JITSPY_WATCH"]] if request.param == "recorder" else None
    )

    def run(argv: list[object], **options: object) -> list[str]:
        truth = Truth(box)
        # A filter that is inherited may rule out either sampler.
        ran = as_bare(
            box, argv, watch, truth, "auto" if sampler and "deny" in options else sampler, **options
        )
        assert (truth.unrecorded(ran) if sampler else truth.missed(ran)) == []
        return ran.warnings

    return run
