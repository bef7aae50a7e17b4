"""Runtimes that tell nothing unasked have names under plain preload, and their programs see no switch."""

import re
from pathlib import Path

import pytest

from harness import need_program
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, Batch, score
from runtimes.table import HOME, PHP_JIT

pytestmark = pytest.mark.slow

BUN, DENO = HOME / "bun/bin/bun", HOME / "deno/bin/deno"
LUAJITS = ["luajit", HOME / "luajit2.1/bin/luajit", HOME / "luajit-openresty2.1/bin/luajit"]
PHPS = ["php", HOME / "php8.5/bin/php"]
SPIN_JS = """function spin(n) { let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + i) | 0; return s; }
for (let i = 0; i < 300; i++) spin(100000);
"""
SPIN_PHP = "function spin($n) { for ($s = $i = 0; $i < $n; $i++) $s = ($s * 31 + $i) & 0xffff; return $s; }\n"


def release(path):
    return Path(path).parent.parent.name or "system"


def script(box, name, text):
    (box.dir / name).write_text(text)
    return name


def names(run, pid=None):
    return {load.name for load in run.dump(pid).loads}


def has(run, pattern, pid=None):
    return any(re.fullmatch(pattern, name) for name in names(run, pid))


def wait_for(name):
    """Lua that keeps a state open until the dump has a name. Its traces end with it."""
    return f"""os.execute([[timeout 60 sh -c "until grep -qsa '{name[0]}''{name[1:]}' $JITSPY_DIR/*.dump
        do sleep 0.02; done"]])\n"""


@pytest.mark.parametrize("luajit", LUAJITS, ids=release)
def test_luajit_names_traces_after_a_flush_and_in_a_coroutine(box, luajit):
    need_program(luajit)
    body = "()\n  local s = 0\n  for i = 1, 1e5 do s = s + i % 7 end\n  return s\nend\n"
    text = f"Orders = {{}}\nfunction Orders.first{body}local later = function{body}Orders.first()\n"
    text += wait_for("Orders.first") + "jit.flush()\ncoroutine.wrap(later)()\n" + wait_for("later")
    run = box.run([luajit, script(box, "app.lua", text)])
    assert names(run) >= {"Orders.first app.lua:4", "later app.lua:9"}


def test_luajit_names_the_traces_of_a_second_state(box):
    need_program("luajit")
    script(box, "other.lua", "local function inner() for i = 1, 1e5 do end end inner()\n")
    text = """local ffi = require("ffi")
        ffi.cdef[[void *luaL_newstate(void); void luaL_openlibs(void *);
                  int luaL_loadfile(void *, const char *); int lua_pcall(void *, int, int, int);]]
        for i = 1, 1e5 do end
        local other = ffi.C.luaL_newstate()
        ffi.C.luaL_openlibs(other) ffi.C.luaL_loadfile(other, "other.lua")
        ffi.C.lua_pcall(other, 0, 0, 0)\n"""
    run = box.run(["luajit", script(box, "app.lua", text + wait_for("other.lua:1"))])
    assert names(run) >= {"inner other.lua:1", "(main chunk) app.lua:4"}


def test_luajit_takes_no_name_from_a_file_that_has_changed(box):
    need_program("luajit")
    script(box, "lib.lua", "function old() for i = 1, 1e5 do end end\n")
    text = """dofile("lib.lua") for i = 1, 1e5 do end
        os.execute("echo 'function new() end' >lib.lua; touch -d tomorrow lib.lua") old()\n"""
    run = box.run(["luajit", script(box, "app.lua", text + wait_for("lib.lua:1"))])
    assert "(anonymous) lib.lua:1" in names(run)


@pytest.mark.parametrize("flags", [[], ["-S"]], ids=["grown-list", "static-list"])
def test_pypy_names_its_loops(box, flags):
    need_program("pypy3")
    text = "\n\n\ndef count(n):\n    while n:\n        n -= 1\ncount(10**6)\n"
    assert "count app.py:4" in names(box.run(["pypy3", *flags, script(box, "app.py", text)]))


def test_sbcl_names_what_it_compiles(box):
    need_program("sbcl")
    text = """(defun spin (n) (loop for i below n count (oddp i)))
        (loop repeat 600 until (zerop (process-exit-code
          (run-program "/bin/sh" '("-c" "grep -qsaP '\\\\x00spin\\\\x00' $JITSPY_DIR/*.dump"))))
          do (spin 10000000))"""
    assert "spin" in names(box.run(["sbcl", "--script", script(box, "app.lisp", text)]))


@pytest.mark.parametrize("mode", ["tracing", "function"])
@pytest.mark.parametrize("php", PHPS, ids=release)
def test_php_has_names_and_sees_no_switch(box, php, mode):
    need_program(php)
    text = f"""<?php {SPIN_PHP} spin(100000);
        echo ini_get("opcache.jit_debug"), opcache_get_configuration()["directives"]["opcache.jit_debug"];
        var_dump(ini_set("opcache.jit_debug", "0"), getenv("PHP_INI_SCAN_DIR"));"""
    flags = [*PHP_JIT.split(), "-d", f"opcache.jit={mode}", "-d", "opcache.file_update_protection=0"]
    argv = [php, *flags, script(box, "app.php", text)]
    run = box.run(argv, {"JITSPY_OUTPUT": "jitdump"})
    assert (run.stdout, run.stderr) == (box.bare(argv).stdout, "")
    assert has(run, r"(JIT|TRACE-\d+)\$spin(\$1)?")
    assert not Path(f"/tmp/perf-{run.pid}.map").exists()


def test_php_names_what_another_worker_has_compiled(box):
    need_program("php")
    text = f"""<?php {SPIN_PHP} if (!pcntl_fork()) {{ spin(100000); exit; }} pcntl_wait($status);
        spin(50000000);"""
    flags = [*PHP_JIT.split(), "-d", "opcache.file_update_protection=0"]
    assert has(box.run(["php", *flags, script(box, "app.php", text)]), r"TRACE-\d+\$spin\$1")


def test_bun_has_names_and_sees_no_switch(box):
    need_program(BUN)
    text = f"""{SPIN_JS}
        console.log(Object.keys(process.env).filter(key => key.includes("JSC")), process.env.JSC_useJITDump);
        console.log(Bun.spawnSync(["sh", "-c", "env | grep JSC; ls /proc/$$/fd"]).stdout.toString());"""
    argv, env = [BUN, script(box, "app.js", text)], {"TMPDIR": box.dir}
    run = box.run(argv, env)
    assert (run.stdout, run.stderr) == (box.bare(argv, env).stdout, "")
    assert has(run, r"JSC-(Baseline|DFG|FTL): spin#\w+")
    assert not list(box.dir.glob("jit-*"))


@pytest.mark.parametrize("flags", [None, "--expose-gc"])
def test_deno_has_names_and_sees_only_the_users_flags(box, flags):
    need_program(DENO)
    text = f"""{SPIN_JS} console.log(Deno.env.get("DENO_V8_FLAGS"), typeof gc);"""
    run = box.run([DENO, "run", "-A", script(box, "app.js", text)], {"DENO_V8_FLAGS": flags})
    assert (run.stdout, run.stderr) == ("--expose-gc function\n" if flags else "undefined undefined\n", "")
    assert has(run, r"JS:\W*o?\W+spin file://.*/app.js:1:14")
    assert not list(box.dir.glob("*.log"))


def test_deno_keeps_the_users_own_log_and_env_file(box):
    need_program(DENO)
    script(box, ".env", "DENO_V8_FLAGS=--expose-gc\n")
    argv = [
        DENO,
        "run",
        "-A",
        "--env-file",
        script(box, "a.js", "console.log(Deno.env.get('DENO_V8_FLAGS'))"),
    ]
    assert box.run(argv).stdout == "--expose-gc\n"
    box.run([DENO, "run", "-A", "--v8-flags=--prof", "a.js"])
    assert list(box.dir.glob("isolate-*.log"))


def test_another_runtime_that_asks_for_their_switches_gets_none(box):
    need_program("node")
    text = "const e = process.env; console.log(e.BUN_OPTIONS, e.JSC_useJITDump, e.DENO_V8_FLAGS)"
    assert box.run(["node", "-e", text]).stdout == "undefined undefined undefined\n"


def test_deno_has_source_stacks(box):
    result = score(box, Batch(f"{DENO} run -A {{}}", RUNS["node"].source), seconds=2)
    assert result.stack >= 90 and result.false <= 1 and result.line >= 80 and result.leaf > 0, result


def test_bun_stacks_have_interpreted_callers(box):
    need_program(BUN)
    text = """function mix(s, i) { return (s * 31 + i) | 0; }
        function spin(n) { let s = 0; for (let i = 0; i < n; i++) s = mix(s, i); return s; }
        function warm(n) { let s = 1; for (let i = 0; i < n; i++) s = (s * 7 + i) | 0; return s; }
        const größe = () => spin(1e8) + 1;
        function once() { return warm(5e7) + größe(); }
        once();"""
    stacks = jitspy_record(box, [BUN, script(box, "app.js", text)], flags=["-F", 1000]).stacks()
    spinning = {stack: count for stack, count in stacks.items() if "spin" in stack}
    whole = sum(count for stack, count in spinning.items() if "once;größe;spin" in ";".join(stack))
    assert whole >= 0.9 * sum(spinning.values()) > 0, stacks


def test_bun_takes_no_call_of_native_code_for_one_of_a_function(box):
    need_program(BUN)
    text = f"""{SPIN_JS} function earlier(x) {{ return x; }}
        (function warm() {{ let s = 0; for (let i = 0; i < 3e7; i++) s ^= i; return s; }})();
        (function outer() {{ earlier(1); let s = 0;
            for (let i = 0; i < 600000; i++)
                s += JSON.stringify({{i, a: [i]}}).length + +/a+b/.test("aab" + i);
            return s; }})();"""
    stacks = jitspy_record(box, [BUN, script(box, "app.js", text)], flags=["-F", 1000]).stacks()
    outer = {stack: count for stack, count in stacks.items() if "outer" in stack}
    false = sum(count for stack, count in outer.items() if "earlier" in stack or stack.count("outer") > 1)
    assert false < sum(outer.values()) / 20, stacks


def test_postgres_names_its_expressions_and_shows_no_switch(box):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("postgresql"))
    need_program(programs / "initdb")
    box.bare([programs / "initdb", "--no-sync", "-D", box.dir / "data"], user=True)
    argv = [programs / "postgres", "--single", "-D", box.dir / "data", "-c", "jit_above_cost=0", "postgres"]
    queries = "select sum(i % 7), max(pg_sleep(0.01)::text) from generate_series(1, 100) i\n"
    run = box.run(argv, stdin=queries + "show jit_debugging_support\n", user=True)
    assert 'jit_debugging_support = "off"' in run.stdout
    assert has(run, r"evalexpr_\d+_\d+")
