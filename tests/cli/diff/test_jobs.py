"""The jobs of docs/ci.md, as an ordinary user with perf denied."""

import re
import textwrap

import pytest

from harness.needs import need_program
from harness.paths import BUILD, ROOT
from harness.recorder import CONTAINER

pytestmark = pytest.mark.slow

BENCH = """\
def checksum(count, state=1):
    for i in range(count): state = (state * 31 + i) % 1000003
def save_user(): checksum(STEPS)
def save_order(): checksum(100000)
def main():
    for _ in range(20): save_user(); save_order()
main()
"""
BEFORE, AFTER = (BENCH.replace("STEPS", steps) for steps in ("100000", "500000"))


def run_job(box, heading, setup, env):
    """`setup` does what the runner would, from the files `old` and `new`."""
    section = (ROOT / "docs/ci.md").read_text().partition(f"\n## {heading}\n")[2]
    script = re.search(r"(?m) \|\n(( +).*\n(\2.*\n)*)", section)[1]
    (box.dir / "old").write_text(BEFORE)
    (box.dir / "new").write_text(AFTER)
    commands = f"mkdir job; cd job; {setup}\n{textwrap.dedent(script)}"
    env = {"PATH": f"{BUILD}/:/usr/bin:/bin", **env}
    run = box.bare(["bash", "-ec", commands], env, user=True, deny=CONTAINER, check=False)
    assert run.status == 1 and "failed: a slowdown is above 10%, in save_user" in run.stderr, run.stderr
    assert "save_user" in (box.dir / "job/diff.svg").read_text()
    return run


def test_github_job_fails_and_writes_its_summary(box):
    setup = "mkdir before after; cp ../old before/bench.py; cp ../new after/bench.py"
    run_job(box, "GitHub Actions", setup, {"GITHUB_STEP_SUMMARY": box.dir / "summary.md"})
    summary = (box.dir / "summary.md").read_text()
    assert "- **Regression:** `save_user` at `bench.py:3`" in summary and "under `main`" in summary


def test_gitlab_job_fails_and_names_the_function_in_its_log(box):
    need_program("git")
    setup = "git init -q; cp ../old bench.py; git add .; git -c user.name=a -c user.email=a@b commit -qm old"
    run = run_job(box, "GitLab", f"{setup}; cp ../new bench.py", {"CI_MERGE_REQUEST_DIFF_BASE_SHA": "HEAD"})
    assert "Regression: save_user at bench.py:3" in run.stdout
