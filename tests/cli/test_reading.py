"""How recordings become profiles: names by time, hints, selections, damage, and advice."""

import json
import os
import random
import re
import shutil

import pytest

from harness.commands import jitspy, own_samples, rows
from harness.forge import DROPPED, EXEC, FORK, MS, PID, RETURN, Forge, event
from harness.paths import JITSPY, ROOT

A, B = 0x7000, 0x8000


@pytest.fixture
def forge(box):
    return Forge(box.dir / "jitspy.data")


def test_self_and_total_count_recursion_once(box, forge):
    forge.calls(["main", "fib", "fib", "fib"], 6)
    forge.calls(["main", "fib", "add"], 3)
    forge.calls(["main"], 1)
    forge.save()
    found = [(row["name"], row["self_percent"], row["total_percent"]) for row in rows(box)]
    assert found == [("fib", 60, 90), ("add", 30, 30), ("main", 10, 100)]
    assert [row["name"] for row in rows(box, "--sort", "total", "-n", 2)] == ["main", "fib"]
    assert " 60.00%   90.00%        6  [jit]   fib\n" in jitspy(box, "report").stdout


def test_shares_go_by_cpu_time(box, forge):
    forge.calls(["long"], 1, weight=9 * MS)
    forge.calls(["short"], 3, weight=MS)
    forge.save()
    assert [(row["name"], row["self_percent"]) for row in rows(box)] == [("long", 75), ("short", 25)]


def test_reused_address_keeps_both_names_whatever_the_order_in_the_files(box, forge):
    forge.load("new", A, time=20)
    forge.load("draft", A, time=5)
    forge.load("old", A, time=5)
    for time, count in [(1, 1), (5, 2), (19, 4), (20, 8)]:
        forge.sample([A + 1], count, time)
    random.Random(1).shuffle(forge.events)
    forge.save()
    assert own_samples(box) == {"[unknown]": 1, "old": 6, "new": 8}


@pytest.mark.parametrize("size", [16, 100_000])
def test_caller_at_a_reused_address_gets_the_name_of_its_time(box, forge, size):
    forge.load("leaf", 0x100)
    forge.load("old", A, RETURN, time=5)
    forge.load("new", A, b"\x90" * size, time=20)
    for time in (1, 10, 30):
        forge.sample([0x100, A + 5], time=time)
    forge.save()
    assert jitspy(box, "export").stdout == "[unknown];leaf 1\nnew;leaf 1\nold;leaf 1\n"


def test_moved_code_keeps_its_name(box, forge):
    forge.move(forge.load("mover", A), A, B, time=20)
    forge.sample([B], time=10)
    forge.sample([B], 2, time=30)
    forge.save()
    assert own_samples(box) == {"[unknown]": 1, "mover": 2}


def test_return_address_behind_a_last_call_is_the_callers(box, forge):
    forge.load("caller", A)
    forge.load("neighbour", A + len(RETURN))
    forge.load("leaf", B)
    forge.sample([B, A + len(RETURN)])
    forge.save()
    assert jitspy(box, "export").stdout == "caller;leaf 1\n"


def test_child_inherits_code_until_it_execs_and_never_sees_later_code(box, forge):
    forge.load("before", A, time=1)
    forge.add(FORK, 5, 200, [PID])
    forge.load("parents", A, time=6)
    forge.sample([A], 1, time=7)
    forge.sample([A], 2, time=8, pid=200)
    forge.add(EXEC, 9, 200)
    forge.sample([A], 4, time=10, pid=200)
    forge.save()
    assert own_samples(box) == {"parents": 1, "before": 2, "[unknown]": 4}


def test_library_and_generated_code_take_turns_at_an_address(box, forge):
    forge.library("/lib/libx.so", {"_ZN2ns5Thing3runEi": 0x1000})
    forge.load("first", A, time=1)
    forge.mapping("/lib/libx.so", A, 0x1000, offset=0x1000, time=10)
    forge.load("last", A, time=20)
    for time, count in [(5, 1), (15, 2), (25, 4)]:
        forge.sample([A], count, time)
    forge.save()
    assert own_samples(box) == {"first": 1, "ns::Thing::run": 2, "last": 4}


def test_mapping_of_a_heap_image_hides_no_generated_code(box, forge):
    forge.load("lisp", A, time=1)
    forge.mapping("/lib/sbcl.core", A, 0x1000, time=5)
    forge.sample([A], 2)
    forge.sample([A + 0x100])
    forge.save()
    assert own_samples(box) == {"lisp": 2, "[sbcl.core]": 1}


def test_native_names_are_demangled(box, forge):
    names = {
        "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
        "_RNvCs15kBYyAo9fc_7mycrate7example": "mycrate::example",
        "memcpy@@GLIBC_2.14": "memcpy",
        "_ZN1a1bEv@plt": "a::b@plt",
        "": "libx.so+0x40",
    }
    forge.library("/libx.so", {name: 16 * i for i, name in enumerate(names)})
    forge.mapping("/libx.so", A, 0x1000)
    for i in range(len(names)):
        forge.sample([A + 16 * i])
    forge.save()
    assert set(own_samples(box)) == set(names.values())


def test_file_that_was_replaced_lends_no_names_to_earlier_mappings(box, forge):
    forge.library("/a.out", {"later": 0}, since=10)
    for pid, time in [(1, 5), (2, 15)]:
        forge.mapping("/a.out", A, 0x1000, time=time, pid=pid)
        forge.sample([A], pid, time=20, pid=pid)
    forge.save()
    assert own_samples(box) == {"[a.out]": 1, "later": 2}


def test_rows_and_selections_by_thread_process_origin_and_time(box, forge):
    forge.library("/libx.so", {"native": 0})
    forge.mapping("/libx.so", A, 0x1000)
    forge.thread("server")
    forge.thread("worker", tid=101)
    forge.add(FORK, 2, 200, [PID])
    forge.thread("child", pid=200, time=3)
    forge.calls(["f"], 1, time=1000)
    forge.calls(["f"], 2, time=2000, tid=101)
    forge.sample([A], 4, time=3000, pid=200)
    forge.save()
    assert own_samples(box, "--by", "thread") == {"server": 1, "worker": 2, "child": 4}
    assert own_samples(box, "--by", "process") == {"server": 3, "child": 4}
    assert own_samples(box, "--by", "origin") == {"[jit]": 3, "libx.so": 4}
    assert own_samples(box, "--from", "1500ms", "--to", 3) == {"f": 2}
    assert own_samples(box, "--thread", "worker") == own_samples(box, "--thread", 101) == {"f": 2}
    assert own_samples(box, "--process", "child") == {"native": 4}
    assert "lasts 3.00 s" in jitspy(box, "report", "--from", 9).stderr


def test_all_three_kinds_of_hint_name_code_after_the_run(box, forge):
    forge.load("jit_00000000aa [loop]", A)
    forge.load("jit_00000000bb", B, code=b"\x55\x48\x89\xe5\xc3")
    for count, address in enumerate([A, B, 0x9004], 1):
        forge.sample([address], count)
    forge.save()
    text = "jit_00000000AA = by shape\r\n55 ?? 89 e5 = by bytes\r\nnonsense\r\n0x9000 10 by address"
    (box.dir / "h").write_bytes(text.encode("utf-16"))
    assert own_samples(box, "--hints", "h") == {"by shape": 1, "by bytes": 2, "by address": 3}
    assert "h:3: " in jitspy(box, "report", "--hints", "h").stderr
    for command in (
        ["flame", "-o", "-"],
        ["export"],
        ["annotate", "shape"],
        ["hints"],
        ["diff", *[forge.path] * 2],
    ):
        assert "by shape" in jitspy(box, *command, "--hints", "h").stdout
    missing = jitspy(box, "report", "--hints", "absent", check=False)
    assert (missing.status, missing.stdout) == (1, "") and "absent: No such file" in missing.stderr


def test_hint_on_a_shared_shape_is_marked_uncertain(box, forge):
    forge.load("jit_00000000aa", A)
    forge.load("jit_00000000aa", B)
    forge.sample([A])
    forge.save()
    (box.dir / "h").write_text("jit_00000000aa = twin\n")
    assert own_samples(box, "--hints", "h") == {"twin?": 1}


def test_hint_file_for_one_process_names_no_other(box, forge):
    forge.sample([A], 1, pid=1)
    forge.sample([A], 2, pid=2)
    forge.save()
    (box.dir / "1.map").write_text(f"{A:x} 10 mine\n")
    assert own_samples(box, "--hints", "%p.map") == {"mine": 1, "[unknown]": 2}


def test_hints_lists_the_hottest_unnamed_functions_to_fill_in(box, forge):
    forge.calls(["main", "jit_00000000aa [loop]"], 1)
    forge.calls(["main", "jit_00000000bb [fp]"], 3)
    forge.save()
    text = jitspy(box, "hints", "-n", 1).stdout
    assert "# 75.00%, 16 bytes [fp], called by main\njit_00000000bb = \n" in text and "aa =" not in text
    (box.dir / "h").write_text(text.replace("bb = ", "bb = mandel"))
    run = jitspy(box, "report", "--hints", "h")
    assert "mandel" in run.stdout and not run.stderr


def test_hints_lists_a_function_whose_name_is_blank(box, forge):
    forge.calls([" "])
    forge.save()
    dirty_heap = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=1"}
    text = box.bare([JITSPY, "hints"], dirty_heap).stdout
    assert re.search(r"\n# 100\.00%, 16 bytes\njit_\w{10} = \n", text)


def test_truncated_files_give_what_they_hold(box, forge):
    forge.calls(["whole"], 5)
    forge.calls(["cut"], 2)
    forge.save()
    for path in (forge.path / "events", forge.dump_path()):
        os.truncate(path, path.stat().st_size - 3)
    run = jitspy(box, "report")
    assert "events is truncated" in run.stderr and ".dump is truncated" in run.stderr
    assert own_samples(box) == {"whole": 5, "[unknown]": 1}


def test_events_of_later_releases_are_skipped(box, forge):
    forge.events.append(event(99, 0, 0, 0, [1, 2]))
    forge.calls(["f"])
    forge.add(DROPPED, 0, 0, [7])
    forge.save()
    report = json.loads(jitspy(box, "report", "--json").stdout)
    assert (report["samples"], report["dropped"]) == (1, 7)


@pytest.mark.parametrize("sampler", ["perf", "builtin"])
def test_lower_frequency_is_advised_only_for_a_full_buffer(box, forge, sampler):
    forge.calls(["f"])
    forge.add(DROPPED, 0, 0, [7])
    manifest = forge.save() / "manifest"
    manifest.write_text(manifest.read_text().replace("sampler perf", f"sampler {sampler}"))
    said = jitspy(box, "report").stderr
    assert "7 samples were dropped" in said
    assert ("--frequency" in said) == (sampler == "perf")


def test_what_is_no_recording_is_told_apart(box, forge):
    forge.calls(["f"])
    forge.save()
    (box.dir / "perf.data").write_bytes(b"PERFILE2" + bytes(100))
    (box.dir / "empty").touch()
    os.mkfifo(box.dir / "pipe")
    (forge.path / "manifest").write_text("jitspy recording 3\n")
    causes = {
        "absent": "No such file",
        "perf.data": "perf's own",
        forge.dump_path(): "is a jitdump",
        "empty": "not a recording",
        "pipe": "not a recording",
        ".": "no manifest",
        forge.path: "version 3",
    }
    for path, cause in causes.items():
        run = jitspy(box, "report", "-i", path, check=False)
        assert (run.status, run.stdout) == (1, "") and cause in run.stderr


@pytest.mark.parametrize(
    ("path", "name", "advice"),
    [
        (None, "jit_00000000aa", "jitspy hints"),
        (None, "Interpreter", "inside an interpreter"),
        ("/usr/bin/ruby3.1", "", "inside an interpreter"),
        ("/usr/lib/libpython3.11.so.1.0", "_PyEval_EvalFrameDefault", "inside an interpreter"),
        ("/usr/bin/perlin", "noise", None),
        ("/usr/bin/app", "", "debug symbols"),
        ("//anon", "", "did not see"),
        (None, "fine", None),
    ],
)
def test_profile_that_says_little_gets_advice(box, forge, path, name, advice):
    if path:
        forge.library(path, {name: 0})
        forge.mapping(path, A, 0x1000)
    else:
        forge.load(name, A)
    forge.sample([A], 100)
    forge.save()
    said = jitspy(box, "report").stderr
    assert advice in said if advice else not said


def test_hints_name_each_occupant_of_a_reused_address(box, forge):
    for time, size in ((1, 16), (20, 16), (40, 8)):
        forge.load(f"jit_{time:010x}", A, RETURN[-size:], time=time)
        forge.sample([A + 4], time, time=time + 1)
    forge.save()
    (box.dir / "h").write_text(f"{A:x} 10 first\n{A:x} 10 second\n")
    assert own_samples(box, "--hints", "h") == {"first": 1, "second": 20, "jit_0000000028": 40}


def test_thread_goes_by_the_name_that_the_kernel_cut(box, forge):
    for tid, name in ((101, "request-handler"), (102, "request")):
        forge.thread(name, tid=tid)
        forge.calls([name], tid=tid)
    forge.save()
    assert own_samples(box, "--thread", "request-handler-reader") == {"request-handler": 1}


def test_recording_of_version_1_still_opens(box):
    """It is of `ways rwx 2 60`, a toy JIT, and holds the symbols of no other file."""
    shutil.copytree(ROOT / "tests/cli/version1", box.dir / "jitspy.data")
    run = jitspy(box, "export")
    assert (run.stdout, "truncated" in run.stderr) == (
        (ROOT / "tests/cli/version1.folded").read_text(),
        False,
    )
    assert "dec     edi" in jitspy(box, "annotate", rows(box)[0]["name"]).stdout
