"""The instances behind the bandit lower bound (Theorem 3) of Hu, Chen, Jin, Li and Wang.

Each has a `lower_bound`: the least expected regret that any learner can have, averaged over the
random instance. Unlike the theorem's, it has no hidden constant.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.envs.bandits.problem import (
    MAX_ROUNDS,
    BanditProblem,
    Offer,
    Outcome,
    ball_play,
    picked,
    random_basis,
    unit,
)
from kinlearn.envs.streams import stream
from kinlearn.inputs import (
    MAX_CANDIDATES,
    MAX_FEATURES,
    MAX_TASKS,
    InputError,
    check_size,
    positive,
    whole,
)


class _Grouped(BanditProblem):
    """M tasks in k equal groups, with unit noise."""

    noise_std = 1.0
    misspecification = 0.0

    def __init__(self, tasks: int, dimension: int, rank: int, rounds: int, seed: int) -> None:
        self.n_tasks = whole("tasks", tasks, high=MAX_TASKS)
        self.dimension = whole("dimension", dimension, high=MAX_FEATURES)
        self.rank = whole("rank", rank, high=self.dimension)
        self.rounds = whole("rounds", rounds, self.dimension, MAX_ROUNDS)
        if self.n_tasks % self.rank:
            raise InputError(f"tasks must be a multiple of rank ({rank}), not {tasks}")
        check_size("the tasks' parameters", self.n_tasks * self.dimension)
        self._groups = np.arange(self.n_tasks) // (self.n_tasks // self.rank)
        self._group_pulls = self.n_tasks // self.rank * self.rounds
        self._noise = stream(seed, "noise")


class HypercubeBandits(_Grouped):
    """Lemma 5: tasks on the unit ball whose parameters are corners of a small hypercube.

    With n pulls in m dimensions and corners at +-sqrt(m / (48 n)), regret is at least
    m sqrt(n) / (16 sqrt(3)) (Lattimore and Szepesvari, Bandit Algorithms, section 24.2). If
    `grouped`, each of k groups shares a corner in all d dimensions, which gives the theorem's
    d sqrt(kMT). Otherwise each task has its own in a shared subspace, which gives Mk sqrt(T).
    The corners must lie in the unit ball, which takes n >= m^2 / 48.

    Args:
        tasks, dimension, rank, rounds: M, d, k and T.
        grouped: Which of the two forms above.
        seed: Fixes every draw.
    """

    def __init__(
        self,
        *,
        tasks: int = 30,
        dimension: int = 16,
        rank: int = 3,
        rounds: int = 100,
        grouped: bool = True,
        seed: int = 0,
    ) -> None:
        super().__init__(tasks, dimension, rank, rounds, seed)
        rng = stream(seed, "instance")
        cubes, size, pulls = (
            (rank, dimension, self._group_pulls) if grouped else (tasks, rank, rounds)
        )
        if size**2 > 48 * pulls:
            least = math.ceil(size**2 / 48 * rounds / pulls)
            raise InputError(f"rounds must be at least {least}, or the parameters' norm passes 1")
        corners = rng.choice([-1.0, 1.0], (cubes, size)) * math.sqrt(size / (48 * pulls))
        self.theta = (
            corners[self._groups] if grouped else corners @ random_basis(rng, dimension, rank).T
        )
        self.lower_bound = cubes * size * math.sqrt(pulls) / (16 * math.sqrt(3))

    def offer(self) -> Offer:
        return Offer(np.arange(self.n_tasks), None)

    def pull(self, actions: ArrayLike) -> Outcome:
        means, regret = ball_play(actions, self.theta)
        return Outcome(means + self._noise.standard_normal(self.n_tasks), regret)


class NeedleBandits(_Grouped):
    """Lemma 6: each of k groups of tasks must find its one paying arm among many.

    The arms are unit vectors whose inner products are at most c in size. The needle pays
    zeta / c and the others nothing, which is within zeta of linear, yet no pull says where the
    needle is. Even without noise, pull j of a group misses with chance at least 1 - j / K.
    The arms are random, so 1 / c is about sqrt(d / log K): the lemma's sqrt(d).

    Args:
        tasks, dimension, rank, rounds: M, d, k and T.
        candidates: K, the number of arms.
        misspecification: zeta.
        seed: Fixes every draw.
    """

    def __init__(
        self,
        *,
        tasks: int = 12,
        dimension: int = 32,
        rank: int = 3,
        rounds: int = 50,
        candidates: int = 500,
        misspecification: float = 0.1,
        seed: int = 0,
    ) -> None:
        super().__init__(tasks, dimension, rank, rounds, seed)
        self.misspecification = positive("misspecification", misspecification)
        candidates = whole("candidates", candidates, 2, MAX_CANDIDATES)
        check_size("the arms' inner products", candidates * (candidates + tasks + dimension))
        rng = stream(seed, "instance")
        self._arms = unit(rng.standard_normal((candidates, dimension)))
        overlap = float(np.abs(np.triu(self._arms @ self._arms.T, 1)).max())
        pay = self.misspecification / overlap
        if pay > 1:
            raise InputError(f"misspecification must be at most {overlap:.2g} for these arms")
        needles = rng.integers(candidates, size=rank)[self._groups]
        self.theta = pay * self._arms[needles]
        self._means = pay * (np.arange(candidates) == needles[:, None])
        pulls = np.arange(1, min(self._group_pulls, candidates) + 1)
        self.lower_bound = rank * pay * float(np.sum(1 - pulls / candidates))

    def offer(self) -> Offer:
        return Offer(np.arange(self.n_tasks), self._arms)

    def pull(self, actions: ArrayLike) -> Outcome:
        _, means, regret = picked(actions, self._means)
        return Outcome(means + self._noise.standard_normal(self.n_tasks), regret)
