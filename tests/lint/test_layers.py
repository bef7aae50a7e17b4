"""The check of layers and of structs' names finds what it should, and nothing else."""

import pytest

from lint.layers import faults

TREE = {
    "base/vec.c": '#include "vec.h"\nstruct heap {',
    "include/vec.h": "",
    "include/tracker.h": '#include "vec.h"',
    "capture/scan.h": '#include "tracker.h"',
    "cli/profile/profile.h": '#include "capture/scan.h"',
}


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("cli/record/record.c", '#include "cli/profile/profile.h"', None),
        ("cli/recording/writer.c", '#include "cli/profile/profile.h"', "may not use cli/profile"),
        ("os/sys.c", '#include "tracker.h"', "os may not use scanner"),
        ("scanner/a.c", '#include "../capture/scan.h"', "scanner may not use capture"),
        ("cli/new/a.c", "", "cli/new has no row"),
        ("os/sys.c", "struct heap VEC(int);", "struct heap is defined in base/vec.c and os/sys.c"),
    ],
)
def test_fault_is_found(tmp_path, path, text, expected):
    for name, content in (TREE | {path: text}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert [expected in fault for fault in faults(tmp_path.resolve())] == ([True] if expected else [])
