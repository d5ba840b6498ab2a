"""The instances behind the lower bound for MDPs (Theorem 5) of Hu, Chen, Jin, Li and Wang."""

import math

import numpy as np

from kinlearn.envs.mdps.family import MDPFamily
from kinlearn.envs.streams import stream
from kinlearn.inputs import MAX_HORIZON, MAX_TASKS, Floats, InputError, check_size, number, whole

_MAX_SIGNS = 20


class HypercubeMDPs(MDPFamily):
    """Appendix C.1: a chain that is a bandit at each step, in the two forms of Lemmas 17 and 18.

    The actions are the corners a of {-1, 1}^(d - 4). In state h, a leads to the paying last state
    with chance 1 / H + mu_h'a, and else to state h + 1. The entries of mu_h are +-`gap`, just too
    small to tell in `n_episodes`. One task of rank 1 is the appendix's own instance.

    Args:
        n_tasks, n_features, rank, horizon: M, d, k and H.
        n_episodes: T, which sets the gap.
        seed: Fixes every draw.
        grouped: If true, the tasks of each of k groups share mu, which gives Lemma 18's
            d sqrt(kMHT). Otherwise each task has its own mu, which is zero outside k - 4 hidden
            entries that all tasks share. That gives Lemma 17's Mk sqrt(HT), and needs k >= 5.
        misspecification: The paper does not construct its error zeta_h(a). Here one hidden action
            at each step, for each mu, has a chance that is higher by this much.

    Attributes:
        mu: (M, H, d - 4).
        lower_bound: Lemmas 13 and 14 with their constants, summed over the independent chains.
            The lemmas ask for d and H of at least 10. It leaves out the misspecification.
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
        grouped: bool = True,
        seed: int = 0,
    ) -> None:
        signs = whole("n_features", n_features, 5, _MAX_SIGNS + 4) - 4
        self.rank = whole("rank", rank, 1 if grouped else 5, n_features)
        whole("n_tasks", n_tasks, high=MAX_TASKS)
        chains, unknown_signs = (rank, signs) if grouped else (n_tasks, rank - 4)
        if n_tasks % chains:
            raise InputError(f"n_tasks must be a multiple of rank ({rank}), not {n_tasks}")
        usual = 1 / whole("horizon", horizon, 3, MAX_HORIZON)
        self.misspecification = number("misspecification", misspecification, high=usual / 4)
        # With fewer episodes the gaps would be too wide for Lemma 14.
        least = math.ceil(unknown_signs**2 * horizon / 2 * chains / n_tasks)
        self.n_episodes = whole("n_episodes", n_episodes, least)
        check_size("the transitions", 4 * n_tasks * horizon * (horizon + 2) ** 2 * 2**signs)

        pulls = n_episodes * n_tasks // chains
        self.gap = math.sqrt(usual / (32 * pulls))
        each_step = unknown_signs * math.sqrt(pulls * usual / 128)
        self.lower_bound = 0.02 * chains * (horizon // 2) * each_step
        rng, groups = stream(seed, "instance"), np.arange(n_tasks) // (n_tasks // chains)
        corners = 2.0 * (np.arange(2**signs)[:, None] >> np.arange(signs) & 1) - 1
        self.mu = self.gap * rng.choice([-1.0, 1.0], (chains, horizon, signs))[groups]
        hidden = np.arange(len(corners)) == rng.integers(len(corners), size=(chains, horizon, 1))
        self.mu *= rng.permutation(signs) < unknown_signs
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
