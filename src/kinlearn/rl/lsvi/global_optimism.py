"""The global optimisation of Hu, Chen, Jin, Li and Wang (Definition 1), to a feasible point.

Choose every step's coefficients within a region around that step's fit, whose targets come from
the coefficients chosen for the step after, so that the first states are worth the most.

With the policy held, the objective is close to linear in each step's coefficients. A forward pass
finds its gradients, and a backward pass refits each step and moves as far along its gradient as
the region allows. Every backward pass ends at a feasible point.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from kinlearn.inputs import Floats, Ints, TaskId, TaskIndex, check_size, number, positive, whole
from kinlearn.linear.low_rank import apply
from kinlearn.linear.moments import Moments
from kinlearn.rl.lsvi.agent import ValueAgent, ValuePolicy
from kinlearn.rl.lsvi.experience import (
    Choices,
    Experience,
    Selection,
    action_values,
    onward_inputs,
)
from kinlearn.rl.lsvi.feature_map import LinearPolicy
from kinlearn.rl.policy import TablePolicy, choose_best, greedy
from kinlearn.tabular import Tabular

_PASSES = 2


class Region(Protocol):
    """The coefficients that one step of n tasks may take, around their fit."""

    centre: Floats  # (n, p): over x = [1, phi], or over phi alone
    gram: Floats  # (n, p, p)
    radius: Floats  # one for all tasks, or (n,)

    def furthest(self, directions: Floats) -> Floats:
        """A member that goes as far as it can along `directions`."""

    def response(self, directions: Floats) -> Floats:
        """The gradient of directions' centre in each task's sum y x."""

    def bonus_roots(self) -> Floats:
        """(n, q, p): roughly, a member can raise a task's Q by |roots x|."""


RegionMaker: TypeAlias = Callable[[int, Moments], Region]  # from a step and its targets


@dataclass(frozen=True, repr=False)
class Solution(Tabular):
    """A feasible point of Definition 1, for H steps and n tasks.

    With the calibrated radius each task's coefficients start with its level, so p = d + 1.

    Attributes:
        tasks: The ids, in the order of the arrays' second axis.
        estimates: The fits of eq 15, (H, n, p).
        coefficients: The optimistic coefficients that the policy is greedy in, (H, n, p).
        grams: V of eq 16, (H, n, p, p).
        radii: alpha, (H,); or (H, n), if each task has a region of its own.
        objective: Eq 14: the sum of the optimistic values of the first states.
    """

    tasks: list[TaskId]
    estimates: Floats
    coefficients: Floats
    grams: Floats
    radii: Floats
    objective: float

    @property
    def slack(self) -> Floats:
        """What eq 16 leaves unused of `radii`. On the boundary, up to rounding, it is 0."""
        gaps = self.coefficients - self.estimates
        used = np.vecdot(gaps, (self.grams @ gaps[..., None])[..., 0])
        left = self.radii - (used.sum(axis=1) if self.radii.ndim == 1 else used)
        return np.where(np.abs(left) <= 1e-8 * self.radii, 0.0, left)

    def _title(self) -> str:
        return f"Optimistic coefficients, with an objective of {self.objective:.4g}"

    def _columns(self) -> dict[str, Any]:
        steps, rows, terms = np.indices(self.estimates.shape).reshape(3, -1)
        places = {"step": steps, "task": np.array(self.tasks, dtype=object)[rows], "term": terms}
        return places | {"estimate": self.estimates.ravel(), "chosen": self.coefficients.ravel()}


class Pass(NamedTuple):
    """What one backward pass found."""

    regions: list[Region]
    coefficients: Floats  # (H, n, D)
    actions: Ints  # (H, sites)
    first_actions: Ints  # for each start
    objective: float

    def solution(self, ids: list[TaskId]) -> Solution:
        estimates = np.array([region.centre for region in self.regions])
        return Solution(
            tasks=ids,
            estimates=estimates,
            coefficients=self.coefficients[:, :, -estimates.shape[2] :].copy(),
            grams=np.array([region.gram for region in self.regions]),
            radii=np.array([region.radius for region in self.regions]),
            objective=self.objective,
        )


class GlobalAgent(ValueAgent):
    """Each plan solves a `GlobalProblem`, in the regions that a subclass makes."""

    solution: Solution | None = None
    _plans_every_task = False  # whether known tasks take part even if they start no episode

    @abstractmethod
    def _regions(self, deciding: int) -> RegionMaker:
        """For a plan in which this many tasks start an episode."""

    def _assume(
        self, norm_bound: float | None, episodes: int | None, delta: float, bellman_error: float
    ) -> None:
        """Check and keep what a proved radius rests on."""
        self.norm_bound = None if norm_bound is None else positive("norm_bound", norm_bound)
        self.episodes = None if episodes is None else whole("episodes", episodes)
        self.delta = number("delta", delta, high=1, above=True)
        self.bellman_error = number("bellman_error", bellman_error)

    def _assumed(self) -> dict[str, Any]:
        episodes = self.episodes or int(self._data.sums.gram[:, 0, 0, 0].max()) + 1
        return {"episodes": episodes, "delta": self.delta, "bellman_error": self.bellman_error}

    def _solve(self, ids: list[TaskId], starts: Any) -> ValuePolicy:
        members = TaskIndex(self._index.ids if self._plans_every_task else ())
        places, count = members.add(ids), len(members)
        check_size("a plan for this many tasks", 6 * count * self._data.sums.gram[0].size)
        tasks = self._data.select(self._rows(self._index.find(members.ids)))
        first, regions = self._choices(starts), self._regions(len(np.unique(places)))
        found = GlobalProblem(self._data, tasks, places, first, regions, self._rng).solve()
        self.solution = found.solution(members.ids)
        if self._data.n_states:
            by_task = found.actions.reshape(self.horizon, count, -1).swapaxes(0, 1)
            return TablePolicy(ids, np.ascontiguousarray(by_task[places]))
        coefficients = found.coefficients.swapaxes(0, 1)[places]
        draws = self._rng.random(coefficients.shape[:2])
        return LinearPolicy(ids, self._choices, coefficients, None, draws)


class GlobalProblem:
    """Definition 1 for some `tasks`, of which those at `places` start an episode.

    `first` holds what each start has to choose from.
    """

    def __init__(
        self,
        data: Experience,
        tasks: Selection,
        places: Ints,
        first: Choices,
        region: RegionMaker,
        rng: np.random.Generator,
    ) -> None:
        self._data, self._tasks, self._region = data, tasks, region
        self._places, (self._first_inputs, self._first_barriers) = places, first
        self._shape = (data.sums.gram.shape[1], len(tasks.rows), data.sums.gram.shape[2])
        self._draws = rng.random((self._shape[0], len(tasks.sites)))
        self._first_draws = rng.random(len(places))

    def solve(self) -> Pass:
        """The best of a few passes, which need not each improve on the last.

        A pass with a bonus, which is not feasible, picks the policy to start from. Starting from
        the greedy policy would leave actions that look poor but are uncertain untried.
        """
        found = [self._backward(None)]
        for _ in range(_PASSES):
            found.append(self._backward(self._gradients(found[-1])))
        return max(found[1:], key=lambda attempt: attempt.objective)

    def _backward(self, gradients: Floats | None) -> Pass:
        """Refit each step and move along its `gradients`; or, without them, add a bonus."""
        horizon, count, size = self._shape
        regions: list[Region] = []
        coefficients, roots = np.zeros(self._shape), np.zeros((count, 0, size))
        actions, values = np.empty(self._draws.shape, np.int64), np.zeros(len(self._tasks.sites))
        for step in reversed(range(horizon)):
            region = self._region(step, self._data.moments(self._tasks, step, values))
            regions.append(region)
            skipped = size - region.centre.shape[1]
            if gradients is None:
                coefficients[step, :, skipped:] = region.centre
                roots = np.pad(region.bonus_roots(), ((0, 0), (0, 0), (skipped, 0)))
                roots = np.ascontiguousarray(roots)
            else:
                coefficients[step, :, skipped:] = region.furthest(gradients[step, :, skipped:])
            q = action_values(self._data.sums, self._tasks, step, coefficients[step], roots, 1.0)
            choose_best(q, q, self._draws[step], actions[step], values)

        q = apply(self._first_inputs, coefficients[0, self._places]) + self._first_barriers
        q += np.linalg.norm(self._first_inputs @ roots[self._places].mT, axis=2)
        first_actions, objective = greedy(q, self._first_draws), float(q.max(axis=1).sum())
        return Pass(regions[::-1], coefficients, actions, first_actions, objective)

    def _gradients(self, found: Pass) -> Floats:
        """Of the objective in each step's coefficients: x as the fitted model expects it there."""
        gradients = np.zeros(self._shape)
        played = self._first_inputs[np.arange(len(self._places)), found.first_actions]
        np.add.at(gradients[0], self._places, played)
        response = np.zeros(self._shape[1:])
        for step, region in enumerate(found.regions[:-1]):
            used = slice(-region.centre.shape[1], None)
            response[:, used] = region.response(gradients[step, :, used])
            onward = found.actions[step + 1]
            gradients[step + 1] = onward_inputs(
                self._data.sums, self._tasks, step, response, onward
            )
        return gradients
