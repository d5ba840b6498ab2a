"""The posterior of all tasks, or of all actions, and the population that new ones come from."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from kinlearn.decider.state.bilinear import Vectors
from kinlearn.features.attributes import AttributeFeatures
from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.growing import grown

NOISE, STRAY, ROWS, REACH = range(4)  # the columns of `traits`
BLANK = 0  # the row of a name that has no attributes and no data; name i has row i + 1


class Population(NamedTuple):
    """Each free component is Gaussian about a regression on [1, features]. Names are stored."""

    spread: Floats  # (terms, free): the variance about the regression
    slope_variance: Floats  # (terms, free): the prior of a slope
    relevance: Floats  # (terms, free, variables): each attribute's multiple of that prior
    slopes: Floats  # (terms, free, 1 + features)
    slope_covariance: Floats  # (terms, free, 1 + features, 1 + features)

    def priors(self, features: Floats) -> tuple[Floats, Floats]:
        """The mean and variance for names with these features, both (names, terms, free)."""
        design, missing = with_constant(features), np.isnan(features).astype(np.float64)
        variance = self.spread + np.inner(missing, self.slopes[:, :, 1:] ** 2)
        for term, component in np.ndindex(self.spread.shape):
            doubt = design @ self.slope_covariance[term, component]
            variance[:, term, component] += np.maximum(np.vecdot(doubt, design), 0)
        return np.inner(design, self.slopes), variance


def with_constant(features: Floats) -> Floats:
    return np.column_stack([np.ones(len(features)), np.nan_to_num(features)])


@dataclass
class Side:
    """An action has a vector for each term of context, and a task has one. Rows from `size` on
    are spare. `bilinear` gives the parts of a vector."""

    own: int
    size: int
    features: AttributeFeatures
    population: Population
    mean: Floats  # (rows, terms, free + known)
    covariance: Floats  # (rows, terms, free, free)
    prior_mean: Floats  # (rows, terms, free)
    prior_variance: Floats
    traits: Floats  # (rows, 4): its rows, and its multiples of the usual noise, stray and spread

    @property
    def free(self) -> int:
        return int(self.covariance.shape[2])

    @property
    def rank(self) -> int:
        return self.free - self.own

    @property
    def variances(self) -> Floats:
        """A view of the covariances' diagonals."""
        return np.einsum("...ii->...i", self.covariance)  # type: ignore[no-any-return]

    def vectors(self) -> Vectors:
        mean = self.mean.reshape(-1, self.mean.shape[2])
        return Vectors(mean, self.covariance.reshape(-1, self.free, self.free), self.own)

    def grow(self, size: int) -> None:
        """Add blank names, up to `size` rows."""
        for name in _ARRAYS:
            array = grown(getattr(self, name), size)
            array[self.size : size] = array[BLANK]
            setattr(self, name, array)
        self.size = size

    def select(self, rows: Ints) -> None:
        for name in _ARRAYS:
            setattr(self, name, getattr(self, name)[rows])
        self.size = len(rows)

    def describe(self, rows: Ints, codes: Floats) -> None:
        """Give these names the prior of their attributes, and move them as far as it bears."""
        features = self.features.of(codes)
        mean, variance = self.population.priors(features)
        unseen = self.traits[rows, ROWS] == 0
        self.prior_variance[rows[unseen]] = variance[unseen]
        self.covariance[rows[unseen]] = variance[unseen, :, :, None] * np.eye(self.free)
        self.mean[rows[unseen], :, : self.free] = self.prior_mean[rows[unseen]] = mean[unseen]
        pull = (mean - self.prior_mean[rows]) / self.prior_variance[rows]
        self.mean[rows, :, : self.free] += np.vecdot(self.covariance[rows], pull[:, :, None])
        self.mean[rows, 0, self.free + 1 :] = np.nan_to_num(features) @ self.features.axes
        self.prior_mean[rows] = mean

    def snapshot(self) -> dict[str, Any]:
        return {
            "own": self.own,
            "features": self.features._asdict(),
            "population": self.population._asdict(),
            **{name: getattr(self, name)[: self.size].copy() for name in _ARRAYS},
        }

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any]) -> Self:
        return cls(
            int(snapshot["own"]),
            len(snapshot["mean"]),
            AttributeFeatures(**snapshot["features"]),
            Population(**snapshot["population"]),
            *(np.array(snapshot[name], dtype=np.float64, order="C") for name in _ARRAYS),
        )


_ARRAYS = ("mean", "covariance", "prior_mean", "prior_variance", "traits")
