"""`jitspy top`, in a real terminal."""

import re
import sys
import time

import pytest

from harness.commands import jitspy
from harness.paths import JITSPY
from harness.tmux import Terminal

SERVER = """
import threading, time
def spin_inner():
    for _ in range(20000): pass
def spin_outer():
    while True: spin_inner(); time.sleep(0.001)
def on_the_side():
    while True:
        for _ in range(4000): pass
        time.sleep(0.001)
threading.Thread(target=on_the_side, daemon=True).start()
print("listening \\x1b[31m", flush=True)
spin_outer()
"""


@pytest.fixture
def server(box):
    (box.dir / "server.py").write_text(SERVER)
    return [sys.executable, "server.py"]


def first_row(pattern):
    return rf"Function\n.*{pattern}"


@pytest.mark.slow
def test_keys_sort_pause_list_threads_and_quit(box, server):
    with Terminal(box, [JITSPY, "top", "--", *server]) as terminal:
        terminal.wait_for(first_row(r"server.py:3 +spin_inner$"))
        terminal.wait_for(r"^listening ")
        terminal.press("l")
        terminal.wait_for(first_row(r"server.py:4 +spin_inner$"))
        terminal.press("l", "s")
        terminal.wait_for(r">Total.*" + first_row(r" <module>$"))
        terminal.press("p")
        paused = terminal.wait_for(r"\[paused\]")
        time.sleep(1.2)
        assert terminal.screen() == paused
        terminal.press("p", "t")
        terminal.wait_for(r"TID +Thread\n.*%.*\n.*%")
        terminal.press("Down", "Enter")
        assert "spin_" not in terminal.wait_for(r"thread \d+ only(?s:.*)on_the_side")
        terminal.tmux("resize-window", "-x", 50, "-y", 9)
        terminal.wait_for(r"\A(.*\n){8}s sort")
        terminal.press("q")
        assert re.search(r"\Alistening\s+status 0", terminal.wait_for("status"))
    assert not list(box.dir.glob("jitspy*"))


@pytest.mark.slow
def test_attached_process_runs_on(box, server):
    process = box.start(server, preload=None)
    process.stdout.readline()
    with Terminal(box, [JITSPY, "top", "-p", process.pid]) as terminal:
        terminal.wait_for(r"% .* spin_inner$")
        terminal.press("C-c")
        terminal.wait_for("status 0")
    assert process.poll() is None and not list(box.dir.glob("jitspy*"))


@pytest.mark.parametrize(
    ("command", "expected"),
    [(["sh", "-c", "echo bye; exit 3"], r"bye\nstatus 3"), (["./absent"], r"cannot run.*\nstatus 127")],
)
def test_commands_output_and_status_come_through(box, command, expected):
    with Terminal(box, [JITSPY, "top", *command]) as terminal:
        terminal.wait_for(expected)
    assert not list(box.dir.glob("jitspy*"))


def test_without_a_terminal_it_says_what_to_use(box):
    run = jitspy(box, "top", "true", check=False)
    assert run.status == 2 and "needs a terminal" in run.stderr


def test_empty_tmpdir_is_as_none(box):
    argv = ["env", "TMPDIR=", JITSPY, "top", "--", "sh", "-c", 'echo "in $JITSPY_DIR"']
    with Terminal(box, argv) as terminal:
        assert "in /tmp/jitspy-top." in terminal.wait_for("status 0")
