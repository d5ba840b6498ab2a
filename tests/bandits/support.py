"""Small problems and learners that the bandits' tests share."""

import signal
import sys

import numpy as np

import kinlearn as kl
from kinlearn.envs import LinearBandits
from kinlearn.experiments.engine.play import together

SHARING = [
    kl.Independent(level=True),
    kl.Pooled(),
    kl.Pooled(level=True),
    kl.SharedBias("average", ridge=5),
    kl.SharedBias("ridge", ridge=5),
    kl.LowRank(2),
    kl.LearnedPrior(),
]
EXPLORATION = [kl.Greedy(), kl.UCB(), kl.JointOptimism(), kl.Thompson(draws=32), kl.InverseGap()]


def name(rule):
    return type(rule).__name__


def problem(family="low-rank", **options):
    sizes = {"tasks": 13, "dimension": 6, "rank": 2, "candidates": 5, "rounds": 30}
    return LinearBandits(family, **(sizes | {"noise_std": 0.2} | options))


def regret(bandit, bandits):
    return sum(lost for _, lost in together(bandits, bandit, 0))


def history(theta, rows_a_task, seed=0, noise_std=0.3):
    """Task ids, random features and their rewards under these coefficients."""
    rng = np.random.default_rng(seed)
    tasks = np.repeat(np.arange(len(theta)), rows_a_task)
    features = rng.normal(size=(len(tasks), theta.shape[1]))
    return tasks, features, rng.normal(np.vecdot(features, theta[tasks]), noise_std)


def trained(sharing=None, exploration=None, **options):
    bandit = kl.Bandit(sharing, exploration, seed=0, **options)
    bandit.learn(*history(np.random.default_rng(1).normal(size=(7, 4)), 9))
    return bandit


def state(bandit, folder):
    """All that the bandit knows, as bytes."""
    bandit.save(folder / "state")
    with np.load(folder / "state") as archive:
        return {key: bytes(archive[key]) for key in archive}


def interrupt_at_line(number, call):
    """Press Ctrl-C as `call` reaches its nth line of kinlearn. Whether it got that far."""
    lines = iter(range(number, -1, -1))

    def trace(frame, event, argument):
        if event == "line" and next(lines, None) == 0:
            signal.raise_signal(signal.SIGINT)
        return trace if "kinlearn" in frame.f_globals["__name__"] else None

    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False
