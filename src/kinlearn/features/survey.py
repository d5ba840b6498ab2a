"""What a pass over a log finds out about its columns: levels, means and gaps."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from kinlearn.features.columns import Column, Values
from kinlearn.inputs import Floats

# A number whose mean is this many standard deviations from 0, as a year's is, gets a centre.
# Otherwise its product with a feature would be all but that feature again.
FAR_FROM_ZERO = 5


@dataclass(frozen=True)
class _Spread:
    count: float = 0.0
    mean: float = 0.0
    squares: float = 0.0  # about the mean
    has_gaps: bool = False

    def __add__(self, other: "_Spread") -> "_Spread":
        count, gap = self.count + other.count, other.mean - self.mean
        share = other.count / (count or 1)
        squares = self.squares + other.squares + gap**2 * self.count * share
        return _Spread(count, self.mean + gap * share, squares, self.has_gaps or other.has_gaps)


@dataclass
class Survey:
    levels: dict[str, set[str]] = field(default_factory=dict)
    _spreads: dict[str, _Spread] = field(default_factory=dict)

    def add(self, columns: Iterable[Column], values: Values, counts: Floats) -> None:
        for column in columns:
            if column.levels is not None:
                self.levels.setdefault(column.name, set()).update(values[column.name])
                continue
            known = ~np.isnan(values[column.name])
            numbers, weights = values[column.name][known], counts[known]
            mean = float(weights @ numbers / (weights.sum() or 1))
            squares = float(weights @ (numbers - mean) ** 2)
            found = _Spread(float(weights.sum()), mean, squares, not known.all())
            self._spreads[column.name] = self._spreads.get(column.name, _Spread()) + found

    def merge(self, other: "Survey") -> None:
        for name, levels in other.levels.items():
            self.levels.setdefault(name, set()).update(levels)
        for name, spread in other._spreads.items():
            self._spreads[name] = self._spreads.get(name, _Spread()) + spread

    def means(self) -> dict[str, float]:
        return {name: spread.mean for name, spread in self._spreads.items()}

    def column(self, draft: Column, centred: bool = False) -> Column:
        """The column with what was found for it."""
        if draft.levels is not None:
            return replace(draft, levels=sorted(self.levels.get(draft.name, ())))
        spread, centre = self._spreads.get(draft.name, _Spread()), 0.0
        deviation = math.sqrt(spread.squares / (spread.count or 1))
        if centred and 1e-12 < deviation / (abs(spread.mean) or math.nan) < 1 / FAR_FROM_ZERO:
            # A round one, so that the shards of a log tend to agree on it and can be merged.
            step = 2.0 ** math.ceil(math.log2(deviation))
            centre = round(spread.mean / step) * step
        return replace(draft, centre=centre, fill=spread.mean if spread.has_gaps else None)
