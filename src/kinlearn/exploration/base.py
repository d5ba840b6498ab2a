"""What every exploration rule is, and the step from scores to probabilities."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from kinlearn.inputs import MAX_FEATURES, Bools, Floats, Ints, whole
from kinlearn.kernels.jit import kernel, lean_kernel
from kinlearn.linear.beliefs.base import Belief, Requests


@dataclass(frozen=True)
class UnitBall:
    """Every vector of norm at most 1 as the candidates: pass it to `choose` as `features`.

    `dimension` is the length of the vectors.
    """

    dimension: int

    def __post_init__(self) -> None:
        whole("dimension", self.dimension, high=MAX_FEATURES)


class Exploration(ABC):
    """A rule that turns a belief into actions. Its methods are for kinlearn's own learners."""

    _exact = True  # whether `_probabilities` is free of Monte Carlo error
    _finite_only = False  # whether `_in_ball` is missing

    @abstractmethod
    def _probabilities(
        self, belief: Belief, requests: Requests, rng: np.random.Generator
    ) -> Floats:
        """The chance of playing each candidate, (n, K)."""

    def _in_ball(self, belief: Belief, rows: Ints, rng: np.random.Generator) -> Floats:
        """A unit vector to play for each row, (n, d)."""
        raise NotImplementedError


def unit(vectors: Floats, fallback: Floats) -> Floats:
    """Each row at norm 1; a row of zeros takes the direction of `fallback`'s."""
    vectors = np.where(vectors.any(axis=1, keepdims=True), vectors, fallback)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


@kernel
def share_best(scores: Floats, available: Bools) -> Floats:
    """Replace each row of `scores` by equal shares for its best available entries."""
    masked = len(available) > 0
    for i in range(len(scores)):
        best = -np.inf
        for k in range(scores.shape[1]):
            if masked and not available[i, k]:
                scores[i, k] = -np.inf
            best = max(best, scores[i, k])
        threshold = best - 1e-14 * abs(best)  # scores that differ only by rounding are tied
        ties = 0
        for k in range(scores.shape[1]):
            ties += scores[i, k] >= threshold
        for k in range(scores.shape[1]):
            scores[i, k] = 1 / ties if scores[i, k] >= threshold else 0.0
    return scores


def draw(probabilities: Floats, uniforms: Floats) -> tuple[Ints, Floats]:
    """An action for each row by inverting its distribution, and that action's probability."""
    actions, chances = np.zeros(len(uniforms), np.int64), np.zeros(len(uniforms))
    _draw(probabilities, uniforms, actions, chances)  # a kernel is slow to return an array
    return actions, chances


@lean_kernel
def _draw(probabilities: Floats, uniforms: Floats, actions: Ints, chances: Floats) -> None:
    for i in range(len(uniforms)):
        total = 0.0
        for k in range(probabilities.shape[1]):
            if probabilities[i, k] > 0:
                actions[i], chances[i] = k, probabilities[i, k]
                total += probabilities[i, k]
                if total > uniforms[i]:
                    break
