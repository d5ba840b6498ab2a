import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib

from kinlearn.report.page import Figure, Notice, Section, TextTable, write_page
from kinlearn.report.style import new_figure

HOSTILE = '"><script>alert(1)</script> {{ 7*7 }} $\\frac{$ & 店'


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def test_users_text_stays_text_and_the_page_needs_no_other_file(tmp_path):
    with new_figure() as (figure, (axes,)):
        axes.set_title(HOSTILE)
    blocks = [HOSTILE, Notice(HOSTILE), TextTable([HOSTILE], [[HOSTILE]], HOSTILE)]
    sections = [Section(HOSTILE, [*blocks, Figure(figure, HOSTILE)])]
    write_page(tmp_path / "page.html", HOSTILE, HOSTILE, sections)

    page = Parsed((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert page.texts.count(HOSTILE) == 10
    assert not {"script", "link"} & {tag for tag, _ in page.tags}
    (image,) = (attributes for _, attributes in page.tags if "src" in attributes)
    assert image["alt"] == HOSTILE
    drawing = ElementTree.fromstring(base64.b64decode(image["src"].split(",")[1]))
    assert not [node for node in drawing.iter() if node.tag.endswith("script")]


def test_numbers_are_set_flush_right(tmp_path):
    table = TextTable(
        ["name", "note", "value"], [["a", "fine", "-1.5"], ["b", "", 20]], highlight=[1]
    )
    write_page(tmp_path / "page.html", "", "", [Section("", [table])])
    page = (tmp_path / "page.html").read_text()
    assert re.findall(r'<td class="(\w+)"', page) == ["text", "text", "number"] * 2
    assert page.count('<tr class="highlight"><td class="text">b') == 1


def test_drawing_leaves_the_users_matplotlib_alone():
    before = dict(matplotlib.rcParams)
    with new_figure(5) as (_, panels):
        assert len(panels) == 5
    assert dict(matplotlib.rcParams) == before
