"""Fitting a sharing rule to one step's regressions, whose targets are values and not rewards."""

from dataclasses import replace

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.linear.moments import Moments
from kinlearn.linear.prior import FREE, Prior
from kinlearn.linear.roots import precision_root
from kinlearn.rl.lsvi.dominant_features import dominant_effects, without
from kinlearn.sharing import LearnedPrior, LowRank
from kinlearn.sharing.base import Sharing

_MOST_HEDGE = 0.5


def fit_step(rule: Sharing, moments: Moments, previous: Prior, rng: np.random.Generator) -> Prior:
    """The step's next prior, from the moments of the tasks that have rows there."""
    if isinstance(rule, LowRank):
        return _low_rank_with_level(rule, moments, previous, rng)
    if not isinstance(rule, LearnedPrior):
        return rule._fit(moments, previous, rng)
    effects = dominant_effects(moments)
    prior = rule._fit(without(moments, effects), previous, rng)
    return replace(prior, mean=prior.mean + effects, roots=_hedged_roots(prior))


def _hedged_roots(prior: Prior) -> Floats:
    """Move the coefficients' covariance toward a sphere, the more so the less the tasks share.

    Value targets are far from Gaussian, so the fit finds faint directions that are not there, and
    a direction thought narrow is not explored.
    """
    shared, roots = prior.shared, prior.roots.copy()
    size = len(shared.mean)
    own = size * shared.stray_std**2
    weight = _MOST_HEDGE * (own / (own + np.sum(shared.strengths**2))) ** 2
    # The first row, the level given the coefficients, stays as it is.
    spread = np.linalg.inv(roots[:, 1:, 1:] / shared.feature_scale)
    covariance = spread @ spread.mT
    sphere = np.trace(covariance, axis1=1, axis2=2)[:, None, None] / size * np.eye(size)
    roots[:, 1:, 1:] = (
        precision_root((1 - weight) * covariance + weight * sphere) * shared.feature_scale
    )
    return roots


def _low_rank_with_level(
    rule: LowRank, moments: Moments, previous: Prior, rng: np.random.Generator
) -> Prior:
    """Values lie far from zero, so each task has a free level and the basis fits the rest.

    Coefficients vary within the basis as the fitted ones do. They may leave it by twice a task's
    share k / M of its error, without which a wrong basis is never corrected.
    """
    slopes, (tasks, size, _) = moments.slopes(level=True), moments.gram.shape
    gram = np.pad(slopes.gram + rule.ridge * np.eye(size - 1), ((0, 0), (1, 0), (1, 0)))
    gram[:, 0, 0] = moments.counts
    cross = np.pad(slopes.cross, ((0, 0), (1, 0), (0, 0)))
    prior = rule._fit(Moments(gram, cross, slopes.squares.clip(0), moments.counts), previous, rng)
    directions = prior.shared.basis * prior.shared.strengths / prior.shared.noise_std
    stray = min(2 * rule.rank / tasks, 1.0) / rule.ridge
    root = np.diag(np.full(size, FREE))
    covariance = directions @ directions.T + stray * np.eye(size - 1)
    root[1:, 1:] = precision_root(covariance)
    return replace(prior, roots=root[None])
