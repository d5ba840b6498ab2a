import numpy as np
import pytest

from kinlearn.bandits import ExploreThenCommit
from kinlearn.envs import LinearBandits
from kinlearn.exploration import UnitBall
from kinlearn.inputs import InputError

# N1 = ceil(9^1.5 * 2 * sqrt(100 / 400)) = 27 and N2 = 2 * sqrt(100) = 20.
SIZES = {"tasks": 400, "dimension": 9, "rank": 2, "rounds": 100}


def played(problem, learner):
    rows = []
    for _ in range(problem.rounds):
        tasks, features, _ = problem.offer()
        decision = learner.choose(tasks, UnitBall(9) if features is None else features)
        rewards, regret = problem.pull(decision.action)
        learner.observe(decision.id, rewards)
        rows.append((decision.action, rewards, regret))
    return map(np.array, zip(*rows, strict=True))


def test_the_three_stages_follow_their_formulas():
    problem = LinearBandits(arms="ball", noise_std=0.2, **SIZES)
    actions, rewards, regret = played(problem, ExploreThenCommit(2, 100, seed=0))

    moment = np.einsum("tn,tnd,tne->de", rewards[:27] ** 2, actions[:27], actions[:27])
    basis = np.linalg.svd(moment).U[:, :2]
    assert np.abs(actions[27:47] @ basis).max(axis=2) == pytest.approx(1)
    assert np.abs(actions[26] @ basis).max(axis=1).mean() < 0.6
    for task in (0, 399):
        theta = np.linalg.lstsq(actions[27:47, task], rewards[27:47, task], rcond=1e-9)[0]
        assert actions[47:, task] == pytest.approx(np.tile(theta / np.linalg.norm(theta), (53, 1)))
    assert regret[47:].mean() < 0.02


def test_it_learns_on_finite_sets():
    *_, regret = played(LinearBandits(noise_std=0.2, **SIZES), ExploreThenCommit(2, 100, seed=0))
    assert regret[47:].mean() < 0.05 * regret[:27].mean()


def test_it_respects_a_mask_and_refuses_play_out_of_step():
    learner = ExploreThenCommit(1, 10, seed=0)
    decision = learner.choose(["a", "b"], np.eye(3), [False, True, False])
    assert decision.action.tolist() == [1, 1]
    with pytest.raises(InputError, match="rewards before"):
        learner.choose(["a", "b"], np.eye(3))
    with pytest.raises(InputError, match="latest choose"):
        learner.observe(decision.id[::-1], [0, 1])
    learner.observe(decision.id, [0, 1])
    with pytest.raises(InputError, match="same in every round"):
        learner.choose(["a", "c"], np.eye(3))
