"""Runs modules of PyPy's own test suite without and with the library, and compares each test's outcome."""

import argparse
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from xml.etree import ElementTree

from harness import LIBRARY, Box, need, need_program

# Named one by one, since many others look up host names. These use no network but the loopback.
SYSTEM = """atexit cmd_line concurrent_futures eintr epoll fcntl file file_eintr fileio
    fork1 gc io mmap openpty os pathlib poll popen posix pty queue resource select selectors shutil signal
    subprocess sys tempfile thread threadedtempfile threading threading_local threadsignals time
    wait3 wait4"""
LANGUAGE = """argparse array ast base64 bigmem binascii bisect builtin bytes bz2 calendar class cmath
    collections compile complex configparser contextlib copy coroutines csv dataclasses decimal deque
    descr dict difflib enum exceptions float fractions fstring functools generators grammar gzip heapq int
    ipaddress itertools json list long lzma marshal math memoryio memoryview operator optparse ordered_dict
    pickle random range re set sort sqlite statistics string struct tarfile textwrap traceback tuple types
    typing unicode weakref xml_etree zipfile zlib"""
MODULES = SYSTEM.split() + LANGUAGE.split()

# A JIT this eager has made code, and so has started the worker, before the first test.
PYPY = ["pypy3", "--jit", "threshold=100,function_threshold=100"]
TIMEOUT = 900
# Some of these tests depend on timing, so an outcome is the library's only if it never occurs without it.
ROUNDS = 4
WHOLE = "(the module's exit status)"


@dataclass
class Comparison:
    outcomes: Counter  # of the first round, with the library
    functions: int  # that the library recorded then
    differences: list[str]


def need_suite(box: Box) -> None:
    need_program("pypy3")
    need(box.bare(["pypy3", "-c", "import test.test_list"], check=False).status == 0, "pypy3-lib-testsuite")


def run_module(module: str, env: Mapping[str, str], preload: object) -> tuple[dict[str, str], int]:
    """Each test's outcome, and how many functions the library recorded."""
    with Box() as box:
        report = box.dir / "report.xml"
        argv = [*PYPY, "-m", "test", "--junit-xml", report, f"test_{module}"]
        # Debian leaves out its source, and only an ImportError makes the tests do without it.
        (box.dir / "_testcapi.py").write_text("raise ImportError\n")
        env = {**env, "TMPDIR": box.dir, "PYTHONPATH": box.dir}
        run = box.run(argv, env, preload=preload, user=True, check=False, timeout=TIMEOUT)
        outcomes = {WHOLE: str(run.status)}
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
            marks = (mark for mark in ("error", "failure", "skipped") if case.find(mark) is not None)
            outcomes[case.get("name")] = next(marks, "passed")
        return outcomes, len(run.dump().loads) if run.pid in run.dumped_pids else 0


def compare(module: str, env: Mapping[str, str], rounds: int) -> Comparison:
    bare, preloaded, first = defaultdict(set), defaultdict(set), None
    for _ in range(rounds):
        without, _ = run_module(module, env, None)
        under, functions = run_module(module, env, LIBRARY)
        first = first or (Counter(under[name] for name in under if name != WHOLE), functions)
        for name in without.keys() | under.keys():
            bare[name].add(without.get(name, "not run"))
            preloaded[name].add(under.get(name, "not run"))
        differing = sorted(name for name in bare if not bare[name] & preloaded[name])
        if not differing:
            break
    lines = [f"{name}: {bare[name]} bare, {preloaded[name]} preloaded" for name in differing]
    return Comparison(*first, lines)


def compare_all(modules: Iterable[str], env: Mapping[str, str], rounds: int) -> Iterable[Comparison]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(lambda module: compare(module, env, rounds), modules)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/pypy-suite", description=__doc__)
    parser.add_argument("--watch", default="auto", choices=["auto", "uffd", "poll"])
    parser.add_argument("modules", nargs="*", default=MODULES, help="such as `os`, for test_os")
    options = parser.parse_args()
    with Box() as box:
        need_suite(box)
    total, differences = Counter(), 0
    results = compare_all(options.modules, {"JITSPY_WATCH": options.watch}, ROUNDS)
    for module, result in zip(options.modules, results):
        print(f"{module}: {dict(result.outcomes)}, {result.functions} functions", flush=True)
        print(*(f"  DIFFERS {line}\n" for line in result.differences), sep="", end="", flush=True)
        total += result.outcomes
        differences += len(result.differences)
    print(f"{total.total()} tests in {len(options.modules)} modules, {dict(total)}: {differences} differ")
    return bool(differences)


if __name__ == "__main__":
    sys.exit(main())
