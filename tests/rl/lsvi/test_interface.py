"""What every value-based learner promises, whatever it computes."""

import copy
import zipfile

import numpy as np
import pytest
from rl.lsvi.support import (
    LEARNERS,
    TASKS,
    A,
    D,
    H,
    M,
    S,
    as_function,
    play,
    random_episodes,
    regret,
    small_family,
    table_of,
)

import kinlearn as kl
from kinlearn.envs import MDPFamily

FAMILY = small_family()
CALIBRATED = ["LSVI", "LSVIUCB", "RLSVI", "ELEANOR", "MTLRLSVI"]
every_learner = pytest.mark.parametrize("name", LEARNERS)
both_kinds = pytest.mark.parametrize(
    "features", [FAMILY.features, as_function(FAMILY.features)], ids=["table", "function"]
)


def saved(agent, path):
    agent.save(path)
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@every_learner
@both_kinds
def test_a_policy_is_fixed_and_serves_any_planned_task(name, features):
    agent = LEARNERS[name](features, H, seed=0)
    play(agent, FAMILY, 3)
    policy = agent.plan([2, "new", 2, "newer"], [0, 1, 3, 1])
    before = table_of(policy, "new")
    play(agent, FAMILY, 3)
    np.testing.assert_array_equal(table_of(policy, "new"), before)
    assert policy.act(1, ["new", 2, "new"], [4, 0, 5])[[0, 2]].tolist() == before[1, 4:6].tolist()
    assert policy.act(2, "new", 3) == before[2, 3]
    assert agent.tasks == list(range(M))
    with pytest.raises(kl.InputError, match="not in this plan"):
        policy.act(0, 1, 0)


@every_learner
@both_kinds
def test_a_refused_batch_changes_nothing(name, features, tmp_path):
    agent = LEARNERS[name](features, H, seed=0)
    play(agent, FAMILY, 2)
    before = saved(agent, tmp_path / "agent")
    for key, value in ("rewards", np.nan), ("rewards", 1e200), ("actions", A), ("states", np.inf):
        episodes = random_episodes(1, n_tasks=9)
        episodes[key] = episodes[key].astype(float)
        episodes[key][7, 1] = value
        with pytest.raises(kl.InputError, match=f"{key} .* row 7"):
            agent.learn(**episodes)
    assert saved(agent, tmp_path / "agent") == before


@pytest.mark.parametrize(
    ("make", "options", "culprit"),
    [
        (kl.LSVI, {"sharing": "low rank"}, "sharing"),
        (kl.LSVI, {"width": -1}, "width"),
        (kl.LSVI, {"horizon": 0}, "horizon"),
        (kl.LSVI, {"features": np.ones((S, D))}, "features"),
        (kl.LSVI, {"features": np.ones((1, 1, 4000)), "horizon": 1000}, "GiB"),
        (kl.LSVIUCB, {"ridge": 0}, "ridge"),
        (kl.RLSVI, {"noise_std": np.nan}, "noise_std"),
        (kl.ELEANOR, {"ridge": -1}, "ridge"),
        (kl.MTLRLSVI, {"rank": D + 1}, "rank"),
        (kl.MTLRLSVI, {"rank": 1, "radius": "proof"}, "radius"),
        (kl.MTLRLSVI, {"rank": 1, "bellman_error": -1}, "bellman_error"),
    ],
)
def test_a_bad_setting_is_named(make, options, culprit):
    with pytest.raises(kl.InputError, match=culprit):
        make(**{"features": FAMILY.features, "horizon": H} | options)


def test_a_feature_function_must_keep_its_shape():
    agent = kl.LSVI(lambda states: np.ones((len(states), A, 2 + int(states.max()))), H)
    agent.plan([0], [0.0])
    with pytest.raises(kl.InputError, match=r"must return \(1, 3, 2\)"):
        agent.plan([0], [1.0])
    with pytest.raises(kl.InputError, match="each state must have shape"):
        agent.plan([0], [[0.0, 0.0]])


@pytest.mark.parametrize("name", CALIBRATED)
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, -100)])
def test_rewards_may_lie_in_any_range(name, scale, shift):
    family = small_family(seed=4)

    def last_regret(scale, shift):
        moved = MDPFamily(
            family.transitions,
            scale * family.rewards + shift,
            H,
            start=family.start,
            features=family.features,
            noise_std=0.02 * scale,
        )
        agent = LEARNERS[name](family.features, H, seed=0)
        first = regret(agent, moved, 1)
        play(agent, moved, 40, seed=1)
        return regret(agent, moved, 10, seed=2) / (10 * first)

    assert last_regret(scale, shift) < 0.4


@pytest.mark.parametrize("name", CALIBRATED)
@pytest.mark.parametrize("reward", [-1.0, 1.0])
@pytest.mark.parametrize("continuous", [False, True])
def test_ending_an_episode_stops_its_rewards(name, reward, continuous):
    """Action 0 ends the episode and action 1 goes on. Both pay the same."""
    features, rng = np.eye(2)[None], np.random.default_rng(0)
    agent = LEARNERS[name](as_function(features) if continuous else features, 3, seed=0)
    actions = rng.integers(2, size=(600, 3))
    lengths = 1 + actions[:, :2].cumprod(axis=1).sum(axis=1)
    states, rewards = np.zeros((600, 4)), np.full((600, 3), reward)
    agent.learn(np.arange(600) % 3, states, actions, rewards, lengths=lengths, terminated=True)
    policy = agent.plan(0, 0)
    assert [policy.act(step, 0, 0) for step in (0, 1)] == [reward > 0] * 2


@every_learner
def test_awkward_data_gives_a_plan(name):
    features = FAMILY.features[:, :, [0, 0, 1, 2, 3, 4]] * [1e6, 1e6, 1e-3, 1, 0, 1e-160]
    agent = LEARNERS[name](features, H, seed=0)
    agent.learn(**random_episodes(0))
    for count, tasks, rewards in (1, 1, 0), (1, 2, 0), (300, 1, 1), (1, M, 1):
        episodes = random_episodes(count, n_tasks=tasks)
        agent.learn(**episodes | {"rewards": rewards * episodes["rewards"]})
        policy = agent.plan([*TASKS, "new"], 0)
        assert np.isin(table_of(policy, 0), range(A)).all()
    if hasattr(agent, "solution"):
        assert np.isfinite(agent.solution.coefficients).all()


@pytest.mark.parametrize("name", CALIBRATED)
def test_finite_states_keep_nothing_that_grows(name, tmp_path):
    agent, sizes = LEARNERS[name](FAMILY.features, H, seed=0), []
    for count in (400, 4000):
        agent.learn(**random_episodes(count))
        sizes.append(sum(map(len, saved(agent, tmp_path / "agent").values())))
    assert sizes[1] < 1.01 * sizes[0]


@every_learner
@both_kinds
@pytest.mark.parametrize("episodes", [0, 7])
def test_a_loaded_learner_continues_exactly(name, features, episodes, tmp_path):
    agent = LEARNERS[name](features, H, seed=0)
    play(agent, FAMILY, episodes, tasks=TASKS[:-1])
    agent.save(tmp_path / "agent")
    loaded = kl.load(tmp_path / "agent", features if callable(features) else None)
    assert type(loaded) is type(agent)
    for ours, theirs in zip(*(play(a, FAMILY, 4, seed=1) for a in (agent, loaded)), strict=True):
        np.testing.assert_array_equal(ours.actions, theirs.actions)
    assert saved(agent, tmp_path / "first") == saved(loaded, tmp_path / "second")


def test_loading_asks_for_the_feature_function(tmp_path):
    kl.LSVI(as_function(FAMILY.features), H).save(tmp_path / "agent")
    with pytest.raises(kl.InputError, match="pass that again as features"):
        kl.load(tmp_path / "agent")


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("LSVI", ["data", "flows"]),
        ("LSVI", ["fitted", "regressions", "roots"]),
        ("LSVI", ["fitted", "sample", "sites"]),
        ("MTLRLSVI", ["fitted", "bases"]),
    ],
)
def test_an_array_of_the_wrong_size_is_refused(name, place):
    agent = LEARNERS[name](FAMILY.features, H, seed=0)
    play(agent, FAMILY, 2)
    part = snapshot = copy.deepcopy(agent._snapshot())
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = part[place[-1]][1:]
    with pytest.raises(ValueError, match="shape"):
        type(agent)._from_snapshot(snapshot)
