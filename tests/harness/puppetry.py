"""Drives tests/capture/puppet.c, whose numbers are hex."""

from collections import Counter
from typing import Any

from harness import Box, Process, Recording, Run, Span, program, record


def script(text: str) -> str:
    """Commands with `;` between them, as lines."""
    return "".join(f"{command.strip()}\n" for command in text.split(";") if command.strip())


def play(box: Box, text: str, env: dict | None = None, **options: Any) -> Run:
    return box.run([program("capture/puppet")], env, stdin=script(text), **options)


def profile(box: Box, text: str, env: dict | None = None, **options: Any) -> Recording:
    return record(box, [program("capture/puppet")], env, stdin=script(text), **options)


def start(box: Box, env: dict | None = None, **options: Any) -> Process:
    """A puppet that is running, and has no code yet."""
    process = box.start([program("capture/puppet")], env, **options)
    tell(process, "")
    return process


def tell(process: Process, text: str) -> int:
    """Has the commands done, and returns the address of the puppet's code."""
    process.stdin.write(script(f"{text}; where"))
    process.stdin.flush()
    return int(process.stdout.readline(), 16)


def shares(recording: Recording, inject: bool = True) -> Counter:
    """Each name's share of the samples in generated code."""
    counts = Counter(sample.symbol for sample in recording.generated(inject))
    if counts.total() < 20:
        raise RuntimeError(f"only {counts.total()} samples in generated code")
    return Counter({name: count / counts.total() for name, count in counts.items()})


def are_disjoint(spans: list[Span]) -> bool:
    ordered = sorted(spans)
    return all(a.start + a.size <= b.start for a, b in zip(ordered, ordered[1:], strict=False))
