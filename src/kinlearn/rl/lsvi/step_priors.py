"""Fitting a sharing rule to one step's regressions, whose targets are values and not rewards."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.linear.low_rank import apply
from kinlearn.linear.moments import Moments
from kinlearn.linear.prior import FREE, Prior
from kinlearn.linear.roots import precision_root
from kinlearn.rl.lsvi.dominant_features import dominant_effects, solve_gently, within_tasks, without
from kinlearn.rl.lsvi.experience import Selection
from kinlearn.rl.lsvi.regressions import Regressions, Sweep
from kinlearn.rl.lsvi.uneven_noise import EpisodeSample
from kinlearn.sharing import LearnedPrior, LowRank
from kinlearn.sharing.base import Sharing

_MOST_HEDGE = 0.5
_CLEAR_CARRY = 2.0  # the standard errors below which a carried share is taken for chance


@dataclass
class Refit:
    """One pass of new priors for `regressions`. `widen` may change each before it is used."""

    regressions: Regressions
    rule: Sharing
    sample: EpisodeSample
    rng: np.random.Generator
    widen: Callable[[Prior, Moments], Prior] = lambda prior, moments: prior

    def __post_init__(self) -> None:
        data = self.regressions.data
        self._ranges, self._of_states = data.feature_ranges(), data.state_features()

    def step(self, step: int, tasks: Selection, sweep: Sweep) -> None:
        """Fit the step's prior to `tasks`. `sweep` has reached the next step."""
        data, priors = self.regressions.data, self.regressions.priors
        every = data.moments(tasks, step, sweep.values)
        if not (seen := every.counts > 0).any():
            return
        padding = self.sample.hidden_variance(data, tasks, step, sweep.values, every)
        counts = every.counts[seen]
        sums = every.gram[seen], every.cross[seen], every.squares[seen] + padding * counts, counts
        moments = left = Moments(*sums, feature_ranges=self._ranges)
        carry = 0.0
        if isinstance(self.rule, LearnedPrior) and step + 1 < len(priors):
            following = sweep.coefficients[seen, step + 1]
            carry = carried_share(moments, following)
            left = without(moments, carry * following)
        prior = self._fit(left, priors[step])
        self.regressions.set_prior(step, self.widen(prior, moments), padding, carry)

    def _fit(self, moments: Moments, previous: Prior) -> Prior:
        """The step's next prior, from the moments of the tasks that have rows there."""
        if isinstance(self.rule, LowRank):
            return _low_rank_with_level(self.rule, moments, previous, self.rng)
        if not isinstance(self.rule, LearnedPrior):
            return self.rule._fit(moments, previous, self.rng)
        effects = dominant_effects(moments, self._of_states)
        prior = self.rule._fit(without(moments, effects), previous, self.rng)
        return replace(prior, mean=prior.mean + effects, roots=_hedged_roots(prior))


def carried_share(moments: Moments, following: Floats) -> float:
    """How much of each task's coefficients at the next step, (M, D), holds at this one too.

    It is their slope within tasks, beside coefficients that all tasks share, shrunk by its error;
    or 0, unless it stands clear of that.
    """
    spare = moments.counts.sum() - len(following)
    if spare < len(following):
        return 0.0
    within = within_tasks(moments)
    cross, fitted = within.cross[:, :, 0], apply(within.gram, following[:, 1:])
    # With few rows the shared coefficients are shrunk, and leave more to the slope.
    gram = within.gram.sum(axis=0)
    sums = np.array([fitted.sum(axis=0), cross.sum(axis=0)])
    shared = solve_gently(gram, sums, ridge=len(gram) / spare) @ sums.T
    squares = np.vdot(fitted, following[:, 1:]) - shared[0, 0]
    product = np.vdot(cross, following[:, 1:]) - shared[0, 1]
    noise = max(within.squares.sum() - shared[1, 1], 0.0) / spare
    if squares <= 0 or product <= _CLEAR_CARRY * np.sqrt(noise * squares):
        return 0.0
    return float(np.clip(product / squares - noise / product, 0.0, 1.0))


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
