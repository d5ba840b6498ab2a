"""One step's fit, and the coefficients around it that an optimistic plan may take."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.linear.confidence_set import ConfidenceSet
from kinlearn.linear.low_rank import apply
from kinlearn.linear.moments import Moments

_LEVEL_RIDGE = 0.01  # keeps V invertible; it pulls toward the targets' mean, so it adds no bias


class Ridge(NamedTuple):
    """Each task's penalised sum of squares, as theta' gram theta - 2 moment' theta + squares."""

    gram: Floats
    moment: Floats
    squares: Floats


def ridge_with_level(moments: Moments, ridge: float) -> Ridge:
    """Penalise the coefficients of phi, and leave the level to the data."""
    penalties = np.append(_LEVEL_RIDGE, np.full(moments.gram.shape[1] - 1, ridge))
    moment, counts = moments.cross[:, :, 0].copy(), moments.counts
    usual = moment[:, 0].sum() / max(counts.sum(), 1)
    means = np.where(counts > 0, moment[:, 0] / np.maximum(counts, 1), usual)
    moment[:, 0] += _LEVEL_RIDGE * means
    squares = moments.squares + _LEVEL_RIDGE * means**2
    return Ridge(moments.gram + np.diag(penalties), moment, squares)


def feature_variance(moments: Moments) -> float:
    """The mean squared distance of phi from its mean; while phi has not varied, a guess."""
    gram = moments.gram.sum(axis=0) / max(moments.counts.sum(), 1)
    squares = float(np.trace(gram[1:, 1:]))
    variance = squares - float(gram[0, 1:] @ gram[0, 1:])
    return variance if variance > 1e-9 * squares else squares or 1.0


def inverse_root(gram: Floats) -> Floats:
    """U such that U'U is the inverse of `gram`."""
    # Rounding can swallow the ridge of large, collinear features.
    padded = gram * (1 + 1e-12 * np.eye(gram.shape[-1]))
    return np.asarray(np.linalg.inv(np.linalg.cholesky(padded)), dtype=np.float64)


@dataclass
class SharedRegion:
    """Eqs 16 and 17: one ellipsoid for all tasks, cut down to the rank of `basis` and by a norm.

    `deciding` tasks have a first state, and so share the radius. `effort` is how often
    `furthest` moves the basis.
    """

    centre: Floats
    gram: Floats
    radius: Floats
    basis: Floats
    norm_bound: float
    deciding: int
    effort: int

    def furthest(self, directions: Floats) -> Floats:
        parts = self.centre, self.gram, self.basis, self.norm_bound, float(self.radius)
        return ConfidenceSet(*parts).furthest(directions, self.effort)

    def response(self, directions: Floats) -> Floats:
        """With the basis held, which any one task moves little."""
        within = self.basis.T @ self.gram @ self.basis
        return (
            np.linalg.solve(within, (directions @ self.basis)[:, :, None])[:, :, 0] @ self.basis.T
        )

    def bonus_roots(self) -> Floats:
        """The error within the basis, and each task's share k / M of the error of the basis."""
        share = min(self.basis.shape[1] / len(self.centre), 1.0)
        within = inverse_root(self.basis.T @ self.gram @ self.basis) @ self.basis.T
        roots = np.concatenate([within, math.sqrt(share) * inverse_root(self.gram)], axis=1)
        return math.sqrt(self.radius / self.deciding) * roots


@dataclass
class OwnRegions:
    """An ellipsoid for each task. `roots` is the `inverse_root` of `gram`."""

    centre: Floats
    gram: Floats
    radius: Floats
    roots: Floats

    def furthest(self, directions: Floats) -> Floats:
        steps = self.response(directions)
        reach = np.maximum(np.vecdot(steps, directions), 1e-200)
        return np.asarray(self.centre + steps * (np.sqrt(self.radius) / np.sqrt(reach))[:, None])

    def response(self, directions: Floats) -> Floats:
        return apply(self.roots.mT, apply(self.roots, directions))

    def bonus_roots(self) -> Floats:
        return np.sqrt(self.radius)[:, None, None] * self.roots
