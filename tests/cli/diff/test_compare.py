"""How `compare` runs its two commands."""

import json
import signal

import pytest

from harness.needs import need_perf
from harness.paths import JITSPY

BURN = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"


def start(box, *words):
    (box.dir / "tmp").mkdir()
    return box.start([JITSPY, "compare", *words], {"TMPDIR": box.dir / "tmp"}, preload=None)


def compare(box, *words):
    run = start(box, *words).finish("input", check=False)
    assert not list((box.dir / "tmp").iterdir())
    return run


@pytest.mark.slow
def test_sides_go_first_in_turn_until_the_verdict_is_clear(box, sampler):
    commands = [f"{BURN}; echo {side} | tee -a order; cat" for side in "ab"]
    words = ["--fail-above", 10000, "--budget", "1h", "--sampler", sampler, "--json", "--keep", "runs"]
    if sampler == "perf":
        need_perf()
    run = compare(box, *words, *commands)
    verdict = json.loads(run.stdout)
    assert (run.status, verdict["outcome"]) == (0, "passed")
    order = (box.dir / "order").read_text().split()
    assert order[:6] == list("abbaab") and len(order) == 2 * verdict["after_runs"] < 200
    assert "a\n" in run.stderr and "input" not in run.stderr and "Next:" not in run.stderr
    assert f"sampler {sampler}\n" in (box.dir / "runs/after-3.data/manifest").read_text()


@pytest.mark.slow
def test_environment_has_another_size_in_each_run(box):
    command = f"{BURN}; env | wc -c >>sizes"
    compare(box, "--fail-above", 10000, "--budget", "1h", command, command)
    assert len(set((box.dir / "sizes").read_text().split())) > 3


@pytest.mark.slow
def test_spent_budget_ends_it_after_a_round(box):
    assert json.loads(compare(box, "--budget", 0, "--json", BURN, BURN).stdout)["before_runs"] == 1


@pytest.mark.parametrize(
    ("command", "cause"),
    [("exit 3", "ended with status 3"), ("./missing", "status 127"), ("kill -KILL $$", "killed by signal 9")],
)
def test_failing_command_is_named(box, command, cause):
    run = compare(box, command, "true")
    assert run.status == 1 and not run.stdout
    assert "run 1 of the before command" in run.stderr and f"{cause}: {command}" in run.stderr


def test_signal_ends_it_though_the_command_exits_well(box):
    process = start(box, "trap 'exit 0' TERM; echo ready; while :; do sleep 0.01; done", "touch second")
    assert process.stderr.readline() == "ready\n"
    process.terminate()
    assert process.finish(check=False).status == -signal.SIGTERM
    assert not list((box.dir / "tmp").iterdir()) and not (box.dir / "second").exists()


@pytest.mark.parametrize(
    "words",
    [["--keep", "mine"], ["--flame", "mine"], ["--json", "--markdown"], ["--time", "waiting"], ["a third"]],
)
def test_bad_request_is_refused_before_anything_runs(box, words):
    (box.dir / "mine").write_text("notes\n")
    assert compare(box, *words, "touch ran", "touch ran").status in (1, 2)
    assert not (box.dir / "ran").exists() and (box.dir / "mine").read_text() == "notes\n"
