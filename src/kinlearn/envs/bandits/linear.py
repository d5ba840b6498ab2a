"""Synthetic families of linear bandits, and the ways in which real ones depart from them."""

from __future__ import annotations

import math
from typing import Literal, get_args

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
    Floats,
    InputError,
    check_size,
    number,
    positive,
    whole,
)

Family = Literal["low-rank", "near", "bias", "unrelated"]
Arms = Literal["fresh", "fixed", "ball", "ill-conditioned"]

_STRAY = {"low-rank": 0.0, "near": 0.4, "bias": 0.3, "unrelated": 1.0}
_SPARE_CANDIDATES = 8192
_PHASES = 4
_CONDITION = 1e3


class LinearBandits(BanditProblem):
    """M tasks whose expected reward is x'theta_i, with |theta_i| = 1 and |x| <= 1.

    Before it is scaled to length 1, and with g drawn from N(0, I/d), theta_i is:

    - "low-rank": a unit vector in a shared subspace of dimension `rank`;
    - "near": that, plus 0.4 g;
    - "bias": one shared unit vector, plus 0.3 g;
    - "unrelated": g.

    Args:
        family: One of the four names above.
        tasks, dimension, rounds: M, d and the rounds that each task plays.
        rank: The dimension of the shared subspace.
        noise_std: The standard deviation of a reward about its mean.
        seed: Fixes every draw.
        arms: "fresh" unit vectors for each task and round; a "fixed" set for each task; the unit
            "ball"; or "ill-conditioned" fresh sets, which in each quarter of the rounds favour
            another quarter of the directions, with a covariance of condition number 1,000.
        candidates: The size of a set: 50 if it is fixed, otherwise 20.
        stray: Replaces the family's weight on g.
        misspecification: zeta. Adds zeta cos(x'u_i), with a long random u_i, to each mean.
        drift: Radians a round by which theta_i turns toward another draw from the family.
        click_rate: Rewards are 0 or 1, with chance click_rate (1 + sqrt(d) x'theta_i / 2).
        frozen_noise: A repeated pull of a fixed arm returns the same reward.
        delay: Rounds by which rewards are late.
        reward_scale, reward_shift: The learner sees shift + scale * reward. Regret scales too.
        task_scale_ratio: The tasks' reward scales are spread evenly in log over this factor.
        feature_scale_ratio: So are the units of the feature columns. Rewards do not change.

    Each option draws from its own stream, so turning one on leaves the other draws as they were.
    """

    def __init__(
        self,
        family: Family = "low-rank",
        *,
        arms: Arms = "fresh",
        tasks: int = 100,
        dimension: int = 32,
        rank: int = 3,
        rounds: int = 200,
        candidates: int | None = None,
        noise_std: float = 0.5,
        stray: float | None = None,
        misspecification: float = 0.0,
        drift: float = 0.0,
        click_rate: float | None = None,
        frozen_noise: bool = False,
        delay: int = 0,
        reward_scale: float = 1.0,
        reward_shift: float = 0.0,
        task_scale_ratio: float = 1.0,
        feature_scale_ratio: float = 1.0,
        seed: int = 0,
    ) -> None:
        for name, value, kind in (("family", family, Family), ("arms", arms, Arms)):
            if value not in get_args(kind):
                raise InputError(f"{name} must be one of {get_args(kind)}, not {value!r}")
        self.family, self.arms = family, arms
        self.n_tasks = whole("tasks", tasks, high=MAX_TASKS)
        self.dimension = whole("dimension", dimension, high=MAX_FEATURES)
        self.rank = whole("rank", rank, high=self.dimension)
        self.rounds = whole("rounds", rounds, high=MAX_ROUNDS)
        if candidates is None:
            candidates = 50 if arms == "fixed" else 20
        self.candidates = whole("candidates", candidates, high=MAX_CANDIDATES)
        self.noise_std = number("noise_std", noise_std)
        self.misspecification = number("misspecification", misspecification)
        self.delay = whole("delay", delay, 0)
        self._drift = number("drift", drift)
        self._click_rate = click_rate
        if click_rate is not None:
            number("click_rate", click_rate, high=1, above=True)
        if frozen_noise and (arms != "fixed" or click_rate):
            raise InputError('frozen_noise needs arms="fixed" and no click_rate')
        if arms == "ball" and (misspecification or click_rate or feature_scale_ratio != 1):
            raise InputError(
                'arms="ball" takes no misspecification, click_rate or feature_scale_ratio'
            )
        check_size("the candidates", 3 * self.n_tasks * self.candidates * self.dimension)

        stray = _STRAY[family] if stray is None else number("stray", stray)
        self._draw_tasks(stream(seed, "instance"), stray)
        self._shift = number("reward_shift", reward_shift, -math.inf)
        self._task_scales = positive("reward_scale", reward_scale) * _log_spread(
            seed, "task_scale_ratio", task_scale_ratio, self.n_tasks
        )
        self._units = _log_spread(seed, "feature_scale_ratio", feature_scale_ratio, self.dimension)
        self._contexts, self._noise = stream(seed, "contexts"), stream(seed, "noise")
        self._shape = (self.n_tasks, self.candidates, self.dimension)
        pooled = 0 if arms == "ball" else self.n_tasks * self.candidates + _SPARE_CANDIDATES
        self._pool = unit(self._contexts.standard_normal((pooled, self.dimension)))
        self._frozen = self._noise.standard_normal(self._shape[:2]) if frozen_noise else None
        self._round = -1

    def _draw_tasks(self, rng: np.random.Generator, stray: float) -> None:
        shape = (2, self.n_tasks, self.dimension)  # the second draw is where drift leads
        self.basis = random_basis(rng, self.dimension, self.rank)
        shared = unit(rng.standard_normal((*shape[:2], self.rank))) @ self.basis.T
        own = rng.standard_normal(shape) / math.sqrt(self.dimension)
        if self.family == "bias":
            shared = self.basis[:, 0]
        self._ends = unit(own if self.family == "unrelated" else shared + stray * own)
        self.theta: Floats = self._ends[0]
        self._ripples = 4 * rng.standard_normal(shape[1:])
        self._rotation = random_basis(rng, self.dimension, self.dimension)

    def offer(self) -> Offer:
        self._round += 1
        tasks = np.arange(self.n_tasks)
        if self._drift:
            angle = self._drift * self._round
            self.theta = unit(math.cos(angle) * self._ends[0] + math.sin(angle) * self._ends[1])
        if self.arms == "ball":
            return Offer(tasks, None)
        features = self._candidates()
        self._means = (features @ self.theta[:, :, None])[:, :, 0]
        if self.misspecification:
            ripple = np.cos(features @ self._ripples[:, :, None])[:, :, 0]
            self._means += self.misspecification * ripple
        if self._click_rate:
            lift = 1 + math.sqrt(self.dimension) * self._means / 2
            self._means = np.clip(self._click_rate * lift, 0.0, 1.0)
        return Offer(tasks, features * self._units)

    def _candidates(self) -> Floats:
        count = self.n_tasks * self.candidates
        if self.arms == "fixed":
            return self._pool[:count].reshape(self._shape)
        # A random window on a pool, with random signs, costs a tenth of new normal draws.
        start = self._contexts.integers(_SPARE_CANDIDATES)
        window = self._pool[start : start + count]
        signs = 2.0 * self._contexts.integers(2, size=self.dimension) - 1
        if self.arms == "fresh":
            return (window * signs).reshape(self._shape)
        phase = _PHASES * self._round // self.rounds
        favoured = np.arange(self.dimension) % _PHASES == phase
        stretch = signs * np.where(favoured, 1.0, _CONDITION**-0.5)
        return unit(window @ (stretch[:, None] * self._rotation)).reshape(self._shape)

    def pull(self, actions: ArrayLike) -> Outcome:
        if self.arms == "ball":
            means, regret = ball_play(actions, self.theta)
        else:
            index, means, regret = picked(actions, self._means)
        if self._click_rate:
            rewards = (self._noise.random(self.n_tasks) < means).astype(np.float64)
        elif self._frozen is not None:
            rewards = means + self.noise_std * self._frozen[np.arange(self.n_tasks), index]
        else:
            rewards = means + self.noise_std * self._noise.standard_normal(self.n_tasks)
        return Outcome(self._shift + self._task_scales * rewards, self._task_scales * regret)


def _log_spread(seed: int, name: str, ratio: float, count: int) -> Floats:
    """`count` scales around 1 in random order, of which the largest is `ratio` times the least."""
    powers = stream(seed, name).permutation(np.linspace(-0.5, 0.5, count))
    return np.asarray(number(name, ratio, 1.0) ** powers)
