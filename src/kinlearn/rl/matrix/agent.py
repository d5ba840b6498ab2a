"""The agents that plan in an estimated finite MDP: a model of transitions, and one of rewards."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from kinlearn.inputs import Bools, Floats, Ints, TaskId, check_size
from kinlearn.kernels.jit import kernel
from kinlearn.rl.agent import Agent
from kinlearn.rl.availability import Mask
from kinlearn.rl.episodes import Episodes, Space
from kinlearn.rl.matrix.backups import Core
from kinlearn.rl.matrix.deployment import EstimatedMDP, Evidence
from kinlearn.rl.matrix.rewards import Rewards
from kinlearn.rl.policy import TablePolicy
from kinlearn.rl.value import Worth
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

    def estimate(self, row: int) -> Core: ...

    def evidence(self, rows: list[int], available: Bools) -> Iterator[Evidence]: ...

    def snapshot(self) -> Tree: ...

    def restore(self, snapshot: Tree) -> None: ...


class ModelAgent(Agent[TablePolicy]):
    """It feeds both models. A subclass says how to plan in them."""

    n_states: int

    def __init__(
        self,
        horizon: int,
        transitions: Transitions,
        rewards: Rewards,
        available: Mask,
        seed: int | None,
    ) -> None:
        super().__init__(Space(horizon, *rewards.shape), available, seed)
        self.n_actions = rewards.shape[1]
        check_size("a plan for this horizon", self.horizon * self.n_states * self.n_actions)
        self._transitions, self._rewards = transitions, rewards
        self._barriers = self._available.barriers(np.arange(self.n_states), self.n_actions)

    @abstractmethod
    def _backup(self, row: int, draws: Floats) -> tuple[Floats, Ints]:
        """One task's Q (H, S, A) and actions (H, S), with ties settled by the uniform `draws`."""

    def _plan(self, ids: list[TaskId], starts: Any) -> TablePolicy:
        actions = np.empty((len(ids), self.horizon, self.n_states), np.int64)
        for place, row in enumerate(self._index.find(ids).tolist()):
            actions[place] = self._backup(row, self._rng.random(actions.shape[1:]))[1]
        return TablePolicy(ids, actions)

    def _optimistic_rewards(self, row: int) -> Floats:
        """(S, A), and minus infinity for an action that is not available."""
        return self._rewards.optimistic(row) + self._barriers

    def _policy(self, ids: list[TaskId]) -> TablePolicy:
        actions = np.empty((len(ids), self.horizon, self.n_states), np.int64)
        for places, model in self._estimates(ids):
            actions[places] = model.cautious_actions(self.horizon, self._can_end)
        return TablePolicy(ids, actions)

    def _worth(self, ids: list[TaskId], starts: Any) -> Worth:
        found = np.empty((4, len(ids)))
        for places, model in self._estimates(ids):
            distinct, inverse = np.unique(starts[places], return_inverse=True)
            found[:, places] = np.array(model.worth(self.horizon, self._can_end, distinct))[
                :, inverse
            ]
        return Worth(*found)

    def _estimates(self, ids: list[TaskId]) -> Iterator[tuple[list[int], EstimatedMDP]]:
        """Each distinct task's places among `ids`, and its MDP."""
        places: dict[int, list[int]] = {}
        for place, row in enumerate(self._index.find(ids).tolist()):
            places.setdefault(row, []).append(place)
        rows, available = list(places), self._barriers == 0
        known = self._transitions.evidence(rows, available), self._rewards.payoffs(rows, available)
        for row, evidence, payoffs in zip(rows, *known, strict=True):
            core = self._transitions.estimate(row)
            yield places[row], EstimatedMDP(core, evidence, payoffs, self._barriers)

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
