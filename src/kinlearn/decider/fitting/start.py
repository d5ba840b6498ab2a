"""Where a refit starts: a side laid out for today's names and context, with what is known."""

from typing import NamedTuple, Self

import numpy as np

from kinlearn.decider import settings
from kinlearn.decider.state.side import ROWS, Population, Side
from kinlearn.features.centred import Features
from kinlearn.inputs import Floats, Ints

_PINNED = 1e-12  # the variance of a mean that is held at zero


class Names(NamedTuple):
    """The tasks or the actions as one refit sees them. Row 0 is the blank name."""

    are_tasks: bool
    codes: Floats  # (rows, variables): their attributes
    features: Features
    axes: Floats
    variable: Ints  # (terms,): that of each term of context
    eventful: float = 1.0  # see `Data`

    def scores(self) -> Floats:
        return self.features.of(self.codes)[:, 1:] @ self.axes


class Outline(NamedTuple):
    """A copy of a side without its covariances, which are most of its size."""

    own: int
    population: Population
    mean: Floats
    variances: Floats
    prior_mean: Floats
    prior_variance: Floats
    traits: Floats

    @classmethod
    def of(cls, side: Side) -> Self:
        arrays = side.mean, side.variances, side.prior_mean, side.prior_variance, side.traits
        return cls(side.own, side.population, *(array[: side.size].copy() for array in arrays))

    @property
    def rank(self) -> int:
        return int(self.variances.shape[2]) - self.own


def typical_variances(names: Names, own: int, rank: int) -> tuple[Floats, Floats]:
    """Of each free component among the names, and of its mean over them; both (terms, free).

    Means belong to the actions alone, since one on each side could not be told apart. A task's
    directions are on the scale of 1.
    """
    typical = np.full((len(names.variable), own + rank), settings.TYPICAL_RESPONSE)
    typical[:, 0] = settings.TYPICAL_EFFECT
    to_axes = settings.TYPICAL_TASTE if names.are_tasks else settings.TYPICAL_FIT
    typical[:, 1:own] = to_axes / max(own - 1, 1)
    typical[1:] *= settings.CONTEXT_SHARE
    typical *= names.eventful
    if names.are_tasks:
        typical[:, own:] = 1.0
        return typical, np.full_like(typical, _PINNED)
    of_mean = settings.MEAN_VARIANCE * typical
    of_mean[0, 0] = settings.BASE_VARIANCE
    return typical, of_mean


def typical_slope_variances(typical: Floats, names: Names) -> Floats:
    return settings.ATTRIBUTE_SHARE * typical / max(len(names.features.level), 1)


def blank_side(names: Names, own: int, rank: int) -> Side:
    """A side that has seen no rows."""
    typical, of_mean = typical_variances(names, own, rank)
    size, width = len(names.codes), 1 + len(names.features.level)
    slope_covariance = np.zeros((*typical.shape, width, width))
    slope_covariance[:, :, 0, 0] = of_mean
    population = Population(
        typical,
        typical_slope_variances(typical, names),
        np.ones((*typical.shape, names.codes.shape[1])),
        np.zeros((*typical.shape, width)),
        slope_covariance,
    )
    free, axes = own + rank, names.axes
    mean = np.zeros((size, len(typical), free + 1 + axes.shape[1]))
    mean[:, 0, free] = 1
    mean[:, 0, free + 1 :] = names.scores()
    prior_variance = np.tile(typical + of_mean, (size, 1, 1))
    covariance = prior_variance.reshape(size, -1, 1) * np.eye(typical.size)
    traits = np.ones((size, 4))
    traits[:, ROWS] = 0
    arrays = mean, covariance, np.zeros_like(prior_variance), prior_variance, traits
    return Side(own, size, names.features, axes, population, *arrays)


def carry(old: Outline, new: Side, terms: Ints, directions: Ints) -> None:
    """Copy into `new` what `old` knew. `terms` and `directions` give places there, or -1."""
    own = np.arange(new.own)
    if new.own != old.own:  # responses to other axes are of no use
        own[1:] = -1
    components = np.append(own, np.where(directions < 0, -1, old.own + directions))
    target = np.ix_(np.flatnonzero(terms >= 0), np.flatnonzero(components >= 0))
    source = np.ix_(terms[terms >= 0], components[components >= 0])
    rows, variables = slice(len(old.mean)), slice(old.population.relevance.shape[2])
    for name in "mean", "variances", "prior_mean", "prior_variance":
        getattr(new, name)[rows, *target] = getattr(old, name)[:, *source]
    new.traits[rows] = old.traits
    new.population.spread[target] = old.population.spread[source]
    if old.population.slopes.shape[2] > 1:
        new.population.slope_variance[target] = old.population.slope_variance[source]
    new.population.relevance[:, :, variables][target] = old.population.relevance[source]


def aligned(names: Names, old: Outline) -> Names:
    """With the axes turned to give scores as close as can be to those that `old` had."""
    scores = old.mean[:, 0, old.variances.shape[2] + 1 :]
    if scores.shape[1] != names.axes.shape[1]:
        return names
    left, _, right = np.linalg.svd(names.scores()[: len(scores)].T @ scores)
    return names._replace(axes=names.axes @ left @ right)
