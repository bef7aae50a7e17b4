"""Java's own methods in a recording."""

import re

import pytest

from harness import need_program, record
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score
from runtimes.scenarios import SECONDS, Scenarios
from runtimes.table import HOME, WORK
from runtimes.test_names import hottest

pytestmark = pytest.mark.slow

SOURCE = WORK / "scenarios/Scenarios.java"
RELEASES = {"8": HOME / "openjdk8/bin/java", "system": "java", "25": HOME / "openjdk25/bin/java"}


@pytest.mark.parametrize("run", ["java", "java-interpreted"])
def test_stacks_are_those_of_the_program(box, run):
    result = score(box, RUNS[run])
    assert result.stack >= 95 and result.false <= 0.5 and result.line >= 90 and result.leaf >= 30, result


@pytest.mark.parametrize("release", RELEASES)
def test_each_kind_of_call(box, release):
    need_program(RELEASES[release], "javac")
    box.bare(["javac", "--release", "8", "-nowarn", "-d", ".", SOURCE])
    sampler = "builtin" if release == "system" else "perf"
    argv = [RELEASES[release], "Scenarios", SECONDS[sampler]]
    found = Scenarios(jitspy_record(box, argv, sampler=sampler, flags=["-F", 2000]).frames(), SOURCE)
    main, burn = r"Scenarios\.main;", r";Scenarios\.burn"
    found.expect("parse" + burn, main + r"Scenarios\$Orders\.parse" + burn)
    # A lambda's class has no name if others were unloaded before it was read.
    lambda_callers = r"Scenarios\.inLambda;java\.util\.Optional\.ifPresent;(Interpreter;)?"
    found.expect(r"inLambda\$0" + burn, main + lambda_callers + "[^;]+" + burn)
    found.expect(
        "reflected" + burn, main + r"java\.lang\.reflect\.Method\.invoke;.*Scenarios\.reflected" + burn
    )
    found.expect(
        "Java_java_util_zip_Deflater_deflate", main + r"Scenarios\.callsNative;.*Deflater\.deflateBytes"
    )
    found.expect("<clinit>" + burn, main + r".*call_class_initializer.*;Scenarios\$Late\.<clinit>" + burn)
    found.expect(r"tooDeep" + burn, r"\[truncated\];Scenarios\.tooDeep;")
    found.expect("inThread" + burn, r"java\.lang\.Thread\.run;.*Scenarios\.inThread" + burn)
    found.expect(r"\[JIT compiler\]", r"\[JIT compiler\]$")
    line = 1 + ["// in Orders.parse" in row for row in SOURCE.read_text().splitlines()].index(True)
    parses = {frame for stack in found.stacks for frame in stack[:-1] if frame.name.endswith("Orders.parse")}
    assert parses == {("Scenarios$Orders.parse", "Scenarios.java", line)}
    # A method whose class was unloaded may lack its name, but never has that of the next at its address.
    made = [
        match for path in found.paths if (match := re.search(r"calls_(\d);.*?(?:made_(\d+))?" + burn, path))
    ]
    assert made and all(int(match[2]) % 2 == int(match[1]) for match in made if match[2])


def test_perf_gets_the_line_of_inlined_code(box):
    need_program("java", "javac")
    box.bare(["javac", "-d", ".", RUNS["java"].path])
    symbol, place = hottest(record(box, ["java", "-Xbatch", "Batch"], {"BATCH_MS": 500}, hertz=500))
    line = 1 + ["% 65521" in row for row in RUNS["java"].path.read_text().splitlines()].index(True)
    assert "mix_bits" not in symbol and place == f"Batch.java:{line}"
