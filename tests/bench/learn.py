"""Learns each runtime, records a large program with every adapter off, and compares the names with the
runtime's own list of that run. Arguments pick runtimes; NAME.learned in place of one skips the learning."""

import bisect
import re
import resource
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from harness import JITSPY, Box, Missing, Span, need, need_program, read_dump, read_spans
from harness.formats import map_path
from harness.recorder import jitspy_record
from runtimes.table import HOME, WORK

MARK = " [inferred]"
TIMEOUT = 900
NEAR = 16384
PHP = "php -d opcache.enable_cli=1 -d opcache.jit=tracing -d opcache.jit_buffer_size=64M"
PARSER = Path("/usr/share/php/PhpParser")
DART = HOME / "dart-sdk2.18"
C_SHARP_TYPES = {"int": "Int32", "uint": "UInt32", "long": "Int64", "ulong": "UInt64", "bool": "Boolean"}
RUBY = HOME / "ruby"


class Subject(NamedTuple):
    language: str
    command: str
    program: str  # with the flag that makes the runtime write a perf map
    functions: str  # matches those of its lines that are about a function
    file: Path  # that the program needs


def files(folder: Path, pattern: str, count: int) -> str:
    return " ".join(map(str, sorted(folder.glob(pattern))[:count]))


SUBJECTS = {
    "mono": Subject(
        "csharp",
        "mono",
        f"-O=-aot --jitmap /usr/lib/mono/4.5/mcs.exe -out:out.exe {WORK}/batch/Batch.cs",
        r":.* \(",
        Path("/usr/lib/mono/4.5/mcs.exe"),
    ),
    "dart": Subject(
        "dart",
        f"{DART}/bin/dart",
        f"--generate-perf-events-symbols {DART}/bin/snapshots/dartdev.dill format -o none {DART}/lib/core",
        r"^(?!TypeTestingStub|Library:|\[Stub\]).*_",
        DART / "bin/snapshots/dartdev.dill",
    ),
    "php": Subject(
        "php",
        PHP,
        f"-d opcache.jit_debug=16 /usr/bin/php-parse -d -p -N {files(PARSER, '**/*.php', 250)}",
        r"^TRACE-",
        PARSER,
    ),
    "ruby": Subject(
        "ruby",
        f"{RUBY}/bin/ruby --yjit",
        f"--yjit-perf=iseq {RUBY}/bin/rdoc -q -o doc {files(RUBY / 'lib/ruby', '*/net/http/*.rb', 8)}",
        r"@",
        RUBY / "bin/rdoc",
    ),
}


def last_occupants(spans: list[Span]) -> list[Span]:
    """Those that no later one overlaps, by address."""
    kept: list[Span] = []
    for span in reversed(spans):
        at = bisect.bisect(kept, span)
        before, after = kept[at - 1 : at], kept[at : at + 1]
        if not any(other.holds(span.start) for other in before) and not any(
            span.holds(o.start) for o in after
        ):
            kept.insert(at, span)
    return kept


def judge(truth: list[Span], dump: Path) -> Counter:
    """A function is wrong if its start, middle or end has a name that is not in the runtime's. One with no
    load anywhere near is in a file's mapping, and no generated code."""
    loads = sorted(read_dump(dump).loads, key=lambda load: load.stamp)
    generated = {load.start // NEAR for load in loads}
    truth = [span for span in truth if span.start // NEAR in generated]
    points = sorted({span.start + part for span in truth for part in (0, span.size // 2, span.size - 1)})
    names: dict[int, str] = {}
    stamps: dict[int, int] = {}
    for load in loads:
        inside = points[
            bisect.bisect_left(points, load.start) : bisect.bisect_left(points, load.start + load.size)
        ]
        for point in inside:
            # Code that is freed later is overwritten, which the truth does not tell.
            if (
                load.name.endswith(MARK)
                or not names.get(point, "").endswith(MARK)
                or stamps[point] == load.stamp
            ):
                names[point], stamps[point] = load.name, load.stamp
    counts: Counter = Counter()
    for span in truth:
        ours = [names.get(span.start + part, "") for part in (0, span.size // 2, span.size - 1)]
        # Maps spell private names, accessors and generic types in ways of their own.
        given = [
            re.sub(r"@\d+|\b(dyn|get|set|init):|`\d+", "", n.removesuffix(MARK))
            for n in ours
            if n.endswith(MARK)
        ]
        told = re.sub(
            r"\b[a-z]+(?=:)", lambda word: f"{word[0]} {C_SHARP_TYPES.get(word[0])}", span.name
        ).lower()
        is_wrong = any(word not in told for name in given for word in re.findall(r"\w+", name.lower()))
        counts["wrong" if is_wrong else "right" if ours[1].endswith(MARK) else "unnamed"] += 1
    return counts


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(box: Box, name: str, learned: Path | None) -> str:
    subject = SUBJECTS[name]
    command = subject.command.split()
    need_program(command[0])
    need(subject.file.exists(), str(subject.file))
    wall, cpu = time.perf_counter(), children_cpu()
    if not learned:
        learned = box.dir / "learned"
        argv = [
            JITSPY,
            "learn",
            "-l",
            subject.language,
            "-o",
            learned,
            "--timeout",
            TIMEOUT / 3,
            "--",
            *command,
        ]
        box.bare(argv, timeout=TIMEOUT)
    wall, cpu = time.perf_counter() - wall, children_cpu() - cpu
    argv = [*command, *subject.program.split()]
    recorded = jitspy_record(
        box, argv, {"JITSPY_NAMES": "hints"}, flags=["--hints", learned], timeout=TIMEOUT
    )
    dump = max(recorded.path.glob("jit/jit-*.dump"), key=lambda path: path.stat().st_size)
    pid = read_dump(dump).pid
    box.pids.add(pid)
    truth = last_occupants([span for span in read_spans(map_path(pid)) if span.size])
    counts = judge([span for span in truth if re.search(subject.functions, span.name)], dump)
    rows = [row for row in recorded.report()["rows"] if row["kind"] == "generated"]
    named = sum(row["self_samples"] for row in rows if row["certainty"] == "inferred")
    share = named / max(sum(row["self_samples"] for row in rows), 1)
    right, wrong = (counts[kind] / counts.total() for kind in ("right", "wrong"))
    return f"{wall:.0f} | {cpu:.0f} | {counts.total()} | {right:.1%} | {wrong:.2%} | {share:.1%}"


def main() -> None:
    print(
        "| Runtime | learn, s | its CPU, s | Functions | Right | Wrong | Samples named |\n|---"
        + "|--:" * 6
        + "|"
    )
    for word in sys.argv[1:] or SUBJECTS:
        path = Path(word)
        try:
            with Box() as box:
                print(f"| {path.stem} | {measure(box, path.stem, path.resolve() if path.suffix else None)} |")
        except Missing as missing:
            print(f"skipped {word}: {missing}")


if __name__ == "__main__":
    main()
