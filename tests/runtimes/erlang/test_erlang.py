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
    result = score(box, RUNS["erlang"].using(erl), sampler)
    assert result.stack >= 95 and result.false <= 0.5 and result.line >= 90, result


@releases
def test_c_code_shows_under_its_erlang_callers(box, erl):
    need_program("erlc", erl)
    (box.dir / "in_c.erl").write_text(IN_C)
    box.bare(["erlc", "in_c.erl"])
    argv = [erl, "+S", 1, "-noshell", "-s", "in_c", "main"]
    stacks = jitspy_record(box, argv, sampler="perf", flags=["-F", 2000]).frames("--frames", "all")
    by_caller = dict.fromkeys(["in_c:store/2", "in_c:update/2"], 0)
    whole = total = 0
    for stack, samples in stacks.items():
        names = [frame.name for frame in stack]
        if not any(name.startswith(("ets_insert", "erts_maps_put", "in_c:")) for name in names):
            continue
        total += samples
        whole += samples * ("in_c:main/0" in names)
        for caller, callee in zip(by_caller, ["ets_insert_2", "erts_maps_put"], strict=True):
            if callee in names and "in_c:main/0" in names:
                assert names[names.index("in_c:repeat/2") + 1] == caller, names
                by_caller[caller] += samples
    assert all(by_caller.values()) and whole >= 0.95 * total, (by_caller, whole, total)
