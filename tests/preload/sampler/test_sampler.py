"""The built-in sampler in hosts that it could upset, and both samplers on programs with a known profile."""

import os
import re
import resource
import signal

import pytest

from harness import need, program
from harness.recorder import CONTAINER, jitspy_record, work

# The programs spin for 100 ms or more, and the slowest kernels tick 100 times a second.
ENOUGH = 3
SIGNAL_HOSTS = [
    "own_profiler",
    "handles_every_signal",
    "resets_every_signal",
    "resets_behind_libc",
    "blocks_every_signal",
    "waits_for_every_signal",
    "signals_itself_with_urg",
    "never_retries",
    "tiny_altstack",
    "full_altstack",
    "freed_altstack",
    "freed_altstack_after_unblocking",
    "freed_altstack_after_longjmp",
    "tiny_stack",
    "vfork_child_resets",
    "forbids_sigreturn",
]


def stacks_ending_in(recorded, leaf):
    stacks = [stack for stack in recorded.stacks() if stack[-1] == leaf]
    assert stacks
    return stacks


@pytest.mark.slow
@pytest.mark.parametrize("host", SIGNAL_HOSTS)
def test_host_sees_what_it_sees_bare_and_is_sampled(box, host):
    argv = [program("preload/sampler/signals"), host]
    recorded = jitspy_record(box, argv)
    assert recorded.run.stdout == box.bare(argv).stdout
    assert recorded.samples()["burn"] >= ENOUGH


def test_host_keeps_its_mask_when_the_recording_ends_first(box):
    argv = [program("preload/sampler/signals"), "blocks_every_signal"]
    assert jitspy_record(box, argv, flags=["--duration", "80ms"]).run.stdout == box.bare(argv).stdout


@pytest.mark.parametrize("host", ["handles_every_signal", "tiny_altstack"])
def test_hooks_pass_through_when_nothing_is_recorded(box, host):
    argv = [program("preload/sampler/signals"), host]
    assert box.run(argv).stdout == box.bare(argv).stdout


@pytest.mark.parametrize("address", ["/proc/1/fd/0:jitspy-1", "/proc/self/fd/1:jitspy-1", "nonsense", ""])
def test_host_runs_on_when_its_recorder_is_gone(box, address):
    run = box.run(["echo", "fine"], {"JITSPY_SAMPLER": address})
    assert (run.stdout, run.stderr) == ("fine\n", "")


def test_time_is_shared_as_it_was_spent(box, sampler):
    samples = jitspy_record(box, work("shares"), sampler=sampler).samples()
    assert samples["heavy"] > samples["light"] >= ENOUGH
    assert samples["heavy"] + samples["light"] > 0.8 * samples.total()


def test_deep_stack_is_whole(box, sampler):
    for stack in stacks_ending_in(jitspy_record(box, work("deep", 50), sampler=sampler), "light"):
        assert "_start" in stack[:2]
        assert stack.count("descend") == 51


def test_stack_deeper_than_the_copy_keeps_its_inner_end(box, sampler):
    for stack in stacks_ending_in(jitspy_record(box, work("deep", 5000), sampler=sampler), "light"):
        assert set(stack[1:]) == {"descend", "light"}


def test_stack_passes_through_a_signal_frame(box, sampler):
    for stack in stacks_ending_in(jitspy_record(box, work("in_handler"), sampler=sampler), "light"):
        assert stack[-2] == "on_signal"
        assert {"_start", "in_handler"} < set(stack)


def test_stack_passes_through_generated_code(box, sampler):
    for stack in stacks_ending_in(jitspy_record(box, work("through_generated"), sampler=sampler), "light"):
        assert stack[-2].startswith("jit_")
        assert stack[-3] == "through_generated"
        assert "_start" in stack


@pytest.mark.parametrize("how", ["deny", "kill"])
def test_stack_is_whole_under_a_filter(box, how):
    filtered = {how: [*CONTAINER, "process_vm_readv"]}
    recorded = jitspy_record(box, work("deep", 100), sampler="auto", user=True, **filtered)
    assert recorded.report()["sampler"] == "builtin"
    for stack in stacks_ending_in(recorded, "light"):
        assert "_start" in stack[:2]


def test_threads_are_sampled_under_their_names(box, sampler):
    recorded = jitspy_record(box, work("threads"), sampler=sampler)
    assert recorded.run.stdout == "first 7\n"
    busy = [name for name, count in recorded.samples("thread").items() if count >= ENOUGH]
    assert {"first", "second"} <= {word for name in busy for word in re.findall(r"\w+", name)}


def test_ended_threads_leave_no_timer_or_stack(box):
    need(os.path.exists("/proc/self/timers"), "a kernel that lists timers")
    mappings, timers = map(int, jitspy_record(box, work("thread_churn")).run.stdout.split())
    assert mappings < 100
    assert timers == 0


def test_thread_that_comes_of_age_beside_perf_is_counted_once(box):
    rows = jitspy_record(box, work("young_after_churn"), sampler="perf").report()["rows"]
    percents = {row["name"]: row["self_percent"] for row in rows}
    assert 0.55 < percents["light"] / percents["heavy"] < 0.8


def test_child_is_sampled_before_and_after_exec(box, sampler):
    samples = jitspy_record(box, work("fork_then_exec"), sampler=sampler).samples()
    assert min(samples["heavy"], samples["light"]) >= ENOUGH


def test_library_loaded_late_is_named(box, sampler):
    recorded = jitspy_record(
        box, work("late_library", program("preload/sampler/plugin_lib.so")), sampler=sampler
    )
    assert recorded.samples()["plugin"] >= ENOUGH


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL])
def test_crash_leaves_its_samples_with_their_names(box, sampler, number):
    recorded = jitspy_record(box, work("crash", int(number)), sampler=sampler, check=False)
    assert recorded.run.status == -number
    assert recorded.samples()["light"] >= ENOUGH
    assert recorded.hottest().startswith("jit_")


def test_crash_before_the_first_drain_leaves_its_samples_with_their_names(box, sampler):
    recorded = jitspy_record(box, work("crash_early"), sampler=sampler, check=False)
    assert (recorded.run.status, recorded.hottest()) == (-signal.SIGKILL, "crash_early")


def test_samples_missed_behind_a_blocked_signal_are_counted(box):
    recorded = jitspy_record(box, work("blocks_behind_libc"))
    assert "kept the sampler's signal blocked" in recorded.run.stderr
    assert recorded.run.stderr.count("dropped") == 1 and "lower" not in recorded.run.stderr
    assert recorded.report()["dropped"] >= 10


def test_threads_without_a_timer_are_counted(box):
    def no_timers():
        resource.setrlimit(resource.RLIMIT_SIGPENDING, (0, 0))

    run = jitspy_record(box, work("threads"), preexec_fn=no_timers).run
    assert run.stdout == "first 7\n"
    assert "could not sample 3 threads" in run.stderr


@pytest.mark.slow
def test_runtime_is_unchanged_and_named_in_a_container(box, runtime):
    home = box.dir / "home"
    home.mkdir(0o555)
    argv, env = runtime.argv(), runtime.environment(box) | {"HOME": home}
    recorded = jitspy_record(box, argv, env, sampler="auto", user=True, deny=CONTAINER)
    assert recorded.run.stdout == box.bare(argv, env, user=True).stdout
    rows = recorded.report()["rows"]
    assert sum(row["self_samples"] for row in rows if row["kind"] == "generated") >= 10
