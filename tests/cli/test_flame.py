"""The flame graph, in a real browser."""

import re
from xml.etree import ElementTree

import pytest

from harness.browser import errors
from harness.commands import HOSTILE, jitspy
from harness.forge import Forge

SVG = "{http://www.w3.org/2000/svg}"


def draw(box):
    forge = Forge(box.dir / "jitspy.data")
    forge.library("/libx.so", {"native": 0})
    forge.mapping("/libx.so", 0x7000, 0x1000)
    forge.sample([0x7000], 10)
    forge.calls(["main", "fib", "fib"], 15)
    forge.calls(["main", "fib", "add"], 5)
    for name in HOSTILE:
        forge.calls(["main", name], 10)
    forge.save("run <b> & co")
    jitspy(box, "flame")
    return box.dir / "flame.svg"


def fills(path):
    groups = ElementTree.parse(path).findall(f"{SVG}g/{SVG}g")
    return {group[0].text.split("\n")[0]: group[1].get("fill") for group in groups}


def hue(fill):
    return int(fill[len("hsl(") : fill.index(",")])


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.get(path.as_uri())

    def element(self, name):
        return self.browser.execute_script("return document.getElementById(arguments[0])", name)

    def text(self, name):
        return self.element(name).get_property("textContent")

    def rect(self, name):
        """Of the outermost frame with that name."""
        script = """return Array.from(document.querySelectorAll('#frames title'))
            .find(title => title.textContent.startsWith(arguments[0] + '\\n')).nextSibling"""
        return self.browser.execute_script(script, name)

    def width(self, name):
        return self.browser.execute_script(
            "return arguments[0].getBoundingClientRect().width", self.rect(name)
        )

    def point_at(self, name):
        from selenium.webdriver import ActionChains

        return ActionChains(self.browser, duration=0).move_to_element(self.rect(name))

    def errors(self):
        return errors(self.browser)


def test_flame_graph_is_one_well_formed_file_with_a_colour_for_each_kind(box):
    path = draw(box)
    colours = fills(path)
    assert set(colours) == {"all", "main", "fib", "add", "native", *HOSTILE}
    assert hue(colours["native"]) < 60 and 100 < hue(colours["fib"]) < 150
    assert len(ElementTree.parse(path).findall(f".//{SVG}script")) == 1 and "href" not in path.read_text()


def test_differential_flame_graph_is_red_where_slower_and_blue_where_faster(box):
    for name, counts in (("a", (500, 500, 2000)), ("b", (1000, 200, 2000))):
        forge = Forge(box.dir / name)
        for function, count in zip(["up", "down", "same"], counts, strict=True):
            forge.calls([function], count)
        forge.save()
    jitspy(box, "diff", "a", "b", "--flame", "diff.svg")
    colours = fills(box.dir / "diff.svg")
    assert (hue(colours["up"]), hue(colours["down"])) == (0, 215)
    assert ",0%," in colours["same"] and ",0%," not in colours["up"]


@pytest.mark.slow
def test_click_zooms_and_reset_undoes_it(box, browser):
    page = Page(browser, draw(box))
    whole = page.width("all")
    assert page.width("fib") == pytest.approx(whole / 5, abs=2)
    page.point_at("fib").click().perform()
    assert page.width("fib") == pytest.approx(whole, abs=2) == page.width("main")
    assert (page.width("add"), page.width("a;b")) == (pytest.approx(whole / 4, abs=2), 0)
    page.element("reset").click()
    assert page.width("a;b") == pytest.approx(whole / 10, abs=2)
    assert not page.errors()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "share"), [("FIB", 20), ("<script>", 10), ("a;b", 10), ("^(add|native)$", 15), ("((", 0)]
)
def test_search_marks_frames_and_counts_their_time_once(box, browser, text, share):
    page = Page(browser, draw(box))
    before = page.rect("fib").value_of_css_property("fill")
    page.point_at("all").send_keys("/", text).perform()
    assert page.text("matched") == f"Matched: {share:.1f}%"
    assert (page.rect("fib").value_of_css_property("fill") != before) == (text == "FIB")
    assert not page.errors()


@pytest.mark.slow
def test_tooltips_show_odd_names_as_text(box, browser):
    page = Page(browser, draw(box))
    assert page.text("title") == "run <b> & co"
    for name in HOSTILE:
        page.point_at(name).perform()
        assert page.text("details") == f"{name}: 10.00%, 0.010 s, 10 samples, in [jit]"
    assert not page.errors()


@pytest.mark.slow
def test_labels_keep_their_telling_end_at_any_zoom(box, browser):
    forge = Forge(box.dir / "jitspy.data")
    name = "com.example.shop.orders.Parser.parse"
    forge.calls([name], 1)
    forge.calls(["rest"], 9)
    forge.save()
    jitspy(box, "flame")
    assert ">…s.Parser.parse<" in (box.dir / "flame.svg").read_text()
    page = Page(browser, box.dir / "flame.svg")
    label = "return arguments[0].nextSibling.textContent"
    assert re.fullmatch(r"….*Parser\.parse", browser.execute_script(label, page.rect(name)))
    page.point_at(name).click().perform()
    assert browser.execute_script(label, page.rect(name)) == name
