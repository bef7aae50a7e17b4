"""Other builds of the tree, which a test makes when it needs them."""

import functools
import os
from pathlib import Path

from harness import BUILD, ROOT, Box, need, need_program

# Compiling the whole library, on a loaded machine.
BUILD_TIMEOUT = 900
ARM64_ROOT = Path(os.environ.get("JITSPY_ARM64_ROOT", "/opt/jitspy-arm64"))
QEMU_ARM64 = ["qemu-aarch64", "-L", ARM64_ROOT]


def make(*words: object) -> str:
    """Runs make in the tree, and returns what it printed."""
    with Box() as box:
        argv = ["make", "--no-print-directory", f"-j{os.cpu_count()}", *words]
        return box.bare(argv, cwd=ROOT, timeout=BUILD_TIMEOUT).stdout


def variant(name: str, *settings: str) -> Path:
    """The folder that `make <name>` fills."""
    make("-s", name, *settings)
    return BUILD / name


@functools.cache
def arm64(target: str = "arm64") -> Path:
    """The folder that this target of mk/ports.mk fills."""
    need_program("aarch64-linux-gnu-gcc", "qemu-aarch64")
    need((ARM64_ROOT / ".packages").exists(), f"{ARM64_ROOT}, from scripts/install-arm64")
    make("-s", target, f"ARM64_ROOT={ARM64_ROOT}")
    return BUILD / "arm64"
