"""Where the learned prior's Markov chain stands. One refit continues from the last."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kinlearn.inputs import Floats

# The first rows of the loadings; the shared directions follow.
LEVEL, MEAN, DIRECTIONS = 0, 1, 2

# The keys of the model file.
_STORED = (
    *("loadings", "slopes", "level_variance", "level", "gain_variance"),
    *("noise", "stray", "scale_dof", "outsider_share"),
)


@dataclass
class Chain:
    """The shared quantities, in standard units."""

    loadings: Floats  # (2 + k, d + 1): the constant feature's axis, the mean, then B's columns
    slopes: Floats  # of a task's level and gain, on the spread of its rewards
    level_variance: float
    level: float = 0.0
    gain_variance: float = 0.05
    noise: float = 0.7
    stray: float = 0.1
    scale_dof: float = 20.0
    outsider_share: float = 0.02

    @classmethod
    def start(cls, dimension: int, levels: Floats) -> Self:
        """`levels` are the tasks' mean rewards, of whose variance about 1 may be noise."""
        loadings = np.zeros((DIRECTIONS, dimension + 1))
        loadings[LEVEL, 0] = 1
        return cls(loadings, np.zeros(DIRECTIONS), level_variance=max(float(levels.var()) - 2, 0.1))

    def snapshot(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _STORED}

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any]) -> Self:
        return cls(**{key: copy(snapshot[key]) for key in _STORED})

    def keep_directions(self, count: int) -> None:
        """Keep the strongest `count` columns of B, in order, adding empty ones if need be."""
        directions = self.loadings[DIRECTIONS:]
        strongest = np.argsort(-np.vecdot(directions, directions), kind="stable")[:count]
        empty = np.zeros((count - len(strongest), self.loadings.shape[1]))
        self.loadings = np.vstack([self.loadings[:DIRECTIONS], directions[strongest], empty])

    def score_variances(self) -> Floats:
        variances = np.ones(len(self.loadings))
        variances[:DIRECTIONS] = self.level_variance, self.gain_variance
        return variances

    def shared_variance(self) -> float:
        """The variance, per coefficient, of the mean and the directions together."""
        shared = self.loadings[MEAN:, 1:]
        return float(np.vdot(shared, shared) / shared.shape[1])

    def strays_much(self) -> bool:
        """Whether over a quarter of the signal is the tasks' own."""
        return self.stray > self.shared_variance() / 3

    def rescale(self, factor: float) -> None:
        """Multiply every variance by `factor`."""
        self.loadings[DIRECTIONS:] *= math.sqrt(factor)
        self.level_variance *= factor
        self.gain_variance *= factor
        self.noise *= factor
        self.stray *= factor


def slice_step(
    log_density: Callable[[float], float],
    value: float,
    limits: tuple[float, float],
    rng: np.random.Generator,
) -> float:
    """One step of slice sampling on log(value), whose density this is, within `limits`."""
    low, high = limits
    value = min(max(value, low), high)
    height = log_density(value) - rng.exponential()
    left = value * math.exp(-4 * rng.random())
    left, right = max(left, low), min(left * math.exp(4), high)
    while right > left * (1 + 1e-6):
        trial = left * (right / left) ** rng.random()
        if log_density(trial) >= height:
            return float(trial)
        left, right = (trial, right) if trial < value else (left, trial)
    return float(value)
