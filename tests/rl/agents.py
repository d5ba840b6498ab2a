"""Every agent behind one signature, and logs to feed them."""

import numpy as np

import kinlearn as kl
from kinlearn import rl


def _tabular(kind):
    return lambda features, horizon, **more: kind(*features.shape[:2], None, horizon, **more)


def _with(kind, *first, **options):
    return lambda features, horizon, **more: kind(
        features, *first, horizon, seed=0, **options, **more
    )


VALUE_AGENTS = {
    "LSVI": _with(kl.LSVI),
    "LSVI, pooled": _with(kl.LSVI, sharing=kl.Pooled()),
    "LSVI, bias": _with(kl.LSVI, sharing=kl.SharedBias(level=True)),
    "LSVIUCB": _with(kl.LSVIUCB),
    "RLSVI": _with(kl.RLSVI),
    "ELEANOR": _with(kl.ELEANOR),
    "MTLRLSVI": _with(kl.MTLRLSVI, rank=2),
}
AGENTS = VALUE_AGENTS | {
    "BUCMatrixRL": _with(kl.BUCMatrixRL, None),
    "BUCMatrixRL, theory": _with(kl.BUCMatrixRL, None, radius="theory", reward_range=(-1, 9)),
    "UCMatrixRL": _with(kl.UCMatrixRL, None),
    "UCBVI": _tabular(rl.UCBVI),
    "PosteriorSampling": _tabular(rl.PosteriorSampling),
}


def log_of(family, player, episodes, seed=0, tasks=None):
    """The arguments of `learn` for that many episodes of each task, and their mean regret."""
    tasks = np.tile(np.arange(family.n_tasks) if tasks is None else tasks, episodes)
    rng = np.random.default_rng(seed)
    starts = family.start_states(tasks, rng)
    parts = [
        family.play(player.plan(part, first), part, first, rng)
        for part, first in zip(np.split(tasks, episodes), np.split(starts, episodes), strict=True)
    ]
    states, actions, rewards, regret = map(np.concatenate, zip(*parts, strict=True))
    return (tasks, states, actions, rewards), regret.mean()


def at_random(family):
    shape = family.horizon, family.n_states, family.n_actions
    return rl.FixedPolicy(np.zeros(shape), available=family.available)
