"""jitspy record as a wrapper: what it passes on, what it refuses, and what it leaves behind."""

import os
import pty
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from harness import JITSPY, LIBRARY, need, need_program, program
from harness.recorder import CONTAINER, Recorded, in_pid_namespace, jitspy_record, record_argv, work

both = pytest.mark.parametrize("sampler", ["builtin", "perf"])


def start_server(box, sampler, flags=(), **options):
    """Returns the recorder, once its command has run generated code for a while, and its recording."""
    path = box.dir / "served"
    process = box.start(record_argv(path, work("serve"), sampler, flags), preload=None, **options)
    assert process.stdout.readline() == "ready\n"
    return process, Recorded(box, None, path)


@both
def test_stdio_and_status_are_the_commands(box, sampler):
    argv = ["sh", "-c", "cat; echo aside >&2; exit 3"]
    run = jitspy_record(box, argv, sampler=sampler, stdin="through\n", check=False).run
    assert (run.stdout, run.status) == ("through\n", 3)
    assert run.stderr.startswith("aside\njitspy: ")


@both
def test_command_inherits_no_descriptor_or_signal_state_of_ours(box, sampler):
    def as_under_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    def outputs(*argv):
        recorded = jitspy_record(box, argv, sampler=sampler, preexec_fn=as_under_nohup)
        return recorded.run.stdout, box.bare(argv, preexec_fn=as_under_nohup).stdout

    recorded, bare = outputs("ls", "/proc/self/fd")
    assert recorded == bare
    # Signals 32 and 33 are libc's own: posix_spawn leaves them ignored, and a new thread claims them.
    recorded, bare = (
        [int(mask, 16) & ~(3 << 31) for mask in output.split()[1::2]]
        for output in outputs("grep", "-E", "Sig(Blk|Ign)", "/proc/self/status")
    )
    assert recorded == bare and all(bare)


def test_users_preload_is_kept(box):
    theirs = program("preload/sampler/plugin_lib.so")
    run = box.run(record_argv(box.dir / "out", ["printenv", "LD_PRELOAD"], "builtin"), preload=theirs)
    assert run.stdout == f"{theirs}:{LIBRARY}\n"


@pytest.mark.parametrize(("command", "status"), [("no-such-command", 127), ("/dev/null", 126)])
def test_command_that_cannot_run_keeps_the_earlier_recording(box, command, status):
    box.bare([JITSPY, "record", "echo", "earlier"])
    run = box.bare([JITSPY, "record", command], check=False)
    assert run.status == status
    assert f"cannot run {command}" in run.stderr
    assert "command echo earlier" in (box.dir / "jitspy.data/manifest").read_text()


def test_command_that_cannot_run_leaves_the_users_empty_folder(box):
    (box.dir / "mine").mkdir()
    for folder in ("mine", "new"):
        assert box.bare([JITSPY, "record", "-o", folder, "no-such-command"], check=False).status == 127
    assert os.listdir(box.dir / "mine") == [] and not (box.dir / "new").exists()


@pytest.mark.parametrize(
    "words", ["", "-F 0 true", "-F 999999 true", "--duration 0 true", "--hints a:b true"]
)
def test_misuse_exits_with_2(box, words):
    assert box.bare([JITSPY, "record", *words.split()], check=False).status == 2
    assert not (box.dir / "jitspy.data").exists()


def test_denied_sampler_is_refused_before_the_command_runs(box):
    run = box.bare([JITSPY, "record", "--sampler", "perf", "echo", "ran"], deny=CONTAINER, check=False)
    assert (run.status, run.stdout) == (125, "")
    assert "jitspy doctor" in run.stderr


def test_missing_library_is_named(box):
    run = box.bare([JITSPY, "record", "true"], {"JITSPY_LIBRARY": "absent.so"}, check=False)
    assert run.status == 125
    assert "cannot read absent.so" in run.stderr


def test_library_is_found_in_a_prefix_with_a_space(box):
    for folder, product in (("bin", JITSPY), ("lib", LIBRARY)):
        (box.dir / "my tools" / folder).mkdir(parents=True)
        shutil.copy(product, box.dir / "my tools" / folder)
    run = box.bare([box.dir / "my tools/bin/jitspy", "record", "--sampler", "builtin", *work("deep")])
    assert Recorded(box, run, box.dir / "jitspy.data").hottest() == "light"


def test_static_command_runs_with_an_explanation(box):
    need_program("cc")
    (box.dir / "main.c").write_text("int main(void) { return 4; }")
    need(box.bare(["cc", "-static", "main.c", "-o", "alone"], check=False).status == 0, "a static libc")
    (box.dir / "script").write_text(f"#! {box.dir}/alone -x\n")
    (box.dir / "script").chmod(0o755)
    for command in ("./alone", "./script"):
        run = jitspy_record(box, [command], check=False).run
        assert run.status == 4
        assert f"{command} is statically linked" in run.stderr


def test_32_bit_command_is_explained(box):
    header = b"\x7fELF\x01\x01\x01".ljust(16, b"\0") + b"\x02\0\x03\0\x01\0\0\0"
    (box.dir / "small").write_bytes(header.ljust(52, b"\0"))
    (box.dir / "small").chmod(0o755)
    assert "is a 32-bit program" in jitspy_record(box, ["./small"], check=False).run.stderr


def test_setuid_command_is_explained(box):
    need(os.geteuid() == 0, "root, to own a setuid program")
    Path(shutil.copy(shutil.which("true"), box.dir)).chmod(0o4755)
    assert "is setuid" in jitspy_record(box, ["./true"], user=True).run.stderr


@pytest.mark.slow
def test_time_that_no_sample_shows_is_explained(box):
    run = jitspy_record(box, ["env", "-i", "sh", "-c", 'for i in 1 2 3; do "$0" shares; done', *work()]).run
    assert "cleared environment" in run.stderr


@pytest.mark.slow
@both
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_reaches_the_command_and_leaves_a_recording(box, sampler, number):
    process, recorded = start_server(box, sampler, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    process.send_signal(number)
    assert process.finish(check=False).status == -number
    assert recorded.hottest().startswith("jit_")


def test_ctrl_c_reaches_the_command_once(box):
    counter = """if True:
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        print("ready", flush=True)
        first = signal.sigwaitinfo([signal.SIGINT])
        print(first.si_pid, signal.sigtimedwait([signal.SIGINT], 0.3))"""
    keyboard, terminal = pty.openpty()
    name = os.ttyname(terminal)
    argv = record_argv(box.dir / "out", [sys.executable, "-c", counter], "builtin")
    process = box.start(argv, preload=None, preexec_fn=lambda: os.open(name, os.O_RDWR))
    assert process.stdout.readline() == "ready\n"
    os.write(keyboard, b"\x03")
    assert process.finish().stdout == "0 None\n"
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.slow
@both
def test_recording_of_a_killed_recorder_opens(box, sampler):
    process, recorded = start_server(box, sampler)
    while (recorded.path / "events").stat().st_size < 8000 and process.poll() is None:
        time.sleep(0.05)
    process.kill_all()
    assert recorded.hottest().startswith("jit_")


@pytest.mark.slow
@both
def test_duration_finishes_the_recording_while_the_command_runs(box, sampler):
    process, recorded = start_server(box, sampler, ["--delay", "0.2", "--duration", "1.5"])
    assert "samples" in process.stderr.readline()
    assert recorded.hottest().startswith("jit_")
    assert recorded.report()["cpu_seconds"] < 1.7
    assert process.poll() is None


@both
def test_nothing_is_sampled_during_the_delay(box, sampler):
    assert (
        " 0 samples" in jitspy_record(box, work("deep"), sampler=sampler, flags=["--delay", "1h"]).run.stderr
    )


@pytest.mark.slow
def test_recording_ends_at_its_size_limit(box):
    argv = ["sh", "-c", 'until [ -e out/symbols ]; do "$0" deep 1000; done', *work()]
    run = box.bare(record_argv(box.dir / "out", argv, "builtin", ["--max-size", 1]))
    assert "raise --max-size" in run.stderr
    others = 1 << 18  # the last sample, and the processes' mappings and names
    assert 0 <= (box.dir / "out/events").stat().st_size - (1 << 20) < others


@both
def test_jit_that_makes_raw_system_calls_is_named(box, sampler):
    assert jitspy_record(box, work("raw_calls"), sampler=sampler).hottest().startswith("jit_")


@both
def test_process_in_a_pid_namespace_is_named(box, sampler):
    argv = [*in_pid_namespace(box), *work("raw_calls")]
    assert jitspy_record(box, argv, sampler=sampler).hottest().startswith("jit_")


@pytest.mark.slow
def test_first_process_of_a_container_passes_on_a_fatal_signal(box):
    argv = record_argv(box.dir / "out", work("crash", int(signal.SIGTERM)), "builtin")
    run = box.bare([*in_pid_namespace(box), *argv], check=False)
    assert run.status == 128 + signal.SIGTERM
    assert Recorded(box, run, box.dir / "out").hottest().startswith("jit_")


def test_hints_are_found_from_any_folder_and_stay_in_the_recording(box):
    argv = ["sh", "-c", 'cd /; exec "$@"', "sh", *work("raw_calls")]
    name = jitspy_record(box, argv).hottest().split()[0]
    (box.dir / "names").write_text(f"{name} = my_kernel\n")
    recorded = jitspy_record(box, argv, flags=["--hints", "names", "--hints", "misspelt"])
    (box.dir / "names").unlink()
    assert recorded.hottest().startswith("my_kernel")
    assert "misspelt" in recorded.run.stderr


@pytest.mark.parametrize(("script", "log"), [(":", "warn"), (":", "off"), ("kill -KILL $$", "warn")])
def test_missing_hint_file_is_told_once(box, script, log):
    argv, flags = ["sh", "-c", script], ["--hints", "nope.hints"]
    run = jitspy_record(box, argv, {"JITSPY_LOG": log}, flags=flags, check=False).run
    assert run.stderr.count("nope.hints") == 1


def test_nothing_is_left_outside_the_recording(box):
    (box.dir / "home").mkdir()
    argv = ["sh", "-c", 'echo $$; exec "$@"', "sh", *work("raw_calls")]
    started = time.time()
    pid = jitspy_record(box, argv, {"HOME": box.dir / "home", "JITSPY_DIR": None}).run.stdout.strip()
    assert not [path for path in Path("/tmp").glob(f"perf-{pid}.map") if path.stat().st_mtime > started - 1]
    assert not list((box.dir / "home").iterdir())


@pytest.mark.slow
@both
def test_parallel_make_of_hundreds_of_processes(box, sampler):
    need_program("make")
    recipe = "awk 'BEGIN { for (i = 0; i < 300000; i++) s += i }'; touch $@"
    (box.dir / "Makefile").write_text(f"all: $(shell seq 300)\n$(shell seq 300):\n\t@{recipe}\n")
    recorded = jitspy_record(box, ["make", "-j8"], sampler=sampler, user=True)
    assert all((box.dir / str(number)).exists() for number in range(1, 301))
    assert len(list((recorded.path / "jit").iterdir())) < 10
    assert "have no samples" not in recorded.run.stderr
    assert sum("awk" in row["name"] for row in recorded.report("--by", "process")["rows"]) >= 50
    assert sum(row["self_percent"] for row in recorded.report()["rows"] if row["kind"] == "native") > 95


def test_doctor_names_the_sampler_and_the_fix(box):
    run = box.bare([JITSPY, "doctor"], deny=CONTAINER)
    assert "a seccomp filter denies perf_event_open" in run.stdout
    assert "works here, with the built-in sampler" in run.stdout


def test_doctor_fails_where_no_sampler_works(box):
    run = box.bare([JITSPY, "doctor"], kill=[*CONTAINER, "memfd_create"], check=False)
    assert run.status == 1
    assert "allow memfd_create" in run.stdout


def test_doctor_notices_a_library_that_does_not_load(box):
    (box.dir / "broken.so").write_bytes(b"not a library")
    run = box.bare([JITSPY, "doctor"], {"JITSPY_LIBRARY": box.dir / "broken.so"}, check=False)
    assert run.status == 1
    assert "does not load" in run.stdout
