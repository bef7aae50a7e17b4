"""What the reading commands print, and the conventions of the command line."""

import gzip
import os
import pty
import re
import struct

import pytest

from harness.commands import HOSTILE, jitspy, own_samples
from harness.forge import AARCH64, MS, Forge
from harness.needs import need_program
from harness.paths import JITSPY, ROOT

COMMANDS = [
    "record",
    "top",
    "report",
    "flame",
    "annotate",
    "diff",
    "compare",
    "export",
    "hints",
    "inspect",
    "inject",
    "doctor",
]


@pytest.fixture
def forge(box):
    return Forge(box.dir / "jitspy.data")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_the_manual_has_each_option(box, command):
    text = jitspy(box, command, "--help").stdout
    assert f"jitspy {command}" in text.partition("Examples:")[2]
    assert f"\n  {command} " in jitspy(box, "--help").stdout
    manual = (ROOT / "man/jitspy.1").read_text().replace("\\-", "-")
    assert [name for name in re.findall(r"(?m)^  (?:-\w,|   ) (--[\w-]+)", text) if name not in manual] == []


def test_version_is_the_makefiles(box):
    version = re.search(r"VERSION := (\S+)", (ROOT / "Makefile").read_text())[1]
    assert jitspy(box, "--version").stdout == f"jitspy {version}\n"


@pytest.mark.parametrize(
    "line",
    [
        "",
        "frob",
        "--frob",
        "report --frob",
        "report -x",
        "report -i",
        "report stray",
        "report --by colour",
        "report --from soon",
        "report --from -1",
        "report --from 2 --to 1",
        "report -n 1.5",
        "annotate",
        "inspect",
        "diff a",
        "diff a b --fail-above nan",
        "diff a b --json --markdown",
        "export --format xml",
    ],
)
def test_misuse_exits_with_2(box, line):
    run = jitspy(box, *line.split(), check=False)
    assert (run.status, run.stdout) == (2, "") and "--help" in run.stderr


@pytest.mark.parametrize("command", ["report", "flame", "export", "hints", "inject", "doctor"])
def test_stray_argument_is_pointed_to_the_input_option_if_there_is_one(box, command):
    run = jitspy(box, command, "my.data", check=False)
    assert run.status == 2 and ("-i my.data" in run.stderr) == (command != "doctor")


def on_terminal(box, env):
    ours, theirs = pty.openpty()
    box.bare([JITSPY, "report"], {"TERM": "xterm", "NO_COLOR": None, **env}, stdout=theirs)
    os.close(theirs)
    text = b""
    while b"last" not in text:
        text += os.read(ours, 4096)  # which fails once all is read
    os.close(ours)
    return text


def test_colour_is_for_terminals_only(box, forge):
    forge.calls(["last"])
    forge.save()
    assert b"\x1b[" in on_terminal(box, {})
    assert b"\x1b" not in on_terminal(box, {"NO_COLOR": "1"})
    assert "\x1b" not in jitspy(box, "report").stdout


def test_full_disk_is_an_error(box, forge):
    forge.calls(["f"])
    forge.save()
    for words in (["flame", "-o", "/dev/full"], ["export", "-o", "/dev/full"]):
        run = jitspy(box, *words, check=False)
        assert run.status == 1 and "No space left" in run.stderr
    with open("/dev/full", "w") as full:
        assert box.bare([JITSPY, "report"], stdout=full, check=False).status == 1


WRITERS = ["flame -o", "export -o", "export -f pprof -o", "diff jitspy.data jitspy.data --flame"]


@pytest.mark.parametrize("writer", WRITERS)
def test_no_output_replaces_an_input_or_a_hint_file(box, forge, writer):
    forge.calls(["f"])
    forge.save()
    for name in ("given", "100.hints"):
        (box.dir / name).write_text("jit_0123456789 = mine\n")
    (box.dir / "link").symlink_to("given")
    jitspy(box, "hints", "-o", "printed")
    members = [f"jitspy.data/{name}" for name in ("manifest", "events", "jit/jit-100.dump")]
    for name in ("given", "link", "100.hints", "printed", *members):
        kept = (box.dir / name).read_bytes()
        run = jitspy(box, *writer.split(), name, "--hints", "given", "--hints", "%p.hints", check=False)
        assert (box.dir / name).read_bytes() == kept, name
        assert run.status == 1 and "write to another file" in run.stderr, name
    for _ in range(2):
        jitspy(box, *writer.split(), "result")


def test_hints_replace_nothing_that_the_user_wrote(box, forge):
    forge.calls(["f"])
    forge.save()
    names, printed = box.dir / "names", jitspy(box, "hints").stdout
    names.touch()
    jitspy(box, "hints", "-o", names)
    assert names.read_text() == jitspy(box, "hints", "-o", "/dev/stdout").stdout == printed
    jitspy(box, "hints", "-o", "/dev/null")
    mine = "jit_0123456789 = mine\n"
    names.write_text(mine)
    run = jitspy(box, "hints", "-o", names, check=False)
    assert names.read_text() == mine
    assert run.status == 1 and "--hints" in run.stderr
    with names.open("a") as appended:
        box.bare([JITSPY, "hints", "-o", "/dev/stdout"], stdout=appended)
    assert names.read_text() == mine + printed


def test_control_characters_and_bad_bytes_reach_no_output(box, forge):
    name = b"evil\x1b[2J\nline\xff\xc2\x9b"
    forge.calls([name], 2)
    forge.thread(name)
    forge.save("run \x1b[2J")
    for words in (
        ["report"],
        ["report", "--by", "thread"],
        ["report", "--json"],
        ["export", "--by", "thread"],
        ["flame", "-o", "-"],
        ["annotate", "evil"],
        ["hints"],
        ["inspect", forge.dump_path()],
        ["diff", forge.path, forge.path, "--markdown"],
    ):
        text = jitspy(box, *words).stdout
        assert "evil" in text and not re.search("[\x1b\x9b\ufffd]|\nline", text), words


def test_odd_names_stay_whole_in_json_folded_stacks_and_hint_files(box, forge):
    for i, name in enumerate(HOSTILE):
        forge.load(name, 0x1000 * (i + 1), code=b"\x48\xff\xc0" * (i + 1) + b"\xc3")
        forge.sample([0x1000 * (i + 1)])
    forge.save()
    assert set(own_samples(box)) == set(HOSTILE)
    folded = {name.replace(";", ":").replace(" 12", "_12") + " 1" for name in HOSTILE}
    assert set(jitspy(box, "export").stdout.splitlines()) == folded
    jitspy(box, "hints", "-o", "h")
    forge.dumps.clear()
    for i in range(len(HOSTILE)):
        forge.load(f"other{i}", 0x1000 * (i + 1), code=b"\x48\xff\xc0" * (i + 1) + b"\xc3")
    forge.save()
    assert set(own_samples(box, "--hints", "h")) == set(HOSTILE)


@pytest.mark.parametrize(
    "content",
    [
        b"jit_4f310831ff = mandelbrot\n",
        b"jit_4f310831ff = trace 12\n7000 10 trace 13\n",
        "\ufeff55 48 ?? = trap\r\n".encode("utf-16-le"),
        b"# names to come, part 1\n",
        b"print(1)\n",
        b'<?xml version="1.0"?><svg/>\n',
        gzip.compress(b"an archive"),
    ],
    ids=["fingerprint", "numbered", "utf16", "comment", "source", "drawing", "archive"],
)
def test_output_never_replaces_what_a_user_wrote(box, forge, content):
    forge.calls(["f"])
    forge.save()
    (box.dir / "mine").write_bytes(content)
    for words in (["flame", "-o"], ["export", "-o"], ["diff", forge.path, forge.path, "--flame"]):
        assert jitspy(box, *words, "mine", check=False).status == 1
        assert (box.dir / "mine").read_bytes() == content


def test_output_replaces_an_earlier_one_of_any_format(box, forge):
    for name in HOSTILE[:-1]:
        forge.calls([name])
    forge.save()
    for words in (
        ["export"],
        ["flame"],
        *(["export", "-f", kind] for kind in ("pprof", "firefox", "speedscope", "folded")),
    ):
        jitspy(box, *words, "-o", "out")
    assert (box.dir / "out").read_text() == jitspy(box, "export").stdout


def test_folded_stacks_can_be_cut_at_both_ends(box, forge):
    forge.thread("main thread")
    forge.calls(["start", "run", "parse", "lex"], 3)
    forge.calls(["start", "run", "run_all"], 2)
    forge.calls(["idle"], 1)
    forge.save()
    assert jitspy(box, "export", "--root", "run", "--max-depth", 2).stdout == "run;parse 3\nrun;run_all 2\n"
    assert jitspy(box, "export", "--by", "thread", "--max-depth", 1).stdout == (
        "main thread;idle 1\nmain thread;start 5\n"
    )
    (box.dir / "kept").write_text("kept")
    assert jitspy(box, "export", "--root", "absent", "-o", "kept", check=False).status == 1
    assert (box.dir / "kept").read_text() == "kept"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("-o cpu.pb.gz", "pprof"),
        ("-o cpu.pprof", "pprof"),
        ("-o ./cpu.pb", "pprof"),
        ("-o cpu.pb.txt", "folded"),
        ("-o pb", "folded"),
        ("-f folded -o cpu.pb.gz", "folded"),
        ("-f pprof -o cpu.txt", "pprof"),
    ],
)
def test_export_goes_by_the_suffix_unless_told_the_format(box, forge, words, expected):
    forge.calls(["f"])
    forge.save()
    jitspy(box, "export", *words.split())
    start = {"pprof": b"\x1f\x8b", "folded": b"f 1\n"}[expected]
    assert (box.dir / words.split()[-1]).read_bytes().startswith(start)


@pytest.mark.slow
def test_go_tool_pprof_reads_the_export(box, forge):
    need_program("go")
    forge.thread("worker")
    forge.calls(["main", "vector<int>::at(a;b)"], 30, weight=10 * MS)
    forge.calls(["main"], 10, weight=10 * MS)
    forge.save()
    jitspy(box, "export", "--format", "pprof", "-o", "cpu.pb.gz")
    top = box.bare(["go", "tool", "pprof", "-top", "cpu.pb.gz"]).stdout
    assert re.search(r"300ms +75\.00% .* 300ms +75\.00% +vector<int>::at\(a;b\)\n", top)
    assert re.search(r"100ms +25\.00% .* 400ms +100% +main\n", top)
    assert "worker" in box.bare(["go", "tool", "pprof", "-tags", "cpu.pb.gz"]).stdout


def test_annotate_puts_samples_on_instructions_and_names_callees(box, forge):
    forge.load("hot loop", 0x1000, code=bytes.fromhex("48ffc0 e8f80f0000 75f6 c3"))
    forge.load("helper", 0x2000)
    forge.sample([0x1000], 1)
    forge.sample([0x1008], 3)
    forge.save()
    text = jitspy(box, "annotate", "hot").stdout
    assert re.search(
        r"25\.00% +1 +1000 > inc +rax\n +1003 +call +0x2000 +; helper\n +75\.00% +3 +1008 +jne", text
    )
    assert "no samples in its own code" in jitspy(box, "annotate", "helper", check=False).stderr
    assert "no function" in jitspy(box, "annotate", "absent", check=False).stderr


def test_annotate_reads_an_arm_recording_on_any_host(box):
    forge = Forge(box.dir / "jitspy.data", AARCH64)
    forge.load("hot", 0x1000, code=struct.pack("<3I", 0x91000400, 0x940003FF, 0xD65F03C0))
    forge.load("helper", 0x2000)
    forge.sample([0x1000])
    forge.save()
    assert re.search(
        r"100\.00% .* add +x0, x0, #1\n.* bl +#?0x2000 +; helper\n.* ret",
        jitspy(box, "annotate", "hot").stdout,
    )


def test_annotate_says_when_the_code_was_kept_out(box, forge):
    forge.load("secret", 0x1000, code=bytes(16))
    forge.sample([0x1000])
    forge.save()
    run = jitspy(box, "annotate", "secret", check=False)
    assert run.status == 1 and "no code for secret" in run.stderr


def test_inspect_lists_a_dump_and_finds_its_faults(box, forge):
    forge.move(forge.load("first", 0x1000), 0x1000, 0x2000, time=2)
    forge.save()
    dump = forge.dump_path()
    text = jitspy(box, "inspect", dump).stdout
    assert re.search(r"load +1000 +16 +1  first\n.* move +2000", text) and text.endswith("\nvalid\n")
    forge.load("again", 0x3000, index=1)
    forge.move(77, 0, 0, time=3)
    forge.load("cut", 0x4000)
    forge.save()
    os.truncate(dump, dump.stat().st_size - 1)
    run = jitspy(box, "inspect", dump, check=False)
    assert run.status == 1 and "again" in run.stdout
    assert all(fault in run.stderr for fault in ["is repeated", "no load has", "truncated"])
    foreign = jitspy(box, "inspect", JITSPY, check=False)
    assert foreign.status == 1 and "not a jitdump" in foreign.stderr
