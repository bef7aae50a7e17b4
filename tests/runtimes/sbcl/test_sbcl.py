"""SBCL's stacks under `jitspy record`, with no script."""

import pytest

from harness import need_program
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score
from runtimes.table import HOME

pytestmark = pytest.mark.slow
RELEASES = {"debian": "sbcl", "newest": HOME / "sbcl2.6.5/bin/sbcl"}
releases = pytest.mark.parametrize("sbcl", RELEASES.values(), ids=RELEASES.keys())

BURN = """
(defmacro burn (milliseconds)
  `(loop with end = (+ (get-internal-run-time) (* ,milliseconds 1000)) while (< (get-internal-run-time) end)
         do (loop repeat 100000 do (incf *sink*))))
(defvar *sink* 0)
"""

KINDS = """
(defpackage :shop (:use :cl))
(defun shop::größe () (burn 60))
(defmethod price ((item integer)) (burn 60))
(defun make-closure (n) (lambda () (burn 60) n))
(defun in-thread () (shop::größe) (price 1) (funcall (make-closure 1)) nil)
(sb-thread:join-thread (sb-thread:make-thread #'in-thread))
"""

# Each function takes the place of the one before it, and only its own caller calls it.
CHURN = """
(dotimes (i 6) (eval `(defun ,(intern (format nil "CALLER-~d" i)) (f) (list (funcall f)))))
(dotimes (i 6)
  (funcall (intern (format nil "CALLER-~d" i))
           (compile nil `(sb-int:named-lambda ,(intern (format nil "CALLEE-~d" i)) () (burn 150))))
  (sb-ext:gc :full t))
"""


def record_stacks(box, sbcl, program):
    need_program(sbcl)
    (box.dir / "program.lisp").write_text(BURN + program)
    return jitspy_record(box, [sbcl, "--script", "program.lisp"]).frames()


@releases
def test_stacks(box, sbcl, sampler):
    result = score(box, RUNS["sbcl"].using(sbcl), sampler, seconds=2)
    assert result.stack >= 98 and result.false <= 0.5, result
    heaviest = result.stacks.most_common(1)[0][0]
    assert "load" not in [frame.name for frame in heaviest], "start-up is folded"


@releases
def test_packages_methods_and_closures_are_named_in_a_thread(box, sbcl):
    callees = {
        (stack[i + 1].name, stack[i + 1].file.rpartition("/")[2])
        for stack in record_stacks(box, sbcl, KINDS)
        for i, frame in enumerate(stack[:-1])
        if frame.name == "in-thread"
    }
    names = {name.upper() for name, file in callees if file == "program.lisp"}
    assert names == {"SHOP::GRÖSSE", "(SB-PCL::FAST-METHOD PRICE (INTEGER))", "(LAMBDA () :IN MAKE-CLOSURE)"}


@releases
def test_code_that_was_freed_lends_its_name_to_no_other(box, sbcl):
    pairs = set()
    for stack in record_stacks(box, sbcl, CHURN):
        pairs |= {tuple(frame.name for frame in stack if frame.name.startswith(("caller-", "callee-")))}
    assert {pair[0] for pair in pairs if pair} >= {f"caller-{i}" for i in range(6)}
    assert all(pair[0][-1] == pair[-1][-1] for pair in pairs if pair), pairs


@releases
def test_collector_has_its_name(box, sbcl):
    program = "(loop until (> (get-internal-run-time) 400000) do (sb-ext:gc :full t))"
    assert record_stacks(box, sbcl, program).most_common(1)[0][0][-1].name == "[garbage collector]"
