"""Real runtimes give their own names with no flag, through real perf."""

import bisect
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import ROOT, need_program, read_spans, record
from harness.formats import CODE_MOVE, map_path
from runtimes.exits import EXITS, failures
from runtimes.table import HERTZ, HOME

pytestmark = pytest.mark.slow

SCRIPTS = ROOT / "tests/runtimes/scripts"
PYTHON = HOME / "python/bin/python"
JAVAS = sorted({path.resolve() for path in Path("/usr/lib/jvm").glob("*/bin/java")}) or ["java"]


@pytest.fixture(params=["node", HOME / "nodejs/bin/node"], ids=["system", "newest"])
def node(request):
    need_program(request.param)
    return request.param


@pytest.fixture(params=JAVAS, ids=lambda path: Path(path).parent.parent.name)
def java(request, box):
    need_program(request.param, "javac")
    box.bare(["javac", "--release", "8", "-nowarn", "-d", ".", SCRIPTS / "Lines.java"])
    return request.param


def share(samples, pattern):
    return sum(bool(re.search(pattern, sample.symbol or "")) for sample in samples) / len(samples)


def owners(samples, spans):
    """Pairs each sample's symbol with the runtime's name, where its list has just one for the address."""
    spans = sorted(set(spans))
    starts, longest = [span.start for span in spans], max(span.size for span in spans)
    pairs = Counter()
    for (address, symbol), count in Counter((each.address, each.symbol or "") for each in samples).items():
        near = spans[bisect.bisect_left(starts, address - longest) : bisect.bisect_right(starts, address)]
        names = {span.name.strip() for span in near if span.holds(address)}
        if len(names) == 1:
            pairs[symbol, names.pop()] += count
    return pairs


def same_java(ours, theirs):
    """The JVM's map has return types, and one name for each block of stubs, which we name one by one."""
    if re.search(r"\w\.[\w$<>]+\(", theirs):
        return theirs.endswith(f" {ours}")
    return ours == theirs or (theirs != "Interpreter" and bool(re.search("(?i)stub|adapter", ours)))


# The source, which must work without the runtime's list; how names compare; more flags for that list.
COMPARED = {
    "node": ("v8", str.__eq__, {}),
    "node-tsc": ("v8", str.__eq__, {}),
    # The list is written at exit and has no clock, so no address may be used twice.
    "java": ("hotspot", same_java, {"JDK_JAVA_OPTIONS": "-XX:-MethodFlushing"}),
    "java-jdeps": ("hotspot", same_java, {"JDK_JAVA_OPTIONS": "-XX:-MethodFlushing"}),
    "erlang": ("gdb", lambda ours, theirs: theirs.lstrip("$").removesuffix("-CodeInfoPrologue") == ours, {}),
    "julia": ("gdb,frames", str.__eq__, {}),
    "onednn": ("intel", lambda ours, theirs: ours == f"libdnnl:{theirs}", {"ONEDNN_JIT_PROFILE": "3"}),
    "dotnet": ("perfmap", str.__eq__, {}),
    "dart": ("perfmap", str.__eq__, {}),
    "ruby": ("perfmap", str.__eq__, {}),
    "php": ("perfmap", str.__eq__, {}),
}


@pytest.mark.parametrize(("runtime", "way"), COMPARED.items(), indirect=["runtime"], ids=COMPARED)
def test_samples_get_the_function_that_the_runtime_lists(box, runtime, way):
    source, same, more = way
    env = (
        runtime.environment(box, own_flag=True) | more | {"JITSPY_NAMES": source, "JITSPY_OUTPUT": "jitdump"}
    )
    recording = record(box, runtime.argv(own_flag=True), env, hertz=HERTZ)
    truth = runtime.truth(box.dir, recording.pid)
    samples = [sample for sample in recording.generated() if sample.pid == recording.pid]
    pairs = owners(samples, truth)
    wrong = Counter({pair: count for pair, count in pairs.items() if not same(*pair)})
    print(f"right: {100 - 100 * wrong.total() / pairs.total():.2f}% of {pairs.total()}")
    assert pairs.total() > len(samples) / 2
    assert wrong.total() <= 0.01 * pairs.total(), wrong.most_common(10)
    if source == "perfmap":
        hottest = pairs.most_common(1)[0][0][0]
        listing = recording.perf("annotate", "--stdio", "-i", recording.injected, "-s", hottest)
        assert re.search(r"(?m)^\s+\d+\.\d+ +:\s+[0-9a-f]+:\s+(mov|cmp|add)", listing)


def test_v8_names_workers_regular_expressions_and_webassembly(box, node):
    samples = record(box, [node, SCRIPTS / "kinds.js"]).generated()
    for name in (r"\*'?inMain .*kinds\.js:3", r"\*'?inWorker .*kinds\.js:4", "RegExp.*needle", "countdown"):
        assert share(samples, name) > 0.02, (name, Counter(sample.symbol for sample in samples))


def test_v8_code_keeps_its_name_when_it_is_moved(box, node):
    flags = ["--expose-gc", "--stress-compaction", "--no-concurrent-recompilation", "--no-flush-bytecode"]
    recording = record(box, [node, *flags, SCRIPTS / "moves.js"])
    dump, samples = recording.run.dump(recording.pid), recording.generated()
    moves = [each for each in dump.records if each.kind == CODE_MOVE and each.body[16:24] != each.body[24:32]]
    assert moves
    assert (
        share([each for each in samples if each.stamp > moves[0].stamp], r"survivor|dropped|moves\.js|node:")
        > 0.95
    )


def hottest(recording):
    """The function with the most samples, and the source line with the most in it."""
    (symbol, dso), _ = Counter((each.symbol, each.dso) for each in recording.generated()).most_common(1)[0]
    listing = recording.perf("script", "-F", "ip,srcline", "--dsos", dso, "-i", recording.injected)
    return symbol, Counter(re.findall(r"\S+:\d+", listing)).most_common(1)[0][0]


def test_v8_samples_have_source_lines(box, node):
    recording = record(box, [node, "--no-turbo-inlining", SCRIPTS / "lines.js"], hertz=500)
    assert hottest(recording)[1] in ("lines.js:3", "lines.js:4")


def test_hotspot_samples_have_names_and_source_lines(box, java):
    recording = record(box, [java, "-XX:-Inline", "Lines"], hertz=500)
    assert hottest(recording) in [("Lines.hot(int)", f"Lines.java:{line}") for line in (4, 5)]


def test_v8_compiles_the_same(box, node):
    argv = [node, "--predictable", "--trace-opt", "--trace-deopt", "--print-opt-code", SCRIPTS / "lines.js"]
    bare, watched = (
        re.findall(r"(?m)^name = .*|^kind = .*|^Instructions \(size.*", run(argv).stdout)
        for run in (box.bare, box.run)
    )
    assert bare
    assert watched == bare


def test_hotspot_compiles_the_same(box, java):
    argv = [java, "-Xbatch", "-XX:+PrintCompilation", "Lines"]
    # HotSpot starts over the one compilation that is under way when an agent arrives.
    bare, watched = (
        list(dict.fromkeys(re.findall(r"(?m)\d +Lines::.*bytes\)", run(argv).stdout)))
        for run in (box.bare, box.run)
    )
    assert bare
    assert watched == bare


def test_llvm_is_named_from_its_gdb_entries(box):
    need_program("lli")
    assert (
        share(record(box, ["lli", "--jit-kind=mcjit", SCRIPTS / "spin.ll"]).generated(), "^spin_in_llvm$")
        > 0.95
    )


@pytest.mark.parametrize("runtime", ["dotnet"], indirect=True)
def test_dotnet_writes_its_whole_map_unless_the_user_says_no(box, runtime):
    def methods(run):
        return {span.name for span in read_spans(map_path(run.pid)) if re.search(r"Work::.*Quick", span.name)}

    own = box.bare(runtime.argv(), runtime.environment(box, own_flag=True))
    watched = box.run(runtime.argv(), runtime.environment(box))
    assert methods(own)
    assert methods(watched) == methods(own)
    assert len(watched.map()) == len(map_path(watched.pid).read_text().splitlines())
    refused = box.run(runtime.argv(), runtime.environment(box) | {"DOTNET_PerfMapEnabled": "0"})
    assert not any("Work::" in load.name for load in refused.dump().loads)


def test_python_keeps_its_trampolines_off(box):
    need_program(PYTHON)
    assert box.run([PYTHON, "-c", "import sys; print(sys.is_stack_trampoline_active())"]).stdout == "False\n"


def test_python_recurses_as_deep_as_it_does_bare(box):
    need_program(PYTHON)
    script = "from sys import *; setrecursionlimit(10**6); f = lambda n: n and 1 + f(n - 1); print(f(10**5))"
    run = box.run([PYTHON, "-c", script])
    assert (run.stdout, run.stderr) == ("100000\n", "")


@pytest.mark.parametrize("name", EXITS)
def test_runtime_exits_with_its_own_status(box, name):
    assert failures(box, name, 2) == []
