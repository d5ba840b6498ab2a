"""The agents that fit linear action values: features, an `Experience`, and a planner."""

from abc import abstractmethod
from typing import Any, Self, TypeAlias

import numpy as np

from kinlearn import sharing
from kinlearn.inputs import InputError, Ints, TaskId, check_size, number
from kinlearn.rl.agent import Agent
from kinlearn.rl.availability import Mask
from kinlearn.rl.episodes import Episodes, Space, indices
from kinlearn.rl.lsvi.deployment import Deployment
from kinlearn.rl.lsvi.experience import Batch, Choices, Experience
from kinlearn.rl.lsvi.feature_map import Chooser, FeatureMap, Features, LinearPolicy
from kinlearn.rl.lsvi.uneven_noise import EpisodeSample
from kinlearn.rl.policy import TablePolicy
from kinlearn.rl.value import CAUTION, Worth
from kinlearn.sharing.base import Sharing
from kinlearn.storage.rules import decode_rule, encode_rule
from kinlearn.storage.saveable import Tree

ValuePolicy: TypeAlias = TablePolicy | LinearPolicy


class ValueAgent(Agent[ValuePolicy]):
    """With a feature function, nothing is built until its first call has shown the sizes."""

    _arguments: tuple[str, ...]  # the attributes that the constructor takes, besides this class's

    def __init__(
        self, features: Features, horizon: int, width: float, available: Mask, seed: int | None
    ) -> None:
        self.width, self._features = number("width", width), FeatureMap(features)
        table = self._features.table
        super().__init__(
            Space(horizon, *(() if table is None else table.shape[:2])), available, seed
        )
        self._choices = Chooser(self._features, self._available)
        self._sample = EpisodeSample(self.horizon)  # it stays empty unless a subclass fills it
        self._deployed: Deployment | None = None
        if table is not None:
            self._adopt(table.shape[1:], ())

    def _prepare(self, dimension: int) -> None:
        """Set up whatever depends on the number of features."""

    @abstractmethod
    def _solve(self, ids: list[TaskId], starts: Any) -> ValuePolicy:
        """`plan`, for one or more tasks, once the sizes are known."""

    @abstractmethod
    def _rule(self) -> Sharing:
        """What the policy to deploy takes the tasks to share."""

    def _follow(self, batch: Batch) -> None:
        """Take note of the episodes just added to `_data`."""

    def _fitted(self) -> Tree:
        """Whatever the subclass keeps between calls."""
        return {}

    def _restore_fitted(self, fitted: Tree) -> None:
        """The reverse of `_fitted`."""

    def _plan(self, ids: list[TaskId], starts: Any) -> ValuePolicy:
        if not ids:
            return TablePolicy(ids, np.zeros((0, self.horizon, self.n_states or 0), np.int64))
        if self._features.table is None:
            self._adopt(self._choices(starts).inputs.shape[1:], starts.shape[1:])
            check_size("a plan for this many tasks", 2 * len(ids) * self._data.sums.gram[0].size)
        return self._solve(ids, starts)

    def _policy(self, ids: list[TaskId]) -> ValuePolicy:
        found, rows = self._deployment(), self._rows(self._index.find(ids))
        if self.n_states:
            by_row = found.sweep.actions.reshape(self.horizon, -1, self.n_states).swapaxes(0, 1)
            return TablePolicy(ids, np.ascontiguousarray(by_row[rows]))
        check_size("a plan for this many tasks", 2 * len(ids) * found.roots[0].size)
        bounds = found.sweep.coefficients[rows], CAUTION * found.roots[rows]
        return LinearPolicy(ids, self._choices, *bounds, np.zeros((len(ids), self.horizon)), -1.0)

    def _worth(self, ids: list[TaskId], starts: Any) -> Worth:
        actions = self._policy(list(dict.fromkeys(ids))).act(0, ids, starts)
        rows = self._rows(self._index.find(ids))
        return self._deployment().worth(rows, self._choices(starts), actions)

    def _deployment(self) -> Deployment:
        if self._features.shape is None:
            raise InputError("this agent has seen no states yet; call learn or plan first")
        if self._deployed is None:
            self._deployed = Deployment(self._data, self._rule(), self._sample, self._can_end)
        return self._deployed

    def _learn(self, episodes: Episodes) -> None:
        lengths, table = episodes.lengths, self._features.table
        onward = lengths - (episodes.terminated | (lengths == self.horizon))
        path = self._evaluate(episodes, onward) if table is None else episodes.states
        if table is None or self._index.find_known(episodes.ids) is None:
            self._data.check_room(1 + self._index.count_with(episodes.ids), len(lengths))
        rows, spans = self._rows(self._admit(episodes)), np.array([lengths, onward]).T.copy()
        self._deployed = None
        self._follow(self._data.add(rows, path, episodes.actions, episodes.rewards, spans))

    def _evaluate(self, episodes: Episodes, onward: Ints) -> Choices:
        """The choices along the episodes, from one call of the function.

        A state past the horizon or the end is worth nothing, and is not passed to it.
        """
        needed = np.arange(self.horizon) <= onward[:, None]
        states = episodes.states[:, :-1][needed]
        inputs, barriers = self._choices(states)
        indices("actions", episodes.actions, inputs.shape[1])
        self._adopt(inputs.shape[1:], states.shape[1:])
        path = Choices._make(np.zeros((*needed.shape, *a.shape[1:])) for a in (inputs, barriers))
        path.inputs[needed], path.barriers[needed] = inputs, barriers
        return path

    def _adopt(self, shape: tuple[int, ...], state_shape: tuple[int, ...]) -> None:
        """Fix the sizes (A, D), when they are first known."""
        if self._features.shape is None:
            n_actions, size = shape
            sites = (self.n_states or 0) * (size + n_actions)
            check_size("these steps and features", 2 * self.horizon * (5 * size**2 + sites))
            table = self._choices(np.arange(self.n_states)) if self.n_states else None
            self._data = Experience(self.horizon, n_actions, size, table)
            self._prepare(size - 1)
            self._features.shape, self._features.state_shape = (n_actions, size - 1), state_shape

    def _rows(self, places: Ints) -> Ints:
        """The rows of `_data` for places in `tasks`, where -1 is an unseen task."""
        return places + 1

    def _settings(self) -> Tree:
        table = self._features.table
        settings = {name: getattr(self, name) for name in ("horizon", "width", *self._arguments)}
        if "sharing" in settings:
            settings["sharing"] = encode_rule(settings["sharing"])
        return settings | {"features": None if table is None else table[:, :, 1:]}

    @classmethod
    def _from_settings(cls, settings: Tree) -> Self:
        if "sharing" in settings:
            settings = settings | {"sharing": decode_rule(settings["sharing"], sharing)}
        return cls(**settings)

    def _functions(self) -> list[str]:
        return ["features"] * (self._features.table is None) + super()._functions()

    def _learned(self) -> Tree:
        sizes = {"shape": self._features.shape, "state_shape": self._features.state_shape}
        if self._features.shape is None:
            return sizes
        return sizes | {"data": self._data.snapshot(), "fitted": self._fitted()}

    def _restore(self, learned: Tree) -> None:
        if learned["shape"] is not None:
            n_actions, dimension = learned["shape"]
            self._adopt((n_actions, dimension + 1), tuple(learned["state_shape"]))
            rows = self._rows(np.arange(len(self._index)))
            self._data.restore(learned["data"], 1 + int(rows.max(initial=0)))
            self._restore_fitted(learned["fitted"])
