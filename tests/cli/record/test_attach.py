"""jitspy record -p: what it sees of a process that runs already, and that it leaves that as it was."""

import os
import platform
import re
import signal
import sys

import pytest

from harness import JITSPY, LIBRARY, ROOT, need, need_perf, need_program, program
from harness.attach import Attached, let_run, of_threads, record_while_it_runs, start_target
from harness.commands import jitspy
from harness.recorder import CONTAINER, work
from harness.waiting import wait_until
from runtimes.live import LIVE, Client, judge_stacks, start_server

pytestmark = pytest.mark.slow
PYTHON = "/usr/bin/python3"
SPINNER = """if True:
    import os, sys
    def spin():
        print(os.getpid(), flush=True)
        while True: sum(range(100))
    """


@pytest.fixture(params=["perf", "no-perf"])
def denied(request):
    """The system calls that the recorder may not make."""
    if request.param == "perf":
        need_perf()
        return []
    need(platform.machine() == "x86_64", "x86-64")
    return CONTAINER


def status_of(pid, key):
    return {re.search(rf"(?m)^{key}:\s*(\S+)", text)[1] for text in of_threads(pid, "status")}


def test_generated_code_that_is_there_is_cut_as_often_as_wanted(box, denied):
    target, _ = start_target(box, work("serve"))
    names = [record_while_it_runs(box, target.pid, 0.15, "-F", 999, deny=denied).hottest() for _ in range(2)]
    assert re.match(r"jit_\w{10}", names[0]) and names[0] == names[1]
    assert target.poll() is None
    assert "jitspy" not in next(of_threads(target.pid, "maps")).replace(
        str(program("preload/sampler/work")), ""
    )


def test_hints_name_it(box):
    target, _ = start_target(box, work("serve"))
    fingerprint = record_while_it_runs(box, target.pid, 0.1).hottest().split()[0]
    (box.dir / "names").write_text(f"{fingerprint} = known_loop\n")
    assert record_while_it_runs(box, target.pid, 0.1, "--hints", "names").hottest() == "known_loop"


@pytest.mark.parametrize("runtime", ["python", "ruby-yjit"])
def test_interpreters_get_source_stacks_and_none_is_torn(box, runtime, denied):
    server, port = start_server(box, runtime)
    with Client(port) as client:
        recorded = record_while_it_runs(box, server.pid, 0.4, "-F", 999, deny=denied)
    verdicts = judge_stacks(recorded)
    assert verdicts["whole"] and not verdicts["torn"]
    assert client.right and not client.failed
    assert recorded.report()["sampler"] == "ptrace"


def test_stops_become_rarer_after_the_first_seconds(box, denied):
    target, _ = start_target(box, [PYTHON, "-c", SPINNER + "spin()"])
    recorded = Attached(box, target.pid, "--duration", 5, deny=denied).finish(None)
    assert 0 < recorded.report("--from", 3.5)["samples"] < recorded.report("--to", 3)["samples"] / 3
    assert recorded.report()["frequency"] == 19


def test_java_gets_source_stacks(box):
    server, port = start_server(box, "java")
    with Client(port) as client:
        verdicts = judge_stacks(record_while_it_runs(box, server.pid, 1))
    assert verdicts["whole"] and not verdicts["torn"]
    assert not client.failed


def test_sampler_perf_never_stops_an_interpreter(box):
    need_perf()
    target, _ = start_target(box, [PYTHON, "-c", SPINNER + "spin()"])
    recorded = record_while_it_runs(box, target.pid, 0.1, "--sampler", "perf", kill=["ptrace"])
    assert recorded.report()["sampler"] == "perf" and recorded.samples()


@pytest.mark.parametrize("how", ["perf map", "preload"])
def test_names_come_from_the_process_own_files(box, how):
    need_program("node")
    script = "function hot_loop() { for (let i = 0; i < 1e5; i++); } for (let i = 0; ; i++) "
    script += "{ hot_loop(); if (i == 1000) require('fs').writeSync(1, 'ready\\n'); }"
    flags = ["--perf-basic-prof"] * (how == "perf map")
    argv = ["node", "--no-turbo-inlining", *flags, "-e", script]
    target, _ = start_target(box, argv, preload=LIBRARY if how == "preload" else None)
    recorded = record_while_it_runs(box, target.pid, 0.3, env={"JITSPY_NAMES": "-v8"})
    assert recorded.samples()["hot_loop"]


def test_children_old_and_new_are_recorded(box, denied):
    script = f'"$1" serve & read _; {PYTHON} -c "$2" & wait'
    shell, _ = start_target(box, ["sh", "-c", script, "sh", *work(), SPINNER + "spin()"])
    attached = Attached(box, shell.pid, "-F", 249, deny=denied)
    print(file=shell.stdin, flush=True)
    let_run(int(shell.stdout.readline()), 0.7)
    recorded = attached.finish(signal.SIGTERM)
    assert {"work", "python3"} <= recorded.samples("process").keys()
    assert any("spin" in stack for stack in recorded.stacks())
    assert any(name.startswith("jit_") for name in recorded.samples())


def test_a_process_is_followed_through_exec(box, denied):
    script = SPINNER + "print(flush=True); input(); os.execv(sys.argv[1], sys.argv[1:])"
    target, _ = start_target(box, [PYTHON, "-c", script, *work("serve")])
    attached = Attached(box, target.pid, deny=denied)
    print(file=target.stdin, flush=True)
    assert target.stdout.readline() == "ready\n"
    assert attached.finish().hottest().startswith("jit_")


def test_it_ends_with_the_process_or_the_duration(box):
    target, _ = start_target(box, ["sh", "-c", "echo; read _; exit 7"])
    assert Attached(box, target.pid, "--duration", "0.1").finish(None).run.status == 0
    attached = Attached(box, target.pid)
    assert target.finish("\n", check=False).status == 7
    assert attached.finish(None).report()["command"] == "sh -c echo; read _; exit 7"


def test_stops_interrupt_no_call_and_lose_no_signal(box, denied):
    target, _ = start_target(box, [PYTHON, LIVE / "fragile.py"])
    recorded = record_while_it_runs(box, target.pid, 0.4, "-F", 5000, deny=denied)
    assert any("work" in stack for stack in recorded.stacks())
    harm = target.finish("").stdout
    # Without perf a stop is as a debugger's, which docs/live.md tells.
    assert re.fullmatch(r"\{('short writes': \d+)?\}\n" if denied else r"\{\}\n", harm)


def test_a_killed_recorder_leaves_the_process_running_and_untraced(box):
    need_perf()
    target, _ = start_target(box, [PYTHON, LIVE / "fragile.py"])
    for _ in range(8):
        attached = Attached(box, target.pid, "-F", 20000)
        let_run(target.pid, 0.02)
        attached.process.kill_all()
        assert status_of(target.pid, "TracerPid") == {"0"}
    assert target.finish("").stdout == "{}\n"


def test_a_suspended_recorder_holds_no_thread(box):
    target, _ = start_target(box, [PYTHON, "-c", SPINNER + "spin()"])
    # The kernel suspends no process group that has no parent in its session.
    parent = "import subprocess, os, sys; job = subprocess.Popen(sys.argv[1:], preexec_fn=os.setpgrp); "
    parent += "print(job.pid, flush=True); sys.exit(job.wait())"
    shell = box.start(
        [sys.executable, "-c", parent, JITSPY, "record", "-F", 20000, "-p", target.pid], preload=None
    )
    recorder = int(shell.stdout.readline())
    try:
        wait_until(lambda: "jitspy-poller\n" in of_threads(recorder, "comm"))
        for _ in range(5):
            os.kill(recorder, signal.SIGTSTP)
            wait_until(lambda: status_of(recorder, "State") == {"T"})
            let_run(target.pid, 0.02)
            os.kill(recorder, signal.SIGCONT)
            let_run(target.pid, 0.02)
    finally:
        os.kill(recorder, signal.SIGTERM)
        os.kill(recorder, signal.SIGCONT)
    shell.finish()


def refusal(box, *words, **options):
    run = box.bare([JITSPY, "record", *words], check=False, **options)
    assert not (box.dir / "jitspy.data").exists()
    return run.status, run.stderr


def test_refusals_name_the_cause(box):
    target, _ = start_target(box, ["sh", "-c", "echo; read _"])
    status, said = refusal(box, "-p", 1 << 23)
    assert status == 125 and "no process 8388608" in said and "container" in said
    status, said = refusal(box, "-p", target.pid, deny=[*CONTAINER, "ptrace"])
    assert status == 125 and "perf_event_open is not allowed" in said
    assert refusal(box, "-p", target.pid, "true")[0] == 2
    assert refusal(box, "-p", target.pid, "--sampler", "builtin")[0] == 2


def test_an_ordinary_user_attaches_to_their_own_processes_only(box):
    need(os.geteuid() == 0, "root")
    roots, _ = start_target(box, ["sh", "-c", "echo; read _"])
    status, said = refusal(box, "-p", roots.pid, user=True)
    assert status == 125 and "belongs to the user root" in said
    script = "import ctypes; ctypes.CDLL(None).prctl(4, 0); print(flush=True); input()"
    undumpable, _ = start_target(box, [PYTHON, "-c", script], user=True)
    assert "undumpable. Use sudo" in refusal(box, "-p", undumpable.pid, user=True)[1]
    own, _ = start_target(box, [PYTHON, "-c", SPINNER + "spin()"], user=True)
    assert any("spin" in stack for stack in record_while_it_runs(box, own.pid, 0.2, user=True).stacks())


def test_bash_completes_pids(box):
    script = 'source "$0"; COMP_WORDS=("$1" record -p $$); COMP_CWORD=3; _jitspy; echo "${COMPREPLY[*]}"'
    run = box.bare(["bash", "-c", script, ROOT / "completion/jitspy.bash", JITSPY])
    assert str(run.pid) in run.stdout.split()


def test_doctor_tells_of_attaching_and_waiting(box):
    said = jitspy(box, "doctor").stdout
    assert re.search(r"(?m)^(ok|note) +attach ", said) and re.search(r"(?m)^ok +waiting threads ", said)
    said = box.bare([JITSPY, "doctor"], deny=["ptrace"]).stdout
    assert re.search(r"(?m)^note +stopping threads +a seccomp filter denies ptrace", said)
