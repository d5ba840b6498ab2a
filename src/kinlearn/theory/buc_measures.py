"""How Müller and Pacchiano measure a family of tasks and a bias."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import Floats, InputError, finite


def transfer_regret(regret: ArrayLike) -> float:
    """Eq 3: the mean total regret of the test tasks.

    Args:
        regret: (tasks, episodes), the regret of each episode of each test task.
    """
    return float(_totals(regret).mean())


def worst_transfer_regret(regret: ArrayLike) -> float:
    """Section 6's alternative to eq 3: the largest total regret of any test task.

    Args:
        regret: (tasks, episodes), the regret of each episode of each test task.
    """
    return float(_totals(regret).max())


def task_variance(cores: ArrayLike, bias: ArrayLike) -> float:
    """Var_W, the mean of |M - W|_F^2.

    Args:
        cores: (G, d, d'), the core M of each task.
        bias: W, (d, d').
    """
    return float(np.mean(_distances(cores, bias) ** 2))


def task_deviation(cores: ArrayLike, bias: ArrayLike) -> float:
    """Mad_W, the mean of |M - W|_F.

    Args:
        cores: (G, d, d'), the core M of each task.
        bias: W, (d, d').
    """
    return float(np.mean(_distances(cores, bias)))


def bias_error(mean_core: ArrayLike, bias: ArrayLike) -> float:
    """Eq 12: |mean core - W|_F^2.

    Args:
        mean_core: (d, d'), the mean of the family's cores.
        bias: W, (d, d').
    """
    return task_variance(finite("mean_core", mean_core)[None], bias)


def sampling_error(cores: ArrayLike, mean_core: ArrayLike, steps: ArrayLike | None = None) -> float:
    """Section 5's H: the distance from the family's mean core to the mean of the tasks seen.

    It is the part of eq 12 that no number of episodes removes.

    Args:
        cores: (G, d, d'), the core M of each task.
        mean_core: (d, d'), the mean of the family's cores.
        steps: (G,), the weight of each task. Equal, if left out.
    """
    table = finite("cores", cores)
    count = len(_distances(table, mean_core))
    weights = np.ones(count) if steps is None else finite("steps", steps)
    if weights.shape != (count,) or weights.min() < 0 or not weights.any():
        raise InputError(f"steps must hold a count for each of the {count} cores, not all 0")
    return math.sqrt(bias_error(mean_core, np.average(table, axis=0, weights=weights)))


def misalignment(grams: ArrayLike) -> Floats:
    """Each task's sigma_max(V_g (sum V)^-1): 1 / G if all have explored alike, and else more.

    Args:
        grams: Each task's V_g without the ridge: (G, d, d), or (G, d) for diagonals.
    """
    table = finite("grams", grams)
    if table.ndim == 2 and table.size:
        total = table.sum(axis=0)
        return np.asarray((table / np.where(total > 0, total, 1)).max(axis=1))
    if table.ndim != 3 or table.shape[1] != table.shape[2] or not table.size:
        raise InputError(f"grams must have shape (G, d, d) or (G, d), not {table.shape}")
    shares = table @ np.linalg.pinv(table.sum(axis=0), hermitian=True)
    return np.asarray(np.linalg.matrix_norm(shares, ord=2))


def weighted_misalignment(cores: ArrayLike, grams: ArrayLike) -> Floats:
    """Eq 15: each task's misalignment, times its core's distance from the mean of `cores`.

    Args:
        cores: (G, d, d'), the core M of each task.
        grams: Each task's V_g without the ridge: (G, d, d), or (G, d) for diagonals.
    """
    table, shares = finite("cores", cores), misalignment(grams)
    if table.shape[:1] != shares.shape:
        raise InputError(f"cores must hold one core for each of the {len(shares)} grams")
    return _distances(table, table.mean(axis=0)) * shares


def _totals(regret: ArrayLike) -> Floats:
    table = finite("regret", regret)
    if table.ndim != 2 or not table.size:
        raise InputError(f"regret must have shape (tasks, episodes), not {table.shape}")
    return np.asarray(table.sum(axis=1))


def _distances(cores: ArrayLike, bias: ArrayLike) -> Floats:
    table, centre = finite("cores", cores), finite("bias", bias)
    if table.ndim != 3 or table.shape[1:] != centre.shape or not table.size:
        raise InputError(
            f"cores must be (G, d, d') and bias (d, d'), not {table.shape} and {centre.shape}"
        )
    return np.asarray(np.linalg.matrix_norm(table - centre))
