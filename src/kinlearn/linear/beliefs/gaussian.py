"""The belief of tasks that are independent given their prior.

A task's posterior factor is built from the prior and its rows when it is asked for. If it is worth
keeping, it then follows new rows by rotations until it goes stale.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.kernels.growing import grown, resized
from kinlearn.kernels.jit import kernel, lean_kernel
from kinlearn.kernels.threads import in_parts
from kinlearn.kernels.triangular import add_rows, packed_size, rotate_in
from kinlearn.linear.beliefs.base import FactorBelief, Factors
from kinlearn.linear.conditioning import (
    choose,
    choose_again_at,
    log_likelihood,
    rows_in_a_rut,
    task_noise,
)
from kinlearn.linear.prior import Prior, relative_spread
from kinlearn.linear.rows import parts

_AMPLE_FLOATS = 2**25  # a model whose posteriors all fit in this keeps them all
_STALE = -1


class GaussianBelief(FactorBelief):
    def adopt(self, prior: Prior) -> None:
        self.prior, self._hypotheses = prior, prior.with_alone()
        self._own = {row: (mean, roots) for row, mean, roots in prior.own}
        # A task's kept posterior has a slot, and a count of rows at which it goes stale.
        self._slots = np.full(len(self.tallies), _STALE)
        self._fresh_until, self._used = np.zeros(len(self.tallies)), 0
        self._posteriors = np.zeros((0, packed_size(self.statistics.side)))

    def _grow(self) -> None:
        if len(self._slots) != (length := len(self.statistics.tallies)):
            self._slots = resized(self._slots, length, _STALE)
            self._fresh_until = resized(self._fresh_until, length)

    def update(self, rows: Ints, played: Floats, keep: float) -> None:
        self._grow()
        self.statistics.add(rows, played, keep)
        if keep == 1:
            places = np.empty_like(rows)
            _expire(self._slots, self._fresh_until, self.statistics.tallies, rows, places)
            add_rows(self._posteriors, places, played)
        else:
            # Scaling the posterior would wear the prior away with the data.
            self._fresh_until[rows] = 0

    def prepare(self, rows: Ints) -> None:
        self._grow()
        if not _any_stale(self._fresh_until, rows):
            return
        stale = rows if len(rows) == 1 else np.unique(rows[self._fresh_until[rows] == 0])
        if len(stale := stale[self._worth_keeping(stale)]):
            self._build(stale, self._room_for(stale), self._slots[stale])
            chosen = len(self._hypotheses.roots) > 1  # or else there is no choice to make again
            self._fresh_until[stale] = choose_again_at(self.tallies[stale, 0]) if chosen else np.inf

    def _worth_keeping(self, rows: Ints) -> Bools:
        """A young task's posterior is larger than its rows, and quick to build again."""
        store = self.statistics.store
        ample = self.n_tasks * self._posteriors.shape[1] <= _AMPLE_FLOATS
        return ample | (store.sizes(rows) > store.most_logged)

    def _room_for(self, rows: Ints) -> Floats:
        """The kept posteriors, with a slot for each of these tasks."""
        new = rows[self._slots[rows] == _STALE]
        self._slots[new], self._used = self._used + np.arange(len(new)), self._used + len(new)
        self._posteriors = grown(self._posteriors, self._used)
        return self._posteriors

    def _factors(self, rows: Ints) -> Factors:
        factors, places, noise = self._posteriors, self._slots[rows], np.empty(len(rows))
        if _any_stale(self._fresh_until, rows):
            distinct, places = np.unique(rows, return_inverse=True)
            fresh = self._fresh_until[distinct] > 0
            factors = np.empty((len(distinct), factors.shape[1]))
            factors[fresh] = self._posteriors[self._slots[distinct[fresh]]]
            self._build(distinct[~fresh], factors, np.flatnonzero(~fresh))
        tallies, prior = self.statistics.tallies, self.prior
        _noise(factors, places, tallies, rows, prior.noise_dof, prior.noise_variance, noise)
        return factors, places, noise

    def _build(self, rows: Ints, posteriors: Floats, places: Ints) -> None:
        """Write these tasks' posteriors to their places."""
        store, prior, counts = self.statistics.store, self.prior, self.tallies[rows, 0]
        # Priors saved by version 0.1 go on choosing by the plain count, so as to predict the same.
        units = prior.shared.feature_scale if prior.trend is None else np.zeros(0)
        noise, floats = (prior.noise_dof, prior.noise_variance), store.sizes(rows) * store.side

        def build(hypotheses: Prior, start: int, stop: int) -> None:
            fixed = *hypotheses.as_rows, prior.usual_spread, units, *noise
            for part in parts(floats[start:stop], start):
                _condition(*fixed, *store.read(rows[part]), counts[part], posteriors, places[part])

        work = 2.0 * floats.sum() * store.side * len(self._hypotheses.roots)
        in_parts(partial(build, self._hypotheses), len(rows), work=work)
        for i in np.flatnonzero(np.isin(rows, list(self._own))).tolist() if self._own else ():
            mean, roots = self._own[rows[i]]
            build(replace(self._hypotheses, mean=mean, roots=roots), i, i + 1)

    def snapshot(self) -> dict[str, Any]:
        fresh_until = self._fresh_until[: self.statistics.size]
        return {
            "fresh_until": fresh_until.copy(),
            "posteriors": self._posteriors[self._slots[np.flatnonzero(fresh_until)]],
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        self._fresh_until[: self.statistics.size] = snapshot["fresh_until"]
        fresh = np.flatnonzero(self._fresh_until)
        self._room_for(fresh)[: len(fresh)] = snapshot["posteriors"]


@lean_kernel
def _any_stale(fresh_until: Floats, rows: Ints) -> bool:
    stale = False
    for i in range(len(rows)):
        stale |= fresh_until[rows[i]] == 0
    return stale


@lean_kernel
def _expire(slots: Ints, fresh_until: Floats, tallies: Floats, rows: Ints, places: Ints) -> None:
    """Mark the posteriors that have gone stale, and write the `places` of the others."""
    for i in range(len(rows)):
        places[i] = slots[rows[i]]
        if tallies[rows[i], 0] >= fresh_until[rows[i]]:
            fresh_until[rows[i]], places[i] = 0.0, _STALE


@lean_kernel
def _noise(
    factors: Floats,
    places: Ints,
    tallies: Floats,
    rows: Ints,
    dof: float,
    variance: float,
    noise: Floats,
) -> None:
    for i in range(len(rows)):
        root = factors[places[i], -1]
        noise[i] = task_noise(root * root, tallies[rows[i], 0], variance, dof)


@kernel
def _condition(
    priors: Floats,
    trend_shifts: Floats,
    log_weights: Floats,
    usual_spread: float,
    units: Floats,
    dof: float,
    variance: float,
    values: Floats,
    starts: Ints,
    counts: Floats,
    posteriors: Floats,
    places: Ints,
) -> None:
    """Write each task's posterior under the hypothesis that it follows."""
    (count, size), side = priors.shape, values.shape[1]
    trials, evidence = np.empty((count, size)), np.empty(count)
    copies, targets = np.empty((count * side, side)), np.empty(count * side, np.int64)
    for i in range(len(counts)):
        squares = variety = 0.0
        for r in range(starts[i] + 1, starts[i + 1]):
            squares += values[r, -1] * values[r, -1]
            for k in range(len(units)):
                variety += values[r, k + 1] * values[r, k + 1] / (units[k] * units[k])
        excess, rows = relative_spread(squares, counts[i], usual_spread) - 1, 0
        for r in range(starts[i], starts[i + 1]):
            for c in range(count):
                for k in range(side):
                    copies[rows, k] = values[r, k]
                targets[rows], rows = c, rows + 1
        for c in range(count):
            for k in range(size):
                trials[c, k] = priors[c, k]
            end = -1
            for j in range(side - 1):
                end += side - j
                trials[c, end] += excess * trend_shifts[c, j]
        rotate_in(trials, targets[:rows], copies, 1.0, np.int64(0), count)
        for c in range(count):
            residual, first = trials[c, -1] * trials[c, -1], 0
            evidence[c] = log_weights[c] + log_likelihood(residual, counts[i], variance, dof)
            for j in range(side - 1):
                evidence[c] -= math.log(trials[c, first] / priors[c, first])
                first += side - j
        chosen = choose(evidence, rows_in_a_rut(counts[i], variety) if len(units) else counts[i])
        for k in range(size):
            posteriors[places[i], k] = trials[chosen, k]
