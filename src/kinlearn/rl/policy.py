"""The policy that `plan` returns where states are finite."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import InputError, Ints, TaskId, Tasks, task_ids, whole
from kinlearn.kernels.jit import kernel
from kinlearn.rl.episodes import indices

_PLAIN_INTEGERS = (int, np.int64)


class PlannedTasks:
    """The row of each task in a plan. A task that was named twice has its first row."""

    def __init__(self, ids: list[TaskId]) -> None:
        self.rows: dict[TaskId, int] = {}
        for row, task in enumerate(ids):
            self.rows[task] = self.rows.setdefault(str(task), row)

    def find(self, tasks: Tasks) -> tuple[Ints, bool]:
        """Each task's row, and whether one bare id was given."""
        ids, single = task_ids(tasks)
        rows = [self.rows.get(str(task), -1) for task in ids]
        if -1 in rows:
            raise InputError(f"task {ids[rows.index(-1)]!r} is not in this plan; pass it to plan")
        return np.array(rows, dtype=np.int64), single

    @cached_property
    def numbered(self) -> tuple[Ints, Ints]:
        """The integer ids in order, and their rows."""
        numbers = sorted(task for task in self.rows if isinstance(task, int) and abs(task) < 2**63)
        rows = [self.rows[task] for task in numbers]
        return np.array(numbers, dtype=np.int64), np.array(rows, dtype=np.int64)


class TablePolicy:
    """An action for each planned task, step and state, fixed for the episode.

    Attributes:
        actions: (n, H, S), for the tasks in the order that `plan` was given them.
    """

    def __init__(self, ids: list[TaskId], actions: Ints) -> None:
        self.actions = actions
        self._tasks = PlannedTasks(ids)
        _, self._horizon, self._n_states = actions.shape

    def act(self, step: int, tasks: Tasks, states: ArrayLike) -> Any:
        """The action of each task in its state at `step`, which counts from 0.

        One id and one state give an int; one id and several states, or the reverse, an array.
        """
        if not (type(step) is int and 0 <= step < self._horizon):
            step = whole("step", step, 0, self._horizon - 1)
        quick = self._act_quickly(step, tasks, states)
        if quick is not None:
            return quick
        rows, single = self._tasks.find(tasks)
        places = indices("states", states, self._n_states)
        if not (single or places.shape in ((), rows.shape)):
            raise InputError(
                f"states must hold one state for each of the {len(rows)} tasks, "
                f"not be of shape {places.shape}"
            )
        chosen = self.actions[rows[0] if single else rows, step, places]
        return chosen if chosen.ndim else int(chosen)

    def _act_quickly(self, step: int, tasks: Any, states: Any) -> Ints | int | None:
        """The answer to a valid question in one of the usual forms, or else None."""
        if type(states) in _PLAIN_INTEGERS:
            if type(tasks) is str or type(tasks) in _PLAIN_INTEGERS:
                row = self._tasks.rows.get(tasks)
                if row is not None and 0 <= states < self._n_states:
                    return self.actions.item(row, step, states)
        elif _is_one_item(tasks) and _is_one_item(states):
            action = self._act_quickly(step, tasks[0], states[0])
            return np.array([action]) if type(action) is int else None
        elif _is_integer_vector(tasks) and _is_integer_vector(states) and len(tasks) == len(states):
            chosen = np.empty(len(states), np.int64)
            if _look_up(self.actions, step, *self._tasks.numbered, tasks, states, chosen):
                return chosen
        return None


def _is_one_item(values: Any) -> bool:
    if type(values) is list:
        return len(values) == 1
    return type(values) is np.ndarray and values.shape == (1,)


def _is_integer_vector(values: Any) -> bool:
    return type(values) is np.ndarray and values.ndim == 1 and values.dtype == np.int64


@kernel
def _look_up(
    actions: Ints, step: int, numbers: Ints, rows: Ints, tasks: Ints, states: Ints, chosen: Ints
) -> bool:
    """Fill `chosen`, unless a task is not among `numbers` or a state is out of range."""
    place = 0
    for i in range(len(tasks)):
        if i == 0 or tasks[i] != tasks[i - 1]:
            place = int(np.searchsorted(numbers, tasks[i]))
            if place == len(numbers) or numbers[place] != tasks[i]:
                return False
        if not 0 <= states[i] < actions.shape[2]:
            return False
        chosen[i] = actions[rows[place], step, states[i]]
    return True
