"""What the learners that fit linear action values have in common."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import (
    MAX_HORIZON,
    Floats,
    InputError,
    Ints,
    TaskId,
    TaskIndex,
    Tasks,
    check_size,
    whole,
)
from kinlearn.kernels.jit import kernel
from kinlearn.rl.episodes import Episodes, check_episodes, check_plan, indices
from kinlearn.rl.lsvi.experience import Batch, Experience
from kinlearn.rl.lsvi.feature_map import FeatureMap, Features, LinearPolicy
from kinlearn.rl.policy import TablePolicy
from kinlearn.storage.saveable import Saveable, Tree


class ValueLearner(Saveable):
    """The `plan` and `learn` loop around an `Experience`, from which a subclass plans."""

    def __init__(self, features: Features, horizon: int, seed: int | None) -> None:
        self.horizon = whole("horizon", horizon, high=MAX_HORIZON)
        self._features = FeatureMap(features)
        self._rng = np.random.default_rng(None if seed is None else whole("seed", seed, 0))
        self._index = TaskIndex()
        self._episodes = 0
        self._reward_range = np.zeros(2)
        self._can_end = False
        if self._features.table is not None:
            self._adopt(self._features.table.shape[1:], ())

    @property
    def tasks(self) -> list[TaskId]:
        """The tasks that have been learned from, in order of arrival."""
        return list(self._index.ids)

    def plan(self, tasks: Tasks, start_states: ArrayLike) -> TablePolicy | LinearPolicy:
        """The policy for one episode of each task. An unseen task starts from what is shared."""
        n_states = self._features.n_states
        ids, starts = check_plan(tasks, start_states, n_states)
        if not ids:
            return TablePolicy(ids, np.zeros((0, self.horizon, n_states or 0), np.int64))
        if n_states is None:
            self._adopt(self._features(starts).shape[1:], starts.shape[1:])
        each = n_states or self._data.inputs.shape[3] ** 2
        check_size("a plan for this many tasks", 2 * len(ids) * self.horizon * each)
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
            tasks: n ids; repeats are allowed.
            states: (n, H + 1), and then a state's own axes if it is continuous.
            actions: (n, H).
            rewards: (n, H).
            lengths: The steps that each episode took, if not all H.
            terminated: Whether each ended for good, and was not merely cut off.
        """
        features = self._features
        episodes = check_episodes(
            tasks,
            states,
            actions,
            rewards,
            lengths=lengths,
            terminated=terminated,
            horizon=self.horizon,
            n_states=features.n_states,
            n_actions=features.shape[0] if features.shape else 2**31,
        )
        if lengths is not None and not episodes.lengths.all():
            played = np.flatnonzero(episodes.lengths)
            ids = [episodes.ids[i] for i in played]
            episodes = Episodes._make([ids, *(array[played] for array in episodes[1:])])
        if not (episodes.ids and episodes.lengths[0]):
            return
        spans, low, high, ended = _survey(episodes.rewards, episodes.lengths, episodes.terminated)
        path = episodes.states if features.n_states else self._evaluate(episodes, spans[:, 1])
        found = self._index.find_known(episodes.ids)
        if found is None or not features.n_states:
            self._data.check_room(1 + self._index.count_with(episodes.ids), len(episodes.ids))
            found = self._index.add(episodes.ids)

        batch = self._data.add(self._rows(found), path, episodes.actions, episodes.rewards, spans)
        if self._episodes:
            low, high = min(low, self._reward_range[0]), max(high, self._reward_range[1])
        self._reward_range[:] = low, high
        self._can_end |= ended
        self._episodes += len(found)
        self._learned(batch)

    def _evaluate(self, episodes: Episodes, onward: Ints) -> Floats:
        """x for each action along the episodes, from one call of the function.

        A state past the horizon or the end is worth nothing, and is not passed to it.
        """
        needed = np.arange(self.horizon) <= onward[:, None]
        states = episodes.states[:, :-1][needed]
        inputs = self._features(states)
        indices("actions", episodes.actions, inputs.shape[1])
        self._adopt(inputs.shape[1:], states.shape[1:])
        path = np.zeros((*needed.shape, *inputs.shape[1:]))
        path[needed] = inputs
        return path

    def _adopt(self, shape: tuple[int, ...], state_shape: tuple[int, ...]) -> None:
        """Fix the sizes (A, D), when they are first known."""
        if self._features.shape is None:
            n_actions, size = shape
            sites = (self._features.n_states or 0) * (size + n_actions)
            check_size("these steps and features", 2 * self.horizon * (5 * size**2 + sites))
            self._data = Experience(self.horizon, n_actions, size, self._features.table)
            self._prepare(size - 1)
            self._features.shape, self._features.state_shape = (n_actions, size - 1), state_shape

    def _rows(self, found: Ints) -> Ints:
        """The rows of `_data` for places in `_index`, where -1 is an unseen task."""
        return found + 1

    def _reward_span(self) -> float:
        """How far apart the rewards seen are; while all are alike, a guess."""
        low, high = self._reward_range.tolist()
        return float(high - low or abs(high) or 1.0)

    def _noise_guess(self) -> tuple[float, float]:
        """A variance, and the rows it counts for. With it, equal targets cannot end exploration."""
        return (self._reward_span() / 2) ** 2, 2.0

    def _noise_variance(self, residual_squares: ArrayLike, rows: ArrayLike) -> Floats:
        variance, weight = self._noise_guess()
        return np.asarray(
            (np.maximum(residual_squares, 0) + weight * variance) / np.add(rows, weight)
        )

    def _prepare(self, dimension: int) -> None:
        """Set up whatever depends on the number of features."""

    @abstractmethod
    def _plan(self, ids: list[TaskId], starts: Any) -> TablePolicy | LinearPolicy:
        """`plan`, for one or more checked tasks."""

    def _learned(self, batch: Batch) -> None:
        """Take note of the episodes just added to `_data`."""

    @abstractmethod
    def _settings(self) -> Tree:
        """The constructor's arguments, but for features, horizon and seed."""

    def _fitted(self) -> Tree:
        """Whatever the subclass keeps between calls."""
        return {}

    def _restore(self, fitted: Tree) -> None:
        """The reverse of `_fitted`."""

    @classmethod
    def _from_settings(cls, features: Features, horizon: int, settings: Tree) -> Self:
        return cls(features, horizon, **settings)

    def _snapshot(self) -> Tree:
        features = self._features
        return {
            "features": None if features.table is None else features.table[:, :, 1:],
            "shape": features.shape,
            "state_shape": features.state_shape,
            "horizon": self.horizon,
            "settings": self._settings(),
            "random": self._rng.bit_generator.state,
            "tasks": self._index.ids,
            "episodes": self._episodes,
            "reward_range": self._reward_range,
            "can_end": self._can_end,
            "data": self._data.snapshot() if features.shape else None,
            "fitted": self._fitted() if features.shape else None,
        }

    @classmethod
    def _from_snapshot(cls, snapshot: Tree, features: Any = None) -> Self:
        if snapshot["features"] is not None:
            features = snapshot["features"]
        elif not callable(features):
            raise InputError("it had a feature function, so pass that again as features")
        learner = cls._from_settings(features, snapshot["horizon"], snapshot["settings"])
        if snapshot["shape"] is not None:
            n_actions, dimension = snapshot["shape"]
            learner._adopt((n_actions, dimension + 1), tuple(snapshot["state_shape"]))
            rows = learner._rows(learner._index.add(snapshot["tasks"]))
            learner._data.restore(snapshot["data"], 1 + int(rows.max(initial=0)))
            learner._episodes, learner._can_end = snapshot["episodes"], snapshot["can_end"]
            learner._reward_range[:] = snapshot["reward_range"]
            learner._restore(snapshot["fitted"])
        learner._rng.bit_generator.state = snapshot["random"]
        return learner


@kernel
def _survey(rewards: Floats, lengths: Ints, terminated: Any) -> tuple[Ints, float, float, bool]:
    """The `spans` of a `Batch`, the range of the rewards, and whether any ended early."""
    horizon, spans = rewards.shape[1], np.empty((len(lengths), 2), np.int64)
    low, high, ended = rewards[0, 0], rewards[0, 0], False
    for i, length in enumerate(lengths):
        spans[i, 0] = length
        spans[i, 1] = length - 1 if terminated[i] or length == horizon else length
        ended |= terminated[i] and length < horizon
        for step in range(length):
            low, high = min(low, rewards[i, step]), max(high, rewards[i, step])
    return spans, low, high, ended
