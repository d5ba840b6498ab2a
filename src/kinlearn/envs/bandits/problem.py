"""What every bandit problem provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import Bools, Floats, InputError, Ints, finite

MAX_ROUNDS = 100_000_000


class Offer(NamedTuple):
    """One round's question: the arguments of a learner's `choose`.

    Attributes:
        tasks: (n,).
        features: (n, K, d) or (K, d). None offers the whole unit ball.
        available: (n, K), or None if every candidate may be played.
    """

    tasks: Ints
    features: Floats | None
    available: Bools | None = None


class Outcome(NamedTuple):
    """One round's answer. The learner gets the rewards and never the regret.

    Attributes:
        rewards: (n,).
        regret: (n,), the best expected reward on offer less that of the action.
    """

    rewards: Floats
    regret: Floats


class BanditProblem(ABC):
    """Tasks played together for `rounds` rounds, each an `offer` and then a `pull`.

    If its actions have names, a problem also has a method `names_on_offer()`, which gives those of
    the last offer's candidates as (K,) or (n, K). `Decider` can then play it, and is first given
    the problem's `task_attributes` and `action_attributes`, if it has such tables.
    """

    n_tasks: int
    dimension: int
    rounds: int
    delay: int = 0  # rounds that pass before a reward reaches the learner

    @abstractmethod
    def offer(self) -> Offer:
        """Start the next round."""

    @abstractmethod
    def pull(self, actions: ArrayLike) -> Outcome:
        """Play `actions`: an index into each task's candidates, or (n, d) points of the ball."""


def picked(actions: ArrayLike, means: Floats) -> tuple[Ints, Floats, Floats]:
    """The checked actions, their means and their regret. A mean of -inf is not on offer."""
    count, candidates = means.shape
    index = np.asarray(actions)
    if index.shape != (count,) or index.dtype.kind not in "iu":
        raise InputError(f"actions must be {count} whole numbers, one for each task")
    if index.min() < 0 or index.max() >= candidates:
        raise InputError(f"actions must be from 0 to {candidates - 1}")
    chosen = means[np.arange(count), index]
    if np.isinf(chosen).any():
        raise InputError("actions holds a candidate that is not available")
    return index.astype(np.int64), chosen, means.max(axis=1) - chosen


def ball_play(actions: ArrayLike, theta: Floats) -> tuple[Floats, Floats]:
    """The means and the regret of points of the unit ball, whose best mean is |theta|."""
    points = finite("actions", actions)
    if points.shape != theta.shape or np.linalg.norm(points, axis=1).max() > 1 + 1e-6:
        raise InputError(f"actions must be {theta.shape}, with rows of length at most 1")
    means = np.einsum("nd,nd->n", points, theta)
    return means, np.maximum(np.linalg.norm(theta, axis=1) - means, 0.0)


def unit(vectors: Floats) -> Floats:
    """`vectors` scaled to length 1 along their last axis."""
    lengths: Floats = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
    return vectors / lengths[..., None]


def random_basis(rng: np.random.Generator, dimension: int, rank: int) -> Floats:
    """Orthonormal columns that span a uniformly random subspace, (d, k)."""
    return np.asarray(np.linalg.qr(rng.standard_normal((dimension, rank))).Q)
