"""The scale on which rewards are modelled, and which rewards are too wild to be believed."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, gammaln

from kinlearn.decider import settings
from kinlearn.decider.state.logistic import click_rates
from kinlearn.decider.state.rows import ACTION, HIGH, LOW, REWARD, TASK, VARIANCE, places
from kinlearn.inputs import Bools, Floats
from kinlearn.kernels.sums import sum_by

_FEWEST_REPEATS = 10  # rows beyond each task's first, before their spread sets the scale
_SAME_SCALE = 1.5  # an earlier fit in units this close is worth continuing from


class Units(NamedTuple):
    """A score is the logit less `centre` if rewards are `binary`, and otherwise the reward less
    `centre`, over `scale`. The names of the fields are stored."""

    binary: bool
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, rows: Floats, weights: Floats, binary: bool) -> Self:
        rewards, total = rows[:, REWARD], weights.sum()
        if binary:
            return cls(True, math.log((weights @ rewards + 0.5) / (weights @ (1 - rewards) + 0.5)))
        centre = rewards[0] + weights @ (rewards - rewards[0]) / total
        tasks, gaps = places(rows, TASK), rewards - centre
        sizes = sum_by(tasks, weights)
        levels = sum_by(tasks, weights * gaps) / np.maximum(sizes, 1e-300)
        within = weights @ (rows[:, VARIANCE] + (gaps - levels[tasks]) ** 2)
        overall = weights @ (rows[:, VARIANCE] + gaps**2) / total
        repeats = np.maximum(sizes - 1, 0).sum()
        known = repeats >= _FEWEST_REPEATS and within > 1e-12 * overall * total
        scale = math.sqrt(within / repeats if known else overall)
        return cls(False, float(centre), scale or abs(float(centre)) or 1.0)

    def close_to(self, other: "Units") -> bool:
        return (
            self.binary == other.binary
            and abs(math.log(self.scale / other.scale)) < math.log(_SAME_SCALE)
            and abs(self.centre - other.centre) < self.scale
        )

    def reward(self, scores: Floats) -> Floats:
        return np.asarray((expit if self.binary else np.asarray)(self.centre + self.scale * scores))

    def expected_reward(self, mean: Floats, variance: Floats) -> Floats:
        """The mean reward where the score is Gaussian."""
        if self.binary:
            rates = click_rates((self.centre + mean).ravel(), variance.flatten())[0]
            return np.reshape(rates, mean.shape)
        return self.reward(mean)

    def interval(self, mean: Floats, variance: Floats, reach: float) -> tuple[Floats, Floats]:
        """The rewards at `reach` standard deviations to either side of a Gaussian score."""
        margin, expected = reach * np.sqrt(variance), self.expected_reward(mean, variance)
        low, high = self.reward(mean - margin), self.reward(mean + margin)
        # A rate is skewed, so a narrow interval could miss its mean.
        return np.minimum(low, expected), np.maximum(high, expected)


class Fence(NamedTuple):
    """A reward outside `lowest` and `highest` is taken for the nearest usual one."""

    lowest: float = -math.inf
    usual_low: float = -math.inf
    usual_high: float = math.inf
    highest: float = math.inf

    @classmethod
    def around(cls, rows: Floats, weights: Floats) -> Self:
        """Rare far rewards that come from some actions more than from others are let in."""
        middle = float(np.median(rows[:, REWARD]))
        varied = np.count_nonzero((rows[:, LOW] != middle) | (rows[:, HIGH] != middle))
        rank = min(1 + int(settings.WILD_SHARE * varied), len(rows) - 1)
        low = float(np.partition(rows[:, LOW], rank)[rank])
        high = float(np.partition(rows[:, HIGH], -1 - rank)[-1 - rank])
        if high <= low or varied < settings.FEWEST_TO_JUDGE:
            return cls()
        reach = settings.WILD_RANGES + settings.WILD_DOUBT / varied
        margin = reach * (high - low)
        low = -_usual_end(rows, weights, -rows[:, LOW], middle, -low, margin)
        high = _usual_end(rows, weights, rows[:, HIGH], middle, high, margin)
        return cls(low - reach * (high - low), low, high, high + reach * (high - low))

    def wild(self, rows: Floats, weights: Floats) -> Bools:
        """The rows outside, unless such rewards are the rule for their task or their action."""
        outside: Bools = (rows[:, REWARD] < self.lowest) | (rows[:, REWARD] > self.highest)
        wild = outside.copy()
        for names in places(rows, TASK), places(rows, ACTION):
            far = sum_by(names, weights * outside)
            wild &= ((far <= 1) | (far <= sum_by(names, weights) / 2))[names]
        return wild

    def tame(self, rows: Floats, wild: Bools) -> Floats:
        if not wild.any():
            return rows
        rows = rows.copy()
        for column in REWARD, LOW, HIGH:
            rows[wild, column] = np.clip(rows[wild, column], self.usual_low, self.usual_high)
        rows[wild, VARIANCE] = 0
        return rows


def _usual_end(
    rows: Floats, weights: Floats, ends: Floats, middle: float, usual: float, margin: float
) -> float:
    """The `usual` one of the rows' `ends`, or that of the far ones if they follow the action."""
    far = np.flatnonzero(ends > usual + margin)
    if len(far) == 0:
        return usual
    far = far[np.argsort(-ends[far], kind="stable")]
    # A merged row does not count its far rewards, but they make up nearly all of its squares.
    squares = rows[far, VARIANCE] + (rows[far, REWARD] - middle) ** 2
    furthest = np.maximum(rows[far, HIGH] - middle, middle - rows[far, LOW])
    counts = weights[far] * squares / furthest**2
    actions = places(rows, ACTION)
    shares = sum_by(actions, weights) / weights.sum()
    log_odds = _log_odds_of_favour(sum_by(actions[far], counts, len(shares)), shares)
    if log_odds < math.log(settings.REAL_ODDS):
        return usual
    # Skip one and a share more, as for the usual range. The half allows for inexact counts.
    passed = np.searchsorted(counts.cumsum(), 1.5 + settings.WILD_SHARE * counts.sum())
    return float(ends[far[min(passed, len(far) - 1)]])


def _log_odds_of_favour(counts: Floats, shares: Floats) -> float:
    """That events fall on actions by shares of their own, drawn from Dirichlet(`shares`), and not
    by `shares`. If they do not, the odds reach x with a chance of at most 1 / x."""
    counts, shares = counts[counts > 0], shares[counts > 0]
    each = gammaln(shares + counts) - gammaln(shares) - counts * np.log(shares)
    return float(each.sum() - gammaln(1 + counts.sum()))
