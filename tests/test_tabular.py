import re
import sys
from dataclasses import dataclass

import numpy as np
import pytest

from kinlearn import Decider, InputError
from kinlearn.tabular import Tabular


@dataclass(frozen=True, repr=False)
class Scores(Tabular):
    tasks: object
    values: object

    def _columns(self):
        return {"task": self.tasks, "value": self.values}


def test_a_small_result_is_shown_whole():
    shown = repr(Scores(["oslo", 17], np.array([0.123456, 12345.6])))
    assert shown == "Scores\ntask   value\noslo  0.1235\n  17  12,346"


def test_a_large_result_has_a_short_repr_that_gives_its_size():
    scores = Scores(["x" * 1000] * 100_000, np.zeros(100_000))
    assert len(repr(scores)) < 500
    assert len(scores._repr_html_()) < 2000
    assert "100,000 rows" in repr(scores)


def test_names_stay_text():
    scores = Scores(["<script>", "\x1b[2J"], [1.0, 2.0])
    assert "<td>&lt;script&gt;</td>" in scores._repr_html_()
    assert "\x1b" not in repr(scores)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_has_every_row(library):
    frame = Scores(np.array(["a", "b"] * 50, dtype=object), np.arange(100.0)).to_frame(library)
    assert type(frame).__module__.startswith(library)
    assert list(frame["task"]) == ["a", "b"] * 50
    assert list(frame["value"]) == list(range(100))


def test_a_decider_shows_its_tables_and_a_picture_of_tasks_by_actions():
    decider = Decider(seed=0)
    assert "<table" not in decider._repr_html_()
    log = {"task": ["<b>", 7] * 40, "action": ["tea", "tea", "<i>", "<i>"] * 20, "size": range(80)}
    decider.learn(log | {"reward": [1, 1, 0, 0] * 20}, context=["size"])
    view = decider._repr_html_()
    assert view.count("<table") == 3
    assert not re.search("<[bi]>", view)
    blues = [colour == "33" for colour in re.findall(r"rgba\((\d+)", view)]
    assert blues == [True, False] * 2  # tea comes first, and is better in both tasks


def test_a_library_that_is_unknown_or_absent_is_named(monkeypatch):
    with pytest.raises(InputError, match="'pandas' or 'polars'"):
        Scores([], []).to_frame("os")
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(ImportError, match="pip install polars"):
        Scores([], []).to_frame("polars")
