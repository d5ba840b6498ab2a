"""The posterior of all tasks, or of all actions, and the population that new ones come from."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from kinlearn.decider.state.bilinear import Vectors
from kinlearn.features.centred import Features
from kinlearn.inputs import Bools, Floats, Ints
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

    def priors(self, design: Floats, missing: Bools) -> tuple[Floats, Floats]:
        """The mean and variance for names with these features, both (names, terms, free)."""
        variance = self.spread + np.inner(missing, self.slopes**2)
        for term, component in np.ndindex(self.spread.shape):
            doubt = design @ self.slope_covariance[term, component]
            variance[:, term, component] += np.maximum(np.vecdot(doubt, design), 0)
        return np.inner(design, self.slopes), variance


@dataclass
class Side:
    """An action has a vector for each term of context, and a task has one. Rows from `size` on
    are spare. `bilinear` gives the parts of a vector."""

    own: int
    size: int
    features: Features
    axes: Floats  # (features, known - 1): from the features to the known scores
    population: Population
    mean: Floats  # (rows, terms, free + known)
    covariance: Floats  # (rows, terms x free, terms x free)
    prior_mean: Floats  # (rows, terms, free)
    prior_variance: Floats
    traits: Floats  # (rows, 4): its rows, and its multiples of the usual noise, stray and spread

    @property
    def free(self) -> int:
        return int(self.prior_mean.shape[2])

    @property
    def rank(self) -> int:
        return self.free - self.own

    @property
    def variances(self) -> Floats:
        """A view of the covariances' diagonals, as (rows, terms, free)."""
        diagonals: Floats = np.einsum("nii->ni", self.covariance)
        return diagonals.reshape(self.prior_mean.shape)

    def vectors(self) -> Vectors:
        return Vectors(self.mean, self.covariance, self.own, self.free)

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
        design = self.features.of(codes)
        mean, variance = self.population.priors(design, np.isnan(self.features.of(codes, np.nan)))
        unseen = self.traits[rows, ROWS] == 0
        new, old = rows[unseen], rows[~unseen]
        self.covariance[new] = 0
        self.variances[new] = self.prior_variance[new] = variance[unseen]
        self.mean[new, :, : self.free] = mean[unseen]
        pull = (mean[~unseen] - self.prior_mean[old]) / self.prior_variance[old]
        shift = self.covariance[old] @ pull.reshape(len(old), self.covariance.shape[1], 1)
        self.mean[old, :, : self.free] += shift.reshape(pull.shape)
        self.mean[rows, 0, self.free + 1 :] = design[:, 1:] @ self.axes
        self.prior_mean[rows] = mean

    def snapshot(self) -> dict[str, Any]:
        return {
            "own": self.own,
            "features": self.features._asdict(),
            "axes": self.axes,
            "population": self.population._asdict(),
            **{name: getattr(self, name)[: self.size].copy() for name in _ARRAYS},
        }

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any]) -> Self:
        return cls(
            int(snapshot["own"]),
            len(snapshot["mean"]),
            Features(**snapshot["features"]),
            snapshot["axes"],
            Population(**snapshot["population"]),
            *(np.array(snapshot[name], dtype=np.float64, order="C") for name in _ARRAYS),
        )


_ARRAYS = ("mean", "covariance", "prior_mean", "prior_variance", "traits")
