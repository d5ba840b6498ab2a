"""The agents that plan in an estimated finite MDP: a model of transitions, and one of rewards."""

from abc import abstractmethod
from typing import Any, Protocol

import numpy as np

from kinlearn.inputs import Bools, Floats, Ints, TaskId, check_size
from kinlearn.kernels.jit import kernel
from kinlearn.rl.agent import Agent
from kinlearn.rl.episodes import Episodes, Space
from kinlearn.rl.matrix.rewards import Rewards
from kinlearn.rl.policy import TablePolicy
from kinlearn.storage.saveable import Tree


class Transitions(Protocol):
    """What an agent learns of where actions lead.

    A task is a row, or -1 if it has no data. A state-action pair is the number s * A + a, and the
    end of an episode is state S.
    """

    @property
    def floats_per_task(self) -> int: ...

    def add(self, row: int, pairs: Ints, following: Ints) -> None:
        """Learn that each of a task's `pairs` led to the state in `following`."""

    def snapshot(self) -> Tree: ...

    def restore(self, snapshot: Tree) -> None: ...


class ModelAgent(Agent[TablePolicy]):
    """It feeds both models. A subclass says how to plan in them."""

    n_states: int

    def __init__(
        self, space: Space, transitions: Transitions, rewards: Rewards, seed: int | None
    ) -> None:
        super().__init__(space, seed)
        self.n_actions = space.n_actions
        check_size("a plan for this horizon", self.horizon * self.n_states * self.n_actions)
        self._transitions, self._rewards = transitions, rewards

    @abstractmethod
    def _backup(self, row: int, draws: Floats) -> tuple[Floats, Ints]:
        """One task's Q (H, S, A) and actions (H, S), with ties settled by the uniform `draws`."""

    def _plan(self, ids: list[TaskId], starts: Any) -> TablePolicy:
        actions = np.empty((len(ids), self.horizon, self.n_states), np.int64)
        for place, row in enumerate(self._index.find(ids).tolist()):
            actions[place] = self._backup(row, self._rng.random(actions.shape[1:]))[1]
        return TablePolicy(ids, actions)

    def _learn(self, episodes: Episodes) -> None:
        ids, visited, chosen, paid, steps, ended, _ = episodes
        most_tasks = len(self._index) + len(ids)
        check_size("this many tasks", most_tasks * self._transitions.floats_per_task)
        for place, row in enumerate(self._admit(episodes).tolist()):
            pairs, following = _moves(visited, chosen, steps, ended, place, self._rewards.shape)
            self._transitions.add(row, pairs, following)
            span = self.horizon if ended[place] else len(pairs)
            self._rewards.add(row, pairs, paid[place, : len(pairs)], span)

    def _settings(self) -> Tree:
        return {"horizon": self.horizon, **self._rewards.settings}

    def _learned(self) -> Tree:
        return {"transitions": self._transitions.snapshot(), "rewards": self._rewards.snapshot()}

    def _restore(self, learned: Tree) -> None:
        self._transitions.restore(learned["transitions"])
        self._rewards.restore(learned["rewards"])


@kernel
def _moves(
    states: Ints, actions: Ints, lengths: Ints, ended: Bools, place: int, shape: tuple[int, int]
) -> tuple[Ints, Ints]:
    """The pairs of one episode, and the state that each led to."""
    length, (n_states, n_actions) = lengths[place], shape
    following = states[place, 1 : length + 1].copy()
    if ended[place]:
        following[-1] = n_states
    return states[place, :length] * n_actions + actions[place, :length], following
