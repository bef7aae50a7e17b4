"""What `jitspy record` costs at its default rate, on the 14 runs made to last about 30 s."""

import argparse
import dataclasses
import re
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from bench.runs import CAUSED, OWN, spend
from harness import JITSPY, Box, Missing, need_perf
from runtimes.table import RUNTIMES, TSC, WORK, Runtime

ROUNDS = re.compile(
    r"(round < |round in 1:|_ <- lists:seq\(1, |print \(loop repeat "
    r"|^(?=\d+\.times)|^for _ = 1, |for _ in range\()(\d+)",
    re.M,
)
# These two are real programs, and get more input.
LONGER = {
    "node-tsc": f"node {TSC} --noEmit --allowJs --noResolve --checkJs {Path(TSC).with_name('typescript.js')}",
    "java-jdeps": "java -m jdk.jdeps/com.sun.tools.jdeps.Main -summary --add-modules ALL-SYSTEM",
}
HERTZ = 997
# The kernel's part in a sample that a thread takes of itself.
SIGNALLED = re.compile(r"\b(arch_do_signal_or_restart|__x64_sys_rt_sigreturn)\b")


def lengthened(box: Box, name: str, seconds: float) -> Runtime:
    runtime = RUNTIMES[name].prepare(box)
    if name in LONGER:
        return dataclasses.replace(runtime, command=LONGER[name])
    factor = seconds / spend(box, runtime.argv(), runtime.environment(box), None).cpu
    folder = shutil.copytree(WORK, box.dir / "longer")
    for path in folder.glob("*.*"):
        path.write_text(
            ROUNDS.sub(lambda found: f"{found[1]}{round(int(found[2]) * factor)}", path.read_text())
        )
    command, build = (text.replace("{work}", str(folder)) for text in (runtime.command, runtime.build))
    return dataclasses.replace(runtime, command=command, build=build).prepare(box)


def ours_in_kib(pid: int) -> int:
    """What is resident of the library and its mappings, 192 to 256 GiB below it, less the shared rings."""
    try:
        text = Path(f"/proc/{pid}/smaps").read_text()
    except OSError:
        return 0
    rows = [
        (int(start, 16), path, int(size))
        for start, path, size in re.findall(r"(?ms)^(\w+)-\w+ ([^\n]*).*?^Rss: +(\d+)", text)
    ]
    ends = [index for index, (_, path, _) in enumerate(rows) if "libjitspy" in path]
    if not ends:
        return 0
    library = rows[ends[0]][0]
    beside = sum(
        size for start, path, size in rows if 191 << 30 < library - start < 257 << 30 and "memfd:" not in path
    )
    return beside + sum(size for _, _, size in rows[ends[0] : ends[-1] + 2])


def children_of(pid: int) -> list[int]:
    try:
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    except OSError:
        return []


def cost(box: Box, runtime: Runtime, sampler: str) -> list[float]:
    """perf samples the recorder and the host alike, with the kernel."""
    data = box.dir / "cost.data"
    perf = ["perf", "record", "-qNg", "-e", "cpu-clock", "-F", HERTZ, "-o", data]
    argv = [*perf, JITSPY, "record", "--sampler", sampler, "--", *runtime.argv()]
    process = box.start(
        argv, runtime.environment(box), preload=None, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    kib = 0
    while process.poll() is None:
        kib = max(
            [
                kib,
                *(
                    ours_in_kib(host)
                    for recorder in children_of(process.pid)
                    for host in children_of(recorder)
                ),
            ]
        )
        time.sleep(2)
    samples = (
        box.bare(["perf", "script", "-i", data, "-F", "comm,ip,sym,dso"]).stdout.strip("\n").split("\n\n")
    )
    recorder = hooks = caused = 0
    for sample in samples:
        name, *frames = sample.strip().splitlines()
        if name.strip() in ("jitspy", "jitspy-capture"):
            recorder += 1
        elif any(map(OWN.search, frames)) or SIGNALLED.search(sample):
            hooks += 1
        else:
            caused += bool(CAUSED.search(sample))
    program = len(samples) - recorder - hooks - caused
    shares = [100 * count / program for count in (hooks + caused, recorder, hooks + caused + recorder)]
    return [program / HERTZ, *shares, kib / 1024]


def trivial_script(box: Box, rounds: int) -> float:
    """Milliseconds more for an SBCL script that does nothing."""
    (box.dir / "empty.lisp").touch()
    bare = ["sbcl", "--script", "empty.lisp"]
    extra = []
    for _ in range(rounds):
        took = []
        for argv in (bare, [JITSPY, "record", "--", *bare]):
            start = time.perf_counter()
            box.bare(argv)
            took.append(time.perf_counter() - start)
        extra.append(1000 * (took[1] - took[0]))
    return statistics.median(extra)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench-record", description=__doc__)
    parser.add_argument("runs", nargs="*", metavar="RUN", default=list(RUNTIMES))
    parser.add_argument("--sampler", default="perf", choices=["perf", "builtin"])
    parser.add_argument("--seconds", type=float, default=30)
    args = parser.parse_args()
    need_perf()
    print(
        "| run | CPU time, s | host, % | recorder, % | all, % | in the host, MiB |\n|---|--:|--:|--:|--:|--:|"
    )
    for name in args.runs:
        with Box() as box:
            try:
                cells = cost(box, lengthened(box, name, args.seconds), args.sampler)
                print(
                    f"| {name} | {cells[0]:.0f} | " + " | ".join(f"{cell:.2f}" for cell in cells[1:]) + " |",
                    flush=True,
                )
                if name == "sbcl":
                    print(f"| an empty SBCL script | {trivial_script(box, 15):.0f} ms more |")
            except Missing as missing:
                print(f"| {name} | skipped: {missing} |")


main()
