"""LuaJIT's own functions in a recording."""

import ctypes.util

import pytest

from harness import need, need_program
from harness.paths import program
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score
from runtimes.lua.checks import MAIN, check_each_kind_of_call, check_embedded
from runtimes.scenarios import Scenarios
from runtimes.table import HOME

pytestmark = pytest.mark.slow

RELEASES = {
    "debian": (["luajit"], "builtin"),
    "debian-interpreted": (["luajit", "-joff"], "perf"),
    "rolling": ([HOME / "luajit2.1/bin/luajit"], "perf"),
    "openresty": ([HOME / "luajit-openresty2.1/bin/luajit"], "perf"),
}

INLINES_AND_CALLS_BACK = """
local ffi = require "ffi"
ffi.cdef "void qsort(void *, size_t, size_t, int (*)(void *, void *));"
local function inlined(x)
  if x < 0 then return 0 end
  return math.sin(x)
end
local function compares()
  local x = 0
  for i = 1, 4e6 do x = x + inlined(i) end
  return 0
end
ffi.C.qsort(ffi.new("int[2]"), 2, 4, compares)
"""

COMPILES = """local function spin()
  local x = 0
  for i = 1, 200 do x = x + math.sin(i) * math.cos(i) + i % 7 end
end
for _ = 1, 1000 do spin() jit.flush() end
"""


def test_stacks_are_those_of_the_program(box):
    result = score(box, RUNS["luajit"], seconds=0.5)
    assert result.stack >= 97 and result.false <= 0.5 and result.line >= 95, result


@pytest.mark.parametrize("release", RELEASES)
def test_each_kind_of_call(box, release):
    check_each_kind_of_call(box, *RELEASES[release])


def test_a_trace_shows_what_it_inlined_and_its_native_callers(box):
    need_program("luajit")
    script = box.dir / "inlines.lua"
    script.write_text(INLINES_AND_CALLS_BACK)
    found = Scenarios(
        jitspy_record(box, ["luajit", script], sampler="perf", flags=["-F", 2000]).frames(), script
    )
    found.expect("sin", MAIN + ".*sort.*;compares;inlined;")


def test_the_compiler_runs_under_the_line_that_it_compiles(box):
    need_program("luajit")
    script = box.dir / "compiles.lua"
    script.write_text(COMPILES)
    recorded = jitspy_record(box, ["luajit", script], sampler="perf", flags=["-F", 2000])
    compiling = [stack for stack in recorded.frames().elements() if ("[JIT compiler]", "", 0) in stack]
    assert sum(("spin", str(script), 3) in stack for stack in compiling) > len(compiling) / 2


def test_embedded_in_threads_and_a_fork_child(box):
    library = ctypes.util.find_library("luajit-5.1")
    need(library, "libluajit")
    check_embedded(box, program("runtimes/lua/embeds"), library)
