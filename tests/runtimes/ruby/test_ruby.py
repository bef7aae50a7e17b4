"""Ruby's own methods in a recording."""

import pytest

from runtimes.batch import RUNS, score
from runtimes.scenarios import record_scenarios
from runtimes.table import HOME

pytestmark = pytest.mark.slow

NEWEST = HOME / "ruby/bin/ruby"
RELEASES = {
    "debian": (["/usr/bin/ruby"], "builtin"),
    "3.2": ([HOME / "ruby3.2/bin/ruby"], "perf"),
    "3.4-yjit": ([HOME / "ruby3.4/bin/ruby", "--yjit", "--yjit-call-threshold=1"], "perf"),
    "newest": ([NEWEST], "perf"),
    "newest-yjit": ([NEWEST, "--yjit", "--yjit-call-threshold=1"], "perf"),
}


def test_stacks_are_those_of_the_program(box):
    result = score(box, RUNS["ruby-yjit"])
    assert result.stack >= 0.99 * result.function >= 92 and result.false <= 0.5 and result.line >= 90, result


@pytest.mark.parametrize("release", RELEASES)
def test_each_kind_of_call(box, release):
    command, sampler = RELEASES[release]
    found = record_scenarios(box, command, "rb", sampler)
    found.expect("#parse;Object#burn", "<main>;Shop::Orders#parse;Object#burn")
    found.expect_place("Shop::Orders#parse", "# in Orders.parse")
    found.expect(
        "Orders.load;.*burn",
        r"<main>;Shop::Orders\.load;Enumerable#each_slice;.*block in Shop::Orders\.load;",
    )
    found.expect("größe", "<main>;Object#größe;Object#burn")
    found.expect("in_fiber;Object#burn", "block in <main>;Object#in_fiber;Object#burn")
    found.expect(
        "Comparer#call",
        r"<main>;Object#sorts;Fiddle::Function#call;.*ffi_call.*sort.*;Comparer#call;Object#burn",
    )
    found.expect("in_thread", "block in <main>;Object#in_thread;Object#burn")
    found.expect("in_child", r"<main>;Kernel#fork;block in <main>;Object#in_child;Object#burn")
    found.expect("collects;GC", r"<main>;Object#collects;GC\.start;\[garbage collector\]")
    found.expect("too_deep;Object#burn", r"\[truncated\];Object#too_deep;")
    found.expect_made_functions()
