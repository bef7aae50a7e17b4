"""Hosts that do rare things with privileges, scheduling, exit and the arguments of hooked calls."""

import os

import pytest

from harness import need_program
from harness.hosts import as_bare, host


@pytest.mark.parametrize(
    "scenario",
    [
        "keep_capabilities",
        "real_time",
        "dlopen_from_origin",
        "open_bad_path",
        "jump_out_of_hooks",
        "failed_calls",
        pytest.param("raw_thread_exit", marks=pytest.mark.slow),
    ],
)
def test_host_is_unharmed_in_a_corner(captured, scenario):
    assert captured([host("corners"), scenario]) == []


def test_exit_from_a_handler_that_interrupts_a_hook_closes_the_dump(box):
    for _ in range(10):
        assert box.run([host("corners"), "exit_inside_a_hook"]).dump().closed


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["julia"], indirect=True)
def test_names_do_not_depend_on_who_wins_the_race_to_rebind(box, runtime):
    """Julia has two JITs, LLVM and PCRE2, and loads the second with RTLD_DEEPBIND."""
    names = [load.name for load in box.run(runtime.argv(), {"JITSPY_NAMES": "scan"}).dump().loads]
    assert any("loop" in name and "from:" not in name for name in names)
    assert [name for name in names if "from:" in name] == []


@pytest.mark.slow
@pytest.mark.parametrize("sampler", [None, "perf", "builtin"])
def test_runtime_may_move_its_text_to_huge_pages(box, sampler):
    need_program("node")
    assert (
        as_bare(box, ["node", "--use-largepages=silent", "-p", "6 * 7"], {}, sampler=sampler).stdout == "42\n"
    )


TWO_JITS = """
local sum = 0
for i = 1, 1e4 do sum = sum + i end -- each JIT must be known before the code that is to carry its name
local ffi = require("ffi")
ffi.cdef[[void *pcre2_compile_8(const char *, size_t, uint32_t, int *, size_t *, void *);
          int pcre2_jit_compile_8(void *, uint32_t);
          void *dlopen(const char *, int); int usleep(unsigned);]]
if os.getenv("DLOPEN_FLAGS") then
    assert(ffi.C.dlopen("libpcre2-8.so.0", tonumber(os.getenv("DLOPEN_FLAGS"))) ~= nil)
    ffi.C.usleep(3e5) -- so that our hooks are there first
end
local pcre, pattern = ffi.load("libpcre2-8.so.0"), "(a|bc)+d"
local code = pcre.pcre2_compile_8(pattern, #pattern, 0, ffi.new("int[1]"), ffi.new("size_t[1]"), nil)
assert(pcre.pcre2_jit_compile_8(code, 1) == 0)
for i = 1, 1e6 do sum = sum + i % 7 end
os.exit(0) -- with PCRE2 still loaded
"""
SCANNED = {"JITSPY_NAMES": "-luajit"}


def test_names_say_which_of_two_jits_made_the_code(box):
    need_program("luajit")
    names = " ".join(load.name for load in box.run(["luajit", "-e", TWO_JITS], SCANNED).dump().loads)
    assert "from:libpcre2-8" in names
    assert "from:luajit" in names


def test_deep_bound_jit_is_no_second_jit_even_where_the_hooks_see_it(box):
    need_program("luajit")
    flags = SCANNED | {"DLOPEN_FLAGS": str(os.RTLD_NOW | os.RTLD_DEEPBIND)}
    names = [load.name for load in box.run(["luajit", "-e", TWO_JITS], flags).dump().loads]
    assert len(names) >= 3
    assert [name for name in names if "from:" in name] == []
