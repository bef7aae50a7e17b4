"""The names and stacks of PyPy."""

import os
from collections import Counter

import pytest

from harness import need, need_program
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score

pytestmark = pytest.mark.slow

THREAD_AND_CHILD = """import os, threading
def spin():
    x = 1
    for i in range(30000000):
        x = (x + i) % 1009
def steps():
    yield spin()
def in_thread():
    list(steps())
def in_child():
    spin()
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
if os.fork():
    os.wait()
else:
    in_child()
"""


@pytest.fixture(autouse=True)
def _machine():
    need(os.uname().machine == "x86_64", "x86-64, the one machine on which PyPy's frames are read")


def test_samples_in_the_loop_have_whole_stacks(box, sampler):
    # Up to a quarter of the time goes to `sorted`, and to the class that cmp_to_key makes for each sort.
    result = score(box, RUNS["pypy"], sampler)
    assert result.stack >= 0.97 * result.function >= 55 and result.false <= 0.5 and result.leaf >= 30, result


def test_interpreted_stacks_are_whole(box):
    result = score(box, RUNS["pypy"].using("pypy3 --jit off"))
    assert result.stack >= 92 and result.false <= 0.5, result


def test_generator_in_a_thread_and_a_fork_child_have_their_callers(box):
    need_program("pypy3")
    (box.dir / "main.py").write_text(THREAD_AND_CHILD)
    stacks = jitspy_record(box, ["pypy3", "main.py"]).stacks()
    assert {stack[-3:] for stack, _ in stacks.most_common(2)} == {
        ("in_thread", "steps", "spin"),
        ("<module>", "in_child", "spin"),
    }


def test_collector_and_compiler_show_under_the_functions_that_cause_them(box):
    need_program("pypy3")
    (box.dir / "main.py").write_text("""import gc
def collects(kept):
    for _ in range(20): gc.collect()
def compiles():
    for i in range(200): exec("for k in range(1500): k * %d" % i, {})
collects([[i] for i in range(300000)])
compiles()
""")
    stacks = jitspy_record(box, ["pypy3", "main.py"]).stacks()
    collecting = Counter({stack[-1]: weight for stack, weight in stacks.items() if "collects" in stack})
    assert collecting["[garbage collector]"] >= 0.9 * collecting.total() > 0, collecting
    assert any("compiles" in stack and stack[-1] == "[JIT compiler]" for stack in stacks)
