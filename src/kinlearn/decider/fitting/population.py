"""Learning a side's priors: how names vary, and how much of that their attributes explain.

Each name's own effect is integrated out, which converges in a few steps where EM would crawl.
"""

from typing import NamedTuple

import numpy as np

from kinlearn.decider import settings
from kinlearn.decider.fitting.data import Data, repeat_share
from kinlearn.decider.fitting.start import Names, typical_slope_variances, typical_variances
from kinlearn.decider.fitting.variances import Slope, oddity, stepped
from kinlearn.decider.state.side import REACH, Population, Side
from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.sums import sum_by

_FLOATS_AT_ONCE = 2_000_000


class Party:
    """A side, with its place in the data of a refit."""

    def __init__(self, side: Side, names: Names, data: Data) -> None:
        self.side, self.names = side, names
        self.of_rows = data.tasks if names.are_tasks else data.actions
        self.of_cells = data.layout.tasks if names.are_tasks else data.layout.actions
        self.rows = self.by_row(data.weights)
        self.seen, self.repeats = np.flatnonzero(self.rows), repeat_share(self.rows)
        self.design = names.features.of(names.codes[self.seen])

    def by_row(self, values: Floats) -> Floats:
        """The sum of `values` over each name's rows."""
        return sum_by(self.of_rows, values, len(self.names.codes))

    def by_cell(self, values: Floats) -> Floats:
        return sum_by(self.of_cells, values, len(self.names.codes))


class Regression(NamedTuple):
    """Many ridge regressions on one design, along the first axis."""

    slopes: Floats
    covariance: Floats
    fit: Floats  # (regressions, names)
    doubt: Floats  # the variance of the fit


def regress(design: Floats, weights: Floats, pulls: Floats, prior_variances: Floats) -> Regression:
    """The targets are pulls / weights, both (regressions, names)."""
    count, size = prior_variances.shape
    covariance, doubt = np.empty((count, size, size)), np.empty_like(weights)
    step = 1 + _FLOATS_AT_ONCE // max(design.size, 1)
    for part in (slice(start, start + step) for start in range(0, count, step)):
        gram = (design.T * weights[part, None]) @ design
        # In units of the prior, where the matrix is well conditioned.
        units = np.sqrt(prior_variances[part, :, None] * prior_variances[part, None])
        covariance[part] = units * np.linalg.inv(np.eye(size) + units * gram)
        doubt[part] = np.maximum(np.vecdot(design @ covariance[part], design), 0)
    slopes = np.vecdot(covariance, (pulls @ design)[:, None])
    return Regression(slopes, covariance, slopes @ design.T, doubt)


def learn_priors(party: Party, solved: Floats, binary: bool) -> None:
    """Update the population, and the priors of the names that have rows.

    `solved` is each name's mean under its present prior, and the side holds the covariance.
    """
    side, names, seen, design = party.side, party.names, party.seen, party.design
    spread, slope_variance, relevance, *_ = side.population
    typical, of_mean = typical_variances(names, side.own, side.rank)
    shape = spread.shape

    def across(array: Floats) -> Floats:
        return array[seen].reshape(len(seen), -1).T

    def back(array: Floats) -> Floats:
        return array.T.reshape(len(seen), *shape)

    def summed(array: Floats) -> Floats:
        return np.asarray(array.sum(axis=1).reshape(shape))

    # What a name's data alone says of each component is its posterior over its prior.
    variance, prior_variance = across(side.variances), across(side.prior_variance)
    precision = np.maximum(1 / variance - 1 / prior_variance, 0)
    pulls = across(solved) / variance - across(side.prior_mean) / prior_variance
    reach = side.traits[seen, REACH]
    spreads = spread.reshape(-1, 1) * reach
    weights, pulls = precision / (1 + spreads * precision), pulls / (1 + spreads * precision)
    of_slopes = slope_variance[:, :, None] * relevance[:, :, names.features.variable]
    priors = np.dstack([of_mean, of_slopes]).reshape(spread.size, -1)
    slopes, covariance, fit, doubt = regress(design, weights, pulls, priors)

    left_out = np.maximum(1 - weights * doubt, 1e-6)
    exposure = spreads * weights * left_out
    sizes = spreads * (pulls - weights * fit) ** 2
    exposed = exposure.sum(axis=0)
    reach = oddity(reach * sizes.sum(axis=0), exposed, names.eventful)
    side.traits[seen, REACH] = reach = reach**party.repeats
    slope = Slope.of(sizes, exposure, exposure, binary, names.eventful)
    slope = Slope(*(each.reshape(shape) for each in slope))
    wanted = stepped(spread, slope, typical, names.variable, binary)
    # Names of one row cannot tell their effects from noise.
    spread = spread * (wanted / spread) ** party.repeats
    if binary:
        spread = np.minimum(spread, settings.LARGEST_LOGIT_VARIANCE)
    # A name's prior is the regression on all the others.
    shift = back((fit - doubt * pulls) / left_out) - side.prior_mean[seen]
    exact = back(precision / (1 + prior_variance * precision))
    shift *= _safe_share(side, seen, shift, exact)
    if binary:
        shift /= np.maximum(np.abs(shift).max(axis=0) / settings.LOGIT_STEP, 1)
    side.prior_mean[seen] += shift
    side.prior_variance[seen] = spread * reach[:, None, None] + back(doubt / left_out)

    if design.shape[1] > 1:
        sizes = slopes[:, 1:] ** 2 / priors[:, 1:]
        pinned = 1 - np.einsum("cii->ci", covariance)[:, 1:] / priors[:, 1:]
        of_slope = typical_slope_variances(typical, names)
        slope = Slope(summed(sizes - pinned), summed(pinned**2))
        slope_variance = stepped(slope_variance, slope, of_slope, names.variable, binary)
        members = np.eye(relevance.shape[2])[names.features.variable]
        sizes, pinned = ((each @ members).reshape(relevance.shape) for each in (sizes, pinned))
        extra = settings.RELEVANCE_SLOPES
        relevance = (relevance * sizes + extra) / (pinned + extra)
    width = design.shape[1]
    slopes, covariance = slopes.reshape(*shape, width), covariance.reshape(*shape, width, width)
    side.population = Population(spread, slope_variance, relevance, slopes, covariance)


def _safe_share(side: Side, seen: Ints, shift: Floats, weights: Floats) -> float:
    """How much of a shift in the priors to take.

    Components are regressed one by one, so those that the data ties together would overshoot.
    """
    pull = np.zeros(side.covariance.shape[:2])
    pull[seen] = (shift / side.prior_variance[seen]).reshape(len(seen), -1)
    actual = np.vdot(shift, pull[seen]) - np.vdot(pull, side.covariance @ pull[:, :, None])
    supposed = np.sum(weights * shift**2)
    return float(settings.DAMPING * supposed / max(actual, supposed + 1e-300))


def recentre(of_tasks: Party, of_actions: Party) -> None:
    """Hand what all tasks have in common over to the actions' means. No score changes.

    With much data the two sides pin each other, and would take many sweeps to find this out.
    """
    tasks, seen_tasks = of_tasks.side, of_tasks.seen
    actions, seen_actions = of_actions.side, of_actions.seen
    gaps = tasks.mean[seen_tasks, 0, : tasks.free] - tasks.prior_mean[seen_tasks, 0]
    shift = np.average(gaps, axis=0, weights=1 / tasks.prior_variance[seen_tasks, 0])
    tasks.mean[seen_tasks, 0, : tasks.free] -= shift
    of_known, of_directions = shift[: tasks.own], shift[tasks.own :]
    common = actions.mean[seen_actions, :, actions.free :] @ of_known
    for means in actions.mean, actions.prior_mean:
        directions = means[seen_actions, :, actions.own : actions.free]
        means[seen_actions, :, 0] += common + directions @ of_directions
