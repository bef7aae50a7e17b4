"""Where the tree and the build's products are, and a copy of them that any user can read."""

import atexit
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("BUILD", "build")).resolve()
LIBRARY = BUILD / "libjitspy.so"
JITSPY = BUILD / "jitspy"


def program(name: str) -> Path:
    """What `make programs` built from tests/<name>.c. A library's name ends in `_lib.so`."""
    path = BUILD / "tests" / name
    if not path.exists():
        raise FileNotFoundError(f"{path}: run `make programs`")
    return path


@functools.cache
def _stage() -> Path:
    stage = Path(tempfile.mkdtemp(prefix="jitspy-stage.", dir="/tmp"))
    atexit.register(shutil.rmtree, stage, ignore_errors=True)
    unused = shutil.ignore_patterns("*_test", "fuzz", "__pycache__")
    shutil.copytree(ROOT / "tests", stage / "tests", ignore=unused)
    shutil.copytree(ROOT / "scripts", stage / "scripts")
    shutil.copytree(BUILD / "tests", stage / "build/tests", ignore=unused)
    for product in [*BUILD.glob("*.so"), *BUILD.glob("jitspy")]:
        shutil.copy(product, stage / "build")
    subprocess.run(["chmod", "-R", "a+rX", stage], check=True)
    return stage


def staged(text: str) -> str:
    """Points the paths in `text` to the readable copy, as the checkout may be closed to other users."""
    for folder, copy in ((BUILD, "build"), (ROOT / "tests", "tests"), (ROOT / "scripts", "scripts")):
        if f"{folder}/" in text:
            text = text.replace(f"{folder}/", f"{_stage()}/{copy}/")
    return text
