"""The programs in workloads/live/, with which `record -p` and `record --wall` are tested and measured."""

import http.client
import threading
from collections import Counter
from typing import Any

from harness import Box, Process, need_program
from harness.attach import let_run, record_while_it_runs, start_attachable, start_target
from harness.recorder import Recorded
from runtimes.batch import Batch, judge
from runtimes.table import HOME, WORK

LIVE = WORK / "live"
COMMANDS = {
    "node": (["node"], "js"),
    "java": (["java", "-cp", "."], "java"),
    "python": (["/usr/bin/python3"], "py"),
    "ruby": (["/usr/bin/ruby"], "rb"),
    "python-new": ([HOME / "python/bin/python"], "py"),
    "ruby-yjit": ([HOME / "ruby/bin/ruby", "--yjit"], "rb"),
}
LANGUAGES = ["node", "java", "python", "ruby"]
PHASES = {"compute": 30, "take_nap": 50, "await_reply": 20}
CALLERS = {
    "mix_price": "sum_prices",
    "mix_stock": "sum_stock",
    "sum_prices": "render_page",
    "sum_stock": "render_page",
}


def command(box: Box, runtime: str, program: str, *arguments: object) -> list:
    words, suffix = COMMANDS[runtime]
    need_program(words[0])
    if suffix != "java":
        return [*words, LIVE / f"{program}.{suffix}", *arguments]
    need_program("javac")
    box.bare(["javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", LIVE / f"{program.title()}.java"])
    return [*words, program.title(), *arguments]


def start_server(box: Box, runtime: str, **options: Any) -> tuple[Process, int]:
    """Returns its port on loopback too."""
    process, port = start_target(box, command(box, runtime, "server"), **options)
    return process, int(port)


class Client(threading.Thread):
    """Keeps a server busy inside a `with`, and counts its answers by whether they were right."""

    def __init__(self, port: int) -> None:
        super().__init__(daemon=True)
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        self.page, self.right, self.failed, self.is_done = self.get(), 0, 0, False

    def get(self) -> tuple[int, bytes]:
        self.connection.request("GET", "/")
        response = self.connection.getresponse()
        return response.status, response.read()

    def run(self) -> None:
        while not self.is_done:
            try:
                is_right = self.get() == self.page
            except (OSError, http.client.HTTPException):
                self.connection.close()
                is_right = False
            self.right += is_right
            self.failed += not is_right

    def __enter__(self) -> "Client":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.is_done = True
        self.join()
        self.connection.close()


def plain(name: str) -> str:
    return name.replace("#", ".").rpartition(".")[2]


def judge_stacks(recorded: Recorded) -> Counter:
    """Of a server's samples in render_page, how many are "whole", and how many "torn": a function is under
    another than its caller. One that was inlined may be missing."""
    verdicts: Counter = Counter()
    for stack, samples in recorded.frames().items():
        names = [plain(frame.name) for frame in stack if not frame.name.startswith("block in")]
        names = [name for name in names if name in CALLERS or name == "render_page"]
        if names and stack[0].name != "[truncated]":
            is_whole = names[0] == "render_page" and all(
                CALLERS.get(b) == a for a, b in zip(names, names[1:])
            )
            verdicts["whole" if is_whole else "torn"] += samples
    return verdicts


def score_attached(box: Box, run: Batch, warm_up: float, seconds: float, **options: Any) -> dict[str, float]:
    """As runtimes.batch.score, for a process that has used `warm_up` seconds of CPU time by then."""
    process = start_attachable(box, run.prepare(box), env=run.env | {"BATCH_MS": 1000000}, **options)
    let_run(process.pid, warm_up)
    recorded = record_while_it_runs(box, process.pid, seconds, "-F", 2000)
    process.kill_all()
    busiest = max(recorded.report("--by", "thread")["rows"], key=lambda row: row["self_samples"])
    return judge(recorded.frames("--thread", busiest["tid"]), run.path)


def phase_shares(recorded: Recorded) -> dict[str, float]:
    """The percent of the rounds' wall-clock time under each phase's function."""
    seconds: Counter = Counter()
    for row in recorded.report()["rows"]:
        seconds[plain(row["name"])] += 0 if row["name"].startswith("block in") else row["total_seconds"]
    return {name: 100 * seconds[name] / (seconds["run_rounds"] or 1) for name in PHASES}
