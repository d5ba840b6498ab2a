"""95% intervals over seeds. A seed that is NaN in any argument is left out of all."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from kinlearn.inputs import Floats


class Interval(NamedTuple):
    """An estimate and its 95% interval, which is NaN if there was only one seed."""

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


def half_width(samples: Floats) -> Floats:
    """Half the length of Student's interval for the mean along the first axis."""
    count = len(samples)
    if count < 2:
        return np.full(samples.shape[1:], np.nan)
    return np.asarray(stdtrit(count - 1, 0.975) * samples.std(axis=0, ddof=1) / math.sqrt(count))


def mean(values: ArrayLike) -> Interval:
    (samples,) = _complete([values])
    return _around(samples.mean() if len(samples) else math.nan, half_width(samples))


def ratio(values: ArrayLike, baseline: ArrayLike) -> Interval:
    """r = mean(y) / mean(x) for paired seeds. By the delta method its error is y - r x's."""
    above, below = _complete([values, baseline])
    if not below.sum():
        return _around(math.nan, math.nan)
    estimate = above.mean() / below.mean()
    return _around(estimate, half_width(above - estimate * below) / abs(below.mean()))


def exponent(sizes: ArrayLike, values: ArrayLike) -> Interval:
    """The slope of log `values` (sizes, seeds) on log `sizes`: fitted for each seed, averaged."""
    table = _complete(values)
    table = table[:, (table > 0).all(axis=0)]
    logs = np.log(np.asarray(sizes, dtype=np.float64))
    logs -= logs.mean()
    return mean(logs @ np.log(table) / (logs @ logs) if logs.any() else [])


def _complete(rows: object) -> Floats:
    table = np.asarray(rows, dtype=np.float64)
    return np.asarray(table[:, ~np.isnan(table).any(axis=0)])


def _around(centre: float, half: Floats | float) -> Interval:
    return Interval(float(centre), float(centre - half), float(centre + half))
