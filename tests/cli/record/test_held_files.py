"""Native code gets the names of the file that was mapped, whatever has its path later or elsewhere."""

import shutil

import pytest

from harness import need, need_program, program
from harness.recorder import jitspy_record, work

LIBRARIES = [program("preload/sampler/plugin_lib.so"), program("preload/sampler/other_lib.so")]
ANOTHER_PROGRAM = program("preload/sampler/signals")


def share(recorded, *ending):
    stacks = recorded.stacks()
    return sum(count for stack, count in stacks.items() if stack[-len(ending) :] == ending) / stacks.total()


def load(box, sampler, scenario):
    argv = [program("preload/sampler/loads"), scenario, *LIBRARIES]
    return jitspy_record(box, argv, {"LD_LIBRARY_PATH": "."}, sampler=sampler, user=True)


@pytest.mark.parametrize("scenario", ["deleted", "searched_and_deleted", "from_memfd"])
def test_library_with_no_path_is_named(box, sampler, scenario):
    assert share(load(box, sampler, scenario), "first_turn", "plugin") > 0.8


@pytest.mark.parametrize("scenario", ["in_turn", "overwritten"])
def test_libraries_at_one_address_keep_their_own_names(box, sampler, scenario):
    recorded = load(box, sampler, scenario)
    assert share(recorded, "first_turn", "other") == share(recorded, "second_turn", "plugin") == 0
    assert min(share(recorded, "first_turn", "plugin"), share(recorded, "second_turn", "other")) > 0.1
    assert share(recorded, "plugin") + share(recorded, "other") > 0.9


@pytest.mark.parametrize(
    "afterwards", ["mv another current", "cat another >current", "rm current", "touch current"]
)
def test_program_keeps_its_names_after_its_file_has_changed(box, sampler, afterwards):
    shutil.copy(ANOTHER_PROGRAM, box.dir / "another")
    shutil.copy(*work(), box.dir / "current")
    recorded = jitspy_record(box, ["sh", "-c", f"./current deep; {afterwards}"], sampler=sampler)
    assert share(recorded, "descend", "light") > 0.8


def test_program_in_another_mount_namespace_gets_its_own_names(box, sampler):
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    need_program("unshare", "mount")
    need(box.bare([*unshare, "true"], check=False).status == 0, "user namespaces")
    shutil.copy(ANOTHER_PROGRAM, box.dir / "current")
    argv = [*unshare, "sh", "-c", 'mount --bind "$0" current && ./current deep', *work()]
    assert share(jitspy_record(box, argv, sampler=sampler), "descend", "light") > 0.7
