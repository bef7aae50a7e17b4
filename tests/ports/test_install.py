"""Installing from a clone and from its packages, and the manual pages and completion that come along."""

import json
import os
import re
import shutil
import tarfile

import pytest

from harness import Box
from harness.needs import need, need_program
from harness.paths import JITSPY, ROOT, program


@pytest.fixture(scope="module")
def products():
    """What a clone of the last commit installs and packs. The clone itself is gone."""
    need_program("git", "dpkg-deb", "dpkg-shlibdeps")
    need((ROOT / ".git").exists(), "a git checkout")
    with Box() as box:
        (box.dir / ".gitconfig").write_text("[safe]\ndirectory = *\n")
        box.bare(["git", "clone", "-q", ROOT.as_uri(), "clone"])
        make = ["make", "-sC", "clone", f"-j{os.cpu_count()}", "CFLAGS=-O0", "BUILD=build"]
        box.bare([*make, "install", f"PREFIX={box.dir}/my prefix"], timeout=900)
        box.bare([*make, "dist", "deb"])
        for package in (box.dir / "clone/build").glob("jitspy[-_]*"):
            shutil.move(package, box.dir)
        staged = [f"DESTDIR={box.dir}/undone", "PREFIX=/opt/x"]
        box.bare([*make, "install", *staged])
        box.bare([*make, "uninstall", *staged])
        shutil.rmtree(box.dir / "clone")
        yield box.dir


def check_main_job(box, prefix):
    jitspy, toy = prefix / "bin/jitspy", [program("toys/ways"), "rwx", 1, 300]
    box.bare([jitspy, "record", "--keep-last", "1m", "--listen", 0, "--", *toy])
    assert json.loads(box.bare([jitspy, "report", "--json"]).stdout)["rows"][0]["kind"] == "generated"
    assert "jit_" in box.bare([jitspy, "flame", "-o", "-"]).stdout
    assert json.loads(box.bare([jitspy, "export", "--format", "firefox"]).stdout)["threads"]
    assert box.run(toy, {"LD_LIBRARY_PATH": prefix / "lib"}, preload="libjitspy.so").dump().loads
    notices = (prefix / "share/doc/jitspy/NOTICES").read_text()
    assert "Redistributions in binary form" in notices and "LESSER GENERAL PUBLIC" in notices


@pytest.mark.slow
def test_installed_clone_runs_the_main_job(box, products):
    check_main_job(box, products / "my prefix")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["install", "deb", "tarball"])
def test_each_relative_link_in_the_installed_docs_resolves(box, products, kind):
    prefix = products / "my prefix"
    if kind == "deb":
        box.bare(["dpkg-deb", "--extract", *products.glob("*.deb"), box.dir])
        prefix = box.dir / "usr"
    elif kind == "tarball":
        box.bare(["tar", "xf", *products.glob("*-linux-*.tar.gz"), "--strip-components=1"])
        prefix = box.dir
    links = [
        page.parent / target
        for page in (prefix / "share/doc/jitspy").rglob("*.md")
        for target in re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text())
    ]
    assert links and [link for link in links if not link.exists()] == []


@pytest.mark.slow
def test_uninstall_leaves_no_file(products):
    left = list((products / "undone").rglob("*"))
    assert products / "undone/opt/x/bin" in left
    assert [path for path in left if not path.is_dir() or "jitspy" in path.name] == []


@pytest.mark.slow
def test_deb_installs_and_runs_the_main_job(box, products):
    """It goes into a root of its own, so that the machine stays as it is."""
    [deb] = products.glob("*.deb")
    depends = box.bare(["dpkg-deb", "--field", deb, "Depends"]).stdout.strip()
    assert "libdw" in depends
    box.bare(["dpkg-checkbuilddeps", "-I", "-d", depends, "/dev/null"])
    root = box.dir / "root"
    (root / "var/lib/dpkg/updates").mkdir(parents=True)
    (root / "var/lib/dpkg/status").touch()
    dpkg = ["dpkg", f"--root={root}", "--log=/dev/null", "--force-depends,not-root,bad-path"]
    box.bare([*dpkg, "--install", deb])
    check_main_job(box, root / "usr")
    assert (root / "usr/share/man/man7/libjitspy.7.gz").exists()
    box.bare([*dpkg, "--purge", "jitspy"])
    assert not (root / "usr/bin/jitspy").exists()


@pytest.mark.slow
def test_binary_tarball_runs_wherever_it_is_unpacked(box, products):
    [binary] = products.glob("*-linux-*.tar.gz")
    box.bare(["tar", "xf", binary, "--strip-components=1"])
    check_main_job(box, box.dir)


@pytest.mark.slow
def test_source_tarball_has_the_sources_and_no_products(products):
    [source] = (path for path in products.glob("*.tar.gz") if "-linux-" not in path.name)
    with tarfile.open(source) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {"Makefile", "cli/main.c", "cli/formats/flame.js", "packaging/NOTICES"} <= names
    assert not any(name.startswith("build/") for name in names)


@pytest.mark.parametrize("page", ["jitspy.1", "libjitspy.7"])
def test_manual_page_renders_without_warnings(box, page):
    need_program("groff")
    run = box.bare(["groff", "-man", "-ww", "-Tascii", "-P-cbou", ROOT / "man" / page])
    assert "SEE ALSO" in run.stdout and not run.stderr


def test_manual_page_has_each_setting():
    settings = re.findall(r"(?m)^\| `(JIT\w+)`", (ROOT / "docs/settings.md").read_text())
    manual = (ROOT / "man/libjitspy.7").read_text()
    assert settings and [name for name in settings if name not in manual] == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("re", {"record", "report"}),
        ("report --j", {"--json"}),
        ("report --by ", {"function", "thread", "process", "origin", "line", "file"}),
        ("report --by = t", {"thread"}),
        ("export -f p", {"pprof"}),
        ("report -i ", set()),
        ("record -F 99 --sampler b", {"builtin"}),
        ("record --wa", {"--wall"}),
        ("record -o x -- jitsp", {"jitspy"}),
        ("top -F 99 jitsp", {"jitspy"}),
        ("record --k", {"--keep-last"}),
        ("record -o x jitsp", {"jitspy"}),
    ],
)
def test_bash_completes(box, line, expected):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _jitspy; echo "${COMPREPLY[*]}"'
    argv = ["bash", "-c", script, ROOT / "completion/jitspy.bash", "jitspy", *line.split(" ")]
    path = {"PATH": f"{JITSPY.parent}:{os.defpath}"}
    assert set(box.bare(argv, path).stdout.split()) == expected
