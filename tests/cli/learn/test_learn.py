"""`jitspy learn`, and recording with what it wrote."""

import gzip
import platform
import re
import signal
from pathlib import Path

import pytest

from harness import JITSPY, Box, need, need_program, program
from harness.commands import jitspy
from harness.recorder import jitspy_record
from harness.waiting import wait_until

TEMPLATE = Path(__file__).with_name("pebble.template")
MARK = " [inferred]"
PATIENT = ["--timeout", 170]
SHOP = """
def checksum 300 mix 1 mix 2 mix 3 end
class Orders def parse 300 mix 4 call checksum mix 5 end
def größe<&> 40000 mix 6 mix 7 mix 8 mix 9 end
def main 1 call parse call größe<&> end
run main 300
"""
SHOP_NAMES = {name + MARK for name in ("checksum", "Orders.parse", "größe<&>", "main")}
MONO_SHOP = """
class Orders { public static int Parse(string s) { int n = 0; foreach (char c in s) n += c; return n; } }
class Shop { static void Main() { Orders.Parse("12"); System.Console.In.Read(); } }
"""


def pebble(layout, *script):
    need(platform.machine() == "x86_64", "x86-64")
    return [program("cli/learn/pebble"), layout, *script]


def learn(box, *words, check=True):
    return box.bare([JITSPY, "learn", *words], {"TMPDIR": box.dir}, check=check)


def write(box, name, text):
    (box.dir / name).write_text(text)
    return box.dir / name


def record(box, argv, learned, **options):
    return jitspy_record(box, argv, flags=["--hints", learned, "-F", 1000], **options)


def final_names(run):
    dump = run.dump()
    return {dump.at(load.start).name for load in dump.loads}


@pytest.fixture(scope="module")
def learned():
    """The text of the file for the "pointer" layout."""
    with Box() as box:
        run = learn(box, "-t", TEMPLATE, *PATIENT, "--", *pebble("pointer"))
        assert "Of 160 held-out functions: 160 right (100.0%), 0 wrong (0.0%), 0 unnamed" in run.stderr
        assert not list(box.dir.glob("jitspy-learn.*"))
        return (box.dir / "jitspy.learned").read_text()


def test_the_toy_has_no_symbols():
    assert b".symtab" not in pebble("")[0].read_bytes()


@pytest.mark.slow
def test_every_view_marks_the_names(box, learned):
    recorded = record(box, pebble("pointer", write(box, "shop", SHOP)), write(box, "learned", learned))
    assert "learned" not in recorded.run.stderr
    rows = [row for row in recorded.report()["rows"] if row["kind"] == "generated"]
    assert {row["name"]: row["certainty"] for row in rows} == dict.fromkeys(SHOP_NAMES, "inferred")
    chain = tuple(name + MARK for name in ("main", "Orders.parse", "checksum"))
    assert any(stack[-3:] == chain for stack in recorded.stacks())
    for view in (["report"], ["flame", "-o", "-"], ["annotate", "checksum"], ["hints"]):
        assert "checksum" + MARK in jitspy(box, *view, "-i", recorded.path).stdout, view
    assert "checksum" + MARK in jitspy(box, "diff", "--json", recorded.path, recorded.path).stdout
    jitspy(box, "export", "-i", recorded.path, "-o", "out.pb.gz")
    assert ("checksum" + MARK).encode() in gzip.decompress((box.dir / "out.pb.gz").read_bytes())
    late = jitspy(box, "report", "-i", recorded.path, "--hints", "learned")
    assert "learned has learned paths, which need the running program" in late.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layout", "path"),
    [("header", "code"), ("offset", "offset 0 .*limit 4"), ("behind", "pointer 0 .*back -16")],
)
def test_other_layouts_are_learned(box, layout, path):
    learn(box, "-t", TEMPLATE, *PATIENT, "-o", "learned", "--", *pebble(layout, "{}"))
    assert re.search(f"(?m)^path {path}", (box.dir / "learned").read_text())
    run = box.run(pebble(layout, write(box, "shop", SHOP)), {"JITSPY_HINTS": "learned"})
    assert final_names(run) == SHOP_NAMES


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_library_takes_the_file_as_people_save_it(box, learned, encoding):
    text = learned if encoding == "utf-8" else learned.replace(" ", " \t").replace("\n", "\r\n").rstrip()
    (box.dir / "learned").write_bytes(text.encode(encoding))
    run = box.run(
        pebble("pointer", write(box, "shop", SHOP.replace("300\n", "1\n"))), {"JITSPY_HINTS": "learned"}
    )
    assert (run.warnings, final_names(run), {span.name for span in run.map()}) == ([], SHOP_NAMES, SHOP_NAMES)


@pytest.mark.slow
def test_a_freed_record_does_not_name_the_next_code(box, learned):
    """The second function is larger, and both are there for as long as it takes to name them."""
    mixes = " ".join(f"mix {number}" for number in range(1000, 1020))
    process = box.start(pebble("pointer", "/dev/stdin"), {"JITSPY_HINTS": write(box, "learned", learned)})
    dump = process.dir / f"jit-{process.pid}.dump"
    process.stdin.write("def first 9 mix 1 mix 2 mix 3 mix 4 mix 5 mix 6 end run first 20\n")
    process.stdin.flush()
    wait_until(lambda: dump.exists() and b"first" + MARK.encode() in dump.read_bytes())
    run = process.finish(f"forget def second 7777 call first {mixes} end\n")
    assert final_names(run) == {"second" + MARK}
    assert all(load.size < 80 for load in run.dump().loads if load.name.startswith("first"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            r"runtime \w{8}",
            "runtime 00000000",
            r"was learned from pebble with the build id 00000000\w+, which",
        ),
        ("learned 1", "learned 2", "learned:3: this jitspy reads only version 1"),
        ("load", "exec", "learned:5: 'string', 'counted' or 'slice' must come"),
        ("\npath", "\nshell", "learned:5: a learned line starts with"),
        ("end\n", "", "learned:5: the learned lines are cut short"),
    ],
)
def test_a_bad_or_foreign_file_names_nothing(box, learned, old, new, message):
    write(box, "learned", re.sub(old, new, learned, count=1))
    run = box.run(
        pebble("pointer", write(box, "shop", SHOP.replace("300\n", "1\n"))), {"JITSPY_HINTS": "learned"}
    )
    (warning,) = run.warnings
    assert re.search(message, warning)
    assert {name[:4] for name in final_names(run)} == {"jit_"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layout", "message"), [("nameless", "found no path"), ("fickle", "more than 1% of the names are wrong")]
)
def test_a_poor_result_is_not_written(box, learned, layout, message):
    earlier = write(box, "jitspy.learned", learned)
    run = learn(box, "-t", TEMPLATE, *PATIENT, "--", *pebble(layout), check=False)
    assert run.status == 1 and message in run.stderr and earlier.read_text() == learned


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--", "true"], 2, "give either --language (csharp, dart,"),
        (["-l", "cobol", "--", "true"], 2, "no calibration program for 'cobol'"),
        (["-l", "lua"], 2, "the command that runs a script is needed"),
        (["-l", "lua", "--", "no-such-runtime"], 1, "cannot run no-such-runtime"),
        (["-l", "lua", "--", "sh", "-c", "echo oh; exit 3"], 1, "sh ended with status 3, but"),
        (["-l", "lua", "--timeout", "0.1", "--", "sh", "-c", "sleep 99"], 1, "code for 0 of the 160"),
        (["-l", "lua", "-o", "notes", "--", "true"], 1, "notes holds something that jitspy did not write"),
        (["-t", "notes", "--", "true"], 1, "notes:2: outside {{each}}, the only field is {{main}}"),
        (["-t", "missing", "--", "true"], 1, "cannot read the template missing"),
    ],
)
def test_mistakes_get_their_cause(box, words, status, message):
    notes = write(box, "notes", "mine\n{{name}}\n")
    run = learn(box, *words, check=False)
    assert (run.status, message in run.stderr) == (status, True), run.stderr
    assert notes.read_text().startswith("mine") and not list(box.dir.glob("jitspy*"))


def test_an_interrupt_leaves_no_process_and_no_file(box):
    command = ["sh", "-c", "echo $$ > pid.new; mv pid.new pid; exec sleep 99"]
    process = box.start([JITSPY, "learn", "-l", "lua", "--", *command], {"TMPDIR": box.dir}, preload=None)
    wait_until((box.dir / "pid").exists)
    process.send_signal(signal.SIGINT)
    assert process.finish(check=False).status == -signal.SIGINT
    assert not Path("/proc", (box.dir / "pid").read_text().strip()).exists()
    assert not list(box.dir.glob("jitspy*"))


@pytest.mark.slow
def test_mono_is_learned_with_its_adapter_off(box):
    need_program("mono", "mcs")
    need(platform.machine() == "x86_64", "x86-64")
    learn(box, "-l", "csharp", "--timeout", 85, "--", "mono")
    write(box, "Shop.cs", MONO_SHOP)
    box.bare(["mcs", "Shop.cs"])
    process = box.start(["mono", "Shop.exe"], {"JITSPY_NAMES": "hints", "JITSPY_HINTS": "jitspy.learned"})
    dump = process.dir / f"jit-{process.pid}.dump"
    wait_until(lambda: dump.exists() and b"Orders.Parse" + MARK.encode() in dump.read_bytes())
    assert {"Orders.Parse" + MARK, "Shop.Main" + MARK} <= final_names(process.finish(""))
