"""One step's fit, and the coefficients around it that an optimistic plan may take."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.linear.confidence_set import ConfidenceSet
from kinlearn.linear.low_rank import Subspace, apply, best_fit, loss
from kinlearn.linear.moments import Moments, with_ridge
from kinlearn.linear.roots import inverse_root

_LEVEL_RIDGE = 0.01  # keeps V invertible; it pulls toward the targets' mean, so it adds no bias

NoiseVariance: TypeAlias = Callable[[Any, Any], Floats]  # from residual squares and rows


def ridge_with_level(moments: Moments, ridge: float) -> tuple[Floats, Floats, Floats]:
    """Each task's V, b and c in theta' V theta - 2 b' theta + c, with no ridge on the level."""
    penalties = np.append(_LEVEL_RIDGE, np.full(moments.gram.shape[1] - 1, ridge))
    moment, counts = moments.cross[:, :, 0].copy(), moments.counts
    usual = moment[:, 0].sum() / max(counts.sum(), 1)
    means = np.where(counts > 0, moment[:, 0] / np.maximum(counts, 1), usual)
    moment[:, 0] += _LEVEL_RIDGE * means
    squares = moments.squares + _LEVEL_RIDGE * means**2
    return moments.gram + np.diag(penalties), moment, squares


def feature_variance(moments: Moments) -> float:
    """The mean squared distance of phi from its mean; while phi has not varied, a guess."""
    gram = moments.gram.sum(axis=0) / max(moments.counts.sum(), 1)
    squares = float(np.trace(gram[1:, 1:]))
    variance = squares - float(gram[0, 1:] @ gram[0, 1:])
    return variance if variance > 1e-9 * squares else squares or 1.0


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
class LowRankFit:
    """Eq 15 at any step of one plan, from that step's last basis in `bases`, which it replaces."""

    bases: Floats
    ridge: float | None
    norm_bound: float | None
    width: float
    deciding: int

    def calibrated(
        self, noise: NoiseVariance, restart: bool, step: int, moments: Moments
    ) -> SharedRegion:
        gram, moment, squares = ridge_with_level(moments, self.ridge or feature_variance(moments))
        # The basis carries over from pass to pass and plan to plan, so a few rounds keep up.
        bound, rounds = self.norm_bound or math.inf, 20 if restart else 2
        basis, centre = best_fit(gram, moment, self.bases[step].copy(), bound, rounds, restart)
        self.bases[step] = basis
        variance = noise(squares.sum() + loss(gram, moment, centre), moments.counts.sum())
        radius = self.width**2 * self.deciding * variance
        return SharedRegion(centre, gram, radius, basis, bound, self.deciding, effort=1)

    def as_printed(self, radius: Callable[..., float], step: int, moments: Moments) -> SharedRegion:
        slopes = moments.slopes(level=False)
        gram, moment = slopes.gram.copy(), slopes.cross[:, :, 0].copy()
        (tasks, size), rank = moment.shape, self.bases.shape[2]
        ridge, bound = self.ridge or 1.0, self.norm_bound or math.sqrt(size)
        basis, centre = best_fit(gram, moment, self.bases[step].copy(), bound, steps=10)
        self.bases[step] = basis
        alpha = radius(tasks=tasks, dimension=size, rank=rank, norm_bound=bound, ridge=ridge)
        gram, scaled = gram + ridge * np.eye(size), np.array(self.width**2 * alpha)
        return SharedRegion(centre, gram, scaled, basis, bound, self.deciding, effort=4)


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


def own_regions(
    ridge: float, width: float, noise: NoiseVariance
) -> Callable[[int, Moments], OwnRegions]:
    """What makes each task's own ellipsoid at any step of one plan."""
    roots: dict[int, Floats] = {}  # they are the same in every pass

    def regions(step: int, moments: Moments) -> OwnRegions:
        gram, moment, squares = ridge_with_level(moments, ridge)
        root = roots[step] = roots[step] if step in roots else inverse_root(gram)
        whitened = apply(root, moment)
        variance = noise(squares - np.vecdot(whitened, whitened), moments.counts)
        return OwnRegions(apply(root.mT, whitened), gram, width**2 * variance, root)

    return regions


@dataclass
class BoundedRegions(OwnRegions):
    """Each task's ellipsoid, cut down to the coefficients whose norm is at most `norm_bound`."""

    norm_bound: float

    @classmethod
    def fit(
        cls, ridge: float, norm_bound: float, radius: float, step: int, moments: Moments
    ) -> Self:
        """Around each task's ridge regression on phi, with no level."""
        slopes = moments.slopes(level=False)
        gram, cross = with_ridge(slopes.gram, ridge), slopes.cross
        centre = np.asarray(np.linalg.solve(gram, cross)[:, :, 0], np.float64)
        return cls(centre, gram, np.full(len(gram), radius), inverse_root(gram), norm_bound)

    def furthest(self, directions: Floats) -> Floats:
        """The fit in the ball to V centre + eta directions, for the most eta that is a member."""
        ball = Subspace(self.gram, np.eye(self.centre.shape[1]), self.norm_bound)
        moment, reach = (
            apply(self.gram, self.centre),
            np.vecdot(self.response(directions), directions),
        )
        # Bisect log eta, from far below the eta that would reach the boundary with no ball.
        best, eta = ball.solve(moment)[0], 1e-3 * np.sqrt(self.radius / np.maximum(reach, 1e-200))
        for factor in 2.0 ** (0.5 ** np.arange(-4, 12)):
            trial = ball.solve(moment + (eta * factor)[:, None] * directions)[0]
            inside = (
                np.vecdot(trial - self.centre, apply(self.gram, trial - self.centre)) <= self.radius
            )
            best[inside], eta = trial[inside], np.where(inside, eta * factor, eta)
        return best
