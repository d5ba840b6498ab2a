"""Where the learned prior's Markov chain stands. One refit continues from the last."""

from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kinlearn.inputs import Floats

# The first rows of the loadings; the shared directions follow.
LEVEL, MEAN, DIRECTIONS = 0, 1, 2
# The keys of the model file.
_STORED = "loadings", "level_variance", "level", "gain_variance", "noise", "stray"


@dataclass
class Chain:
    """The shared quantities, in standard units."""

    loadings: Floats  # (2 + k, d + 1): the constant feature's axis, the mean, then B's columns
    level_variance: float
    level: float
    gain_variance: float
    noise: float
    stray: float

    @classmethod
    def start(cls, dimension: int) -> Self:
        """Most of the rewards' variance is noise, until the data says otherwise."""
        return cls(np.outer((1, 0), np.eye(1, dimension + 1)), 0.1, 0.0, 0.1, 1.0, 0.1)

    def snapshot(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _STORED}

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any]) -> Self:
        return cls(**{key: copy(snapshot[key]) for key in _STORED})

    @property
    def directions(self) -> int:
        return len(self.loadings) - DIRECTIONS

    def keep_directions(self, count: int) -> None:
        """Keep the strongest `count` columns of B, in order, adding empty ones if need be."""
        directions = self.loadings[DIRECTIONS:]
        strongest = np.argsort(-np.vecdot(directions, directions), kind="stable")[:count]
        empty = np.zeros((count - len(strongest), self.loadings.shape[1]))
        self.loadings = np.vstack([self.loadings[:DIRECTIONS], directions[strongest], empty])

    def turn(self, axes: Floats) -> None:
        """Measure the loadings along these orthonormal columns."""
        self.loadings[:, 1:] = self.loadings[:, 1:] @ axes

    def score_variances(self) -> Floats:
        return np.array([self.level_variance, self.gain_variance] + [1.0] * self.directions)
