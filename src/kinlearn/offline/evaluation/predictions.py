"""How well the models predict the rewards of rows that they were not fitted on."""

from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.intervals import around
from kinlearn.kernels.sums import sum_by
from kinlearn.offline.evaluation.estimators import Estimate
from kinlearn.offline.evaluation.sample import Sample
from kinlearn.offline.regression import numbered, of_each

MIN_JUDGED_ROWS = 10
CALIBRATION_BINS = 5
# A linear model may predict a rate of 0, which one click would make endlessly wrong. So a rate, and
# one less it, count as at least this share of the usual.
RATE_FLOOR = 0.1


class Calibration(NamedTuple):
    """Held-out rows for which a model predicted about the same rate, and the rate that they had."""

    rows: int
    predicted: float
    observed: Estimate


def explained_variance(
    held: Sample, rewards: Floats, predictions: dict[str, Floats], known_tasks: Ints
) -> tuple[dict[str, Estimate], dict[str, Estimate]]:
    """The share that each model explains, and how much more the shared one does than each other.

    Errors are centred within each task, since an error in its level changes no decision. New tasks
    with one row are centred together, as no model can know their levels.
    """
    sizes = np.bincount(held.task_codes, held.counts)[held.task_codes]
    lone_and_new = (sizes <= 1) & ~np.isin(held.task_codes, known_tasks)
    judged = (sizes > 1) | (lone_and_new & (lone_and_new.sum() > 1))
    if held.counts[judged].sum() < MIN_JUDGED_ROWS:
        return {}, {}
    groups = numbered(np.where(lone_and_new, -1, held.task_codes)[judged])
    held, rewards = held.take(judged), rewards[judged]
    counts, sizes = held.counts, np.bincount(groups, held.counts)

    def squares(errors: Floats) -> Floats:
        return np.asarray((errors - (np.bincount(groups, counts * errors) / sizes)[groups]) ** 2)

    total = squares(rewards)
    if counts @ total <= 1e-24 * (counts @ rewards**2):
        return {}, {}
    # Centring leaves a task's n independent parts with n - 1 degrees of freedom.
    parts = sizes
    if held.cluster_codes is not None:
        parts = np.bincount(of_each(numbered(groups, held.cluster_codes), groups))
    inflation = np.sqrt(parts / np.maximum(parts - 1, 1))[groups]

    def share(saved: Floats) -> Estimate:
        value = float(counts @ saved / (counts @ total))
        errors = inflation * (saved - value * total) / (counts @ total)
        variance, freedom = float(counts @ errors**2), np.inf
        if held.cluster_codes is not None:
            sums = sum_by(numbered(held.cluster_codes), counts * errors)
            variance, freedom = float(sums @ sums) if len(sums) > 1 else np.inf, len(sums) - 1
        return Estimate(*around(value, np.sqrt(variance), max(freedom, 1)), float(counts.sum()))

    left = {name: squares(rewards - values[judged]) for name, values in predictions.items()}
    return (
        {name: share(total - errors) for name, errors in left.items()},
        {name: share(left[name] - left["shared"]) for name in left if name != "shared"},
    )


def judge_rates(
    training: Sample, held: Sample, predictions: dict[str, Floats]
) -> tuple[dict[str, Estimate], list[Calibration]]:
    """For 0/1 rewards: each model's log loss, and the shared one's calibration."""
    usual = (training.counts @ training.rewards + 0.5) / (training.counts.sum() + 1)
    bounds = RATE_FLOOR * usual, 1 - RATE_FLOOR * (1 - usual)
    rates = {"constant": np.full(len(held), usual)} | predictions
    losses = {}
    for name, values in rates.items():
        chances = np.where(held.rewards == 1, values.clip(*bounds), 1 - values.clip(*bounds))
        losses[name] = held.sampling.mean(-np.log(chances)).within(0, np.inf)
    shared = predictions["shared"].clip(0, 1)
    shares = np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS
    edges = np.quantile(shared, shares, weights=held.counts, method="inverted_cdf")
    bins, calibration = np.searchsorted(edges, shared), []
    for code in np.unique(bins):
        rows, ones = held.take(bins == code), np.ones(np.sum(bins == code))
        observed = rows.sampling.weighted_mean(rows.rewards, ones, rows.rewards, extremes=(0, 1))
        predicted = rows.sampling.average(shared[bins == code])
        calibration.append(Calibration(round(rows.counts.sum()), predicted, observed.within(0, 1)))
    return losses, calibration
