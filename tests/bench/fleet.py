"""A soak of `record --keep-last 1m` that is scraped all the while, and how soon `top` shows figures."""

import argparse
import http.client
import re
import statistics
import sys
import time
from pathlib import Path

from harness import Box
from harness.attach import cpu_seconds
from harness.needs import need_program
from harness.paths import JITSPY, ROOT
from harness.recorder import Recorded
from harness.tmux import Terminal

WORK = ROOT / "tests/cli/record/window"
SCRAPE_SECONDS, SCRAPES_IN_ROW = 14, 8


def kibibytes(pid: int, field: str) -> int:
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def disk_use(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        try:
            total += path.stat().st_blocks * 512
        except FileNotFoundError:
            continue
    return total


def scrape(port: int) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", f"/debug/pprof/profile?seconds={SCRAPE_SECONDS}")
    response = connection.getresponse()
    if response.status != 200 or not response.read():
        raise RuntimeError(f"a scrape failed with {response.status}")


def soak(box: Box, options: argparse.Namespace) -> None:
    """Node and CPython each compile functions with new names, and start processes, for ever."""
    both = 'node --expose-gc "$0/churn.js" $2 & "$1" "$0/churn.py" $2'
    command = ["sh", "-c", both, WORK, sys.executable, options.share / 2]
    process = box.start([JITSPY, "record", "--keep-last", "1m", "--listen", 0, "--", *command], preload=None)
    port = int(re.search(r":(\d+)/", process.stderr.readline())[1])
    print("| minute | heap, MiB | resident, MiB | disk, MiB | descriptors | recorder's CPU time, s |")
    print("|--:|--:|--:|--:|--:|--:|")
    start, path = time.monotonic(), box.dir / "jitspy.data"
    while time.monotonic() < start + 60 * options.minutes:
        rows = []
        for _ in range(SCRAPES_IN_ROW):
            scrape(port)
            memory = [kibibytes(process.pid, field) / 1024 for field in ("RssAnon", "VmRSS")]
            rows.append(
                [*memory, disk_use(path) / 2**20, len(list(Path(f"/proc/{process.pid}/fd").iterdir()))]
            )
        cells = " | ".join(f"{statistics.median(column):.1f}" for column in zip(*rows, strict=True))
        print(f"| {(time.monotonic() - start) / 60:.0f} | {cells} | {cpu_seconds(process.pid):.1f} |")
    written = sum(dump.stat().st_size for dump in path.glob("jit/*.dump") if dump.exists())
    process.terminate()
    process.wait()
    process.kill_all()
    samples = Recorded(box, None, path).samples()
    rounds = sum(name.startswith("fresh") for name in samples)
    print(
        f"\nThe dumps were written {written / 2**20:.0f} MiB. The last minute has {samples.total()} samples,"
    )
    print(f"{samples['[unknown]']} of them in unknown code, and {rounds} of the new functions.")


def top(box: Box, _: argparse.Namespace) -> None:
    node = ["node", WORK / "churn.js", 0.5]
    running = box.start(node, preload=None)
    running.stdout.readline()
    for label, words in (("-p", ["-p", running.pid]), ("a command", ["--", *node])):
        times = []
        for _ in range(5):
            start = time.monotonic()
            with Terminal(box, [JITSPY, "top", *words]) as terminal:
                terminal.wait_for(r"Function\n +\d")
                times.append(time.monotonic() - start)
                terminal.press("q")
                terminal.wait_for("status")
        print(f"top on {label}: the first figures after {min(times):.2f} to {max(times):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=["top", "soak"])
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--share", type=float, default=0.1, help="of a core, for the soak's programs")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    need_program("node")
    with Box() as box:
        {"top": top, "soak": soak}[options.figure](box, options)


if __name__ == "__main__":
    main()
