"""Each setting of the default bandit earns its place: some loss is clearly greater without it."""

import warnings
from contextlib import contextmanager
from functools import cache, partial

import numpy as np
import pytest
from bandits.support import history, problem, regret

import kinlearn as kl
from kinlearn.exploration import optimistic
from kinlearn.linear import settings
from kinlearn.linear.beliefs import gaussian
from kinlearn.linear.beliefs.base import FactorBelief
from kinlearn.sharing.learned.sampler import Sampler


def fitted(*data, seed=0):
    bandit = kl.Bandit(seed=seed)
    bandit.learn(*data)
    return bandit


def family(tasks=60, dimension=12, rank=0, mean=1.0, stray=0.05, seed=0):
    rng = np.random.default_rng([seed, 1])
    shared = rng.normal(size=(tasks, rank)) @ rng.normal(size=(rank, dimension))
    return mean * rng.normal(size=dimension) + shared + stray * rng.normal(size=(tasks, dimension))


def error(bandit, theta):
    return np.mean((bandit.coefficients(range(len(theta))).mean - theta) ** 2)


def arriving(noise_std, rounds=12, seeds=3, **sizes):
    """The error of a bandit that gets one row from each task in each round."""
    total = 0
    for seed in range(seeds):
        theta, bandit = family(seed=seed, **sizes), kl.Bandit(seed=seed)
        for step in range(rounds):
            bandit.learn(*history(theta, 1, [seed, step], noise_std))
            total += error(bandit, theta) * (step >= rounds // 2)
    return total


def newcomer(theta, rows, noise_std=0.3, level=0.0, others=60):
    """What is found for a task that joins like ones after the last refit."""
    bandit = fitted(*history(family(others), 40))
    bandit.auto_refit = False
    _, features, rewards = history(theta[None], rows, 1, noise_std)
    bandit.learn("new", features, rewards + level)
    return bandit.coefficients("new")


def error_after_exact_rewards():
    theta = family(stray=0)
    try:
        bandit = fitted(*history(theta, 20, noise_std=0))
    except ValueError:  # with no floor, rounding decides the noise variance, and its sign
        return np.inf
    bandit.auto_refit = False
    tasks, features, rewards = history(theta[:1], 4, 1, noise_std=0.01)
    bandit.learn(tasks + 60, features, rewards)
    return np.mean((bandit.coefficients(60).mean - theta[0]) ** 2)


def error_in_a_noisy_newcomers_noise():
    return abs(newcomer(family()[0], 2000, noise_std=3, others=2).noise_std[0] - 3)


def regrets(family, seeds, **options):
    options = {"noise_std": 0.5, "candidates": 20} | options
    return sum(regret(kl.Bandit(seed=s), problem(family, seed=s, **options)) for s in range(seeds))


def regret_where_effects_grow_with_scale():
    return regrets("bias", 4, tasks=100, dimension=16, rounds=40, task_scale_ratio=30)


def error_of_a_stranger():
    theta = family()[0] + 0.25 * np.resize([1, -1], 12)
    return np.mean((newcomer(theta, 15).mean - theta) ** 2)


def error_of_a_newcomer_at_another_level():
    return np.mean((newcomer(family()[0], 8, level=100).mean - family()[0]) ** 2)


def error_beside_a_wild_reward():
    tasks, features, rewards = history(theta := family(), 6)
    rewards[-1] = 1e9
    return error(fitted(tasks, features, rewards), theta[:-1])


def error_beside_many_placeholders():
    tasks, features, rewards = history(theta := family(), 6)
    sound = 3 * len(theta) // 4
    rewards[np.unique(tasks, return_index=True)[1][sound:]] = 1e9
    return error(fitted(tasks, features, rewards), theta[:sound])


def large_tasks_called_wild():
    tasks, features, rewards = history(family(), 10)
    return len(fitted(tasks, features, rewards * 1e3 ** (tasks < 20))._model.belief.prior.wild)


def error_with_three_equal_tasks():
    thetas = [family(3, stray=0, seed=seed) for seed in range(12)]
    return sum(error(fitted(*history(theta, 25, i)), theta) for i, theta in enumerate(thetas))


def regret_on_fixed_arms():
    return regrets("low-rank", 4, arms="fixed", tasks=100, dimension=24, candidates=30, rounds=80)


def error_with_many_strong_directions():
    return arriving(0.3, 8, tasks=150, dimension=12, rank=5, mean=0)


def error_with_equal_tasks_and_much_noise():
    return arriving(12, 20, dimension=24, stray=0)


def error_from_a_log():
    theta = family(100, 16, rank=4)
    return error(fitted(*history(theta, 8)), theta)


def calls(method, run):
    """The sampler, as each call of one of its methods saw it."""
    seen, original = [], getattr(Sampler, method)

    def watched(sampler, *arguments):
        original_result = original(sampler, *arguments)
        seen.append((sampler._tasks, sampler.chain.directions))
        return original_result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Sampler, method, watched)
        run()
    return np.array(seen)


def columns_offered_to_equal_tasks():
    return calls("round", lambda: arriving(40, seeds=1, dimension=30, stray=0))[:, 1].sum()


def tasks_in_the_sampler():
    return calls("round", lambda: fitted(*history(family(3000, 3), 2)))[:, 0].max()


def error_in_the_directions_of_many_tasks():
    theta = family(60_000, 6, rank=1, stray=0)
    shared = fitted(*history(theta, 3, noise_std=3)).shared()
    direction = np.linalg.svd(theta[:50] - theta.mean(axis=0)).Vh[0]
    return 1 - (shared.basis[:, 0] @ direction) ** 2


def refits_of_a_long_run():
    return len(calls("__init__", lambda: arriving(0.3, 60, 1, dimension=3, mean=0, stray=1)))


def rows_before_a_new_action_makes_a_refit_due():
    rng = np.random.default_rng(0)
    bandit = fitted(np.arange(9000) % 30, np.eye(3)[rng.integers(2, size=9000)], rng.random(9000))
    bandit.auto_refit = False
    rows = 0
    while rows < 800 and not bandit.refit_due:
        bandit.learn(range(20), np.eye(3)[[2] * 20], rng.random(20))
        rows += 20
    return rows


def rows_kept_after_zeros(batches):
    bandit, rng = kl.Bandit(seed=0), np.random.default_rng(0)
    for step in range(batches + 3):
        bandit.observe(bandit.choose(range(20), np.eye(2)).id, rng.random(20) * (step >= batches))
    return bandit.coefficients().count.sum()


def rows_kept_after_a_dead_start():
    return rows_kept_after_zeros(10)


def rows_lost_after_one_quiet_batch():
    return 80 - rows_kept_after_zeros(1)


@contextmanager
def uncompiled(*kernels):
    """Run these (module, name) kernels as Python, which reads the settings anew."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FactorBelief, "scores_by_factors", lambda _: False)
        for module, name in kernels:
            patch.setattr(module, name, getattr(module, name).py_func)
        yield


@uncompiled((gaussian, "_condition"), (gaussian, "choose"))
def regret_of_a_newcomer_with_opposite_tastes():
    rng, arms, means, lost = np.random.default_rng(0), np.eye(5), np.linspace(0, 1, 5), 0
    played = rng.integers(5, size=20_000)
    bandit = fitted(np.arange(20_000) % 50, arms[played], rng.normal(means[played], 0.3))
    bandit.auto_refit, levels = False, np.linspace(0, 2, 9)
    for _ in range(400):
        decision = bandit.choose(range(50, 59), arms)
        bandit.observe(decision.id, rng.normal(levels + 1 - means[decision.action], 0.3))
        lost += means[decision.action].sum()
    return lost


slow_widths = partial(uncompiled, (optimistic, "_widths"), (optimistic, "default_width"))


@slow_widths()
def regret_in_long_runs_on_fixed_arms():
    return regrets("low-rank", 2, arms="fixed", tasks=100, dimension=32, candidates=50, rounds=200)


@slow_widths()
def regret_in_short_runs_on_fresh_arms():
    return regrets("unrelated", 2, tasks=100, dimension=20, rounds=40)


@slow_widths()
def regret_on_arms(new_tasks, jitter, rounds, seeds):
    """Visitors who come once have the same tastes. Jitter makes arms look new in every round."""
    rng, lost = np.random.default_rng(0), 0
    for seed in range(seeds):
        bandit, means = kl.Bandit(seed=seed), rng.normal(size=(1 if new_tasks else 20, 6))
        for step in range(rounds):
            arms = np.eye(6) + jitter * rng.normal(size=(6, 6))
            decision = bandit.choose(np.arange(len(means)) + step * new_tasks, arms)
            got = means[range(len(means)), decision.action]
            bandit.observe(decision.id, rng.normal(got))
            lost += np.sum(means.max(axis=1) - got)
    return lost


regret_of_visitors = partial(regret_on_arms, 1, 0, 80, 4)
regret_on_arms_that_look_new = partial(regret_on_arms, 0, 1e-3, 300, 2)


# The settings as they would be without the heuristic, the loss, and how many times it then grows.
WITHOUT = [
    ({"LEAST_NOISE": 1e-30}, error_after_exact_rewards, 2),
    ({"LEAST_SCALE_VARIANCE": 1e-30}, error_in_a_noisy_newcomers_noise, 2),
    ({"USUAL_SLOPE": 0.0, "SLOPE_PRECISION": 1e30}, regret_where_effects_grow_with_scale, 1.05),
    ({"OUTSIDER_ODDS": 1e-300}, error_of_a_stranger, 1.1),
    ({"LONE_LEVEL_VARIANCE": 0.0}, error_of_a_newcomer_at_another_level, 2),
    ({"WILD_GAP": 1e50}, error_beside_a_wild_reward, 2),
    ({"WILD_SHARE": 1.0}, large_tasks_called_wild, 2),
    ({"STANDING_OUT": 2.0}, error_beside_many_placeholders, 2),
    ({"OWN_SHARE": 2.0}, error_with_three_equal_tasks, 1.05),
    ({"SPARE_COLUMNS": 0}, regret_on_fixed_arms, 1.05),
    ({"SEARCH_SIGNAL": 0.0}, columns_offered_to_equal_tasks, 2),
    ({"KEEP_STRENGTH": 0.0}, columns_offered_to_equal_tasks, 1.5),
    ({"FOUND_AT_ONCE": -99}, error_with_many_strong_directions, 1.1),
    ({"SAMPLED_TASKS": 10**9}, tasks_in_the_sampler, 2),
    ({"SAMPLE_GROWTH": 0}, error_in_the_directions_of_many_tasks, 1.5),
    ({"ROUNDS": 1}, error_with_many_strong_directions, 1.05),
    ({"DRAWS": 1}, regret_on_fixed_arms, 1.05),
    ({"CATCH_UP_ROUNDS": 0}, error_from_a_log, 1.2),
    ({"REFIT_GROWTH": 0.0}, refits_of_a_long_run, 2),
    ({"SETTLED_ROWS": 1e9}, refits_of_a_long_run, 1.15),
    ({"EAGER_SHARE": 1e9, "EAGERNESS": 1}, error_with_equal_tasks_and_much_noise, 1.01),
    ({"NEW_ROWS": 1e9}, rows_before_a_new_action_makes_a_refit_due, 2),
    ({"DEAD_CHANCE": 1e-300}, rows_kept_after_a_dead_start, 2),
    ({"DEAD_BATCHES": 1}, rows_lost_after_one_quiet_batch, 2),
    ({"RESTLESS_ROWS": 1e9}, regret_of_a_newcomer_with_opposite_tastes, 1.1),
    ({"RUT_ROWS": 1.0}, regret_of_a_newcomer_with_opposite_tastes, 1.1),
    ({"REJECTED_ODDS": 0.0}, regret_of_a_newcomer_with_opposite_tastes, 1.1),
    ({"ROUNDS_AHEAD": 1e-9}, regret_of_visitors, 1.05),
    ({"RECURRING_SCALE": 0.0}, regret_in_long_runs_on_fixed_arms, 1.05),
    ({"EARLY_BOOST": 0.0}, regret_in_long_runs_on_fixed_arms, 1.02),
    ({"FRESH_SCALE": 0.0}, regret_on_arms_that_look_new, 1.05),
    ({"FRESH_ROUNDS_A_FEATURE": 1e-6}, regret_in_short_runs_on_fresh_arms, 1.01),
]


def test_the_rank_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(settings, "MAX_RANK", 2)
    assert calls("round", error_from_a_log)[:, 1].max() == 2


def test_no_setting_goes_untried():
    tried = {name for changes, *_ in WITHOUT for name in changes}
    assert {name for name in vars(settings) if name.isupper()} == tried | {"MAX_RANK"}


@cache
def as_set(loss):
    return loss()


@pytest.mark.parametrize(("changes", "loss", "growth"), WITHOUT, ids=[min(c) for c, *_ in WITHOUT])
def test_without_it(changes, loss, growth, monkeypatch):
    with warnings.catch_warnings(action="ignore"):
        usual = as_set(loss)
        for name, value in changes.items():
            monkeypatch.setattr(settings, name, value)
        assert loss() > growth * usual
