import tracemalloc

import numpy as np
import pandas as pd
import pytest

import kinlearn as kl
from kinlearn.inputs import InputError
from kinlearn.offline import Encoder, Log, fit, inspect


def assert_same(model, other, tolerance=1e-6):
    assert sorted(model.tasks) == sorted(other.tasks)
    left, right = model.coefficients(), other.coefficients(model.tasks)
    np.testing.assert_array_equal(left.count, right.count)
    np.testing.assert_allclose(left.mean, right.mean, atol=tolerance)
    np.testing.assert_allclose(left.level, right.level, atol=tolerance)


def shards(frame):
    paths = ["first.csv", "second.csv.gz"]
    frame[:300].to_csv(paths[0], index=False)
    frame[300:].to_csv(paths[1], index=False)
    return paths


def test_a_fit_is_a_plain_bandit_over_the_logs_columns(numeric_log, monkeypatch):
    monkeypatch.setattr("kinlearn.tables.source.CHUNK_ROWS", 64)
    direct = kl.Bandit(seed=0, auto_refit=False)
    direct.learn(numeric_log.task, numeric_log.filter(like="f_"), numeric_log.reward)
    direct.refit()
    model = fit(numeric_log)
    assert_same(model, direct)
    assert model.auto_refit
    assert Encoder(model).feature_names == ["f_z", "f_y", "f_x", "f_w"]


def test_shards_merged_or_continued_give_the_fit_of_the_whole(numeric_log):
    whole, paths = fit(numeric_log), shards(numeric_log)
    first, second = map(fit, paths)
    assert_same(fit(Log(*paths)), whole)
    merged, continued = (
        fit(start=[first, second]),
        fit(numeric_log[300:].iloc[:, ::-1], start=first),
    )
    # Rounding can send the sampler of what is shared down another path.
    for model in merged, continued:
        assert_same(model, whole, tolerance=whole.coefficients().std.mean() / 2)
    assert first.coefficients().count.sum() == 300


def test_shards_on_a_cluster_find_each_others_levels(named_log):
    distributed = pytest.importorskip("distributed")
    paths = shards(named_log.sort_values("weather"))
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        processes=True,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as cluster:
        spread = fit(Log(*paths), scheduler=cluster.scheduler_address)
        with pytest.raises(InputError, match="no such file"):
            fit(Log(paths[0], "absent.csv"), scheduler=cluster.scheduler_address)
    assert_same(spread, fit(Log(*paths)))
    with pytest.raises(InputError, match="only some of the models have"):
        fit(start=[spread, fit(paths[0])])


def test_memory_does_not_grow_with_rows(numeric_log, monkeypatch):
    monkeypatch.setattr("kinlearn.tables.source.CHUNK_ROWS", 500)
    fit(numeric_log)
    peaks = []
    for copies in (20, 120):
        pd.concat([numeric_log] * copies).to_csv("log.csv", index=False)
        tracemalloc.start()
        fit("log.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_a_continued_model_keeps_its_settings_and_reports_what_is_new(named_log):
    model = fit(named_log)
    model.floor = 0.2
    waiting = model.choose(["007"], Encoder(model).candidates({"weather": "sun"}).features)
    said = []
    continued = fit(named_log[:5].assign(weather="snow"), start=model, echo=said.append)
    assert "In 5 rows, weather is new" in said[1]
    assert continued.floor == 0.2
    assert continued.is_pending(waiting.id).all()
    with pytest.raises(InputError, match="row 0: action 'cake' is not among"):
        fit(named_log.assign(action="cake"), start=model)


def test_a_list_of_tables_is_one_log(named_log):
    parts = fit([named_log[:100], named_log[100:]]).coefficients()
    assert parts.count.sum() == len(named_log)


def test_skipped_rows_leave_no_trace(named_log):
    spoiled = pd.concat([named_log[:1].assign(action="junk", reward=np.nan), named_log])
    assert_same(fit(Log(spoiled, skip_bad_rows=True)), fit(named_log))


def test_inspect_finds_the_task_that_does_not_belong(numeric_log):
    odd = numeric_log.task == "NA"
    numeric_log.loc[odd, "reward"] += 4 * numeric_log.f_y[odd]
    others = [numeric_log[~odd].assign(task=lambda log, k=k: log.task + str(k)) for k in range(3)]
    found = inspect(fit(pd.concat([numeric_log, *others])))
    assert found.tasks[0][:2] == ("NA", odd.sum())
    assert {each.name: each for each in found.features}["f_z"].shared_effect == pytest.approx(
        1, abs=0.1
    )
    assert set(list(found.directions[0])[:2]) == {"f_x", "f_w"}


def test_a_weight_is_that_many_rows(named_log):
    log = named_log.assign(n=np.arange(900) % 4)
    repeated = fit(log.loc[log.index.repeat(log.n)].drop(columns="n"), start=kl.LinUCB())
    assert_same(fit(Log(log, weight="n"), start=kl.LinUCB()), repeated)
    with pytest.raises(InputError, match="900 rows of weight 0"):
        fit(Log(log.assign(n=0), weight="n"))
    with pytest.raises(InputError, match="row 0: n is -1"):
        fit(Log(log.assign(n=log.n - 1), weight="n"))


def test_a_fit_warns_where_drift_would_mislead_it(monkeypatch):
    monkeypatch.setattr("kinlearn.offline.doubts.SAMPLE_ROWS", 3000)
    monkeypatch.setattr("kinlearn.tables.source.CHUNK_ROWS", 2000)
    random, late = np.random.default_rng(0), np.arange(10_000) >= 5000
    new = random.random(10_000) < 0.5 + 0.4 * late
    log = {"task": random.integers(9, size=10_000), "action": np.where(new, "new", "old")}
    with pytest.warns(UserWarning, match="change along this log"):
        fit(log | {"reward": random.random(10_000) < 0.3 - 0.2 * late + 0.04 * new})
