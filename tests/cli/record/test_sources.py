"""Both samplers account for all CPU time once, in whatever surroundings, or say what they have lost."""

import os
import resource
import shutil
import sys
from pathlib import Path

import pytest

from harness import JITSPY, LIBRARY, need, need_program
from harness.needs import NOBODY, need_perf
from harness.recorder import Recorded, in_pid_namespace, jitspy_record, record_argv, work

AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
TIME_NAMESPACE = ["unshare", "--user", "--map-root-user", "--time", "--monotonic=1000", "--fork"]
PYTHON_THREADS = """if True:
    import threading, time
    def burn():
        while time.thread_time() < 0.5:
            sum(range(20000))
    thread = threading.Thread(target=burn)
    thread.start()
    burn()
    thread.join()"""


def seconds_in(recorded, name):
    report = recorded.report()
    return (
        sum(row["self_percent"] for row in report["rows"] if row["name"] == name)
        / 100
        * report["cpu_seconds"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["brief_threads", "brief_processes"])
def test_tasks_shorter_than_a_period_and_their_parent_keep_their_time(box, sampler, scenario):
    recorded = jitspy_record(box, work(scenario), sampler=sampler)
    spent = float(recorded.run.stdout)
    brief, steady = seconds_in(recorded, "brief"), seconds_in(recorded, "steady")
    assert 0.3 < brief / (brief + steady) < 0.7
    # On a busy machine the tick, which the built-in sampler goes by, meets short tasks less often.
    assert sampler == "builtin" or 0.8 < (brief + steady) / (2 * spent) < 1.2


@pytest.mark.slow
@pytest.mark.parametrize("in_namespace", [False, True])
def test_threads_with_a_walker_are_sampled_once_and_at_the_full_rate(box, in_namespace):
    argv = [*(in_pid_namespace(box) if in_namespace else []), sys.executable, "-c", PYTHON_THREADS]
    recorded = jitspy_record(box, argv, sampler="perf", flags=["-F", 499])
    assert 0.85 < recorded.report()["cpu_seconds"] < 1.15
    assert sum(count for stack, count in recorded.stacks().items() if "burn" in stack) > 400


@pytest.mark.slow
def test_deep_stacks_at_the_highest_rate_leave_the_host_its_turn(box):
    descend = "f = lambda n: sum(map(f, [n - 1])) if n else sum(range(10**7)); print(f(400))"
    recorded = jitspy_record(box, [sys.executable, "-c", descend], sampler="perf", flags=["-F", 20000])
    assert recorded.run.stdout == "49999995000000\n"
    assert recorded.report()["cpu_seconds"] < 3


def need_time_namespaces(box):
    need_program("unshare")
    need(box.bare([*TIME_NAMESPACE, "true"], check=False).status == 0, "time namespaces")


def test_recorder_in_a_time_namespace_names_generated_code(box, sampler):
    need_time_namespaces(box)
    run = box.bare([*TIME_NAMESPACE, *record_argv(box.dir / "out", work("raw_calls"), sampler)])
    assert Recorded(box, run, box.dir / "out").hottest().startswith("jit_")


def test_host_in_a_time_namespace_has_its_generated_code_named(box, sampler):
    need_time_namespaces(box)
    recorded = jitspy_record(box, [*TIME_NAMESPACE, *work("raw_calls")], sampler=sampler)
    assert recorded.hottest().startswith("jit_")


def test_program_started_as_another_user_is_sampled(box, sampler):
    need(os.geteuid() == 0, "root, to change the user")
    need_program("setpriv")
    if sampler == "perf":
        need_perf()
    for product in (JITSPY, LIBRARY):
        shutil.copy(product, box.dir)
    argv = [
        box.dir / "jitspy",
        "record",
        "--sampler",
        sampler,
        *AS_NOBODY,
        shutil.copy(*work(), box.dir),
        "deep",
    ]
    assert Recorded(box, box.bare(argv), box.dir / "jitspy.data").hottest() == "light"


def test_auto_uses_the_builtin_sampler_when_no_memory_may_be_locked(box):
    def no_locking():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

    need_perf(user=True)
    # The outer recording takes what each user may lock for perf in spite of the limit.
    inner = record_argv(box.dir / "inner", work("deep"), "auto")
    run = jitspy_record(box, inner, sampler="auto", user=True, preexec_fn=no_locking).run
    recorded = Recorded(box, run, box.dir / "inner")
    assert (recorded.report()["sampler"], recorded.hottest()) == ("builtin", "light")


def test_process_lost_to_a_setuid_exec_is_named(box):
    need(os.geteuid() == 0, "root, to own a setuid program")
    Path(shutil.copy(shutil.which("cat"), box.dir / "privileged")).chmod(0o4755)
    argv = record_argv(box.dir / "out", ["sh", "-c", "exec ./privileged"], "perf")
    process = box.start(argv, preload=None, user=True)
    assert "(privileged) and its children: the kernel lets no one sample" in process.stderr.readline()
    process.finish("")
