"""Other people's tests give the same results with the library. scripts/pypy-suite runs many more."""

import pytest

from runtimes.pypy.suite import compare_all, need_suite

pytestmark = pytest.mark.slow

# No outcome in these depends on timing.
MODULES = ["os", "posix", "mmap", "fork1", "thread", "fcntl", "array", "collections"]


def test_pypys_own_tests_have_the_same_outcomes(box):
    need_suite(box)
    results = dict(zip(MODULES, compare_all(MODULES, {}, rounds=1)))
    assert [line for result in results.values() for line in result.differences] == []
    assert [
        name for name, result in results.items() if not (result.outcomes["passed"] and result.functions)
    ] == []
