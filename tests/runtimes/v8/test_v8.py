"""JavaScript's own functions in a recording."""

from collections import Counter

import pytest

from harness import need_program
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score
from runtimes.scenarios import record_scenarios
from runtimes.table import HOME, WORK

pytestmark = pytest.mark.slow

OLDEST, NEWEST = HOME / "nodejs16/bin/node", HOME / "nodejs/bin/node"
TIERS = {
    "optimized": (NEWEST, "builtin"),
    "interpreted": ("node --no-opt --no-sparkplug", "perf"),
    "sparkplug": ("node --no-opt --no-maglev", "perf"),
    "maglev-with-no-position-table": (f"{HOME}/nodejs24/bin/node --no-opt", "perf"),
}


@pytest.mark.parametrize("tier", TIERS)
def test_stacks_are_those_of_the_program(box, tier):
    command, sampler = TIERS[tier]
    result = score(box, RUNS["node"].using(command), sampler)
    assert result.stack >= 93 and result.false <= 0.5 and result.line >= 90 and result.leaf >= 15, result


@pytest.mark.parametrize("node", [OLDEST, "node", NEWEST], ids=["oldest", "system", "newest"])
def test_each_kind_of_call(box, node):
    found = record_scenarios(box, [node, "--expose-gc", "--stress-compaction"], "js", "perf")
    main = r".*Module\._compile;\(anonymous\);"
    found.expect("parse;burn", main + r"Orders\.parse;burn")
    found.expect_place("Orders.parse", "// in Orders.parse")
    found.expect("GET", main + "GET /größe;burn")
    found.expect("inGenerator;burn", main + "drains;.*inGenerator;burn")
    found.expect("afterAwait;burn", ".*RunMicrotasks.*;afterAwait;burn")
    found.expect("inComparison;burn", main + "sorts;Builtins_ArrayPrototypeSort;.*inComparison;burn")
    found.expect("inReviver;burn", main + "parses;v8::internal::Builtin_JsonParse;.*inReviver;burn")
    found.expect("fromWasm;burn", main + "callsWasm;relay;fromWasm;burn")
    found.expect("afterCompaction;burn", main + "afterCompaction;burn")
    found.expect("collects;.*GC|collects;.*Garbage", main + r"collects;.*\[garbage collector\]$")
    found.expect("tooDeep;burn", r"\[truncated\];tooDeep;")
    found.expect("inWorker;burn", main + "inWorker;burn")
    found.expect_made_functions()


def test_tiers_and_inlining_are_told(box):
    need_program(NEWEST)
    argv = [NEWEST, "--no-concurrent-recompilation", WORK / "batch/batch.js"]
    rows = jitspy_record(box, argv, {"BATCH_MS": 500}).report()["rows"]
    ran_as = Counter({row["name"]: row for row in rows})
    assert ran_as["mix_bits"]["file"].endswith("batch.js")
    assert "inlined" in str(ran_as["mix_bits"]) and "TurboFan" in str(rows)


def test_moving_its_own_text_to_large_pages_does_no_harm(box):
    need_program("node")
    argv = ["node", "--use-largepages=on", "-p", "6 * 7"]
    assert box.run(argv).stdout == jitspy_record(box, argv).run.stdout == "42\n"
