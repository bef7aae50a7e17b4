"""The exports that have threads and an order of time: speedscope's and the Firefox Profiler's."""

import base64
import json
from collections import Counter

import pytest

from harness.browser import errors, wait_for
from harness.commands import HOSTILE, jitspy
from harness.forge import COMPILED, INLINED, NATIVE, PID, WAITING, Forge
from harness.needs import need
from runtimes.table import HOME

SPEEDSCOPE = HOME / "node_modules/speedscope/dist/release"
OR_NULL = object()
# Version 60 of the processed format, from src/types/profile.ts of the Firefox Profiler: each table's columns,
# with their type or the table that they point into.
FIREFOX_TABLES = {
    "stackTable": {"frame": ["frameTable"], "prefix": ["stackTable", OR_NULL]},
    "frameTable": {
        "address": [int],
        "inlineDepth": [int],
        "category": ["categories", OR_NULL],
        "subcategory": [int, OR_NULL],
        "func": ["funcTable"],
        "nativeSymbol": ["nativeSymbols", OR_NULL],
        **{name: [int, OR_NULL] for name in ("innerWindowID", "line", "column")},
    },
    "funcTable": {
        "name": ["stringArray"],
        "isJS": [bool],
        "relevantForJS": [bool],
        "resource": ["resourceTable"],
        "source": ["sources", OR_NULL],
        "lineNumber": [int, OR_NULL],
        "columnNumber": [int, OR_NULL],
    },
    "resourceTable": {
        "lib": ["libs", OR_NULL],
        "name": ["stringArray"],
        "host": ["stringArray", OR_NULL],
        "type": [int],
    },
    "nativeSymbols": {name: [int] for name in ("libIndex", "address", "name", "functionSize")},
    "sources": {"uuid": [str, OR_NULL], "filename": ["stringArray"]},
    "samples": {"stack": ["stackTable", OR_NULL], "time": [int | float], "weight": [int | float]},
    "markers": {name: [int] for name in ("data", "name", "startTime", "endTime", "phase", "category")},
}
FIREFOX_META = (
    "interval startTime processType product stackwalk version preprocessedProfileVersion markerSchema"
)
FIREFOX_THREAD = (
    "processType processStartupTime processShutdownTime registerTime unregisterTime pausedRanges name "
    "isMainThread pid tid samples markers"
)


@pytest.fixture(autouse=True)
def recording(box):
    """The main thread parses, waits, pauses and parses again. A worker has odd names."""
    forge = Forge(box.dir / "jitspy.data")
    forge.thread("shop")
    forge.thread("worker", tid=PID + 1)
    main, parse = forge.function("main", "/app/main.toy", 1), forge.function("parse", "/app/orders.toy", 10)
    for time in range(1, 11):
        forge.stack([forge.frame(main, 2), forge.frame(parse, 11, COMPILED, "Hot")], time=time)
    waiting = forge.frame(forge.function("[waiting in poll]"), how=NATIVE)
    forge.stack([forge.frame(main, 3), waiting], flags=WAITING, time=11)
    forge.stack([forge.frame(main, 4, COMPILED), forge.frame(parse, 12, INLINED, "Hot")], time=50)
    for time, name in enumerate(HOSTILE, 2):
        forge.calls([name], tid=PID + 1, time=time)
    forge.save('shop "x"')


def export(box, name, *words):
    jitspy(box, "export", "-o", name, *words)
    return json.loads((box.dir / name).read_text())


def test_firefox_profile_has_the_formats_tables(box):
    profile = export(box, "profile.json")
    meta, shared = profile["meta"], profile["shared"]
    lengths = {name: table["length"] for name, table in shared.items() if name != "stringArray"}
    lengths |= {"stringArray": len(shared["stringArray"]), "categories": len(meta["categories"]), "libs": 0}
    for holder in (shared, *profile["threads"]):
        for name in FIREFOX_TABLES.keys() & holder.keys():
            for column, (kind, *or_null) in FIREFOX_TABLES[name].items():
                assert len(holder[name][column]) == holder[name]["length"], (name, column)
                for value in holder[name][column]:
                    if value is None:
                        assert or_null, (name, column)
                    else:
                        assert value in range(lengths[kind]) if kind in lengths else isinstance(value, kind)
    assert set(FIREFOX_TABLES) - {"samples", "markers"} < set(shared)
    assert set(FIREFOX_META.split()) <= set(meta) and meta["preprocessedProfileVersion"] == 60
    assert all(set(FIREFOX_THREAD.split()) <= set(thread) for thread in profile["threads"])
    assert all(prefix is None or prefix < row for row, prefix in enumerate(shared["stackTable"]["prefix"]))
    assert meta["categories"][0]["color"] == "grey"


def firefox_leaves(profile, thread):
    """Of each sample: its time, its weight, and its innermost frame's name, file, line and categories."""
    shared, samples = profile["shared"], thread["samples"]
    frames, functions, strings = shared["frameTable"], shared["funcTable"], shared["stringArray"]
    for time, weight, stack in zip(samples["time"], samples["weight"], samples["stack"], strict=True):
        if stack is None:
            yield time, weight
            continue
        frame = shared["stackTable"]["frame"][stack]
        function, category = frames["func"][frame], profile["meta"]["categories"][frames["category"][frame]]
        source = functions["source"][function]
        file = None if source is None else strings[shared["sources"]["filename"][source]]
        kinds = category["name"], category["subcategories"][frames["subcategory"][frame]]
        yield time, weight, strings[functions["name"][function]], file, frames["line"][frame], *kinds


def test_firefox_profile_has_threads_times_lines_and_categories(box):
    profile = export(box, "out", "--format", "firefox")
    main, worker = profile["threads"]
    assert (main["name"], main["pid"], main["isMainThread"]) == ("shop", str(PID), True)
    assert (worker["name"], worker["processName"], worker["isMainThread"]) == ("worker", "shop", False)
    assert list(firefox_leaves(profile, main))[9:] == [
        (9, 1, "parse", "/app/orders.toy", 11, "compiled", "Hot"),
        (10, 1, "[waiting in poll]", None, None, "waiting", "Other"),
        (11, 0),
        (49, 1, "parse", "/app/orders.toy", 12, "inlined", "Hot"),
        (50, 0),
    ]
    assert [leaf[2] for leaf in firefox_leaves(profile, worker) if leaf[1]] == HOSTILE


def speedscope_samples(file, track):
    frames = file["shared"]["frames"]
    stacks = (";".join(frames[frame]["name"] for frame in stack) for stack in track["samples"])
    return list(zip(stacks, track["weights"], strict=True))


def test_speedscope_file_has_each_threads_samples_in_order(box):
    file = export(box, "cpu.speedscope.json")
    main, worker = file["profiles"]
    assert (main["name"], main["endValue"], worker["name"]) == (
        "shop 100: shop 100",
        12,
        "shop 100: worker 101",
    )
    assert speedscope_samples(file, main) == [
        ("main;parse", 10),
        ("main;[waiting in poll]", 1),
        ("main;parse", 1),
    ]
    assert Counter(dict(speedscope_samples(file, worker))) == Counter(HOSTILE)
    assert {"name": "parse", "file": "/app/orders.toy", "line": 10} in file["shared"]["frames"]


def test_timelines_are_cut_like_other_exports(box):
    file = export(box, "cpu.speedscope.json", "--root", "parse")
    assert [speedscope_samples(file, track) for track in file["profiles"]] == [[("parse", 10), ("parse", 1)]]
    assert export(box, "profile.json", "--from", "1")["threads"] == []


@pytest.mark.slow
def test_speedscope_opens_the_file(box, browser):
    need(SPEEDSCOPE.exists(), "speedscope, from npm")
    text = jitspy(box, "export", "--format", "speedscope").stdout
    # As its own command does.
    loader, encoded = box.dir / "load.js", base64.b64encode(text.encode()).decode()
    loader.write_text(f"speedscope.loadFileFromBase64('cpu.speedscope.json', '{encoded}')")
    browser.get(f"{(SPEEDSCOPE / 'index.html').as_uri()}#localProfilePath={loader}")
    wait_for(browser, "return document.body.innerText.includes('shop 100: shop 100')")
    browser.execute_script("window.dispatchEvent(new KeyboardEvent('keypress', {key: '3'}))")
    wait_for(browser, "return document.querySelector('tr')")
    table = browser.execute_script("return Array.from(document.querySelectorAll('tr'), row => row.innerText)")
    assert any(row.split() == ["11.00ms", "(92%)", "11.00ms", "(92%)", "parse"] for row in table), table
    assert not errors(browser)
