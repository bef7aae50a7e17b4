"""Toy JITs, whose truth is known: every way of getting code is captured, and perf shows the right names."""

import re
import signal
import subprocess
from collections import Counter
from functools import partial

import pytest

from harness import LIBRARY, Truth, program, read_dump, read_spans, record
from harness.formats import CODE_CLOSE, map_path
from harness.puppetry import start, tell
from harness.waiting import wait_until
from runtimes.score import paired

WAYS, LIVES = program("toys/ways"), program("toys/lives")
SIX_WAYS = ["rwx", "wx", "lasting_alias", "shared", "proc_mem", "heap"]
ALL_WAYS = [*SIX_WAYS, "passing_alias", "core_file", "through_syscall"]


def right_share(box, argv, env, inject=True):
    """The percentage of samples under a symbol that their function has to itself."""
    truth = Truth(box)
    recording = record(box, argv, env | truth.env)
    pairs = truth.pairs(recording.samples(inject))
    assert pairs.total() >= 50
    return 100 * paired(pairs) / pairs.total(), recording


@pytest.mark.parametrize("way", ALL_WAYS)
def test_each_function_is_dumped_once_with_its_bytes_and_bounds(box, watch, way):
    truth = Truth(box)
    run = box.run([WAYS, way, 8, 5], watch | truth.env)
    assert (run.stdout, run.stderr) == ("ran 8 functions\n", "")
    assert truth.missed(run) == []
    dump = run.dump()
    loads = [dump.at(ran.start) for ran in truth.read()]
    assert [(load.start, load.code) for load in loads] == [(ran.start, ran.code) for ran in truth.read()]
    assert len({load.name for load in loads}) == 8
    assert all(re.match(r"jit_[0-9a-f]{10}\b", load.name) for load in loads)


@pytest.mark.slow
@pytest.mark.parametrize("way", ALL_WAYS)
def test_perf_names_each_function_from_the_dump(box, watch, way):
    assert right_share(box, [WAYS, way, 4, 60], watch | {"JITSPY_OUTPUT": "jitdump"})[0] >= 99


@pytest.mark.slow
@pytest.mark.parametrize("way", ["rwx", "wx", "shared", "proc_mem", "heap"])
def test_perf_names_each_function_from_the_map(box, watch, way):
    assert right_share(box, [WAYS, way, 4, 30], watch | {"JITSPY_OUTPUT": "map"}, inject=False)[0] >= 99


@pytest.mark.slow
def test_reused_address_keeps_each_name_for_its_time(box, watch):
    assert right_share(box, [WAYS, "rewrite_wx", 20, 25], watch)[0] >= 99


def test_code_that_is_overwritten_at_each_flip_is_all_dumped_with_no_time_for_a_scan(box, watch):
    truth = Truth(box)
    assert truth.missed(box.run([WAYS, "rewrite_wx", 200, 0], watch | truth.env)) == []


def has_load(process, address):
    path = process.dir / f"jit-{process.pid}.dump"
    return path.exists() and any(load.start == address for load in read_dump(path).loads)


@pytest.mark.slow
def test_code_that_is_overwritten_with_no_flip_keeps_the_time_up_to_the_last_scan(box, watch):
    """A neighbour that reaches the dump shows that its page was scanned after the function ran."""
    truth = Truth(box)
    puppet = start(box, watch | truth.env)
    area = tell(puppet, "map rwx")
    for turn in (1, 2, 3):
        tell(puppet, f"put 0 {turn}; run 0 1; put {turn}00 1{turn}")
        wait_until(partial(has_load, puppet, area + 0x100 * turn))
    assert truth.missed(puppet.finish()) == []


@pytest.mark.slow
def test_thousands_of_flips_hide_nothing_and_repeat_little(box, watch):
    share, recording = right_share(box, [LIVES, "many_flips"], watch | {"JITSPY_OUTPUT": "jitdump"})
    assert share >= 99
    records = Counter(load.start for load in recording.run.dump(recording.pid).loads)
    assert len(records) == 50 and max(records.values()) <= 5


@pytest.mark.slow
def test_raw_system_calls_are_seen_when_started_now(box, watch):
    assert right_share(box, [WAYS, "raw", 4, 60], watch | {"JITSPY_START": "now"})[0] >= 99


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["deepbind run_and_unmap 1", "fork_and_diverge", "sibling_writes"])
def test_perf_names_the_code_of_plugins_children_and_siblings(box, watch, scenario):
    assert right_share(box, [LIVES, *scenario.split()], watch | {"JITSPY_OUTPUT": "jitdump"})[0] >= 99


def test_deepbind_plugin_that_is_quicker_than_its_rebinding_is_captured(box, watch):
    truth = Truth(box)
    assert truth.missed(box.run([LIVES, "deepbind", "run_and_keep", 0], watch | truth.env)) == []


@pytest.mark.parametrize(
    ("scenario", "closed"),
    [
        ("plain_exit", True),
        ("compile_in_exit_handler", True),
        ("underscore_exit", None),
        ("exit_quickly", None),
        ("exec_itself", True),
        ("failed_exec", True),
    ],
)
def test_ending_loses_nothing(box, watch, scenario, closed):
    truth = Truth(box)
    run = box.run([LIVES, scenario], watch | truth.env, check=False)
    assert (run.status, run.stderr) == (7, "")
    assert truth.missed(run) == []
    dump = run.dump()
    assert not dump.tail and CODE_CLOSE not in [record.kind for record in dump.records[:-1]]
    assert len({load.code_index for load in dump.loads}) == len(dump.loads)
    assert dump.closed or not closed


@pytest.mark.parametrize(
    ("idle", "through_proc"), [(0, 0), *(pytest.param(1500, way, marks=pytest.mark.slow) for way in (0, 1))]
)
def test_code_reaches_the_disk_unasked_and_survives_sigkill(box, watch, idle, through_proc):
    truth = Truth(box)
    process = box.start([LIVES, "await_kill", idle, through_proc], watch | truth.env)
    assert [process.stdout.readline() for _ in range(2)] == ["started\n", "written\n"]
    wait_until(lambda: has_load(process, truth.read()[-1].start))
    wait_until(lambda: map_path(process.pid).exists() and len(read_spans(map_path(process.pid))) == 2)
    process.send_signal(signal.SIGKILL)
    run = process.finish(check=False)
    assert truth.missed(run) == [] and not run.dump().closed


def test_process_without_a_jit_gets_no_thread_and_no_file(box, watch):
    run = box.run([LIVES, "no_jit"], watch | {"JITSPY_DIR": None})
    assert (run.stdout, run.stderr) == ("1 threads\n" * 2, "")
    assert list(box.dir.rglob("*")) == [run.dir] and not map_path(run.pid).exists()


def test_process_with_a_jit_gets_one_thread_and_private_files(box, watch):
    run = box.run([LIVES, "with_jit"], watch | {"JITSPY_DIR": None}, umask=0)
    assert run.stdout == "2 threads\n"
    (dump,) = box.dir.glob(f".debug/jit/jitspy.*/jit-{run.pid}.dump")
    assert dump.stat().st_mode & 0o777 == map_path(run.pid).stat().st_mode & 0o777 == 0o600


def output_of(*argv):
    return subprocess.check_output(argv, text=True)


def exports(path):
    listing = output_of("readelf", "-W", "--dyn-syms", path)
    return set(re.findall(r"(?:GLOBAL|WEAK) +(?:DEFAULT|PROTECTED) +\d+ (\w+)", listing))


def test_library_needs_only_libc():
    assert re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "-d", LIBRARY)) == ["libc.so.6"]


def test_library_exports_only_what_it_interposes():
    paths = [output_of("cc", f"-print-file-name={name}").strip() for name in ("libc.so.6", "libgcc_s.so.1")]
    ours = exports(LIBRARY)
    assert {"mmap", "mprotect"} <= ours and ours.difference(*map(exports, paths)) == set()
