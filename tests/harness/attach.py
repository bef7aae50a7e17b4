"""Running processes for `jitspy record -p`, and the recorder on them."""

import contextlib
import ctypes
import functools
import signal
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.box import Box, Process
from harness.needs import need
from harness.paths import JITSPY
from harness.recorder import Recorded
from harness.waiting import wait_until

PR_SET_PTRACER, PR_SET_PTRACER_ANY = 0x59616D61, -1
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


def start_attachable(box: Box, argv: Sequence[object], **options: Any) -> Process:
    """Starts a process that lets its user attach, by default bare."""
    need(not YAMA.exists() or int(YAMA.read_text()) < 2, "kernel.yama.ptrace_scope below 2")
    allow = functools.partial(ctypes.CDLL(None).prctl, PR_SET_PTRACER, ctypes.c_long(PR_SET_PTRACER_ANY))
    return box.start(argv, preexec_fn=allow, **{"preload": None, **options})


def start_target(box: Box, argv: Sequence[object], **options: Any) -> tuple[Process, str]:
    """The same for one that prints a line once it is ready. Returns that too."""
    process = start_attachable(box, argv, **options)
    line = process.stdout.readline()
    assert line, process.finish(check=False)
    return process, line.strip()


def of_threads(pid: int, name: str) -> Iterator[str]:
    """That file of each thread, in /proc."""
    for path in Path(f"/proc/{pid}/task").glob(f"*/{name}"):
        with contextlib.suppress(OSError):
            yield path.read_text()


def cpu_seconds(pid: int) -> float:
    """Of a process that runs, as clock_getcpuclockid has it."""
    return time.clock_gettime(~pid << 3 | 2)


def let_run(pid: int, seconds: float) -> None:
    """Returns once the process has used that much more CPU time."""
    end = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= end)


class Attached:
    """`jitspy record -p`, which is sampling by the time that this is made."""

    def __init__(self, box: Box, pid: int, *flags: object, **options: Any) -> None:
        self.box, self.path = box, box.dir / f"attached{len(box.pids)}"
        self.process = box.start(
            [JITSPY, "record", "-o", self.path, "-p", pid, *flags], preload=None, **options
        )
        wait_until(
            lambda: (
                self.process.poll() is not None or "jitspy-poller\n" in of_threads(self.process.pid, "comm")
            )
        )

    def finish(self, number: int | None = signal.SIGINT) -> Recorded:
        if number:
            self.process.send_signal(number)
        return Recorded(self.box, self.process.finish(), self.path)


def record_while_it_runs(box: Box, pid: int, seconds: float, *flags: object, **options: Any) -> Recorded:
    """Records the process for that much of its CPU time, at a rate that suits so brief a time."""
    attached = Attached(box, pid, "-F", 249, *flags, **options)
    let_run(pid, seconds)
    return attached.finish()
