"""The names, stacks and lines of .NET, and that what we switch on in it leaves no trace."""

import re
from collections import Counter
from pathlib import Path

import pytest

from bench.perf_stacks import stacks
from harness import need, need_program
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score
from runtimes.table import DOTNET, DOTNET_CONFIG, DOTNET_ENV, HOME, Runtime

pytestmark = pytest.mark.slow

OLDER = HOME / "dotnet-runtime8/lib/dotnet/dotnet"
# Everything is optimized at once, so no test waits for the tiers.
OPTIMIZED = {"DOTNET_TieredCompilation": "0"}
REPLACED = """class Main_ {
    static long sum;
    static void Returns() { for (int i = 0; i < 40000000; i++) sum = (sum + i) % 1009; }
    static void Exits() {
        for (int i = 0;; i++) if ((sum = (sum + i) % 1009) < 0 || i == 40000000) System.Environment.Exit(0);
    }
    static void Caller() { Returns(); Exits(); }
    static void Main() { Caller(); }
}"""


def build(box, source, *options):
    need_program("mcs", DOTNET / "dotnet")
    (box.dir / "Main.cs").write_text(source)
    (box.dir / "Main.runtimeconfig.json").write_text(DOTNET_CONFIG)
    box.bare(["mcs", "-optimize", *options, "Main.cs"])
    return [DOTNET / "dotnet", "Main.exe"]


def tails(recorded, length):
    found = Counter()
    for stack, weight in recorded.stacks().items():
        found[stack[-length:]] += weight
    return found


def test_stacks_are_whole_through_all_tiers(box, sampler):
    result = score(box, RUNS["dotnet"], sampler)
    # On a busy machine the JIT's share of so short a run varies.
    assert result.stack >= 0.98 * result.function >= 75 and result.false <= 0.5, result


@pytest.mark.parametrize("dotnet", [DOTNET / "dotnet", OLDER], ids=["newest", "8"])
def test_method_that_only_ever_ran_inlined_shows(box, dotnet):
    result = score(box, RUNS["dotnet"].using(dotnet), env=OPTIMIZED)
    assert result.stack >= 0.98 * result.function >= 75 and result.false <= 0.5, result


def test_portable_pdb_gives_lines_and_a_call_stays_out_of_its_inlined_argument(box):
    compilers = list(DOTNET.glob("sdk/*/Roslyn/bincore/csc.dll"))
    need(compilers, "the .NET SDK")
    (box.dir / "Main.cs").write_text("""using System.Runtime.CompilerServices;
        namespace Shop; class Orders<T> { public class Lines {
            static int count = 100000000;
            [MethodImpl(MethodImplOptions.NoInlining)] static int Spin(int n) {
                int x = 1; for (int i = 0; i < n; i++) x = (x + i) % 1009; return x; }
            static int Argument() { count++; return count; }
            [MethodImpl(MethodImplOptions.AggressiveInlining)] public static void Inlined() {
                Spin(Argument());
                count++; } } }
        class Program { static void Main() {
            System.GC.KeepAlive(null);
            Orders<int>.Lines.Inlined(); } }""")
    (box.dir / "Main.runtimeconfig.json").write_text(DOTNET_CONFIG)
    library = next(DOTNET.glob("shared/Microsoft.NETCore.App/*/System.Private.CoreLib.dll"))
    flags = ["-optimize", "-debug:portable", f"-r:{library}"]
    box.bare([DOTNET / "dotnet", compilers[0], *flags, "Main.cs"], DOTNET_ENV)
    recorded = jitspy_record(box, [DOTNET / "dotnet", "Main.exe"], DOTNET_ENV | OPTIMIZED)
    hottest = recorded.frames().most_common(1)[0][0]
    file = str(box.dir / "Main.cs")
    assert [tuple(frame) for frame in hottest[-3:]] == [
        ("Shop.Program.Main", file, 12),
        ("Shop.Orders.Lines.Inlined", file, 8),
        ("Shop.Orders.Lines.Spin", file, 5),
    ]


def test_precompiled_methods_have_names(box):
    source = "class Main_ { static void Main() { System.Numerics.BigInteger.Pow(7, 60000).ToString(); } }"
    argv = build(box, source, "-r:System.Numerics")
    # This keeps the program in the precompiled code.
    names = jitspy_record(box, argv, DOTNET_ENV | OPTIMIZED).samples()
    assert re.match(r"System\.(Num|Math)", names.most_common(1)[0][0]), names
    assert not [name for name in names if re.search(r"\.dll", name) and names[name] > 0.03 * names.total()]


@pytest.mark.parametrize("dotnet", [DOTNET / "dotnet", OLDER], ids=["newest", "8"])
def test_collector_shows_under_the_method_that_called_it(box, dotnet):
    source = """class Main_ { Main_ next; static void Main() {
        Main_ all = null;
        for (int i = 0; i < 300000; i++) all = new Main_ { next = all };
        for (int i = 0; i < 60; i++) System.GC.Collect();
        System.GC.KeepAlive(all); } }"""
    recorded = jitspy_record(box, [dotnet, build(box, source)[1]], DOTNET_ENV)
    hottest = recorded.stacks().most_common(1)[0][0]
    assert (hottest[0], hottest[-1]) == ("Main_.Main", "[garbage collector]")


def test_on_stack_replacement_has_its_caller(box):
    found = tails(jitspy_record(box, build(box, REPLACED), DOTNET_ENV), 3)
    assert {stack for stack, _ in found.most_common(2)} == {
        ("Main_.Main", "Main_.Caller", name) for name in ("Main_.Returns", "Main_.Exits")
    }


def test_on_stack_replacement_has_its_caller_or_none_in_perf(box):
    build(box, REPLACED)
    callers = {"Returns": set(), "Exits": set()}
    for stack in stacks(box, Runtime(f"{DOTNET}/dotnet Main.exe", env=DOTNET_ENV), {}):
        if found := re.search(r"::(\w+)\(\)\[OptimizedTier1OSR", stack[0].symbol):
            callers[found[1]].update(re.findall(r"::(\w+)", frame.symbol)[0] for frame in stack[1:2])
    assert callers == {"Returns": {"Caller"}, "Exits": set()}


ENVIRONMENT = """using System; using System.Diagnostics;
class Main_ { static void Main() {
    Console.WriteLine(Process.GetCurrentProcess().Id);
    foreach (string name in Environment.GetEnvironmentVariables().Keys) Console.WriteLine(name);
    Process.Start("env").WaitForExit();
} }"""


def test_program_and_children_see_no_switch_and_no_file_is_left(box):
    (box.dir / "maps").mkdir()
    env = DOTNET_ENV | {"DOTNET_PerfMapJitDumpPath": box.dir / "maps"}
    argv = build(box, ENVIRONMENT)
    recorded, preloaded = jitspy_record(box, argv, env).run, box.run(argv, env)
    for run in (recorded, preloaded):
        assert "DOTNET_PerfMapJitDumpPath=" in run.stdout
        assert not re.search("PerfMapEnabled|RichDebugInfo", run.stdout)
    assert not list((box.dir / "maps").iterdir())
    assert not list(Path("/tmp").glob(f"*-{recorded.stdout.split()[0]}.*"))
    assert Path(f"/tmp/perf-{preloaded.pid}.map").stat().st_mode & 0o777 == 0o600
    assert any("Main_::Main()" in span.name for span in preloaded.map())
