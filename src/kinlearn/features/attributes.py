"""The attributes of tasks or of actions as centred features, and their principal axes."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from kinlearn.features.standard import centre_and_unit, tamed
from kinlearn.features.vocabulary import Levels, Probe
from kinlearn.inputs import Floats, Ints

MAX_ATTRIBUTE_FEATURES = 1024  # a regression on them costs their number cubed
_LEVELS_A_COLUMN = 128  # the most common ones; the others share the baseline
_NUMBER, _GAP = -1, -2  # in place of a level: the feature is the number, or says that it is missing


class AttributeFeatures(NamedTuple):
    """Each feature is (its value - `centre`) / `unit`. The names of the fields are stored."""

    variable: Ints
    level: Ints
    centre: Floats
    unit: Floats
    axes: Floats  # (features, k): gives uncorrelated scores of variance 1

    @classmethod
    def choose(cls, codes: Floats, level_counts: list[int], most_axes: int) -> Self:
        """The features that vary among the names whose `Vocabulary` codes these are."""
        found: list[tuple[float, int, int, float, float]] = []
        for variable, count in enumerate(level_counts):
            values = codes[:, variable]
            missing = np.isnan(values)
            if count:
                names = np.bincount(values[~missing].astype(np.int64))
                # A level of one name says nothing about any other.
                for level in np.argsort(-names, kind="stable")[:_LEVELS_A_COLUMN]:
                    if 1 < names[level] < names.sum():
                        share = names[level] / names.sum()
                        found.append((names[level], variable, level, share, 0.5))
            elif (scale := centre_and_unit(values))[1] > 0:
                found.append((np.inf, variable, _NUMBER, *scale))
            if 1 < missing.sum() < len(values) - 1:
                found.append((missing.sum(), variable, _GAP, missing.mean(), 0.5))
        table = np.array(found).reshape(-1, 5)
        kept = np.sort(np.argsort(-table[:, 0], kind="stable")[:MAX_ATTRIBUTE_FEATURES])
        variables, levels, centres, units = table[kept, 1:].T.copy()
        plain = cls(variables.astype(np.int64), levels.astype(np.int64), centres, units, table)
        return plain._replace(axes=_principal_axes(np.nan_to_num(plain.of(codes)), most_axes))

    def of(self, codes: Floats) -> Floats:
        """(names, features), with NaN where the attribute is missing."""
        values = codes[:, self.variable]
        missing = np.isnan(values)
        values = np.where(self.level == _NUMBER, values, values == self.level)
        values = np.where(self.level == _GAP, missing, np.where(missing, np.nan, values))
        return np.asarray(tamed((values - self.centre) / self.unit))

    def probes(self, levels: list[Levels | None]) -> Iterator[Probe]:
        """How each number and each level moves the features."""
        for place, (variable, level) in enumerate(zip(self.variable, self.level, strict=True)):
            change = np.eye(1, len(self.level), place)[0]
            if level == _NUMBER:
                yield Probe(variable, None, self.unit[place], change)
            elif level >= 0:
                siblings = (self.variable == variable) & (self.level >= 0)
                change = (change - self.centre * siblings) / self.unit
                yield Probe(variable, (levels[variable] or [])[level], np.nan, change)


def _principal_axes(features: Floats, most: int) -> Floats:
    variances, axes = np.linalg.eigh(features.T @ features / max(len(features), 1))
    kept = np.flatnonzero(variances > 1e-3 * variances.max(initial=0))[::-1][:most]
    return np.ascontiguousarray(axes[:, kept] / np.sqrt(variances[kept]))
