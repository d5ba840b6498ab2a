"""The algorithms of least-squares value iteration, by name."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, Literal

import numpy as np

from kinlearn.inputs import InputError, TaskId, check_size, number, positive, whole
from kinlearn.rl.availability import Mask
from kinlearn.rl.lsvi.agent import ValuePolicy
from kinlearn.rl.lsvi.experience import refill
from kinlearn.rl.lsvi.feature_map import Features
from kinlearn.rl.lsvi.global_optimism import GlobalAgent, RegionMaker
from kinlearn.rl.lsvi.posterior_agent import PosteriorAgent
from kinlearn.rl.lsvi.regions import BoundedRegions, LowRankFit, own_regions
from kinlearn.sharing import Independent, LearnedPrior, LowRank
from kinlearn.sharing.base import Sharing
from kinlearn.sharing.schedule import RefitSchedule
from kinlearn.storage.saveable import Tree
from kinlearn.theory.lone import eleanor_radius
from kinlearn.theory.mtlr import lsvi_radius

_RESTART_GROWTH = 0.3


class LSVI(PosteriorAgent):
    """Optimistic value iteration for many MDPs, which learns what they share at each step.

    Step h of task i regresses r + V(next state) on phi(state, action), under a prior that `sharing`
    fits to all tasks' regressions at that step. It plays the highest mean + `width` x standard
    deviation.

    Args:
        features: phi as (S, A, d), or a function from n states to (n, A, d).
        horizon: Steps in an episode.
        sharing: Any of the bandits' rules. By default `LearnedPrior()`, which needs no rank.
        width: How optimistic to be.
        available: Which actions may be taken: (S, A) booleans, or a function from n states to
            (n, A). All, if left out.
        seed: Fixes every draw.
    """

    _arguments: tuple[str, ...] = ("sharing",)

    def __init__(
        self,
        features: Features,
        horizon: int,
        *,
        sharing: Sharing | None = None,
        width: float = 1.0,
        available: Mask = None,
        seed: int | None = None,
    ) -> None:
        if not isinstance(sharing, Sharing | None):
            raise InputError(f"sharing must be a rule such as kl.LearnedPrior(), not {sharing!r}")
        self.sharing = LearnedPrior() if sharing is None else sharing
        super().__init__(features, horizon, width, available, seed)


class LSVIUCB(LSVI):
    """Each task alone, by Jin, Yang, Wang and Jordan. With V = sum phi phi' + ridge I,

        Q = phi' theta + width noise_std |phi|_{V^-1}

    Unlike the paper's, the value has an unpenalised level.

    Args:
        features: phi as (S, A, d), or a function from n states to (n, A, d).
        horizon: Steps in an episode.
        width: How optimistic to be.
        ridge: The pull of the coefficients toward zero.
        noise_std: If None, each task estimates it at each step.
        available: Which actions may be taken: (S, A) booleans, or a function from n states to
            (n, A). All, if left out.
        seed: Fixes every draw.
    """

    _arguments = ("ridge", "noise_std")

    def __init__(
        self,
        features: Features,
        horizon: int,
        *,
        width: float = 1.0,
        ridge: float = 1.0,
        noise_std: float | None = None,
        available: Mask = None,
        seed: int | None = None,
    ) -> None:
        alone = Independent(
            ridge=ridge, noise_std=1.0 if noise_std is None else noise_std, level=True
        )
        self.ridge, self.noise_std = ridge, noise_std
        super().__init__(
            features, horizon, sharing=alone, width=width, available=available, seed=seed
        )

    def _solve(self, ids: list[TaskId], starts: Any) -> ValuePolicy:
        if self.noise_std is None:
            self._regressions.steps.noise[:] = self._data.noise_guess
        return super()._solve(ids, starts)

    def _stated_noise(self) -> float | None:
        return self.noise_std


class RLSVI(LSVIUCB):
    """Each task alone, by Osband, Van Roy and Wen: no bonus, but in each plan a draw of theta.

    It is drawn from N(estimate, (width noise_std)^2 V^-1).

    Args:
        features: phi as (S, A, d), or a function from n states to (n, A, d).
        horizon: Steps in an episode.
        width: Multiplies the spread of the draw.
        ridge: The pull of the coefficients toward zero.
        noise_std: If None, each task estimates it at each step.
        available: Which actions may be taken: (S, A) booleans, or a function from n states to (n,
            A). All, if left out.
        seed: Fixes every draw.
    """

    _randomised = True


class MTLRLSVI(GlobalAgent):
    """Algorithm 2 of Hu, Chen, Jin, Li and Wang: a rank-k fit at each step, and joint optimism.

    Each plan is a feasible point of their Definition 1, found by local search. Every known task
    takes part in every plan. A rank that is too small does harm; `LSVI` needs none.

    Args:
        features: phi as (S, A, d), or a function from n states to (n, A, d).
        horizon: Steps in an episode.
        rank: The dimension k of the subspace that the tasks share at each step.
        radius: alpha of eq 16. "calibrated" is the noise variance for each planned task, which is
            no confidence set; it also adds a level to phi and the ridge to the fit. "theory" is
            Lemma 9's. That or a number leaves the problem as printed.
        width: Multiplies the root of the radius.
        ridge: lambda. By default the variance of phi if calibrated, and else 1.
        norm_bound: D. By default none if calibrated, and else sqrt(d).
        episodes: Lemma 9's T. By default the most that any task has played, and one more.
        delta, bellman_error: Lemma 9's chance of failure and inherent Bellman error.
        available: Which actions may be taken: (S, A) booleans, or a function from n states to
            (n, A). All, if left out.
        seed: Fixes every draw.

    Attributes:
        solution: The last plan's coefficients, objective and slack.
    """

    _arguments = ("rank", "radius", "ridge", "norm_bound", "episodes", "delta", "bellman_error")
    _plans_every_task = True

    def __init__(
        self,
        features: Features,
        horizon: int,
        rank: int,
        *,
        radius: Literal["calibrated", "theory"] | float = "calibrated",
        width: float = 1.0,
        ridge: float | None = None,
        norm_bound: float | None = None,
        episodes: int | None = None,
        delta: float = 0.05,
        bellman_error: float = 0.0,
        available: Mask = None,
        seed: int | None = None,
    ) -> None:
        if isinstance(radius, str) and radius not in ("calibrated", "theory"):
            raise InputError(f'radius must be "calibrated", "theory" or a number, not {radius!r}')
        self.radius = radius if isinstance(radius, str) else number("radius", radius)
        self.rank = whole("rank", rank)
        self.ridge = None if ridge is None else positive("ridge", ridge)
        self._assume(norm_bound, episodes, delta, bellman_error)
        self._restarts = RefitSchedule()
        super().__init__(features, horizon, width, available, seed)

    def _prepare(self, dimension: int) -> None:
        if self.rank > dimension:
            raise InputError(f"rank is {self.rank}, but there are only {dimension} features")
        size = dimension + (self.radius == "calibrated")
        check_size("a fit of this rank to these features", 4 * (size * self.rank) ** 2)
        # Any basis fits no data; a generic one favours no feature.
        self._bases = np.linalg.qr(self._rng.normal(size=(self.horizon, size, self.rank))).Q.copy()

    def _regions(self, deciding: int) -> RegionMaker:
        fit = LowRankFit(self._bases, self.ridge, self.norm_bound, self.width, deciding)
        if self.radius != "calibrated":
            return partial(fit.as_printed, self._printed_radius)
        self._restarts.new = self._data.episodes - self._restarts.fitted
        if restart := self._restarts.due(_RESTART_GROWTH):
            self._restarts.restart(self._data.episodes)
        return partial(fit.calibrated, self._data.noise_variance, restart)

    def _rule(self) -> Sharing:
        return LowRank(self.rank, ridge=self.ridge or 1.0)

    def _printed_radius(self, **sizes: Any) -> float:
        if not isinstance(self.radius, str):
            return self.radius
        return lsvi_radius(**self._assumed(), **sizes)

    def _fitted(self) -> Tree:
        return {"bases": self._bases, "episodes_at_restart": self._restarts.fitted}

    def _restore_fitted(self, fitted: Tree) -> None:
        refill(self._bases, fitted["bases"])
        self._restarts.restart(float(fitted["episodes_at_restart"]))


class ELEANOR(GlobalAgent):
    """Each task alone, by Zanette, Lazaric, Kochenderfer and Brunskill: `MTLRLSVI` with no rank.

    Each task has an ellipsoid of its own at each step.

    Args:
        features: phi as (S, A, d), or a function from n states to (n, A, d).
        horizon: Steps in an episode.
        width: Multiplies the root of the radius.
        ridge: lambda.
        radius: "calibrated" is the task's noise variance, and adds an unpenalised level to phi.
            "theory" is `theory.eleanor_radius`, and bounds the coefficients' norm.
        norm_bound: For the theory, D. By default sqrt(d).
        episodes: For the theory, T. By default the most that any task has played, and one more.
        delta, bellman_error: For the theory, each task's chance of failure, and the inherent
            Bellman error.
        available: Which actions may be taken: (S, A) booleans, or a function from n states to
            (n, A). All, if left out.
        seed: Fixes every draw.

    Attributes:
        solution: The last plan's coefficients, objective and slack.
    """

    _arguments = ("radius", "ridge", "norm_bound", "episodes", "delta", "bellman_error")

    def __init__(
        self,
        features: Features,
        horizon: int,
        *,
        width: float = 1.0,
        ridge: float = 1.0,
        radius: Literal["calibrated", "theory"] = "calibrated",
        norm_bound: float | None = None,
        episodes: int | None = None,
        delta: float = 0.05,
        bellman_error: float = 0.0,
        available: Mask = None,
        seed: int | None = None,
    ) -> None:
        if radius not in ("calibrated", "theory"):
            raise InputError(f'radius must be "calibrated" or "theory", not {radius!r}')
        self.radius, self.ridge = radius, positive("ridge", ridge)
        self._assume(norm_bound, episodes, delta, bellman_error)
        super().__init__(features, horizon, width, available, seed)

    def _rule(self) -> Sharing:
        return Independent(ridge=self.ridge, level=True)

    def _regions(self, deciding: int) -> RegionMaker:
        if self.radius == "calibrated":
            return own_regions(self.ridge, self.width, self._data.noise_variance)
        size = self._data.sums.gram.shape[2] - 1
        bound = self.norm_bound or math.sqrt(size)
        radius = eleanor_radius(
            dimension=size,
            horizon=self.horizon,
            norm_bound=bound,
            ridge=self.ridge,
            **self._assumed(),
        )
        return partial(BoundedRegions.fit, self.ridge, bound, self.width**2 * radius)
