"""Where capture is impossible the host still behaves as bare, and one line on stderr names the cause."""

import os

import pytest

from harness import Truth
from harness.hosts import as_bare, host

SURROUNDINGS = host("surroundings")
MUCH_CODE = [SURROUNDINGS, "much_code"]


def the_warning(run):
    assert len(run.warnings) == 1, run.stderr
    return run.warnings[0]


def with_mount(box, arguments):
    """A launcher that gives the host a tmpfs, in a mount namespace of its own."""
    under = ["unshare", "-rm", "sh", "-ec", f'mount -t tmpfs none {arguments}; exec "$@"', "sh"]
    if box.bare(["true"], under=under, check=False).status:
        pytest.skip("a test with a private mount needs user namespaces")
    return under


@pytest.mark.parametrize("later", [0, 1], ids=["before_any_code", "while_we_watch"])
def test_allowlist_that_kills_on_all_our_calls(box, watch, later):
    assert "seccomp" in the_warning(as_bare(box, [SURROUNDINGS, "allowlist", later], watch))


@pytest.mark.parametrize("size", [0, 20, 5000])
def test_file_size_limit(box, watch, size):
    assert "too large" in the_warning(as_bare(box, [SURROUNDINGS, "file_size_limit", size], watch)).lower()


def test_descriptor_limit(box, watch):
    assert "open files" in the_warning(as_bare(box, [SURROUNDINGS, "descriptor_limit"], watch))


def test_address_space_limit(box, watch):
    assert "memory" in the_warning(as_bare(box, [SURROUNDINGS, "address_space_limit"], watch))


def test_full_disk(box, watch):
    under = with_mount(box, '-o size=16k "$JITSPY_DIR"')
    assert "space" in the_warning(as_bare(box, MUCH_CODE, watch, under=under))


def test_read_only_folder(box):
    under = with_mount(box, '-o ro "$JITSPY_DIR"')
    assert "read-only" in the_warning(as_bare(box, MUCH_CODE, {}, under=under)).lower()


def test_noexec_folder(box):
    under = with_mount(box, '-o noexec "$JITSPY_DIR"')
    assert "noexec" in the_warning(as_bare(box, MUCH_CODE, {}, under=under))


def test_no_proc(box, watch):
    assert "/proc" in the_warning(as_bare(box, MUCH_CODE, watch, under=with_mount(box, "/proc")))


def test_unwritable_folder_leaves_the_map(box):
    run = as_bare(box, MUCH_CODE, {"JITSPY_DIR": "/usr"}, user=True)
    assert "/usr" in the_warning(run) and "denied" in the_warning(run)
    assert run.map()


@pytest.mark.parametrize("name", ["OUTPUT", "WATCH", "UNWIND", "START", "LOG", "NAMES", "MAX_OUTPUT"])
def test_bad_setting_is_named_and_the_default_holds(box, name):
    truth = Truth(box)
    run = as_bare(box, [SURROUNDINGS, "close_all"], {f"JITSPY_{name}": "non\nsense"}, truth)
    assert f"JITSPY_{name}=non?sense" in the_warning(run)
    assert truth.missed(run) == []


def test_log_off_is_silent(box):
    assert as_bare(box, MUCH_CODE, {"JITSPY_LOG": "off", "JITSPY_WATCH": "nonsense"}).warnings == []


def test_warning_to_a_closed_pipe_raises_no_sigpipe(box):
    reader, writer = os.pipe()
    os.close(reader)
    run = box.run(MUCH_CODE, {"JITSPY_WATCH": "nonsense", "JITSPY_MAX_OUTPUT": "1K"}, stderr=writer)
    os.close(writer)
    assert run.stdout == "compiled\n"
