"""Runs a tiny program of each runtime many times: each run must end promptly, silently and with its status.

make bench-exits EXITS=200
"""

import argparse
import subprocess
import sys
import time

from harness import Box, Missing, need_program
from runtimes.table import DOTNET_CONFIG, HOME, RUNTIMES

STATUS = 7
# Only a hang takes this long, however loaded the machine is.
TIMEOUT = 60
# Half of the runs end at once, while the source of names is still attaching.
JAVA = """class Exit { public static void main(String[] a) throws Exception {
    Thread.sleep(System.nanoTime() % 2 * 30); System.exit(7); } }"""
CSHARP = "class Exit { static int Main() { return 7; } }"
GEMM = """#include <dnnl.h>
float a[4096], c[4096];
int main(void) { return 7 + dnnl_sgemm('N', 'N', 64, 64, 64, 1, a, 64, a, 64, 0, c, 64); }"""
JS = "let s = 0; for (let i = 0; i < 1e6; i++) s += i; process.exit(7)"
PHP_JIT = ["-dopcache.enable_cli=1", "-dopcache.jit=tracing", "-dopcache.jit_buffer_size=8M"]

# The command, and any file that it needs, with its text and the command that builds it.
EXITS: dict[str, tuple[list[object], tuple[str, str, str] | None]] = {
    "node": (["node", "-e", JS], None),
    "node-newest": ([HOME / "nodejs/bin/node", "-e", JS], None),
    "java": (["java", "Exit"], ("Exit.java", JAVA, "javac Exit.java")),
    "dotnet": (
        [RUNTIMES["dotnet"].argv()[0], "Exit.exe"],
        ("Exit.cs", CSHARP, f"mcs Exit.cs && echo '{DOTNET_CONFIG}' >Exit.runtimeconfig.json"),
    ),
    "julia": ([HOME / "julia/bin/julia", "--startup-file=no", "-e", "f(x) = x + 1; exit(f(6))"], None),
    "erlang": (["erl", "-noshell", "-eval", "halt(7)"], None),
    "onednn": (["./exit"], ("exit.c", GEMM, "cc exit.c -o exit -ldnnl")),
    "python": ([HOME / "python/bin/python", "-c", "raise SystemExit(7)"], None),
    "luajit": (["luajit", "-e", "for i = 1, 1e5 do end os.exit(7)"], None),
    "pypy": (["pypy3", "-c", "for i in range(10**5): pass\nraise SystemExit(7)"], None),
    "php": (
        ["php", *PHP_JIT, "exit.php"],
        ("exit.php", "<?php for ($i = 0; $i < 1e5; $i++); exit(7);", "true"),
    ),
    "ruby": (
        [HOME / "ruby/bin/ruby", "--yjit", "--disable-gems", "-e", "def f = 1; 99.times { f }; exit 7"],
        None,
    ),
    "sbcl": (["sbcl", "--noinform", "--eval", "(sb-ext:exit :code 7)"], None),
    "dart": (
        [HOME / "dart-sdk/bin/dart", "exit.dart"],
        ("exit.dart", "import 'dart:io'; main() { exit(7); }", "true"),
    ),
}


def failures(box: Box, name: str, count: int, times: list[float] | None = None) -> list[str]:
    """What went wrong in `count` runs. Adds the seconds that each took to `times`."""
    argv, source = EXITS[name]
    if name in RUNTIMES:
        RUNTIMES[name].prepare(box)
    else:
        need_program(argv[0])
    if source:
        (box.dir / source[0]).write_text(source[1])
        box.bare(["sh", "-c", source[2]])
    wrong = []
    for _ in range(count):
        start = time.monotonic()
        try:
            run = box.run(argv, RUNTIMES["dotnet"].env, check=False, timeout=TIMEOUT)
        except subprocess.TimeoutExpired:
            wrong.append("it hung")
            continue
        if times is not None:
            times.append(time.monotonic() - start)
        if (run.status, run.stdout, run.stderr) != (STATUS, "", ""):
            wrong.append(f"status {run.status}: {run.stdout[:200]}{run.stderr[:200]}")
        for dump in run.dir.glob("*.dump"):
            dump.write_bytes(b"")
    return wrong


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("runtimes", nargs="*", help="default: all")
    arguments, failed = parser.parse_args(), False
    for name in arguments.runtimes or EXITS:
        times: list[float] = []
        with Box() as box:
            try:
                wrong = failures(box, name, arguments.count, times)
            except Missing as missing:
                print(f"{name:12}SKIPPED {missing}")
                continue
        times = sorted(times) or [TIMEOUT]
        print(
            f"{name:12}{arguments.count - len(wrong)} of {arguments.count} right; "
            f"median {times[len(times) // 2]:.2f} s, longest {times[-1]:.2f} s",
            *wrong[:3],
            flush=True,
        )
        failed |= bool(wrong)
    return failed


if __name__ == "__main__":
    sys.exit(main())
