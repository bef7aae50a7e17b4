"""The real runtimes, unmodified, through real perf. scripts/score gives the exact figures."""

import itertools

import pytest

from harness import record
from runtimes.score import SCAN, covered, matched, named, own_samples, profile
from runtimes.table import HERTZ, RUNTIMES

pytestmark = pytest.mark.slow

# A few points below what docs/performance.md shows, since runtimes compile differently in each run.
LEAST_MATCHED = 95
LEAST_NAMED = 95

TELLING = ["node", "node-tsc", "java", "java-jdeps", "dotnet", "julia", "erlang", "onednn"]
TELLING += ["luajit", "php", "pypy"]


def test_scanner_finds_the_functions_that_the_runtime_lists(box, runtime):
    flagged = profile(box, runtime, SCAN, own_flag=True, hertz=HERTZ)
    assert covered(flagged.samples) >= 99
    assert matched(flagged.samples, flagged.truth, runtime.by_name) >= LEAST_MATCHED


def test_polling_covers_an_ordinary_users_run_and_changes_no_output(box, runtime):
    bare = box.bare(runtime.argv(), runtime.environment(box), user=True)
    polled = profile(box, runtime, SCAN | {"JITSPY_WATCH": "poll"}, user=True, hertz=HERTZ)
    assert (polled.run.stdout, polled.run.stderr) == (bare.stdout, bare.stderr)
    assert covered(polled.samples) >= 99


@pytest.mark.parametrize("name", [name for name, row in RUNTIMES.items() if row.has_map or name in TELLING])
def test_default_settings_name_the_samples_by_the_map_and_by_the_dump(box, name):
    """The map alone covers them, in disjoint lines. The dump has source names, where the runtime can tell."""
    runtime = RUNTIMES[name].prepare(box)
    recording = record(box, runtime.argv(), runtime.environment(box), hertz=HERTZ)
    assert recording.run.warnings == []
    if runtime.has_map:
        assert covered(own_samples(recording, inject=False)) >= 99
        spans = sorted(recording.run.map(recording.pid))
        assert all(one.start + one.size <= two.start for one, two in itertools.pairwise(spans))
    if name in TELLING:
        assert named(own_samples(recording), runtime) >= LEAST_NAMED
