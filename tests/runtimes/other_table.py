"""Runs of JITs that the scores leave out. They show how the scanner and the unwinder do on code that they
were not tuned on."""

import shutil
from pathlib import Path

from harness import Span
from runtimes.table import HOME, NODE_MAP, Runtime, own_jitdump

POSTGRES = "/usr/lib/postgresql/15/bin"
# PostgreSQL refuses to run as root.
AS_USER = "unshare --user --map-user=1000 --map-group=1000"
WORDS = "aaaabbbb ccccdddd eeeeffff gggghhhh aaaabbbb ccccdddd eeeeffff gggghhhh"


def no_list(folder: Path, pid: int) -> list[Span]:
    return []


def javascriptcore_dump(folder: Path, pid: int) -> list[Span]:
    [path] = Path("/tmp").glob(f"jit-*-{pid}-*")
    shutil.move(path, folder / f"own/jit-{pid}.dump")
    return own_jitdump(folder, pid)


OTHER_RUNTIMES = {
    "spidermonkey": Runtime("js102 {work}/work.js", truth=no_list),
    "pcre2": Runtime(
        r"grep -cP '(\w+)\s.*\s\1\s\d' text",
        build=f"yes {WORDS} | head -n 200000 >text && echo 'a b c a 1' >>text",
        truth=no_list,
    ),
    "llvmpipe": Runtime(
        "./shaders",
        env={"LIBGL_ALWAYS_SOFTWARE": "1", "MESA_SHADER_CACHE_DISABLE": "true"},
        build="cc -O2 {work}/shaders.c -o shaders -lEGL -lGLESv2",
        file="/usr/include/GLES2/gl2.h",
        truth=no_list,
    ),
    "postgres": Runtime(
        f"{AS_USER} sh -c 'exec {POSTGRES}/postgres --single -D data -c jit_above_cost=0 "
        "{flag} postgres <{work}/work.sql'",
        "-c jit_profiling_support=on",
        flag_env={"JITDUMPDIR": "{box}/own"},
        truth=own_jitdump,
        build=f"{AS_USER} {POSTGRES}/initdb --no-sync data",
        file=f"{POSTGRES}/postgres",
    ),
    "mono": Runtime("mono {flag} Work.exe", "--jitmap", build="mcs -optimize -out:Work.exe {work}/Work.cs"),
    "bun": Runtime(
        f"{HOME}/bun/bin/bun" + " {work}/work.js",
        flag_env={"BUN_JSC_useJITDump": "1"},
        truth=javascriptcore_dump,
    ),
    "deno": Runtime(
        f"{HOME}/deno/bin/deno" + " run {flag} {work}/work.js", f"--v8-flags={NODE_MAP.replace(' ', ',')}"
    ),
}
