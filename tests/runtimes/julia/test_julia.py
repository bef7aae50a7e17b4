"""The names, stacks and lines of Julia."""

from pathlib import Path

import pytest

from harness import need_program
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score
from runtimes.table import HOME

pytestmark = pytest.mark.slow

JULIA = HOME / "julia/bin/julia"


def test_stacks_have_inlined_functions_and_lines(box):
    result = score(box, RUNS["julia"])
    assert min(result.stack, result.line) >= 0.98 * result.function >= 85, result
    assert result.false <= 0.5 and result.leaf >= 80, result


def test_system_image_has_names_and_installed_files_and_the_switch_is_unseen(box):
    need_program(JULIA)
    program = """work() = for _ in 1:300000 Base.invokelatest(VersionNumber, "1.2.3") end
                 work(); print(haskey(ENV, "ENABLE_GDBLISTENER"))"""
    recorded = jitspy_record(box, [JULIA, "--startup-file=no", "-e", program])
    assert recorded.run.stdout == "false"
    frames = {
        frame for stack in recorded.frames() for frame in stack if frame.name == "tryparse" and frame.line
    }
    assert "version.jl" in {Path(frame.file).name for frame in frames}
    assert all(Path(frame.file).is_file() for frame in frames)
