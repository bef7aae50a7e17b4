"""A real terminal: a tmux server of its own, with one command in it."""

import re
import shlex
import time
from collections.abc import Sequence

from harness.box import TIMEOUT, Box
from harness.needs import need_program


class Terminal:
    def __init__(self, box: Box, argv: Sequence[object]) -> None:
        """When the command ends, the screen gets the line "status N"."""
        need_program("tmux")
        self.box, self.socket = box, box.dir / f"tmux{len(box.pids)}"
        line = f"{shlex.join(map(str, argv))}; echo status $?; read done"
        self.tmux("new-session", "-d", "-x", 100, "-y", 24, "sh", "-c", f"trap : INT; {line}")

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.tmux("kill-server")

    def tmux(self, *words: object) -> str:
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words]
        return self.box.bare(argv, {"TMPDIR": self.box.dir}).stdout

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p")

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def wait_for(self, pattern: str) -> str:
        """Returns the screen, once it matches."""
        deadline = time.monotonic() + TIMEOUT
        while not re.search(pattern, screen := self.screen(), re.MULTILINE):
            if time.monotonic() > deadline or re.search(r"(?m)status \d+$", screen):
                raise AssertionError(f"no {pattern!r} in:\n{screen}")
            time.sleep(0.1)
        return screen
