"""A bandit problem made from a table that holds every task's reward for every action."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.envs.bandits.problem import BanditProblem, Offer, Outcome, picked
from kinlearn.envs.streams import stream
from kinlearn.inputs import Bools, InputError, Ints, check_size, finite, floats, whole


class TableBandits(BanditProblem):
    """Each round, every task is offered a few random actions that it has not yet played.

    Regret is against the best on offer. A task with no action left sits out. All learners see
    the same random order of actions in a round, so their offers differ only by what they played.
    Tasks and actions are named by their row and column, from 0.

    Args:
        rewards: (M, A). NaN marks an action that a task is never offered.
        features: (A, d).
        rounds: At most the number of actions that a task has.
        offered: The most actions in one offer.
        task_attributes: Columns of M numbers or categories, for a learner of named actions.
        action_attributes: The same for the A actions. By default they are the features.
        seed: Decides the offers.
    """

    def __init__(
        self,
        rewards: ArrayLike,
        features: ArrayLike,
        *,
        rounds: int = 30,
        offered: int = 20,
        task_attributes: Mapping[str, ArrayLike] | None = None,
        action_attributes: Mapping[str, ArrayLike] | None = None,
        seed: int = 0,
    ) -> None:
        table = floats("rewards", rewards)
        self.features = finite("features", features)
        if table.ndim != 2 or self.features.ndim != 2 or table.shape[1] != len(self.features):
            raise InputError(
                "rewards must be (tasks, actions) and features (actions, d), "
                f"not {table.shape} and {self.features.shape}"
            )
        self._open = ~np.isnan(table)
        finite("rewards", np.where(self._open, table, 0.0))
        self.table = table
        self.n_tasks, self.dimension = len(table), self.features.shape[1]
        self.rounds = whole("rounds", rounds, high=int(self._open.sum(axis=1).max(initial=0)))
        self.offered = min(whole("offered", offered), table.shape[1])
        check_size("the candidates", self.n_tasks * self.offered * self.dimension)
        self._contexts = stream(seed, "contexts")
        if action_attributes is None:
            action_attributes = {f"feature {k}": each for k, each in enumerate(self.features.T)}
        self.task_attributes = _described("task", task_attributes or {}, self.n_tasks)
        self.action_attributes = _described("action", action_attributes, len(self.features))

    @property
    def played(self) -> Bools:
        """The cells of the table that the learner has seen, (M, A)."""
        return ~(self._open | np.isnan(self.table))

    def offer(self) -> Offer:
        order = self._contexts.random(self._open.shape) + ~self._open
        self._tasks = np.flatnonzero(self._open.any(axis=1))
        first = np.argpartition(order[self._tasks], self.offered - 1, axis=1)[:, : self.offered]
        self._actions = np.sort(first, axis=1)  # argpartition's order differs between processors
        cells = self._tasks[:, None], self._actions
        available = self._open[cells]
        self._means = np.where(available, self.table[cells], -np.inf)
        features = self.features[self._actions]
        return Offer(self._tasks, features, None if available.all() else available)

    def names_on_offer(self) -> Ints:
        """The actions of the last offer, (n, K)."""
        return self._actions

    def pull(self, actions: ArrayLike) -> Outcome:
        index, rewards, regret = picked(actions, self._means)
        self._open[self._tasks, self._actions[np.arange(len(index)), index]] = False
        return Outcome(rewards, regret)


def _described(kind: str, columns: Mapping[str, Any], count: int) -> dict[str, Any] | None:
    """The columns as a table of the names 0 to `count` - 1, or None if there are none."""
    if not isinstance(columns, Mapping) or any(np.shape(c) != (count,) for c in columns.values()):
        raise InputError(f"{kind}_attributes must be a dict of columns, each of {count} values")
    table = {f"{name}'s own" if name == kind else name: each for name, each in columns.items()}
    return table | {kind: np.arange(count)} if table else None
