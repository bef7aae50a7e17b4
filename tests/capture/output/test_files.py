"""Where the dump and the map go, whose they are, and what happens when they cannot be written."""

import os
import resource
import stat
import time
from pathlib import Path

import pytest

from harness import need, read_dump, read_spans
from harness.formats import HEADER, MAGIC, map_path
from harness.needs import NOBODY
from harness.puppetry import are_disjoint, play, start, tell
from harness.waiting import wait_until

ONE = "map rwx; put 0 1; run 0 1"
MANY = "map rwx;" + "".join(f"put {slot * 256:x} {slot + 1:x};" for slot in range(600)) + "run 0 1"
MAP = "/tmp/perf-%p.map"


def dump_path(process):
    return process.dir / f"jit-{process.pid}.dump"


PATHS = pytest.mark.parametrize("path_of", [dump_path, lambda p: map_path(p.pid)], ids=["dump", "map"])


def test_files_are_private_and_agree(box):
    run = play(box, ONE)
    (load,) = run.dump().loads
    assert run.map() == [(load.start, load.size, load.name)]
    assert run.dump().closed
    assert [stat.S_IMODE(path.stat().st_mode) for path in (dump_path(run), map_path(run.pid))] == [0o600] * 2


@pytest.mark.parametrize(("choice", "files"), [("jitdump", [True, False]), ("map", [False, True])])
def test_output_setting_leaves_one_file_out(box, choice, files):
    run = play(box, ONE, {"JITSPY_OUTPUT": choice})
    assert [dump_path(run).exists(), map_path(run.pid).exists()] == files


@pytest.mark.parametrize(
    ("env", "pattern"),
    [
        ({"JITSPY_DIR": "a/b/c/"}, "a/b/c"),
        ({"JITSPY_DIR": None}, ".debug/jit/jitspy.*"),
        ({"JITSPY_DIR": None, "JITDUMPDIR": "elsewhere"}, "elsewhere/.debug/jit/jitspy.*"),
    ],
)
def test_folder_is_made(box, env, pattern):
    run = play(box, ONE, env)
    assert len(list(box.dir.glob(f"{pattern}/jit-{run.pid}.dump"))) == 1
    assert not run.warnings


def test_folder_that_cannot_be_made_gives_one_warning_and_the_map_goes_on(box):
    (box.dir / "file").touch()
    run = play(box, ONE, {"JITSPY_DIR": box.dir / "file/below"})
    assert run.warnings == [f"jitspy: cannot write {box.dir}/file/below: Not a directory"]
    assert len(run.map()) == 1


def test_zeros_hide_the_code_and_its_strings(box):
    # lea rdi, [rip + 0x39]; ret; and the string that it points to
    code = "map rwx; bytes 40 " + b"top secret words\0".hex(" ") + "; put 100 1; bytes 0 48 8d 3d 39 0 0 0 c3"
    assert "secret" in map_path(play(box, code).pid).read_text()
    run = play(box, code, {"JITSPY_CODE": "zeros"})
    assert run.dump().loads
    assert all(load.code == bytes(load.size) for load in run.dump().loads)
    assert b"secret" not in dump_path(run).read_bytes() + map_path(run.pid).read_bytes()


@PATHS
def test_stale_file_is_replaced(box, path_of):
    process = start(box)
    path_of(process).write_text("1000 10 stale\n")
    os.utime(path_of(process), (time.time() - 60,) * 2)
    run = process.finish(ONE.replace("; ", "\n") + "\n")
    assert b"stale" not in path_of(run).read_bytes()
    assert len(run.dump().loads) == len(run.map()) == 1
    assert not run.warnings


def other_users_file(path, victim):
    need(os.geteuid() == 0, "root, to make another user's file")
    path.write_text(victim.read_text())
    os.chown(path, NOBODY, NOBODY)


@PATHS
@pytest.mark.parametrize(
    ("plant", "cause"),
    [
        (Path.symlink_to, "it is a symbolic link"),
        (Path.hardlink_to, "it has another hard link"),
        (lambda path, _: os.mkfifo(path), "it is not a regular file"),
        (other_users_file, "it belongs to another user"),
    ],
    ids=["symlink", "hard-link", "fifo", "other-user"],
)
def test_what_is_not_our_plain_file_is_left_alone_with_one_warning(box, path_of, plant, cause):
    victim = box.dir / "victim"
    victim.write_text("precious\n")
    os.utime(victim, (0, 0))
    process = start(box)
    plant(path_of(process), victim)
    tell(process, ONE)
    run = process.finish()
    assert run.warnings == [f"jitspy: cannot write {path_of(run)}: {cause}"]
    assert path_of(run).is_fifo() or path_of(run).read_text() == "precious\n"


def test_file_size_limit_gives_one_warning_and_whole_records(box):
    run = play(box, MANY, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    (warning,) = run.warnings
    assert "RLIMIT_FSIZE" in warning
    assert not run.dump().tail
    assert map_path(run.pid).read_text()[-1:] in ("", "\n")


def test_full_disk_gives_one_warning_and_whole_records(box):
    (box.dir / "small").mkdir()
    mount = 'mount -t tmpfs -o size=16k none small && { "$@"; cp small/* .; }'
    under = ["unshare", "-rm", "sh", "-c", mount, "sh"]
    need(not box.bare(["touch", "small/x"], under=under, check=False).status, "a mount namespace")
    run = play(box, MANY, {"JITSPY_DIR": "small"}, under=under)
    (warning,) = run.warnings
    assert warning.endswith("No space left on device")
    (path,) = box.dir.glob("jit-*.dump")
    assert not read_dump(path).tail


def test_cap_holds_for_both_files_with_one_warning(box):
    run = play(box, MANY, {"JITSPY_MAX_OUTPUT": "8192"})
    (warning,) = run.warnings
    assert "JITSPY_MAX_OUTPUT" in warning
    assert all(7000 < path.stat().st_size <= 8192 for path in (dump_path(run), map_path(run.pid)))
    assert run.dump().closed


def test_exec_appends_to_both_files(box):
    run = play(box, f"{ONE}; exec; map rwx; put 1000 2; run 1000 1")
    loads = run.dump().loads
    assert len({load.code_index for load in loads}) == len(loads) == 2
    assert sorted(run.map()) == sorted((load.start, load.size, load.name) for load in loads)
    assert not run.warnings


def test_map_has_the_last_occupant_in_the_same_inode_while_the_host_runs(box):
    process = start(box)
    base = tell(process, ONE)
    wait_until(lambda: map_path(process.pid).exists() and read_spans(map_path(process.pid)))
    inode, (first,) = map_path(process.pid).stat().st_ino, read_spans(map_path(process.pid))
    tell(process, "put 0 2; run 0 1")
    wait_until(lambda: first not in read_spans(map_path(process.pid)))
    tell(process, "unmap")
    run = process.finish()
    assert map_path(run.pid).stat().st_ino == inode
    assert are_disjoint(run.map())
    assert [span.name for span in run.map() if span.holds(base)] == [run.dump().loads[-1].name]


def with_lines_in_our_map(box):
    process = start(box, {"JITSPY_NAMES": "scan"})
    base = tell(process, "map rwx; put 0 1; put 1000 2; run 0 1")
    wait_until(lambda: map_path(process.pid).exists() and len(read_spans(map_path(process.pid))) == 2)
    return process, base


@pytest.mark.parametrize("mode", ["w", "a", "wx"])
@pytest.mark.parametrize("ending", ["close", "flush", "close; unmap"])
def test_hosts_map_stays_its_own_and_its_gaps_are_filled_at_exit(box, mode, ending):
    process, base = with_lines_in_our_map(box)
    tell(process, f"open {MAP} {mode}; name 0 own; {ending}")
    assert [span.name for span in read_spans(map_path(process.pid))] == ["own"]
    own, gap = process.finish().map()
    assert (own.name, gap.start, gap.name[:4]) == ("own", base + 0x1000, "jit_")


def test_map_that_the_host_opened_before_any_code_is_not_damaged(box):
    run = play(box, f"open {MAP} w; print 1000 10 early; flush; {ONE}; print 2000 10 late; close")
    assert [span.name[:4] for span in run.map()] == ["earl", "late", "jit_"]


def test_lines_that_exit_has_yet_to_flush_keep_us_out_of_the_hosts_map(box):
    run = play(box, f"{ONE}; put 1000 2; open {MAP} w; print 1000 10 first; flush; name 0 buffered")
    assert [line.split()[2] for line in map_path(run.pid).read_text().splitlines()] == ["first", "buffered"]


@pytest.mark.parametrize("mode", ["w", "a"])
def test_write_that_passes_no_hook_makes_the_map_the_hosts(box, mode):
    process, _ = with_lines_in_our_map(box)
    with map_path(process.pid).open(mode) as file:
        file.write("1000 10 half a li")
    before = map_path(process.pid).read_bytes()
    tell(process, "put 0 3; put 2000 4; run 0 1")
    assert map_path(process.finish().pid).read_bytes() == before


@pytest.mark.parametrize("when", ["before", "after", "unhooked"])
def test_hosts_dump_keeps_the_path_and_ours_loses_nothing(box, when):
    process = start(box, {"JITSPY_NAMES": "scan"})
    header = HEADER.pack(MAGIC, 1, HEADER.size, 0, 0, process.pid, 0, 0)
    if when != "before":
        tell(process, ONE)
        wait_until(lambda: dump_path(process).exists() and dump_path(process).stat().st_size > len(header))
    if when != "unhooked":
        tell(process, f"open {dump_path(process)} wx; close")
    dump_path(process).write_bytes(header)
    tell(process, f"{ONE if when == 'before' else ''}; put 1000 2; run 1000 1")
    run = process.finish()
    (ours,) = run.dir.glob(f"jitspy.*/jit-{run.pid}.dump")
    assert dump_path(run).read_bytes() == header
    assert len(read_dump(ours).loads) == 2
    assert not run.warnings


def test_header_says_when_stamps_count_cycles(box):
    plain, counted = (play(box, ONE, {"JITDUMP_USE_ARCH_TIMESTAMP": value}).dump() for value in (None, 1))
    assert (plain.flags, counted.flags) == (0, 1)
    assert counted.loads[0].stamp < counted.records[-1].stamp
