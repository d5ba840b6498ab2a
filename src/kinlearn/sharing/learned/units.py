"""The standard units in which the learned prior is fitted, so that the user's do not matter."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.linear.rows import Rows


@dataclass(frozen=True)
class Units:
    """In standard units x has a mean of 0 and a mean squared norm of 1, and y a variance of 1.

    A column that is zero unless some 0/1 column, its gate, is on is centred within that gate.
    Otherwise an action's column times the year would be nearly that action's column again.
    """

    origin: Floats  # of [x, y]
    scale: Floats  # of [x, y]
    gates: Ints  # for each feature, its gate; its own place if it has none
    multiples: Floats  # for each feature, how much of its gate is taken from it
    constant: Ints  # the features that have not varied

    @classmethod
    def of(cls, rows: Rows, ranges: Floats | None, reward_std: float) -> Self:
        """A task counts by its rows, up to those that pin it down, so that none sets the units."""
        heads = rows.starts[:-1]
        weights = rows.values[heads, 0] ** 2
        shares = np.sqrt(np.minimum(rows.values.shape[1] / weights, 1.0))
        values = rows.values * shares.repeat(rows.sizes)[:, None]
        roots = values[heads, 0]
        origin = roots @ values[heads, 1:] / (roots @ roots)
        values[heads, 1:] -= np.outer(roots, origin)
        covariance, means = values[:, 1:-1].T @ values[:, 1:-1] / (roots @ roots), origin[:-1]
        variances = covariance.diagonal().copy()
        variances[variances <= 1e-22 * means**2] = 0.0  # rounding must not pass for a signal
        ranges = np.sqrt(variances) if ranges is None else ranges
        gates, places = _gates(covariance, means, ranges), np.arange(len(means))
        gated = gates != places
        varied = (ranges > 0) & ~gated
        multiples = np.zeros(len(means))
        squares = np.ones(len(means))
        if varied.any():
            squares[varied] = _by_range(variances[varied], ranges[varied])
            # A feature that has not varied yet has no known unit; guess that of the others.
            squares[~varied] = np.median(squares[varied])
        own, gate = places[gated], gates[gated]
        multiples[own] = means[own] / means[gate]
        left = (variances[own] - multiples[own] ** 2 * variances[gate]) * ranges[gate] / means[gate]
        left = np.where(left > 1e-12 * ranges[own] ** 2, left, ranges[own] ** 2)
        squares[own] = squares[gate] / ranges[gate] ** 2 * left
        # A deviation measured on a few rows is too small, on average, for the rows to come.
        squares *= weights.sum() / max(weights.sum() - 3, 1e-6)
        scale = np.append(np.sqrt(squares * max(int(np.count_nonzero(ranges)), 1)), reward_std)
        return cls(origin, scale, gates, multiples, np.flatnonzero(ranges == 0))

    def standard(self, rows: Rows) -> Rows:
        """These rows, which are overwritten, in standard units."""
        values, heads, gated = rows.values, rows.starts[:-1], np.flatnonzero(self.multiples)
        values[heads, 1:] -= values[heads, :1] * self.origin
        values[:, 1 + gated] -= values[:, 1 + self.gates[gated]] * self.multiples[gated]
        factors = np.append(1.0, 1 / self.scale)
        factors[1 + self.constant] = 0.0
        values *= factors
        return rows

    def users_mean(self, mean: Floats) -> Floats:
        """[level, coefficients] for x and y as they come, from those in standard units."""
        slopes = self.scale[-1] * mean[1:] / self.scale[:-1]
        slopes -= np.bincount(self.gates, slopes * self.multiples, len(slopes))
        level = self.scale[-1] * mean[0] + self.origin[-1] - self.origin[:-1] @ slopes
        return np.append(level, slopes)

    def users_roots(self, roots: Floats) -> Floats:
        """The same for upper-triangular roots of their precision times the noise variance."""
        roots = roots * np.append(1.0, self.scale[:-1])
        if self.multiples.any():
            ungate = np.eye(len(self.gates))
            ungate[self.gates, np.arange(len(self.gates))] += self.multiples
            roots[:, :, 1:] = roots[:, :, 1:] @ ungate
            roots = np.asarray(np.linalg.qr(roots, mode="r"))
            roots *= np.sign(np.diagonal(roots, axis1=1, axis2=2))[:, :, None]
        roots[:, 0, 1:] += roots[:, 0, :1] * self.origin[:-1]
        return roots


def _gates(covariance: Floats, means: Floats, ranges: Floats) -> Ints:
    """For each feature, the rarest on-or-off column outside of which it sums to zero."""
    variances, places = covariance.diagonal(), np.arange(len(means))
    off = ranges - means
    switch = (np.abs(variances - means * off) < 1e-9 * variances) & (ranges > 0)
    if not switch.any():
        return places
    tolerance = 1e-9 * np.outer(np.sqrt(variances), np.sqrt(variances))
    within = np.abs(covariance - np.outer(means, off)) < tolerance
    within &= np.outer(~switch & (ranges > 0), switch)
    rarest = np.where(within, means / np.where(switch, ranges, 1.0), np.inf).argmin(axis=1)
    return np.where(within.any(axis=1), rarest, places)


def _by_range(variances: Floats, ranges: Floats) -> Floats:
    """The variances, made proportional to the squared ranges.

    A feature that is seldom in play has a small variance, but not a small unit.
    """
    variances = np.maximum(variances, 1e-30 * ranges**2)
    logs = np.log(np.maximum(ranges**2 / variances, 1))
    logs -= np.median(logs)
    factors = np.exp(logs * np.minimum(logs**2, 1))  # ranges differ a little by chance alone
    return np.asarray(variances * (factors * np.mean(1 / factors)))
