"""Baselines for finite MDPs: tabular learners that take each task alone, and a fixed policy."""

import math
from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import (
    Floats,
    InputError,
    Ints,
    Tasks,
    check_size,
    finite,
    number,
    positive,
    whole,
)
from kinlearn.kernels.jit import kernel
from kinlearn.rl.episodes import check_plan
from kinlearn.rl.matrix.backups import greedy
from kinlearn.rl.matrix.model_based import ModelBasedLearner
from kinlearn.rl.policy import TablePolicy
from kinlearn.storage.saveable import Saveable, Tree


class _TabularLearner(ModelBasedLearner):
    """Counts of each task's transitions, (S * A, S + 1); the last column counts endings."""

    def __init__(
        self,
        n_states: int,
        n_actions: int,
        rewards: ArrayLike | None,
        horizon: int,
        seed: int | None,
        reward_range: tuple[float, float] | None,
    ) -> None:
        shape = whole("n_states", n_states), whole("n_actions", n_actions)
        self._table_shape = shape[0] * shape[1], shape[0] + 1
        check_size("a table of transitions", self._floats_per_task())
        super().__init__(shape, rewards, horizon, seed, reward_range=reward_range)
        self._counts: list[Floats] = []

    @abstractmethod
    def _q_values(self, counts: Floats, rewards: Floats) -> Floats:
        """(H, S, A), from counts that have a column for endings only if episodes can end."""

    def _plan(self, row: int, draws: Floats) -> Ints:
        counts = self._counts[row] if row >= 0 else np.zeros(self._table_shape)
        counts = counts if self._can_end else counts[:, :-1].copy()
        q = self._q_values(counts, self._optimistic_rewards(row))
        return greedy(q.reshape(-1, self.n_actions), draws.ravel()).reshape(draws.shape)

    def _add(self, row: int, pairs: Ints, following: Ints) -> None:
        if row == len(self._counts):
            self._counts.append(np.zeros(self._table_shape))
        np.add.at(self._counts[row], (pairs, following), 1.0)

    def _floats_per_task(self) -> int:
        return math.prod(self._table_shape)

    def _settings(self) -> Tree:
        return {"n_states": self.n_states, "n_actions": self.n_actions}

    def _transitions(self) -> Tree:
        return {"counts": np.array(self._counts)}

    def _restore_transitions(self, snapshot: Tree) -> None:
        self._counts = list(snapshot["counts"].reshape(-1, *self._table_shape))


class UCBVI(_TabularLearner):
    """Value iteration on observed frequencies, with a bonus of Bernstein's form.

    After n visits the bonus is width (sd(V) / sqrt(n) + span(V) / n), where V is the next value.
    An untried action is worth the best V. `width` replaces the proof's constants and is meant to
    be tuned. `rewards` is (S, A), or None to learn them.
    """

    def __init__(
        self,
        n_states: int,
        n_actions: int,
        rewards: ArrayLike | None,
        horizon: int,
        seed: int | None = 0,
        *,
        width: float = 0.25,
        reward_range: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(n_states, n_actions, rewards, horizon, seed, reward_range)
        self._width = number("width", width)

    def _q_values(self, counts: Floats, rewards: Floats) -> Floats:
        visits = counts.sum(axis=1)
        frequencies = counts / np.maximum(visits, 1)[:, None]
        return _value_iteration(frequencies, rewards, self.horizon, visits, self._width)

    def _settings(self) -> Tree:
        return super()._settings() | {"width": self._width}


class PosteriorSampling(_TabularLearner):
    """Play the optimal policy of one MDP drawn from a Dirichlet posterior.

    `prior` is the prior's weight on each state-action pair, in visits, spread evenly over the
    next states. `rewards` is (S, A), or None to use optimistic estimates.
    """

    def __init__(
        self,
        n_states: int,
        n_actions: int,
        rewards: ArrayLike | None,
        horizon: int,
        seed: int | None = 0,
        *,
        prior: float = 1.0,
        reward_range: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(n_states, n_actions, rewards, horizon, seed, reward_range)
        self._prior = positive("prior", prior)

    def _q_values(self, counts: Floats, rewards: Floats) -> Floats:
        # Gamma(a) is Gamma(a + 1) U^(1 / a), whose logarithm survives the smallest a.
        shapes = counts + self._prior / counts.shape[1]
        logs = np.log(self._rng.standard_gamma(shapes + 1))
        logs -= self._rng.standard_exponential(shapes.shape) / shapes
        draws = np.exp(logs - logs.max(axis=1, keepdims=True))
        draws /= draws.sum(axis=1, keepdims=True)
        return _value_iteration(draws, rewards, self.horizon, np.ones(len(draws)), 0.0)

    def _settings(self) -> Tree:
        return super()._settings() | {"prior": self._prior}


class FixedPolicy(Saveable):
    """Greedy on the given action values (H, S, A) in every task, with ties broken at random.

    `FixedPolicy(family.mean_task().optimal_q(0))` is the mean task's optimal policy, and all-zero
    values give uniform play.
    """

    def __init__(self, q_values: ArrayLike, seed: int | None = 0) -> None:
        self._q = finite("q_values", q_values).copy()
        if self._q.ndim != 3 or not self._q.size:
            raise InputError(f"q_values must be (horizon, states, actions), not {self._q.shape}")
        self.horizon, self.n_states, self.n_actions = self._q.shape
        self._rng = np.random.default_rng(None if seed is None else whole("seed", seed, 0))

    def plan(self, tasks: Tasks, start_states: ArrayLike) -> TablePolicy:
        ids, _ = check_plan(tasks, start_states, self.n_states)
        rows = self._q.reshape(-1, self.n_actions)
        actions = np.array([greedy(rows, self._rng.random(len(rows))) for _ in ids], np.int64)
        return TablePolicy(ids, actions.reshape(len(ids), self.horizon, self.n_states))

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
        """Learn nothing."""

    def _snapshot(self) -> Tree:
        return {"q_values": self._q, "random": self._rng.bit_generator.state}

    @classmethod
    def _from_snapshot(cls, snapshot: Tree, features: Any = None) -> Self:
        learner = cls(snapshot["q_values"])
        learner._rng.bit_generator.state = snapshot["random"]
        return learner


@kernel
def _value_iteration(
    transitions: Floats, rewards: Floats, horizon: int, visits: Floats, width: float
) -> Floats:
    """Q (H, S, A) with the bonus that `UCBVI` describes."""
    n_states, n_actions = rewards.shape
    q = np.empty((horizon, n_states, n_actions))
    values = np.zeros(transitions.shape[1])
    for step in range(horizon - 1, -1, -1):
        high = values.max()
        shortfall = high - values
        first, second, span = transitions @ shortfall, transitions @ shortfall**2, shortfall.max()
        for pair, count in enumerate(visits):
            future = high
            if count > 0:
                spread = np.sqrt(max(second[pair] - first[pair] ** 2, 0.0) / count)
                future -= max(first[pair] - width * (spread + span / count), 0.0)
            state, action = divmod(pair, n_actions)
            q[step, state, action] = rewards[state, action] + future
        for state in range(n_states):
            values[state] = q[step, state].max()
    return q
