"""Coded attributes or context as centred features of about one size, whatever their units."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from kinlearn.features.vocabulary import Levels
from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import lean_kernel
from kinlearn.kernels.sums import sum_by

_NUMBER, _GAP = -1, -2  # in place of a level: the feature is the number, or says that it is missing
_LEVELS_A_COLUMN = 128  # the most common ones; the others share the baseline
_LEVEL_UNIT = 0.5  # the standard deviation of an even split
_MIDDLE = (0.1, 0.9)  # the quantiles whose distance sets a number's unit, so that outliers do not
_MIDDLE_WIDTH = 2.563  # that distance for a standard Gaussian
_LINEAR_RANGE = 3.0  # past this many units, a number grows only as its logarithm


def centre_and_unit(values: Floats) -> tuple[float, float]:
    """Of the values that are not NaN. The unit is 0 if they do not vary."""
    present = values[~np.isnan(values)]
    if len(present) == 0 or present.min() == present.max():
        return 0.0, 0.0
    low, high = np.quantile(present, _MIDDLE)
    unit = (high - low) / _MIDDLE_WIDTH or present.std()
    reach = _LINEAR_RANGE * unit
    return float(np.clip(present, low - reach, high + reach).mean()), float(unit)


class Probe(NamedTuple):
    """What one level of a variable, or a rise of a number by `step`, does to the features."""

    variable: int
    level: str | None
    step: float
    change: Floats


class Features(NamedTuple):
    """Each feature is (its value - `centre`) / `unit`. The names of the fields are stored."""

    variable: Ints  # its place in the `Vocabulary`
    level: Ints
    centre: Floats
    unit: Floats

    @classmethod
    def choose(cls, codes: Floats, weights: Floats, level_counts: list[int], most: int) -> Self:
        """The `most` features that vary over the most weight of these rows, in that order."""
        found: list[tuple[float, int, int, float, float]] = []
        total = weights.sum()
        for variable, count in enumerate(level_counts):
            values = codes[:, variable]
            present = ~np.isnan(values)
            if count:
                sizes = sum_by(values[present].astype(np.int64), weights[present])
                # Of two levels one says all, and a level of one row says nothing of any other.
                kept = 1 if np.count_nonzero(sizes) == 2 else _LEVELS_A_COLUMN
                found += [
                    (sizes[level], variable, level, sizes[level] / sizes.sum(), _LEVEL_UNIT)
                    for level in np.argsort(-sizes, kind="stable")[:kept]
                    if 1 < sizes[level] < sizes.sum()
                ]
            elif (scale := centre_and_unit(values))[1] > 0:
                found.append((weights[present].sum(), variable, _NUMBER, *scale))
            if (support := min(missing := weights[~present].sum(), total - missing)) > 1:
                found.append((support, variable, _GAP, missing / total, _LEVEL_UNIT))
        found.sort(key=lambda feature: -feature[0])
        _, variables, levels, centres, units = np.reshape(found[:most], (-1, 5)).T.copy()
        return cls(variables.astype(np.int64), levels.astype(np.int64), centres, units)

    def of(self, codes: Floats, missing: float = 0.0) -> Floats:
        """(rows, 1 + features), of which the first is the constant 1."""
        result = np.empty((len(codes), 1 + len(self.level)))
        _fill(result, np.ascontiguousarray(codes), *self, missing)
        return result

    def places_in(self, other: "Features") -> Ints:
        """The place of the constant and of each feature among those of `other`, or -1."""
        theirs, ours = (zip(each.variable, each.level, strict=True) for each in (other, self))
        places = {feature: place for place, feature in enumerate(theirs, start=1)}
        return np.array([0] + [places.get(feature, -1) for feature in ours])

    def probes(self, levels: list[Levels | None]) -> Iterator[Probe]:
        for place, (variable, level) in enumerate(zip(self.variable, self.level, strict=True)):
            change = np.eye(1, len(self.level), place)[0]
            if level == _NUMBER:
                yield Probe(variable, None, self.unit[place], change)
            elif level >= 0:
                siblings = (self.variable == variable) & (self.level >= 0)
                change = (change - self.centre * siblings) / self.unit
                yield Probe(variable, (levels[variable] or [])[level], np.nan, change)

    def check(self, variables: int) -> None:
        """The kernel does not check its indexes, so the arrays of a file are checked here."""
        known = np.isin(self.variable, range(variables)).all()
        if not known or {each.shape for each in self} != {(len(self.level),)}:
            raise ValueError("its features do not fit its columns")


@lean_kernel
def _fill(
    out: Floats,
    codes: Floats,
    variable: Ints,
    level: Ints,
    centre: Floats,
    unit: Floats,
    missing: float,
) -> None:
    for row in range(len(codes)):
        out[row, 0] = 1.0
        for k in range(len(level)):
            value = codes[row, variable[k]]
            if level[k] == _GAP:
                value = 1.0 * math.isnan(value)
            elif level[k] != _NUMBER and not math.isnan(value):
                value = 1.0 * (value == level[k])
            value = (value - centre[k]) / unit[k]
            if abs(value) > _LINEAR_RANGE:
                value = math.copysign(_LINEAR_RANGE + math.log1p(abs(value) - _LINEAR_RANGE), value)
            out[row, 1 + k] = missing if math.isnan(value) else value


def principal_axes(features: Floats, most: int) -> Floats:
    """The matrix that turns these centred rows into uncorrelated scores of variance 1."""
    variances, axes = np.linalg.eigh(features.T @ features / max(len(features), 1))
    kept = np.flatnonzero(variances > 1e-3 * variances.max(initial=0))[::-1][:most]
    return np.ascontiguousarray(axes[:, kept] / np.sqrt(variances[kept]))
