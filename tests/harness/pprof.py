"""Reads the stacks of a pprof profile."""

import gzip
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

LENGTH_DELIMITED = 2
# Field numbers, from profile.proto.
SAMPLE, LOCATION, FUNCTION, STRING_TABLE = 2, 4, 5, 6
ID, NAME, FILENAME, LINES = 1, 2, 4, 4
LOCATION_IDS, VALUES, FUNCTION_ID, LINE = 1, 2, 1, 2


class Frame(NamedTuple):
    name: str
    file: str
    line: int


def _varint(stream: Iterator[int]) -> int | None:
    value = 0
    for shift, byte in enumerate(stream):
        value |= (byte & 127) << 7 * shift
        if byte < 128:
            return value
    return None


def message(data: bytes) -> dict[int, list]:
    """A protobuf message, as its fields' values by number."""
    stream, fields = iter(data), defaultdict(list)
    while key := _varint(stream):
        value = _varint(stream)
        if key & 7 == LENGTH_DELIMITED:
            value = bytes(itertools.islice(stream, value))
        fields[key >> 3].append(value)
    return fields


def _numbers(values: list) -> Iterator[int]:
    """Of a repeated field, packed or not."""
    for value in values:
        if isinstance(value, int):
            yield value
            continue
        stream = iter(value)
        while (number := _varint(stream)) is not None:
            yield number


def read_stacks(path: Path) -> Counter:
    """The samples of each stack: a tuple of `Frame`, outermost first, with the inlined ones."""
    profile = message(gzip.decompress(path.read_bytes()))
    text = [item.decode(errors="replace") for item in profile[STRING_TABLE]]
    functions = {
        function[ID][0]: (text[sum(function[NAME])], text[sum(function[FILENAME])])
        for function in map(message, profile[FUNCTION])
    }
    frames = {
        location[ID][0]: [
            Frame(*functions[line[FUNCTION_ID][0]], sum(line[LINE])) for line in map(message, location[LINES])
        ]
        for location in map(message, profile[LOCATION])
    }
    stacks: Counter = Counter()
    for sample in map(message, profile[SAMPLE]):
        stack = [frame for location in _numbers(sample[LOCATION_IDS]) for frame in frames[location]]
        stacks[tuple(reversed(stack))] += next(_numbers(sample[VALUES]))
    return stacks
