"""The one way in which a variance is learned."""

from typing import NamedTuple, Self

import numpy as np

from kinlearn.decider import settings
from kinlearn.inputs import Floats, Ints


class Slope(NamedTuple):
    """Twice the likelihood's score in the logarithm of a variance, and twice its information."""

    score: Floats
    information: Floats

    @classmethod
    def of(
        cls, sizes: Floats, expected: Floats, exposure: Floats, binary: bool, eventful: float
    ) -> Self:
        """From effects along the last axis.

        Args:
            sizes, expected: Their squares over that variance, and what those should be.
            exposure: The share of each that the data settles.
            binary, eventful: See `Data`.
        """
        gaps, information = sizes - expected, np.vecdot(exposure, exposure)
        # A rare click is also the row that weighs most, so there the observed information can be
        # several times the expected, and a step by the latter would overshoot.
        information = np.maximum(information, binary * 2 * np.vecdot(sizes, exposure) - information)
        # Where most rewards are equal, a few lucky ones would pass for large effects. So the
        # evidence counts for less by as much as it is more scattered than a Gaussian's.
        scatter = np.clip(np.vecdot(gaps, gaps) / (2 * information + 1e-300), 1, eventful**-2)
        return cls(gaps.sum(axis=-1) / scatter, information / scatter)


def stepped(
    variance: Floats, slope: Slope, typical: Floats, variable: Ints, binary: bool
) -> Floats:
    """One step of Fisher scoring on log(variance), under a prior of scale `typical`.

    The prior keeps a variance from falling below what the data could resolve, where it would stick
    and end all exploration. The standard deviation is half-Cauchy. In logits it is exponential,
    since a few rows with no click would fit a variance of any size.

    The first axis is the term of context, and the terms of one `variable` share their variance.
    """
    pool = (variable[:, None] == variable).astype(np.float64)
    variance = np.exp(pool / pool.sum(axis=1, keepdims=True) @ np.log(variance))
    ratio = variance / typical
    pull, stiffness = (1 - ratio) / (1 + ratio), np.ones_like(ratio)
    if binary:
        pull, stiffness = 1 - np.sqrt(ratio), np.maximum(np.sqrt(ratio) / 2, 1)
    step = (pool @ slope.score + pull) / (pool @ slope.information + stiffness)
    step = np.clip(step, -settings.VARIANCE_STEP, settings.VARIANCE_STEP)
    return np.asarray(variance * np.exp(step))


def oddity(squares: Floats, exposure: Floats, eventful: float) -> Floats:
    """Each name's multiple of a common variance, from its effects' squares in units of that one.

    It is 1 unless they are clearly larger than their `exposure`. Multiples that followed every
    name's luck would bias the common variance, and stop the unlucky from exploring.
    """
    excess = squares - exposure - settings.ODD_DEVIATIONS * np.sqrt(2 * exposure) / eventful
    return np.asarray(1 + np.maximum(excess, 0) / (exposure + settings.ODD_EFFECTS / eventful**2))
