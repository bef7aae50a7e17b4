"""The library built for AArch64, under qemu-user, on toy JITs and on Debian's arm64 runtimes."""

import pytest

from harness import Truth, program, read_spans
from harness.formats import map_path
from harness.variants import ARM64_ROOT, QEMU_ARM64, arm64
from runtimes.table import NODE_MAP, WORK

pytestmark = pytest.mark.slow

EM_AARCH64 = 183


def emulate(box, argv, env, page_size=4096):
    """qemu is this machine's program, so the library is preloaded only into what it runs."""
    preload = f"LD_PRELOAD={arm64()}/libjitspy.so"
    qemu = [*QEMU_ARM64, "-E", preload]
    env = {"JITSPY_NAMES": "scan", "JITSPY_OUTPUT": "jitdump", "QEMU_PAGESIZE": page_size, **env}
    run = box.run([*qemu, *argv], env, preload=page_size > 4096 and program("ports/mincore_lib.so"))
    assert run.dump().machine == EM_AARCH64
    return run


def agreement(dump, functions):
    """The shares of the functions' bytes that are in the dump, and of their starts that a load has."""
    covered = set()
    for load in dump.loads:
        covered.update(range(load.start, load.start + load.size, 4))
    words = [at for each in functions for at in range(each.start, each.start + each.size, 4)]
    starts = {load.start for load in dump.loads}
    shares = (
        100 * sum(at in covered for at in words) / len(words),
        100 * sum(each.start in starts for each in functions) / len(functions),
    )
    print("{:.1f}% of the bytes and {:.1f}% of the starts of".format(*shares), len(functions), "functions")
    return shares


def test_luajit_traces_are_found(box):
    workload = (WORK / "work.lua").read_text().replace("for _ = 1, 45 do", "for _ = 1, 2 do")
    run = emulate(box, [ARM64_ROOT / "usr/bin/luajit", "-e", workload], {"TRUTH": "truth"})
    covered, started = agreement(run.dump(), read_spans(box.dir / "truth"))
    assert covered >= 99 and started >= 96


def test_v8_functions_are_found(box):
    workload = (WORK / "work.js").read_text().replace("round < 60", "round < 1")
    run = emulate(
        box, [ARM64_ROOT / "usr/bin/node", *NODE_MAP.split(), "--always-sparkplug", "-e", workload], {}
    )
    # The list also has bytecode and the builtins in node's own file, which lie in other mappings.
    areas = {load.start >> 27 for load in run.dump().loads}
    functions = [
        each for each in read_spans(map_path(run.pid)) if each.start >> 27 in areas and ":~" not in each.name
    ]
    covered, started = agreement(run.dump(), functions)
    assert covered >= 99 and started >= 96


@pytest.mark.parametrize("page_size", [4096, 16384, 65536])
@pytest.mark.parametrize("way", ["rwx", "wx", "lasting_alias", "passing_alias", "shared"])
def test_toy_jits_are_captured_with_each_page_size(box, way, page_size):
    truth = Truth(box)
    run = emulate(box, [arm64() / "tests/toys/ways", way], truth.env, page_size)
    assert truth.missed(run) == []
    assert run.warnings == []
