"""What the end-to-end tests, the scorer and the benchmarks share. `Box` is the way in."""

from harness.box import Box, Process, Run
from harness.formats import Dump, Load, Span, read_dump, read_spans
from harness.needs import Missing, need, need_perf, need_program
from harness.paths import BUILD, JITSPY, LIBRARY, ROOT, program
from harness.perf import Recording, Sample, record
from harness.truth import Truth

__all__ = [
    "BUILD",
    "JITSPY",
    "LIBRARY",
    "ROOT",
    "Box",
    "Dump",
    "Load",
    "Missing",
    "Process",
    "Recording",
    "Run",
    "Sample",
    "Span",
    "Truth",
    "need",
    "need_perf",
    "need_program",
    "program",
    "read_dump",
    "read_spans",
    "record",
]
