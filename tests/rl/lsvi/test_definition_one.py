"""MTLR-LSVI's and ELEANOR's plans against Definition 1, rebuilt from the raw transitions."""

from itertools import product

import numpy as np
import pytest
from rl.lsvi.support import (
    TASKS,
    A,
    D,
    H,
    K,
    M,
    S,
    as_function,
    play,
    random_episodes,
    regression,
    small_family,
    table_of,
)
from scipy.optimize import least_squares, minimize

import kinlearn as kl
from kinlearn import envs, theory


def with_level(features):
    return np.concatenate([np.ones((*features.shape[:2], 1)), features], axis=2)


def regressions(solution, inputs, episodes, step):
    """Each task's rows and targets, where the next values are those of the solution."""
    later = np.append(solution.coefficients[1:], 0 * solution.coefficients[:1], axis=0)[step]
    return [
        regression(inputs, episodes, task, step, (inputs @ theta).max(axis=1))
        for task, theta in zip(solution.tasks, later, strict=True)
    ]


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize(
    "options",
    [{"ridge": 0.7}, {"radius": "theory", "norm_bound": 1.5}, {"radius": 0.3, "norm_bound": 1.0}],
    ids=["calibrated", "theory", "number"],
)
def test_every_plan_is_feasible(options, continuous):
    family, rng = small_family(envs.lock), np.random.default_rng(0)
    features = as_function(family.features) if continuous else family.features
    agent = kl.MTLRLSVI(features, H, K, seed=0, **options)
    inputs, penalties = family.features, np.ones(D)
    if "radius" not in options:
        inputs, penalties = with_level(inputs), [0.01] + [0.7] * D
    episodes = random_episodes(0)
    for episode in range(12):
        tasks = TASKS[: 2 + episode]  # they join one by one
        starts = family.start_states(tasks, rng)
        policy, solution = agent.plan(tasks, starts), agent.solution
        q = np.einsum("sap,htp->htsa", inputs, solution.coefficients)
        assert solution.objective == pytest.approx(q[0, tasks, starts].max(axis=1).sum())
        for step in range(H):
            estimate, chosen = solution.estimates[step], solution.coefficients[step]
            used = sum(
                np.sum((x @ gap) ** 2) + gap**2 @ penalties
                for (x, _), gap in zip(
                    regressions(solution, inputs, episodes, step), chosen - estimate, strict=True
                )
            )
            assert used <= solution.radii[step] * (1 + 1e-7)
            assert solution.slack[step] == pytest.approx(solution.radii[step] - used, abs=1e-8)
            for theta in (estimate, chosen):
                assert np.linalg.matrix_rank(theta, tol=1e-8) <= K
                assert np.linalg.norm(theta, axis=1).max() <= options.get("norm_bound", 1e9) + 1e-8
        for task in tasks:
            played = np.take_along_axis(q[:, task], table_of(policy, task)[..., None], axis=2)
            np.testing.assert_allclose(played[..., 0], q[:, task].max(axis=2), atol=1e-12)
        played = dict(
            zip(episodes, (tasks, *family.play(policy, tasks, starts, rng)[:3]), strict=True)
        )
        agent.learn(**played)
        episodes = {name: np.concatenate([episodes[name], played[name]]) for name in played}


@pytest.mark.parametrize("radius", ["calibrated", 0.2])
def test_a_solver_cannot_improve_on_the_fit_of_eq_15(radius):
    family = small_family(seed=3)
    agent = kl.MTLRLSVI(family.features, H, K, radius=radius, ridge=1.0, norm_bound=50, seed=0)
    columns = zip(*(rollout[:3] for rollout in play(agent, family, 80)), strict=True)
    episodes = dict(
        zip(("states", "actions", "rewards"), map(np.concatenate, columns), strict=True)
    )
    episodes["tasks"] = np.tile(TASKS, 80)
    agent.plan(TASKS, 0)
    calibrated = radius == "calibrated"
    inputs = with_level(family.features) if calibrated else family.features
    for step in range(H):
        rows = regressions(agent.solution, inputs, episodes, step)

        def residuals(theta, rows=rows):
            errors = [x @ own - y for (x, y), own in zip(rows, theta, strict=True)]
            return np.concatenate([*errors, calibrated * theta[:, 1:].ravel()])

        def factored(v):
            return residuals(v[: M * K].reshape(M, K) @ v[M * K :].reshape(K, -1))

        estimate = agent.solution.estimates[step]
        left, sizes, right = np.linalg.svd(estimate)
        best = least_squares(factored, np.append(left[:, :K] * sizes[:K], right[:K]), max_nfev=50)
        assert np.sum(residuals(estimate) ** 2) <= 2 * best.cost * 1.005


def solver_optimum(episodes, starts, horizon, radius):
    """Definition 1 at rank 1 by SLSQP from many starts, and its value with no optimism.

    Features are one-hot and each has 3 rows, so eq 15 is a truncated SVD and V = 4 I.
    """
    features, count = np.eye(4).reshape(2, 2, 4), len(starts)

    def fit(step, later):
        values = later.reshape(count, 2, 2).max(axis=2)
        rows = [regression(features, episodes, task, step, values[task]) for task in range(count)]
        left, sizes, right = np.linalg.svd([x.T @ y / 3 for x, y in rows])
        return sizes[0] * np.outer(left[:, 0], right[0])

    def thetas(v):
        return [np.outer(part[:count], part[count:]) for part in v.reshape(horizon, -1)]

    def slack(v):
        chosen = [*thetas(v), np.zeros((count, 4))]
        return [
            radius - 4 * np.sum((chosen[h] - fit(h, chosen[h + 1])) ** 2) for h in range(horizon)
        ]

    def value(theta):
        return theta.reshape(count, 2, 2)[np.arange(count), starts].max(axis=1).sum()

    rng, best, greedy = np.random.default_rng(0), -np.inf, np.zeros((count, 4))
    for _ in range(4):
        found = minimize(
            lambda v: -value(thetas(v)[0]),
            rng.uniform(0.3, 1.2, horizon * (count + 4)),
            method="SLSQP",
            constraints={"type": "ineq", "fun": slack},
        )
        if min(slack(found.x)) > -1e-5:
            best = max(best, -found.fun)
    for step in reversed(range(horizon)):
        greedy = fit(step, greedy)
    return best, value(greedy)


@pytest.mark.parametrize("horizon", [1, 2])
def test_the_objective_is_near_a_general_solvers(horizon):
    shares = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        tasks, pairs, _ = np.array(list(product(range(3), range(4), range(3)))).T
        path = np.column_stack(
            [pairs]
            + [
                np.concatenate([rng.permutation(pairs[:12]) for _ in range(3)])
                for _ in range(horizon)
            ]
        )
        episodes = {"tasks": tasks, "states": path // 2, "actions": path[:, :-1] % 2}
        episodes["rewards"] = rng.random((36, horizon))
        agent = kl.MTLRLSVI(
            np.eye(4).reshape(2, 2, 4), horizon, 1, radius=1.0, norm_bound=50, seed=0
        )
        agent.learn(**episodes)
        agent.plan([0, 1, 2], [0, 1, 0])
        best, greedy = solver_optimum(episodes, [0, 1, 0], horizon, 1.0)
        assert best > greedy + 0.3
        shares.append((agent.solution.objective - greedy) / (best - greedy))
    assert min(shares) > 0.9
    assert np.median(shares) == pytest.approx(1, abs=0.02)


def test_a_horizon_of_one_is_the_bandits_problem():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(S, A, D)) / np.sqrt(D)
    theta = rng.normal(size=(M, K)) @ rng.normal(size=(K, D)) / 5
    episodes = random_episodes(40, horizon=1)
    chosen = features[episodes["states"][:, 0], episodes["actions"][:, 0]]
    rewards = np.vecdot(chosen, theta[episodes["tasks"]]) + 0.1 * rng.normal(size=len(chosen))
    agent = kl.MTLRLSVI(features, 1, K, radius=0.5, norm_bound=2.0, seed=0)
    bandit = kl.MTLROFUL(K, radius=0.5, norm_bound=2.0, seed=0)
    agent.learn(**episodes | {"rewards": rewards[:, None]})
    bandit.learn(episodes["tasks"], chosen, rewards)

    starts = rng.integers(S, size=M)
    actions = agent.plan(TASKS, starts).act(0, TASKS, starts)
    region, solution = bandit.confidence_set(), agent.solution
    np.testing.assert_allclose(solution.estimates[0], region.centre, atol=5e-3)
    np.testing.assert_allclose(solution.grams[0], region.gram, atol=1e-9)
    np.testing.assert_array_equal(actions, bandit.choose(TASKS, features[starts]).action)
    played = features[starts, actions]
    assert solution.objective == pytest.approx(np.vdot(played, region.furthest(played)), rel=0.01)


def test_the_theory_radius_is_lemma_9s_and_holds_the_true_backups():
    family = small_family()
    known = {"episodes": 20, "delta": 0.1, "bellman_error": 0.02, "norm_bound": 3.0}
    agent = kl.MTLRLSVI(family.features, H, K, radius="theory", seed=0, **known)
    play(agent, family, 10)
    agent.plan(TASKS, 0)
    solution = agent.solution
    np.testing.assert_allclose(
        solution.radii, theory.lsvi_radius(tasks=M, dimension=D, rank=K, **known)
    )
    assert solution.objective >= family.optimal_values[:, 0].sum()  # Lemma 12
    values = (family.features @ solution.coefficients[1].T).max(axis=1).T
    backups = family.rewards[:, 0] + np.einsum("msat,mt->msa", family.transitions[:, 0], values)
    truth = backups.reshape(M, -1) @ np.linalg.pinv(family.features.reshape(-1, D)).T
    gaps = truth - solution.estimates[0]
    assert np.einsum("mi,mij,mj->", gaps, solution.grams[0], gaps) <= solution.radii[0]


def test_eleanor_fits_each_task_alone_and_reaches_its_boundary():
    features, episodes = small_family().features, random_episodes(15)
    agent, inputs = kl.ELEANOR(features, H, ridge=2.0, seed=0), with_level(features)
    agent.learn(**episodes)
    agent.plan([4, 1], [0, 2])
    solution = agent.solution
    assert solution.tasks == [4, 1]
    np.testing.assert_allclose(solution.slack, np.zeros((H, 2)), atol=1e-9)
    for step in range(H):
        for place, (x, y) in enumerate(regressions(solution, inputs, episodes, step)):
            centred = y - y.mean()
            fit = np.linalg.solve(x.T @ x + np.diag([0.01] + [2.0] * D), x.T @ centred)
            np.testing.assert_allclose(
                inputs @ solution.estimates[step, place], inputs @ fit + y.mean()
            )


def test_eleanor_with_one_step_is_linucb():
    features, episodes = small_family().features, random_episodes(15, horizon=1)
    agent, inputs = kl.ELEANOR(features, 1, width=2.0, seed=0), with_level(features)[3]
    agent.learn(**episodes)
    agent.plan(0, 3)
    found = agent.solution
    variances = np.vecdot(inputs @ np.linalg.inv(found.grams[0, 0]), inputs)
    bounds = inputs @ found.estimates[0, 0] + np.sqrt(found.radii[0, 0] * variances)
    assert found.objective == pytest.approx(bounds.max())
