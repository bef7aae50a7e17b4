"""Each interface through which a JIT can tell its names, with a toy JIT whose truth is known."""

import os
import re
import struct
from collections import Counter

import pytest

from harness import Span, need, program, record
from harness.formats import DEBUG_INFO

WAYS = ["gdb", "intel", "perfmap", "jitdump"]


def tell(box, way, env=None):
    """The run, and the functions that the toy made."""
    env = {"PLUGIN": program("capture/sources/frames_lib.so"), **(env or {})}
    run = box.run([program("capture/sources/teller"), way], env)
    rows = map(str.split, run.stdout.splitlines())
    made = [Span(int(start, 16), int(size), f"told_{number}") for number, start, size in rows]
    assert len(made) == 3
    assert run.warnings == []
    return run, made


def dumped(run, made):
    """What the dump has at the start of each function."""
    return [Span(*run.dump().at(function.start)[:3]) for function in made]


@pytest.mark.parametrize("way", WAYS)
def test_functions_get_their_names_and_ranges(box, way):
    run, made = tell(box, way)
    assert dumped(run, made) == made


@pytest.mark.parametrize("way", WAYS)
def test_source_that_is_not_listed_leaves_its_code_to_the_scanner(box, way):
    run, made = tell(box, way, {"JITSPY_NAMES": ",".join(other for other in WAYS if other != way)})
    assert all(function.name.startswith("jit_") for function in dumped(run, made))


def test_broken_and_vanishing_gdb_entries_hide_no_good_one(box):
    run, made = tell(box, "gdb-badly")
    assert dumped(run, made) == made


def test_intel_lines_cover_the_code_before_their_offsets(box):
    run, made = tell(box, "intel")
    tables = [each.body for each in run.dump().records if each.kind == DEBUG_INFO]
    for number, function in enumerate(made, 1):
        entries = [
            struct.pack("=QII", function.start + at, line, 0) for at, line in [(0, 10), (1, 20 + number)]
        ]
        assert any(b"told.src\0".join(entries) in table for table in tables)


def test_users_own_intel_collector_is_kept(box):
    run, made = tell(box, "intel", {"INTEL_JIT_PROFILER64": "/nowhere.so"})
    assert all(function.name.startswith("jit_") for function in dumped(run, made))


def test_registered_frames_reach_a_plugins_libgcc_and_fix_the_range(box):
    need(os.uname().machine == "x86_64", "x86-64, which the toy's frames are for")
    run, made = tell(box, "frames")
    assert [function.size for function in dumped(run, made)] == [function.size + 24 for function in made]


def test_registered_frames_reach_libgcc_with_the_source_off(box):
    need(os.uname().machine == "x86_64", "x86-64, which the toy's frames are for")
    run, made = tell(box, "frames", {"JITSPY_NAMES": "scan"})
    assert all(
        found.size < function.size + 24 for found, function in zip(dumped(run, made), made, strict=True)
    )


@pytest.mark.slow
def test_hosts_own_jitdump_wins_and_no_sample_counts_twice(box):
    recording = record(box, [program("capture/sources/teller"), "jitdump"])
    samples = recording.generated()
    assert len(recording.samples()) == len(recording.samples(inject=False))
    assert set(Counter(sample.symbol for sample in samples)) == {"told_1", "told_2", "told_3"}
    assert {os.path.dirname(sample.dso) for sample in samples} == {str(box.dir)}


@pytest.mark.parametrize(
    "variable", ["DOTNET_PerfMapEnabled", "ENABLE_GDBLISTENER", "INTEL_JIT_PROFILER64", "PYTHONPERFSUPPORT"]
)
def test_other_programs_see_no_variable_of_ours(box, variable):
    argv = [program("capture/sources/asker"), "DOTNET_ROOT", variable, variable]
    assert box.run(argv, {"DOTNET_ROOT": None}).stdout == ""


def test_scanner_names_native_callees_that_are_static_or_chosen_for_the_processor(box):
    need(os.uname().machine == "x86_64", "x86-64, which the toy's code is for")
    names = " ".join(load.name for load in box.run([program("capture/sources/caller")]).dump().loads)
    assert re.findall(r"calls:(\w+)", names) == ["unexported", "sin", "atoi"]
