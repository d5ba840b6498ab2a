"""The baseline that learns nothing."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import InputError, TaskId, finite, floats
from kinlearn.rl.agent import Agent
from kinlearn.rl.availability import Mask
from kinlearn.rl.episodes import Episodes, Space
from kinlearn.rl.policy import TablePolicy, greedy
from kinlearn.rl.value import Worth
from kinlearn.storage.saveable import Tree


class FixedPolicy(Agent[TablePolicy]):
    """Greedy on the given action values in every task, whatever it is asked to learn.

    `FixedPolicy(family.mean_task().optimal_q(0))` is the mean task's optimal policy, and all-zero
    values give uniform play.

    Args:
        q_values: (H, S, A). Minus infinity marks an action that is not available.
        seed: Settles ties between actions.
        available: Which actions may be taken: (S, A) booleans, or a function from n states to
            (n, A). All, if left out.
    """

    def __init__(
        self, q_values: ArrayLike, seed: int | None = 0, *, available: Mask = None
    ) -> None:
        self._q = floats("q_values", q_values).copy()
        finite("q_values", np.where(self._q == -np.inf, 0.0, self._q))
        if self._q.ndim != 3 or not self._q.size:
            raise InputError(f"q_values must be (horizon, states, actions), not {self._q.shape}")
        self.n_actions = self._q.shape[2]
        super().__init__(Space(*self._q.shape), available, seed)
        self._q += self._available.barriers(np.arange(self._q.shape[1]), self.n_actions)
        if (self._q.max(axis=2) == -np.inf).any():
            raise InputError("q_values must leave an available action at every step and state")

    def _plan(self, ids: list[TaskId], starts: Any) -> TablePolicy:
        rows = self._q.reshape(-1, self.n_actions)
        actions = np.array([greedy(rows, self._rng.random(len(rows))) for _ in ids], np.int64)
        return TablePolicy(ids, actions.reshape(len(ids), *self._q.shape[:2]))

    def _policy(self, ids: list[TaskId]) -> TablePolicy:
        return TablePolicy(ids, np.tile(self._q.argmax(axis=2), (len(ids), 1, 1)))

    def _worth(self, ids: list[TaskId], starts: Any) -> Worth:
        """The given values, for which there is no evidence."""
        return Worth(self._q[0, starts].max(axis=1), np.full(len(ids), np.inf), [True] * len(ids))

    def _learn(self, episodes: Episodes) -> None:
        pass

    def _settings(self) -> Tree:
        return {"q_values": self._q}
