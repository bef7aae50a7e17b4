"""Staying with perf: jitspy inject, perf record -p and perf top."""

import os
import re
import shutil
import time

import pytest

from harness import JITSPY, need, need_perf, record
from harness.forge import Forge
from harness.paths import program
from harness.perf import PERF
from harness.recorder import in_pid_namespace, work
from runtimes.table import HOME

pytestmark = pytest.mark.slow


def inject(box, data, *flags, **options):
    return box.bare([JITSPY, "inject", "-i", data, "-o", "out.data", *flags], **options)


def listing(box, data):
    """Each sample's frames. The two ways keep the code in different folders."""
    text = box.bare([*PERF, "script", "-f", "-i", data, "-F", "pid,time,ip,sym,symoff,dso"]).stdout
    return re.sub(r"\(\S*/jitted-", "(jitted-", text)


@pytest.mark.parametrize(
    ("argv", "perf"),
    [
        (["many_functions", 500], []),
        (["through_generated"], ["-g"]),
        (["through_generated"], ["--call-graph", "dwarf"]),
    ],
)
def test_report_is_that_of_perf_inject(box, argv, perf):
    recording = record(box, work(*argv), perf=perf, hertz=500)
    inject(box, recording.data)
    assert listing(box, "out.data") == listing(box, recording.injected)


@pytest.mark.parametrize("runtime", ["luajit", "php"], indirect=True)
def test_report_is_that_of_perf_inject_on_a_runtime(box, runtime):
    recording = record(box, runtime.argv(), runtime.environment(box), hertz=500)
    inject(box, recording.data)
    assert "jitted-" in listing(box, "out.data")
    assert listing(box, "out.data") == listing(box, recording.injected)


def test_only_sampled_functions_become_files_also_the_second_time(box):
    recording = record(box, work("many_functions", 2000))
    for _ in range(2):
        kept, made = map(int, re.search(r"(\d+) of (\d+) func", inject(box, recording.data).stderr).groups())
        assert 0 < kept <= 60 < 1000 < made
        assert len(list(box.dir.glob("out.data.jit/*/jitted-*.so"))) == kept


def test_users_files_beside_the_output_stay(box):
    recording = record(box, work("through_generated"))
    inject(box, recording.data)
    notes = [box.dir / "out.data.jit/notes", box.dir / "out.data.old"]
    notes[0].write_text("mine")
    inject(box, recording.data)
    notes[1].write_text("mine")
    assert "did not write" in inject(box, recording.data, check=False).stderr
    assert [path.read_text() for path in notes] == ["mine", "mine"]


def test_equal_code_under_another_name_is_not_taken_from_perfs_cache(box):
    """Only a perf that links libcrypto, as conda-forge's does, makes build ids from the code."""
    perf = HOME / "linux-perf/bin/perf"
    need(perf.exists(), "conda-forge's perf")
    need_perf()
    env = {"PATH": f"{perf.parent}:{os.environ['PATH']}", "HOME": box.dir}
    for name in ("first_name", "second_name"):
        (box.dir / "hints").write_text(f"20000000 c {name}\n")
        recording = record(box, [program("cli/inject/fixed_code")], {"JITSPY_HINTS": "hints"})
        inject(box, recording.data, env=env)
        shown = box.bare([perf, "script", "-i", "out.data", "-F", "ip,sym"], env).stdout
        assert set(re.findall(r"(?:first|second)_name", shown)) == {name}
    assert len(list(box.dir.glob(".debug/**/jitted-*.so"))) == 2


def test_missing_clock_is_explained(box):
    need_perf()
    box.run(
        work("through_generated"), under=[*PERF, "record", "-qNB", "-e", "cpu-clock:u", "-o", "perf.data"]
    )
    run = inject(box, "perf.data", check=False)
    assert run.status == 1
    assert "without -k mono" in run.stderr


def test_moved_dump_is_explained_and_can_be_pointed_to(box):
    recording = record(box, work("many_functions", 20))
    recording.run.dir.rename(box.dir / "elsewhere")
    run = inject(box, recording.data, check=False)
    assert run.status == 1
    assert "deleted or moved" in run.stderr
    inject(box, recording.data, "--dumps", "elsewhere")
    assert "jit_" in listing(box, "out.data")


def test_one_deleted_dump_costs_only_its_own_names(box):
    recording = record(box, ["sh", "-c", '"$@"; "$@"', "sh", *work("many_functions", 20)])
    lost, kept = recording.run.dumped_pids
    (recording.run.dir / f"jit-{lost}.dump").unlink()
    assert f"process {lost} stays unnamed" in inject(box, recording.data).stderr
    assert re.search(rf"jit_.*jitted-{kept}-", listing(box, "out.data"))


def test_another_users_files_are_explained(box):
    need(os.geteuid() == 0, "root, to act as two users")
    recording = record(box, work("through_generated"))
    assert "private to the user who ran perf" in inject(box, recording.data, user=True, check=False).stderr
    recording.data.chmod(0o644)
    assert "run this as that user" in inject(box, recording.data, user=True, check=False).stderr


def test_process_in_a_pid_namespace_is_named(box):
    argv = [*in_pid_namespace(box), *work("many_functions", 20)]
    recording = record(box, argv, {"JITSPY_OUTPUT": "jitdump"})
    inject(box, recording.data)
    assert "jit_" in listing(box, "out.data")


def test_truncated_recording_gives_its_whole_records(box):
    recording = record(box, work("many_functions", 20))
    header = recording.data.read_bytes()[40:56]
    start, size = (int.from_bytes(field, "little") for field in (header[:8], header[8:]))
    os.truncate(recording.data, start + size - 1001)
    assert "truncated" in inject(box, recording.data).stderr
    assert "jit_" in listing(box, "out.data")


def test_foreign_input_and_an_output_over_the_input_are_refused(box):
    assert "not a file that perf record wrote" in inject(box, JITSPY, check=False).stderr
    shutil.copy(JITSPY, box.dir / "out.data")
    assert inject(box, "./out.data", check=False).status == 2
    assert (box.dir / "out.data").read_bytes() == JITSPY.read_bytes()


@pytest.mark.parametrize("name", ["out.data.old", "out.data.jit/perf.data"])
def test_input_that_goes_with_an_earlier_output_is_refused(box, name):
    data = box.dir / name
    data.parent.mkdir(exist_ok=True)
    data.write_text("input")
    (box.dir / "out.data").write_text("earlier")
    run = inject(box, name, check=False)
    assert run.status == 2 and "and with it the input" in run.stderr


def test_recording_of_our_own_needs_no_inject(box):
    run = inject(box, Forge(box.dir / "jitspy.data").save(), check=False)
    [said] = run.stderr.splitlines()
    assert run.status == 1 and "needs no inject" in said
    assert not list(box.dir.glob("out.data*"))


@pytest.fixture
def server(box):
    need_perf()
    process = box.start(work("serve"))
    assert process.stdout.readline() == "ready\n"
    return process


def test_perf_attached_to_a_running_process_shows_our_names(box, server):
    attach = ["record", "-qNB", "-k", "mono", "-e", "cpu-clock:u", "-o", "perf.data", "-p", server.pid]
    box.bare([*PERF, *attach, "--", "sleep", 1])
    box.bare([*PERF, "inject", "--jit", "-i", "perf.data", "-o", "plain.data"])
    inject(box, "perf.data")
    for data in ("perf.data", "plain.data", "out.data"):
        lines = listing(box, data).splitlines()
        assert sum("jit_" in line for line in lines) > len(lines) / 2, data


def test_perf_top_shows_our_names(box, server):
    argv = [*PERF, "top", "--stdio", "-d", 1, "-e", "cpu-clock:u", "-p", server.pid]
    screen = box.dir / "screen"
    with screen.open("w") as out:
        top = box.start(argv, {"LINES": 40, "COLUMNS": 160}, preload=None, stdout=out)
    deadline = time.monotonic() + 60
    while "jit_" not in screen.read_text() and top.poll() is None and time.monotonic() < deadline:
        time.sleep(0.1)
    assert "jit_" in screen.read_text()
