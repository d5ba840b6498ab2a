"""Rules that play each task's best score: greedy, and upper confidence bounds."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass

import numpy as np

from kinlearn.exploration.base import Exploration, share_best, unit
from kinlearn.exploration.repeats import on_offer_again
from kinlearn.exploration.width import default_width
from kinlearn.inputs import Bools, Floats, Ints, number, positive, whole
from kinlearn.kernels.jit import kernel
from kinlearn.kernels.scoring import score
from kinlearn.linear.beliefs.base import Belief, FactorBelief, Factors, Requests

_AT_ONCE = 8


@dataclass(frozen=True)
class Greedy(Exploration):
    """Play the highest expected reward."""

    def _probabilities(
        self, belief: Belief, requests: Requests, rng: np.random.Generator
    ) -> Floats:
        return share_best(belief.predict(requests)[0], requests.available)

    def _in_ball(self, belief: Belief, rows: Ints, rng: np.random.Generator) -> Floats:
        slopes = belief.posterior(rows).mean[:, 1:]
        return unit(slopes, rng.standard_normal(slopes.shape))


class _UpperBound(Exploration):
    @abstractmethod
    def _widths(self, belief: Belief, rows: Ints, recurring: Floats) -> Floats:
        """`recurring` is the share of each task's recent pulls that are on offer again."""

    def _probabilities(
        self, belief: Belief, requests: Requests, rng: np.random.Generator
    ) -> Floats:
        mean, variance = belief.predict(requests)
        recurring = on_offer_again(*requests, *belief.pulls)
        widths = self._widths(belief, requests.rows, recurring)
        return _share_highest(mean, variance, widths, requests.available)

    def _in_ball(self, belief: Belief, rows: Ints, rng: np.random.Generator) -> Floats:
        """The bound is convex in x, so moving to its gradient's direction never lowers it."""
        mean, root = belief.posterior(rows)
        widths = self._widths(belief, rows, np.ones(len(rows)))[:, None]
        covariance = root @ root.mT
        actions = unit(rng.standard_normal(mean[:, 1:].shape), mean[:, 1:])
        for _ in range(30):
            pushed = covariance[:, :, 0] + (covariance[:, :, 1:] @ actions[:, :, None])[:, :, 0]
            variance = pushed[:, :1] + np.vecdot(pushed[:, 1:], actions)[:, None]
            bonus = widths * pushed[:, 1:] / np.sqrt(np.maximum(variance, 1e-300))
            actions = unit(mean[:, 1:] + bonus, actions)
        return actions


@dataclass(frozen=True)
class UCB(_UpperBound):
    """Play the highest mean + width x standard deviation.

    Left as None, `width` follows what exploring is worth: it is wide for a task whose recent
    pulls are on offer again, and otherwise starts at zero and grows slowly with the task's data. If
    each task will play a known `horizon` of rounds, it falls to zero as they run out.
    """

    width: float | None = None
    _: KW_ONLY
    horizon: int | None = None

    def __post_init__(self) -> None:
        if self.width is not None:
            number("width", self.width)
        if self.horizon is not None:
            whole("horizon", self.horizon)

    def _rule(self, belief: Belief) -> tuple[float, int, int]:
        """The last arguments of `_widths`."""
        width = (0.0 if belief.tentative else math.nan) if self.width is None else float(self.width)
        return width, belief.dimension, int(self.horizon or 0)

    def _widths(self, belief: Belief, rows: Ints, recurring: Floats) -> Floats:
        return _widths(belief.tallies, rows, recurring, *self._rule(belief))

    def _probabilities(
        self, belief: Belief, requests: Requests, rng: np.random.Generator
    ) -> Floats:
        if not (isinstance(belief, FactorBelief) and belief.scores_by_factors()):
            return super()._probabilities(belief, requests, rng)
        shares = np.empty((len(requests.rows), requests.features.shape[1]))
        tallies, pulls, rule = belief.tallies, belief.pulls, self._rule(belief)

        def decide(part: Requests, factors: Factors, where: slice) -> None:
            _decide(shares[where], *part, *factors, tallies, *pulls, rule)

        belief.for_parts(requests, decide)
        return shares


@dataclass(frozen=True, kw_only=True)
class SelfNormalised(_UpperBound):
    """OFUL's width for a task's own ridge regression, in standard deviations:

    sqrt(log det(V / ridge) + 2 log(1 / delta)) + sqrt(ridge) norm_bound / noise_std
    """

    norm_bound: float = 1.0
    delta: float = 0.05

    def __post_init__(self) -> None:
        positive("norm_bound", self.norm_bound)
        number("delta", self.delta, high=1, above=True)

    def _widths(self, belief: Belief, rows: Ints, recurring: Floats) -> Floats:
        prior_std = belief.shared.stray_std
        pivots = np.diagonal(belief.posterior(rows).root, axis1=1, axis2=2)[:, 1:]
        log_determinant = -2 * np.log(pivots / prior_std).sum(axis=1)
        noise_part = np.sqrt(np.maximum(log_determinant - 2 * math.log(self.delta), 0))
        return np.asarray(noise_part + self.norm_bound / prior_std)


@kernel
def _widths(
    tallies: Floats, rows: Ints, recurring: Floats, width: float, dimension: int, horizon: int
) -> Floats:
    """`width`, or if that is NaN the default."""
    widths = np.full(len(rows), width)
    if math.isnan(width):
        for i, row in enumerate(rows):
            widths[i] = default_width(tallies[row, 0], dimension, recurring[i], horizon)
    return widths


@kernel
def _share_highest(mean: Floats, variance: Floats, widths: Floats, available: Bools) -> Floats:
    """Overwrite `mean` with equal shares for each row's highest upper bounds."""
    for i in range(len(mean)):
        for k in range(mean.shape[1]):
            mean[i, k] += widths[i] * math.sqrt(variance[i, k])
    return share_best(mean, available)


@kernel
def _decide(
    shares: Floats,
    rows: Ints,
    features: Floats,
    available: Bools,
    factors: Floats,
    places: Ints,
    noise: Floats,
    tallies: Floats,
    recent: Floats,
    last_row: int,
    weights: Floats,
    rule: tuple[float, int, int],
) -> None:
    """`_UpperBound._probabilities` in one call, a few requests at a time so that their candidates
    are read from the cache. `Requests`, `Factors` and `Pulls` come unpacked, since numba is slow
    to take arrays inside tuples."""
    variance = np.empty((min(len(rows), _AT_ONCE), shares.shape[1]))
    for start in range(0, len(rows), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        offered = features[part] if len(features) > 1 else features
        score(factors, places[part], noise[part], offered, shares[part], variance)
        recurring = on_offer_again(rows[part], offered, available[part], recent, last_row, weights)
        widths = _widths(tallies, rows[part], recurring, *rule)
        _share_highest(shares[part], variance, widths, available[part])
