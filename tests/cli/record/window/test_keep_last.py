"""`record --keep-last`."""

import re
import signal
import sys
import time
from pathlib import Path

import pytest

from harness.box import TIMEOUT
from harness.commands import jitspy
from harness.needs import need_program
from harness.paths import JITSPY
from harness.recorder import Recorded, record_argv

WORK = [sys.executable, "-c", "import time\nwhile time.process_time() < 0.2: sum(range(99999))"]
DEEP = """
import select
def deep(n):
    if n: return deep(n - 1)
    while not select.select([0], [], [], 0)[0]: sum(range(9999))
deep(300)
"""
# The fork child and its parent both run `late` until their input ends.
PHASES = """
import os, select, time
def early():
    while time.process_time() < 0.2:
        for _ in range(10000): pass
def late():
    while not select.select([0], [], [], 0.001)[0]:
        for _ in range(20000): pass
early()
child = os.fork()
if child: print(child, flush=True)
late()
if child: os.wait()
"""


def oldest_segment(path):
    return min((int(file.stem) for file in path.glob("segments/*")), default=0)


def await_drop(path, stamp):
    """Until no sample from before `stamp` is left."""
    deadline = time.monotonic() + TIMEOUT
    while oldest_segment(path) <= stamp:
        assert time.monotonic() < deadline
        time.sleep(0.1)


def saved_copy(box, process):
    process.send_signal(signal.SIGUSR2)
    return Recorded(
        box, None, next(Path(m[1]) for line in process.stderr if (m := re.search(r" in (\S+)\. Next", line)))
    )


@pytest.mark.slow
def test_signal_and_end_write_the_last_window_alone(box):
    path = box.dir / "rolling"
    argv = record_argv(path, [sys.executable, "-c", PHASES], "builtin", ["--keep-last", "2"])
    process = box.start(argv, preload=None)
    child = int(process.stdout.readline())
    await_drop(path, time.monotonic_ns())
    assert "late" in Recorded(box, None, path).samples()  # while it runs
    copy = saved_copy(box, process)
    assert re.fullmatch(r"rolling\.\d{8}-\d{6}", copy.path.name)
    process.finish("")  # which fails if the command got the signal
    for recorded in (copy, Recorded(box, None, path)):
        assert sorted(file.name for file in recorded.path.iterdir()) == [
            "events",
            "jit",
            "manifest",
            "symbols",
        ]
        names = {name for stack in recorded.stacks() for name in stack}
        assert "late" in names and "early" not in names
        assert recorded.report()["duration_seconds"] <= 2
    rows = copy.report("--by", "process")["rows"]
    assert child in [row["pid"] for row in rows] and all(row["name"].startswith("python") for row in rows)
    assert any(
        row["origin"].startswith("libc") and row["named"] for row in copy.report("--frames", "all")["rows"]
    )


@pytest.mark.slow
def test_old_code_that_still_runs_keeps_its_name_even_after_a_kill(box):
    need_program("node")
    path = box.dir / "rolling"
    node = ["node", Path(__file__).with_name("churn.js"), 0.5]
    process = box.start(record_argv(path, node, "builtin", ["--keep-last", "2"]), preload=None)
    process.stdout.readline()
    await_drop(path, time.monotonic_ns())
    dump = max(path.glob("jit/*.dump"), key=lambda file: file.stat().st_size).stat()
    assert dump.st_blocks * 512 < dump.st_size
    process.kill_all()
    samples = Recorded(box, None, path).samples()
    rounds = [int(name[len("fresh") :]) for name in samples if name.startswith("fresh")]
    assert samples["steady"] and all(number > 20 for number in rounds)


@pytest.mark.slow
def test_attached_recording_rolls_too_and_keeps_a_long_waits_stack(box):
    sleeper = "def await_input():\n    print(flush=True)\n    input()\nawait_input()"
    server = box.start([sys.executable, "-c", sleeper], preload=None)
    server.stdout.readline()
    path = box.dir / "rolling"
    recorder = box.start(
        [JITSPY, "record", "-o", path, "-p", server.pid, "--wall", "--keep-last", 2], preload=None
    )
    await_drop(path, 0)
    await_drop(path, time.monotonic_ns())
    assert saved_copy(box, recorder).stacks().most_common(1)[0][0][:2] == ("<module>", "await_input")
    recorder.terminate()
    recorder.finish()
    server.finish("\n")


@pytest.mark.slow
def test_window_that_does_not_fit_is_shortened(box):
    command = [sys.executable, "-c", DEEP]
    flags = ["--keep-last", "1h", "--max-size", 1, "-F", 300]
    process = box.start(record_argv(box.dir / "rolling", command, "perf", flags), preload=None)
    assert "--max-size has room for only the last" in process.stderr.readline()
    assert "ends here" not in process.finish("").stderr
    assert (box.dir / "rolling/events").stat().st_size < 1 << 20


@pytest.mark.slow
def test_failed_write_ends_the_recording_at_once_and_not_the_command(box):
    path = box.dir / "rolling"
    process = box.start(record_argv(path, ["cat"], "builtin", ["--keep-last", "1"]), preload=None)
    await_drop(path, 0)
    (path / "segments").rename(path / "aside")
    (path / "segments").touch()
    assert any("could not be written" in line for line in process.stderr)
    assert process.finish("still here", check=False).stdout == "still here"


def test_doctor_tells_whether_old_code_can_be_freed(box):
    assert re.search(r"(?m)^ok +long recordings", jitspy(box, "doctor", check=False).stdout)


def test_short_run_is_kept_whole_and_rotated_like_any_other(box):
    for _ in range(2):
        jitspy(box, "record", "--keep-last", "1h", "--", *WORK)
    for name in ("jitspy.data", "jitspy.data.old"):
        assert Recorded(box, None, box.dir / name).samples().total() > 5


def test_window_under_a_second_is_refused(box):
    run = jitspy(box, "record", "--keep-last", "10ms", "true", check=False)
    assert run.status == 2 and "at least 1s" in run.stderr
