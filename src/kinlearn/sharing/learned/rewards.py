"""What the tasks' rewards say before any fit: which are wild, their tails, and their scales."""

import numpy as np

from kinlearn.inputs import Bools, Floats
from kinlearn.linear import settings
from kinlearn.linear.prior import KNOWN_NOISE
from kinlearn.linear.reward_sums import FOURTHS, MEAN, SQUARES, WEIGHT

GAUSSIAN_KURTOSIS = 3.0


def wild_tasks(sums: Floats) -> Bools:
    """The tasks with a reward so far out that it would decide any fit that it entered."""
    squares = sums[:, SQUARES]
    # About the square of a task's furthest reward if one stands out, and else 3 variances.
    peaks = sums[:, FOURTHS] / np.where(squares > 0, squares, 1.0)
    wild = _beyond_a_gap(peaks, squares)
    # A task's only reward has no deviation of its own, so it is measured from the other tasks'.
    distances = (sums[:, MEAN] - np.median(sums[:, MEAN])) ** 2
    far = _beyond_a_gap(peaks + distances, squares + distances)
    return np.asarray(wild | (far & (squares == 0)))


def _beyond_a_gap(peaks: Floats, squares: Floats) -> Bools:
    """The few highest peaks, if each outweighs all lower tasks' squares and dwarfs their peaks."""
    order = np.argsort(peaks)
    peaks, squares, below = peaks[order], squares[order], np.cumsum(squares[order])
    varied = int(np.count_nonzero(peaks))
    most = min(max(int(settings.WILD_SHARE * varied), 1), varied - 1)
    wild = np.zeros(len(peaks), dtype=np.bool_)
    # Any minority of the tasks can hold a placeholder such as 1e9, which stands out in each.
    stands_out = peaks > settings.STANDING_OUT * squares
    standing_out = int(np.argmin(np.append(stands_out[::-1], False)))
    for first in range(len(peaks) - max(most, min(standing_out, varied // 2)), len(peaks)):
        # Where a few events make up all the rest, as early on, a large gap comes by chance.
        thinness = min(peaks[first - 1] / below[first - 1], 1.0)
        gap = settings.WILD_GAP ** (1 + 3 * (thinness if len(peaks) - first <= most else 1.0))
        if peaks[first] > max(below[first - 1], gap * peaks[first - 1]):
            wild[order[first:]] = True
            break
    return wild


def variance(sums: Floats) -> float:
    """Of the rewards within a task or, where most tasks have one reward, among all."""
    spare_rows = np.maximum(sums[:, WEIGHT] - 1, 0).sum()
    if spare_rows >= len(sums) / 2 and sums[:, SQUARES].any():
        return float(sums[:, SQUARES].sum() / spare_rows)
    total, mean = _overall(sums)[0], np.abs(sums[:, MEAN]).max()
    return total if total > 1e-24 * mean**2 else 0.0


def kurtosis(sums: Floats) -> float:
    """Of the rewards within a task or, where most tasks have too few to tell, among all.

    Four rewards give unbiased estimates of a task's fourth moment and of its squared variance, so
    tasks that differ in scale are not mistaken for heavy tails. It is never under a Gaussian's.
    """
    enough = sums[sums[:, WEIGHT] >= 4]
    n, squares = enough[:, WEIGHT], enough[:, SQUARES]
    if n.sum() < sums[:, WEIGHT].sum() / 2 or not squares.any():
        second, fourth = _overall(sums)
        return max(fourth / second / second, GAUSSIAN_KURTOSIS)
    usual = squares.sum() / (n - 1).sum()
    squared, fourths = (squares / usual) ** 2 / n, enough[:, FOURTHS] / usual / usual
    weights = 1 / ((n - 1) * (n - 2) * (n - 3).sum() + 1e-9)
    fourth = weights @ ((n**2 - 2 * n + 3) * fourths - (6 * n - 9) * squared)
    second_squared = weights @ ((n**2 - 3 * n + 3) * squared - (n - 1) * fourths)
    return max(float(fourth / max(second_squared, 1.0)), GAUSSIAN_KURTOSIS)


def _overall(sums: Floats) -> tuple[float, float]:
    """The second and fourth moments of all rewards about their mean."""
    weights, means, squares, cubes, fourths = sums.T
    shifts = means - np.average(means, weights=weights)
    moved = weights * shifts**2
    fourths = fourths + shifts * (4 * cubes + shifts * (6 * squares + moved))
    return float((squares + moved).sum() / weights.sum()), float(fourths.sum() / weights.sum())


def credibility(squares: Floats, dof: Floats, kurtosis: float) -> float:
    """As how many rows the usual variance should count in a task's own, squares / dof.

    This is Bühlmann and Straub's estimate, which assumes no distribution. Chance alone makes a
    task's relative variance vary by (kurtosis - 1) / dof, and only what goes beyond that counts as
    a difference. So a task that has had no click yet is not taken to be noiseless.
    """
    chance, rows, squares = kurtosis - 1, dof[dof > 0], squares[dof > 0]
    if len(rows) < 2 or not squares.any():
        return KNOWN_NOISE
    scatter = rows @ (squares / rows * (rows.sum() / squares.sum()) - 1) ** 2
    freedom = len(rows) - 1
    excess = scatter - chance * (freedom + 2 * np.sqrt(2 * freedom))  # by two standard errors
    whole = chance * (scatter + rows.sum() - rows @ rows / rows.sum())
    return float(whole / excess) if excess > 0 else KNOWN_NOISE


def scales(sums: Floats, kurtosis: float, noise_dof: float) -> Floats:
    """The variance of each task's rewards over the usual one, shrunk toward 1.

    It is shrunk by at least `noise_dof` rows: where tasks have the same noise, their variances
    differ through their coefficients, and weights that followed them would bias the mean.
    """
    squares, dof = sums[:, SQUARES], np.maximum(sums[:, WEIGHT] - 1, 0)
    rows = max(credibility(squares, dof, kurtosis), noise_dof)
    if not (squares @ dof):
        return np.ones(len(sums))
    usual = (squares / (dof + rows)).sum() / (dof / (dof + rows)).sum()
    return np.asarray((rows + squares / usual) / (rows + dof))
