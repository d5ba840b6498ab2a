"""`policy` and `value`, for every agent."""

import numpy as np
import pytest
from rl.agents import AGENTS, VALUE_AGENTS, at_random, log_of

import kinlearn as kl
from kinlearn import envs, rl
from kinlearn.loading import from_bytes

S, A, H, M = 4, 3, 3, 12
TASKS, STARTS = np.arange(M), np.zeros(M, np.int64)
ONE_HOT = np.eye(S * A).reshape(S, A, -1)
every_agent = pytest.mark.parametrize("name", AGENTS)


def related_tasks(seed, noise_std=0.3):
    rng = np.random.default_rng(seed)
    usual = rng.dirichlet(np.ones(S), (S, A))
    moves = rng.gamma(20 * usual, size=(M, S, A, S)) + 1e-9
    rewards = rng.random((S, A)) + 0.15 * rng.normal(size=(M, S, A))
    return envs.MDPFamily(moves / moves.sum(axis=3, keepdims=True), rewards, H, noise_std=noise_std)


def one_step(agent, tasks, actions, rewards):
    agent.learn(tasks, np.zeros((len(actions), 2)), np.c_[actions], np.c_[rewards])


@every_agent
def test_a_random_log_gives_a_good_policy_and_an_interval_that_covers(name):
    covered, widths, shares = [], [], []
    for seed in range(4):
        family = related_tasks(seed)
        log, logged_regret = log_of(family, at_random(family), 120, seed)
        agent = AGENTS[name](ONE_HOT, H)
        agent.learn(*log)
        regrets, worth = family.regret(agent.policy(TASKS), TASKS, STARTS), agent.value(TASKS, 0)
        truth = family.optimal_values[:, 0] - regrets
        covered += list((worth.low <= truth) & (truth <= worth.high))
        widths.append(np.mean(worth.high - worth.low))
        shares.append(regrets.mean() / logged_regret)
    assert np.mean(shares) < 0.3
    if name not in ("LSVI, pooled", "MTLRLSVI"):  # what they assume of these tasks is false
        assert np.mean(covered) >= 0.87
    assert np.mean(widths) < 1


@every_agent
def test_it_does_not_explore_nor_trust_a_lucky_row(name):
    """Action 0 is known to pay 1, action 1 was tried once, and action 2 never."""
    agent = AGENTS[name](np.eye(3)[None], 1)
    rewards = np.append(np.resize([0.0, 2.0], 200), 1.5)
    one_step(agent, [0] * 201, [0] * 200 + [1], rewards)
    assert agent.policy(0).act(0, 0, 0) == 0
    worth = agent.value(0, 0)
    assert 0.6 < worth.low < 1 < worth.high < 1.4
    assert worth.warning is None
    one_step(agent, [0] * 200, [1] * 200, np.resize([0.5, 2.5], 200))
    assert agent.policy(0).act(0, 0, 0) == 1


@pytest.mark.parametrize("name", ["LSVI", "BUCMatrixRL"])
def test_a_task_takes_a_gain_that_the_others_have_shown(name):
    agent, rng = AGENTS[name](np.eye(3)[None], 1), np.random.default_rng(0)
    tasks, actions = TASKS.repeat(60), rng.integers(3, size=60 * M)
    actions[:60] = 0
    one_step(agent, tasks, actions, rng.normal(actions == 2, 0.3))
    assert agent.policy([0, "new"]).act(0, [0, "new"], 0).tolist() == [2, 2]
    assert "'new'" in agent.value([1, "new"], 0).warning
    assert agent.value(1, 0).warning is None


@pytest.mark.parametrize("name", ["LSVI", "LSVI, bias", "MTLRLSVI", "BUCMatrixRL"])
@pytest.mark.parametrize("sizes", [[0, 1, 2, 3], [0, 3]])
def test_what_large_shops_earn_does_not_lure_small_ones(name, sizes):
    """Each shop has always ordered what suits its size, and the larger earn more."""
    agent, rng = AGENTS[name](np.eye(4)[None], 1), np.random.default_rng(0)
    orders = np.resize(sizes, M)
    one_step(agent, TASKS.repeat(50), orders.repeat(50), rng.normal(3 * orders.repeat(50), 0.3))
    np.testing.assert_array_equal(agent.policy(TASKS).act(0, TASKS, 0), orders)


@pytest.mark.parametrize("name", ["LSVI", "BUCMatrixRL"])
def test_tasks_of_one_episode_each_pool_what_they_saw(name):
    agent, rng = AGENTS[name](np.eye(3)[None], 1), np.random.default_rng(0)
    tasks, actions = np.arange(300), rng.integers(3, size=300)
    one_step(agent, tasks, actions, rng.normal(actions == 1, 0.5))
    assert np.mean(agent.policy(tasks).act(0, tasks, 0) == 1) > 0.9


@pytest.mark.parametrize("name", ["LSVI", "LSVIUCB", "BUCMatrixRL"])
@pytest.mark.parametrize("delivery_cost", [0, 1.5])
def test_a_good_rules_log_of_stock_gives_a_policy_as_good(name, delivery_cost):
    shops = envs.inventory(delivery_cost=delivery_cost)
    rule, rng = rl.StockPlanner(10, 1, 0.25, delivery_cost), np.random.default_rng(0)
    # The features know no weekday, which suits only an agent with a model for each step.
    features = shops.features if name in VALUE_AGENTS else (shops.n_states, shops.n_actions)
    agent = AGENTS[name](features, 7, available=shops.available)
    sites, weeks = np.arange(20), []
    for _ in range(52):
        weeks.append(shops.play(rule.plan(sites, 0), sites, 0 * sites, rng))
        rule.learn(sites, *weeks[-1][:3])
    *log, logged_regrets = map(np.concatenate, zip(*weeks, strict=True))
    agent.learn(np.tile(sites, 52), *log)
    assert shops.regret(agent.policy(sites), sites, 0 * sites).mean() < logged_regrets.mean()


@every_agent
def test_asking_changes_nothing_and_depends_on_nothing_else(name):
    family, agent = related_tasks(0), AGENTS[name](ONE_HOT, H)
    assert agent.policy([]).actions.shape == (0, H, S)
    assert "cannot tell" in agent.value("new", 0).warning
    agent.learn(*log_of(family, at_random(family), 10)[0])
    before = agent._to_bytes()
    together, worth = agent.policy(TASKS).actions, agent.value(TASKS, TASKS % S)
    assert agent._to_bytes() == before
    twin = from_bytes(before)
    np.testing.assert_array_equal(twin.policy(5).actions[0], together[5])
    assert twin.value(5, 1).value == pytest.approx(worth.value[5])
    assert twin.value(5, [0, 1, 1]).low[2] == pytest.approx(worth.low[5])
    assert worth.to_frame().columns.tolist() == ["task", "value", "low", "high"]
    with pytest.raises(kl.InputError, match="states holds 4"):
        agent.value(5, S)


@pytest.mark.parametrize("name", VALUE_AGENTS)
def test_continuous_states_get_the_policy_and_value_of_finite_ones(name):
    family = related_tasks(0)
    log, _ = log_of(family, at_random(family), 60)
    finite, smooth = (AGENTS[name](f, H) for f in (ONE_HOT, lambda s: ONE_HOT[s.astype(int)]))
    with pytest.raises(kl.InputError, match="no states yet"):
        smooth.policy(0)
    for agent in (finite, smooth):
        agent.learn(*log)
    ours, theirs = (agent.value(TASKS, STARTS) for agent in (finite, smooth))
    np.testing.assert_allclose([ours.low, ours.high], [theirs.low, theirs.high], atol=0.15)
    chosen = [agent.policy(TASKS).act(1, TASKS, TASKS % S) for agent in (finite, smooth)]
    assert np.mean(chosen[0] == chosen[1]) > 0.8


@pytest.mark.parametrize("name", ["LSVI", "LSVIUCB", "BUCMatrixRL", "UCBVI"])
def test_an_episode_that_ends_earns_no_more(name):
    """Action 0 pays 1 and goes on, and action 1 pays 1.5 and ends the episode."""
    agent, rng = AGENTS[name](np.eye(2)[None], 3), np.random.default_rng(0)
    actions = rng.integers(2, size=(900, 3))
    lengths = 1 + (1 - actions[:, :2]).cumprod(axis=1).sum(axis=1)
    ended = actions[np.arange(900), lengths - 1] == 1
    rewards = rng.normal(1 + actions / 2, 0.1)
    agent.learn(
        np.arange(900) % 3, np.zeros((900, 4)), actions, rewards, lengths=lengths, terminated=ended
    )
    assert [agent.policy(0).act(step, 0, 0) for step in range(3)] == [0, 0, 1]
    assert agent.value(0, 0).value == pytest.approx(3.5, abs=0.1)


def test_the_value_of_next_state_features_is_that_of_the_estimated_core():
    rng = np.random.default_rng(0)
    phi, psi = rng.dirichlet(np.ones(3), (S, A)), rng.dirichlet(np.ones(S), 2).T
    moves = phi @ rng.dirichlet(np.ones(2), 3) @ psi.T
    family = envs.MDPFamily([moves], rng.random((S, A)), H, features=phi, next_features=psi)
    agent = kl.BUCMatrixRL(phi, family.shared_rewards, H, psi)
    agent.learn(*log_of(family, at_random(family), 1000)[0])
    worth = agent.value(0, range(S))
    np.testing.assert_allclose(worth.value, family.optimal_values[0], atol=0.03)
    assert (worth.high - worth.low < 0.15).all()
