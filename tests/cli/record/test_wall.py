"""jitspy record --wall: threads that wait."""

import platform
import statistics
import time

import pytest

from harness import need, need_program, program
from harness.attach import Attached, of_threads, start_target
from harness.recorder import jitspy_record
from harness.waiting import wait_until
from runtimes.live import LANGUAGES, command, plain

pytestmark = pytest.mark.slow
SLEEPERS = program("cli/record/sleepers")


@pytest.fixture(autouse=True)
def on_x86_64():
    need(platform.machine() == "x86_64", "x86-64")


def waits_under(recorded, function):
    """The innermost frames of the waiting samples under a function."""
    stacks = recorded.frames("--time", "waiting")
    return {stack[-1].name for stack in stacks if function in (plain(frame.name) for frame in stack)}


@pytest.mark.parametrize("runtime", LANGUAGES)
def test_each_wait_is_under_its_source_function(box, runtime):
    sampler = "builtin" if runtime in ("ruby", "node") else "perf"
    recorded = jitspy_record(box, command(box, runtime, "phases", 2, 0.6), sampler=sampler, flags=["--wall"])
    naps = {"[waiting in clock_nanosleep]", "[waiting in futex]", "[waiting in ppoll]"}
    replies = {"[waiting in poll]", "[waiting in pselect6]", "[waiting in read]"}
    assert waits_under(recorded, "take_nap") & naps and waits_under(recorded, "await_reply") & replies
    assert not waits_under(recorded, "compute") & replies
    running = {frame.name for stack in recorded.frames("--time", "running") for frame in stack}
    assert "compute" in map(plain, running) and not any(name.startswith("[waiting") for name in running)


STUCK = {
    "/usr/bin/python3": ["-c", "import os\ndef stuck(): print(flush=True); os.read(0, 1)\nstuck()"],
    "/usr/bin/ruby": ["-e", "def stuck; puts; $stdout.flush; $stdin.read(1); end; stuck"],
    "node": ["-e", "function stuck() { fs.writeSync(1, '\\n'); fs.readSync(0, Buffer.alloc(1)); } stuck()"],
}


@pytest.mark.parametrize("runtime", STUCK)
def test_a_process_that_is_stuck_shows_where(box, runtime):
    need_program(runtime)
    target, _ = start_target(box, [runtime, *STUCK[runtime]])
    wait_until(lambda: all(") S " in stat for stat in of_threads(target.pid, "stat")))
    attached = Attached(box, target.pid, "--wall")
    wait_until(lambda: b"[waiting in " in (attached.path / "events").read_bytes())
    assert waits_under(attached.finish(), "stuck") & {"[waiting in read]", "[waiting in ppoll]"}


def test_all_time_of_all_threads_is_there_and_no_wait_is_interrupted(box):
    target, _ = start_target(box, [SLEEPERS, 200, 0.3])
    before = time.monotonic()
    attached = Attached(box, target.pid, "--wall")
    time.sleep(1)
    recorded = attached.finish()
    longest = time.monotonic() - before
    assert target.finish("").stdout == "0 failed\n"
    seconds = [row["self_seconds"] for row in recorded.report("--by", "thread")["rows"]]
    assert len(seconds) == 201 and statistics.median(seconds) > 0.5 and max(seconds) < longest
    # Each is found through a frame pointer that the kernel does not show, above old frames.
    stacks = {stack for stack in recorded.stacks() if stack[-1] == "[waiting in epoll_wait]"}
    assert {stack[-4:-2] for stack in stacks} == {("run_sleeper", "await_events")}


def test_waits_of_children_count_and_none_before_the_delay(box):
    argv = ["sh", "-c", f"sleep 0.2; echo; sleep 1 | {SLEEPERS} 1 100"]
    recorded = jitspy_record(box, argv, flags=["--wall"])
    assert {"sh", "sleep", "sleepers"} <= recorded.samples("process").keys()
    assert not jitspy_record(box, ["sleep", "0.2"], flags=["--wall", "--delay", 600]).samples()
