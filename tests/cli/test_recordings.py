"""Real recordings: what travels with them, and what happens to what was there before."""

import itertools
import shutil
import stat

import pytest

from harness.commands import jitspy, own_samples, rows
from harness.formats import map_path
from harness.needs import need, need_program
from harness.paths import JITSPY, program
from harness.recorder import jitspy_record


def copy_of_native(box):
    return shutil.copy(program("cli/native"), box.dir / "app")


def test_recording_opens_elsewhere_without_the_program(box):
    recorded = jitspy_record(box, [copy_of_native(box)])
    (box.dir / "app").unlink()
    recorded.path.rename(box.dir / "jitspy.data")
    assert rows(box)[0]["name"] == "shop::spin<double>"
    assert "; clock@plt" in jitspy(box, "annotate", "spin").stdout


def test_stripped_program_is_still_cut_into_functions(box):
    need_program("strip")
    box.bare(["strip", copy_of_native(box)])
    recorded = jitspy_record(box, ["./app"])
    assert recorded.hottest().startswith("app+0x") and "debug symbols" in recorded.run.stderr


def test_separate_debug_file_gives_the_names(box):
    need_program("objcopy")
    box.bare(["objcopy", "--only-keep-debug", copy_of_native(box), "app.debug"])
    box.bare(["objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app"])
    assert jitspy_record(box, ["./app"]).hottest() == "shop::spin<double>"


def test_program_replaced_during_the_run_keeps_its_own_names(box):
    copy_of_native(box)
    recorded = jitspy_record(box, ["sh", "-c", f"./app && cp {program('toys/ways')} app"])
    assert recorded.hottest() == "shop::spin<double>"


def test_perf_map_of_a_process_without_the_library_travels_along(box):
    recorded = jitspy_record(box, ["env", "-u", "LD_PRELOAD", program("cli/native"), "map"], sampler="perf")
    map_path(int(recorded.run.stdout)).unlink()
    assert recorded.hottest() == "from the map"


def test_unfinished_recording_is_named_from_this_machine(box):
    recorded = jitspy_record(box, [program("cli/native")])
    (recorded.path / "symbols").unlink()
    run = jitspy(box, "report", "-i", recorded.path)
    assert "unfinished" in run.stderr and "shop::spin<double>" in run.stdout


def test_earlier_recording_is_kept_and_other_files_are_left_alone(box):
    for word in ("first", "second", "third"):
        jitspy(box, "record", "--", "true", word)
    jitspy(box, "record", "--", "./absent", check=False)
    assert jitspy(box, "report").stdout.startswith("true third\n")
    assert jitspy(box, "report", "-i", "jitspy.data.old").stdout.startswith("true second\n")
    (box.dir / "mine").mkdir()
    (box.dir / "mine/manifest").write_text("precious")
    run = jitspy(box, "record", "-o", "mine", "--", "true", check=False)
    assert run.status and "not a recording" in run.stderr
    assert (box.dir / "mine/manifest").read_text() == "precious"


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_users_files_stay_where_they_are_in_a_recording(box):
    for _ in range(2):
        jitspy(box, "record", "--", "true")
    mine = [box.dir / f"jitspy.data{end}" for end in ("/notes", "/jit/notes", ".old/notes", ".old/jit/notes")]
    for path in mine:
        path.write_text(str(path))
    for command in ("true", "./absent", "true"):
        jitspy(box, "record", "--", command, check=False)
    assert [path.read_text() for path in mine] == list(map(str, mine))
    assert names_in(box.dir / "jitspy.data") == ["events", "jit", "manifest", "notes", "symbols"]


def test_earlier_recording_goes_around_a_users_old(box):
    (box.dir / "jitspy.data.old").write_text("mine")
    for word in ("first", "second", "third"):
        jitspy(box, "record", "--", "true", word)
    assert (box.dir / "jitspy.data.old").read_text() == "mine"
    assert jitspy(box, "report", "-i", "jitspy.data.old.2").stdout.startswith("true second\n")


def test_killed_recorder_strands_nothing(box):
    jitspy(box, "record", "--", "true", "first")
    jitspy(box, "record", "--", "sh", "-c", "kill -KILL $PPID", check=False)
    jitspy(box, "record", "--", "true", "third")
    assert sorted(path.name for path in box.dir.glob("jitspy.data*")) == ["jitspy.data", "jitspy.data.old"]
    assert names_in(box.dir / "jitspy.data") == ["events", "jit", "manifest", "symbols"]
    assert jitspy(box, "report", "-i", "jitspy.data.old").stdout.startswith("sh -c")


@pytest.mark.parametrize("call", ["rename", "unlink", "mkdir"])
def test_recorder_killed_at_each_step_of_the_rotation_splits_no_recording(box, call):
    need_program("strace")
    for word in ("first", "second"):
        jitspy(box, "record", "--", "true", word)
    for step in itertools.count(1):
        killer = ["strace", "-o", "/dev/null", "-e", f"inject=/^{call}:signal=KILL:when={step}"]
        if box.bare([*killer, JITSPY, "record", "--", "true"], check=False).status == 0:
            break
        jitspy(box, "record", "--", "true", "next")
        assert {path.name for path in box.dir.glob("jitspy.data*")} == {"jitspy.data", "jitspy.data.old"}
        assert jitspy(box, "report", "-i", "jitspy.data.old").stdout.startswith("true")
    assert step > 1


def test_recording_in_progress_is_not_taken_over(box):
    run = jitspy(box, "record", "--", JITSPY, "record", "--", "true", check=False)
    assert run.status == 125 and "another 'jitspy record' is writing" in run.stderr


def test_files_are_private_in_a_folder_that_is_not(box):
    (box.dir / "open").mkdir(0o755)
    box.bare(["sh", "-c", 'umask 0; exec "$0" record -o open -- true', JITSPY])
    assert {stat.S_IMODE(path.stat().st_mode) & 0o77 for path in (box.dir / "open").rglob("*")} == {0}


def test_full_disk_is_told_as_that_also_later(box):
    unshare = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    (box.dir / "small").mkdir()
    mount = "mount -t tmpfs -o size=4k none small"  # room for the manifest
    need(box.bare([*unshare, mount], check=False).status == 0, "a tmpfs in a user namespace")
    script = f'{mount}; "$0" record -o small/r -- true; echo $?; "$0" report -i small/r >/dev/null'
    run = box.bare([*unshare, script, JITSPY])
    assert run.stdout == "125\n" and "too little CPU time" not in run.stderr
    assert run.stderr.count("lacks its end, which could not be written: No space left on device") == 2


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["erlang"], indirect=True)
def test_hints_from_a_named_run_name_a_run_with_none(box, runtime):
    """Erlang's own ranges start at a header, and the scanner's at the entry."""
    named = jitspy_record(box, runtime.argv(), runtime.environment(box))
    jitspy(box, "hints", "-i", named.path, "-o", "h")
    bare = jitspy_record(box, runtime.argv(), {**runtime.environment(box), "JITSPY_NAMES": "scan"})
    assert not any("fib" in name for name in own_samples(box, "-i", bare.path))
    assert any("fib" in name for name in own_samples(box, "-i", bare.path, "--hints", "h"))
