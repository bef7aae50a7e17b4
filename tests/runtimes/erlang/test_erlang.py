"""Erlang's stacks under `jitspy record`."""

import pytest

from harness import need_program
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score
from runtimes.table import HOME

pytestmark = pytest.mark.slow
RELEASES = {"debian": "erl", "newest": HOME / "erlang/bin/erl"}
releases = pytest.mark.parametrize("erl", RELEASES.values(), ids=RELEASES.keys())

# Each of the three spends most of its time in C: in a BIF, in a function that keeps the stack pointer in a
# register, and in the collector.
IN_C = """
-module(in_c).
-export([main/0]).
main() -> repeat(ets:new(table, []), 40), halt().
repeat(_, 0) -> ok;
repeat(T, N) -> store(T, 10000), update(10000, #{}), collect(20, lists:seq(1, 9000)), repeat(T, N - 1).
store(_, 0) -> ok;
store(T, N) -> ets:insert(T, {N, N}), store(T, N - 1).
update(0, Map) -> Map;
update(N, Map) -> update(N - 1, Map#{{key, N} => N}).
collect(0, List) -> List;
collect(N, List) -> erlang:garbage_collect(), collect(N - 1, List).
"""


@releases
def test_stacks_and_lines(box, erl, sampler):
    result = score(box, RUNS["erlang"].using(erl), sampler, seconds=2)
    # The rest is the scheduler's own time, which grows with the machine's load.
    assert result.function >= 85 and result.stack >= 0.99 * result.function and result.false <= 0.5, result
    assert result.line >= 0.98 * result.function, result


@releases
def test_c_code_shows_under_its_erlang_callers(box, erl):
    need_program("erlc", erl)
    (box.dir / "in_c.erl").write_text(IN_C)
    box.bare(["erlc", "in_c.erl"])
    argv = [erl, "+S", 1, "-noshell", "-s", "in_c", "main"]
    stacks = jitspy_record(box, argv, sampler="perf", flags=["-F", 2000]).frames("--frames", "all")
    callees = {
        "in_c:store/2": "ets_insert_2",
        "in_c:update/2": "erts_hashmap_insert",
        "in_c:collect/2": "[garbage collector]",
    }
    named = {tuple(frame.name for frame in stack) for stack in stacks}
    for caller, callee in callees.items():
        assert any(caller in names and callee in names and "in_c:main/0" in names for names in named), caller
    for names in named:
        assert len(set(callees) & set(names)) <= 1, names
        assert "in_c:store/2" in names or not {"ets_insert_2", "in_c:main/0"} <= set(names), names
