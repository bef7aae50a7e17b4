"""With a plain preload, the functions of SBCL's core get their names, and the scanner finds the rest."""

import pytest

from harness import need_program, read_spans
from runtimes.table import HOME

pytestmark = pytest.mark.slow

# For each function, a line with its entry and its name as SBCL prints it.
LIST = """(defun list-functions (functions)
  (with-open-file (out "truth" :direction :output)
    (dolist (f functions)
      (format out "~x 1 ~(~s~)~%" (sb-sys:sap-ref-word (sb-sys:int-sap (sb-kernel:get-lisp-obj-address f)) -3)
              (sb-kernel:%simple-fun-name f)))))"""
CORE = "(list #'reverse #'sb-kernel:two-arg-+ #'sb-impl::gethash3 #'(setf aref) #'sb-ext:gc)"
# Code of the program's that goes into the collected heap, and into a core that is saved.
OWN = "(let ((sb-c::*compile-to-memory-space* :dynamic)) (compile 'own '(lambda (x) (list (* x x) (/ x 3)))))"


@pytest.fixture(params=["sbcl", HOME / "sbcl2.6.5/bin/sbcl"], ids=["system", "newest"])
def sbcl(request):
    need_program(request.param)
    return request.param


def command(sbcl, *forms, core=()):
    evaluated = (word for form in forms for word in ("--eval", form))
    return [sbcl, *core, "--noinform", "--no-sysinit", "--no-userinit", "--non-interactive", *evaluated]


def bare(name):
    """Without the package, which SBCL leaves out where it can."""
    return name.rpartition(":")[2]


def test_core_has_the_names_that_sbcl_prints(box, sbcl):
    run = box.run(command(sbcl, LIST, f"(list-functions {CORE})"))
    truth, dump = read_spans(box.dir / "truth"), run.dump()
    assert len(truth) == 5 and run.warnings == []
    assert [bare(dump.at(each.start).name) for each in truth] == [bare(each.name) for each in truth]
    assert sum(load.name.startswith("jit_") for load in dump.loads) < len(dump.loads) / 20


def test_code_in_the_heap_of_a_saved_core_is_found(box):
    need_program("sbcl")
    box.bare(command("sbcl", LIST, OWN, '(sb-ext:save-lisp-and-die "own.core")'))
    # The last scan reads for as long as the program has run.
    busy = "(loop until (> (get-internal-run-time) (/ internal-time-units-per-second 2)) do (own 7))"
    run = box.run(command("sbcl", busy, "(list-functions (list #'own))", core=["--core", "own.core"]))
    [own] = read_spans(box.dir / "truth")
    assert run.dump().at(own.start + 16).name == "own"
