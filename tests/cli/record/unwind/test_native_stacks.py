"""The recorder's stacks through native code: whole, or marked as truncated, and never with a false caller."""

import platform
from pathlib import Path

import pytest

from harness import need, need_program
from harness.recorder import jitspy_record

SOURCE = Path(__file__).with_name("callers.c")
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


def stacks_in(box, leaf, words, build=("cc",), sampler="perf"):
    """The distinct stacks that end in a function whose name starts with `leaf`."""
    need_program(build[0])
    box.bare([*build[:1], "-O2", "-fomit-frame-pointer", SOURCE, *build[1:], "-o", "callers"])
    recorded = jitspy_record(box, ["./callers", *words], sampler=sampler)
    stacks = {stack for stack in recorded.stacks() if stack[-1].startswith(leaf)}
    assert stacks
    return stacks


def need_x86_64():
    need(platform.machine() == "x86_64", "x86-64")


@pytest.mark.parametrize(
    "build",
    [
        pytest.param(["cc"], id="usual"),
        pytest.param(["cc", "-static"], id="static"),
        pytest.param(["cc", "-Wl,--no-eh-frame-hdr"], id="no-index"),
        pytest.param(["cc", "-g", "-gz", *NO_TABLES], id="debug-frame"),
        pytest.param(["cc", *NO_TABLES], id="no-tables"),
        pytest.param(["musl-gcc", "-static"], id="musl"),
    ],
)
def test_stack_is_whole_through_a_signal_frame(box, build):
    for stack in stacks_in(box, "work", ["signal"], build):
        assert stack[0] != "[truncated]" and stack[-2] == "handler", stack
        assert stack[stack.index("main") + 1] in ("raise", "gsignal"), stack


@pytest.mark.parametrize(("depth", "frame_size"), [(2000, 8), (100, 8192)], ids=["deep", "large"])
def test_stack_that_does_not_fit_is_marked(box, sampler, depth, frame_size):
    for stack in stacks_in(box, "work", ["descend", depth, frame_size], sampler=sampler):
        assert stack[0] == "[truncated]" and set(stack[1:-1]) == {"descend"}, stack


def test_deep_stack_that_fits_is_whole(box, sampler):
    for stack in stacks_in(box, "work", ["descend", 300, 8], sampler=sampler):
        assert stack[0] == "_start" and stack[-303:] == ("main", *["descend"] * 301, "work"), stack


def test_rules_that_a_jit_registers_are_used(box, sampler):
    need_x86_64()
    for stack in stacks_in(box, "jit_", ["registered"], ["cc", "-DWITH_LIBGCC", "-lgcc_s"], sampler):
        assert stack[0] == "_start" and stack[-2] == "call_generated", stack


def test_thread_that_samples_itself_follows_a_stack_pointer_that_moved_away(box):
    need_x86_64()
    for stack in stacks_in(box, "jit_", ["moved"], sampler="builtin"):
        assert stack[0] == "_start" and stack[-2] == "call_generated", stack
