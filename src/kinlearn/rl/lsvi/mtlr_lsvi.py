"""The learners that plan by global optimisation: MTLR-LSVI, and ELEANOR for each task alone."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from kinlearn.inputs import (
    Floats,
    InputError,
    TaskId,
    TaskIndex,
    check_size,
    number,
    positive,
    whole,
)
from kinlearn.linear.low_rank import alternate, apply, loss, spectral_basis
from kinlearn.linear.moments import Moments
from kinlearn.rl.lsvi.experience import refill
from kinlearn.rl.lsvi.feature_map import Features, LinearPolicy
from kinlearn.rl.lsvi.global_optimism import GlobalProblem, Region, Solution
from kinlearn.rl.lsvi.regions import (
    OwnRegions,
    SharedRegion,
    feature_variance,
    inverse_root,
    ridge_with_level,
)
from kinlearn.rl.lsvi.value_based import ValueLearner
from kinlearn.rl.policy import TablePolicy
from kinlearn.storage.saveable import Tree
from kinlearn.theory.mtlr import lsvi_radius

_RESTART_GROWTH = 1.3


class _GlobalOptimist(ValueLearner):
    solution: Solution | None = None

    def _plan(self, ids: list[TaskId], starts: Any) -> TablePolicy | LinearPolicy:
        members = TaskIndex(self._always_fitted())
        places, count = members.add(ids), len(members)
        check_size("a plan for this many tasks", 6 * count * self._data.gram[0].size)
        tasks = self._data.select(self._rows(self._index.find(members.ids)))
        fit, first_inputs = self._fitter(len(np.unique(places))), self._features(starts)
        found = GlobalProblem(self._data, tasks, places, first_inputs, fit, self._rng).solve()
        self.solution = found.solution(members.ids)
        if self._data.n_states:
            by_task = found.actions.reshape(self.horizon, count, -1).swapaxes(0, 1)
            return TablePolicy(ids, np.ascontiguousarray(by_task[places]))
        coefficients = found.coefficients.swapaxes(0, 1)[places]
        draws = self._rng.random(coefficients.shape[:2])
        return LinearPolicy(ids, self._features, coefficients, None, draws)

    def _always_fitted(self) -> list[TaskId]:
        """The tasks that take part in every plan."""
        return []

    @abstractmethod
    def _fitter(self, deciding: int) -> Callable[[int, Moments], Region]:
        """For a plan of this many tasks, what makes a step's region from its targets."""


class MTLRLSVI(_GlobalOptimist):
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

    Attributes:
        solution: The last plan's coefficients, objective and slack.
    """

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
        seed: int | None = None,
    ) -> None:
        if isinstance(radius, str) and radius not in ("calibrated", "theory"):
            raise InputError(f'radius must be "calibrated", "theory" or a number, not {radius!r}')
        self.radius = radius if isinstance(radius, str) else number("radius", radius)
        self.rank, self.width = whole("rank", rank), number("width", width)
        self.ridge = None if ridge is None else positive("ridge", ridge)
        self.norm_bound = None if norm_bound is None else positive("norm_bound", norm_bound)
        self.episodes = None if episodes is None else whole("episodes", episodes)
        self.delta = number("delta", delta, high=1, above=True)
        self.bellman_error = number("bellman_error", bellman_error)
        self._restart_at = 0.0
        super().__init__(features, horizon, seed)

    def _prepare(self, dimension: int) -> None:
        if self.rank > dimension:
            raise InputError(f"rank is {self.rank}, but there are only {dimension} features")
        size = dimension + (self.radius == "calibrated")
        check_size("a fit of this rank to these features", 4 * (size * self.rank) ** 2)
        # Any basis fits no data; a generic one favours no feature.
        self._bases = np.linalg.qr(self._rng.normal(size=(self.horizon, size, self.rank))).Q.copy()

    def _always_fitted(self) -> list[TaskId]:
        return self._index.ids

    def _fitter(self, deciding: int) -> Callable[[int, Moments], Region]:
        if self.radius != "calibrated":
            return partial(self._as_printed, deciding)
        restart = self._episodes >= self._restart_at
        if restart:
            self._restart_at = _RESTART_GROWTH * self._episodes
        return partial(self._calibrated, deciding, restart)

    def _calibrated(self, deciding: int, restart: bool, step: int, moments: Moments) -> Region:
        gram, moment, squares = ridge_with_level(moments, self.ridge or feature_variance(moments))
        bound = self.norm_bound or math.inf
        # The basis carries over from pass to pass and plan to plan, so a few rounds keep up.
        basis, centre = self._fit(step, gram, moment, bound, restart, rounds=20 if restart else 2)
        residual = squares.sum() + loss(gram, moment, centre)
        radius = self.width**2 * deciding * self._noise_variance(residual, moments.counts.sum())
        return SharedRegion(centre, gram, radius, basis, bound, deciding, effort=1)

    def _as_printed(self, deciding: int, step: int, moments: Moments) -> Region:
        slopes = moments.slopes(level=False)
        gram, moment = slopes.gram.copy(), slopes.cross[:, :, 0].copy()
        count, dimension = moment.shape
        ridge, bound = self.ridge or 1.0, self.norm_bound or math.sqrt(dimension)
        basis, centre = self._fit(step, gram, moment, bound, restart=True, rounds=10)
        radius = self.radius
        if isinstance(radius, str):
            radius = lsvi_radius(
                tasks=count,
                dimension=dimension,
                rank=self.rank,
                episodes=self.episodes or int(self._data.gram[:, 0, 0, 0].max()) + 1,
                delta=self.delta,
                bellman_error=self.bellman_error,
                norm_bound=bound,
                ridge=ridge,
            )
        gram += ridge * np.eye(dimension)
        scaled = np.array(self.width**2 * radius)
        return SharedRegion(centre, gram, scaled, basis, bound, deciding, effort=4)

    def _fit(
        self, step: int, gram: Floats, moment: Floats, bound: float, restart: bool, rounds: int
    ) -> tuple[Floats, Floats]:
        """Eq 15, from the step's last basis; on a `restart`, also from the tasks' own fits."""
        starts = [self._bases[step].copy()]
        if restart and moment.any():
            starts.append(spectral_basis(gram, moment, self.rank))
        fits = [alternate(gram, moment, start, bound, rounds) for start in starts]
        basis, centre = min(fits, key=lambda fit: loss(gram, moment, fit[1]))
        self._bases[step] = basis
        return basis, centre

    def _settings(self) -> Tree:
        names = "rank", "radius", "width", "ridge", "norm_bound", "episodes", "delta"
        return {name: getattr(self, name) for name in (*names, "bellman_error")}

    def _fitted(self) -> Tree:
        return {"bases": self._bases, "restart_at": self._restart_at}

    def _restore(self, fitted: Tree) -> None:
        refill(self._bases, fitted["bases"])
        self._restart_at = float(fitted["restart_at"])


class ELEANOR(_GlobalOptimist):
    """Each task alone, by Zanette, Lazaric, Kochenderfer and Brunskill: `MTLRLSVI` with no rank.

    Each task has an ellipsoid of its own at each step, whose radius is `width` squared times its
    noise variance. Unlike the paper's, the value has an unpenalised level.

    Attributes:
        solution: The last plan's coefficients, objective and slack.
    """

    def __init__(
        self,
        features: Features,
        horizon: int,
        *,
        width: float = 1.0,
        ridge: float = 1.0,
        seed: int | None = None,
    ) -> None:
        self.width, self.ridge = number("width", width), positive("ridge", ridge)
        super().__init__(features, horizon, seed)

    def _fitter(self, deciding: int) -> Callable[[int, Moments], Region]:
        return partial(self._alone, {})

    def _alone(self, roots: dict[int, Floats], step: int, moments: Moments) -> Region:
        """`roots` keeps what the passes of one plan have in common."""
        gram, moment, squares = ridge_with_level(moments, self.ridge)
        if step not in roots:
            roots[step] = inverse_root(gram)
        whitened = apply(roots[step], moment)
        noise = self._noise_variance(squares - np.vecdot(whitened, whitened), moments.counts)
        return OwnRegions(apply(roots[step].mT, whitened), gram, self.width**2 * noise, roots[step])

    def _settings(self) -> Tree:
        return {"width": self.width, "ridge": self.ridge}
