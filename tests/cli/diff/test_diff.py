"""Whom `diff` blames, and what it says, on forged recordings."""

import json
import re

import pytest

from harness.commands import jitspy
from harness.forge import WAITING, Forge


def diff(box, before, after, *words):
    """Each side maps stacks, with ';' between the names, to samples."""
    for name, stacks in (("a", before), ("b", after)):
        forge = Forge(box.dir / name)
        for stack, count in stacks.items():
            forge.calls(stack.split(";"), count)
        forge.save()
    return jitspy(box, "diff", "a", "b", "--fail-above", 10, *words, check=False)


REST = {"main;g": 2000, "main;h": 1750}
SPREAD = [f"main;f;part{i}" for i in range(25)]


def scaled(stacks, factor):
    return {stack: round(count * factor) for stack, count in stacks.items()}


@pytest.mark.parametrize(
    ("before", "after", "slower"),
    [
        pytest.param({"main;f": 1250}, {"main;f": 1625, **REST}, ["f"], id="slower function"),
        pytest.param(
            {"main;f": 1250}, scaled({"main;f": 1625, **REST}, 0.9), ["f"], id="on a faster machine"
        ),
        pytest.param({"main;f": 1250}, scaled({"main;f": 1625, **REST}, 0.82), ["f"], id="much faster"),
        pytest.param({"main;f": 1250}, scaled({"main;f": 1250, **REST}, 1.15), [], id="slower machine"),
        pytest.param(
            {"main;f": 1250}, scaled({"main;f": 1250, **REST}, 2), ["f", "g", "h"], id="twice the time"
        ),
        pytest.param({"main;f": 1250}, {"main;f": 1250, **scaled(REST, 0.5)}, [], id="others much faster"),
        pytest.param(
            {"main;f": 1250}, {"main;f": 1250, **scaled(REST, 0.85)}, [], id="others a little faster"
        ),
        pytest.param(
            {"main;f": 1250}, {"main;f": 2000, "main;g": 1250, "main;h": 1750}, ["f"], id="same total"
        ),
        pytest.param({"main;f": 1250}, scaled({"main;f": 1250, **REST}, 1.3), ["main"], id="slower all over"),
        pytest.param(
            {"main;f": 1250}, scaled({"main;f": 1750, **REST}, 1.19), ["f"], id="on a slower machine"
        ),
        pytest.param({"main;f": 9}, {"main;f": 40, **REST}, [], id="too small to matter"),
        pytest.param(
            {"main;*f /a/x.js:1": 1250}, {"main;~f /b/x.js:7": 1625, **REST}, ["f x.js"], id="moved"
        ),
        pytest.param({"main;old": 1250}, {"main;new": 1250, **REST}, [], id="renamed"),
        pytest.param(
            {"jit_00000000aa": 1250}, {"jit_00000000bb": 1625, **REST}, ["jit_00000000bb"], id="new shape"
        ),
        pytest.param({}, {"main;f": 1000, **REST}, ["f"], id="new work"),
        pytest.param({"f": 250, "f;small": 1000}, {"f": 1250, **REST}, [], id="inlined"),
        pytest.param(
            dict.fromkeys(SPREAD, 50), {**dict.fromkeys(SPREAD, 68), **REST}, ["f"], id="spread over callees"
        ),
    ],
)
def test_fails_for_slowdowns_only(box, before, after, slower):
    run = diff(box, {**before, **REST}, after, "--json")
    assert sorted(finding["name"] for finding in json.loads(run.stdout)["regressions"]) == slower
    assert run.status == bool(slower)


def test_fails_only_when_asked_and_above_the_threshold(box):
    assert diff(box, {"f": 1250, **REST}, {"f": 1625, **REST}, "--fail-above", 40).status == 0
    text = jitspy(box, "diff", "a", "b").stdout
    assert re.search(r"1\.250 s +1\.625 s +\+0\.375 s +\+30\.0% +slower +f\n", text)
    assert "Regression: f is 30% slower (95% interval: +" in text


def test_keeps_names_inside_their_markdown_cells(box):
    text = diff(box, {"a|`b` <i>": 1250, **REST}, {"a|`b` <i>": 2500, **REST}, "--markdown").stdout
    assert "| `` a\\|`b` <i> `` | 1.250 s | 2.500 s | +100.0% | **slower** |\n" in text
    assert "- **Regression:** `` a|`b` <i> `` is 100% slower" in text


def forge_source(path, stacks):
    """A frame is NAME, NAME:LINE or NAME:LINE:FILE. The stacks take turns, in 100 rounds."""
    forge, frames = Forge(path), {}
    for word in {word for stack in stacks for word in stack.split(";")}:
        name, line, file = [*word.split(":"), None, None][:3]
        frames[word] = forge.frame(forge.function(name, file or "/app/a.toy", int(line or 1)))
    for turn in range(100):
        for stack, count in stacks.items():
            samples = count * (turn + 1) // 100 - count * turn // 100
            forge.stack([frames[word] for word in stack.split(";")], samples)
    return forge.save()


def judge(box, befores, afters, *words):
    for side, runs in (("before", befores), ("after", afters)):
        words += tuple(f"--{side}={forge_source(box.dir / f'{side}{i}', run)}" for i, run in enumerate(runs))
    return jitspy(box, "diff", "--fail-above", 10, *words, check=False)


def verdict(box, befores, afters):
    return json.loads(judge(box, befores, afters, "--json").stdout)


def blamed(box, before, after):
    found = verdict(box, [before], [after])["regressions"]
    return sorted((one["name"], one["line"], one["caller"], one["callee"]) for one in found)


SHARING = {"main;user:5;hash:9": 1000, "main;order:6;hash:9": 1000, "main;log:7": 2000}
LIBRARY = "dumps:3:/usr/lib/python3/json.py"


@pytest.mark.parametrize(
    ("before", "changes", "expected"),
    [
        pytest.param(SHARING, {"main;user:5;hash:9": 1400}, [("user", 5, "main", "hash")], id="one caller"),
        pytest.param(
            SHARING, {"main;user:5;hash:9": 6000}, [("user", 5, "main", "hash")], id="far more calls"
        ),
        pytest.param(
            SHARING,
            {"main;user:5;hash:9": 1400, "main;order:6;hash:9": 1400},
            [("hash", 9, None, None)],
            id="the callee",
        ),
        pytest.param(
            {"main;a;b;c:4": 1000, "main;a": 20, **REST},
            {"main;a;b;c:4": 1400},
            [("c", 4, "b", None)],
            id="deepest",
        ),
        pytest.param(
            {f"main;save:2;{LIBRARY}": 1000, **REST},
            {f"main;save:2;{LIBRARY}": 1400},
            [("save", 2, "main", "dumps")],
            id="library",
        ),
        pytest.param(
            {"main;save:2": 2500, f"main;save:2;{LIBRARY}": 40, "main;log:7": 2500},
            {f"main;save:2;{LIBRARY}": 220},
            [],
            id="small routine of a library",
        ),
        pytest.param(
            {"main;a": 1000, "main;b": 1000, **REST},
            {"main;a": 1500, "main;b": 1400},
            [("a", 1, "main", None), ("b", 1, "main", None)],
            id="two",
        ),
    ],
)
def test_blames_the_deepest_function_of_the_program_that_explains_it(box, before, changes, expected):
    assert blamed(box, before, before | changes) == expected


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        pytest.param({"f:10": 1000, "f:20": 2800}, [("f (a.toy:20)", 20)], id="in place"),
        pytest.param({"f:20": 1400, "f:30": 2000}, [("f (a.toy:20)", 20)], id="moved and slower"),
        pytest.param({"f:20": 1000, "f:30": 2000}, [], id="moved onto the other's line"),
        pytest.param({"f:10": 1000, "f:15": 900, "f:20": 2000}, [("f (a.toy:15)", 15)], id="one more"),
        pytest.param({"f:11": 1000, "f:15": 1500, "f:21": 2000}, [("f", 0)], id="moved and one more"),
    ],
)
def test_tells_functions_of_one_name_and_file_apart(box, after, expected):
    assert [one[:2] for one in blamed(box, {"f:10": 1000, "f:20": 2000, **REST}, after | REST)] == expected


def test_script_with_another_name_keeps_its_functions_though_a_library_has_their_names(box):
    library = {"<module>:1:/usr/lib/python3/site.py;main:9:/usr/lib/python3/site.py": 5}
    before, after = (
        {f"<module>:1:/{file};main:2:/{file}": count, f"<module>:1:/{file};other:7:/{file}": 3000, **library}
        for file, count in (("old.py", 1000), ("new.py", 1400))
    )
    assert blamed(box, before, after) == [("main", 2, "<module>", None)]


def test_blamed_caller_has_its_row_though_it_has_no_self_time(box):
    text = judge(box, [SHARING], [SHARING | {"main;user:5;hash:9": 1400}]).stdout
    assert re.search(r"1\.000 s +1\.400 s .* slower +user, in one callee\n", text)
    assert "user at a.toy:5, in its calls to hash at a.toy:9, is 40% slower" in text


def test_pairs_lambdas_whose_addresses_and_counters_changed(box):
    before = {"L$$Lambda$1/0x00007f0001.run;L.lambda$main$0:3": 900, "L.lambda$main$1:4": 2000}
    after = {"L$$Lambda$2/0x00007e0a02.run;L.lambda$main$1:5": 900, "L.lambda$main$2:6": 2000}
    found = verdict(box, [before], [after])
    assert {row["name"]: (row["before_samples"], row["after_samples"]) for row in found["rows"]} == {
        "L.lambda$main$* (a.toy:5)": (900, 900),
        "L.lambda$main$* (a.toy:6)": (2000, 2000),
    }


def runs(*counts):
    return [{"main;f": count, **REST} for count in counts]


@pytest.mark.parametrize(
    ("befores", "afters", "outcome"),
    [
        pytest.param(runs(1000), runs(1110), "undecided", id="one pair"),
        pytest.param(runs(990, 1000, 1010, 1000), runs(1140, 1150, 1160, 1150), "slower", id="steady"),
        pytest.param(runs(700, 1400, 800, 1100), runs(1700, 900, 1500, 1100), "undecided", id="erratic"),
        pytest.param(runs(990, 1000, 1010), runs(1000), "passed", id="fewer after"),
    ],
)
def test_variation_between_recordings_decides(box, befores, afters, outcome):
    found = verdict(box, befores, afters)
    assert found["outcome"] == outcome and found["before_seconds"] == pytest.approx(4.75, abs=1e-4)
    assert (found["runs_needed"] > len(afters)) == (outcome == "undecided")


def test_variation_within_a_recording_counts_as_noise(box):
    def noise(swing):
        for side, counts in (("a", [100] * 12), ("b", [130 - swing, 130 + swing] * 6)):
            forge = Forge(box.dir / side)
            for count in counts:
                for turn in range(430):
                    forge.calls(["f" if count * (turn + 1) // 430 > count * turn // 430 else "g"])
            forge.save()
        found = json.loads(jitspy(box, "diff", "a", "b", "--json").stdout)
        return found["regressions"][0]["noise_percent"]

    assert noise(40) > noise(0) + 3


def test_says_what_would_decide_and_does_not_fail(box):
    run = judge(box, runs(1000), runs(1110))
    assert run.status == 0 and "Cannot decide: f at a.toy:1 changed by +11%" in run.stdout
    assert re.search(r"About \d+ runs of each version.*jitspy compare", run.stdout)


def test_too_few_samples_are_no_clean_bill(box):
    run = judge(box, [{"f": 12, "g": 15}], [{"f": 13, "g": 14}])
    assert run.status == 0 and "Cannot decide: no function looks slower, but noise could hide" in run.stdout


@pytest.mark.parametrize(
    ("after", "limit", "word"),
    [
        ({"f": 1625, "f;small": 1000}, 10, "slower"),
        ({"f": 1625, "f;small": 1000}, 40, "minor"),
        ({"f": 2250}, 10, "moved"),
        ({"f": 1270, "f;small": 1000}, 10, "noise"),
    ],
)
def test_table_and_verdict_agree(box, after, limit, word):
    run = diff(box, {"f": 1250, "f;small": 1000, **REST}, after | REST, "--fail-above", limit)
    assert re.search(rf" {word} +f\n", run.stdout)
    assert (
        ("No function" not in run.stdout) == ("Regression" in run.stdout) == (word == "slower") == run.status
    )


def test_waits_count_only_when_asked_for(box):
    for side, waits in (("a", 1000), ("b", 3000)):
        forge = Forge(box.dir / side)
        forge.stack([forge.frame(forge.function("work"))], 2000)
        forge.stack([forge.frame(forge.function("fetch"))], waits, WAITING)
        forge.save()
    assert "No function" in jitspy(box, "diff", "a", "b").stdout
    text = jitspy(box, "diff", "a", "b", "--time", "both").stdout
    assert text.startswith("Wall-clock time: 3.000 s") and "Regression: fetch" in text


def test_recording_that_is_named_twice_for_a_side_is_refused(box):
    diff(box, REST, REST)
    run = jitspy(box, "diff", "--before", "a", "--before", "./a/", "--after", "b", check=False)
    assert run.status == 2 and "named twice" in run.stderr


def test_flame_graph_has_source_frames_and_the_times_of_a_mean_run(box):
    judge(box, [SHARING] * 2, [SHARING | {"main;user:5;hash:9": 1400}], "--flame", "diff.svg")
    assert re.search(r"<title>user\n.* 1\.400 s.*was 1\.000 s \(\+40", (box.dir / "diff.svg").read_text())
