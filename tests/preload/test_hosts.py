"""Awkward hosts behave as they do bare, and their code is still captured. docs/promises.md lists them."""

import ctypes.util
import os

import pytest

from harness import LIBRARY, Truth, need, program
from harness.hosts import as_bare, host

HOSTS = {
    "signals": "small_stack handler_in_hook with_sigwait with_signalfd dispositions",
    "own_malloc": "plain_heap executable_heap",
    "own_libraries": "own_capstone own_libunwind",
    "threads": "churn fork_storm exit_amid_churn with_vfork with_spawn with_daemon double_fork pipe_ends "
    "main_exits_first main_exits_before_any_code main_exits_last exit_outruns_a_crash fault_after_exit",
    "surroundings": "close_all dup2_over_all lowest_descriptor with_chdir with_chroot drop_privileges "
    "not_dumpable with_unshare new_pid_namespace with_setns",
    "memory": "results_and_errno execute_only protection_keys transparent_huge_pages reserved_huge_pages "
    "with_mremap mremap_after_code dont_need truncated_memfd vast_reservation untouched_pages_stay_away "
    "own_userfaultfd",
}
SLOW = {"churn", "fork_storm", "dup2_over_all", "vast_reservation"}
CASES = [
    pytest.param(name, scenario, id=scenario, marks=[pytest.mark.slow] * (scenario in SLOW))
    for name, scenarios in HOSTS.items()
    for scenario in scenarios.split()
]
# Calls that we use and that the hosts do not.
OURS = ["userfaultfd", "process_vm_readv", "mincore", "close_range,unshare", "ioctl", "clone,clone3"]


def assert_captured_as_bare(box, argv, env, **options):
    truth = Truth(box)
    run = as_bare(box, argv, env, truth, **options)
    assert truth.missed(run) == []
    return run


@pytest.mark.parametrize(("name", "scenario"), CASES)
def test_host_is_unharmed_and_captured(captured, name, scenario):
    # A recording ends with its command, which here waits for the daemon to close the pipe.
    waiter = ["sh", "-c", '"$@" | cat', "-"] if scenario in ("with_daemon", "double_fork") else []
    assert captured([*waiter, host(name), scenario]) == []


def test_exceptions_and_cancellation_unwind_as_ever(captured):
    assert captured([host("exceptions")]) == []


@pytest.mark.slow
@pytest.mark.parametrize("order", ["{ours} {theirs}", "{theirs} {ours}"], ids=["after_us", "before_us"])
@pytest.mark.parametrize("scenario", ["with_spawn", "double_fork", "main_exits_first"])
def test_jemalloc_may_be_preloaded_too(box, watch, order, scenario):
    jemalloc = ctypes.util.find_library("jemalloc")
    need(jemalloc, "libjemalloc")
    preload = order.format(ours=LIBRARY, theirs=jemalloc)
    assert assert_captured_as_bare(box, [host("threads"), scenario], watch, preload=preload).warnings == []


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["close_all", "dup2_over_all"])
def test_host_may_take_our_descriptors_where_we_share_its_table(box, watch, scenario):
    assert_captured_as_bare(box, [host("surroundings"), scenario], watch, deny=["close_range", "unshare"])


@pytest.mark.parametrize("scenario", ["not_dumpable", "with_unshare"])
def test_ordinary_user_is_captured_too(captured, scenario):
    captured([host("surroundings"), scenario], user=True)


@pytest.mark.slow
@pytest.mark.parametrize("calls", OURS)
@pytest.mark.parametrize("action", ["deny", "kill"])
@pytest.mark.parametrize("scenario", ["filter_first", "filter_later"])
def test_filter_of_the_host_on_one_call_of_ours_costs_no_code(captured, scenario, action, calls):
    lists = [calls, ""] if action == "deny" else ["", calls]
    assert len(captured([host("surroundings"), scenario, *lists])) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("calls", [*OURS[:-1], "socket", "memfd_create", "sendmsg"])
def test_inherited_filter_that_denies_a_call_of_ours_costs_no_code(captured, calls):
    assert len(captured([program("toys/ways"), "rwx"], deny=calls.split(","))) <= 1


@pytest.mark.parametrize("way", ["rwx", "wx", "lasting_alias", "shared"])
def test_inherited_filter_that_kills_on_unusual_calls_costs_no_code(box, way):
    unusual = ["userfaultfd", "process_vm_readv", "mincore", "close_range", "unshare", "perf_event_open"]
    assert assert_captured_as_bare(box, [program("toys/ways"), way], {}, kill=unusual).warnings == []


def test_host_that_can_start_no_thread_is_captured_in_its_hooks(box, watch):
    assert_captured_as_bare(box, [program("toys/ways"), "rwx"], watch, deny=["clone", "clone3"])


def test_relative_folder_means_the_one_at_the_start(box):
    (box.dir / "relative").mkdir()
    run = box.run([host("surroundings"), "with_chdir"], {"JITSPY_DIR": "relative"})
    assert os.listdir(box.dir / "relative") == [f"jit-{run.pid}.dump"]
