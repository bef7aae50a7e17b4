"""The real runtimes, unmodified, through real perf. scripts/score gives the exact figures."""

import itertools

import pytest

from runtimes.score import SCAN, covered, matched, named, profile
from runtimes.table import HERTZ, RUNTIMES

pytestmark = pytest.mark.slow

# Below what docs/performance.md shows, since a loaded machine delays looks and so blurs births.
LEAST_MATCHED = 80
LEAST_NAMED = 90

TELLING = ["node", "node-tsc", "java", "java-jdeps", "dotnet", "julia", "erlang", "onednn"]


def test_scanner_finds_the_functions_that_the_runtime_lists(box, runtime):
    flagged = profile(box, runtime, SCAN, own_flag=True, hertz=HERTZ)
    assert covered(flagged.samples) >= 99
    assert matched(flagged.samples, flagged.truth, runtime.by_name) >= LEAST_MATCHED


def test_polling_covers_an_ordinary_users_run_and_changes_no_output(box, runtime):
    bare = box.bare(runtime.argv(), runtime.environment(box), user=True)
    polled = profile(box, runtime, SCAN | {"JITSPY_WATCH": "poll"}, user=True, hertz=HERTZ)
    assert (polled.run.stdout, polled.run.stderr) == (bare.stdout, bare.stderr)
    assert covered(polled.samples) >= 99


@pytest.mark.parametrize("runtime", [name for name, row in RUNTIMES.items() if row.has_map], indirect=True)
def test_map_alone_names_the_samples_in_disjoint_lines(box, runtime):
    mapped = profile(box, runtime, {}, inject=False, hertz=HERTZ)
    assert covered(mapped.samples) >= 99
    assert mapped.run.warnings == []
    spans = sorted(mapped.run.map(mapped.samples[0].pid))
    assert all(one.start + one.size <= two.start for one, two in itertools.pairwise(spans))


@pytest.mark.parametrize("runtime", TELLING, indirect=True)
def test_runtime_that_can_tell_gives_source_names_with_no_flag(box, runtime):
    assert named(profile(box, runtime, {}).samples, runtime) >= LEAST_NAMED
