"""Stock control, against a shop that is run day by day."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from kinlearn.envs import inventory
from kinlearn.experiments import run
from kinlearn.inputs import InputError
from kinlearn.rl.policy import TablePolicy

DEMAND = np.random.default_rng(0).poisson([1.0, 3.0], (28, 2)).astype(float)
COSTS = {"shelf": 4, "price": 2.0, "holding_cost": 0.3, "delivery_cost": 1.1}
WIDE = pd.DataFrame(DEMAND, columns=["oslo", "007"]).assign(
    date=pd.date_range("2024-01-01", periods=28)
)


def test_the_best_profit_is_that_of_a_search_over_every_order_and_day():
    @cache
    def best(weekday, stock):
        if weekday == 7:
            return 0.0
        profits = []
        for order in range(4 - stock + 1):
            sold = np.minimum(DEMAND[weekday::7, 1], stock + order).astype(int)
            left = stock + order - sold
            later = [best(weekday + 1, units) for units in left]
            profits.append(np.mean(2.0 * sold - 0.3 * left + later) - 1.1 * (order > 0))
        return max(profits)

    assert inventory(DEMAND, **COSTS).optimal_values[1, 0] == pytest.approx(best(0, 0))


def test_play_pays_each_days_profit():
    family, tasks = inventory(DEMAND, **COSTS), np.ones(200, int)
    refill = np.broadcast_to(np.where(family.stock < 2, 4 - family.stock, 0), (1, 7, 35))
    week = family.play(TablePolicy([1], refill), tasks, 0 * tasks, np.random.default_rng(0))
    assert (family.weekday[week.states] == [0, 1, 2, 3, 4, 5, 6, 0]).all()
    stock, left = family.stock[week.states[:, :-1]], family.stock[week.states[:, 1:]]
    sold = stock + week.actions - left
    np.testing.assert_allclose(week.rewards, 2.0 * sold - 0.3 * left - 1.1 * (week.actions > 0))
    assert set(sold[:, 0]) == set(np.minimum(DEMAND[::7, 1], 4))
    assert family.features[1, 2].tolist() == [0, 0, 0, 1, 0, 1]


def test_every_form_of_a_table_gives_the_same_demand(tmp_path):
    shuffled = WIDE.sample(frac=1, random_state=0)
    long = shuffled.melt("date", var_name="Task", value_name="Demand")
    shuffled.to_csv(tmp_path / "wide.csv", index=False)
    long.to_csv(tmp_path / "long.csv", index=False, sep=";")
    for source in (shuffled, long, tmp_path / "wide.csv", tmp_path / "long.csv"):
        family = inventory(source)
        assert family.sites == ["oslo", "007"]
        np.testing.assert_array_equal(family.demand_chances, inventory(DEMAND).demand_chances)


def test_a_missing_day_is_unknown_and_not_zero():
    assert inventory([2, 1, 1, 1, 1, 1, 1, np.nan]).demand_chances[0, 0, 2] == 1


@pytest.mark.parametrize(
    ("demand", "cause"),
    [
        (DEMAND[:6], "no Sunday"),
        (DEMAND - 1, "negative"),
        (DEMAND + np.inf, "finite"),
        (WIDE.assign(date="01/02/2024"), "like 2024-01-31"),
        (pd.concat([WIDE, WIDE]), "repeats a day"),
        (WIDE[["date"]], "a column for each site"),
        (WIDE.drop(columns="date"), "no column 'date'"),
    ],
)
def test_faulty_demand_is_refused(demand, cause):
    with pytest.raises(InputError, match=cause):
        inventory(demand)


def test_the_stations_are_quiet_at_weekends():
    family = inventory()
    means = family.demand_chances @ np.arange(11)
    assert (family.n_tasks, family.sites[0]) == (20, "Austin")
    assert (means[:, 6] < 0.8 * means[:, :5].min(axis=1)).all()


def test_the_engine_hands_the_mask_to_learners(tmp_path):
    class Filler:
        def __init__(self, horizon, available=None):
            self.orders = np.tile(available.sum(axis=1) - 1, (2, horizon, 1))

        def plan(self, tasks, start_states):
            return TablePolicy(tasks.tolist(), self.orders)

        def learn(self, *episodes):
            pass

    problem = {"use": "inventory", "demand": DEMAND, "holding_cost": 0}
    learners = {"full": Filler, "Uniform": {}}
    results = run({"problem": problem, "learners": learners, "play": {"episodes": 2}}, tmp_path)
    assert results["main"].score("full").regret.value == pytest.approx(0, abs=1e-9)
    assert results["main"].score("Uniform").regret.value > 0.1
