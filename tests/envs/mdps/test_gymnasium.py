"""Gymnasium's tables and its `step`."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from kinlearn.envs import gymnasium_family, lake, play_gymnasium
from kinlearn.inputs import InputError
from kinlearn.rl import FixedPolicy, UCMatrixRL
from kinlearn.rl.policy import TablePolicy

gymnasium = pytest.importorskip("gymnasium")
taxi = partial(
    pytest.param,
    "Taxi-v4",
    marks=pytest.mark.skipif("Taxi-v4" not in gymnasium.registry, reason="an older Gymnasium"),
)


@pytest.mark.parametrize(
    ("env_id", "arguments", "horizon", "value"),
    [
        ("FrozenLake-v1", {}, None, 0.7442),
        ("FrozenLake8x8-v1", {}, None, 0.9132),
        ("CliffWalking-v1", {}, 200, -13),
        ("CliffWalkingSlippery-v1", {}, 200, -64.7023),
        taxi({}, None, 7.93),
        taxi({"is_rainy": True}, None, 3.9546),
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
        taxi([{"fickle_passenger": True}], "does not follow"),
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


class Corridor(gymnasium.Env):
    """The action, from -1 to 1, is added to the place and paid."""

    action_space = gymnasium.spaces.Discrete(3, start=-1)

    def __init__(self, space, observe):
        self.observation_space, self.observe = space, observe

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return self.observe(0), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.place += action
        return self.observe(self.place), float(action), self.place == -2, False, {}


class AlwaysFirst:
    def plan(self, tasks, start_states):
        return self

    def act(self, step, tasks, states):
        return np.zeros(len(tasks), int)


PLACE, REAL = gymnasium.spaces.Discrete(5, start=-2), gymnasium.spaces.Box(-9, 9, (2,))


@pytest.mark.parametrize("mode", [None, *gymnasium.vector.AutoresetMode])
@pytest.mark.parametrize(
    ("space", "observe", "path"),
    [
        (PLACE, int, [0, -1, -2]),
        (REAL, lambda x: np.array([x / 2 if x else 0, 1]), [[0, 1], [-0.5, 1], [-1, 1]]),
        (gymnasium.spaces.Tuple([PLACE, PLACE]), lambda x: (x, -x), [[0, 0], [-1, 1], [-2, 2]]),
        (
            gymnasium.spaces.Dict(b=PLACE, a=REAL),
            lambda x: {"b": x, "a": np.array([0.5, 7])},
            [[0.5, 7, 0], [0.5, 7, -1], [0.5, 7, -2]],
        ),
    ],
)
def test_states_and_actions_are_the_spaces_own(space, observe, path, mode):
    env, tasks = Corridor(space, observe), [0]
    if mode:
        makers, tasks = [lambda: Corridor(space, observe)] * 2, [0, 1]
        env = gymnasium.vector.SyncVectorEnv(makers, autoreset_mode=mode)
    played = play_gymnasium(AlwaysFirst(), env, tasks, 4)
    assert played["states"][:, :3].tolist() == [path] * len(tasks)
    assert played["rewards"].tolist() == [[-1, -1, 0, 0]] * len(tasks)
    assert not played["actions"].any()


def test_actions_that_are_not_discrete_are_refused():
    with pytest.raises(InputError, match="Discrete"):
        play_gymnasium(AlwaysFirst(), gymnasium.make("Pendulum-v1"), 0, 4)


@pytest.mark.parametrize("registered", [True, False])
def test_a_wrapper_that_the_table_knows_nothing_of_is_refused(registered, monkeypatch):
    def clipped():
        return gymnasium.wrappers.ClipReward(gymnasium.make("FrozenLake-v1"), 0, 0.5)

    spec = clipped().spec if registered else gymnasium.envs.registration.EnvSpec("A-v0", clipped)
    monkeypatch.setitem(gymnasium.registry, "Clipped-v0", spec)
    with pytest.raises(InputError, match="wrapped in ClipReward"):
        gymnasium_family("Clipped-v0", horizon=5)


def test_realised_rewards_are_the_environments_own():
    family = gymnasium_family("CliffWalkingSlippery-v1", horizon=1, realised=True)
    tasks, right = np.zeros(3000, int), TablePolicy([0], np.ones((1, 1, 49), int))
    played = family.play(right, tasks, tasks + 36, np.random.default_rng(0))
    outcomes, counts = np.unique(
        np.column_stack([played.states[:, 1], played.rewards]), axis=0, return_counts=True
    )
    assert outcomes.tolist() == [[24, -1], [36, -100], [36, -1]]
    assert counts == pytest.approx(1000, rel=0.1)
