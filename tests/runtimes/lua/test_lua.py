"""Lua's own functions in a recording."""

import ctypes.util

import pytest

from harness import need, need_program
from harness.paths import program
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score
from runtimes.lua.checks import check_each_kind_of_call, check_embedded
from runtimes.table import HOME

pytestmark = pytest.mark.slow

RELEASES = {
    "5.1": ("lua5.1", "perf"),
    "5.2": ("lua5.2", "perf"),
    "5.3": ("lua5.3", "perf"),
    "5.4": ("lua5.4", "builtin"),
    "5.5": (HOME / "lua5.5/bin/lua", "perf"),
}
LOOP = "local x = 0\nfor i = 1, 6e6 do x = x + i % 7 end\n"


def innermost(recorded):
    return recorded.frames().most_common(1)[0][0][-1]


def test_stacks_are_those_of_the_program(box):
    result = score(box, RUNS["lua"], seconds=0.5)
    assert result.stack >= 97 and result.false <= 0.5 and result.line >= 97, result


@pytest.mark.parametrize("release", RELEASES)
def test_each_kind_of_call(box, release):
    command, sampler = RELEASES[release]
    check_each_kind_of_call(box, [command], sampler)


@pytest.mark.parametrize("release", RELEASES)
def test_a_program_with_no_function_has_lines_and_an_absolute_path(box, release):
    need_program(RELEASES[release][0])
    (box.dir / "loop.lua").write_text(LOOP)
    recorded = jitspy_record(box, [RELEASES[release][0], "loop.lua"], sampler="perf", flags=["-F", 2000])
    assert innermost(recorded) == ("(main chunk)", str(box.dir / "loop.lua"), 2)


def test_a_function_whose_source_is_gone_has_no_name(box):
    need_program("lua5.4")
    (box.dir / "gone.lua").write_text(f"local function spin()\n{LOOP}end\nos.remove('gone.lua') spin()\n")
    recorded = jitspy_record(box, ["lua5.4", "gone.lua"], sampler="perf", flags=["-F", 2000])
    assert innermost(recorded) == ("(anonymous)", "gone.lua", 3)


def test_embedded_in_threads_and_a_fork_child(box):
    library = ctypes.util.find_library("lua5.4")
    need(library, "liblua5.4")
    check_embedded(box, program("runtimes/lua/embeds"), library)
