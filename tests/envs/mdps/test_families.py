"""MDP families, against brute force and simulation."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rl.matrix.support import KINDS, small_family

from kinlearn.envs import MDPFamily, lake, one_task, orthogonal_cores, river, simplex
from kinlearn.inputs import InputError
from kinlearn.rl.policy import TablePolicy


def staged_family(seed, **options):
    """2 tasks, 3 states, 2 actions and 2 steps, each step with its own tables."""
    rng = np.random.default_rng(seed)
    transitions = rng.multinomial(3, np.ones(3) / 3, (2, 2, 3, 2)) / 3
    return MDPFamily(transitions, rng.random((2, 2, 3, 2)), 2, **options)


def value_of(family, task, table):
    values, states = np.zeros(3), np.arange(3)
    for step in (1, 0):
        place = task, step, states, table[step]
        values = family.rewards[place] + family.transitions[place] @ values
    return values


@given(st.integers(0, 999))
def test_regret_is_the_gap_to_the_best_of_all_policies(seed):
    family = staged_family(seed)
    tables = np.reshape(list(itertools.product(range(2), repeat=6)), (-1, 2, 3))
    values = np.array([value_of(family, 1, table) for table in tables])
    policy = TablePolicy([1], tables[None, seed % 64])
    found = family.regret(policy, [1, 1, 1], [0, 1, 2])
    np.testing.assert_allclose(found, values.max(axis=0) - values[seed % 64], atol=1e-12)


@pytest.mark.parametrize("noise", [{"noise_std": 0.5}, {"pay": [1.0, 2.0]}])
def test_rollouts_follow_the_model(noise):
    family, rng = staged_family(0, start=[0.2, 0.0, 0.8], **noise), np.random.default_rng(0)
    table, tasks = rng.integers(2, size=(1, 2, 3)), np.ones(40_000, int)
    starts = family.start_states(tasks, rng)
    rollout = family.play(TablePolicy([1], table), tasks, starts, rng)
    np.testing.assert_allclose(np.bincount(starts) / len(tasks), [0.2, 0, 0.8], atol=0.01)
    expected = value_of(family, 1, table[0])[starts].mean()
    assert rollout.rewards.sum(axis=1).mean() == pytest.approx(expected, abs=0.02)
    if "pay" in noise:
        assert set(rollout.rewards[:, 1]) == {0.0, 2.0}
    else:
        assert rollout.rewards[starts == 2, 0].std() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"transitions": np.full((1, 2, 3, 2), 0.4)}, r"transitions\[0, 0, 0\].*0.8"),
        ({"transitions": np.tile([1.5, -0.5], (1, 2, 3, 1))}, "least is -0.5"),
        ({"transitions": np.full((2, 3, 2), 0.5)}, "transitions must be"),
        ({"transitions": np.full((1, 3, 2, 3, 2), 0.5)}, "transitions must be"),
        ({"rewards": np.zeros((3, 2))}, "rewards"),
        ({"rewards": np.full((2, 3), np.nan)}, "rewards"),
        ({"start": 2}, "start"),
        ({"start": [0.5, 0.6]}, "start"),
        ({"features": np.ones((2, 2, 4))}, "features"),
        ({"pay": 0.5}, "pay"),
        ({"pay": 1, "realised": True}, "only one"),
        ({"mean": np.full((2, 2, 2), 0.5)}, "mean"),
        ({"available": [[1, 0, 0], [0, 0, 0]]}, "state 1 with no action"),
        ({"available": [[0, 1, 2], [0, 1, 2]]}, "only True and False"),
        ({"transition_rewards": np.ones((2, 3))}, "transition_rewards"),
    ],
)
def test_an_invalid_mdp_is_refused(change, cause):
    valid = {"transitions": np.full((1, 2, 3, 2), 0.5), "rewards": np.ones((2, 3)), "horizon": 4}
    with pytest.raises(InputError, match=cause):
        MDPFamily(**valid | change)


def test_an_action_out_of_range_is_refused():
    with pytest.raises(InputError, match="policy's actions"):
        staged_family(0).regret(TablePolicy([0], np.full((1, 2, 3), 2)), [0], [0])


@pytest.mark.parametrize("kind", KINDS)
def test_cores_give_back_the_transitions(kind):
    family = small_family(kind)
    psi = np.eye(6) if family.next_features is None else family.next_features
    rebuilt = np.einsum("sai,gij,tj->gsat", family.features, family.cores(), psi)
    np.testing.assert_allclose(rebuilt, family.transitions[:, 0], atol=1e-12)


def test_features_that_cannot_express_the_transitions_have_no_core():
    tabular = small_family("tabular")
    family = MDPFamily(tabular.transitions, tabular.rewards, 7, features=np.ones((6, 3, 1)))
    with pytest.raises(InputError, match="not linear"):
        family.cores()


@pytest.mark.parametrize("make", [simplex, river, lake])
def test_tasks_scatter_around_the_mean_task(make):
    family = make(n_tasks=1000, seed=1)
    mean = family.mean_task().transitions[0]
    np.testing.assert_allclose(family.transitions.mean(axis=0), mean, atol=0.025)
    np.testing.assert_array_equal(make(n_tasks=2, seed=1).transitions, family.transitions[:2])


def test_the_corner_cases():
    assert np.ptp(one_task(n_tasks=3).cores(), axis=0).max() == 0
    cores = orthogonal_cores(n_tasks=5).cores()
    np.testing.assert_allclose(np.einsum("gij,hij->gh", cores, cores), 5 * np.eye(5), atol=1e-9)


MASK = np.array([[True, False], [True, True], [False, True]])


@given(st.integers(0, 999))
def test_regret_is_the_gap_to_the_best_policy_that_the_mask_allows(seed):
    free, family = staged_family(seed), staged_family(seed, available=MASK)
    tables = np.reshape(list(itertools.product(range(2), repeat=6)), (-1, 2, 3))
    tables = tables[MASK[np.arange(3), tables].all(axis=(1, 2))]
    values = np.array([value_of(free, 1, table) for table in tables])
    found = family.regret(TablePolicy([1], tables[None, seed % 4]), [1, 1, 1], [0, 1, 2])
    np.testing.assert_allclose(found, values.max(axis=0) - values[seed % 4], atol=1e-12)


def test_an_unavailable_action_is_refused_only_where_it_can_be_reached():
    stay = np.eye(3)[None, :, None].repeat(2, axis=2) * MASK[..., None]  # the rest are left zero
    family, first_action = MDPFamily(stay, 1.0, 2, available=MASK), np.zeros((1, 2, 3), int)
    assert family.regret(TablePolicy([0], first_action), [0], [0]) == 0
    with pytest.raises(InputError, match="not available"):
        family.play(TablePolicy([0], first_action), [0], [2], np.random.default_rng(0))


@pytest.mark.parametrize("shape", [(3, 2, 3), (2, 3, 2, 3), (2, 2, 3, 2, 3)])
def test_realised_rewards_follow_the_next_state_and_average_to_the_expected(shape):
    rng, tasks = np.random.default_rng(0), np.ones(20_000, int)
    prizes, policy = rng.random(shape), TablePolicy([1], rng.integers(2, size=(1, 2, 3)))
    plain, expected, realised = (
        staged_family(0, **options).play(policy, tasks, tasks, np.random.default_rng(1))
        for options in (
            {},
            {"transition_rewards": prizes},
            {"transition_rewards": prizes, "realised": True},
        )
    )
    own = np.broadcast_to(prizes if len(shape) == 3 else prizes[1], (2, 3, 2, 3))
    won = own[[0, 1], plain.states[:, :-1], plain.actions, plain.states[:, 1:]]
    np.testing.assert_allclose(realised.rewards, plain.rewards + won)
    np.testing.assert_allclose(realised.rewards.mean(0), expected.rewards.mean(0), atol=0.01)
    assert np.ptp(expected.rewards[:, 0]) == 0
    np.testing.assert_array_equal(realised.regret, expected.regret)


def test_overlapping_regions_give_a_small_core():
    family = simplex(n_tasks=3, n_states=30, n_next_features=4)
    psi, cores = family.next_features, family.cores()
    assert np.count_nonzero(psi.T @ psi) == 16
    assert cores.shape == (3, 10, 4)
    np.testing.assert_allclose(cores.sum(axis=2), 1)
    np.testing.assert_allclose(
        family.features @ cores[:, None] @ psi.T, family.transitions[:, 0], atol=1e-12
    )


def test_regret_is_the_mean_of_eq_1s_realised_regret():
    family, tasks = staged_family(3), np.ones(40_000, int)
    policy = TablePolicy([1], np.zeros((1, 2, 3), int))
    played = family.play(policy, tasks, 0 * tasks, np.random.default_rng(0))
    realised = family.optimal_values[1, 0] - played.rewards.sum(axis=1)
    assert realised.std() > 0
    assert realised.mean() == pytest.approx(played.regret[0], abs=0.01)
