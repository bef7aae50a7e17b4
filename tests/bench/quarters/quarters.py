"""quarters.py ROUNDS N N N N: each round does four kinds of work, N steps of each."""

import sys

TABLE = [(i * 1664525 + 1013904223) % (1 << 17) for i in range(1 << 17)]


def mix_bits(count: int, state: int) -> int:
    for i in range(count):
        state = (state * 31 + i) % 1000003
    return state


def format_rows(count: int, state: int) -> int:
    for i in range(count):
        state += len(f"{i}:{state & 255}")
    return state


def count_keys(count: int, state: int) -> int:
    counts: dict[int, int] = {}
    for i in range(count):
        counts[i & 1023] = counts.get(i & 1023, 0) + 1
    return state + len(counts)


def walk_table(count: int, state: int) -> int:
    at = state % len(TABLE)
    for _ in range(count):
        at = TABLE[at]
    return at


def run_rounds(rounds: int, *counts: int) -> int:
    state = 1
    for _ in range(rounds):
        for work, count in zip((mix_bits, format_rows, count_keys, walk_table), counts, strict=True):
            state = work(count, state)
    return state


print(run_rounds(*map(int, sys.argv[1:])))
