import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinlearn.envs import HypercubeBandits, LinearBandits, NeedleBandits, TableBandits
from kinlearn.envs.streams import stream
from kinlearn.experiments.compare.reward_tables import oboe_table
from kinlearn.inputs import InputError

SIZES = {"tasks": 7, "dimension": 8, "rank": 2, "rounds": 12, "candidates": 5}


def history(problem, action=0):
    """The features, rewards and regret of always playing one index."""
    rows = []
    for _ in range(problem.rounds):
        offer = problem.offer()
        rows.append((offer.features, *problem.pull(np.full(len(offer.tasks), action))))
    return map(np.array, zip(*rows, strict=True))


def test_streams_differ_by_name_and_by_seed():
    draws = [stream(seed, name).random() for seed in (0, 1) for name in ("noise", "contexts")]
    assert len(set(draws)) == 4
    assert stream(0, "noise").random() == draws[0]


@pytest.mark.parametrize(
    ("family", "rank"), [("low-rank", 2), ("near", 7), ("bias", 7), ("unrelated", 7)]
)
def test_families_have_unit_parameters_of_the_stated_rank(family, rank):
    theta = LinearBandits(family, **SIZES).theta
    assert np.linalg.norm(theta, axis=1) == pytest.approx(1)
    assert np.linalg.matrix_rank(theta) == rank


@given(st.sampled_from(["fresh", "fixed", "ill-conditioned"]), st.integers(0, 99))
def test_regret_is_the_gap_between_linear_means(arms, seed):
    problem = LinearBandits(arms=arms, noise_std=0, seed=seed, **SIZES)
    features, rewards, regret = history(problem, action=3)
    means = np.einsum("tnkd,nd->tnk", features, problem.theta)
    assert np.linalg.norm(features, axis=-1) == pytest.approx(1)
    assert rewards == pytest.approx(means[:, :, 3])
    assert regret == pytest.approx(means.max(axis=2) - means[:, :, 3])
    assert np.array_equal(features[0], features[1]) == (arms == "fixed")


def test_fresh_arms_are_isotropic_and_ill_conditioned_ones_are_not():
    def condition(arms, rounds):
        features, *_ = history(LinearBandits(arms=arms, tasks=200, dimension=8, rounds=8))
        rows = features[rounds].reshape(-1, 8)
        return np.linalg.cond(rows.T @ rows)

    assert condition("fresh", slice(2)) < 1.3
    assert condition("ill-conditioned", slice(2)) > 100
    assert condition("ill-conditioned", slice(8)) < 1.3


def test_the_draws_do_not_depend_on_the_actions():
    def noise(action):
        problem = LinearBandits(**SIZES)
        features, rewards, _ = history(problem, action)
        return features, rewards - np.einsum("tnd,nd->tn", features[:, :, action], problem.theta)

    assert np.array_equal(noise(0)[0], noise(4)[0])
    assert noise(0)[1] == pytest.approx(noise(4)[1])


def test_changes_of_units_change_nothing_else():
    features, rewards, regret = history(LinearBandits(**SIZES))
    units = {"reward_scale": 50, "reward_shift": -7, "feature_scale_ratio": 1e6}
    other = list(history(LinearBandits(**units, **SIZES)))
    assert np.sort((other[0] / features)[3, 2, 1]) == pytest.approx(np.geomspace(1e-3, 1e3, 8))
    assert other[1] == pytest.approx(50 * rewards - 7)
    assert other[2] == pytest.approx(50 * regret)
    scales = list(history(LinearBandits(task_scale_ratio=10, **SIZES)))[1][0] / rewards[0]
    assert scales.max() / scales.min() == pytest.approx(10)


def test_misspecification_stays_within_zeta():
    problem = LinearBandits(misspecification=0.2, noise_std=0, **SIZES)
    features, rewards, _ = history(problem)
    errors = rewards - np.einsum("tnd,nd->tn", features[:, :, 0], problem.theta)
    assert 0.19 < np.abs(errors).max() <= 0.2


def test_frozen_noise_repeats_a_reward():
    _, rewards, _ = history(LinearBandits(arms="fixed", frozen_noise=True, **SIZES))
    _, means, _ = history(LinearBandits(arms="fixed", noise_std=0, **SIZES))
    assert (rewards == rewards[0]).all()
    assert not np.allclose(rewards, means)


def test_clicks_come_at_the_stated_rate():
    _, rewards, _ = history(LinearBandits(click_rate=0.02, tasks=500, dimension=8, candidates=2))
    assert set(np.unique(rewards)) == {0, 1}
    assert rewards.mean() == pytest.approx(0.02, abs=0.002)


def test_drift_turns_tasks_within_their_subspace():
    problem = LinearBandits(drift=0.1, **SIZES)
    before = problem.theta
    list(history(problem))
    assert np.abs(problem.theta - before).max() > 0.3
    assert np.linalg.matrix_rank(np.vstack([before, problem.theta])) == 2


def test_on_the_ball_theta_is_the_best_action():
    problem = LinearBandits(arms="ball", **SIZES)
    assert problem.offer().features is None
    assert problem.pull(problem.theta).regret == pytest.approx(0, abs=1e-12)
    assert problem.pull(-problem.theta).regret == pytest.approx(2)
    with pytest.raises(InputError, match="length at most 1"):
        problem.pull(2 * problem.theta)


@pytest.mark.parametrize("grouped", [True, False])
def test_idle_play_on_a_hypercube_costs_four_times_the_lower_bound(grouped):
    problem = HypercubeBandits(tasks=12, dimension=8, rank=3, rounds=20, grouped=grouped)
    regret = problem.rounds * problem.pull(np.zeros((12, 8))).regret.sum()
    assert regret == pytest.approx(4 * problem.lower_bound)
    assert np.linalg.matrix_rank(problem.theta) == 3


def test_needles_are_nearly_linear_and_the_best_search_meets_the_lower_bound():
    shares = []
    for seed in range(300):
        problem = NeedleBandits(tasks=2, dimension=6, rank=2, rounds=9, candidates=11, seed=seed)
        arms = problem.offer().features
        regret = np.array([problem.pull(np.full(2, arm)).regret for arm in range(11)])
        assert np.abs(regret.max() - regret - arms @ problem.theta.T).max() <= 0.1 + 1e-12
        # Try the arms in order, and stay on the needle once it is found.
        misses = np.minimum(regret.argmin(axis=0), problem.rounds)
        shares.append(regret.max() * misses.sum() / problem.lower_bound)
    assert np.mean(shares) == pytest.approx(1, abs=0.07)


@given(st.integers(0, 99), st.integers(1, 9))
def test_a_table_offers_each_known_cell_until_it_is_played(seed, offered):
    table = np.arange(28.0).reshape(4, 7)
    table[0, 2:] = table[2, 5] = np.nan
    problem = TableBandits(table, np.eye(7), rounds=7, offered=offered, seed=seed)
    seen = []
    for _ in range(7):
        tasks, features, available = problem.offer()
        values = table[tasks[:, None], features.argmax(axis=2)]
        values = values if available is None else np.where(available, values, np.nan)
        rewards, regret = problem.pull(np.nanargmin(values, axis=1))
        assert regret == pytest.approx(np.nanmax(values, axis=1) - np.nanmin(values, axis=1))
        seen += rewards.tolist()
    assert sorted(seen) == table[~np.isnan(table)].tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"family": "lowrank"}, "family"),
        ({"rank": 40}, "rank"),
        ({"frozen_noise": True}, "fixed"),
        ({"arms": "ball", "misspecification": 0.1}, "ball"),
        ({"tasks": 10**7, "candidates": 10**4}, "limit"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        LinearBandits(**options)


@pytest.mark.parametrize("actions", [[0] * 6, [5] * 7, [-1] * 7, [0.0] * 7])
def test_bad_actions_are_refused(actions):
    problem = LinearBandits(**SIZES)
    problem.offer()
    with pytest.raises(InputError, match="actions"):
        problem.pull(actions)


def test_the_shipped_table_is_whole():
    table = oboe_table()
    assert (table.rewards.shape, table.features.shape) == ((418, 219), (219, 34))
    assert 0 < table.rewards.min() < table.rewards.max() <= 1
    families = [name.count("_") == 1 for name in table.feature_names]
    assert (table.features[:, families].sum(axis=1) == 1).all()


def test_a_hypercube_that_would_leave_the_unit_ball_is_refused():
    sizes = {"tasks": 2, "rank": 2, "dimension": 100}
    with pytest.raises(InputError, match="at least 209"):
        HypercubeBandits(**sizes, rounds=208)
    assert np.linalg.norm(HypercubeBandits(**sizes, rounds=209).theta, axis=1).max() <= 1
