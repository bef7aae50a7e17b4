"""Source functions in each view: one row, lines, inlining, plumbing and text."""

import gzip
import json
import re
import shutil

import pytest

from harness.commands import jitspy, own_samples, rows
from harness.forge import COMPILED, CUT, INLINED, WAITING, Forge
from harness.needs import need_program
from harness.pprof import FUNCTION, ID, LINES, LOCATION, message, read_stacks
from harness.recorder import jitspy_record

MAPPING = 3  # in profile.proto
CODE = 0x7000


@pytest.fixture
def forge(box):
    return Forge(box.dir / "jitspy.data")


def native(forge, path, *names):
    """A frame in each of these functions of a file that is mapped."""
    start = 0x100000 * (len(forge.symbols) + 1)
    forge.library(path, {name: 16 * i for i, name in enumerate(names)})
    forge.mapping(path, start, 0x1000)
    return [forge.frame(address=start + 16 * i + 4) for i in range(len(names))]


def folded(box, *words):
    return jitspy(box, "export", *words).stdout.splitlines()


@pytest.fixture
def orders(forge):
    """`parse` runs interpreted, compiled and inlined, and calls memcpy."""
    main, parse = forge.function("main", "/app/main.toy", 1), forge.function("parse", "/app/orders.toy", 10)
    (memcpy,) = native(forge, "/lib/libc.so.6", "memcpy")
    forge.stack([forge.frame(main, 2), forge.frame(parse, 11)], 1)
    forge.stack([forge.frame(main, 2), forge.frame(parse, 12, COMPILED, "Hot")], 2)
    forge.stack([forge.frame(main, 3, COMPILED, "Hot"), forge.frame(parse, 12, INLINED, "Hot")], 8)
    forge.stack([forge.frame(main, 2), forge.frame(parse, 11), memcpy], 4)
    return forge.save()


@pytest.mark.usefixtures("orders")
def test_function_is_one_row_however_it_ran(box):
    (parse,) = [row for row in rows(box) if row["name"] == "parse"]
    fields = [parse[key] for key in ("self_samples", "total_samples", "file", "line", "language", "kind")]
    assert fields == [11, 15, "/app/orders.toy", 10, "Toy", "generated"]
    ways = [(way["execution"], way["tier"], way["total_samples"]) for way in parse["executions"]]
    assert ways == [("inlined", "Hot", 8), ("interpreted", "", 5), ("compiled", "Hot", 2)]
    assert re.search(r" 11  orders\.toy:10 +inlined +parse\n", jitspy(box, "report").stdout)


@pytest.mark.usefixtures("orders")
def test_lines_and_files_get_the_time_of_the_native_code_that_they_call(box):
    lines = [(r["name"], r["line"], r["self_samples"], r["total_samples"]) for r in rows(box, "--by", "line")]
    assert lines == [("parse", 12, 10, 10), ("parse", 11, 5, 5), ("main", 3, 0, 8), ("main", 2, 0, 7)]
    assert own_samples(box, "--by", "file") == {"/app/orders.toy": 15}


@pytest.mark.usefixtures("orders")
def test_pprof_has_lines_inlined_frames_and_ids_in_order(box):
    jitspy(box, "export", "-o", "cpu.pb.gz")
    inlined = (("main", "/app/main.toy", 3), ("parse", "/app/orders.toy", 12))
    assert read_stacks(box.dir / "cpu.pb.gz")[inlined] == 8
    profile = message(gzip.decompress((box.dir / "cpu.pb.gz").read_bytes()))
    assert sorted(len(message(location)[LINES]) for location in profile[LOCATION]) == [1, 1, 1, 1, 2]
    for table in (MAPPING, LOCATION, FUNCTION):
        assert [message(entry)[ID][0] for entry in profile[table]] == list(range(1, len(profile[table]) + 1))


@pytest.mark.usefixtures("orders")
def test_flame_graph_tells_the_place_and_the_inlining(box):
    assert (
        "in /app/orders.toy:10, longest at line 12, inlined for 53% of that time"
        in jitspy(box, "flame", "-o", "-").stdout
    )


def test_cut_stack_says_so_at_its_root_and_waiting_is_no_cpu_time(box, forge):
    frames = [forge.frame(forge.function("deep"))]
    forge.stack(frames, 2, CUT)
    forge.stack(frames, 5, WAITING)
    forge.save()
    assert folded(box, "--time", "running") == ["[truncated];deep 2"]


def test_guessed_link_shows_unless_it_only_leads_to_plumbing(box, forge):
    plumbing, guessed = 1, 2
    outer, inner, loop = (forge.function(name) for name in ("outer", "inner", "loop"))
    forge.stack([forge.frame(outer), forge.frame(inner, flags=guessed)], 2)
    hidden = [forge.frame(loop, flags=plumbing), forge.frame(inner, flags=plumbing | guessed)]
    forge.stack([forge.frame(outer), *hidden])
    forge.stack([forge.frame(outer), hidden[1]])
    forge.save()
    assert folded(box) == ["outer 2", "outer;[guessed];inner 2"]
    assert "outer;loop;[guessed];inner 1" in folded(box, "--frames", "all")
    assert "outer [guessed]\n" in jitspy(box, "report", "--calls", "inner").stdout
    callees = json.loads(jitspy(box, "report", "--calls", "outer", "--json").stdout)["callees"]
    assert [(row["name"], row["guessed"], row["self_samples"]) for row in callees] == [("inner", True, 2)]


def test_plumbing_folds_into_its_caller_unless_all_frames_are_asked_for(box, forge):
    (start,) = native(forge, "/lib/libc.so.6", "__libc_start_main")
    run, loop, sort, stripped = native(
        forge, "/bin/python3", "Py_RunMain", "_PyEval_EvalFrameDefault", "list_sort_impl", ""
    )
    outer, key = (forge.frame(forge.function(name)) for name in ("outer", "key"))
    glue = forge.frame(forge.function("glue", plumbing=True))
    forge.stack([start, run, loop, outer, glue, sort, loop, key, stripped])
    forge.stack([start, run, loop])
    forge.save()
    whole = "__libc_start_main;Py_RunMain;_PyEval_EvalFrameDefault"
    assert folded(box) == [f"{whole} 1", "outer;list_sort_impl;key 1"]
    assert folded(box, "--frames", "all")[1] == (
        f"{whole};outer;glue;list_sort_impl;_PyEval_EvalFrameDefault;key;python3+0x30 1"
    )


def test_program_that_embeds_a_runtime_keeps_its_own_frames(box, forge):
    (run,) = native(forge, "/lib/libpython3.11.so.1.0", "PyRun_SimpleString")
    forge.stack([*native(forge, "/bin/game", "main", "tick"), run, forge.frame(forge.function("script"))])
    forge.save()
    assert folded(box) == ["main;tick;script 1"]


@pytest.mark.parametrize("is_present", [True, False])
def test_dumps_names_are_taken_apart_where_their_runtime_ran(box, forge, is_present):
    native(forge, "/lib/libjvm.so" if is_present else "/lib/libother.so")
    forge.lines(CODE, [(0, "Work.java", 7), (4, "Inlined.java", 90), (8, "Work.java", 9)])
    forge.load("Work.fib(int)", CODE)
    for offset in (2, 4, 8):
        forge.sample([CODE + offset], offset)
    forge.save()
    name = "Work.fib" if is_present else "Work.fib(int)"
    lines = {
        (row["name"], row["file"], row["line"]): row["self_samples"] for row in rows(box, "--by", "line")
    }
    assert lines == {(name, "Work.java", 7): 2, (name, "Work.java", 0): 4, (name, "Work.java", 9): 8}
    assert folded(box, "--root", "Work.fib(int)") == [f"{name} 14"]
    assert jitspy(box, "hints").stdout.endswith(" = Work.fib(int)\n")


def test_frame_that_was_not_decoded_joins_its_functions_row(box, forge):
    native(forge, "/lib/libjvm.so")
    forge.calls(["Work.fib(int)"], 2)
    forge.stack([forge.frame(forge.function("Work.fib", "Work.java", 7))], 3)
    forge.save()
    assert [(row["name"], row["line"], row["self_samples"]) for row in rows(box)] == [("Work.fib", 7, 5)]


def test_function_can_be_named_by_its_place(box, forge):
    for line in (3, 30):
        forge.stack([forge.frame(forge.function("(anonymous)", "/app/a.toy", line))], line)
    forge.save()
    assert folded(box, "--root", "a.toy:3") == ["(anonymous) 3"]


def test_uncertain_hint_in_a_runtimes_spelling_stays_uncertain(box, forge):
    native(forge, "/lib/libjvm.so")
    forge.calls(["jit_00000000aa"])
    forge.save()
    (box.dir / "h").write_text("jit_00000000aa = Work.get(int)\njit_00000000aa = Work.put(int)\n")
    assert own_samples(box, "--hints", "h") == {"Work.put?": 1}


def test_diff_pairs_functions_across_folders_and_lines_but_not_files(box):
    for side, line in (("before", 1), ("after", 5)):
        forge = Forge(box.dir / side)
        for name, file in (("<module>", "a.toy"), ("<module>", "b.toy"), ("parse", "a.toy")):
            forge.stack([forge.frame(forge.function(name, f"/{side}/{file}", line))], 10)
        forge.save()
    found = json.loads(jitspy(box, "diff", "before", "after", "--json").stdout)["rows"]
    assert {row["name"]: (row["before_samples"], row["after_samples"]) for row in found} == dict.fromkeys(
        ["<module> (a.toy)", "<module> (b.toy)", "parse"], (10, 10)
    )


SCRIPT = """import time
def spin():
\tend = time.process_time() + 0.2  # secret \x1b[2J
\twhile time.process_time() < end: sum(range(20000))
spin()
"""
HOT_LINE = r"% +\d+ +[\d.]+% +4"


def record_script(box, *flags):
    need_program("/usr/bin/python3")
    (box.dir / "app").mkdir()
    (box.dir / "app/spin.py").write_text(SCRIPT)
    return jitspy_record(box, ["/usr/bin/python3", "app/spin.py"], flags=flags).path


@pytest.mark.slow
def test_source_is_shown_while_it_is_unchanged_and_stays_out_of_the_recording(box):
    path = record_script(box)
    assert not any(b"secret" in file.read_bytes() for file in path.rglob("*") if file.is_file())
    shown = jitspy(box, "annotate", "-i", path, "spin").stdout
    assert re.search(HOT_LINE + " +while time", shown) and "secret ?[2J" in shown
    shutil.move(box.dir / "app/spin.py", box.dir)
    assert jitspy(box, "annotate", "-i", path, "spin").stdout == shown
    (box.dir / "spin.py").write_text(SCRIPT.replace("20000", "30000"))
    run = jitspy(box, "annotate", "-i", path, "spin")
    assert "has changed" in run.stderr and re.search(HOT_LINE + "\n", run.stdout)


@pytest.mark.slow
def test_source_travels_with_a_recording_if_asked_to(box):
    path = record_script(box, "--with-source")
    shutil.rmtree(box.dir / "app")
    assert re.search(HOT_LINE + " +while time", jitspy(box, "annotate", "-i", path, "spin").stdout)
