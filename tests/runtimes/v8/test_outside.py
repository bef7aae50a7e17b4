"""JavaScript's functions in a process that was not started by the recorder."""

import pytest

from harness import LIBRARY, need_program
from harness.attach import record_while_it_runs, start_target
from runtimes.batch import RUNS
from runtimes.live import score_attached
from runtimes.table import HOME

pytestmark = pytest.mark.slow

NODES = {
    "oldest": f"{HOME}/nodejs16/bin/node",
    "interpreted": "node --no-opt --no-sparkplug",
    "maglev": f"{HOME}/nodejs24/bin/node --no-opt",
    "newest": f"{HOME}/nodejs/bin/node",
}


@pytest.mark.parametrize("node", NODES)
def test_stacks_are_those_of_the_program(box, node):
    found = score_attached(box, RUNS["node"].using(NODES[node]), 0.4, 0.4)
    assert found["stack"] >= 85 and found["false"] <= 1 and found["leaf"] >= 15, found


def test_a_preloaded_process_has_lines_in_interpreted_code(box):
    found = score_attached(box, RUNS["node"].using(NODES["interpreted"]), 0.4, 0.4, preload=LIBRARY)
    assert found["stack"] >= 85 and found["line"] >= 85, found


def test_names_and_lines_are_read_from_any_text(box):
    need_program("node")
    many = ", ".join(f"v{i} = {i}" for i in range(100))
    captures = f"let {many}; const all = () => [{many}];"
    (box.dir / "größe 関数.js").write_bytes(
        f"""// 😀\r
        function 計算𝒳() {{ for (let i = 0; i < 1e5; i++); }}\r
        class Orders {{\r
          parse() {{ {captures} 計算𝒳(); return all; }}\r
        }}\r
        const shop = {{}}; shop.inferred = function () {{ return new Orders().parse(); }};\r
        require('fs').writeSync(1, 'ready\\n'); for (;;) shop.inferred();""".encode()
    )
    target, _ = start_target(box, ["node", "größe 関数.js"])
    rows = record_while_it_runs(box, target.pid, 0.3).report()["rows"]
    lines = {row["name"]: row["line"] for row in rows if row["file"].endswith("/größe 関数.js")}
    assert lines == {"(anonymous)": 1, "計算𝒳": 2, "Orders.parse": 4, "shop.inferred": 6}
