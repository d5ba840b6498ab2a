"""The instances behind the lower bound for MDPs (Theorem 5) of Hu, Chen, Jin, Li and Wang."""

import math

import numpy as np

from kinlearn.envs.mdps.family import MDPFamily
from kinlearn.envs.streams import stream
from kinlearn.inputs import MAX_HORIZON, MAX_TASKS, Floats, InputError, check_size, number, whole

_MAX_SIGNS = 20


class HypercubeMDPs(MDPFamily):
    """Appendix C.1: a chain that is a bandit at each step, for k groups of tasks (Lemma 18).

    The actions are the corners a of {-1, 1}^(d - 4). In state h, a leads to the paying last state
    with chance 1 / H + mu_h'a, and else to state h + 1. Each entry of mu_h is +-`gap`, just too
    small for a group to tell in its `n_episodes`. The tasks of a group share mu. One task of
    rank 1 is the appendix's own instance.

    The paper does not construct its error zeta_h(a). Here one hidden action at each step of each
    group has a chance that is higher by `misspecification`.

    Attributes:
        mu: (M, H, d - 4).
        lower_bound: Lemmas 13 and 14 with their constants, for each group's MT / k episodes. They
            ask for d and H of at least 10. It leaves out the misspecification.
    """

    norm_bound = 4.0  # the appendix's D

    def __init__(
        self,
        *,
        n_tasks: int = 12,
        n_features: int = 10,
        rank: int = 2,
        horizon: int = 10,
        n_episodes: int = 200,
        misspecification: float = 0.0,
        seed: int = 0,
    ) -> None:
        signs = whole("n_features", n_features, 5, _MAX_SIGNS + 4) - 4
        self.rank = whole("rank", rank, high=n_features)
        if whole("n_tasks", n_tasks, high=MAX_TASKS) % rank:
            raise InputError(f"n_tasks must be a multiple of rank ({rank}), not {n_tasks}")
        usual = 1 / whole("horizon", horizon, 3, MAX_HORIZON)
        self.misspecification = number("misspecification", misspecification, high=usual / 4)
        # With fewer episodes the gaps would be too wide for Lemma 14.
        least = math.ceil(signs**2 * horizon / 2 * rank / n_tasks)
        self.n_episodes = whole("n_episodes", n_episodes, least)
        check_size("the transitions", 4 * n_tasks * horizon * (horizon + 2) ** 2 * 2**signs)

        pulls = n_episodes * n_tasks // rank
        self.gap = math.sqrt(usual / (32 * pulls))
        self.lower_bound = 0.02 * rank * (horizon // 2) * signs * math.sqrt(pulls * usual / 128)
        rng, groups = stream(seed, "instance"), np.arange(n_tasks) // (n_tasks // rank)
        corners = 2.0 * (np.arange(2**signs)[:, None] >> np.arange(signs) & 1) - 1
        self.mu = self.gap * rng.choice([-1.0, 1.0], (rank, horizon, signs))[groups]
        hidden = np.arange(len(corners)) == rng.integers(len(corners), size=(rank, horizon, 1))
        chances = usual + self.mu @ corners.T + self.misspecification * hidden[groups]

        rewards = np.zeros((horizon + 2, len(corners)))
        rewards[-1] = usual
        features = _features(corners, horizon, self.gap)
        super().__init__(_transitions(chances), rewards, horizon, features=features)


def _transitions(chances: Floats) -> Floats:
    """Step h treats every state of the chain alike, as the paper's linear form does."""
    n_tasks, horizon, n_actions = chances.shape
    table = np.zeros((n_tasks, horizon, horizon + 2, n_actions, horizon + 2))
    table[..., -1] = 1.0
    table[:, :, :horizon, :, -1] = chances[:, :, None]
    for step in range(horizon):
        table[:, step, :horizon, :, step + 1] = 1 - chances[:, step, None]
    return table


def _features(corners: Floats, horizon: int, gap: float) -> Floats:
    n_actions, signs = corners.shape
    alpha = 1 / math.sqrt(2 + gap * signs)
    features = np.zeros((horizon + 2, n_actions, signs + 4))
    features[:horizon, :, 1:3] = alpha, alpha / horizon
    features[:horizon, :, 4:] = alpha * math.sqrt(gap) * corners
    features[horizon:, :, 3] = features[-1, :, 0] = alpha
    return features
