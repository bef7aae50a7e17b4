"""The harness itself: other tests would pass for nothing if these did not hold."""

import os
import re
import signal

from harness import ROOT, Truth, program, record

WAYS = program("toys/ways")


def test_denied_call_fails(box):
    run = box.bare(["uname"], deny=["uname"], check=False)
    assert run.status and "not permitted" in run.stderr


def test_killing_filter_kills(box):
    assert box.bare(["uname"], kill=["uname"], check=False).status == -signal.SIGSYS


def test_ordinary_user_can_run_what_was_built(box):
    assert int(box.bare(["id", "-u"], user=True).stdout) != 0
    assert box.bare([WAYS, "wx", 1, 0], user=True).stdout == "ran 1 functions\n"


def test_toy_has_no_names_without_the_library(box):
    truth = Truth(box)
    recording = record(box, [WAYS, "rwx", 2, 30], truth.env, preload=None, user=os.geteuid() == 0)
    assert set(truth.pairs(recording.generated())) == {(1, None), (2, None)}
    assert len(truth.missed(recording.run)) == 2


def test_each_promise_names_tests_that_exist():
    rows = re.findall(r"(?m)^\|.*\| (`\w+`(?:, `\w+`)*) \|$", (ROOT / "docs/promises.md").read_text())
    promised = set(re.findall(r"\w+", " ".join(rows)))
    words = set(re.findall(r"\w+", "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))))
    assert len(promised) > 50 and promised - words == set()
