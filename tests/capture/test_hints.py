"""Hint files in a running host, and the scripts that make SBCL and LuaJIT write them."""

import os
import re
import struct

import pytest

from harness import JITSPY, ROOT, need_program, program, read_dump, read_spans, record
from harness.formats import map_path
from harness.puppetry import play, shares, start, tell
from harness.waiting import wait_until

ONE = "map rwx; put 0 1; run 0 1"
HINTS = {"JITSPY_HINTS": "hints"}


@pytest.fixture
def hints(box):
    return box.dir / "hints"


@pytest.fixture
def shape(box):
    """The scanner's record of the toy function 1."""
    (load,) = play(box, ONE).dump().loads
    return load


def fingerprint(load):
    return load.name.split()[0]


def names(run):
    """By address, as the dump and the map agree in the end."""
    dump, spans = run.dump(), sorted(run.map())
    assert [dump.at(span.start).name for span in spans] == [span.name for span in spans]
    return [span.name for span in spans]


def wait_for_loads(process, count):
    path = process.dir / f"jit-{process.pid}.dump"
    wait_until(lambda: path.exists() and path.stat().st_size and len(read_dump(path).loads) >= count)


def wait_for_name(process, name):
    wait_until(lambda: name in [span.name for span in read_spans(map_path(process.pid))])


def test_fingerprint_and_pattern_name_a_function_in_another_run(box, hints, shape):
    pattern = f"{shape.code[:3].hex(' ')} ?? {shape.code[4:24].hex(' ')}"
    for line in (f"{shape.name} = by hint", f"{pattern} = by hint"):
        hints.write_text(line, "utf-16")
        run = play(box, f"{ONE}; put 1000 2", HINTS)
        assert [name[:4] for name in names(run)] == ["by h", "jit_"]
        assert not run.warnings


def test_scan_uses_no_hint(box, hints, shape):
    hints.write_text(f"{fingerprint(shape)} = by hint\nbad line\n")
    run = play(box, ONE, {**HINTS, "JITSPY_NAMES": "scan"})
    assert (names(run), run.warnings) == ([shape.name], [])


def test_bad_line_and_missing_file_are_told_and_the_rest_applies(box, hints, shape):
    hints.write_text(f"# mine\n1000 f00\n{fingerprint(shape)} = good\n")
    os.mkfifo(box.dir / "fifo")
    run = play(box, ONE, {"JITSPY_HINTS": "typo::hints:fifo:never-%p"})
    assert names(run) == ["good"]
    assert run.warnings == [
        f"jitspy: {hints}:2: the name is missing",
        f"jitspy: cannot read hints from {box.dir}/fifo: it is not a regular file",
        f"jitspy: cannot read hints from {box.dir}/typo: No such file or directory",
    ]


def test_shape_that_two_live_functions_share_is_uncertain_for_both(box, hints, shape):
    hints.write_text(f"{fingerprint(shape)} = twin\n")
    process = start(box, HINTS)
    tell(process, ONE)
    wait_for_loads(process, 1)
    tell(process, "put 1000 1")
    assert names(process.finish()) == ["twin?", "twin?"]


@pytest.mark.parametrize("fate", ["", "unmap"], ids=["live", "unmapped"])
@pytest.mark.parametrize("kind", ["address", "fingerprint", "pattern"])
def test_late_hint_takes_the_stamp_of_the_code(box, hints, shape, kind, fate):
    process = start(box, HINTS)
    base = tell(process, ONE)
    wait_for_loads(process, 1)
    tell(process, f"{fate}; sleep 64")
    keys = {"address": f"{base:x} {shape.size:x}", "fingerprint": f"{fingerprint(shape)} ="}
    hints.write_text(keys.get(kind, f"{shape.code[:16].hex(' ')} =") + " late\n")
    run = process.finish()
    first, second = run.dump().loads
    assert (second.name, second.stamp, second.code) == ("late", first.stamp, first.code)
    assert names(run) == ["late"]


def test_late_hint_on_overwritten_code_leaves_its_successor_alone(box, hints, shape):
    process = start(box, HINTS)
    base = tell(process, ONE)
    wait_for_loads(process, 1)
    tell(process, "put 0 2; run 0 1")
    wait_for_loads(process, 2)
    hints.write_text(f"{fingerprint(shape)} = gone\n")
    run = process.finish()
    first, second = run.dump().loads[:2]
    assert (run.dump().at(base, first.stamp).name, run.dump().at(base).name) == ("gone", second.name)
    assert [span.name for span in run.map() if span.holds(base)] == [second.name]


def test_file_is_followed_as_it_grows_and_when_it_is_edited(box, hints, shape):
    process = start(box, HINTS)
    tell(process, ONE)
    wait_for_loads(process, 1)
    hints.write_text(f"{fingerprint(shape)} = mand")
    wait_for_name(process, "mand")
    with hints.open("a") as file:
        file.write("elbrot\n")
    wait_for_name(process, "mandelbrot")
    hints.write_text(f"{fingerprint(shape)} = a better name\n")
    assert names(process.finish()) == ["a better name"]


def test_address_hints_fix_the_boundaries_and_go_before_shapes(box, hints, shape):
    process = start(box, HINTS)
    base = tell(process, "map rwx")
    lines = [f"{base:x} 9 head", f"{base + 9:x} {shape.size - 9:x} body", f"{base + 0x9000:x} 40 nothing"]
    hints.write_text("\n".join([*lines, f"{fingerprint(shape)} = shape", "1000 10 unmapped\n"]))
    tell(process, "sleep 64; put 0 1; run 0 1")
    assert names(process.finish()) == ["head", "body"]


def test_address_hint_names_one_occupant_only(box, watch):
    process = start(box, {"JITSPY_HINTS": "%p.hints", **watch})
    base = tell(process, "map rwx; open %p.hints w; put 0 1; name 0 first; flush; run 0 1")
    wait_for_loads(process, 1)
    wait_for_name(process, "first")
    tell(process, "put 0 2; name 0 second; flush; run 0 1")
    wait_for_name(process, "second")
    tell(process, "put 0 3; run 0 1")
    dump = process.finish().dump()
    stamps = sorted({load.stamp for load in dump.loads})
    assert [dump.at(base, stamp).name[:4] for stamp in stamps] == ["firs", "seco", "jit_"]


def test_fork_child_follows_its_own_file(box):
    commands = f"{ONE}; fork; put 1000 2; open %p.hints w; name 1000 childs; close; quit"
    run = play(box, commands, {"JITSPY_HINTS": "%p.hints"})
    (child,) = set(run.dumped_pids) - {run.pid}
    assert [span.name[:4] for span in sorted(run.map(child))] == ["jit_", "chil"]


SCRIPTS, WORKLOADS = ROOT / "scripts/hints", ROOT / "tests/runtimes/workloads"
OWN_FILE = {"JITSPY_HINTS": "%p.hints"}
SBCL = ["sbcl", "--noinform", "--load", SCRIPTS / "sbcl.lisp", "--script"]


@pytest.mark.slow
def test_luajit_script_names_traces_by_function_file_and_line(box):
    need_program("luajit")
    env = {**OWN_FILE, "LUA_INIT": f"@{SCRIPTS}/luajit.lua"}
    found = shares(record(box, ["luajit", WORKLOADS / "work.lua"], env))
    named = [share for name, share in found.items() if re.fullmatch(r"[a-z]+ work\.lua:\d+", name or "")]
    assert sum(named) >= 0.95


@pytest.mark.slow
def test_sbcl_script_names_its_code(box):
    need_program("sbcl")
    recording = record(box, [*SBCL, WORKLOADS / "work.lisp"], OWN_FILE)
    # perf's own inject would write a file for each of 35,000 records.
    recording.injected = box.dir / "injected"
    box.bare([JITSPY, "inject", "-i", recording.data, "-o", recording.injected])
    found = shares(recording)
    assert sum(share for name, share in found.items() if name and not name.startswith("jit_")) >= 0.95
    assert min(found[name] for name in ("fib", "mandel", "sieve", "collatz")) > 0.02


@pytest.mark.slow
def test_sbcl_script_follows_code_that_a_collection_moves(box):
    need_program("sbcl")
    (box.dir / "moves.lisp").write_text("""
        (setf sb-c:*compile-to-memory-space* :dynamic)
        (defun wanderer (n) (loop for i below n sum (* i i)))
        (defun where () (sb-sys:sap-int (sb-kernel:code-instructions (sb-kernel:fun-code-header #'wanderer))))
        (dotimes (i 3) (format t "~d~%" (where)) (finish-output) (read-line) (gc :full t))""")
    process, places = box.start([*SBCL, "moves.lisp"], OWN_FILE), set()
    dump = process.dir / f"jit-{process.pid}.dump"
    for line in process.stdout:
        places.add(int(line))
        # A load's address, size and index come right before its name.
        load = re.compile(re.escape(struct.pack("=Q", int(line))) + b".{16}wanderer\0", re.DOTALL)
        wait_until(lambda load=load: dump.exists() and load.search(dump.read_bytes()))
        print(file=process.stdin, flush=True)
    process.finish()
    assert len(places) > 1


def test_missing_file_is_told_once_by_a_tree_of_processes(box):
    toy = f"{program('toys/ways')} rwx 1 1"
    run = box.run(["sh", "-c", f"{toy}; {toy}; :"], {"JITSPY_HINTS": "absent.hints"})
    assert len(run.warnings) == 1 and "absent.hints" in run.warnings[0]
