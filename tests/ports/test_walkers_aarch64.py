"""The walkers for AArch64, under qemu-user."""

import re

import pytest

from harness import need
from harness.recorder import Recorded
from harness.variants import ARM64_ROOT, QEMU_ARM64, arm64
from runtimes.scenarios import Scenarios
from runtimes.table import WORK

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("command", "suffix", "names"),
    [
        (["python3", "-S"], "py", ["<module>", "fibonacci"]),
        (
            ["ruby", "--disable-gems"],
            "rb",
            ["<main>", "Integer#times", "block in <main>", "Object#fibonacci"],
        ),
        (["lua5.4"], "lua", ["(main chunk)", "fibonacci"]),
        (["luajit", "-joff"], "lua", ["(main chunk)", "fibonacci"]),
        (["php8.2", "-n"], "php", ["{main}", "fibonacci"]),
        (["perl"], "pl", ["(top level)", "main::fibonacci"]),
    ],
    ids=["python", "ruby", "lua", "luajit", "php", "perl"],
)
def test_functions_and_lines(box, command, suffix, names):
    interpreter, source = ARM64_ROOT / "usr/bin" / command[0], WORK / f"calls/calls.{suffix}"
    need(interpreter.exists(), f"{interpreter}, from scripts/install-arm64")
    build = arm64("arm64-record")
    host = [*QEMU_ARM64, "-E", f"LD_PRELOAD={build}/libjitspy.so", interpreter, *command[1:], source, 3]
    run = box.bare([*QEMU_ARM64, build / "jitspy", "record", "--sampler", "builtin", "--", *host])
    stacks = Recorded(box, run, box.dir / "jitspy.data").frames()
    line = 1 + ["n - 1" in row for row in source.read_text().splitlines()].index(True)
    assert any((names[-1], str(source), line) in stack for stack in stacks), stacks
    Scenarios(stacks, source).expect(names[-1], re.escape(";".join(names)))
