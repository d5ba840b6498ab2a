"""What users see: transfer, the guard, unknown rewards, bad input and saving."""

import pickle
from io import BytesIO

import numpy as np
import pytest
from rl.matrix.support import KINDS, A, H, S, build, play, regret, same_actions, small_family

from kinlearn.envs import MDPFamily, lake, one_task, orthogonal_cores, river, simplex
from kinlearn.inputs import InputError
from kinlearn.loading import load
from kinlearn.rl import UCBVI, BUCMatrixRL, FixedPolicy, PosteriorSampling, UCMatrixRL
from kinlearn.storage.archive import read_archive, write_archive

LEARNERS = [BUCMatrixRL, UCMatrixRL, UCBVI, PosteriorSampling]


def make(learner, family, **options):
    if issubclass(learner, BUCMatrixRL):
        return build(learner, family, **options)
    options.setdefault("rewards", family.shared_rewards)
    return learner(family.n_states, family.n_actions, horizon=family.horizon, **options)


def reloaded(agent, folder):
    agent.save(folder / "agent.npz")
    return load(folder / "agent.npz")


@pytest.mark.parametrize("bias", ["average", "ridge"])
@pytest.mark.parametrize(
    "family", [one_task(n_tasks=9), lake(0.5, 1, n_tasks=9)], ids=["one", "lake"]
)
def test_a_new_task_gains_from_earlier_ones(family, bias):
    agent = build(BUCMatrixRL, family, bias=bias)
    regret(agent, family, range(5), 100)
    alone = regret(build(UCMatrixRL, family), family, range(5, 9), 40)
    assert regret(agent, family, range(5, 9), 40).sum() < 0.5 * alone.sum()
    assert agent.strangers == []


def test_strangers_are_found_and_not_ruined():
    family = simplex(500, n_tasks=12, strangers=6)
    guarded, trusting = build(BUCMatrixRL, family), build(BUCMatrixRL, family, ridge=500)
    for agent in (guarded, trusting):
        play(agent, family, range(6), 60)
        agent.freeze()
    alone = regret(build(UCMatrixRL, family), family, range(6, 12), 80).sum()
    assert regret(guarded, family, range(6, 12), 80).sum() < 1.4 * alone
    assert regret(trusting, family, range(6, 12), 80).sum() > 2 * alone
    assert guarded.strangers == list(range(6, 12))


def test_orthogonal_cores_neither_help_nor_ruin():
    family = orthogonal_cores(n_tasks=8, n_actions=3, horizon=6)
    shared = regret(build(BUCMatrixRL, family), family, range(8), 60).sum()
    assert 0.6 < shared / regret(build(UCMatrixRL, family), family, range(8), 60).sum() < 1.6


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_swims_up_the_river(learner, known):
    family = river(200, n_tasks=1, n_states=4, horizon=12)
    agent = make(learner, family, **({} if known else {"rewards": None}))
    late = [rollout.regret[0] for rollout in play(agent, family, 0, 150)[-30:]]
    assert np.mean(late) < 0.1 * family.optimal_values[0, 0]


@pytest.mark.parametrize("known", [True, False])
def test_the_level_and_units_of_rewards_do_not_matter(known):
    family = small_family("mixed phi")
    plain, moved = (
        build(BUCMatrixRL, family, rewards=table if known else None, reward_range=bounds)
        for table, bounds in [
            (family.shared_rewards, (0, 1)),
            (50 * family.shared_rewards - 100, (-100, -50)),
        ]
    )
    for states, actions, rewards, _ in play(plain, family, [0, 1], 20):
        moved.learn([0, 1], states, actions, 50 * rewards - 100)
    shift = 100 * np.arange(H, 0, -1)[:, None, None]
    np.testing.assert_allclose(moved.q_values(0), 50 * plain.q_values(0) - shift, atol=1e-5)


def test_unknown_rewards_are_shared_but_a_task_may_have_its_own():
    base = small_family("tabular", n_tasks=7)
    rewards = [base.shared_rewards] * 6 + [1 - base.shared_rewards]
    family = MDPFamily(base.transitions, rewards, H, noise_std=0.1)
    agent = build(BUCMatrixRL, family, rewards=None)
    play(agent, family, range(5), 60)
    agent.freeze()
    alone = regret(build(UCMatrixRL, family, rewards=None), family, [5, 6], 100)
    member, stranger = regret(agent, family, [5, 6], 100) / alone
    assert member < 0.5
    assert stranger < 2


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("terminated", [True, False])
def test_only_termination_ends_the_value(learner, terminated):
    """Action 0 pays 1 and action 1 pays 2, but action 1 was always the last of its episode."""
    agent = make(learner, MDPFamily(np.ones((1, 1, 2, 1)), [[1.0, 2.0]], 5))
    for _ in range(100):
        agent.learn("a", [0, 0, 0], [0, 1], [1.0, 2.0], terminated=terminated)
    assert agent.plan("a", 0).act(0, "a", 0) == (0 if terminated else 1)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_repeated_task_counts_each_time(learner):
    family = small_family("tabular")
    rollout = play(FixedPolicy(np.zeros((H, S, A))), family, [0, 0, 0], 1)[0]
    batch, singly = make(learner, family), make(learner, family)
    batch.learn([0, "0", 0], *rollout[:3])
    for episode in zip(*rollout[:3], strict=True):
        singly.learn(0, *episode)
    assert batch.tasks == [0]
    np.testing.assert_equal(batch._snapshot(), singly._snapshot())


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    ("part", "value"), [(0, S), (0, -1), (0, 0.5), (1, A), (2, np.nan), (2, np.inf), (2, 1e200)]
)
def test_a_bad_row_is_named_and_changes_nothing(learner, part, value):
    family = small_family("tabular")
    agent = make(learner, family, rewards=None)
    arrays = [array.astype(float) for array in play(agent, family, [0, 1, 2], 2)[0][:3]]
    arrays[part][2, 3] = value
    before = pickle.dumps(agent._snapshot())
    with pytest.raises(InputError, match=f"{('states', 'actions', 'rewards')[part]}.*row 2"):
        agent.learn([0, "new", 2], *arrays, terminated=False)
    assert pickle.dumps(agent._snapshot()) == before


@pytest.mark.parametrize(
    "options",
    [
        {"ridge": 0},
        {"ridge": -1},
        {"ridge": np.nan},
        {"ridge": "theory"},
        {"ridge": "auto"},
        {"radius": "wide"},
        {"radius": -1},
        {"bias": "mean"},
        {"bias": np.zeros((2, 2))},
        {"mean_core": np.zeros((2, S))},
        {"features": (S, 0)},
        {"horizon": 0},
        {"delta": 2},
        {"seed": -1},
        {"rewards": np.zeros((A, S))},
        {"features": np.zeros((S, A, 2))},
        {"features": np.ones((S, A))},
        {"next_features": np.ones((S + 1, 2))},
        {"reward_range": (1, 0)},
        {"reward_features": np.ones((S, 2))},
        {"reward_range": None, "rewards": None, "radius": "theory"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_bad_argument_is_named(options):
    valid = {"features": np.ones((S, A, 2)), "rewards": np.zeros((S, A)), "horizon": H}
    with pytest.raises(InputError, match=next(iter(options))):
        BUCMatrixRL(**valid | options)


@pytest.mark.parametrize("episodes", [0, 6])
@pytest.mark.parametrize(
    ("learner", "kind", "options"),
    [
        *[(BUCMatrixRL, kind, {}) for kind in KINDS],
        (BUCMatrixRL, "tabular", {"bias": "ridge", "rewards": None}),
        (BUCMatrixRL, "tabular", {"bias": np.eye(S)[np.arange(S * A) % S]}),
        (BUCMatrixRL, "tabular", {"ridge": 2.0}),
        (
            BUCMatrixRL,
            "tabular",
            {
                "ridge": "theory",
                "episodes": 9,
                "task_variance": 1,
                "mean_core": np.full((S * A, S), 1 / S),
            },
        ),
        (BUCMatrixRL, "mixed phi", {"radius": "theory", "episodes": 9, "bias_distance": 1.0}),
        (UCMatrixRL, "mixed both", {"radius": 0.1, "ridge": 2, "rewards": None}),
        (UCBVI, "tabular", {"width": 0.1, "rewards": None, "reward_range": (0, 1)}),
        (PosteriorSampling, "tabular", {"prior": 0.01}),
    ],
)
def test_a_reloaded_learner_continues_exactly(learner, kind, options, episodes, tmp_path):
    family = small_family(kind)
    agent = make(learner, family, **options)
    play(agent, family, [0, 1], episodes)
    twin = reloaded(agent, tmp_path)
    assert same_actions(play(agent, family, [1, 2], 8), play(twin, family, [1, 2], 8))
    np.testing.assert_equal(twin._snapshot(), agent._snapshot())


def test_a_frozen_learner_and_a_fixed_policy_reload(tmp_path):
    family = small_family("mixed phi")
    frozen = build(BUCMatrixRL, family)
    play(frozen, family, [0, 1], 5)
    frozen.freeze()
    for agent in (frozen, FixedPolicy(np.zeros((H, S, A)))):
        twin = reloaded(agent, tmp_path)
        assert same_actions(play(agent, family, 2, 8), play(twin, family, 2, 8))
        np.testing.assert_equal(twin._snapshot(), agent._snapshot())


@pytest.mark.parametrize("part", ["columns", "gram", "cross", "bias"])
def test_a_file_whose_arrays_disagree_is_refused(part, tmp_path):
    family, path = small_family("tabular"), tmp_path / "agent.npz"
    agent = build(BUCMatrixRL, family)
    play(agent, family, 0, 3)
    agent.save(path)
    tree, _ = read_archive(BytesIO(path.read_bytes()))
    holder = tree["learner"]["transitions"]
    holder = holder if part == "columns" else holder["regression"]
    holder[part] = holder[part][..., :-1]
    with path.open("w+b") as file:
        write_archive(file, tree)
    with pytest.raises(InputError, match="damaged"):
        load(path)


def test_a_stranger_does_not_spoil_the_family():
    family = simplex(500, n_tasks=9, strangers=1)
    agent = build(BUCMatrixRL, family)
    play(agent, family, range(8), 40)
    agent.unfreeze()
    bias, ridge = agent.bias, agent.ridge
    play(agent, family, 8, 150)
    assert agent.strangers == [8]
    assert agent.ridge == ridge
    np.testing.assert_allclose(agent.bias, bias, atol=0.01)


def test_what_is_kept_does_not_grow_with_episodes_or_unseen_next_states():
    family = lake(n_tasks=2)
    agent = build(BUCMatrixRL, family)
    play(agent, family, [0, 1], 100)
    kept = agent._snapshot()["transitions"]["regression"]
    assert kept["gram"].shape == (2, 68)
    assert kept["cross"].shape == (2, 68, 3)


@pytest.mark.parametrize("noise_std", [0, 1e-3, 0.1])
@pytest.mark.parametrize("scale", [1, 1000])
def test_rewards_are_shared_however_little_noise_they_have(noise_std, scale):
    rng = np.random.default_rng(0)
    means, actions = rng.random(20), np.tile(np.arange(20), 50)[:, None]
    agent = BUCMatrixRL((1, 20), None, 1)
    for task in range(3):
        paid = scale * rng.normal(means[actions], noise_std)
        agent.learn([task] * 1000, np.zeros((1000, 2)), actions, paid)
    newcomer = MDPFamily(np.ones((4, 1, 20, 1)), [scale * means], 1, noise_std=scale * noise_std)
    assert regret(agent, newcomer, [3], 30)[0] < 0.1 * scale * np.sum(means.max() - means)


@pytest.mark.parametrize("learner", [BUCMatrixRL, UCMatrixRL])
def test_sizes_stand_for_one_hot_features(learner, tmp_path):
    family = small_family("tabular")
    brief = reloaded(learner((S, A), family.shared_rewards, H), tmp_path)
    assert same_actions(*(play(a, family, [0, 1], 5) for a in (brief, build(learner, family))))


def test_metadata_is_saved(tmp_path):
    agent = UCBVI(S, A, None, H)
    agent.metadata["states"] = ["low", "high"]
    assert reloaded(agent, tmp_path).metadata == {"states": ["low", "high"]}
