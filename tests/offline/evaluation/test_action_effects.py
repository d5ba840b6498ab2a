import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from kinlearn.inputs import InputError
from kinlearn.offline import Log, effects

ACTIONS = np.array(["control", "aide", "small"])


def trial(tasks=25, rows=900, seed=0, room_spread=0.0):
    """Schools of very unequal size, each with a level and effects of its own."""
    random = np.random.default_rng(seed)
    rooms = random.integers(rows // 5, size=rows) if room_spread else np.arange(rows)
    task = random.choice(tasks, size=rows, p=random.dirichlet(np.full(tasks, 2)))[rooms]
    action = random.choice(3, size=rows, p=[0.5, 0.3, 0.2])[rooms]
    age = random.normal(size=rows) + 0.5 * action
    cells = 2 * random.normal(size=(tasks, 1)) + 0.5 * random.normal(size=(tasks, 3)) + [0, 0.2, 1]
    reward = cells[task, action] + 0.7 * age + room_spread * random.normal(size=rows)[rooms]
    columns = {"task": task, "action": ACTIONS[action], "age": age, "room": rooms}
    return pd.DataFrame(columns | {"reward": reward + random.normal(size=rows)})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("clustered", [False, True])
def test_it_agrees_with_a_mixed_model_from_statsmodels(clustered):
    log = trial(room_spread=0.8 * clustered)
    parts = {"cell": "0 + C(action)"} | ({"room": "0 + C(room)"} if clustered else {})
    formula = "reward ~ C(action, Treatment('control')) + age"
    theirs = smf.mixedlm(formula, log, groups="task", re_formula="1", vc_formula=parts).fit()
    ours = effects(Log(log, context="age", cluster="room" if clustered else None))

    assert ours.baseline == "control"
    assert ours.noise**2 == pytest.approx(theirs.scale, rel=0.005)
    assert ours.spread**2 / 2 == pytest.approx(theirs.vcomp[0], rel=0.02)
    for action, effect in ours.overall.items():
        (key,) = (name for name in theirs.fe_params.index if f"T.{action}" in name)
        assert effect.value == pytest.approx(theirs.fe_params[key], abs=0.002)
        # Their errors come from the Hessian of all parameters, and our quantile is Student's.
        assert (effect.high - effect.value) / theirs.bse_fe[key] == pytest.approx(2, rel=0.04)
        for task, own in theirs.random_effects.items():
            cell, control = (own.get(f"cell[C(action)[{a}]]", 0) for a in (action, "control"))
            expected = theirs.fe_params[key] + cell - control
            assert ours.in_task(task)[action].value == pytest.approx(expected, abs=0.01)


def test_intervals_in_a_task_are_those_of_hendersons_equations():
    log = trial(tasks=40).drop(columns=["age", "room"])
    ours = effects(log)
    tasks, actions = log.task.to_numpy(), pd.Index(ACTIONS).get_indexer(log.action)
    design = np.hstack([np.eye(3)[actions], np.eye(40)[tasks], np.eye(120)[3 * tasks + actions]])
    penalties = np.r_[np.zeros(3), np.full(40, 1 / 4), np.full(120, 2 / ours.spread**2)]
    covariance = np.linalg.inv(design.T @ design / ours.noise**2 + np.diag(penalties))
    for task in set(tasks):
        contrast = np.zeros(163)
        contrast[[2, 43 + 3 * task + 2]], contrast[[0, 43 + 3 * task]] = 1, -1
        found = ours.in_task(int(task))["small"]
        error = np.sqrt(contrast @ covariance @ contrast)
        assert (found.high - found.value) / error == pytest.approx(2, abs=0.1)


def test_one_task_gives_students_test():
    from scipy.stats import ttest_ind

    log = trial(tasks=1, rows=30).query("action != 'aide'")[["task", "action", "reward"]]
    groups = [log.reward[log.action == name] for name in ("small", "control")]
    assert effects(log).overall["small"][1:] == pytest.approx(
        tuple(ttest_ind(*groups).confidence_interval()), abs=1e-3
    )


def test_the_advice_names_the_best_action_overall_and_where_a_task_differs():
    log = trial(rows=6000)
    log["reward"] += log.action == "small"
    odd = log.task.mode()[0]
    log.loc[(log.task == odd) & (log.action == "aide"), "reward"] += 5
    found = effects(Log(log, context="age"), baseline="aide")
    assert (found.best.action, found.best.clear) == ("small", True)
    advice = found.best_by_task()[str(odd)]
    assert (advice.action, advice.clear) == ("aide", True)
    assert str(found).startswith("The best action overall is small")
    frame = found.to_frame()
    assert frame.action[frame.task.isna()].tolist() == ["control", "small"]
    assert len(found.to_frame("polars")) == len(frame) == 2 * 26
    with pytest.raises(InputError, match="name one of aide, control, small"):
        effects(log, baseline="large")


def test_a_lucky_action_with_one_row_is_not_the_advice():
    log = trial(rows=3000)[["task", "action", "reward"]]
    lucky = log[:1].assign(action="rare", reward=log.reward[log.task == log.task[0]].mean() + 2)
    best = effects(pd.concat([log, lucky])).best
    assert (best.action, best.rival, best.clear) == ("small", "rare", False)


def test_a_task_is_advised_only_among_its_own_actions():
    log = trial(tasks=4).query("not (task == 0 and action == 'small')")
    listing = log[["task", "action"]].drop_duplicates()
    found = effects(Log(log, actions=listing, context="age"))
    assert list(found.in_task(0)) == ["aide"]
    assert found.best_by_task()["0"].action != "small"


def test_tasks_that_never_repeat_an_action_get_no_false_certainty():
    log = trial().groupby(["task", "action"], as_index=False).reward.first()
    found = effects(log)
    assert np.isfinite(found.overall["small"]).all()
    assert found.in_task(log.task[0])["small"].high == np.inf
    assert not any(advice.clear for advice in found.best_by_task().values())


def test_actions_that_never_ran_at_the_same_time_cannot_be_compared():
    log = trial(rows=3000).assign(month=np.arange(3000) // 1500)
    log["action"] = np.where(log.month, "small", "control")
    log["reward"] += 2 * log.month
    assert not effects(Log(log, time="month", context="age")).best.clear


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e6, 1e12)])
def test_units_change_nothing(scale, shift):
    log = trial().drop(columns="room")
    moved = effects(log.assign(reward=scale * log.reward + shift, age=log.age + 2020))
    expected = effects(log).overall["small"]
    assert np.array(moved.overall["small"]) / scale == pytest.approx(expected, abs=2e-3)


def test_a_doubt_is_shown_with_the_effects():
    random, late = np.random.default_rng(0), np.linspace(0, 1, 5000)
    new = random.random(5000) < 0.1 + 0.8 * late
    log = {"task": random.integers(10, size=5000), "action": np.where(new, "new", "control")}
    found = effects(log | {"reward": random.normal(0.1 * new - late)})
    assert "time=" in found.warnings[0]
    for shown in str(found), repr(found), found._repr_html_():
        assert "time=" in shown
