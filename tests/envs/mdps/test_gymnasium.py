"""Gymnasium's tables and its `step`."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from kinlearn.envs import gymnasium_family, lake, play_gymnasium
from kinlearn.inputs import InputError
from kinlearn.rl import FixedPolicy, UCMatrixRL

gymnasium = pytest.importorskip("gymnasium")


@pytest.mark.parametrize(
    ("env_id", "arguments", "horizon", "value"),
    [
        ("FrozenLake-v1", {}, None, 0.7442),
        ("FrozenLake8x8-v1", {}, None, 0.9132),
        ("CliffWalking-v1", {}, 200, -13),
        ("CliffWalkingSlippery-v1", {}, 200, -64.7023),
        ("Taxi-v4", {}, None, 7.93),
        ("Taxi-v4", {"is_rainy": True}, None, 3.9546),
    ],
)
def test_optimal_values(env_id, arguments, horizon, value):
    family = gymnasium_family(env_id, [arguments], horizon=horizon)
    assert family.start[0] @ family.optimal_values[0] == pytest.approx(value, abs=1e-4)


def test_outcomes_with_one_next_state_add():
    """From the start, moving right slips to state 24, or returns to 36 by the wall or the cliff."""
    family = gymnasium_family("CliffWalkingSlippery-v1", horizon=5)
    assert family.transitions[0, 0, 36, 1, 36] == pytest.approx(2 / 3)
    assert family.rewards[0, 0, 36, 1] == pytest.approx(-34)


@pytest.mark.parametrize(
    ("env_id", "arguments", "cause"),
    [
        ("Taxi-v4", [{"fickle_passenger": True}], "does not follow"),
        ("FrozenLake-v1", [{"success_rate": 1.5}], "probability"),
        ("FrozenLake-v1", [{}, {"map_name": "8x8"}], "other states"),
        ("FrozenLake-v1", [{"slippy": True}], "slippy"),
        ("FrozenLake-v1", {"success_rate": 0.5}, "list"),
        ("CliffWalking-v1", [{}], "horizon"),
        ("CartPole-v1", [{}], "table"),
        ("NoSuchLake-v1", [{}], "cannot make"),
    ],
)
def test_what_has_no_exact_regret_is_refused(env_id, arguments, cause):
    with pytest.raises(InputError, match=cause):
        gymnasium_family(env_id, arguments)


def test_the_lake_is_gymnasiums():
    """It pays one step later than Gymnasium's, on leaving the goal."""
    theirs = gymnasium_family("FrozenLake-v1", [{"success_rate": 0.6}], horizon=19)
    ours = lake(0.6, 0.6, n_tasks=1, horizon=20)
    np.testing.assert_allclose(ours.optimal_q(0)[0, :15], theirs.optimal_q(0)[0, :15], atol=1e-12)


@pytest.mark.parametrize("mode", list(gymnasium.vector.AutoresetMode))
def test_a_reset_is_never_a_transition(mode):
    env = gymnasium.make_vec(
        "FrozenLake-v1", 8, "sync", vector_kwargs={"autoreset_mode": mode}, max_episode_steps=5
    )
    table, agent = env.envs[0].unwrapped.P, FixedPolicy(np.zeros((9, 16, 4)))
    ends = set()
    for seed in range(0, 80, 8):
        played = play_gymnasium(agent, env, range(8), 9, seed=seed)
        for row, length in enumerate(played["lengths"]):
            path, terminated = played["states"][row], played["terminated"][row]
            for step in range(length):
                outcomes = table[path[step]][played["actions"][row, step]]
                ended = terminated and step == length - 1
                assert (path[step + 1], ended) in [(state, end) for _, state, _, end in outcomes]
            ends.add((bool(terminated), bool(length == 5)))
    assert ends == {(True, False), (False, True), (True, True)}


@pytest.mark.parametrize("known", [True, False])
def test_the_cliff_is_learned_through_step(known):
    family = gymnasium_family("CliffWalking-v1", horizon=30)
    rewards = family.shared_rewards[:-1] if known else None
    agent = UCMatrixRL(np.eye(48 * 4).reshape(48, 4, -1), rewards, 30)
    with gymnasium.make("CliffWalking-v1") as env:
        for _ in range(150):
            played = play_gymnasium(agent, env, "cliff", 30)
            agent.learn(**played)
    assert played["terminated"].all()
    assert played["rewards"].sum() == -13


def test_the_example_shows_transfer():
    example = runpy.run_path(Path(__file__).parents[3] / "examples" / "frozen_lakes.py")
    shared, alone = example["compare"]()
    assert shared > alone
