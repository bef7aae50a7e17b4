"""CPython's own functions in a recording."""

import re
from pathlib import Path

import pytest

from harness import need, need_program
from harness.paths import program
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score
from runtimes.scenarios import record_scenarios
from runtimes.table import HOME

pytestmark = pytest.mark.slow

DEBIAN = "/usr/bin/python3"
NEWEST = HOME / "python/bin/python"
OLDER = ["python3.9", "python3.10", "python3.12", "python-freethreading3.14"]
BUSY = "import time\ndef busy():\n  while time.process_time() < 0.3: sum(range(999))\nbusy()"


def test_stacks_are_those_of_the_program(box):
    result = score(box, RUNS["python-debian"])
    assert result.stack >= 0.99 * result.function >= 92 and result.false <= 0.5 and result.line >= 90, result


@pytest.mark.parametrize(
    ("python", "sampler"),
    [(DEBIAN, "builtin"), (NEWEST, "perf"), *((HOME / name / "bin/python", "perf") for name in OLDER)],
    ids=["debian", "newest", *OLDER],
)
def test_each_kind_of_call(box, python, sampler):
    found = record_scenarios(box, [python], "py", sampler)
    found.expect("parse;burn", r"<module>;Orders\.parse;burn")
    found.expect_place("Orders.parse", "# in Orders.parse")
    found.expect("größe", "<module>;größe;burn")
    found.expect("in_generator", r"<module>;drains;(.*;)?delegates;in_generator;burn")
    found.expect("in_coroutine;burn", r"<module>;run;.*_run_once;.*awaits;in_coroutine;burn")
    found.expect("in_callback", r"<module>;sorts;.*ffi_call.*sort.*;in_callback;burn")
    found.expect("in_thread", r"Thread\._bootstrap;.*in_thread;burn")
    found.expect("in_child", "<module>;in_child;burn")
    found.expect("collects;.*(gc_collect|garbage)", r"<module>;collects;\[garbage collector\]", share=0.5)
    found.expect("through_c;burn", "<module>;through_c;")
    found.expect("too_deep;burn", r"\[truncated\];too_deep;")
    found.expect_made_functions()


def test_interpreter_that_a_program_loads_later(box, sampler):
    libraries = sorted(Path("/usr/lib").glob("*/libpython3.*.so.1.0"))
    need(libraries, "the system's libpython")
    argv = [program("runtimes/python/embeds"), libraries[0], BUSY]
    stacks = jitspy_record(box, argv, {"PYTHONHOME": "/usr"}, sampler=sampler).stacks()
    assert re.search(r"main;run_script;<module>;busy", ";".join(stacks.most_common(1)[0][0]))


def test_its_word_turns_the_walker_off(box):
    need_program(DEBIAN)
    stacks = jitspy_record(box, [DEBIAN, "-c", BUSY], {"JITSPY_NAMES": "scan"}).stacks()
    assert stacks and not any("busy" in stack for stack in stacks)


def test_its_own_tests_have_the_same_outcomes(box):
    need_program(DEBIAN)
    modules = ["generators", "frame", "sys_setprofile", "yield_from"]
    argv = [DEBIAN, "-m", "unittest", "-v", *(f"test.test_{name}" for name in modules)]

    def outcomes(run):
        return re.findall(r"^(.*) \.\.\. (ok|FAIL|ERROR|skipped)", run.stderr, re.MULTILINE)

    bare = outcomes(box.bare(argv, check=False))
    need(len(bare) > 100, "CPython's test package")
    assert outcomes(jitspy_record(box, argv, sampler="perf", flags=["-F", 2000], check=False).run) == bare
