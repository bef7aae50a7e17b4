"""JavaScript's own functions in a recording."""

import pytest

from harness import need_program, record
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score
from runtimes.scenarios import record_scenarios
from runtimes.table import HOME
from runtimes.test_names import hottest

pytestmark = pytest.mark.slow

OLDEST, NEWEST = HOME / "nodejs16/bin/node", HOME / "nodejs/bin/node"
TIERS = {
    "optimized": NEWEST,
    "interpreted": "node --no-opt --no-sparkplug",
    "sparkplug": "node --no-opt --no-maglev",
    "maglev-with-no-position-table": f"{HOME}/nodejs24/bin/node --no-opt",
}
RAN_AS = dict(
    zip(
        TIERS,
        [("inlined", "TurboFan"), ("interpreted", ""), ("compiled", "Sparkplug"), ("inlined", "Maglev")],
    )
)


@pytest.mark.parametrize("tier", TIERS)
def test_stacks_are_those_of_the_program(box, tier):
    result = score(box, RUNS["node"].using(TIERS[tier]))
    assert result.stack >= 93 and result.false <= 0.5 and result.line >= 90 and result.leaf >= 15, result
    row = next(row for row in result.recorded.report()["rows"] if row["name"] == "mix_bits")
    assert RAN_AS[tier] in [(each["execution"], each["tier"]) for each in row["executions"]], row


@pytest.mark.parametrize("node", [OLDEST, "node", NEWEST], ids=["oldest", "system", "newest"])
def test_each_kind_of_call(box, node):
    found = record_scenarios(
        box, [node, "--expose-gc", "--stress-compaction"], "js", "builtin" if node == "node" else "perf"
    )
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


def test_perf_gets_the_line_of_inlined_code(box):
    need_program(NEWEST)
    (box.dir / "callee.js").write_text(
        "exports.step = (sum, i) =>\n  Math.sqrt(Math.sqrt(sum + i) / 1.1) / 1.3;\n"
    )
    loop = """const { step } = require("./callee.js");
        (sum => { for (let i = 0; i < 2e7; i++) sum = step(sum, i); return sum; })(1);"""
    symbol, place = hottest(record(box, [NEWEST, "--no-concurrent-osr", "-e", loop], hertz=500))
    assert "step" not in symbol and place == "callee.js:2"


def test_moving_its_own_text_to_large_pages_does_no_harm(box):
    need_program("node")
    argv = ["node", "--use-largepages=on", "-p", "6 * 7"]
    assert box.run(argv).stdout == jitspy_record(box, argv).run.stdout == "42\n"
