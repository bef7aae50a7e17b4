"""The CFI that the scanner derives, against a compiler's own and through real perf."""

import bisect
import re
from dataclasses import replace
from pathlib import Path

import pytest

from bench.perf_stacks import stacks, whole_percent
from harness import need, need_program, program
from runtimes.table import RUNTIMES, WORK

# In these files, code has its offset as its address.
LIBRARIES = {
    "x86_64": (62, "/usr/lib/x86_64-linux-gnu/libc.so.6", {"rsp": "r7", "rbp": "r6"}, "rbp"),
    "aarch64": (183, "/usr/aarch64-linux-gnu/lib/libc.so.6", {"sp": "r31", "x29": "r29"}, "x29"),
}
FDE = re.compile(r"(?m) FDE cie=\w+ pc=(\w+)\.\.(\w+)\n +LOC +(.*)\n((?:\w{16} .*\n)+)")


def compiled_rules(box, path):
    """For each function: its range, and rows from an offset to readelf's columns."""
    listing = box.bare(["readelf", "-wN", "--debug-dump=frames-interp", path]).stdout
    for start, end, columns, lines in FDE.findall(listing):
        rows = {
            int(line[:16], 16) - int(start, 16): dict(zip(columns.split(), line[16:].split(), strict=False))
            for line in lines.splitlines()
        }
        yield int(start, 16), int(end, 16), rows


def judge(ours, theirs, registers, frame_pointer):
    """Whether a derived row agrees with the compiler's; None if the two cannot be compared."""
    cfa, *saved = ours.split(",")
    places = dict(each.split("@") for each in saved if "@" in each)
    # Either may stop naming a saved copy at any time after the register has its value back.
    for name, column in (("fp", frame_pointer), ("ra", "ra")):
        if name in places and theirs.get(column, "u") not in ("u", f"c-{places[name]}"):
            return False
    register, _, offset = theirs["CFA"].partition("+")
    if cfa.startswith(f"{registers.get(register)}+"):
        return cfa == f"{registers[register]}+{offset}"
    # A compiler may go by the stack pointer even so. The frame pointer points at its own saved copy.
    link = theirs.get(frame_pointer, "").removeprefix("c-")
    return cfa == f"{registers[frame_pointer]}+{link}" or None


@pytest.mark.slow
@pytest.mark.parametrize("architecture", LIBRARIES)
def test_derived_cfi_agrees_with_the_compilers_for_libc(box, architecture):
    machine, path, registers, frame_pointer = LIBRARIES[architecture]
    need_program("readelf")
    need(Path(path).exists(), path)
    functions = list(compiled_rules(box, path))
    ranges = "".join(f"{start:x} {end - start:x}\n" for start, end, _ in functions)
    derived = box.bare([program("scanner/derive"), machine, path], stdin=ranges).stdout.splitlines()
    verdicts = []
    for (start, end, rows), line in zip(functions, derived, strict=True):
        ours = [(int(offset), row) for offset, row in (each.split(":") for each in line.split())]
        for offset, theirs in rows.items():
            row = ours[bisect.bisect_right([at for at, _ in ours], offset) - 1][1]
            if start + offset < end:
                verdicts.append((judge(row, theirs, registers, frame_pointer), f"{start:x}+{offset:x} {row}"))
    wrong = [where for verdict, where in verdicts if verdict is False]
    right = sum(verdict is True for verdict, _ in verdicts)
    print(f"{right} of {len(verdicts)} rows agree, {len(wrong)} differ:", *wrong, sep="\n")
    assert right >= 0.9 * len(verdicts) > 1000
    assert len(wrong) <= 0.002 * len(verdicts)


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["node", "java", "dotnet", "julia"], indirect=True)
def test_dwarf_stacks_reach_the_threads_entry(box, runtime):
    assert whole_percent(stacks(box, runtime, {"JITSPY_NAMES": "scan"})) >= 95


@pytest.mark.slow
def test_dwarf_stacks_reach_the_threads_entry_from_onednn(box):
    # For larger matrices some kernels move the stack pointer to the heap, and perf copies no frame.
    source = (WORK / "gemm.c").read_text().replace("N = 384", "N = 80").replace("< 500", "< 30000")
    (box.dir / "small.c").write_text(source)
    runtime = replace(RUNTIMES["onednn"], build="cc -O2 small.c -o gemm -ldnnl").prepare(box)
    assert whole_percent(stacks(box, runtime, {"JITSPY_NAMES": "scan"})) >= 95
