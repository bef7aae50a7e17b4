"""Names as their programmers wrote them."""

import pytest

from harness import need_program
from harness.paths import program
from harness.recorder import jitspy_record


@pytest.mark.parametrize("count", [1, 2])
def test_overloads_have_their_parameters_whichever_of_them_ran(box, count):
    samples = jitspy_record(box, [program("cli/symbols/overloaded"), count]).samples()
    assert {name for name in samples if "parse" in name} == set(["parse(int)", "parse(char const*)"][:count])


@pytest.mark.slow
def test_java_names_beyond_the_basic_plane_are_whole(box):
    need_program("java", "javac")
    (box.dir / "Wide.java").write_text(
        r"""class Wide {
            static long sum;
            static void \ud840\udc0bx() { for (int i = 0; i < 100000; i++) sum = sum * 31 + i % 7; }
            public static void main(String[] words) { for (int i = 0; i < 2000; i++) \ud840\udc0bx(); }
        }"""
    )
    box.bare(["javac", "Wide.java"])
    name = "Wide.\U0002000bx"
    assert name in jitspy_record(box, ["java", "Wide"]).samples()
    assert f"{name}()" in {load.name for load in box.run(["java", "Wide"]).dump().loads}
