"""Readers of jitdump files and perf maps that share no code with the product's."""

import re
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

CODE_LOAD, CODE_MOVE, DEBUG_INFO, CODE_CLOSE, UNWINDING_INFO = range(5)
MAGIC = 0x4A695444
HEADER = struct.Struct("=6I2Q")
PREFIX = struct.Struct("=IIQ")
LOAD = struct.Struct("=II4Q")


class Span(NamedTuple):
    """A line of a perf map."""

    start: int
    size: int
    name: str

    def holds(self, address: int) -> bool:
        return self.start <= address < self.start + self.size


class Record(NamedTuple):
    kind: int
    stamp: int
    body: bytes


class Load(NamedTuple):
    """A CODE_LOAD record."""

    start: int
    size: int
    name: str
    stamp: int
    pid: int
    tid: int
    code_index: int
    code: bytes

    def holds(self, address: int) -> bool:
        return self.start <= address < self.start + self.size


@dataclass
class Dump:
    machine: int
    pid: int
    flags: int
    records: list[Record] = field(default_factory=list)
    loads: list[Load] = field(default_factory=list)
    tail: bytes = b""  # what follows the last whole record

    @property
    def closed(self) -> bool:
        return bool(self.records) and self.records[-1].kind == CODE_CLOSE

    def at(self, address: int, stamp: int = 2**64) -> Load | None:
        """The load by which perf names `address` at the time `stamp`. Moves are not followed."""
        found = [load for load in self.loads if load.holds(address) and load.stamp <= stamp]
        return max(reversed(found), key=lambda load: load.stamp, default=None)


def _load(record: Record) -> Load:
    pid, tid, _, start, size, code_index = LOAD.unpack_from(record.body)
    name, _, code = record.body[LOAD.size :].partition(b"\0")
    return Load(start, size, name.decode(errors="replace"), record.stamp, pid, tid, code_index, code)


def read_dump(path: Path) -> Dump:
    data = path.read_bytes()
    if len(data) < HEADER.size or HEADER.unpack_from(data)[0] != MAGIC:
        raise ValueError(f"{path} is no jitdump")
    _, _, at, machine, _, pid, _, flags = HEADER.unpack_from(data)
    dump = Dump(machine, pid, flags)
    while at + PREFIX.size <= len(data):
        kind, size, stamp = PREFIX.unpack_from(data, at)
        if size < PREFIX.size or at + size > len(data):
            break
        dump.records.append(Record(kind, stamp, data[at + PREFIX.size : at + size]))
        at += size
    dump.loads = [_load(record) for record in dump.records if record.kind == CODE_LOAD]
    dump.tail = data[at:]
    return dump


def read_spans(path: Path) -> list[Span]:
    """The lines of a perf map, in the file's order."""
    rows = re.findall(
        r"(?m)^(?:0x)?([0-9a-fA-F]+) +(?:0x)?([0-9a-fA-F]+) +(.*)$", path.read_text("utf-8", "replace")
    )
    return [Span(int(start, 16), int(size, 16), name) for start, size, name in rows]


def map_path(pid: int) -> Path:
    return Path(f"/tmp/perf-{pid}.map")
