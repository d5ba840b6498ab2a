"""The store and its export, as logs."""

import json
from pathlib import Path

import pandas as pd
import pytest
from service.support import likes_soup

from kinlearn import InputError, offline
from kinlearn.offline.logs.named import named_decisions
from kinlearn.service.export import export_log


def read(*sources):
    found = named_decisions(offline.Log(*sources))
    return pd.DataFrame(found.columns | {f"context_{k}": v for k, v in found.context.items()})


def test_the_store_and_its_export_hold_the_same_learned_rows(start, store, tmp_path):
    local = start(store, window=60, control=0.5)
    local.decide(id="silent")
    local.request("DELETE", "/v1/actions/cake")
    context = {"time": "noon", "it's": 1.5, "new": True, "gap": None}
    slate = local.decide("007", [1, "cake", "é'\""], id="slate", top=2, context=context).json()
    local.reward("slate", 2.5, slot=1)
    local.clock.now += 1.25
    local.play(3, likes_soup)
    local.settle(60)
    local.decide(id="pending")

    path = tmp_path / "it's [a] log.parquet"
    said = " ".join(export_log(local.database.address, path))
    assert "Wrote 4 rows" in said
    assert "1 decision whose reward is pending" in said
    assert "1 decision with no reward" in said
    table = pd.read_parquet(path).set_index("id")
    assert table.loc["slate"].to_dict() == {
        "time": pd.Timestamp("2027-01-15 08:00"),
        "task": "007",
        "slot": 1,
        "action": str(slate["ranking"][1]),
        "propensity": slate["propensities"][1],
        "reward": 2.5,
        "offered": json.dumps([1, "é'\""]),
        "context": json.dumps(context, separators=(",", ":")),
        "control": slate["control"],
        "control_share": 0.5,
        "model_version": 1,
        "kinlearn_store": 1,
    }
    pd.testing.assert_frame_equal(read(path), read(store))

    parts = tmp_path / "a.parquet", tmp_path / "b.parquet"
    table[:1].to_parquet(parts[0])
    table[1:].to_parquet(parts[1])
    pd.testing.assert_frame_equal(read(*parts), read(store))


def test_an_export_of_version_one_is_read():
    rows = read(Path(__file__).parent / "store/export-v1.parquet")
    assert list(rows.context_weather.value_counts().items()) == [("rain", 8), ("sun", 4)]
    assert list(rows[rows.task == "17"].reward) == [1, 0]


def test_fit_and_evaluate_read_a_store(start, file):
    local = start(file, control=0.3)
    for weather in ("rain", "sun"):
        local.play(100, likes_soup, context={"weather": weather})
    local.settle()
    model = offline.fit(file, decider=True)
    assert (model.rows, model.by_action().action[0]) == (200, "soup")
    assert "200 rows" in str(offline.evaluate(file).notes)


def test_a_store_is_not_mixed_with_a_table(start, file):
    start(file)
    with pytest.raises(InputError, match="together"):
        read(file, {"task": [1], "action": [1], "reward": [1]})
