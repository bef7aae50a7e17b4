"""PHP's own functions in a recording."""

import shlex
import socket
import struct
from pathlib import Path

import pytest

from harness import need, need_program
from harness.recorder import jitspy_record
from runtimes.batch import RUNS, score
from runtimes.scenarios import Scenarios, record_scenarios
from runtimes.table import HOME, PHP_JIT

pytestmark = pytest.mark.slow

MAIN = r"\{main\};Shop\\"
# A file that has just been written is not compiled.
JIT = [*shlex.split(PHP_JIT), "-d", "opcache.file_update_protection=0"]
RELEASES = {
    "7.4": ([HOME / "php7.4/bin/php"], "perf"),
    "debian": (["php"], "builtin"),
    "debian-function-jit": (["php", *JIT, "-d", "opcache.jit=function"], "perf"),
    "8.5": ([HOME / "php8.5/bin/php"], "perf"),
    "8.5-jit": ([HOME / "php8.5/bin/php", *JIT], "perf"),
}


def test_stacks_are_those_of_the_program(box):
    result = score(box, RUNS["php"].using(shlex.join(["php", *JIT])))
    assert result.stack >= 97 and result.false <= 0.5 and result.line >= 97, result
    stack = result.recorded.frames("--frames", "all").most_common(1)[0][0]
    assert stack[0].name == "_start" and stack[-1].name.startswith("jit_")


@pytest.mark.parametrize("release", RELEASES)
def test_each_kind_of_call(box, release):
    command, sampler = RELEASES[release]
    found = record_scenarios(box, command, "php", sampler)
    found.expect("parse;", MAIN + r"Orders::parse;Shop\\burn")
    found.expect_place(r"Shop\Orders::parse", "// in Orders.parse")
    found.expect("closure", MAIN + r"Orders::load;array_map;Shop\\Orders::\{closure\};Shop\\burn")
    found.expect("in_generator;", MAIN + r"iterates;(Shop\\delegates;){2}Shop\\in_generator;Shop\\burn")
    found.expect("collects;.*collector", MAIN + r"collects;\[garbage collector\]")
    found.expect(r"too_deep;Shop\\burn", r"\[truncated\];Shop\\too_deep;")
    found.expect_made_functions(has_files=False)
    if release != "7.4":
        found.expect("in_fiber;Shop", MAIN + r"resumes;Fiber::resume;Shop\\in_fiber;Shop\\burn")
    if release.startswith("debian"):
        found.expect("compares", MAIN + r"sorts;.*ffi_call.*sort.*;Shop\\compares;Shop\\burn")
        found.expect("in_child", MAIN + r"in_child;Shop\\burn")


def fastcgi_request(script):
    begin, parameters, stdin = 1, 4, 5
    pairs = {b"SCRIPT_FILENAME": bytes(script), b"REQUEST_METHOD": b"GET"}
    encoded = b"".join(
        struct.pack(">II", len(k) | 1 << 31, len(v) | 1 << 31) + k + v for k, v in pairs.items()
    )
    records = [(begin, struct.pack(">H6x", 1)), (parameters, encoded), (parameters, b""), (stdin, b"")]
    return b"".join(struct.pack(">BBHH2x", 1, kind, 1, len(body)) + body for kind, body in records)


def test_a_worker_of_php_fpm(box):
    """The request waits in a socket that the server inherits, and stops the server when it is done."""
    need_program("php-fpm8.2")
    script, address = box.dir / "page.php", str(box.dir / "socket")
    script.write_text(
        "<?php function render() { for ($i = $x = 0; $i < 2e7; $i++) $x += $i; return $x; }\n"
        "echo render(); posix_kill(posix_getppid(), 3);"
    )
    (box.dir / "fpm.conf").write_text(
        f"error_log = {box.dir}/log\n[www]\nlisten = {address}\npm = static\npm.max_children = 1\n"
    )
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(address)
        server.listen()
        client.connect(address)
        client.sendall(fastcgi_request(script))
        client.shutdown(socket.SHUT_WR)
        argv = ["php-fpm8.2", "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", "fpm.conf"]
        env = {"FPM_SOCKETS": f"{address}={server.fileno()}"}
        recorded = jitspy_record(
            box, argv, env, sampler="perf", flags=["-F", 2000], pass_fds=[server.fileno()]
        )
    Scenarios(recorded.frames(), script).expect("render", r"\{main\};render")


EMBEDS = """
int php_embed_init(int, char **), zend_eval_string(const char *, void *, const char *);
extern char executor_globals[];
int main(void)
{
    php_embed_init(0, 0);
    zend_eval_string("function render() { for ($i = 0; $i < 2e7; $i++); } render();", 0, "page");
    return executor_globals[15];
}
"""


def test_embedded_in_a_program_that_has_a_copy_of_its_globals(box):
    library = Path("/usr/lib/libphp8.2.so")
    need(library.exists(), str(library))
    box.bare(
        ["cc", "-no-pie", "-fno-pic", "-o", "embeds", "-x", "c", "-", "-x", "none", library], stdin=EMBEDS
    )
    recorded = jitspy_record(box, ["./embeds"], sampler="perf", flags=["-F", 2000])
    Scenarios(recorded.frames(), box.dir).expect("render", r".*\{eval\};render")
