"""Rules that spread their play: Thompson sampling and inverse-gap weighting."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from kinlearn.exploration.base import Exploration, share_best, unit
from kinlearn.inputs import Floats, Ints, number, positive, whole
from kinlearn.linear.beliefs.base import Belief, Requests


@dataclass(frozen=True)
class Thompson(Exploration):
    """Play what is best under a draw from the belief, with its spread multiplied by `width`.

    Each candidate is played with the share of `draws` draws that it wins. That is Thompson
    sampling exactly, and the propensity is that share: an estimate, with a standard error of at
    most 0.5 / sqrt(draws).
    """

    width: float = 1.0
    _: KW_ONLY
    draws: int = 256

    _exact = False

    def __post_init__(self) -> None:
        number("width", self.width)
        whole("draws", self.draws, high=100_000)

    def _probabilities(
        self, belief: Belief, requests: Requests, rng: np.random.Generator
    ) -> Floats:
        size, (_, count, dimension) = len(requests.rows), requests.features.shape
        shares = np.empty((size, count))
        step = 1 + min(31, 1_000_000 // (self.draws * max(count, dimension)))
        for start in range(0, size, step):
            rows, features, available = requests.part(start, start + step)
            mean, root = belief.posterior(rows)
            noise = self.width * rng.standard_normal((self.draws, root.shape[2]))
            # The level is the same for every candidate, so it is left out.
            scores = noise @ (features @ root[:, 1:]).mT + mean[:, None, 1:] @ features.mT
            share_best(scores.reshape(-1, count), np.repeat(available, self.draws, axis=0))
            shares[start : start + step] = scores.mean(axis=1)
        return shares

    def _in_ball(self, belief: Belief, rows: Ints, rng: np.random.Generator) -> Floats:
        mean, root = belief.posterior(rows)
        noise = self.width * rng.standard_normal((len(rows), root.shape[2], 1))
        slopes = (mean + (root @ noise)[:, :, 0])[:, 1:]
        return unit(slopes, rng.standard_normal(slopes.shape))


@dataclass(frozen=True)
class InverseGap(Exploration):
    """Play a candidate with probability 1 / (K + gamma gap), and give the best what is left.

    gap is its expected reward below the best. Left as None, `gamma` is 10 K over the mean
    standard deviation of the candidates, so that play sharpens as the belief does.
    """

    gamma: float | None = None

    _finite_only = True

    def __post_init__(self) -> None:
        if self.gamma is not None:
            positive("gamma", self.gamma)

    def _probabilities(
        self, belief: Belief, requests: Requests, rng: np.random.Generator
    ) -> Floats:
        mean, variance = belief.predict(requests)
        offered = requests.available if len(requests.available) else np.ones_like(mean, bool)
        count = offered.sum(axis=1, keepdims=True)
        spread = np.sqrt(variance).mean(axis=1, keepdims=True, where=offered)
        gamma = self.gamma or 10 * count / np.maximum(spread, 1e-150)
        gaps = mean.max(axis=1, keepdims=True, where=offered, initial=-np.inf) - mean
        best = share_best(mean, requests.available)
        others = np.where(offered & (best == 0), 1 / (count + gamma * np.abs(gaps)), 0.0)
        return np.asarray(others + best * (1 - others.sum(axis=1, keepdims=True)))
