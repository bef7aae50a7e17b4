"""The figures of docs/live.md."""

import argparse
import contextlib
import os
import re
import socket
import statistics
import time
from collections import Counter
from collections.abc import Iterator

from harness import LIBRARY, Box, Missing, program
from harness.attach import Attached, cpu_seconds, let_run, record_while_it_runs, start_target
from harness.recorder import jitspy_record
from runtimes.batch import RUNS
from runtimes.live import (
    LANGUAGES,
    PHASES,
    Client,
    command,
    judge_stacks,
    phase_shares,
    score_attached,
    start_server,
)

SERVERS = ["node", "java", "python", "ruby-yjit"]
TURN_SECONDS = 0.05


def attach(box: Box, name: str, args: argparse.Namespace) -> str:
    """Attaches again and again to a busy server. A sample is covered if it is in a function."""
    server, port = start_server(box, name)
    count: Counter = Counter()
    with Client(port) as client:
        let_run(server.pid, 1)
        for _ in range(args.rounds or 20):
            recorded = record_while_it_runs(box, server.pid, 0.25, "-F", 999)
            count += judge_stacks(recorded)
            for row in recorded.report("--by", "origin", "--frames", "all")["rows"]:
                count[row["name"]] += row["self_samples"]
    generated = count["[jit]"] + count["[unknown]"]
    covered = (
        f"{100 * count['[jit]'] / generated:.2f}% of {generated} covered"
        if generated
        else "no generated code"
    )
    torn = f"{count['torn']} of {count['torn'] + count['whole']} stacks torn"
    return f"{client.failed} of {client.right + client.failed} requests failed; {covered}; {torn}"


def stacks(box: Box, name: str, args: argparse.Namespace) -> str:
    """The score of `make bench-stacks`, in percent, for a process that was started bare, or --preload."""
    found = score_attached(
        box, RUNS[name], 4 if name in ("julia", "dart") else 1, 0.5, preload=LIBRARY if args.preload else None
    )
    return "  ".join(f"{column} {found[column]:5.1f}" for column in ("function", "stack", "false", "line"))


def shares(box: Box, name: str, args: argparse.Namespace) -> str:
    """The percent of the time under each function of a program that computes, sleeps and waits."""
    argv = command(box, name, "phases", args.rounds or 4, 3)
    found = phase_shares(jitspy_record(box, argv, sampler="perf", flags=["--wall"]))
    return "  ".join(f"{phase} {found[phase]:.1f} (true: {share})" for phase, share in PHASES.items())


def idle(box: Box, name: str, args: argparse.Namespace) -> str:
    """The recorder's CPU time with --wall on 1,000 threads, each of which wakes after that many seconds."""
    target, _ = start_target(box, [program("cli/record/sleepers"), 1000, name])
    attached = Attached(box, target.pid, "--wall")
    time.sleep(3)
    start, before = time.monotonic(), cpu_seconds(attached.process.pid)
    time.sleep(args.rounds or 15)
    share = 100 * (cpu_seconds(attached.process.pid) - before) / (time.monotonic() - start)
    report = attached.finish().report("--by", "thread")
    seen = 100 * sum(row["self_seconds"] for row in report["rows"]) / report["duration_seconds"] / 1001
    return f"{share:.2f}% of a core, and {1000 * before:.0f} ms to start; {seen:.0f}% of the time is seen"


def _load(connections: list[socket.socket], seconds: float) -> list[tuple[float, float]]:
    """Each server's requests a second and 99th percentile of latency. They take turns of 50 ms."""
    latencies: list[list[float]] = [[] for _ in connections]
    for _ in range(round(seconds / TURN_SECONDS / len(connections))):
        for connection, times in zip(connections, latencies):
            end = time.perf_counter() + TURN_SECONDS
            while (start := time.perf_counter()) < end:
                connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
                answer = b""
                while not re.search(rb"\r\n\r\n\d+$", answer):
                    more = connection.recv(4096)
                    assert more, answer
                    answer += more
                times.append(time.perf_counter() - start)
                assert answer.startswith(b"HTTP/1.1 200 "), answer
    return [(1 / statistics.mean(times), statistics.quantiles(times, n=100)[-1]) for times in latencies]


def _change(ratios: list[float]) -> str:
    """The median, and about its standard error."""
    middle = statistics.median(ratios)
    error = 1.86 * statistics.median(abs(ratio - middle) for ratio in ratios) / len(ratios) ** 0.5
    return f"{100 * (middle - 1):+.1f}% (+-{100 * error:.1f})"


@contextlib.contextmanager
def _on_one_cpu() -> Iterator[None]:
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cpus)


def server(box: Box, name: str, args: argparse.Namespace) -> str:
    """Two like servers and their client share a CPU. In a round the recorder is attached to each in turn."""
    flags = ["--wall"] * args.wall + ["-F", args.frequency] * bool(args.frequency)
    with _on_one_cpu():
        servers = [start_server(box, name) for _ in range(2)]
        connections = [socket.create_connection(("127.0.0.1", port)) for _, port in servers]
        _load(connections, 4)
    ratios = []
    for _ in range(args.rounds or 10):
        halves = []
        for index, (process, _) in enumerate(servers):
            attached = Attached(box, process.pid, *flags)
            with _on_one_cpu():
                _load(connections, 3)  # while the recorder reads files and code, and keeps its first rate
                found = _load(connections, 3)
            attached.finish()
            usual = found[1 - index]
            halves.append([during / bare for during, bare in zip(found[index], usual)])
        ratios.append(list(map(statistics.geometric_mean, zip(*halves))))
    throughput, latency = map(_change, zip(*ratios))
    of = f"{usual[0]:.0f} a second and {1000 * usual[1]:.1f} ms"
    return f"throughput {throughput}  99th percentile {latency}  of {of}"


FIGURES = {
    attach: SERVERS,
    stacks: list(RUNS),
    shares: LANGUAGES,
    idle: ["1000", "10", "1"],
    server: LANGUAGES,
}


def main() -> None:
    by_name = {figure.__name__: figure for figure in FIGURES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=by_name)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--wall", action="store_true", help="for server")
    parser.add_argument("--frequency", type=int, help="for server")
    parser.add_argument("--preload", action="store_true", help="for stacks")
    args = parser.parse_intermixed_args()
    figure = by_name[args.figure]
    print(figure.__doc__)
    for name in args.names or FIGURES[figure]:
        with Box() as box:
            try:
                row = figure(box, name, args)
            except Missing as missing:
                row = f"skipped: {missing}"
        print(f"{name:18}{row}", flush=True)


if __name__ == "__main__":
    main()
