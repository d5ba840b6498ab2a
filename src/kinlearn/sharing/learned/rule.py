"""The default sharing rule: a prior that the tasks' data teach."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.linear import settings
from kinlearn.linear.moments import Moments
from kinlearn.linear.prior import Prior, Shared
from kinlearn.linear.reward_sums import MEAN, WEIGHT
from kinlearn.linear.roots import precision_root
from kinlearn.linear.rows import Dataset
from kinlearn.linear.statistics import Statistics
from kinlearn.sharing.base import Fit, Sharing
from kinlearn.sharing.learned import rewards
from kinlearn.sharing.learned.mean import SharedMean
from kinlearn.sharing.learned.tasks import Tasks
from kinlearn.sharing.learned.units import Units
from kinlearn.sharing.learned.variation import Variation, learn_variation


@dataclass(frozen=True)
class LearnedPrior(Sharing):
    """Learn what to share: theta_i = mean + B w_i + e_i, with nothing to set.

    It learns the mean, the directions B and their number, how far tasks stray, each task's level
    and scale, and which tasks do not belong. It is indifferent to the units of rewards and
    features. Where nothing is shared, e_i takes over and each task learns alone.
    """

    level = True
    _watchful = True

    def _initial(self, dimension: int) -> Prior:
        return replace(Prior.ridge(np.zeros(dimension), 1.0, 1.0, level=True), tentative=True)

    def _floats_to_fit(self, tasks: int, rows: float, side: int) -> float:
        copied_factors = tasks * side**2 / 2 if rows > side / 2 else 0
        own_priors = 4 * tasks * side**2 if tasks * settings.OWN_SHARE < 1 else 0
        return copied_factors + own_priors + 5 * _sample_size(tasks) * min(rows, side) * side

    def _begin_fit(self, statistics: Statistics, tasks: Ints) -> Fit:
        return partial(self._fit_data, statistics.dataset(tasks))

    def _fit(self, moments: Moments, previous: Prior, rng: np.random.Generator) -> Prior:
        # A learner that keeps moments refits many regressions at once, so it is never hurried.
        prior = self._fit_data(Dataset.of_moments(moments), previous, rng, by_task=False)
        return replace(prior, patience=max(prior.patience, 1.0))

    def _fit_data(
        self, data: Dataset, previous: Prior, rng: np.random.Generator, by_task: bool = True
    ) -> Prior:
        """`by_task` is whether the learner can give a task a prior of its own."""
        wild = rewards.wild_tasks(data.reward_sums)
        # The sample is the start of this order, which favours the tasks that have more to say.
        order = np.argsort(rng.exponential(size=len(wild)) / data.reward_sums[:, WEIGHT])
        data, wild_places = data.select(order[~wild[order]]), data.places[wild]
        if (variance := rewards.variance(data.reward_sums)) == 0:
            origin = np.append(np.zeros(len(previous.shared.mean)), data.reward_sums[0, MEAN])
            return self._initial(len(origin) - 1).shifted(origin)
        tasks = Tasks.of(data, _sample_size(len(data)), math.sqrt(variance))
        variation, details = learn_variation(tasks, previous, rng)
        mean = SharedMean(tasks, variation)
        prior = replace(_prior(tasks, variation, mean), details=details)
        if not by_task:
            return prior
        own = tuple(
            (int(data.places[task]), *_hypotheses(tasks.units, variation, mean, without=task))
            for task in mean.heavy_tasks()
        )
        return replace(prior, own=own, wild=wild_places)


def _sample_size(tasks: int) -> int:
    return min(tasks, max(settings.SAMPLED_TASKS, settings.SAMPLE_GROWTH * math.isqrt(tasks)))


def _prior(tasks: Tasks, variation: Variation, mean: SharedMean) -> Prior:
    centre, roots = _hypotheses(tasks.units, variation, mean)
    noise_std = float(tasks.units.scale[-1] * math.sqrt(mean.noise))
    shared = Shared(
        mean=centre[1:],
        basis=variation.basis,
        strengths=noise_std * np.sqrt(variation.strengths),
        stray_std=noise_std * math.sqrt(variation.rest),
        noise_std=noise_std,
        feature_scale=tasks.units.scale[:-1],
    )
    # Gaussian evidence overstates a surprise under heavy tails, where one click is no outsider.
    log_odds = math.log(settings.OUTSIDER_ODDS) * (tasks.kurtosis - 1) / 2
    eager = mean.share_of_fitting() > settings.EAGER_SHARE
    return Prior(
        centre,
        roots[:2],
        shared,
        log_weights=np.array([0.0, log_odds]),
        noise_dof=min(variation.noise_dof, (tasks.kurtosis - 1) / settings.LEAST_SCALE_VARIANCE),
        alone=roots[2],
        patience=1 / settings.EAGERNESS if eager else 1.0 + variation.settled,
    )


def _hypotheses(
    units: Units, variation: Variation, mean: SharedMean, without: int | None = None
) -> tuple[Floats, Floats]:
    """The centre, and the precision roots of a usual task, an outsider and a task alone."""
    centre, doubt = mean.posterior(without)
    common = np.append(0.0, centre[1:]) / math.sqrt(mean.noise)
    along = np.outer(common, common)
    usual = variation.covariance + doubt + mean.gain_variance * along
    # An outsider strays further, by the size of all that the others share.
    shared = (common @ common + variation.strengths.sum()) / (len(common) - 1)
    further = shared * np.diag(np.arange(len(common)) > 0)
    # Alone, a task may have any level, and may as well oppose the mean as follow it.
    alone = usual + 2 * further + 2**2 * along
    alone[0, 0] += settings.LONE_LEVEL_VARIANCE
    roots = np.array([precision_root(each) for each in (usual, usual + further, alone)])
    return units.users_mean(centre), units.users_roots(roots)
