import numpy as np

from kinlearn.envs import LinearBandits
from kinlearn.experiments.engine.play import together
from kinlearn.experiments.presets import wider_search


def test_the_wider_search_nears_the_optimum_of_a_set_that_holds_everything(monkeypatch):
    """At rank 1 every task then takes plus or minus one unit vector, which a fine grid can find."""
    monkeypatch.setattr(wider_search, "RANDOM_STARTS", 12)  # each start is only a local search
    problem = LinearBandits(tasks=12, dimension=2, rank=1, rounds=6, candidates=2, seed=3)
    learner = wider_search.WiderSearch(1, 100, "theory", seed=0)
    list(together(problem, learner, 0))
    angles = np.linspace(0, np.pi, 2000)
    shares = []
    for _ in range(8):
        tasks, features, _ = problem.offer()
        worth = np.abs(features @ [np.cos(angles), np.sin(angles)])  # (tasks, candidates, angles)
        chosen = learner.choose(tasks, features, None).action
        shares.append(worth[tasks, chosen].sum(axis=0).max() / worth.max(axis=1).sum(axis=0).max())
    assert np.mean(shares) > 0.99
    assert min(learner.reached) < 0.9
