"""The recorder's stacks through generated code that no runtime explains."""

import platform
from pathlib import Path

import pytest

from bench.whole_stacks import GUESSED, RUNS, command, false_links, is_whole, through_generated_code
from harness import need
from harness.recorder import jitspy_record

SOURCE = Path(__file__).with_name("entries.c")


@pytest.fixture(autouse=True)
def need_x86_64():
    need(platform.machine() == "x86_64", "x86-64")


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize(
    ("way", "callers"),
    [
        ("called", ("enter", GUESSED)),
        ("clobbers", ("enter", GUESSED)),
        ("jumped", ("enter", "interpreter", GUESSED)),
        ("shared", ("enter",)),
    ],
)
def test_live_caller_is_found_among_dead_ones(box, flag, way, callers):
    box.bare(["cc", "-O1", flag, SOURCE, "-o", "entries"])
    stacks = through_generated_code(jitspy_record(box, ["./entries", way]))
    assert stacks.most_common(1)[0][0][-len(callers) - 2 : -1] == ("main", *callers)
    # A sample in the first or last instructions needs no guess.
    for stack in stacks:
        named = [frame for frame in stack[:-1] if frame != GUESSED]
        assert is_whole(stack) and named[named.index("main") + 1 :] == [c for c in callers if c != GUESSED], (
            stack
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["luajit-batch", "php-jit-batch", "ruby", "pypy", "spidermonkey"])
def test_real_stacks_are_whole_and_agree_with_the_runtime(box, name):
    argv, env = command(box, RUNS[name])
    stacks = through_generated_code(jitspy_record(box, argv, env | {"JITSPY_NAMES": "scan"}))
    assert sum(count for stack, count in stacks.items() if is_whole(stack)) >= 0.9 * stacks.total() > 0, (
        stacks
    )
    links = false_links(box, name, "builtin", [])
    assert links.total() - links["same"] <= max(2, 0.01 * links.total()) < links["same"], links


@pytest.mark.slow
def test_perf_copies_a_stack_past_pages_that_were_never_touched(box):
    """PCRE2 calls its code from a frame of 32 KiB. The first samples may come before the recorder has run."""
    stacks = through_generated_code(jitspy_record(box, command(box, RUNS["pcre2"])[0], sampler="perf"))
    whole = [stack for stack in stacks if is_whole(stack)]
    assert whole and all("pcre2_jit_match_8" in stack for stack in whole), stacks
