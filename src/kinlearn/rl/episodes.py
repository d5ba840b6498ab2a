"""Episodes, and the checks on them that every agent shares."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinlearn.inputs import (
    MAX_MAGNITUDE,
    Bools,
    Floats,
    InputError,
    Ints,
    TaskId,
    Tasks,
    finite,
    floats,
    task_ids,
)
from kinlearn.kernels.jit import kernel


class Episodes(NamedTuple):
    """n checked episodes, padded with zeros to the horizon H."""

    ids: list[TaskId]
    states: NDArray[Any]  # (n, H + 1) integers, or (n, H + 1, ...) floats
    actions: Ints  # (n, H)
    rewards: Floats  # (n, H)
    lengths: Ints  # (n,): steps taken
    terminated: Bools  # (n,): whether nothing can be earned after the last step taken
    can_end: bool  # whether the caller spoke of termination at all


class Space(NamedTuple):
    """The sizes of an agent's MDPs. Where states are continuous, only the horizon is known."""

    horizon: int
    n_states: int | None = None
    n_actions: int = 2**31

    def states(self, name: str, values: ArrayLike) -> NDArray[Any]:
        if self.n_states is None:
            return finite(name, values)
        return indices(name, values, self.n_states)

    def starts(
        self, tasks: Tasks, states: ArrayLike, name: str = "start_states"
    ) -> tuple[list[TaskId], NDArray[Any]]:
        """The ids, and a first state for each. One finite state may stand for all tasks."""
        (ids, single), starts = task_ids(tasks), self.states(name, states)
        if self.n_states is None:
            starts = starts[None] if single else starts
        elif starts.ndim == 0:
            starts = starts.repeat(len(ids))
        if starts.shape[:1] != (len(ids),) or (self.n_states and starts.ndim > 1):
            raise InputError(
                f"{name} must hold one state for each of the {len(ids)} tasks, "
                f"not be of shape {starts.shape}"
            )
        return ids, starts

    def episodes(
        self,
        tasks: Tasks,
        steps: tuple[ArrayLike, ArrayLike, ArrayLike],
        lengths: ArrayLike | None,
        terminated: ArrayLike | None,
    ) -> Episodes:
        """The arguments of `learn`, checked, less any episode that took no step."""
        (ids, single), (horizon, n_states, n_actions) = task_ids(tasks), self
        visited, chosen, paid = map(floats, ("states", "actions", "rewards"), steps)
        if single and chosen.ndim == 1:
            visited, chosen, paid = visited[None], chosen[None], paid[None]

        count, width = len(ids), horizon
        if chosen.ndim == 2 and (lengths is not None or terminated is not None):
            width = min(chosen.shape[1], horizon)
        for name, array, shape in (
            ("actions", chosen, (count, width)),
            ("states", visited, (count, width + 1, *(() if n_states else visited.shape[2:]))),
            ("rewards", paid, (count, width)),
        ):
            if array.shape != shape:
                raise InputError(
                    f"{name} must have shape {shape} for {count} episodes with a horizon of "
                    f"{horizon}, not {array.shape}; if they ended early, give lengths or terminated"
                )

        taken = _one_each("lengths", lengths, count, width + 1, default=width)
        ended = _one_each("terminated", terminated, count, 2, default=False)
        if ragged := lengths is not None or width < horizon:
            visited = _padded(visited, taken + 1, horizon + 1)
            chosen, paid = _padded(chosen, taken, horizon), _padded(paid, taken, horizon)
        if n_states is None or not _all_valid(visited, chosen, paid, n_states, n_actions):
            self.states("states", visited)
            indices("actions", chosen, n_actions)
            finite("rewards", paid)
        path = visited.astype(np.int64) if n_states else visited
        arrays: Any = path, chosen.astype(np.int64), paid, taken, ended
        if ragged and not taken.all():
            ids, arrays = [ids[i] for i in np.flatnonzero(taken)], [a[taken > 0] for a in arrays]
        return Episodes._make((ids, *arrays, terminated is not None))


def indices(name: str, values: object, limit: int) -> Ints:
    """`values` as integers from 0 up to `limit`, in their own shape."""
    if type(values) is int and 0 <= values < limit:
        return np.array(values)
    array = floats(name, values)
    row = _first_stray(array.reshape(-1), limit)
    if row >= 0:
        place = np.unravel_index(row, array.shape or (1,))[0]
        raise InputError(
            f"{name} holds {array.flat[row]:g} in row {place}; "
            f"it must be a whole number from 0 to {limit - 1}"
        )
    return array.astype(np.int64)


def _one_each(
    name: str, values: ArrayLike | None, count: int, limit: int, default: int
) -> NDArray[Any]:
    """One value for each episode, of the type of `default`."""
    if values is None:
        return np.array(default).repeat(count)
    array = indices(name, values, limit)
    if array.shape not in ((), (count,)):
        raise InputError(f"{name} must have shape ({count},), not {array.shape}")
    return np.full(count, array, type(default))


def _padded(array: Floats, lengths: Ints, width: int) -> Floats:
    result = np.zeros((len(array), width, *array.shape[2:]))
    result[:, : array.shape[1]] = array
    result[np.arange(width) >= lengths[:, None]] = 0.0
    return result


@kernel
def _first_stray(values: Floats, limit: int) -> int:
    for place, value in enumerate(values):
        if not (0 <= value < limit and value == np.floor(value)):
            return place
    return -1


@kernel
def _all_valid(
    states: Floats, actions: Floats, rewards: Floats, n_states: int, n_actions: int
) -> bool:
    """The checks of `indices` and `finite` in one call, which matters for single episodes."""
    return (
        _first_stray(states.ravel(), n_states) < 0
        and _first_stray(actions.ravel(), n_actions) < 0
        and bool(np.all(np.abs(rewards) <= MAX_MAGNITUDE))
    )
