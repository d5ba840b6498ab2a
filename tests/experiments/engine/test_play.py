from types import SimpleNamespace

import numpy as np
import pytest

import kinlearn as kl
from kinlearn.envs import LinearBandits, Offer, Outcome, TableBandits, simplex
from kinlearn.experiments import run
from kinlearn.experiments.engine.baselines import PooledMeans
from kinlearn.experiments.engine.play import in_turn, together
from kinlearn.inputs import InputError


class Menu:
    """Names in an order of each task's own, with a padded copy of the best that is not on offer."""

    rounds, delay = 30, 2
    names = np.array([["soup", "tea", "soup"], ["soup", "soup", "tea"]])
    available = np.array([[False, True, True], [False, True, True]])

    def offer(self):
        return Offer(np.arange(2), None, self.available)

    def names_on_offer(self):
        return self.names

    def pull(self, actions):
        assert self.available[[0, 1], actions].all()
        rewards = 1.0 * (self.names[[0, 1], actions] == "soup")
        return Outcome(rewards, 1 - rewards)


@pytest.mark.parametrize("learner", [kl.Decider, PooledMeans])
def test_a_learner_of_names_plays_a_problem_of_the_users_own(learner):
    regrets = [regret for _, regret in together(Menu(), learner(seed=0), 0)]
    assert len(regrets) == 30
    assert sum(regrets[15:]) < 3


def test_a_name_that_is_not_on_offer_is_refused():
    learner = PooledMeans()
    learner.choose = lambda *_, **__: SimpleNamespace(action=["tea", "pie"], id=None)
    with pytest.raises(InputError, match="chose an action that is not on offer"):
        next(together(Menu(), learner, 0))


@pytest.mark.parametrize(
    ("loop", "problem", "advice"),
    [
        (together, LinearBandits(tasks=2), "use Bandit"),
        (together, simplex(20, n_tasks=2), "use an agent for MDPs"),
        (in_turn, simplex(20, n_tasks=2), "use an agent for MDPs"),
    ],
)
def test_a_decider_is_refused_where_actions_have_no_names(loop, problem, advice):
    with pytest.raises(InputError, match=f"Decider chooses among named actions.*{advice}"):
        next(loop(problem, kl.Decider(), 0))


def test_a_config_names_a_decider_with_its_options(tmp_path):
    rewards = np.tile(np.arange(12.0), (30, 1))
    rewards[::4, ::3] = np.nan
    problem = {"use": "TableBandits", "rewards": rewards.tolist(), "rounds": 9, "offered": 3}
    problem |= {"features": np.arange(12.0)[:, None].tolist()}
    learners = {"Uniform": {}, "Decider": {"tune": {"floor": [0, 1]}}, "PooledMeans": {}}
    results = run({"problem": problem, "learners": learners, "seeds": 1}, tmp_path, progress=False)
    study = results["main"]
    assert not results.failures
    assert study.score("Decider").tuned == {"floor": 0}
    assert study.ratio(study.score("Decider")).value < 0.5
    assert study.ratio(study.score("PooledMeans")).value < 0.5


def test_a_table_describes_its_actions_by_their_features_unless_told_otherwise():
    arrays = np.ones((2, 3)), [[1], [2], [3]]
    described = TableBandits(*arrays, rounds=1).action_attributes
    np.testing.assert_equal(described, {"feature 0": [1, 2, 3], "action": [0, 1, 2]})
    assert TableBandits(*arrays, rounds=1, action_attributes={}).action_attributes is None
    with pytest.raises(InputError, match=r"task_attributes must be .* each of 2 values"):
        TableBandits(*arrays, rounds=1, task_attributes={"size": [1, 2, 3]})
