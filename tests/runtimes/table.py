"""The real runs: how each one starts, and how it tells where its functions really are."""

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness import Box, Span, need, need_program, read_dump, read_spans
from harness.formats import HEADER, map_path

# Where scripts/install puts what Debian lacks.
HOME = Path(os.environ.get("JITSPY_RUNTIMES", "/opt/jitspy-runtimes"))
WORK = Path(__file__).resolve().parent / "workloads"
KERNELS = "(?i)fib|mandel|sieve|collatz|steps|orbit|escapes|work"
# For tests that allow 1% of the samples to be wrong. The shortest runs spend 0.2 s in generated code, and
# among too few samples two stray ones are already more.
HERTZ = 5000


def perf_map(folder: Path, pid: int) -> list[Span]:
    return read_spans(map_path(pid))


def truth_file(folder: Path, pid: int) -> list[Span]:
    return read_spans(folder / "truth")


def pypy_log(folder: Path, pid: int) -> list[Span]:
    rows = re.findall(r"(?m)^(.*) has address 0x(\w+) to 0x(\w+)", (folder / "truth").read_text())
    return [Span(int(start, 16), int(end, 16) - int(start, 16), name) for name, start, end in rows]


def own_jitdump(folder: Path, pid: int) -> list[Span]:
    """Reads the runtime's jitdump and cuts it to its header, so that perf inject cannot use it."""
    spans = []
    for path in (folder / "own").rglob(f"jit-{pid}.dump"):
        spans += [Span(load.start, load.size, load.name) for load in read_dump(path).loads]
        os.truncate(path, HEADER.size)
    return spans


@dataclass
class Runtime:
    command: str  # {work} is the folder of workloads; {flag} is `flag` in a run that reports the truth
    flag: str = ""
    flag_env: dict[str, str] = field(default_factory=dict)  # {box} is the folder that it runs in
    truth: Callable[[Path, int], list[Span]] = perf_map  # of that folder and the pid
    env: dict[str, str] = field(default_factory=dict)
    build: str = ""
    source: str = KERNELS  # matches a symbol that carries a name from the source
    by_name: bool = False  # the truth lists blocks, and a function is all blocks of one name
    file: str = ""  # what it needs beside the programs that `command` and `build` start with
    has_map: bool = True  # perf applies a perf map to its code

    def prepare(self, box: Box) -> "Runtime":
        """Builds the workload in `box`. Raises Missing if the runtime is not installed."""
        starts = [line.split()[0] for line in (self.command, self.build) if line]
        need_program(*(start for start in starts if not start.startswith("./")))
        need(not self.file or Path(self.file).exists(), self.file)
        (box.dir / "own").mkdir(exist_ok=True)
        (box.dir / "own").chmod(0o777)
        if self.build:
            box.bare(["sh", "-c", self.build.replace("{work}", shlex.quote(str(WORK)))], umask=0o022)
        return self

    def argv(self, own_flag: bool = False) -> list[str]:
        words = shlex.split(self.command.replace("{flag}", self.flag if own_flag else ""))
        return [word.replace("{work}", str(WORK)) for word in words]

    def environment(self, box: Box, own_flag: bool = False) -> dict[str, str]:
        variables = self.env | (self.flag_env if own_flag else {})
        return {key: value.replace("{box}", str(box.dir)) for key, value in variables.items()}


NODE_MAP = "--perf-basic-prof --no-log-source-code --logfile=/dev/null --no-logfile-per-isolate"
JAVA_MAP = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
DOTNET = HOME / "dotnet-sdk/lib/dotnet"
DOTNET_CONFIG = (
    '{"runtimeOptions":{"rollForward":"Major",'
    '"framework":{"name":"Microsoft.NETCore.App","version":"8.0.0"}}}'
)
DOTNET_ENV = {"DOTNET_ROOT": str(DOTNET), "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
PHP_JIT = "-d opcache.enable_cli=1 -d opcache.jit=tracing -d opcache.jit_buffer_size=64M"
TSC = f"{HOME}/node_modules/typescript/lib/tsc.js"

RUNTIMES = {
    "luajit": Runtime("luajit {work}/work.lua", flag_env={"TRUTH": "truth"}, truth=truth_file),
    "node": Runtime("node {flag} {work}/work.js", NODE_MAP),
    "node-tsc": Runtime(
        "node {flag} " + TSC + " --noEmit --allowJs --checkJs --lib es2023,dom {work}/work.js",
        NODE_MAP,
        source=r"tsc\.js",
        file=TSC,
    ),
    "java": Runtime("java {flag} Work", JAVA_MAP, build="javac -d . {work}/Work.java"),
    "java-jdeps": Runtime(
        "java {flag} -m jdk.jdeps/com.sun.tools.jdeps.Main -summary -m java.desktop",
        JAVA_MAP,
        source=r"(java|jdk|sun)[./]|Interpreter|[Ss]tub|vtable|adapters",
    ),
    "pypy": Runtime("pypy3 {work}/work.py", flag_env={"PYPYLOG": "jit-backend-addr:truth"}, truth=pypy_log),
    "php": Runtime(f"php {PHP_JIT}" + " {flag} {work}/work.php", "-d opcache.jit_debug=16"),
    "ruby": Runtime(
        f"{HOME}/ruby/bin/ruby" + " --yjit {flag} {work}/work.rb", "--yjit-perf=iseq", by_name=True
    ),
    "sbcl": Runtime(
        "sbcl --script {work}/work.lisp", flag_env={"TRUTH": "truth"}, truth=truth_file, has_map=False
    ),
    "erlang": Runtime(
        "erl {flag} -noshell -s work main -s init stop",
        "+JPperf map",
        build="erlc {work}/work.erl",
        source=KERNELS + "|lists|global::",
        has_map=False,
    ),
    "dotnet": Runtime(
        f"{DOTNET}/dotnet Work.exe",
        env=DOTNET_ENV,
        flag_env={"DOTNET_PerfMapEnabled": "3"},
        build="mcs -optimize -out:Work.exe {work}/Work.cs && "
        f"echo '{DOTNET_CONFIG}' >Work.runtimeconfig.json",
        has_map=False,
    ),
    "dart": Runtime(
        f"{HOME}/dart-sdk/bin/dart" + " {flag} {work}/work.dart", "--generate-perf-events-symbols"
    ),
    "julia": Runtime(
        f"{HOME}/julia/bin/julia" + " --startup-file=no {work}/work.jl",
        flag_env={"ENABLE_JITPROFILING": "1", "JITDUMPDIR": "{box}/own"},
        truth=own_jitdump,
    ),
    "onednn": Runtime(
        "./gemm",
        env={"OMP_NUM_THREADS": "1"},
        flag_env={"ONEDNN_JIT_PROFILE": "2"},
        build="cc -O2 {work}/gemm.c -o gemm -ldnnl",
        source="gemm|kern",
        file="/usr/include/dnnl.h",
    ),
}
