"""The names, stacks and lines of Julia."""

from pathlib import Path

import pytest

from harness import need_program, record
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score
from runtimes.table import HOME
from runtimes.test_names import hottest

pytestmark = pytest.mark.slow

JULIA = HOME / "julia/bin/julia"


def test_stacks_have_inlined_functions_and_lines(box):
    result = score(box, RUNS["julia"])
    assert min(result.stack, result.line) >= 0.98 * result.function >= 85, result
    assert result.false <= 0.5 and result.leaf >= 80, result


def test_system_image_collector_and_compiler_have_names_and_the_switch_is_unseen(box):
    need_program(JULIA)
    program = """work() = (for _ in 1:300000 Base.invokelatest(VersionNumber, "1.2.3") end; GC.gc())
                 work(); print(haskey(ENV, "ENABLE_GDBLISTENER"))"""
    recorded = jitspy_record(box, [JULIA, "--startup-file=no", "-e", program])
    assert recorded.run.stdout == "false"
    frames = {
        frame for stack in recorded.frames() for frame in stack if frame.name == "tryparse" and frame.line
    }
    assert "version.jl" in {Path(frame.file).name for frame in frames}
    assert all(Path(frame.file).is_file() for frame in frames)
    stacks = recorded.stacks()
    assert any("work" in stack and stack[-1] == "[garbage collector]" for stack in stacks)
    assert any(stack[-1] == "[JIT compiler]" for stack in stacks)
    assert not any("typeinf" in stack for stack in stacks)


def test_perf_gets_the_line_of_inlined_code(box):
    need_program(JULIA)
    (box.dir / "step.jl").write_text(
        "step(x) =\n    Core.Intrinsics.sqrt_llvm(Core.Intrinsics.add_float(x, 1.1))\n"
    )
    program = 'include("step.jl"); work(x) = (for _ in 1:50000000 x = step(x) end; x); print(work(1.0))'
    symbol, place = hottest(record(box, [JULIA, "--startup-file=no", "-e", program], hertz=500))
    assert symbol.startswith("julia_work_") and place == "step.jl:1"
