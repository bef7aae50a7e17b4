"""The interpreters that have a walker, and the programs with which all are tested and measured.

A row's programs are in workloads/, with its suffix:

    stress/stress ROUNDS   throws, recurses, collects, forks and starts threads, and prints a checksum
    calls/calls ROUNDS     does nothing but call, 20 deep, and prints the seconds of CPU time that it took
    large/large            drives a large real program for some seconds

A round takes about 10 ms.
"""

import functools
import shlex
from dataclasses import dataclass
from pathlib import Path

from harness import Box, need_program
from harness.recorder import jitspy_record
from runtimes.table import HOME, PHP_JIT, WORK

STRESS_HERTZ = 10000


@dataclass(frozen=True)
class Interpreter:
    command: str
    suffix: str
    rival: str = ""  # another profiler, which also takes `--rate HERTZ -- COMMAND`

    def source(self, program: str) -> Path:
        return WORK / program / f"{program}.{self.suffix}"

    def argv(self, program: str, *arguments: object) -> list:
        words = shlex.split(self.command)
        need_program(words[0])
        return [*words, self.source(program), *arguments]


PY_SPY = f"{HOME}/py-spy/bin/py-spy record --format raw --function --output rival.txt"
RBSPY = f"{HOME}/rbspy/bin/rbspy record --silent --file rival.txt --raw-file rival.gz"
INTERPRETERS = {
    "python-debian": Interpreter("/usr/bin/python3", "py", PY_SPY),
    "python-new": Interpreter(f"{HOME}/python/bin/python", "py"),
    "python-free-threaded": Interpreter(f"{HOME}/python-freethreading3.14/bin/python", "py"),
    "ruby-debian": Interpreter("/usr/bin/ruby", "rb", RBSPY),
    "ruby-yjit": Interpreter(f"{HOME}/ruby/bin/ruby --yjit", "rb"),
    "php": Interpreter("php", "php"),
    "php-jit": Interpreter(f"php {PHP_JIT}", "php"),
    "perl": Interpreter("perl", "pl"),
    "lua": Interpreter("lua5.4", "lua"),
    "lua5.1": Interpreter("lua5.1", "lua"),
    "luajit": Interpreter("luajit", "lua"),
}


@functools.cache
def _bare_checksum(interpreter: Interpreter, rounds: int) -> str:
    with Box() as box:
        return box.bare(interpreter.argv("stress", rounds)).stdout


def stress(box: Box, interpreter: Interpreter, rounds: int, sampler: str = "perf") -> int:
    """Checks that the stress program does under `record` what it does bare. Returns how many samples have a
    frame of the program's."""
    argv = interpreter.argv("stress", rounds)
    recorded = jitspy_record(box, argv, sampler=sampler, flags=["-F", STRESS_HERTZ])
    assert recorded.run.stdout == _bare_checksum(interpreter, rounds) != "", recorded.run
    rows = recorded.report("--by", "file")["rows"]
    return sum(row["total_samples"] for row in rows if row["name"] == str(interpreter.source("stress")))
