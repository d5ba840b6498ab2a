"""A belief about every task's rewards: all that an exploration rule sees."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.kernels import scoring
from kinlearn.kernels.threads import in_parts
from kinlearn.linear.prior import Prior, Shared
from kinlearn.linear.repeats import Pulls
from kinlearn.linear.statistics import Statistics

ALL_AVAILABLE: Bools = np.zeros((0, 0), dtype=np.bool_)

# Packed factors, the place of each task's among them, and each task's noise variance.
Factors: TypeAlias = tuple[Floats, Ints, Floats]


class Requests(NamedTuple):
    """n requests, each with K candidates."""

    rows: Ints  # each request's task; -1 for a task never seen
    features: Floats  # (n, K, d), or (1, K, d) when all face the same
    available: Bools = ALL_AVAILABLE  # (n, K)

    def part(self, start: int, stop: int) -> "Requests":
        features = self.features if len(self.features) == 1 else self.features[start:stop]
        return Requests(self.rows[start:stop], features, self.available[start:stop])

    def chosen(self, actions: Ints) -> Floats:
        """The features of one candidate for each request."""
        if len(self.features) == 1:
            return np.asarray(self.features[0].take(actions, axis=0))
        return np.asarray(self.features[np.arange(len(actions)), actions])


class Posterior(NamedTuple):
    """Gaussians over [level, coefficients], with covariance root root'."""

    mean: Floats  # (n, d + 1)
    root: Floats  # (n, d + 1, q)


class Belief(ABC):
    """The posterior of each task, given the statistics and the prior that the tasks share.

    `statistics` and `prior` belong to the learner. An exploration rule reads the other members.
    """

    def __init__(self, statistics: Statistics, prior: Prior) -> None:
        self.statistics = statistics
        self.adopt(prior)

    @property
    def dimension(self) -> int:
        return self.statistics.dimension

    @property
    def n_tasks(self) -> int:
        return self.statistics.size

    @property
    def tallies(self) -> Floats:
        """Column 0 holds the rounds that each task has played."""
        return self.statistics.tallies

    @property
    def pulls(self) -> Pulls:
        data = self.statistics
        return Pulls(data.recent, data.last_row, data.fingerprint_weights)

    @property
    def shared(self) -> Shared:
        return self.prior.shared

    @property
    def tentative(self) -> bool:
        """Whether the prior is a placeholder, so that the variances mean little."""
        return self.prior.tentative

    def adopt(self, prior: Prior) -> None:
        """Start over from a new prior, or from statistics that changed behind this belief."""
        self.prior = prior

    def update(self, rows: Ints, played: Floats, keep: float) -> None:
        """Learn from rows; see `Statistics.add`."""
        self.statistics.add(rows, played, keep)

    def prepare(self, rows: Ints) -> None:  # noqa: B027
        """Do and keep any work that reading these tasks would otherwise repeat."""

    @abstractmethod
    def predict(self, requests: Requests) -> tuple[Floats, Floats]:
        """The mean and variance of each candidate's expected reward, both (n, K)."""

    @abstractmethod
    def posterior(self, rows: Ints) -> Posterior: ...

    def noise_variances(self, rows: Ints) -> Floats:
        return np.full(len(rows), self.prior.noise_variance)

    def snapshot(self) -> dict[str, Any]:
        """What cannot be rebuilt bit for bit from the statistics and the prior."""
        return {}

    def restore(self, snapshot: dict[str, Any]) -> None:  # noqa: B027
        pass


class FactorBelief(Belief):
    """A belief that has a triangular posterior factor for each task."""

    def scores_by_factors(self) -> bool:
        """Whether `predict` does nothing but score the factors that `for_parts` gives."""
        return True

    @abstractmethod
    def _factors(self, rows: Ints) -> Factors: ...

    def predict(self, requests: Requests) -> tuple[Floats, Floats]:
        mean, variance = np.empty((2, len(requests.rows), requests.features.shape[1]))

        def score(part: Requests, factors: Factors, where: slice) -> None:
            scoring.score(*factors, part.features, mean[where], variance[where])

        self.for_parts(requests, score)
        return mean, variance

    def for_parts(
        self, requests: Requests, job: Callable[[Requests, Factors, slice], None]
    ) -> None:
        """Call `job` with each part of the requests, its factors and its place, on many threads
        if that pays. Parts are small enough to bound the factors built for one reading."""
        size, (_, count, dimension) = len(requests.rows), requests.features.shape
        if size == 1:
            job(requests, self._factors(requests.rows), slice(1))
            return
        step = 1 + 4_000_000 // self.statistics.side**2

        def run(start: int, stop: int) -> None:
            for first in range(start, stop, step):
                last = min(first + step, stop)
                part = requests.part(first, last)
                job(part, self._factors(part.rows), slice(first, last))

        in_parts(run, size, work=size * count * dimension**2 / 2)

    def posterior(self, rows: Ints) -> Posterior:
        factors, places, noise = self._factors(rows)
        size = self.statistics.dimension + 1
        mean, root = np.empty((len(rows), size)), np.zeros((len(rows), size, size))
        scoring.invert(factors, places, mean, root)
        return Posterior(mean, root * np.sqrt(noise)[:, None, None])

    def noise_variances(self, rows: Ints) -> Floats:
        return self._factors(rows)[2]
