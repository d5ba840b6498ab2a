"""The learner that learns nothing."""

from typing import Any, NamedTuple

import numpy as np

from kinlearn.envs.bandits.problem import unit
from kinlearn.exploration import UnitBall
from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.rl.policy import TablePolicy

__all__ = ["Uniform"]


class _Choice(NamedTuple):
    action: Ints | Floats
    id: None = None


class Uniform:
    """Uniformly random play, on bandits and on finite MDPs."""

    def __init__(self, problem: Any, seed: int) -> None:
        self._problem = problem
        self._rng = np.random.default_rng(seed)

    def choose(self, tasks: Ints, features: Floats | UnitBall, available: Bools | None) -> _Choice:
        if isinstance(features, UnitBall):
            return _Choice(unit(self._rng.standard_normal((len(tasks), features.dimension))))
        draws = self._rng.random((len(tasks), np.shape(features)[-2]))
        return _Choice((draws if available is None else draws + available).argmax(axis=1))

    def plan(self, tasks: Ints, start_states: Ints) -> TablePolicy:
        shape = (len(tasks), self._problem.horizon, self._problem.n_states)
        available = getattr(self._problem, "available", None)
        if available is None:
            actions = self._rng.integers(self._problem.n_actions, size=shape)
        else:
            actions = (self._rng.random((*shape, available.shape[1])) + available).argmax(axis=-1)
        return TablePolicy(tasks.tolist(), actions)

    def observe(self, *_: object) -> None:
        """Ignore what happened."""

    learn = observe
