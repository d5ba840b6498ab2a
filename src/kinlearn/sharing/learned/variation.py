"""How tasks vary about their mean: run the sampler, and summarise its draws."""

import math
from typing import Any, NamedTuple

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.linear import settings
from kinlearn.linear.prior import Prior
from kinlearn.sharing.learned.sampler import Sampler
from kinlearn.sharing.learned.sampler_state import MEAN, Chain
from kinlearn.sharing.learned.tasks import Tasks
from kinlearn.sharing.learned.variances import typical


class Variation(NamedTuple):
    """Variances here are ratios to the noise's."""

    covariance: Floats  # of a task's [level, coefficients]
    basis: Floats  # the directions that stand out of the sampling error
    strengths: Floats  # the variance along each
    rest: float  # the variance in any other
    gain_slope: float  # see `Sampler`
    noise_dof: float
    settled: bool  # whether more data will change it little


def learn_variation(
    tasks: Tasks, previous: Prior, rng: np.random.Generator
) -> tuple[Variation, dict[str, Any]]:
    """Continue from the `details` of the previous prior, if it has any. Also gives the next's."""
    count, dimension = len(tasks.sample), tasks.rows.values.shape[1] - 2
    last = previous.details or {"chain": Chain.start(dimension).snapshot(), "rows": 0, "rank": 0}
    chain, rows = Chain.from_snapshot(last["chain"]), float(tasks.sample.counts.sum())
    # With one row a task, a direction cannot be told from noise that depends on the features.
    most = min(dimension, count - 1, settings.MAX_RANK) if rows > 2 * count else 0
    chain.keep_directions(min(chain.directions, most))
    sampler = Sampler(tasks, chain, previous.noise_dof, rng)
    # A chain whose data has more than doubled has that much further to go.
    behind = int(settings.CATCH_UP_ROUNDS * max(1 - 2 * (last["rows"] + dimension) / rows, 0))
    _burn_in(sampler, 1 + behind, most)

    # A settled fit has little to average out, and an eager one is soon followed by another.
    length = (settings.ROUNDS if previous.patience == 1 else 1) + behind // 2
    rounds = [sampler.round() for _ in range(length)]
    spreads, doubts, noises, levels, strays = zip(*rounds, strict=True)
    # Sums come before ratios, or one round of little noise would decide them.
    spread = np.concatenate(spreads) / math.sqrt(sum(noises))
    doubt = np.sum(doubts, axis=0) / sum(noises)
    level, stray = typical(*levels), typical(*strays)
    basis, strengths, rank = _directions(sampler, spread, doubt, count)
    root = np.vstack([spread @ sampler.axes.T, (sampler.axes * np.sqrt(doubt + stray)).T])
    covariance = np.zeros((dimension + 1, dimension + 1))
    covariance[0, 0], covariance[1:, 1:] = level, root.T @ root
    rest = float((np.vdot(root, root) - strengths.sum()) / dimension)
    chain.turn(sampler.axes.T)

    own_signal = stray * np.sum(tasks.rows.values[:, 1:-1] ** 2)
    searching = bool(own_signal > settings.SEARCH_SIGNAL * (tasks.kurtosis - 1) * dimension)
    chain.keep_directions(min(rank + settings.SPARE_COLUMNS * searching, most))
    mature = rows > settings.SETTLED_ROWS * dimension * count
    settled = mature and rank == last["rank"]
    of_scales = sampler.gain_slope, sampler.noise_dof
    details = {"chain": chain.snapshot(), "rows": rows, "rank": rank}
    return Variation(covariance, basis, strengths, rest, *of_scales, settled), details


def _burn_in(sampler: Sampler, rounds: int, most: int) -> None:
    """Each direction found adds a column and a round, so that the rank can jump."""
    chain, found = sampler.chain, 0
    while rounds > 0:
        sampler.round()
        rounds -= 1
        wanted = found < min(most, settings.FOUND_AT_ONCE + rounds)
        if wanted and (direction := sampler.missed_direction()) is not None:
            chain.keep_directions(min(chain.directions + 1, most))
            chain.loadings[-1, 1:] = direction
            found, rounds = found + 1, rounds + 1


def _directions(
    sampler: Sampler, spread: Floats, doubt: Floats, tasks: int
) -> tuple[Floats, Floats, int]:
    """The directions that stand out of the sampling error, their variances, and how many
    directions are likely.

    With g = d / M, and in units of the error variance of one task's estimate, a direction can be
    detected once its variance passes sqrt(g), and chance alone reaches (1 + sqrt(g))^2 - 1.
    """
    # Only the chain's columns can hold a direction, so a power step from them finds all.
    span = np.linalg.qr(spread.T @ (spread @ sampler.chain.loadings[MEAN:, 1:].T))[0]
    within = spread @ span
    variances, axes = np.linalg.eigh(within.T @ within + (span.T * doubt) @ span)
    variances, axes = variances[::-1], span @ axes[:, ::-1]
    signal = (variances - doubt.min()) * sampler.information(axes)
    detectable = math.sqrt(len(doubt) / tasks)
    found = signal > (1 + detectable) ** 2 - 1
    basis = sampler.axes @ axes[:, found]
    basis *= np.sign(basis[np.abs(basis).argmax(axis=0), np.arange(found.sum())])
    return basis, variances[found], int(np.sum(signal > settings.KEEP_STRENGTH * detectable))
