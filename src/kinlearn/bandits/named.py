"""Published algorithms, each a choice of sharing and exploration.

Further keyword arguments, such as `floor`, go to `Bandit`.
"""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from kinlearn.bandits.bandit import Bandit
from kinlearn.exploration import UCB, JointOptimism, Thompson
from kinlearn.exploration.optimistic import SelfNormalised
from kinlearn.inputs import InputError, number
from kinlearn.linear.beliefs.low_rank import LowRankBelief
from kinlearn.linear.confidence_set import ConfidenceSet
from kinlearn.sharing import Independent, LowRank


class LinUCB(Bandit):
    """Each task alone plays the highest x'theta + width noise_std |x|_{V^-1}.

    X holds the features that the task has played, and V = X'X + ridge I.

    Args:
        width: how optimistic to be, in standard deviations.
        ridge: the pull of the coefficients toward zero.
        noise_std: the standard deviation of a reward about its mean.
        level: whether each task has an unpenalised intercept.
        seed: the same seed and calls give the same decisions.
        **options: further arguments of `Bandit`, such as `floor`.
    """

    def __init__(
        self,
        width: float = 1.0,
        *,
        ridge: float = 1.0,
        noise_std: float = 1.0,
        level: bool = False,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        sharing = Independent(ridge=ridge, noise_std=noise_std, level=level)
        super().__init__(sharing, UCB(number("width", width)), seed=seed, **options)


class LinTS(Bandit):
    """Each task alone plays the best for a draw from N(theta, (width noise_std)^2 V^-1).

    Args:
        width: multiplies the spread of the draw.
        ridge: the pull of the coefficients toward zero.
        noise_std: the standard deviation of a reward about its mean.
        level: whether each task has an unpenalised intercept.
        seed: the same seed and calls give the same decisions.
        **options: further arguments of `Bandit`, such as `floor`.
    """

    def __init__(
        self,
        width: float = 1.0,
        *,
        ridge: float = 1.0,
        noise_std: float = 1.0,
        level: bool = False,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        sharing = Independent(ridge=ridge, noise_std=noise_std, level=level)
        super().__init__(sharing, Thompson(width), seed=seed, **options)


class OFUL(Bandit):
    """LinUCB with the width that holds theta with probability 1 - delta, if |theta| <= norm_bound:

    noise_std sqrt(log det(V / ridge) + 2 log(1 / delta)) + sqrt(ridge) norm_bound

    Args:
        ridge: the pull of the coefficients toward zero.
        noise_std: the standard deviation of a reward about its mean.
        norm_bound: a bound on |theta|.
        delta: the chance that the confidence set ever misses theta.
        seed: the same seed and calls give the same decisions.
        **options: further arguments of `Bandit`, such as `floor`.
    """

    def __init__(
        self,
        *,
        ridge: float = 1.0,
        noise_std: float = 1.0,
        norm_bound: float = 1.0,
        delta: float = 0.05,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        sharing = Independent(ridge=ridge, noise_std=noise_std)
        exploration = SelfNormalised(norm_bound=norm_bound, delta=delta)
        super().__init__(sharing, exploration, seed=seed, **options)


class MTLROFUL(Bandit):
    """Algorithm 1 of Hu, Chen, Jin, Li and Wang: a rank-k fit, and joint optimism around it.

    Args:
        rank: k, the number of directions that the tasks share.
        radius: "calibrated", a number, or "theory" for eq 53; see `JointOptimism`. With "theory"
            the fit is redone after every update.
        rounds: the T of eq 53. If None, the rounds played so far.
        delta: the chance that the theory's confidence set misses the truth.
        misspecification: zeta, how far expected rewards may be from linear. It widens only the
            theory's radius.
        noise_std, norm_bound: the noise, and a bound on each task's |theta|. If None they are
            estimated, or with "theory" are the paper's 1.
        seed: the same seed and calls give the same decisions.
        **options: further arguments of `Bandit`, such as `floor`.
    """

    def __init__(
        self,
        rank: int,
        *,
        radius: Literal["calibrated", "theory"] | float = "calibrated",
        rounds: int | None = None,
        delta: float = 0.05,
        misspecification: float = 0.0,
        noise_std: float | None = None,
        norm_bound: float | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        sharing = LowRank(rank, noise_std=noise_std, norm_bound=norm_bound)
        if radius == "theory":
            sharing = LowRank(
                rank, noise_std=noise_std or 1.0, norm_bound=norm_bound or 1.0, refit_growth=0.0
            )
        exploration = JointOptimism(
            radius, rounds=rounds, delta=delta, misspecification=misspecification
        )
        super().__init__(sharing, exploration, seed=seed, **options)

    def confidence_set(self) -> ConfidenceSet:
        """The set of eq 8 as it stands, with a row for each of `tasks`."""
        with self._lock:
            belief, size = self._model.started(), len(self._model.index)
            assert isinstance(belief, LowRankBelief)
            if not isinstance(self.exploration, JointOptimism):
                raise InputError(f"{self.exploration} has no confidence set; JointOptimism has")
            return belief.confidence_set(
                np.arange(size), self.exploration._radius(belief, size, size)
            )
