"""The baseline that learns nothing."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import InputError, TaskId, finite
from kinlearn.rl.agent import Agent
from kinlearn.rl.episodes import Episodes, Space
from kinlearn.rl.policy import TablePolicy, greedy
from kinlearn.storage.saveable import Tree


class FixedPolicy(Agent[TablePolicy]):
    """Greedy on the given action values in every task, whatever it is asked to learn.

    `FixedPolicy(family.mean_task().optimal_q(0))` is the mean task's optimal policy, and all-zero
    values give uniform play.

    Args:
        q_values: (H, S, A).
        seed: Settles ties between actions.
    """

    def __init__(self, q_values: ArrayLike, seed: int | None = 0) -> None:
        self._q = finite("q_values", q_values).copy()
        if self._q.ndim != 3 or not self._q.size:
            raise InputError(f"q_values must be (horizon, states, actions), not {self._q.shape}")
        self.n_actions = self._q.shape[2]
        super().__init__(Space(*self._q.shape), seed)

    def _plan(self, ids: list[TaskId], starts: Any) -> TablePolicy:
        rows = self._q.reshape(-1, self.n_actions)
        actions = np.array([greedy(rows, self._rng.random(len(rows))) for _ in ids], np.int64)
        return TablePolicy(ids, actions.reshape(len(ids), *self._q.shape[:2]))

    def _learn(self, episodes: Episodes) -> None:
        pass

    def _settings(self) -> Tree:
        return {"q_values": self._q}
