"""Writes recordings with known contents, from docs/recording.md alone: it shares no code with the product."""

import itertools
import struct
from collections.abc import Sequence
from pathlib import Path

from harness.formats import CODE_LOAD, CODE_MOVE, DEBUG_INFO, HEADER, LOAD, MAGIC, PREFIX

X86_64, AARCH64 = 62, 183
SAMPLE, MAPPING, FORK, EXEC, THREAD, DROPPED, OBJECT, SYMBOL = range(1, 9)
FUNCTION, FRAME, STACK = 9, 10, 11
NATIVE, INTERPRETED, COMPILED, INLINED = range(4)
WAITING, CUT = 1, 2
MS = 1_000_000
START = 1000 * MS
PID = 100
RETURN = b"\x90" * 15 + b"\xc3"


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def _raw(text: str | bytes) -> bytes:
    return (text.encode() if isinstance(text, str) else text) + b"\0"


def event(kind: int, time: int, pid: int, tid: int, words: Sequence[int] = (), *tail: bytes) -> bytes:
    body = struct.pack(f"<{len(words)}Q", *words) + b"".join(map(_padded, tail))
    return struct.pack("<IIQII", kind, 24 + len(body), time, pid, tid) + body


class Forge:
    """Times are in milliseconds since the recording's start."""

    def __init__(self, path: Path, machine: int = X86_64) -> None:
        self.path, self.machine = path, machine
        self.events: list[bytes] = []
        self.symbols: list[bytes] = []
        self.dumps: dict[int, list[bytes]] = {}
        self._functions = itertools.count(1)
        self._frames = itertools.count()
        self._indices = itertools.count(1)
        self._addresses: dict[str | bytes, int] = {}

    def add(self, kind: int, time: int, pid: int, words: Sequence[int] = ()) -> None:
        self.events.append(event(kind, START + time * MS, pid, pid, words))

    def sample(
        self,
        stack: Sequence[int],
        count: int = 1,
        time: int = 10,
        pid: int = PID,
        tid: int = 0,
        weight: int = MS,
    ) -> None:
        """`stack` has the program counter first."""
        self.events += [event(SAMPLE, START + time * MS, pid, tid or pid, [weight, *stack])] * count

    def function(self, name: str, file: str = "", first_line: int = 0, plumbing: bool = False) -> int:
        texts = _raw(file) + _raw("Toy")
        self.events.append(event(FUNCTION, 0, 0, 0, [first_line, plumbing, 0], _raw(name), texts))
        return next(self._functions)

    def frame(
        self,
        function: int = 0,
        line: int = 0,
        how: int = INTERPRETED,
        tier: str = "",
        address: int = 0,
        flags: int = 0,
    ) -> int:
        words = [address, function, line, how if function else NATIVE, flags]
        self.events.append(event(FRAME, 0, 0, 0, words, _raw(tier)))
        return next(self._frames)

    def stack(self, frames: Sequence[int], count: int = 1, flags: int = 0, time: int = 10) -> None:
        """Samples with these frames, the outermost first."""
        numbers = struct.pack(f"<{len(frames)}I", *reversed(frames))
        self.events += [event(STACK, START + time * MS, PID, PID, [MS, flags, len(frames)], numbers)] * count

    def thread(self, name: str | bytes, pid: int = PID, tid: int = 0, time: int = 0) -> None:
        self.events.append(event(THREAD, START + time * MS, pid, tid or pid, (), _raw(name)))

    def mapping(
        self, path: str, start: int, size: int, offset: int = 0, time: int = 0, pid: int = PID
    ) -> None:
        self.events.append(
            event(MAPPING, START + time * MS, pid, pid, [start, start + size, offset], _raw(path))
        )

    def library(self, path: str, functions: dict[str, int], since: int = 0) -> None:
        """Stores 16-byte functions at these offsets."""
        self.symbols.append(event(OBJECT, START + since * MS if since else 0, 0, 0, (), _raw(path)))
        for name, offset in functions.items():
            self.symbols.append(event(SYMBOL, 0, 0, 0, [offset, offset, len(RETURN)], _raw(name), RETURN))

    def _record(self, kind: int, time: int, pid: int, body: bytes) -> None:
        prefix = PREFIX.pack(kind, PREFIX.size + len(body), START + time * MS)
        self.dumps.setdefault(pid, []).append(prefix + body)

    def load(
        self,
        name: str | bytes,
        address: int,
        code: bytes = RETURN,
        time: int = 1,
        pid: int = PID,
        index: int = 0,
    ) -> int:
        index = index or next(self._indices)
        fields = LOAD.pack(pid, pid, address, address, len(code), index)
        self._record(CODE_LOAD, time, pid, fields + _raw(name) + code)
        return index

    def lines(self, address: int, entries: Sequence[tuple[int, str, int]]) -> None:
        """The offsets, files and lines of the next load."""
        body = b"".join(struct.pack("=QII", address + at, line, 0) + _raw(file) for at, file, line in entries)
        self._record(DEBUG_INFO, 1, PID, struct.pack("=QQ", address, len(entries)) + body)

    def move(self, index: int, old: int, new: int, time: int) -> None:
        self._record(CODE_MOVE, time, PID, struct.pack("=II5Q", PID, PID, new, old, new, len(RETURN), index))

    def calls(self, names: Sequence[str | bytes], count: int = 1, **options: int) -> None:
        """Samples of generated functions with these names, the outermost first."""
        for name in names:
            if name not in self._addresses:
                self._addresses[name] = 0x10000 + 0x100 * len(self._addresses)
                self.load(name, self._addresses[name])
        self.sample([self._addresses[name] + 4 for name in reversed(names)], count, **options)

    def dump_path(self, pid: int = PID) -> Path:
        return self.path / f"jit/jit-{pid}.dump"

    def save(self, command: str = "forged") -> Path:
        (self.path / "jit").mkdir(parents=True, exist_ok=True)
        manifest = f"machine {self.machine}\nsampler perf\nfrequency 1000\nstart {START}\ncommand {command}\n"
        (self.path / "manifest").write_text(f"jitspy recording 2\n{manifest}")
        with (self.path / "events").open("wb") as file:
            file.writelines(self.events)
        (self.path / "symbols").write_bytes(b"".join(self.symbols))
        for pid, records in self.dumps.items():
            header = HEADER.pack(MAGIC, 1, HEADER.size, self.machine, 0, pid, START, 0)
            self.dump_path(pid).write_bytes(header + b"".join(records))
        return self.path
