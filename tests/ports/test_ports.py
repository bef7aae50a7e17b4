"""The library with musl, with the oldest glibc that we promise, and on a machine that it does not know."""

import os
import re
import sys
from pathlib import Path

import pytest

from harness import LIBRARY, ROOT, need, need_program
from harness.recorder import jitspy_record
from harness.variants import make, variant

OLDEST_GLIBC = (2, 28)
RUNTIMES = Path(os.environ.get("JITSPY_RUNTIMES", "/opt/jitspy-runtimes"))
OLD_SYSROOT = RUNTIMES / "sysroot_linux-642.28/x86_64-conda-linux-gnu/sysroot"
PPC64EL_ROOT = Path(os.environ.get("JITSPY_PPC64EL_ROOT", "/opt/jitspy-ppc64el"))
EM_PPC64 = 21


def needed(box, path):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", box.bare(["readelf", "-d", path]).stdout)


def pass_toy_tests(box, build):
    """Runs the quick tests of test_toys.py on another build. Two of them are about linking with glibc."""
    argv = [sys.executable, "-B", "-m", "pytest", "-q", "tests/capture/test_toys.py", "-m", "not slow"]
    run = box.bare([*argv, "-k", "not test_library_"], {"BUILD": build}, cwd=ROOT, check=False, timeout=600)
    assert run.status == 0 and " passed" in run.stdout, run.stdout


def test_no_symbol_version_is_newer_than_the_oldest_glibc(box):
    listing = box.bare(["readelf", "-VW", LIBRARY]).stdout.partition("Version needs section")[2]
    versions = re.findall(r"Name: (\S+)", listing)
    assert versions and all(re.fullmatch(r"GLIBC_[\d.]+", version) for version in versions)
    assert max(tuple(map(int, re.findall(r"\d+", version))) for version in versions) <= OLDEST_GLIBC


@pytest.fixture(scope="module")
def old_glibc():
    need(OLD_SYSROOT.exists(), "conda-forge's sysroot_linux-64 2.28")
    return variant("old-glibc", f"SYSROOT={OLD_SYSROOT}")


@pytest.mark.slow
@pytest.mark.parametrize(("toy", "threads"), [(["ways", "rwx"], False), (["medley", "memory"], True)])
def test_worker_starts_on_the_oldest_glibc_with_or_without_libpthread(box, old_glibc, watch, toy, threads):
    host = old_glibc / "tests/toys" / toy[0]
    assert ("libpthread.so.0" in needed(box, host)) == threads
    run = box.run([host, *toy[1:]], watch | {"JITSPY_LOG": "stats", "LD_DEBUG": "libs"})
    assert set(re.findall(r"calling init: (.*)/lib(?:c|pthread)\.so", run.stderr)) == {f"{OLD_SYSROOT}/lib64"}
    assert int(re.search(r"(\d+) us of CPU time", run.stderr)[1]) > 0 and len(run.dump().loads) >= 4


@pytest.mark.slow
def test_toy_tests_pass_on_the_oldest_glibc(box, old_glibc):
    pass_toy_tests(box, old_glibc)


@pytest.fixture(scope="module")
def musl():
    need_program("musl-gcc")
    return variant("musl")


@pytest.mark.slow
def test_toy_tests_pass_with_musl(box, musl):
    assert needed(box, musl / "libjitspy.so") == needed(box, musl / "tests/toys/ways") == ["libc.so"]
    pass_toy_tests(box, musl)


def sample_with_musl(box, musl, host, scenario):
    """Each scenario spins for 100 ms of its thread's own CPU time, so a busy machine costs it no samples."""
    argv = [musl / "tests/preload/sampler" / host, scenario]
    assert needed(box, argv[0]) == ["libc.so"]
    recorded = jitspy_record(box, argv, {"JITSPY_LIBRARY": musl / "libjitspy.so"}, sampler="builtin")
    assert recorded.run.stdout == box.bare(argv).stdout
    return recorded


@pytest.mark.slow
def test_builtin_sampler_unwinds_generated_code_with_musl(box, musl):
    stack = sample_with_musl(box, musl, "work", "through_generated").stacks().most_common(1)[0][0]
    assert re.search(r"through_generated;jit_[0-9a-f]{10};light$", ";".join(stack))


@pytest.mark.slow
def test_builtin_sampler_follows_both_kinds_of_thread_with_musl(box, musl):
    assert {"first", "second"} <= set(sample_with_musl(box, musl, "work", "threads").samples("thread"))


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["blocks_every_signal", "signals_itself_with_urg", "tiny_altstack"])
def test_builtin_sampler_shares_signals_with_musl(box, musl, scenario):
    assert sample_with_musl(box, musl, "signals", scenario).samples()["burn"] > 0


@pytest.mark.slow
def test_unknown_machine_gets_a_name_for_each_whole_write(box):
    need_program("powerpc64le-linux-gnu-gcc", "qemu-ppc64le")
    need(PPC64EL_ROOT.exists(), f"scripts/unpack-foreign ppc64el {PPC64EL_ROOT} libcapstone-dev")
    build = variant("ppc64el", f"SYSROOT={PPC64EL_ROOT}")
    qemu = ["qemu-ppc64le", "-L", "/usr/powerpc64le-linux-gnu", "-E", f"LD_PRELOAD={build}/libjitspy.so"]
    run = box.bare([*qemu, build / "tests/ports/copier"])
    made = {int(start, 16): bytes.fromhex(code) for start, code in map(str.split, run.stdout.splitlines())}
    loads = [run.dump().at(start) for start in made]
    assert run.stderr == "" and run.dump().machine == EM_PPC64
    # Zeros that are written over zeros are no part of new code.
    assert {load.start: load.code.rstrip(b"\0") for load in loads} == {
        start: code.rstrip(b"\0") for start, code in made.items()
    }
    assert len({load.name for load in loads if re.fullmatch(r"jit_[0-9a-f]{10}", load.name)}) == 2


def test_makefile_honours_cc_cflags_and_ldflags(box):
    settings = {"CC": "env CHOSEN=1 cc", "CPPFLAGS": "-DCHOSEN", "CFLAGS": "-Og", "LDFLAGS": "-Wl,-O1"}
    dry_run = ["-n", f"BUILD={box.dir}/build", "all"]
    as_arguments = make(*dry_run, *map("=".join, settings.items()))
    from_environment = box.bare(["make", *dry_run], settings, cwd=ROOT).stdout
    for printed in (as_arguments, from_environment):
        commands = [line for line in printed.replace("\\\n", "").splitlines() if " -o " in line]
        links = [line for line in commands if " -c " not in line]
        assert len(links) >= 2 and all(" -Wl,-O1 " in line for line in links)
        for line in commands:
            assert line.startswith(settings["CC"]) and " -Og " in line and " -O2 " not in line
            assert line in links or (" -DCHOSEN " in line and " -fPIC " in line)
