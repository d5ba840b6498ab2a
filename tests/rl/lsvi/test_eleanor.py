"""ELEANOR with the theory's radius."""

import numpy as np
import pytest
from rl.lsvi.support import TASKS, D, H, play, small_family
from scipy.optimize import minimize

import kinlearn as kl
from kinlearn.theory.lone import eleanor_radius

FAMILY = small_family()


@pytest.mark.parametrize(("width", "bound"), [(1, 2), (0.05, 50), (0.1, 1.5)])
def test_the_first_step_is_the_maximum_over_the_ellipsoid_and_the_ball(width, bound):
    agent = kl.ELEANOR(FAMILY.features, 1, radius="theory", width=width, norm_bound=bound, seed=0)
    rng = np.random.default_rng(0)
    states, actions = rng.integers(7, size=(40, 2)), rng.integers(3, size=(40, 1))
    rewards = rng.random((40, 1))
    agent.learn([0] * 40, states, actions, rewards)
    direction = FAMILY.features[2, agent.plan(0, 2).act(0, 0, 2)]

    x = FAMILY.features[states[:, 0], actions[:, 0]]
    gram = x.T @ x + np.eye(D)
    centre = np.linalg.solve(gram, x.T @ rewards[:, 0])
    radius = width**2 * eleanor_radius(dimension=D, episodes=41, horizon=1, norm_bound=bound)
    limits = [
        {"type": "ineq", "fun": lambda theta: radius - (theta - centre) @ gram @ (theta - centre)},
        {"type": "ineq", "fun": lambda theta: bound**2 - theta @ theta},
    ]
    best = minimize(lambda theta: -theta @ direction, centre, constraints=limits)
    np.testing.assert_allclose(agent.solution.estimates[0, 0], centre)
    assert agent.solution.objective == pytest.approx(-best.fun, rel=2e-3)


def test_every_plan_is_feasible_and_optimistic():
    agent = kl.ELEANOR(FAMILY.features, H, radius="theory", seed=0)
    for _ in range(3):
        play(agent, FAMILY, 2)
        agent.plan(TASKS, 0)
        assert (agent.solution.slack >= 0).all()
        assert np.linalg.norm(agent.solution.coefficients, axis=2).max() <= np.sqrt(D) + 1e-9
        assert agent.solution.objective >= FAMILY.optimal_values[:, 0].sum()
