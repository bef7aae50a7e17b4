"""A scratch folder in which commands run, with or without the library, and which cleans up after them."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.formats import Dump, Span, map_path, read_dump, read_spans
from harness.needs import NOBODY, credentials
from harness.paths import LIBRARY, program, staged

# Only a hang takes this long, however loaded the machine is.
TIMEOUT = 180
UNINHERITED = re.compile(r"JITSPY_|JITDUMP|LD_PRELOAD$|MAKE|MFLAGS$|PYTHONPATH$|XDG_")


@dataclass
class Run:
    """A command that has ended."""

    pid: int
    status: int  # minus the number of a signal that killed it
    stdout: str
    stderr: str
    dir: Path  # its JITSPY_DIR

    @property
    def warnings(self) -> list[str]:
        """The library's lines on stderr."""
        return re.findall(r"(?m)^jitspy: .*$", self.stderr)

    @property
    def dumped_pids(self) -> list[int]:
        return _dumped_pids(self.dir)

    def dump(self, pid: int | None = None) -> Dump:
        return read_dump(self.dir / f"jit-{pid or self.pid}.dump")

    def map(self, pid: int | None = None) -> list[Span]:
        return read_spans(map_path(pid or self.pid))


class Process(subprocess.Popen):
    """A command that runs, in a session of its own, with text pipes for stdin, stdout and stderr."""

    dir: Path

    def finish(self, stdin: str | None = None, check: bool = True, timeout: float = TIMEOUT) -> Run:
        """Waits for the end. With `check`, a status other than 0 is an error."""
        try:
            stdout, stderr = self.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            self.kill_all()
            raise
        if check and self.returncode:
            said = f"{(stdout or '')[-500:]}{(stderr or '')[-2000:]}"
            raise RuntimeError(f"{shlex.join(self.args)[-400:]}: status {self.returncode}\n{said}")
        return Run(self.pid, self.returncode, stdout, stderr, self.dir)

    def kill_all(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()


def _dumped_pids(folder: Path) -> list[int]:
    names = (re.fullmatch(r"jit-(\d+)\.dump", path.name) for path in folder.rglob("jit-*.dump"))
    return sorted({int(name[1]) for name in names if name})


def _remove_map(pid: int) -> None:
    with contextlib.suppress(OSError):
        map_path(pid).unlink()


class Box:
    def __init__(self, keep: Path | None = None) -> None:
        """The files stay only if they are put in `keep`."""
        self.dir = keep or Path(tempfile.mkdtemp(prefix="jitspy-test.", dir="/tmp"))
        self.dir.mkdir(parents=True, exist_ok=True)
        self.dir.chmod(0o777)
        self.pids: set[int] = set()  # whose perf maps to remove, beside those that left a dump here
        self._keep = keep
        self._processes: list[Process] = []

    def __enter__(self) -> "Box":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            if process.poll() is None:
                process.kill_all()
        for pid in self.pids.union(_dumped_pids(self.dir)):
            _remove_map(pid)
        if not self._keep:
            shutil.rmtree(self.dir, ignore_errors=True)

    def start(
        self,
        argv: Sequence[object],
        env: Mapping[str, object] | None = None,
        *,
        preload: object = LIBRARY,
        user: bool = False,
        deny: Sequence[str] = (),
        kill: Sequence[str] = (),
        under: Sequence[object] = (),
        **popen: Any,
    ) -> Process:
        """Starts `argv` in the box, which is also its HOME, with a new JITSPY_DIR.

        env      more variables; None removes one
        preload  the value of LD_PRELOAD, or None for a bare run
        user     run as an ordinary user
        deny     system calls that a seccomp filter fails with EPERM
        kill     system calls on which a seccomp filter kills the process
        under    a command, such as strace, that runs `argv` and itself gets no preload or filter
        """
        folder = Path(tempfile.mkdtemp(prefix="run.", dir=self.dir))
        if credentials(user):
            os.chown(folder, NOBODY, NOBODY)
        variables = {key: value for key, value in os.environ.items() if not UNINHERITED.match(key)}
        variables |= {"HOME": self.dir, "LC_ALL": "C.UTF-8", "JITSPY_DIR": folder, **(env or {})}
        preload = variables.pop("LD_PRELOAD", preload) or None
        launcher = list(under)
        if deny or kill:
            launcher += [program("tools/confine"), ",".join(deny), ",".join(kill)]
        if launcher and preload:
            launcher += ["env", f"LD_PRELOAD={preload}"]
        else:
            variables["LD_PRELOAD"] = preload
        text = (lambda value: staged(str(value))) if credentials(user) else str
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = Process(
            [text(word) for word in [*launcher, *argv]],
            env={key: text(value) for key, value in variables.items() if value is not None},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            **{"cwd": self.dir, **pipes, **credentials(user), **popen},
        )
        process.dir = folder
        self._processes.append(process)
        self.pids.add(process.pid)
        return process

    def run(
        self,
        argv: Sequence[object],
        env: Mapping[str, object] | None = None,
        *,
        stdin: str | None = None,
        check: bool = True,
        timeout: float = TIMEOUT,
        **options: Any,
    ) -> Run:
        """`start`, then `Process.finish`."""
        return self.start(argv, env, **options).finish(stdin, check, timeout)

    def bare(self, argv: Sequence[object], env: Mapping[str, object] | None = None, **options: Any) -> Run:
        """`run` without the library."""
        return self.run(argv, env, preload=None, **options)
