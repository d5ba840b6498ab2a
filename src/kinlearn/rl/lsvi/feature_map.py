"""Features from a table or a function, and the policy that evaluates them as it acts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import MAX_FEATURES, Floats, InputError, TaskId, Tasks, finite, whole
from kinlearn.rl.availability import Availability
from kinlearn.rl.lsvi.experience import Choices
from kinlearn.rl.policy import Policy, greedy

Features: TypeAlias = ArrayLike | Callable[[Any], ArrayLike]


class FeatureMap:
    """x = [1, phi] for each action of some states.

    With a function, `shape`, which is (A, d), and `state_shape` are None until a learner has seen
    a first valid call and set them.
    """

    def __init__(self, features: Features) -> None:
        self.table: Floats | None = None
        self.shape: tuple[int, ...] | None = None
        self.state_shape: tuple[int, ...] | None = None
        if callable(features):
            self._function = features
        else:
            self.table = _with_constant(finite("features", features), "states")

    def __call__(self, states: Any) -> Floats:
        """(n, A, d + 1)."""
        if self.table is not None:
            return np.asarray(self.table[states])
        if self.state_shape not in (None, states.shape[1:]):
            raise InputError(
                f"each state must have shape {self.state_shape}, not {states.shape[1:]}"
            )
        values = finite("what features returned", self._function(states.copy()))
        if values.shape[:1] != (len(states),) or self.shape not in (None, values.shape[1:]):
            wanted = ", ".join(map(str, (len(states), *(self.shape or ("actions", "features")))))
            raise InputError(
                f"features must return ({wanted}) for {len(states)} states, not {values.shape}"
            )
        return _with_constant(values, str(len(states)))


def _with_constant(values: Floats, states: str) -> Floats:
    if values.ndim != 3 or 0 in values.shape:
        raise InputError(f"features must be ({states}, actions, features), not {values.shape}")
    whole("the number of features", values.shape[2], high=MAX_FEATURES)
    inputs = np.ones((*values.shape[:2], values.shape[2] + 1))
    inputs[:, :, 1:] = values
    return inputs


@dataclass
class Chooser:
    """From n states to what each has to choose from."""

    features: FeatureMap
    available: Availability

    def __call__(self, states: Any) -> Choices:
        inputs = self.features(states)
        return Choices(inputs, self.available.barriers(states, inputs.shape[1]))


class LinearPolicy(Policy):
    """Greedy in Q = x' coefficients + sign |roots x| for continuous states.

    `coefficients` is (n, H, D), `roots` (n, H, D, D) or None, and `draws` (n, H) settle ties.
    """

    def __init__(
        self,
        ids: list[TaskId],
        choices: Chooser,
        coefficients: Floats,
        roots: Floats | None,
        draws: Floats,
        sign: float = 1.0,
    ) -> None:
        super().__init__(ids, draws.shape[1])
        self._choices, self._sign = choices, sign
        self._coefficients, self._roots, self._draws = coefficients, roots, draws

    def act(self, step: int, tasks: Tasks, states: ArrayLike) -> Any:
        step, points = whole("step", step, 0, self._horizon - 1), finite("states", states)
        rows = self._find(tasks, points.shape[:1])
        lone = rows.ndim == 0 and points.shape == self._choices.features.state_shape
        points, rows = points[None] if lone else np.atleast_1d(points), np.atleast_1d(rows)
        if len(points) == 0:
            return np.zeros(0, np.int64)
        inputs, barriers = self._choices(points)
        q = np.vecdot(inputs, self._coefficients[rows, step, None]) + barriers
        if self._roots is not None:
            q += self._sign * np.linalg.norm(inputs @ self._roots[rows, step].mT, axis=2)
        chosen = greedy(q, np.resize(self._draws[rows, step], len(q)))
        return chosen.item() if lone else chosen
