"""The learners that any other should beat: one that learns nothing, and a plain average."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.envs.bandits.problem import unit
from kinlearn.exploration import UnitBall
from kinlearn.inputs import Bools, Floats, Ints, TaskIndex, number, positive
from kinlearn.rl.policy import TablePolicy

__all__ = ["PooledMeans", "Uniform"]

_LEVEL_SHRINKAGE = 2  # rows at the overall mean that each task's level starts with
_SWEEPS = 5  # of fitting the levels and the means in turn


class _Choice(NamedTuple):
    action: Any
    id: Any = None


class Uniform:
    """Uniformly random play, on bandits and on finite MDPs."""

    def __init__(self, problem: Any, seed: int) -> None:
        self._problem = problem
        self._rng = np.random.default_rng(seed)

    def choose(self, tasks: Ints, features: Floats | UnitBall, available: Bools | None) -> _Choice:
        if isinstance(features, UnitBall):
            return _Choice(unit(self._rng.standard_normal((len(tasks), features.dimension))))
        draws = self._rng.random((len(tasks), np.shape(features)[-2]))
        return _Choice((draws if available is None else draws + available).argmax(axis=1))

    def plan(self, tasks: Ints, start_states: Ints) -> TablePolicy:
        shape = (len(tasks), self._problem.horizon, self._problem.n_states)
        available = getattr(self._problem, "available", None)
        if available is None:
            actions = self._rng.integers(self._problem.n_actions, size=shape)
        else:
            actions = (self._rng.random((*shape, available.shape[1])) + available).argmax(axis=-1)
        return TablePolicy(tasks.tolist(), actions)

    def observe(self, *_: object) -> None:
        """Ignore what happened."""

    learn = observe


class PooledMeans:
    """One mean for each named action, whatever the task: what a practitioner would write first.

    Each task also has a level, so that an action gets no credit for the tasks that it met. It has
    `Decider`'s calls, and ignores attributes and context.

    Args:
        optimism: The standard errors that are added to each mean before the best is played.
        shrinkage: Rows at the overall mean that each action starts with.
        seed: Breaks ties.
    """

    def __init__(self, optimism: float = 0.5, shrinkage: float = 2, seed: int = 0) -> None:
        self._optimism = number("optimism", optimism)
        self._shrinkage = positive("shrinkage", shrinkage)
        self._rng = np.random.default_rng(seed)
        self._tasks, self._actions = TaskIndex(), TaskIndex()
        self._rows = np.zeros((3, 0))  # task, action, reward
        self._scores = np.zeros(1)  # of each action, and last of one that was never played

    def describe_tasks(self, table: object) -> None:
        """Ignore the attributes."""

    describe_actions = describe_tasks

    def choose(
        self, tasks: ArrayLike, actions: ArrayLike, context: object = None, available: Any = None
    ) -> _Choice:
        """The best of the (K,) or (n, K) names for each of n tasks."""
        names = np.broadcast_to(actions, (np.size(tasks), np.shape(actions)[-1]))
        scores = self._scores[self._actions.find(names.ravel().tolist())].reshape(names.shape)
        if available is not None:
            scores = np.where(available, scores, -np.inf)
        best = scores == scores.max(axis=1, keepdims=True)
        chosen = names[np.arange(len(names)), (best + self._rng.random(best.shape)).argmax(axis=1)]
        return _Choice(chosen, id={"task": tasks, "action": chosen})

    def observe(self, ids: Mapping[str, ArrayLike], rewards: ArrayLike) -> None:
        """Learn the rewards of the whole batch that `ids` came with."""
        self.learn({**ids, "reward": rewards})

    def learn(self, log: Mapping[str, Any]) -> None:
        """Add the columns `task`, `action` and `reward`, and fit all rows again."""
        tasks = self._tasks.add(np.asarray(log["task"]).tolist())
        actions = self._actions.add(np.asarray(log["action"]).tolist())
        self._rows = np.hstack([self._rows, [tasks, actions, log["reward"]]])
        tasks, actions = self._rows[:2].astype(np.int64)
        rewards, means = self._rows[2] - self._rows[2].mean(), np.zeros(len(self._actions) + 1)
        task_rows = np.bincount(tasks) + _LEVEL_SHRINKAGE
        action_rows = np.bincount(actions, minlength=len(means)) + self._shrinkage
        for _ in range(_SWEEPS):
            levels = np.bincount(tasks, rewards - means[actions]) / task_rows
            means = np.bincount(actions, rewards - levels[tasks], len(means)) / action_rows
        noise = np.std(rewards - levels[tasks] - means[actions])
        self._scores = means + self._optimism * noise / np.sqrt(action_rows)
