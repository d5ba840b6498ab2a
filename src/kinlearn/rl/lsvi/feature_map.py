"""Features from a table or a function, and the policy that evaluates them as it acts."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import MAX_FEATURES, Floats, InputError, TaskId, Tasks, finite, whole
from kinlearn.rl.matrix.backups import greedy
from kinlearn.rl.policy import PlannedTasks

Features: TypeAlias = ArrayLike | Callable[[Any], ArrayLike]


class FeatureMap:
    """x = [1, phi] for each action of some states.

    With a function, `shape`, which is (A, d), and `state_shape` are None until a learner has seen
    a first valid call and set them.
    """

    def __init__(self, features: Features) -> None:
        self.table: Floats | None = None
        self.n_states: int | None = None
        self.shape: tuple[int, ...] | None = None
        self.state_shape: tuple[int, ...] | None = None
        if callable(features):
            self._function = features
        else:
            self.table = _with_constant(finite("features", features), "states")
            self.n_states = len(self.table)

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


class LinearPolicy:
    """Greedy in Q = x' coefficients + |roots x| for continuous states, fixed for the episode.

    `coefficients` is (n, H, D), `roots` (n, H, D, D) or None, and `draws` (n, H) settle ties.
    """

    def __init__(
        self,
        ids: list[TaskId],
        features: FeatureMap,
        coefficients: Floats,
        roots: Floats | None,
        draws: Floats,
    ) -> None:
        self._tasks, self._features = PlannedTasks(ids), features
        self._coefficients, self._roots, self._draws = coefficients, roots, draws

    def act(self, step: int, tasks: Tasks, states: ArrayLike) -> Any:
        """The action of each task in its state at `step`, which counts from 0.

        One id and one state give an int; one id and several states, an array.
        """
        step = whole("step", step, 0, self._draws.shape[1] - 1)
        (rows, single), points = self._tasks.find(tasks), finite("states", states)
        lone = single and points.shape == self._features.state_shape
        points = points[None] if lone else points
        if points.ndim == 0 or not (single or len(points) == len(rows)):
            raise InputError(
                f"states must hold one state for each of the {len(rows)} tasks, "
                f"not be of shape {points.shape}"
            )
        if len(points) == 0:
            return np.zeros(0, np.int64)
        inputs = self._features(points)
        q = np.vecdot(inputs, self._coefficients[rows, step, None])
        if self._roots is not None:
            q += np.linalg.norm(inputs @ self._roots[rows, step].mT, axis=2)
        chosen = greedy(q, np.resize(self._draws[rows, step], len(q)))
        return chosen.item() if lone else chosen
