"""The explore-then-commit baseline of Yang, Hu, Lee and Du."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.bandits import arguments
from kinlearn.bandits.results import Decision
from kinlearn.exploration import UnitBall
from kinlearn.inputs import (
    Floats,
    InputError,
    TaskId,
    Tasks,
    positive,
    random_stream,
    task_ids,
    whole,
)


class ExploreThenCommit:
    """Learn the shared subspace, then each task's weights in it, then stop learning.

    After "Impact of Representation Learning in Linear Bandits". For M tasks and T rounds:

    1. For N1 = `subspace_scale` d^1.5 k sqrt(T / M) rounds, play at random. B is the top k
       eigenvectors of sum r^2 x x', whose mean on the sphere is a I + b sum theta theta'.
    2. For N2 = `weights_scale` k sqrt(T) rounds, play B's columns in turn, and fit each w_i by
       least squares.
    3. Play the best action for B w_i.

    N1 and N2 give its regret of order d^1.5 k sqrt(MT) + Mk sqrt(T), which leaves the two scales
    open: tune them. It is meant for the unit ball. Given a finite set, this version plays the
    candidate most in line with the column. It is a baseline for experiments: every `choose` names
    the same tasks, is followed by one `observe`, and it cannot be saved.

    Args:
        rank, rounds: k and T.
        subspace_scale, weights_scale: the factors of N1 and N2.
        seed: the same seed and calls give the same decisions.
    """

    # Sized by the first round.
    _moment: Floats  # (d, d)
    _basis: Floats  # (d, k)
    _gram: Floats  # (M, k, k)
    _cross: Floats  # (M, k)
    _theta: Floats  # (M, d)

    def __init__(
        self,
        rank: int,
        rounds: int,
        *,
        subspace_scale: float = 1.0,
        weights_scale: float = 1.0,
        seed: int | None = None,
    ) -> None:
        self.rank, self.rounds = whole("rank", rank), whole("rounds", rounds)
        self._subspace_scale = positive("subspace_scale", subspace_scale)
        self._weights_scale = positive("weights_scale", weights_scale)
        self._rng = random_stream(seed, "decisions")
        self._tasks: list[TaskId] = []
        self._round = 0
        self._played: Floats | None = None

    def __repr__(self) -> str:
        return f"ExploreThenCommit({self.rank}, {self.rounds}) after {self._round} rounds"

    def choose(
        self, tasks: Tasks, features: ArrayLike | UnitBall, available: ArrayLike | None = None
    ) -> Decision:
        """An action for every task, with no propensities.

        `tasks`, `features` and `available` are as in `Bandit.choose`.
        """
        if self._played is not None:
            raise InputError("ExploreThenCommit needs a round's rewards before the next choose")
        if isinstance(features, UnitBall):
            aims = self._aims(task_ids(tasks)[0], features.dimension)
            lengths = np.linalg.norm(aims, axis=1, keepdims=True)
            self._played = aims / np.where(lengths > 0, lengths, 1.0)
            return self._decision(self._played.copy())
        ids, _, offered, mask = arguments.request(tasks, features, available)
        scores = (offered @ self._aims(ids, offered.shape[2])[:, :, None])[:, :, 0]
        if self._round < self._subspace_end:
            scores = self._rng.random(scores.shape)
        elif self._round < self._weights_end:
            scores = np.abs(scores)
        actions = (np.where(mask, scores, -np.inf) if len(mask) else scores).argmax(axis=1)
        self._played = offered[np.arange(len(ids)) % len(offered), actions]
        return self._decision(actions)

    def observe(self, ids: ArrayLike, rewards: ArrayLike) -> None:
        """Learn the `rewards` for the `ids` of the latest `choose`, all at once and in order."""
        if self._played is None or not np.array_equal(ids, self._decision(None).id):
            raise InputError("ids must be those of the latest choose, in order")
        values = arguments.reward_vector(rewards, len(self._tasks))
        played, self._played = self._played, None
        if self._round < self._subspace_end:
            weighted = values[:, None] * played
            self._moment += weighted.T @ weighted
        elif self._round < self._weights_end:
            inside = played @ self._basis
            self._gram += inside[:, :, None] * inside[:, None, :]
            self._cross += values[:, None] * inside
        self._round += 1
        if self._round == self._subspace_end:
            self._basis = np.linalg.eigh(self._moment).eigenvectors[:, -self.rank :]
        elif self._round == self._weights_end:
            weights = np.linalg.pinv(self._gram, hermitian=True) @ self._cross[:, :, None]
            self._theta = weights[:, :, 0] @ self._basis.T

    def _aims(self, ids: list[TaskId], dimension: int) -> Floats:
        """The direction in which each task would like to play, (M, d)."""
        if not self._tasks:
            self._start(ids, dimension)
        if ids != self._tasks or dimension != len(self._moment):
            raise InputError("tasks and the number of features must be the same in every round")
        if self._round < self._subspace_end:
            return self._rng.standard_normal((len(ids), dimension))
        if self._round < self._weights_end:
            return np.tile(self._basis[:, self._round % self.rank], (len(ids), 1))
        return self._theta

    def _start(self, ids: list[TaskId], dimension: int) -> None:
        rank, count = whole("rank", self.rank, high=dimension), whole("tasks", len(ids))
        first = self._subspace_scale * dimension**1.5 * rank * math.sqrt(self.rounds / count)
        self._subspace_end = math.ceil(first)
        passes = math.ceil(self._weights_scale * math.sqrt(self.rounds))
        self._weights_end = self._subspace_end + rank * passes
        self._tasks = ids
        self._moment = np.zeros((dimension, dimension))
        self._gram, self._cross = np.zeros((count, rank, rank)), np.zeros((count, rank))

    def _decision(self, actions: object) -> Decision:
        count = len(self._tasks)
        ids = self._round * count + np.arange(count)
        return Decision(actions, np.full(count, np.nan), ids, exact=False)
