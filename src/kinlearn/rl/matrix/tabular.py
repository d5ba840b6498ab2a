"""Baselines that count each task's transitions alone."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import Bools, Floats, Ints, check_size, number, positive, whole
from kinlearn.kernels.jit import kernel
from kinlearn.rl.availability import Mask
from kinlearn.rl.matrix.agent import ModelAgent
from kinlearn.rl.matrix.backups import Core
from kinlearn.rl.matrix.deployment import Evidence, untried
from kinlearn.rl.matrix.designs import tabular_design
from kinlearn.rl.matrix.rewards import reward_model
from kinlearn.rl.policy import choose_best
from kinlearn.storage.saveable import Tree


class Counts:
    """Each task's transitions, (S * A, S + 1); the last column counts endings."""

    def __init__(self, n_states: int, n_actions: int) -> None:
        self.sizes = whole("n_states", n_states), whole("n_actions", n_actions)
        self._shape = math.prod(self.sizes), self.sizes[0] + 1
        self.floats_per_task = math.prod(self._shape)
        check_size("a table of transitions", self.floats_per_task)
        self._tables: list[Floats] = []

    def table(self, row: int, can_end: bool) -> Floats:
        counts = self._tables[row] if row >= 0 else np.zeros(self._shape)
        return counts if can_end else counts[:, :-1].copy()

    def add(self, row: int, pairs: Ints, following: Ints) -> None:
        if row == len(self._tables):
            self._tables.append(np.zeros(self._shape))
        np.add.at(self._tables[row], (pairs, following), 1.0)

    def estimate(self, row: int) -> Core:
        """As by ridge regression on one-hot features, with a ridge of 1."""
        counts, design = self.table(row, can_end=True), tabular_design(self._shape[0])
        widths = 1 / np.sqrt(counts.sum(axis=1) + 1)
        weights, columns = counts * widths[:, None] ** 2, np.indices(self._shape)[1]
        return Core(weights, columns, design.matrix, design.index, np.empty((0, 0)), widths, widths)

    def evidence(self, rows: list[int], available: Bools) -> Iterator[Evidence]:
        for row in rows:
            tries, weights = self.table(row, can_end=True).sum(axis=1), self.estimate(row).weights
            yield Evidence(
                tabular_design(len(tries)), weights, 1 / (tries + 1), tries, untried(tries)
            )

    def snapshot(self) -> Tree:
        return {"counts": np.array(self._tables)}

    def restore(self, snapshot: Tree) -> None:
        self._tables = list(snapshot["counts"].reshape(-1, *self._shape))


class UCBVI(ModelAgent):
    """Value iteration on observed frequencies, with a bonus of Bernstein's form.

    After n visits the bonus is width (sd(V) / sqrt(n) + span(V) / n), where V is the next value.
    An untried action is worth the best V.

    Args:
        n_states: S.
        n_actions: A.
        rewards: (S, A), or None to learn each task's own, with optimism.
        horizon: Steps in an episode.
        seed: Settles ties between actions.
        width: Replaces the proof's constants, and is meant to be tuned.
        reward_range: Bounds on unknown rewards.
        available: Which actions may be taken: (S, A) booleans, or a function from n states to
            (n, A). All, if left out.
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
        available: Mask = None,
    ) -> None:
        self._counts = Counts(n_states, n_actions)
        paid = reward_model(rewards, self._counts.sizes, reward_range)
        super().__init__(horizon, self._counts, paid, available, seed)
        self._width = number("width", width)

    def _backup(self, row: int, draws: Floats) -> tuple[Floats, Ints]:
        counts, rewards = self._counts.table(row, self._can_end), self._optimistic_rewards(row)
        visits = counts.sum(axis=1)
        frequencies = counts / np.maximum(visits, 1)[:, None]
        return _value_iteration(frequencies, rewards, visits, self._width, draws)

    def _settings(self) -> Tree:
        return super()._settings() | {
            "n_states": self.n_states,
            "n_actions": self.n_actions,
            "width": self._width,
        }


class PosteriorSampling(ModelAgent):
    """Play the optimal policy of one MDP drawn from a Dirichlet posterior.

    Args:
        n_states: S.
        n_actions: A.
        rewards: (S, A), or None to learn each task's own, with optimism.
        horizon: Steps in an episode.
        seed: Fixes the draws.
        prior: The prior's weight on each pair, in visits, spread evenly over the next states.
        reward_range: Bounds on unknown rewards.
        available: Which actions may be taken: (S, A) booleans, or a function from n states to
            (n, A). All, if left out.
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
        available: Mask = None,
    ) -> None:
        self._counts = Counts(n_states, n_actions)
        paid = reward_model(rewards, self._counts.sizes, reward_range)
        super().__init__(horizon, self._counts, paid, available, seed)
        self._prior = positive("prior", prior)

    def _backup(self, row: int, draws: Floats) -> tuple[Floats, Ints]:
        counts, rewards = self._counts.table(row, self._can_end), self._optimistic_rewards(row)
        # Gamma(a) is Gamma(a + 1) U^(1 / a), whose logarithm survives the smallest a.
        shapes = counts + self._prior / counts.shape[1]
        logs = np.log(self._rng.standard_gamma(shapes + 1))
        logs -= self._rng.standard_exponential(shapes.shape) / shapes
        chances = np.exp(logs - logs.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        return _value_iteration(chances, rewards, np.ones(len(chances)), 0.0, draws)

    def _settings(self) -> Tree:
        return super()._settings() | {
            "n_states": self.n_states,
            "n_actions": self.n_actions,
            "prior": self._prior,
        }


@kernel
def _value_iteration(
    transitions: Floats, rewards: Floats, visits: Floats, width: float, draws: Floats
) -> tuple[Floats, Ints]:
    """The backup with the bonus that `UCBVI` describes."""
    horizon, (n_states, n_actions) = len(draws), rewards.shape
    q, actions = np.empty((horizon, n_states, n_actions)), np.empty((horizon, n_states), np.int64)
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
        choose_best(q[step], q[step], draws[step], actions[step], values)
    return q, actions
