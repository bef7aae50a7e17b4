"""What holds for both Lua and LuaJIT."""

from collections.abc import Sequence

from harness import Box
from harness.recorder import jitspy_record
from runtimes.scenarios import Scenarios, record_scenarios

MAIN = r"\(main chunk\);"

EMBEDDED = """
local each_order = ...
local function visit()
  local x = 0
  for i = 1, 2e6 do x = x + #tostring(i % 7 > 5) end
end
each_order(visit)
"""


def check_each_kind_of_call(box: Box, command: Sequence[object], sampler: str) -> Scenarios:
    found = record_scenarios(box, command, "lua", sampler)
    found.expect("parse;burn", MAIN + "Orders:parse;burn")
    found.expect_place("Orders:parse", "-- in Orders.parse")
    found.expect("load;burn", MAIN + r"Orders\.load;burn")
    found.expect("in_coroutine;burn", MAIN + r"resumes;coroutine\.resume;in_coroutine;burn")
    found.expect("compares", MAIN + r"sorts;table\.sort;compares;burn")
    found.expect("__index", MAIN + "indexes;__index;burn")
    found.expect("handles", MAIN + r"throws;xpcall;\(anonymous\);error;handles;burn")
    found.expect(r"allocates;.*collector", MAIN + r"allocates;\[garbage collector\]")
    found.expect("too_deep;burn", r"\[truncated\];too_deep;")
    found.expect_made_functions(has_files=False)
    return found


def check_embedded(box: Box, embeds: object, library: str) -> None:
    script = box.dir / "embedded.lua"
    script.write_text(EMBEDDED)
    recorded = jitspy_record(box, [embeds, library, script], sampler="perf", flags=["-F", 2000])
    rows = recorded.report("--by", "thread")["rows"]
    assert len(rows) == 3
    for row in rows:
        found = Scenarios(recorded.frames("--thread", row["tid"]), script)
        found.expect(r";visit\b", r".*run_script;.*" + MAIN + "each_order;(call;)?visit")
