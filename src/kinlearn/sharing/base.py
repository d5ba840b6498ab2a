"""What every sharing rule is: frozen settings and a fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from kinlearn.inputs import Ints
from kinlearn.linear import settings
from kinlearn.linear.beliefs.base import Belief
from kinlearn.linear.beliefs.gaussian import GaussianBelief
from kinlearn.linear.beliefs.wide import WIDE, WideBelief
from kinlearn.linear.moments import Moments
from kinlearn.linear.prior import Prior
from kinlearn.linear.statistics import Statistics

# From the previous prior and random numbers to the next prior.
Fit: TypeAlias = Callable[[Prior, np.random.Generator], Prior]


class Sharing(ABC):
    """A rule for what tasks share. Its methods are for kinlearn's own learners."""

    level: bool  # whether each task has a reward level of its own
    _watchful = False  # whether a bandit guards the rule against a dead start and a stale fit

    @abstractmethod
    def _initial(self, dimension: int) -> Prior:
        """The prior before any data."""

    def _fit(self, moments: Moments, previous: Prior, rng: np.random.Generator) -> Prior:
        """The prior after data. `moments` are of [1, x] against one output, of tasks with rows."""
        return self._initial(moments.gram.shape[-1] - 1)

    def _begin_fit(self, statistics: Statistics, tasks: Ints) -> Fit:
        """Copy what a fit to these tasks needs, and return the slow part."""
        # Far from zero, sums of squares would lose the digits that matter.
        moments, origin = statistics.moments(tasks, centred=self.level)
        return lambda previous, rng: self._fit(moments, previous, rng).shifted(origin)

    def _belief(self, statistics: Statistics, prior: Prior) -> Belief:
        return (WideBelief if statistics.dimension >= WIDE else GaussianBelief)(statistics, prior)

    def _refit_growth(self) -> float | None:
        """Refit when the data has grown by this share; None if there is nothing to fit."""
        return settings.REFIT_GROWTH

    def _floats_to_fit(self, tasks: int, rows: float, side: int) -> float:
        """The peak memory of a fit, as measured, for tasks of this many rows [1, x, y] each."""
        return 5 * tasks * side**2
