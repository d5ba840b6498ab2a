"""The shell of every MDP agent: its public calls, their checks, and the frame of its file."""

from __future__ import annotations

from abc import abstractmethod
from copy import deepcopy
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import (
    MAX_HORIZON,
    InputError,
    Ints,
    TaskId,
    TaskIndex,
    Tasks,
    check_size,
    random_stream,
    task_ids,
    whole,
)
from kinlearn.rl.availability import Availability, Mask
from kinlearn.rl.episodes import Episodes, Space
from kinlearn.rl.policy import Policy
from kinlearn.rl.value import Value, Worth, summarise
from kinlearn.storage.saveable import Saveable, Tree

Plan = TypeVar("Plan", bound=Policy)


class Agent(Saveable, Generic[Plan]):
    """An episode is `plan`, then the plan's `act` at every step, then `learn`.

    Attributes:
        horizon: Steps in an episode.
        n_states: The number of states, or None if they are continuous.
        metadata: A dict of your own, of JSON values and numeric arrays, that is saved with it.
    """

    def __init__(self, space: Space, available: Mask, seed: int | None) -> None:
        self.horizon = whole("horizon", space.horizon, high=MAX_HORIZON)
        self._space, self.n_states = space._replace(horizon=self.horizon), space.n_states
        self._available = Availability(available, space)
        self.metadata: dict[str, Any] = {}
        self._rng = random_stream(seed, "agent")
        self._index = TaskIndex()
        self._can_end = False

    @property
    def tasks(self) -> list[TaskId]:
        """The tasks that have been learned from, in order of arrival."""
        return list(self._index.ids)

    def plan(self, tasks: Tasks, start_states: ArrayLike) -> Plan:
        """The policy for one episode of each task, which explores.

        Args:
            tasks: n ids, or one. An unseen task starts from what is shared.
            start_states: The first state of each. One finite state may stand for all.
        """
        ids, starts = self._space.starts(tasks, start_states)
        return self._plan(self._within_limit(ids), starts)

    def policy(self, tasks: Tasks) -> Plan:
        """The policy to deploy. It has `act`, like a plan, but does not explore.

        It takes every estimate to be at the low end of what the data allows, so it leaves the
        actions that the data supports only for a gain that it is sure of. Asking changes nothing.

        Args:
            tasks: n ids, or one. An unseen task gets what is shared.
        """
        return self._policy(self._within_limit(task_ids(tasks)[0]))

    def value(self, tasks: Tasks, states: ArrayLike) -> Value:
        """The expected return of `policy` from step 0: `.value`, `.low`, `.high` and `.warning`.

        Args:
            tasks: n ids, or one.
            states: The first state of each. One finite state may stand for all, and one id may go
                with several finite states.
        """
        ids, single = task_ids(tasks)
        if single and self.n_states and (places := self._space.states("states", states)).ndim == 1:
            ids, single = ids * len(places), False
        ids, starts = self._space.starts(ids[0] if single else ids, states, "states")
        worth = self._worth(self._within_limit(ids), starts) if ids else Worth(*np.zeros((3, 0)))
        return summarise(ids, worth, single)

    def learn(
        self,
        tasks: Tasks,
        states: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        *,
        lengths: ArrayLike | None = None,
        terminated: ArrayLike | None = None,
    ) -> None:
        """Learn from n episodes, played by any policy.

        Args:
            tasks: n ids; repeats are allowed. One bare id goes with arrays without the first axis.
            states: (n, H + 1), and then a state's own axes if it is continuous.
            actions: (n, H).
            rewards: (n, H). Unused if the agent was given the rewards.
            lengths: The steps that each episode took, if not all H. With this or `terminated`,
                the arrays may be narrower than the horizon, and whatever pads them is ignored.
            terminated: Whether each ended for good, and was not merely cut off. Passing it at
                all tells the agent that episodes can end, which it then explores for.
        """
        episodes = self._space.episodes(tasks, (states, actions, rewards), lengths, terminated)
        if episodes.ids:
            self._learn(episodes)

    def __repr__(self) -> str:
        return f"{type(self).__name__} for {self.horizon:,} steps, with {len(self._index):,} tasks"

    def _within_limit(self, ids: list[TaskId]) -> list[TaskId]:
        check_size("a plan for this many tasks", 2 * len(ids) * self.horizon * (self.n_states or 0))
        return ids

    def _admit(self, episodes: Episodes) -> Ints:
        """Each episode's place in `tasks`. `_learn` calls it once it has nothing left to refuse."""
        self._can_end |= episodes.can_end
        known = self._index.find_known(episodes.ids)
        return self._index.add(episodes.ids) if known is None else known

    @abstractmethod
    def _plan(self, ids: list[TaskId], starts: Any) -> Plan:
        """`plan`, with its arguments checked."""

    @abstractmethod
    def _policy(self, ids: list[TaskId]) -> Plan:
        """`policy`, with its argument checked."""

    @abstractmethod
    def _worth(self, ids: list[TaskId], starts: Any) -> Worth:
        """What `value` reports, for one or more checked starts."""

    @abstractmethod
    def _learn(self, episodes: Episodes) -> None:
        """`learn`, for one or more checked episodes that each took a step."""

    @abstractmethod
    def _settings(self) -> Tree:
        """The arguments from which `_from_settings` builds this agent before any data."""

    @classmethod
    def _from_settings(cls, settings: Tree) -> Self:
        return cls(**settings)

    def _learned(self) -> Tree:
        """All that the episodes have taught."""
        return {}

    def _restore(self, learned: Tree) -> None:
        """The reverse of `_learned`."""

    def _functions(self) -> list[str]:
        """The arguments that were functions, which a file cannot hold."""
        return [] if self._available.function is None else ["available"]

    def _snapshot(self) -> Tree:
        mask = self._available.table
        return {
            "settings": self._settings() | ({} if mask is None else {"available": mask}),
            "functions": self._functions(),
            "metadata": deepcopy(self.metadata),
            "tasks": self._index.ids,
            "random": self._rng.bit_generator.state,
            "can_end": self._can_end,
            **self._learned(),
        }

    @classmethod
    def _from_snapshot(cls, snapshot: Tree, functions: Any = None) -> Self:
        given = {name: (functions or {}).get(name) for name in snapshot["functions"]}
        for name, function in given.items():
            if not callable(function):
                raise InputError(f"its {name} was a function, so pass that again as {name}")
        agent = cls._from_settings(snapshot["settings"] | given)
        agent.metadata = deepcopy(snapshot["metadata"])
        agent._index, agent._can_end = TaskIndex(snapshot["tasks"]), snapshot["can_end"]
        agent._restore(snapshot)
        agent._rng.bit_generator.state = snapshot["random"]
        return agent
