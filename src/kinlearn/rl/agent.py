"""The shell of every MDP agent: its public calls, their checks, and the frame of its file."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Generic, Self, TypeVar

from numpy.typing import ArrayLike

from kinlearn.inputs import (
    MAX_HORIZON,
    Ints,
    TaskId,
    TaskIndex,
    Tasks,
    check_size,
    random_stream,
    whole,
)
from kinlearn.rl.episodes import Episodes, Space
from kinlearn.rl.policy import Policy
from kinlearn.storage.saveable import Saveable, Tree

Plan = TypeVar("Plan", bound=Policy)


class Agent(Saveable, Generic[Plan]):
    """An episode is `plan`, then the plan's `act` at every step, then `learn`.

    Attributes:
        horizon: Steps in an episode.
        n_states: The number of states, or None if they are continuous.
    """

    def __init__(self, space: Space, seed: int | None) -> None:
        self.horizon = whole("horizon", space.horizon, high=MAX_HORIZON)
        self._space, self.n_states = space._replace(horizon=self.horizon), space.n_states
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
        table = len(ids) * self.horizon * (self.n_states or 0)
        check_size("a plan for this many tasks", 2 * table)
        return self._plan(ids, starts)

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

    def _admit(self, episodes: Episodes) -> Ints:
        """Each episode's place in `tasks`. `_learn` calls it once it has nothing left to refuse."""
        self._can_end |= episodes.can_end
        known = self._index.find_known(episodes.ids)
        return self._index.add(episodes.ids) if known is None else known

    @abstractmethod
    def _plan(self, ids: list[TaskId], starts: Any) -> Plan:
        """`plan`, with its arguments checked."""

    @abstractmethod
    def _learn(self, episodes: Episodes) -> None:
        """`learn`, for one or more checked episodes that each took a step."""

    @abstractmethod
    def _settings(self) -> Tree:
        """The arguments from which `_from_settings` builds this agent before any data."""

    @classmethod
    def _from_settings(cls, settings: Tree, features: Any) -> Self:
        return cls(**settings)

    def _learned(self) -> Tree:
        """All that the episodes have taught."""
        return {}

    def _restore(self, learned: Tree) -> None:
        """The reverse of `_learned`."""

    def _snapshot(self) -> Tree:
        return {
            "settings": self._settings(),
            "tasks": self._index.ids,
            "random": self._rng.bit_generator.state,
            "can_end": self._can_end,
            **self._learned(),
        }

    @classmethod
    def _from_snapshot(cls, snapshot: Tree, features: Any = None) -> Self:
        agent = cls._from_settings(snapshot["settings"], features)
        agent._index, agent._can_end = TaskIndex(snapshot["tasks"]), snapshot["can_end"]
        agent._restore(snapshot)
        agent._rng.bit_generator.state = snapshot["random"]
        return agent
