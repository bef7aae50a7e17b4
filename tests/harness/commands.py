"""Runs the reading commands on forged recordings."""

import json

from harness import Box
from harness.box import Run
from harness.paths import JITSPY

HOSTILE = ["<script>alert(1)</script>", "a;b", 'q"\\|`x`&amp;', "]]><!--", "naïve 関数", "trace 12", "# = x"]


def jitspy(box: Box, *words: object, check: bool = True) -> Run:
    return box.bare([JITSPY, *words], check=check)


def rows(box: Box, *words: object) -> list[dict]:
    return json.loads(jitspy(box, "report", "--json", *words).stdout)["rows"]


def own_samples(box: Box, *words: object) -> dict[str, int]:
    return {row["name"]: row["self_samples"] for row in rows(box, *words) if row["self_samples"]}
