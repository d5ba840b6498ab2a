"""What the learners that plan in an estimated finite MDP have in common."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import (
    MAX_HORIZON,
    Bools,
    Floats,
    InputError,
    Ints,
    TaskId,
    TaskIndex,
    Tasks,
    check_size,
    finite,
    task_ids,
    whole,
)
from kinlearn.kernels.jit import kernel
from kinlearn.rl.episodes import check_episodes, check_plan
from kinlearn.rl.matrix.designs import Design, OneHotDesign
from kinlearn.rl.matrix.rewards import RewardModel
from kinlearn.rl.policy import TablePolicy
from kinlearn.storage.saveable import Saveable, Tree


class ModelBasedLearner(Saveable):
    """The `plan` and `learn` loop, with rewards that are known or learned.

    A subclass models the transitions. It sees a task as a row, or -1 if it has no data, a
    state-action pair as the number s * A + a, and the end of an episode as state S.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        rewards: ArrayLike | None,
        horizon: int,
        seed: int | None,
        *,
        reward_range: tuple[float, float] | None,
        reward_design: Design | None = None,
        reward_estimator: str | None = None,
    ) -> None:
        self.n_states, self.n_actions = self._shape = shape
        self.horizon = whole("horizon", horizon, high=MAX_HORIZON)
        pairs = self.n_states * self.n_actions
        check_size("a plan for this horizon", self.horizon * pairs)
        self._reward_range = _checked_range(reward_range)
        self._rewards: Floats | RewardModel
        if rewards is None:
            design = reward_design or OneHotDesign(np.arange(pairs), pairs)
            self._rewards = RewardModel(design, reward_estimator, self._reward_range)
        else:
            self._rewards = finite("rewards", rewards).copy()
            if self._rewards.shape != shape:
                raise InputError(f"rewards must be None or {shape}, not {self._rewards.shape}")
        self._rng = np.random.default_rng(None if seed is None else whole("seed", seed, 0))
        self._index = TaskIndex()
        self._can_end = False

    @property
    def tasks(self) -> list[TaskId]:
        """The tasks that have been learned from, in order of arrival."""
        return list(self._index.ids)

    def plan(self, tasks: Tasks, start_states: ArrayLike) -> TablePolicy:
        """The policy for one episode of each task. An unseen task is welcome."""
        ids, _ = check_plan(tasks, start_states, self.n_states)
        check_size("a plan for this many tasks", len(ids) * self.horizon * self.n_states)
        actions = np.empty((len(ids), self.horizon, self.n_states), np.int64)
        for place, row in enumerate(self._index.find(ids).tolist()):
            actions[place] = self._plan(row, self._rng.random(actions.shape[1:]))
        return TablePolicy(ids, actions)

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
            states: (n, H + 1).
            actions: (n, H).
            rewards: (n, H). Unused if the learner was given the rewards.
            lengths: The steps that each episode took, if not all H.
            terminated: Whether each ended for good, and was not merely cut off. Passing it at
                all tells the learner that episodes can end, which it then explores for.
        """
        episodes = check_episodes(
            tasks,
            states,
            actions,
            rewards,
            lengths=lengths,
            terminated=terminated,
            horizon=self.horizon,
            n_states=self.n_states,
            n_actions=self.n_actions,
        )
        most_tasks = len(self._index) + len(episodes.ids)
        check_size("this many tasks", most_tasks * self._floats_per_task())
        self._can_end |= terminated is not None
        ids, visited, chosen, paid, steps, ended = episodes
        for place, task in enumerate(ids):
            pairs, following = _moves(visited, chosen, steps, ended, place, *self._shape)
            if not len(pairs):
                continue
            row = self._index.add([task]).item()
            self._add(row, pairs, following)
            if isinstance(self._rewards, RewardModel):
                span = self.horizon if ended[place] else len(pairs)
                self._rewards.add(row, pairs, paid[place, : len(pairs)], span)

    @abstractmethod
    def _plan(self, row: int, draws: Floats) -> Ints:
        """One task's actions (H, S), with ties settled by the uniform `draws` (H, S)."""

    @abstractmethod
    def _add(self, row: int, pairs: Ints, following: Ints) -> None:
        """Learn the transitions of one episode."""

    @abstractmethod
    def _floats_per_task(self) -> int:
        """The size of one task's statistics."""

    @abstractmethod
    def _settings(self) -> Tree:
        """The constructor's arguments, but for those that this class takes."""

    @abstractmethod
    def _transitions(self) -> Tree:
        """What has been learned of the transitions."""

    @abstractmethod
    def _restore_transitions(self, snapshot: Tree) -> None:
        """The reverse of `_transitions`."""

    def _row(self, task: TaskId) -> int:
        ids, single = task_ids(task)
        if not single:
            raise InputError("task must be one id, a string or an integer")
        return int(self._index.find(ids)[0])

    def _optimistic_rewards(self, row: int) -> Floats:
        if isinstance(self._rewards, RewardModel):
            return self._rewards.optimistic(row).reshape(self._shape)
        return self._rewards

    def _snapshot(self) -> Tree:
        rewards = self._rewards
        return {
            "settings": {
                "rewards": None if isinstance(rewards, RewardModel) else rewards,
                "horizon": self.horizon,
                "reward_range": self._reward_range,
                **self._settings(),
            },
            "tasks": self._index.ids,
            "random": self._rng.bit_generator.state,
            "can_end": self._can_end,
            "transitions": self._transitions(),
            "rewards": rewards.snapshot() if isinstance(rewards, RewardModel) else None,
        }

    @classmethod
    def _from_settings(cls, settings: Tree) -> Self:
        return cls(**settings)

    @classmethod
    def _from_snapshot(cls, snapshot: Tree, features: Any = None) -> Self:
        learner = cls._from_settings(snapshot["settings"])
        learner._index = TaskIndex(snapshot["tasks"])
        learner._rng.bit_generator.state = snapshot["random"]
        learner._can_end = snapshot["can_end"]
        learner._restore_transitions(snapshot["transitions"])
        if isinstance(learner._rewards, RewardModel):
            learner._rewards.restore(snapshot["rewards"])
        return learner


@kernel
def _moves(
    states: Ints,
    actions: Ints,
    lengths: Ints,
    ended: Bools,
    row: int,
    n_states: int,
    n_actions: int,
) -> tuple[Ints, Ints]:
    """The pairs of one episode, and the state that each led to."""
    length = lengths[row]
    following = states[row, 1 : length + 1].copy()
    if ended[row] and length:
        following[-1] = n_states
    return states[row, :length] * n_actions + actions[row, :length], following


def _checked_range(reward_range: object) -> tuple[float, float] | None:
    if reward_range is None:
        return None
    bounds = finite("reward_range", reward_range)
    if bounds.shape != (2,) or bounds[0] >= bounds[1]:
        raise InputError(f"reward_range must be (low, high) with low < high, not {reward_range!r}")
    return float(bounds[0]), float(bounds[1])
