"""Small learners and configs that need no compiling, for tests of the runner itself."""

import os
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from threadpoolctl import threadpool_info

from kinlearn.envs.bandits.linear import LinearBandits

PROBLEM = {
    "use": LinearBandits,
    "tasks": 6,
    "dimension": 4,
    "rank": 2,
    "rounds": 15,
    "candidates": 5,
}


class Gradient:
    """A user's own learner: greedy, with a step of gradient descent for each reward."""

    def __init__(self, n_tasks, dimension, seed, step=0.5):
        self.weights = 0.01 * np.random.default_rng(seed).standard_normal((n_tasks, dimension))
        self.step = step

    def choose(self, tasks, features, available):
        action = np.einsum("nkd,nd->nk", features, self.weights[tasks]).argmax(axis=1)
        return SimpleNamespace(action=action, id=(tasks, features[np.arange(len(tasks)), action]))

    def observe(self, ids, rewards):
        tasks, chosen = ids
        errors = rewards - np.einsum("nd,nd->n", chosen, self.weights[tasks])
        self.weights[tasks] += self.step * errors[:, None] * chosen


def slow(n_tasks, dimension, seed, pause):
    time.sleep(pause)
    return Gradient(n_tasks, dimension, seed)


def raising():
    raise ZeroDivisionError("a bug of the user's")


def dying():
    os._exit(3)


def dying_once(n_tasks, dimension, seed, marker):
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return Gradient(n_tasks, dimension, seed)
    os._exit(3)


def whereabouts():
    threads = max(pool["num_threads"] for pool in threadpool_info())
    return {"pid": os.getpid(), "threads": threads}


def config(**changes):
    learners = {"uniform": "Uniform", "mine": Gradient}
    return {"problem": PROBLEM, "learners": learners, "seeds": 3} | changes
