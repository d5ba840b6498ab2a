"""How often the 95% intervals hold the truth, for each way of holding rows out.

`python tests/offline/evaluation/test_coverage.py REPEATS` prints the manual's table.
"""

import sys
from collections import defaultdict
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from kinlearn.offline import Log, evaluate
from kinlearn.offline.evaluation import contenders

GAIN = 0.3


def trial(random, tasks, chances, base, units=None, clicks=False, spread=0.0, gain=GAIN):
    """A trial of `new` against `old`, assigned by row or by `units`, and the tasks' effects."""
    draws = random.random(len(tasks))
    new = (draws if units is None else draws[units]) < chances
    effects = gain + spread * random.normal(size=tasks.max() + 1)
    means = base + new * effects[tasks]
    rewards = 1.0 * (random.random(len(tasks)) < means) if clicks else random.normal(means)
    columns = {"task": tasks, "action": np.where(new, "new", "old"), "reward": rewards}
    columns |= {"propensity": np.where(new, chances, 1 - chances), "mine": 1.0 * new}
    return pd.DataFrame(columns), effects


def rows(random):
    tasks = np.arange(2000) % 40
    log, effects = trial(random, tasks, 0.5, 3 * random.normal(size=40)[tasks], spread=0.2)
    return Log(log), {}, GAIN, effects, 0.5 * effects.mean()


def classrooms(random, gain=GAIN):
    rooms = np.repeat(np.arange(120), random.integers(10, 30, 120))
    base = random.normal(size=20)[rooms % 20] + 0.7 * random.normal(size=120)[rooms]
    log, effects = trial(random, rooms % 20, 0.5, base, rooms, gain=gain)
    return Log(log.assign(room=rooms), cluster="room"), {}, gain, effects, 0.5 * gain


def days(random):
    """One decision a day for all stores, which share the day's luck."""
    day, tasks = np.divmod(np.arange(3000), 30)
    base = random.normal(size=30)[tasks] + 0.7 * random.normal(size=100)[day]
    log, effects = trial(random, tasks, 0.5, base, day)
    return Log(log.assign(day=day), cluster="day"), {}, GAIN, effects, 0.5 * GAIN


def drift(random, size=6000, sudden=False, **roles):
    """The rate falls from 30% to 10% while the better action's share rises from 0.5 to 0.9."""
    progress = np.arange(size) / size
    change = progress > 0.5 if sudden else progress
    tasks, chances = random.integers(20, size=size), 0.5 + 0.4 * change
    log, effects = trial(random, tasks, chances, 0.3 - 0.2 * change, clicks=True, gain=0.04)
    roles = {"time": "time"} | roles
    judged = progress > 0.7 if roles["time"] else slice(None)
    return (
        Log(log.assign(time=progress), **roles),
        {},
        0.04,
        effects,
        0.04 * (1 - chances[judged]).mean(),
    )


def drift_by_propensities(random):
    return drift(random, time=None)


def new_tasks(random):
    tasks = np.arange(3000) % 150
    log, effects = trial(random, tasks, 0.5, 3 * random.normal(size=150)[tasks], spread=0.6)
    return Log(log), {"new_tasks": True}, GAIN, effects, 0.5 * GAIN


DESIGNS = [rows, classrooms, days, drift, drift_by_propensities, new_tasks]


def quick_model(log, rows, seed):
    """Stands in for the shared model. Coverage must hold whatever predicts the rewards."""
    return contenders._ridge(log, rows, pooled=True)


@mock.patch.object(contenders, "_bandit", quick_model)
def coverage(design, seeds):
    """The shares of intervals that hold the effect, the tasks' effects, and two policies' gains."""
    hits = defaultdict(list)
    for seed in seeds:
        log, options, effect, task_effects, gain = design(np.random.default_rng(seed))
        result = evaluate(log, target="mine", baseline="old", seed=seed, **options)
        overall, table = result.effects.overall["new"], result.effects.to_frame().dropna()
        truths = task_effects[table.task.astype(int)]
        hits["effect"].append(overall.low <= effect <= overall.high)
        hits["by task"].append(np.mean((table.low <= truths) & (truths <= table.high)))
        target = result.policies["target"].gain
        hits["target"].append(target.low <= gain <= target.high)
        # Uniform play is the target half of the time, and the other action the rest.
        shares = log.sources[0].eval("propensity * (2 * mine - 1) + 1 - mine")
        share = shares[int(0.7 * len(shares)) :].mean() if log.time else shares.mean()
        uniform, truth = result.policies["uniform"].gain, gain * (0.5 - share) / (1 - share)
        hits["uniform"].append(uniform.low <= truth <= uniform.high)
        single = result.policies["best_single"].gain
        truth = gain if "action is new" in result.notes[-1] else -gain * share / (1 - share)
        hits["best single"].append(single.low <= truth <= single.high)
    return {name: float(np.mean(each)) for name, each in hits.items()}


@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover(design):
    # Of 20 true 95% intervals, five or more miss in about one try of 400.
    assert min(coverage(design, range(20)).values()) >= 0.8


def test_without_its_clusters_the_same_trial_is_not_covered():
    def unclustered(random):
        log, *rest = classrooms(random)
        return Log(log.sources[0], ignore="room"), *rest

    assert coverage(unclustered, range(12))["target"] < 0.7


def test_a_placebo_by_classroom_shows_no_gain():
    logs = [classrooms(np.random.default_rng(seed), gain=0)[0] for seed in range(8)]
    results = [evaluate(log) for log in logs]
    assert sum(result.policies["shared"].gain.low > 0 for result in results) <= 1
    assert sum(result.effects.best.clear for result in results) <= 1
    assert not any("Sharing helps" in str(result) for result in results)
    assert "`cluster=room`" in evaluate(logs[0].sources[0]).warnings[0]


def test_a_falling_rate_does_not_hide_the_better_action():
    log = drift(np.random.default_rng(0), size=40_000, sudden=True)[0].sources[0]
    assert log.groupby("action").reward.mean().idxmax() == "old"
    bare = log.drop(columns=["propensity", "mine"])
    timed = evaluate(Log(log.drop(columns="mine"), time="time"))
    assert not timed.warnings
    assert timed.policies["shared"].gain.value > 0
    for result in (timed, evaluate(Log(bare, time="time")), evaluate(log.drop(columns="mine"))):
        assert result.effects.best.action == "new"
        lead = result.effects.best.lead
        assert 0 < lead.low < 0.04 < lead.high + (lead.high - lead.value) / 2  # 3 standard errors
    dated = bare.drop(columns="time").assign(day=pd.to_datetime((365 * log.time).round(), unit="D"))
    assert "change along this log" in evaluate(bare.drop(columns="time")).warnings[0]
    assert "Name day with `time=`" in evaluate(dated.sample(frac=1, random_state=0)).warnings[0]


if __name__ == "__main__":
    seeds = range(1000, 1000 + int(sys.argv[1]))
    for each in DESIGNS:
        print(each.__name__, coverage(each, seeds), flush=True)
