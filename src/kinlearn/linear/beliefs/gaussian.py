"""The belief of tasks that are independent given their prior.

A task's posterior factor is built from the prior and its statistics when it is first asked for,
and then follows new rows by rotations until it goes stale.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.growing import resized
from kinlearn.kernels.jit import kernel
from kinlearn.kernels.threads import in_parts
from kinlearn.kernels.triangular import add_rows, merge_into
from kinlearn.linear.beliefs.base import FactorBelief, Factors
from kinlearn.linear.conditioning import (
    choose,
    choose_again_at,
    log_likelihood,
    rows_in_a_rut,
    task_noise,
)
from kinlearn.linear.prior import Prior, relative_spread


class GaussianBelief(FactorBelief):
    def adopt(self, prior: Prior) -> None:
        self.prior = prior
        mixture = prior.with_alone()
        self._prior_factors, self._trend_shifts = mixture.factors(), mixture.trend_shifts()
        self._log_weights = mixture.log_weights
        # Priors saved by version 0.1 go on choosing by the plain count, so as to predict the same.
        self._units = prior.shared.feature_scale if prior.trend is None else np.zeros(0)
        self._own_factors = {
            row: replace(mixture, mean=mean, roots=roots).factors()
            for row, mean, roots in prior.own
        }
        # The count at which each posterior goes stale. Zero is stale already.
        self._fresh_until = np.zeros(len(self.statistics.factors))
        self._posteriors = np.zeros(self.statistics.factors.shape)

    def _grow(self) -> None:
        if len(self._fresh_until) != (length := len(self.statistics.factors)):
            self._fresh_until = resized(self._fresh_until, length)
            self._posteriors = resized(self._posteriors, length)

    def update(self, rows: Ints, features: Floats, rewards: Floats, keep: float) -> None:
        self._grow()
        super().update(rows, features, rewards, keep)
        if keep == 1:
            tallies = self.statistics.tallies
            _follow(self._posteriors, self._fresh_until, tallies, rows, features, rewards)
        else:
            # Scaling the posterior would wear the prior away with the data.
            self._fresh_until[rows] = 0

    def prepare(self, rows: Ints) -> None:
        self._grow()
        if _any_stale(self._fresh_until, rows):
            stale = _refresh(self._fresh_until, self.statistics.tallies, rows)
            if len(self._prior_factors) == 1:  # there is no choice to make again
                self._fresh_until[stale] = np.inf
            self._build(stale, self._posteriors, stale)

    def _factors(self, rows: Ints) -> Factors:
        factors, places = self._posteriors, rows
        if _any_stale(self._fresh_until, rows):
            distinct, places = np.unique(rows, return_inverse=True)
            factors = self._posteriors[distinct]
            stale = np.flatnonzero(self._fresh_until[distinct] == 0)
            self._build(distinct[stale], factors, stale)
        tallies, prior = self.statistics.tallies, self.prior
        noise = _noise(factors, places, tallies, rows, prior.noise_dof, prior.noise_variance)
        return factors, places, noise

    def _build(self, rows: Ints, posteriors: Floats, places: Ints) -> None:
        statistics, prior = self.statistics, self.prior

        def build(factors: Floats, start: int, stop: int) -> None:
            _condition(
                factors,
                self._trend_shifts,
                prior.usual_spread,
                self._units,
                self._log_weights,
                prior.noise_dof,
                prior.noise_variance,
                statistics.factors,
                statistics.tallies,
                rows[start:stop],
                posteriors,
                places[start:stop],
            )

        work = len(rows) * statistics.side**3
        in_parts(partial(build, self._prior_factors), len(rows), work=work)
        if self._own_factors:
            for i, row in enumerate(rows.tolist()):
                if row in self._own_factors:
                    build(self._own_factors[row], i, i + 1)

    def snapshot(self) -> dict[str, Any]:
        fresh_until = self._fresh_until[: self.statistics.size]
        return {
            "fresh_until": fresh_until.copy(),
            "posteriors": self._posteriors[np.flatnonzero(fresh_until)],
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        self._fresh_until[: self.statistics.size] = snapshot["fresh_until"]
        self._posteriors[self._fresh_until != 0] = snapshot["posteriors"]


@kernel
def _any_stale(fresh_until: Floats, rows: Ints) -> bool:
    stale = False
    for row in rows:
        stale |= fresh_until[row] == 0
    return stale


@kernel
def _refresh(fresh_until: Floats, tallies: Floats, rows: Ints) -> Ints:
    """Mark the stale among `rows` as fresh, and return each of them once."""
    stale, count = np.empty_like(rows), 0
    for row in rows:
        if fresh_until[row] == 0:
            fresh_until[row], stale[count] = choose_again_at(tallies[row, 0]), row
            count += 1
    return stale[:count]


@kernel
def _follow(
    posteriors: Floats,
    fresh_until: Floats,
    tallies: Floats,
    rows: Ints,
    features: Floats,
    rewards: Floats,
) -> None:
    places = rows.copy()
    for i, row in enumerate(rows):
        if tallies[row, 0] >= fresh_until[row]:
            fresh_until[row], places[i] = 0, -1
    add_rows(posteriors, places, features, rewards, 1.0)


@kernel
def _noise(
    factors: Floats, places: Ints, tallies: Floats, rows: Ints, dof: float, variance: float
) -> Floats:
    noise = np.empty(len(rows))
    for i, row in enumerate(rows):
        noise[i] = task_noise(factors[places[i], -1] ** 2, tallies[row, 0], variance, dof)
    return noise


@kernel
def _log_determinant(factor: Floats, side: int) -> float:
    """Of the factor without its right-hand side."""
    total, start = 0.0, 0
    for j in range(side - 1):
        total += math.log(factor[start])
        start += side - j
    return total


@kernel
def _variety(factor: Floats, units: Floats) -> float:
    """The sum of squared deviations of a task's features from their means, in `units`."""
    total, start = 0.0, len(units) + 2
    for j in range(len(units)):
        for k in range(len(units) - j):
            total += (factor[np.uint64(start + k)] / units[np.uint64(j + k)]) ** 2
        start += len(units) + 1 - j
    return total


@kernel
def _condition(
    priors: Floats,
    trend_shifts: Floats,
    usual_spread: float,
    units: Floats,
    log_weights: Floats,
    dof: float,
    variance: float,
    data: Floats,
    tallies: Floats,
    rows: Ints,
    posteriors: Floats,
    places: Ints,
) -> None:
    """Write each task's posterior under the hypothesis that it follows."""
    size = data.shape[1]
    side = int(math.sqrt(2 * size))
    trials, components = np.empty_like(priors), np.arange(len(priors))
    right_hand_side = np.empty(side, dtype=np.int64)
    for j in range(side):
        right_hand_side[j] = (j + 1) * side - j * (j + 1) // 2 - 1
    offsets, evidence = np.empty(len(priors)), np.empty(len(priors))
    for component in range(len(priors)):
        offsets[component] = log_weights[component] + _log_determinant(priors[component], side)
    for i, row in enumerate(rows):
        squares = 0.0
        for j in range(1, side):
            squares += data[row, right_hand_side[j]] ** 2
        excess = relative_spread(squares, tallies[row, 0], usual_spread) - 1
        for component in range(len(priors)):
            for k in range(size):
                trials[component, k] = priors[component, k]
            for j in range(side - 1):
                trials[component, right_hand_side[j]] += excess * trend_shifts[component, j]
        merge_into(trials, components, data, np.full(len(priors), row), side)
        for component, trial in enumerate(trials):
            fit = log_likelihood(trial[-1] ** 2, tallies[row, 0], variance, dof)
            evidence[component] = offsets[component] - _log_determinant(trial, side) + fit
        count = tallies[row, 0]
        if len(units):
            count = rows_in_a_rut(count, _variety(data[row], units))
        chosen = choose(evidence, count)
        for k in range(size):
            posteriors[places[i], k] = trials[chosen, k]
