"""Callers and callees, inverted graphs, folded recursion, and the choice of running or waiting time."""

import gzip
import json
from xml.etree import ElementTree

import pytest

from harness.commands import jitspy, own_samples
from harness.forge import COMPILED, INLINED, NATIVE, WAITING, Forge

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def forge(box):
    return Forge(box.dir / "jitspy.data")


@pytest.fixture
def shop(forge):
    forge.calls(["main", "load", "parse"], 4)
    forge.calls(["main", "load", "parse", "scan"], 2)
    forge.calls(["main", "check", "parse", "parse", "parse", "scan"], 3)
    forge.calls(["main", "scan"], 1)
    forge.save()


def drawn(box, *words):
    """The flame graph, and each of its frames' depth, name, kind and figures."""
    svg = ElementTree.fromstring(jitspy(box, "flame", "-o", "-", *words).stdout)
    frames = []
    for group in svg.findall(f"{SVG}g/{SVG}g"):
        name, figures = group[0].text.split("\n")
        frames.append((int(group.get("data-at").split()[2]), name, group.get("class"), figures))
    return svg, frames


@pytest.mark.usefixtures("shop")
def test_callers_and_callees_count_each_call_once_in_a_stack(box):
    report = json.loads(jitspy(box, "report", "--calls", "parse", "--json").stdout)
    found = {
        key: [(row["name"], row["self_samples"], row["total_samples"]) for row in report[key]]
        for key in ("rows", "callers", "callees")
    }
    assert found == {
        "rows": [("parse", 4, 9)],
        "callers": [("load", 4, 6), ("check", 0, 3), ("parse", 0, 3)],
        "callees": [("scan", 5, 5), ("parse", 0, 3)],
    }


@pytest.mark.usefixtures("shop")
def test_table_of_calls_has_both_parts(box):
    _, callers, callees = jitspy(box, "report", "--calls", "main", "-n", "1").stdout.split("\n\n")[1:]
    assert callers == "Called by: nothing"
    assert callees.split()[:6] == ["Calls:", "0.00%", "60.00%", "0", "[jit]", "load"] and "2 more" in callees
    assert "hottest" in jitspy(box, "report", "--calls", "a").stderr
    assert jitspy(box, "report", "--calls", "absent", check=False).status == 1
    assert jitspy(box, "report", "--calls", "main", "--by", "line", check=False).status == 2


@pytest.mark.usefixtures("shop")
def test_inverted_graph_grows_from_the_running_functions(box):
    _, frames = drawn(box, "--invert", "--max-depth", "2")
    assert [(depth, name, figures.split(",")[0]) for depth, name, _, figures in frames[1:]] == [
        (1, "parse", "40.00%"),
        (2, "load", "40.00%"),
        (1, "scan", "60.00%"),
        (2, "main", "10.00%"),
        (2, "parse", "50.00%"),
    ]


@pytest.mark.parametrize(
    ("stack", "folded"),
    [("maaaab", "mab"), ("mabababac", "mabac"), ("mabbcabcc", "mabc"), ("mabacad", "mabacad")],
)
def test_folded_recursion_loses_no_function_and_invents_no_call(box, forge, stack, folded):
    forge.calls(list(stack))
    forge.save()
    assert jitspy(box, "export", "--fold-recursion").stdout == ";".join(folded) + " 1\n"


def test_each_kind_of_frame_has_its_colour_and_its_legend(box, forge):
    main, hot = forge.function("main", "/app/main.toy", 1), forge.function("hot", "/app/hot.toy", 5)
    forge.library("/libx.so", {"memcpy": 0})
    forge.mapping("/libx.so", 0x7000, 0x1000)
    forge.stack([forge.frame(main, 2), forge.frame(hot, 6)], 1)
    forge.stack([forge.frame(main, 2), forge.frame(hot, 7, COMPILED), forge.frame(main, 3, INLINED)], 3)
    forge.stack([forge.frame(main, 2), forge.frame(address=0x7004)])
    for name in ("[garbage collector]", "[waiting in poll]"):
        forge.stack([forge.frame(main, 2), forge.frame(forge.function(name), how=NATIVE)])
    forge.save()
    svg, frames = drawn(box)
    kinds = ["interpreted", "runtime", "waiting", "compiled", "inlined", "native"]
    assert [kind for _, _, kind, _ in frames[1:]] == kinds
    assert frames[4][3].endswith("in /app/hot.toy:5, longest at line 7")
    assert sorted(text.text for text in svg.findall(f"{SVG}text[@class='legend']")) == sorted(kinds)
    assert len({rect.get("fill") for rect in svg.findall(f"{SVG}rect[@y]")}) == len(kinds)


def test_graph_of_too_many_frames_has_the_widest(box, forge):
    frames = [forge.frame(forge.function(f"f{i}")) for i in range(200)]
    for outer in frames:
        for i, inner in enumerate(frames[:150]):
            forge.stack([outer, inner], 2 if i < 50 else 1)
    forge.stack([frames[0]] * 30, 2)
    forge.save()
    assert len(drawn(box)[1]) == 1 + 200 + 200 * 50 + 28


def test_views_show_running_time_or_waiting_time_or_both(box, forge):
    forge.stack([forge.frame(forge.function("compute"))], 3)
    forge.stack([forge.frame(forge.function("sleep"))], 5, WAITING)
    forge.save()
    for time, samples, words in (
        ("both", {"compute": 3, "sleep": 5}, "wall-clock time"),
        ("running", {"compute": 3}, "CPU time"),
        ("waiting", {"sleep": 5}, "waiting time"),
    ):
        assert own_samples(box, "--time", time) == samples
        assert words in jitspy(box, "report", "--time", time).stdout
        assert words in jitspy(box, "flame", "--time", time, "-o", "-").stdout
        jitspy(box, "export", "--time", time, "-o", "x.pprof")
        assert (b"wall" in gzip.decompress((box.dir / "x.pprof").read_bytes())) == (time != "running")
    report = json.loads(jitspy(box, "report", "--json").stdout)
    assert (report["cpu_seconds"], report["waiting_seconds"]) == (0.003, 0.005)


@pytest.mark.usefixtures("shop")
def test_waiting_time_of_a_plain_recording_names_the_option(box):
    assert "--wall" in jitspy(box, "report", "--time", "waiting").stderr
