"""Priors gain three keys, and a bandit's statistics a store and the shape of their rewards."""

from typing import Any

import numpy as np


def upgrade(kind: str, learner: dict[str, Any]) -> None:
    _upgrade_priors(learner.get("fitted"))
    if kind in ("Bandit", "LinUCB", "LinTS", "OFUL", "MTLROFUL"):
        model = learner["model"]
        _upgrade_priors(model)
        model["dead_start"] = None
        if "statistics" in model:
            model["novelty"] = None
            statistics = model["statistics"]
            statistics["tallies"] = statistics["tallies"][:, :3]
            statistics["reward_sums"] = _reward_sums(statistics)
            statistics["store"] = _store(statistics.pop("factors"), statistics.pop("extremes"))


def _upgrade_priors(tree: Any) -> None:
    if isinstance(tree, dict) and "settled" in tree and "roots" in tree:
        tree.setdefault("alone", None)
        tree.update(own=[], wild=np.zeros(0, np.int64), patience=1.0 + tree.pop("settled"))
    elif isinstance(tree, dict | list):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            _upgrade_priors(branch)


def _store(factors: Any, extremes: Any) -> dict[str, Any]:
    """Every task of version 1 has a factor. Its extremes were those of x alone, or NaN."""
    extremes = np.pad(extremes, ((0, 0), (0, 0), (1, 1)), constant_values=np.nan)
    return {
        "sizes": np.zeros(len(factors), np.int64),
        "rows": np.zeros((0, extremes.shape[2])),
        "weights": np.zeros(0),
        "folded": np.arange(len(factors)),
        "factors": factors,
        "extremes": np.where(np.isnan(extremes), np.inf, extremes),
    }


def _reward_sums(statistics: dict[str, Any]) -> Any:
    """Version 1 kept no third or fourth powers. Rewards that are often 0 are taken to have one
    other value, which is exact for clicks; any others are taken to be Gaussian."""
    side, factors = statistics["dimension"] + 2, statistics["factors"]
    rewards = factors[:, np.cumsum(np.arange(side, 0, -1)) - 1]
    weights, squares = factors[:, 0] ** 2, np.sum(rewards[:, 1:] ** 2, axis=1)
    means = rewards[:, 0] / np.where(weights > 0, factors[:, 0], 1.0)
    variances, recent = squares / np.maximum(weights, 1), statistics["recent"][:, :, 1]
    cubes, peaks = np.zeros(len(means)), 3 * variances * (weights - 1) / (weights + 1)
    if 3 * np.count_nonzero(recent == 0) > np.count_nonzero(np.isfinite(recent)):
        above = variances / np.where(means != 0, means, np.inf)
        cubes, peaks = squares * (above - means), above**2 - variances + means**2
    return np.column_stack([weights, means, squares, cubes, squares * peaks.clip(0, squares)])
