"""A store of each version opens with its model, its counts and its pending decisions.

A fixture never changes. Each holds a snapshot, a journal after it, and decisions in every state.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from kinlearn import InputError, offline

HERE = Path(__file__).parent
RAIN = {"weather": "rain"}


@pytest.fixture
def copy(file):
    return shutil.copyfile(HERE / "store-v1.db", file)


def test_a_store_of_version_one_goes_on_where_it_stopped(start, copy):
    was, local = json.loads((HERE / "store-v1.json").read_text()), start(copy, window=60)
    local.clock.now = was["time"]
    assert local.counts(*was["counts"]) == tuple(was["counts"].values())
    for task, rewards in was["predictions"].items():
        assert local.predict(task, context=RAIN) == pytest.approx(rewards, rel=1e-6)
    assert local.decide(id="open", top=2, context=RAIN).json() == was["answer"]
    assert local.decide(actions=["cake"]).status_code == 422  # it is retired
    assert local.reward("open", 1, slot=1).status_code == 200
    local.settle(60)
    pending, learned, rows = local.counts("pending", "learned", "model_rows")
    assert (pending, learned) == (0, was["counts"]["learned"] + was["counts"]["pending"])
    assert rows == was["counts"]["model_rows"] + was["counts"]["pending"]


def test_it_is_read_as_a_log(copy):
    was = json.loads((HERE / "store-v1.json").read_text())
    assert offline.fit(copy, decider=True).rows == was["counts"]["model_rows"]


def test_a_later_version_is_refused(start, copy):
    with closing(sqlite3.connect(copy)) as connection, connection:
        connection.execute("UPDATE kinlearn_state SET version = 2")
    for opening in (start, offline.effects):
        with pytest.raises(InputError, match=r"version 2 .* upgrade"):
            opening(copy)
