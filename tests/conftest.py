"""Fixtures for all end-to-end tests. tests/harness/ has the helpers."""

import os
import platform
import re
import signal
from collections.abc import Generator, Iterator

import pytest

from harness import Box, Missing, need
from harness.browser import open_browser
from runtimes.table import RUNTIMES, Runtime


def pytest_configure() -> None:
    """A shell ignores these in a background job, and the programs under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.fixture
def box() -> Iterator[Box]:
    with Box() as scratch:
        yield scratch


@pytest.fixture(scope="module")
def browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator:
    driver = open_browser(tmp_path_factory.mktemp("browser"))
    yield driver
    driver.quit()


@pytest.fixture(params=["uffd", "poll"])
def watch(request: pytest.FixtureRequest) -> dict[str, str]:
    """The setting for each watcher in turn."""
    if request.param == "uffd":
        release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
        need(release >= (6, 7), "Linux 6.7 or later, for PAGEMAP_SCAN")
    return {"JITSPY_WATCH": request.param}


@pytest.fixture(params=["perf", "builtin"])
def sampler(request: pytest.FixtureRequest) -> str:
    """Each of the recorder's samplers in turn."""
    return request.param


@pytest.fixture(params=RUNTIMES)
def runtime(request: pytest.FixtureRequest, box: Box) -> Runtime:
    """Each real run in turn, built in `box`. For fewer: parametrize("runtime", NAMES, indirect=True)."""
    return RUNTIMES[request.param].prepare(box)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo) -> Generator:
    """Skips a test for what the machine lacks, unless REQUIRE_ALL is set."""
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(Missing) and not os.environ.get("REQUIRE_ALL"):
        report.outcome = "skipped"
        report.longrepr = (item.location[0], item.location[1], f"{item.name} {call.excinfo.value}")
