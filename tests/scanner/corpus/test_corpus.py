"""The corpus tool: capture of a real run, and its replay."""

import pytest

from harness.paths import BUILD, ROOT


def corpus(box, *arguments, **options):
    command = [ROOT / "scripts/corpus", "--corpus", box.dir / "corpus", *arguments]
    return box.bare(command, {"BUILD": BUILD}, **options)


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["luajit"], indirect=True)
def test_replay_of_a_capture_scores_as_the_run_does(box, runtime):
    corpus_run = corpus(box, "score", "luajit")
    name, covered, matched, cut_right, *_ = corpus_run.stdout.splitlines()[-1].strip("| ").split(" | ")
    assert name == "luajit"
    assert float(covered) >= 99 and float(matched) >= 98 and float(cut_right) >= 95


def test_foreign_file_is_refused(box):
    (box.dir / "calls").write_text("not what the recorder writes, but long enough to be")
    run = box.bare([BUILD / "tests/scanner/corpus/replay", "calls"], check=False)
    assert (run.status, run.stderr) == (1, "replay: calls: not a file of calls\n")
