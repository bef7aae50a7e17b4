"""Fingerprints across runs of real programs, against the names that the runtime itself lists."""

import re
from collections import defaultdict

import pytest

from harness import read_spans
from harness.formats import map_path


def true_names_by_fingerprint(box, runtime):
    """Of the functions that the scanner starts where the runtime does, in one run."""
    env = runtime.environment(box, own_flag=True) | {"JITSPY_NAMES": "scan", "JITSPY_OUTPUT": "jitdump"}
    run = box.run(runtime.argv(own_flag=True), env)
    owners, loads = defaultdict(set), defaultdict(set)
    for span in read_spans(map_path(run.pid)):
        owners[span.start].add(
            re.sub(r"(\$\d+)?/0x\w+", "", span.name)
        )  # less the address of a lambda's class
    for load in run.dump().loads:
        if load.code_index % 4 == 0:  # a function's first part
            loads[load.start].add(load.name.split()[0])
    names = defaultdict(list)
    for start, fingerprints in loads.items():
        # The runtime's list has no clock, so it cannot explain an address that was reused.
        if len(fingerprints) == len(owners[start]) == 1:
            names[min(fingerprints)].append(min(owners[start]))
    return names


def right_share(first, second):
    hints = {key: names[0] for key, names in first.items() if len(set(names)) == 1}
    # Where two functions of a run have the shape, the library marks the hint as uncertain.
    verdicts = [names[0] == hints[key] for key, names in second.items() if key in hints and len(names) == 1]
    functions = sum(map(len, second.values()))
    print(f"{sum(verdicts)} of {len(verdicts)} certain hints are right; {functions} functions")
    assert len(verdicts) >= functions / 4 > 100
    return sum(verdicts) / len(verdicts)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runtime", "least"), [("node-tsc", 0.995), ("java-jdeps", 0.97)], indirect=["runtime"]
)
def test_hints_on_unshared_fingerprints_hold_in_the_next_run(box, runtime, least):
    """What HotSpot compiles varies with the machine's load, and the share with it."""
    assert right_share(*(true_names_by_fingerprint(box, runtime) for _ in range(2))) >= least
