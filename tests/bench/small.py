"""What the library costs where nothing happens, and how that grows where much does."""

import re
import statistics
import time
from pathlib import Path

from harness import LIBRARY, Box, need_program, program

SLEEPERS = {
    "java": ["java", "Sleep.java"],
    "node": ["node", "-e", "console.log('asleep'); setTimeout(() => {}, 1e6)"],
}
SLEEP_JAVA = """class Sleep { public static void main(String[] args) throws Exception {
    System.out.println("asleep"); Thread.sleep(1000000); } }"""


def numbers(text: str) -> list[float]:
    return [float(word) for word in text.split()]


def print_pair(title: str, unit: str, base: float, ours: float) -> None:
    print(f"| | {title} | jitspy | ratio |\n|---|--:|--:|--:|")
    print(f"| {unit} | {base:.1f} | {ours:.1f} | {ours / base:.3f} |")


def start(_: list[str], rounds: int) -> None:
    """Start-up of /bin/true."""
    with Box() as box:
        run = box.bare([program("bench/spawn"), 1000 * rounds, program("bench/empty_lib.so"), LIBRARY])
    print_pair("empty preload", "microseconds", *numbers(run.stdout))


def pair(_: list[str], __: int) -> None:
    """An mmap and munmap pair that concerns no code."""
    with Box() as box:
        print_pair("libc", "nanoseconds", *numbers(box.run([program("bench/pair")]).stdout))


def worker_nanoseconds(pid: int) -> int:
    tasks = [
        task for task in Path(f"/proc/{pid}/task").iterdir() if (task / "comm").read_text()[:6] == "jitspy"
    ]
    if not tasks:
        raise RuntimeError("there is no worker")
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)


def sleeping(_: list[str], rounds: int) -> None:
    """Percent of a core that our threads use beside a sleeping runtime."""
    need_program(*SLEEPERS)
    with Box() as box:
        (box.dir / "Sleep.java").write_text(SLEEP_JAVA)
        hosts = {
            (name, watch): box.start(argv, {"JITSPY_WATCH": watch})
            for name, argv in SLEEPERS.items()
            for watch in ("auto", "poll")
        }
        for host in hosts.values():
            host.stdout.readline()
        time.sleep(5)  # for the compilers' queues to empty
        before = {key: worker_nanoseconds(host.pid) for key, host in hosts.items()}
        time.sleep(seconds := 10 * rounds)
        print("| runtime | watcher | percent of a core |\n|---|---|--:|")
        for key, host in hosts.items():
            print(
                f"| {' | '.join(key)} | {(worker_nanoseconds(host.pid) - before[key]) / seconds / 1e7:.3f} |"
            )


def many(_: list[str], rounds: int) -> None:
    """The worker's CPU time for each function."""
    print("| functions | found | microseconds each |\n|--:|--:|--:|")
    for count in (100_000, 1_000_000):
        results = []
        for _ in range(rounds):
            with Box() as box:
                said = box.run([program("bench/many"), "grow", count], {"JITSPY_LOG": "stats"}).stderr
            results.append(
                [int(re.findall(rf"(\d+) {unit}", said)[-1]) for unit in ("functions", "us of CPU")]
            )
        found, spent = map(statistics.median, zip(*results))
        print(f"| {count:,} | {found:,.0f} | {spent / count:.2f} |")


def soak(_: list[str], __: int) -> None:
    """Resident memory through ten minutes of recompiling 10,000 functions a second."""
    with Box() as box:
        argv = [program("bench/many"), "soak", 600]
        run = box.run(argv, {"JITSPY_MAX_OUTPUT": "8G"}, timeout=900)
    print("| minute | " + " | ".join(map(str, range(1, 11))) + " |\n|---|" + "--:|" * 10)
    print("| MiB | " + " | ".join(f"{kib / 1024:.1f}" for kib in numbers(run.stdout)[1::2]) + " |")
