"""95% intervals, for experiments, logs and the service alike.

A sample that is NaN in any argument is left out of all of them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import Floats


class Interval(NamedTuple):
    """An estimate and its 95% interval, whose ends are NaN if there was only one sample."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        if math.isnan(self.value):
            return "n/a"
        value, low, high = (format(x, spec) if spec else rounded(x, like=self.value) for x in self)
        return value if math.isnan(self.low) else f"{value} ({low} to {high})"


def rounded(number: float, like: float | None = None) -> str:
    """`number` with the decimals that give `like`, by default itself, three figures."""
    size = abs(number if like is None else like)
    if not math.isfinite(size):
        return "n/a"
    if size and not 1e-4 <= size < 1e9:
        return f"{number:.3g}"
    return f"{number:,.{max(0, 2 - math.floor(math.log10(size or 1)))}f}"


def quantile(freedom: float = math.inf) -> float:
    """The standard errors on each side of an interval: Student's, or 1.96 with endless data."""
    from scipy.special import stdtrit  # SciPy takes a while to load

    return float(stdtrit(freedom, 0.975))


def around(value: float, error: float, freedom: float = math.inf) -> Interval:
    """The interval of a `value` whose standard `error` has these degrees of `freedom`."""
    margin = quantile(freedom) * float(error)
    return Interval(float(value), float(value - margin), float(value + margin))


def standard_error(samples: Floats) -> Floats:
    """That of the mean along the first axis."""
    if len(samples) < 2:
        return np.full(samples.shape[1:], np.nan)
    return np.asarray(samples.std(axis=0, ddof=1) / math.sqrt(len(samples)))


def mean(values: ArrayLike) -> Interval:
    """Student's interval for the mean of independent `values`."""
    (samples,) = _complete([values])
    centre = samples.mean() if len(samples) else math.nan
    return around(centre, float(standard_error(samples)), len(samples) - 1)


def ratio(values: ArrayLike, baseline: ArrayLike) -> Interval:
    """r = mean(y) / mean(x) for paired samples. By the delta method its error is y - r x's."""
    above, below = _complete([values, baseline])
    if not below.sum():
        return mean([])
    estimate = above.mean() / below.mean()
    error = standard_error(above - estimate * below) / abs(below.mean())
    return around(estimate, float(error), len(below) - 1)


def exponent(sizes: ArrayLike, values: ArrayLike) -> Interval:
    """The slope of log `values` (sizes, samples) on log `sizes`: the mean of each sample's."""
    table = _complete(values)
    table = table[:, (table > 0).all(axis=0)]
    logs = np.log(np.asarray(sizes, dtype=np.float64))
    logs -= logs.mean()
    return mean(logs @ np.log(table) / (logs @ logs) if logs.any() else [])


def _complete(rows: object) -> Floats:
    table = np.asarray(rows, dtype=np.float64)
    return np.asarray(table[:, ~np.isnan(table).any(axis=0)])
