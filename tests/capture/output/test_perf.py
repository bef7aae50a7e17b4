"""What real perf and samply make of our files: a test for each of their rules that the output leans on."""

import json
import os
import platform
import re
import shutil
import struct
from collections import Counter

import pytest

from harness import Truth, need
from harness.formats import CODE_LOAD, CODE_MOVE, UNWINDING_INFO
from harness.puppetry import profile, shares
from runtimes.table import HOME

pytestmark = pytest.mark.slow
HINTS = {"JITSPY_HINTS": "%p.hints"}


def names_by_function(recording, truth):
    """Each function's most frequent name, and the share of all samples that have their function's."""
    pairs, names = truth.pairs(recording.samples()), {}
    for (function, name), _ in pairs.most_common():
        names.setdefault(function, name)
    return names, sum(pairs[pair] for pair in names.items()) / pairs.total()


def test_backdated_record_names_samples_from_before_it_was_written(box):
    assert shares(profile(box, "map rwx; put 0 1; run 0 30"))[None] == 0


def test_later_stamp_wins_and_earlier_samples_keep_their_name(box):
    truth = Truth(box)
    recording = profile(box, "map shared; put 0 1; run 0 64; put 0 2; run 0 64", truth.env)
    names, right = names_by_function(recording, truth)
    assert names[1] and names[2] and names[1] != names[2]
    assert right >= 0.99


@pytest.mark.parametrize("inject", [True, False], ids=["dump", "map"])
def test_later_record_wins_on_equal_stamps_and_short_names_survive(box, inject):
    commands = "map rwx; put 0 1; run 0 12c; open %p.hints w; name 0 f; close"
    assert [name.strip() for name in shares(profile(box, commands, HINTS), inject)] == ["f"]


def test_both_programs_of_an_exec_are_named(box):
    truth = Truth(box)
    recording = profile(box, "map rwx; put 0 1; run 0 64; exec; map rwx; put 0 2; run 0 64", truth.env)
    names, right = names_by_function(recording, truth)
    assert names[1] and names[2] and names[1] != names[2]
    assert right == 1


def test_fork_child_has_inherited_names_after_a_flip(box):
    truth = Truth(box)
    recording = profile(box, "map shared; put 0 1; fork; put 100 2; run 0 64; quit", truth.env)
    names, right = names_by_function(recording, truth)
    assert names[1] and right >= 0.99


def test_dump_that_made_way_for_the_hosts_is_still_injected(box):
    dump = f"{box.dir}/jit-%p.dump"
    commands = f"map rwx; put 0 1; run 0 c8; open {dump} w; close; put 100 2; run 100 64"
    recording = profile(box, commands, {"JITSPY_DIR": box.dir})
    (ours,) = box.dir.glob("jitspy.*/jit-*.dump")
    (box.dir / ours.name).write_bytes(ours.read_bytes()[:40])  # the host's header
    found = shares(recording)
    assert len(found) == 2
    assert None not in found


def test_five_thousand_flips_are_covered_with_few_records(box):
    bursts = [range(first, first + 2500) for first in (0, 2500)]
    commands = "map shared;" + "".join(
        "".join(f"put {slot // 5 * 256:x} {slot // 5 + 1:x};" for slot in burst)
        + "".join(f"run {slot // 5 * 256:x} 1e;" for slot in (0, *burst[::250]))
        for burst in bursts
    )
    recording = profile(box, commands)
    dump = recording.run.dump(recording.pid)
    moves = [struct.unpack_from("=Q", each.body, 24)[0] for each in dump.records if each.kind == CODE_MOVE]
    records = Counter([load.start for load in dump.loads] + moves)
    assert len(records) == 1000 and records.total() <= 5 * len(records)
    assert shares(recording)[None] <= 0.01


def test_name_at_the_cap_is_missing_rather_than_wrong(box):
    filler = "".join(f"put {slot * 256:x} {slot + 8:x};" for slot in range(1, 200))
    truth = Truth(box)
    commands = f"map rwx; put 0 1; run 0 c8; {filler} run 0 c8; put 0 2; sleep c8; run 0 64"
    names, _ = names_by_function(profile(box, commands, {"JITSPY_MAX_OUTPUT": 8192, **truth.env}), truth)
    assert names[1].startswith("jit_")
    assert names[2] in (None, "[not recorded]")


# Each takes a count in rdi. The outer two call the function that starts 32 bytes on.
BY_STACK_POINTER = "48 83 ec 28 e8 17 0 0 0 48 83 c4 28 c3"
BY_FRAME_POINTER = "55 48 89 e5 48 83 ec 20 e8 13 0 0 0 c9 c3"
SPIN = "53 48 83 ec 10 48 ff cf 75 fb 48 83 c4 10 5b c3"
SPIN_IN_FRAME = "55 48 89 e5 48 ff cf 75 fb 5d c3"
DWARF = {"perf": ["--call-graph", "dwarf,2048"], "hertz": 500}


def stacks(box, commands, unwind):
    """For the samples in the innermost loop: how many generated frames each has, and if it reaches main."""
    need(platform.machine() == "x86_64", "x86-64")
    recording = profile(box, commands, {"JITSPY_UNWIND": unwind}, **DWARF)
    listing = recording.perf("script", "--no-inline", "-F", "ip,sym", "-i", recording.injected)
    found = [re.findall(r"(?m)^\s*\w+ (\S+)", stack) for stack in listing.split("\n\n")]
    shapes = Counter(
        (sum(name.startswith("jit_") for name in stack), "main" in stack)
        for stack in found
        if stack and stack[0].startswith("jit_")
    )
    assert shapes.total() > 20
    assert shares(recording)[None] == 0
    # One sample may fall on the few instructions around the loop, as the first of them waits for its page.
    return {shape for shape, count in shapes.items() if count > 1}, recording.run.dump(recording.pid)


def packed(*functions):
    placed = "".join(f"bytes {32 * slot:x} {code};" for slot, code in enumerate(functions))
    return f"map rwx; {placed} call 0 20000000"


def test_function_with_room_behind_it_unwinds_by_its_rules(box):
    assert stacks(box, packed(SPIN), "safe")[0] == {(1, True)}


def test_packed_functions_with_frame_pointers_unwind(box):
    assert stacks(box, packed(BY_FRAME_POINTER, SPIN_IN_FRAME), "safe")[0] == {(2, True)}


def test_packed_functions_without_them_unwind_only_when_asked(box):
    commands = packed(BY_STACK_POINTER, BY_STACK_POINTER, SPIN)
    assert stacks(box, commands, "safe")[0] == {(2, False)}
    assert stacks(box, commands, "packed")[0] == {(3, True)}


def test_tables_find_room_in_a_gap_of_a_few_pages(box):
    """.NET reserves all else below its code, and in one run of fifty leaves no more than this."""
    commands = packed(BY_STACK_POINTER, BY_STACK_POINTER, SPIN).replace("map rwx", f"cramp {44 << 10:x}")
    assert stacks(box, commands, "packed")[0] == {(3, True)}


def test_neighbour_that_comes_later_takes_the_tables_room(box):
    commands = f"map rwx; bytes 0 {BY_STACK_POINTER}; sleep 190; bytes 20 {SPIN}; call 0 20000000"
    shapes, dump = stacks(box, commands, "safe")
    assert shapes == {(2, False)}
    last = max(at for at, each in enumerate(dump.records) if each.kind == CODE_LOAD and each.body[16] == 0)
    assert not last or dump.records[last - 1].kind != UNWINDING_INFO


def test_unwinding_can_be_turned_off(box):
    shapes, dump = stacks(box, packed(SPIN), "off")
    assert shapes == {(1, False)}
    assert all(each.kind != UNWINDING_INFO for each in dump.records)


def samply_names(box, recording):
    """Counts the samples' innermost frames by name: ours, or None where samply knows no mapping."""
    samply = shutil.which("samply", path=f"{HOME}/samply/bin:{os.environ['PATH']}")
    need(samply, "samply")
    box.bare([samply, "import", "--save-only", "-o", "profile.json", recording.data])
    names = Counter()
    for thread in json.loads((box.dir / "profile.json").read_text())["threads"]:
        functions = thread["funcTable"]
        for stack in thread["samples"]["stack"]:
            function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
            name = thread["stringArray"][functions["name"][function]]
            if name.startswith("jit_") or functions["resource"][function] < 0:
                names[name if name.startswith("jit_") else None] += 1
    return names


@pytest.mark.parametrize("unwind", ["safe", "packed"])
def test_samply_shows_our_names(box, unwind):
    commands = "map rwx; put 0 1; run 0 64; put 100 2; run 100 64; run 0 64; put 0 3; run 0 12c"
    recording = profile(box, commands, {"JITSPY_OUTPUT": "jitdump", "JITSPY_UNWIND": unwind})
    names = samply_names(box, recording)
    assert {load.name for load in recording.run.dump(recording.pid).loads} == set(names) - {None}
    assert names[None] <= 0.01 * names.total()
