"""The names, stacks and lines of Mono."""

from dataclasses import replace

import pytest

from harness import need_program
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score

pytestmark = pytest.mark.slow

COLLECTING = """namespace Shop { class Orders<T> { public class Line {
    Line next;
    public static void Collect<U>() {
        Line all = null;
        for (int i = 0; i < 200000; i++) all = new Line { next = all };
        for (int i = 0; i < 40; i++) System.GC.Collect();
        System.Console.WriteLine(all.next != null);
    } } }
    class Program { static void Main() { Orders<int>.Line.Collect<long>(); } } }"""


@pytest.fixture
def collecting(box):
    need_program("mcs", "mono")
    (box.dir / "Main.cs").write_text(COLLECTING)
    box.bare(["mcs", "Main.cs"])
    return ["mono", "Main.exe"]


def test_stacks_are_whole(box):
    result = score(box, RUNS["mono"])
    assert result.stack >= 97 and result.false <= 0.5, result


def test_debug_option_gives_lines(box):
    run = replace(RUNS["mono"].using("mono --debug"), build="mcs -debug -out:Batch.exe {}")
    assert score(box, run).line >= 95


def test_collector_shows_under_the_method_that_called_it(box, collecting):
    hottest = jitspy_record(box, collecting).stacks().most_common(1)[0][0]
    assert hottest == (
        "Shop.Program.Main",
        "Shop.Orders.Line.Collect",
        "System.GC.Collect",
        "[garbage collector]",
    )


def test_perf_gets_the_names_unless_they_are_turned_off(box, collecting):
    def has_name(env):
        run = box.run(collecting, env)
        assert (run.stdout, run.stderr) == ("True\n", "")
        return any(span.name == "Shop.Program:Main" for span in run.map())

    assert has_name({"JITSPY_NAMES": "mono"})
    assert not has_name({"JITSPY_NAMES": "scan"})
