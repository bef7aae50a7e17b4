"""The names, stacks and lines of Dart."""

import pytest

from harness import need_program
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score
from runtimes.table import HOME

pytestmark = pytest.mark.slow

DART = HOME / "dart-sdk/bin/dart"


def test_stacks_have_inlined_functions_and_lines(box):
    result = score(box, RUNS["dart"])
    assert min(result.stack, result.line) >= 95 and result.false <= 0.5, result


def test_stacks_are_whole_on_an_older_release(box):
    result = score(box, RUNS["dart"].using(HOME / "dart-sdk2.18/bin/dart"))
    assert result.stack >= 95 and result.false <= 0.5, result


def test_short_program_has_names_though_the_heap_is_freed_at_its_end(box):
    run = RUNS["dart"]
    stacks = jitspy_record(box, run.prepare(box), {"BATCH_MS": 300}).stacks()
    assert any("run_batch" in stack and "fold_bytes" in stack for stack in stacks), stacks


def test_names_are_qualified_after_an_await_and_the_collector_has_its_own(box):
    need_program(DART)
    (box.dir / "main.dart").write_text("""
        class _Orders {
          final kept = <List<int>>[];
          Future<void> _fill() async {
            await null;
            Iterable.generate(3000000).forEach((i) {
              final all = [i as int];
              if (i % 4 == 0) kept.add(all);
            });
          }
        }
        void main() => _Orders()._fill();""")
    stacks = jitspy_record(box, [DART, "main.dart"]).stacks()
    closure = "_Orders._fill.<anonymous closure>"
    inside = {stack: samples for stack, samples in stacks.items() if closure in stack}
    called = sum(samples for stack, samples in inside.items() if "_Orders._fill" in stack)
    assert called > 0.97 * sum(inside.values()), inside
    assert any(stack[-1] == "[garbage collector]" for stack in inside)
