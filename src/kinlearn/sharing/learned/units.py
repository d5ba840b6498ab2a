"""The standard units in which the learned prior is fitted, so that the user's do not matter."""

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.linear.moments import Moments


def within_squares(moments: Moments) -> Floats:
    """Each task's sum of squared deviations of its rewards from their mean."""
    return np.maximum(moments.squares - moments.cross[:, 0, 0] ** 2 / moments.gram[:, 0, 0], 0.0)


def standard_units(moments: Moments) -> tuple[Floats, Floats]:
    """An origin and a scale for [x, y] that give x a mean squared norm of 1, and y a variance of 1
    within tasks."""
    whole = moments.pooled()
    gram, rows = whole.gram[0], whole.gram[0, 0, 0]
    origin = np.append(gram[0, 1:], whole.cross[0, 0]) / rows
    squares = np.append(np.diag(gram)[1:], whole.squares) / rows
    variances = np.where(squares - origin**2 > 1e-12 * squares, squares - origin**2, 0.0)
    spare_rows = rows - len(moments.counts)
    within = _capped_squares(moments) / max(spare_rows, 1)
    if spare_rows >= len(moments.counts) / 2 and within > 0:
        variances[-1] = within
    features = variances[:-1]
    varied = features > 0
    if not varied.any():
        features[:] = 1.0
        return origin, np.sqrt(variances)
    if moments.feature_ranges is not None:
        features[varied] = _by_range(features[varied], moments.feature_ranges[varied])
    # A feature that has not varied yet has no known unit; guess that of the others.
    features[~varied] = np.median(features[varied])
    features *= varied.sum()
    return origin, np.sqrt(variances)


def _capped_squares(moments: Moments) -> float:
    """The sum of `within_squares`, capped so that one wild reward cannot set every task's unit."""
    squares, spare_rows = within_squares(moments), np.maximum(moments.gram[:, 0, 0] - 1, 1)
    varied = squares > 1e-12 * moments.squares
    if not varied.any():
        return 0.0
    cap = 1000 * np.median(squares[varied] / spare_rows[varied]) * spare_rows
    return float(np.minimum(squares, cap).sum())


def _by_range(variances: Floats, ranges: Floats) -> Floats:
    """The variances, made proportional to the squared ranges.

    A feature that is seldom in play has a small variance, but not a small unit.
    """
    variances = np.maximum(variances, 1e-30 * ranges**2)
    logs = np.log(np.maximum(ranges**2 / variances, 1))
    logs -= np.median(logs)
    factors = np.exp(logs * np.minimum(logs**2, 1))  # ranges differ a little by chance alone
    return np.asarray(variances * (factors * np.mean(1 / factors)))


def standardised(moments: Moments, origin: Floats, scale: Floats) -> Floats:
    """Each task's sums of products of [1, x, y], in standard units."""
    tasks, size, _ = moments.gram.shape
    products = np.empty((tasks, size + 1, size + 1))
    products[:, :-1, :-1], products[:, -1, -1] = moments.gram, moments.squares
    products[:, :-1, -1] = products[:, -1, :-1] = moments.cross[:, :, 0]
    to_standard: Floats = np.diag(np.append(1.0, 1 / scale))
    to_standard[0, 1:] = -origin / scale
    return to_standard.T @ products @ to_standard
