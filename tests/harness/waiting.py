"""Waiting for another process to get somewhere, however slow the machine is."""

import time
from collections.abc import Callable

from harness.box import TIMEOUT


def wait_until(condition: Callable[[], object]) -> None:
    deadline, pause = time.monotonic() + TIMEOUT, 0.01
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition did not come true in {TIMEOUT} s")
        time.sleep(pause := min(1.2 * pause, 0.1))
