"""Data frames in, by column name, and results out as tables."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from bandits.support import history, trained
from numpy.testing import assert_allclose, assert_array_equal

import kinlearn as kl

NAMES = ["price", "size", "age"]
TASKS, FEATURES, REWARDS = history(np.array([[1.0, -2.0, 5.0]] * 2), 10)
OFFER = FEATURES[:4]


def frame(array, order=NAMES, kind=pd.DataFrame):
    return kind({name: array[:, NAMES.index(name)] for name in order})


def learned(features):
    bandit = kl.LinUCB(seed=0)
    bandit.learn(TASKS, features, REWARDS)
    return bandit


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_go_by_name_in_every_call_and_after_a_copy(kind):
    named, plain = copy.deepcopy(learned(frame(FEATURES, kind=kind))), learned(FEATURES)
    moved = frame(OFFER, ["size", "age", "price"], kind)
    for bandit, offer in (named, moved), (plain, OFFER):
        bandit.learn(0, offer, np.arange(4))
        bandit.observe(bandit.choose([0, 1], offer).id, [3.0, 4.0])
    for call in "predict", "uncertainty", "probabilities":
        assert_array_equal(getattr(named, call)(1, moved), getattr(plain, call)(1, OFFER))
    assert_array_equal(named.predict([0, 1], [frame(OFFER), moved]), plain.predict([0, 1], OFFER))


def test_single_rows_and_numbered_columns_go_by_name():
    bandit, moved = learned(frame(FEATURES)), frame(OFFER, NAMES[::-1])
    assert_array_equal(
        bandit.predict(0, [row for _, row in moved.iterrows()]), bandit.predict(0, OFFER)
    )
    plain = learned(FEATURES)
    bandit.learn(0, moved.iloc[0], 9.0)
    plain.learn(0, OFFER[0], 9.0)
    assert_array_equal(bandit.predict(0, OFFER), plain.predict(0, OFFER))
    numbered = learned(pd.DataFrame(FEATURES))
    assert_array_equal(
        numbered.predict(0, pd.DataFrame(OFFER)[[2, 0, 1]]), numbered.predict(0, OFFER)
    )


@pytest.mark.parametrize("names", [["x", "y", "z"], [0, 1, 2], ["price", "size", "years"]])
def test_names_never_seen_go_by_position(names):
    bandit = learned(frame(FEATURES))
    assert_array_equal(
        bandit.predict(0, pd.DataFrame(OFFER, columns=names)), bandit.predict(0, OFFER)
    )


def test_an_order_in_doubt_is_refused():
    bandit = learned(frame(FEATURES))
    with pytest.raises(kl.InputError, match=r"lacks the columns 'age'.*'price', 'size'"):
        bandit.predict(0, pd.DataFrame(OFFER, columns=["size", "price", "years"]))
    with pytest.raises(kl.InputError, match="another order"):
        bandit.merge(learned(frame(FEATURES, NAMES[::-1])))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_results_are_tables(library):
    bandit = learned(frame(FEATURES))
    found = bandit.coefficients()
    assert_allclose(found.to_frame(library)["std_size"], found.std[:, 1])
    assert_allclose(trained().shared().to_frame(library)["mean"], trained().shared().mean)
    for tasks, offer in (0, OFFER), ([0, 1], OFFER), (0, kl.UnitBall(3)), ([0, 1], kl.UnitBall(3)):
        decision = bandit.choose(tasks, offer)
        table = decision.to_frame(library)
        assert list(table["id"]) == np.ravel(decision.id).tolist()
        assert_array_equal(np.ravel(table["action"].to_list()), np.ravel(decision.action))


def test_large_results_print_short():
    bandit = kl.LinUCB()
    decision = bandit.choose(range(900), np.eye(30))
    assert all(
        len(repr(each)) < 1000 for each in (decision, bandit.coefficients(), bandit.shared())
    )


def test_the_notebook_view_keeps_names_as_text():
    bandit = kl.LinUCB()
    assert "0 tasks" in bandit._repr_html_()
    bandit.learn("<b>shop", pd.DataFrame(FEATURES, columns=["<i>", "b", "c"]), REWARDS)
    view = bandit._repr_html_()
    assert "&lt;b&gt;shop" in view
    assert "&lt;i&gt;" in view
    assert f'title="{bandit.coefficients().mean[0, 2]:.4g}"' in view
