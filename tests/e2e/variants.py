"""Other builds of the tree, which a test makes when it needs them."""

import os
from pathlib import Path

from harness import BUILD, ROOT, Box

# Compiling the whole library, on a loaded machine.
PATIENCE = 900


def make(*words: object) -> str:
    """Runs make in the tree, and returns what it printed."""
    with Box() as box:
        argv = ["make", "--no-print-directory", f"-j{os.cpu_count()}", *words]
        return box.bare(argv, cwd=ROOT, timeout=PATIENCE).stdout


def variant(name: str, *settings: str) -> Path:
    """The folder that `make <name>` fills."""
    make("-s", name, *settings)
    return BUILD / name
