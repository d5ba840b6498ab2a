"""The two rules for stock control."""

import numpy as np
import pytest

import kinlearn as kl
from kinlearn import envs, rl

SHOPS = envs.inventory(delivery_cost=1.5, n_tasks=5)
SITES = np.arange(5)


def taught(rule, shops, weeks):
    """After a log of random orders, many of which sell out."""
    shape, rng = (7, shops.n_states, shops.n_actions), np.random.default_rng(0)
    player = rl.FixedPolicy(np.zeros(shape), available=shops.available)
    for _ in range(weeks):
        rule.learn(SITES, *shops.play(player.plan(SITES, 0), SITES, 0 * SITES, rng)[:3])
    return rule


def test_the_planner_finds_the_optimal_policy_from_censored_sales(tmp_path):
    taught(rl.StockPlanner(10, 1, 0.25, 1.5), SHOPS, 500).save(tmp_path / "rule")
    rule, best = kl.load(tmp_path / "rule"), SHOPS.optimal_values[:, 0]
    assert (SHOPS.regret(rule.policy(SITES), SITES, 0 * SITES) < 0.005 * best).all()
    np.testing.assert_allclose(rule.value(SITES, 0).value, best, rtol=0.03)


def test_the_newsvendor_orders_up_to_the_quantile():
    rule = taught(rl.Newsvendor(10, 1, 0.25), SHOPS, 500)
    sums = SHOPS.demand_chances.cumsum(axis=2)
    orders = rule.plan(SITES, 0).actions[:, 0].reshape(5, 7, 11)
    levels, clear = (sums >= 0.8).argmax(axis=2), (np.abs(sums - 0.8) > 0.06).all(axis=2)
    assert clear.sum() > 20
    np.testing.assert_array_equal(orders[clear], (levels[clear, None] - np.arange(11)).clip(0))


def test_a_new_site_fills_its_shelf_and_impossible_stock_is_refused():
    rule = rl.Newsvendor(10, 1, 0.25)
    assert rule.plan("new", 0).act(0, "new", 3) == 7
    with pytest.raises(kl.InputError, match="more stock than was ordered"):
        rule.learn("new", [0, 11 + 5], [2], [0.0], terminated=False)
    assert rule.tasks == []
