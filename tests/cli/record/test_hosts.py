"""Under `jitspy record` a host carries no engine of its own, and its code is captured all the same."""

import os
import shutil
import signal
import sys

import pytest

from harness import JITSPY, LIBRARY, Truth, need, need_program, program
from harness.hosts import as_bare, recorded
from harness.paths import staged
from harness.recorder import Recorded, jitspy_record, record_argv
from harness.waiting import wait_until

LIVES, WAYS = program("toys/lives"), program("toys/ways")
TOY = [WAYS, "rwx", 2, 100]
NOBODY = ["setpriv", "--reuid", 65534, "--regid", 65534, "--clear-groups"]


def generated_share(recording):
    samples = recording.samples()
    assert samples.total() >= 20
    return 100 * sum(count for name, count in samples.items() if name.startswith("jit_")) / samples.total()


def test_host_has_no_thread_descriptor_or_file_of_ours(box, sampler):
    need_program("luajit")
    script = "for i = 1, 1e6 do end os.execute('cd /proc/$PPID; ls task | wc -l; ls fd; grep -c dump maps')"
    run = as_bare(box, ["luajit", "-e", script], {}, sampler=sampler)
    assert run.stdout.split() == ["1", "0", "1", "2", "0"] and len(run.dumped_pids) == 1


def test_call_that_passes_no_hook_finds_one_thread(box):
    script = "import ctypes; print(ctypes.CDLL('libc.so.6').unshare(0x10000000))"
    as_bare(box, [sys.executable, "-c", script], {}, sampler="builtin")


ESCAPES = {
    "user": NOBODY,
    "pid_namespace": ["unshare", "-pf", "--mount-proc"],
    "network_namespace": ["unshare", "-n"],
    "time_namespace": ["unshare", "-Tf", "--monotonic", 1000],
    "private_tmp": ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none "$JITSPY_DIR" && exec "$@"', "-"],
}


@pytest.mark.slow
@pytest.mark.parametrize("escape", ESCAPES)
def test_child_keeps_its_names_wherever_it_goes(box, sampler, escape):
    need(
        os.geteuid() == 0
        and not box.bare([*ESCAPES[escape], "env"], {"JITSPY_DIR": "/mnt"}, check=False).status,
        "root",
    )
    toy = [staged(str(word)) for word in TOY]
    recording = jitspy_record(
        box, [*ESCAPES[escape], *toy], {"JITSPY_LIBRARY": staged(str(LIBRARY))}, sampler=sampler
    )
    assert generated_share(recording) >= 90


def unreadable(box, path):
    """A program that its user may run and not read, nor therefore read its memory from outside."""
    need(os.geteuid() == 0, "root")
    copy = shutil.copy(path, box.dir)
    os.chmod(copy, 0o711)
    return copy


@pytest.mark.slow
def test_worker_takes_over_where_the_recorder_may_not_read_the_host(box):
    sampler = "builtin"  # the kernel lets perf see nothing of such a program
    assert (
        jitspy_record(box, [unreadable(box, LIVES), "with_jit"], sampler=sampler, user=True).run.stdout
        == "2 threads\n"
    )
    truth = Truth(box)
    run = recorded(box, [unreadable(box, WAYS), *TOY[1:]], truth.env, sampler, user=True)
    assert truth.missed(run) == []
    assert generated_share(Recorded(box, run, run.dir.parent)) >= 90


@pytest.mark.slow
def test_worker_takes_over_under_a_filter_that_the_recorder_lacks(box, sampler):
    confined = [program("tools/confine"), "", "socket,memfd_create"]
    assert generated_share(jitspy_record(box, [*confined, *TOY], sampler=sampler)) >= 90


@pytest.mark.parametrize(
    "way", ["wx", "lasting_alias", "passing_alias", "shared", "proc_mem", "heap", "core_file", "raw"]
)
def test_each_way_of_getting_code_is_captured(box, way):
    truth = Truth(box)
    assert truth.missed(recorded(box, [WAYS, way, 4, 15], truth.env, "builtin")) == []


@pytest.mark.parametrize(
    "scenario",
    [
        "plain_exit",
        "compile_in_exit_handler",
        "underscore_exit",
        "exit_quickly",
        "exec_itself",
        "failed_exec",
    ],
)
def test_ending_loses_nothing(box, scenario):
    truth = Truth(box)
    run = recorded(box, [LIVES, scenario], truth.env, "builtin", check=False)
    assert run.status == 7 and truth.missed(run) == []


def test_killed_host_loses_no_code_that_a_hook_has_seen(box):
    need_program("luajit")
    script = "for i = 1, 1e4 do end local ffi = require 'ffi' ffi.cdef 'int raise(int);' ffi.C.raise(9)"
    run = recorded(box, ["luajit", "-e", script], {}, "builtin", check=False)
    assert run.status == -signal.SIGKILL and run.dump(*run.dumped_pids).loads


@pytest.mark.slow
def test_fork_child_keeps_its_parents_names_and_writes_only_its_own(box, sampler):
    truth = Truth(box)
    run = recorded(box, [LIVES, "fork_and_diverge"], truth.env, sampler)
    assert truth.unrecorded(run) == [] and generated_share(Recorded(box, run, run.dir.parent)) >= 90
    codes = [load.code for pid in run.dumped_pids for load in run.dump(pid).loads]
    assert len(run.dumped_pids) > 1 and len(codes) == len(set(codes))


def start_shell(box, flags=()):
    """Runs each line that it gets."""
    process = box.start(record_argv(box.dir / "recording", ["sh"], "builtin", flags), preload=None)
    process.stdin.write("echo started\n")
    process.stdin.flush()
    assert process.stdout.readline() == "started\n"
    return process


def test_finished_recording_stays_as_it_is(box):
    process = start_shell(box, ["--duration", "10ms"])
    assert "samples" in process.stderr.readline()
    before = {path: path.stat().st_size for path in box.dir.glob("recording/**/*")}
    assert process.finish(f"{WAYS} rwx 2 1\n").stdout == "ran 2 functions\n"
    assert {path: path.stat().st_size for path in box.dir.glob("recording/**/*")} == before


def test_child_that_outlives_a_killed_recorder_runs_on_and_recreates_nothing(box):
    process = start_shell(box)
    process.kill()
    wait_until(lambda: process.poll() is not None)
    shutil.rmtree(box.dir / "recording")
    run = process.finish(f"{WAYS} rwx 2 1\n", check=False)
    assert (run.stdout, run.stderr) == ("ran 2 functions\n", "") and not (box.dir / "recording").exists()


def test_missing_hint_file_is_told_once(box):
    command = ["sh", "-c", f"{WAYS} rwx 1 1; {WAYS} rwx 1 1"]
    assert jitspy_record(box, command, flags=["--hints", "absent"]).run.stderr.count("absent") == 1


def test_child_with_another_c_library_runs_as_it_does_bare(box, sampler):
    need_program("musl-gcc")
    source = '#include <unistd.h>\nint main(void) { return fork() && write(1, "ran", 3) != 3; }'
    box.bare(["musl-gcc", "-xc", "-", "-o", "of_musl"], stdin=source)
    assert as_bare(box, ["sh", "-c", "./of_musl; echo $?"], {}, sampler=sampler).stdout == "ran0\n"


def test_child_that_cannot_open_the_library_runs_as_it_does_bare(box):
    need(os.geteuid() == 0, "root")
    (box.dir / "closed").mkdir(0o700)
    library = {"JITSPY_LIBRARY": shutil.copy(LIBRARY, box.dir / "closed")}
    assert as_bare(box, [*NOBODY, "sh", "-c", "echo hi | cat"], library, sampler="builtin").stderr == ""


def test_process_with_a_folder_of_its_own_is_not_the_recorders(box):
    box.bare([JITSPY, "record", "--", "env", f"JITSPY_DIR={box.dir}/own", *TOY[:3], 1])
    assert len(list(box.dir.glob("own/jit-*.dump"))) == 1 and not list(box.dir.glob("jitspy.data/jit/*.dump"))


@pytest.mark.slow
def test_chromium_starts(box):
    need_program("chromium")
    (box.dir / "page.html").write_text('<body><script>document.body.textContent = "R" + 6 * 7</script>')
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync user-data-dir=profile dump-dom"
    flags += " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"file://{box.dir}/page.html"]
    assert "R42" in jitspy_record(box, command).run.stdout
