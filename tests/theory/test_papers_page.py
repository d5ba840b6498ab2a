"""docs/papers.md must not outlive the code and the tests that it names."""

import re
from operator import attrgetter
from pathlib import Path

import kinlearn

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "papers.md").read_text(encoding="utf-8")


def test_every_linked_test_exists():
    links = re.findall(r"\[([\w ]+)\]\((\.\./tests/\S+?)\)", PAGE)
    assert links
    for name, file in links:
        assert f"def test_{name.replace(' ', '_')}(" in (DOCS / file).read_text(encoding="utf-8")


def test_every_named_part_exists():
    files = re.findall(r"\((\.\./src/\S+?)\)", PAGE)
    names = re.findall(r"`((?:[A-Z]|envs\.|theory\.)[\w.]+)`", PAGE)
    assert files
    assert names
    assert [file for file in files if not (DOCS / file).is_file()] == []
    attrgetter(*names)(kinlearn)
