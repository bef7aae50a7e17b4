"""Perl's own subs in a recording."""

import pytest

from runtimes.batch import RUNS, score
from runtimes.scenarios import record_scenarios
from runtimes.table import HOME

pytestmark = pytest.mark.slow

TOP = r"\(top level\);"
RELEASES = {
    "debian": ("/usr/bin/perl", "builtin"),
    "5.22": (HOME / "perl5.22/bin/perl", "perf"),
    "5.32": (HOME / "perl5.32/bin/perl", "perf"),
    "5.44": (HOME / "perl5.44/bin/perl", "perf"),
}


def test_stacks_are_those_of_the_program(box):
    result = score(box, RUNS["perl"], seconds=0.5)
    assert result.stack >= 97 and result.false <= 0.5 and result.line >= 97, result


@pytest.mark.parametrize("release", RELEASES)
def test_each_kind_of_call(box, release):
    command, sampler = RELEASES[release]
    found = record_scenarios(box, [command], "pl", sampler)
    found.expect("parse;main::burn", TOP + "Shop::Orders::parse;main::burn")
    found.expect_place("Shop::Orders::parse", "# in Orders.parse")
    found.expect("DESTROY;main::burn", TOP + "Shop::Orders::DESTROY;main::burn")
    found.expect("compiles", TOP + "main::BEGIN;main::compiles;main::burn")
    found.expect("finds;.*burn", TOP + r"main::finds;[^;]*Util[^;]*;main::__ANON__;main::burn")
    found.expect("compares", TOP + "main::sorts;main::compares;main::burn")
    found.expect("matches;CORE", TOP + "main::matches;CORE::m//")
    found.expect("in_eval", TOP + r"\(eval\);main::in_eval;main::burn")
    found.expect("in_thread", ".*main::in_thread;main::burn")
    found.expect("in_child", TOP + "main::in_child;main::burn")
    found.expect("too_deep;main::burn", r"\[truncated\];main::too_deep;")
    found.expect_made_functions(has_files=False)
