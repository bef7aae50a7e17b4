"""What holds for every interpreter that has a walker. `make bench-walkers` runs it for longer."""

import pytest

from runtimes.interpreters import INTERPRETERS, stress


@pytest.mark.slow
@pytest.mark.parametrize("name", INTERPRETERS)
def test_walks_at_10_khz_change_nothing(box, name):
    assert stress(box, INTERPRETERS[name], rounds=5) >= 100
