"""Policies, which are fixed once made, and the greedy choice behind every one of them."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import Floats, InputError, Ints, TaskId, Tasks, task_ids, whole
from kinlearn.kernels.jit import kernel
from kinlearn.rl.episodes import indices
from kinlearn.tabular import Tabular

_PLAIN_INTEGERS = (int, np.int64)


class Policy:
    """An action for each of some tasks at every step and state."""

    def __init__(self, ids: list[TaskId], horizon: int) -> None:
        self._ids, self._horizon = list(ids), horizon
        self._rows: dict[TaskId, int] = {}  # a task that was named twice has its first row
        for row, task in enumerate(ids):
            self._rows[task] = self._rows.setdefault(str(task), row)

    def act(self, step: int, tasks: Tasks, states: ArrayLike) -> Any:
        """The action of each task in its state.

        Args:
            step: The step of the episode, which counts from 0.
            tasks: One id, or n of them.
            states: One for each task. One id and one state give an int; one id may also go with
                several states.
        """
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"A policy for {len(self._ids):,} tasks and {self._horizon:,} steps"

    def _find(self, tasks: Tasks, count: tuple[int, ...] | None) -> Ints:
        """The row of one bare id, or else of each id, if they are as many as the states."""
        ids, single = task_ids(tasks)
        rows = [self._rows.get(str(task), -1) for task in ids]
        if -1 in rows:
            raise InputError(f"task {ids[rows.index(-1)]!r} is not in this plan; ask for it too")
        if not (single or count in (None, (len(ids),))):
            raise InputError(
                f"states must hold one state for each of the {len(ids)} tasks, not {count}"
            )
        return np.array(rows[0] if single else rows, dtype=np.int64)


class TablePolicy(Tabular, Policy):
    """A policy for finite states. `to_frame()` has a row for each task, step and state.

    Attributes:
        actions: (n, H, S), for the tasks in the order that they were given.
    """

    def __init__(self, ids: list[TaskId], actions: Ints) -> None:
        self.actions = actions
        _, horizon, self._n_states = actions.shape
        super().__init__(ids, horizon)

    def act(self, step: int, tasks: Tasks, states: ArrayLike) -> Any:
        if not (type(step) is int and 0 <= step < self._horizon):
            step = whole("step", step, 0, self._horizon - 1)
        quick = self._act_quickly(step, tasks, states)
        if quick is not None:
            return quick
        places = indices("states", states, self._n_states)
        chosen = self.actions[self._find(tasks, places.shape or None), step, places]
        return chosen if chosen.ndim else int(chosen)

    def _title(self) -> str:
        return Policy.__repr__(self)

    def _columns(self) -> dict[str, Any]:
        rows, steps, states = np.indices(self.actions.shape).reshape(3, -1)
        tasks = np.array(self._ids, dtype=object)[rows]
        return {"task": tasks, "step": steps, "state": states, "action": self.actions.ravel()}

    @cached_property
    def _numbered(self) -> tuple[Ints, Ints]:
        """The integer ids in order, and their rows."""
        numbers = sorted(task for task in self._rows if isinstance(task, int) and abs(task) < 2**63)
        rows = [self._rows[task] for task in numbers]
        return np.array(numbers, dtype=np.int64), np.array(rows, dtype=np.int64)

    def _act_quickly(self, step: int, tasks: Any, states: Any) -> Ints | int | None:
        """The answer to a valid question in one of the usual forms, or else None."""
        if type(states) in _PLAIN_INTEGERS:
            if type(tasks) is str or type(tasks) in _PLAIN_INTEGERS:
                row = self._rows.get(tasks)
                if row is not None and 0 <= states < self._n_states:
                    return self.actions.item(row, step, states)
        elif _is_one_item(tasks) and _is_one_item(states):
            action = self._act_quickly(step, tasks[0], states[0])
            return np.array([action]) if type(action) is int else None
        elif _is_integer_vector(tasks) and _is_integer_vector(states) and len(tasks) == len(states):
            chosen = np.empty(len(states), np.int64)
            if _look_up(self.actions, step, *self._numbered, tasks, states, chosen):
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


@kernel
def greedy(q: Floats, draws: Floats) -> Ints:
    """The best action in each row of `q` (n, A), with ties settled by the uniform `draws`."""
    actions = np.empty(len(q), np.int64)
    choose_best(q, q, draws, actions, np.empty(len(q)))
    return actions


@kernel
def choose_best(q: Floats, second: Floats, draws: Floats, actions: Ints, values: Floats) -> None:
    """Fill `actions` and `values` from the best `q`, then the best `second`, then at random."""
    tied = np.empty(q.shape[1], np.int64)
    for state in range(len(q)):
        tied[0], count = 0, 1
        for action in range(1, q.shape[1]):
            lead = q[state, action] - q[state, tied[0]]
            if lead == 0:
                lead = second[state, action] - second[state, tied[0]]
            if lead > 0:
                count = 0
            if lead >= 0:
                tied[count] = action
                count += 1
        actions[state] = tied[int(draws[state] * count)]
        values[state] = q[state, tied[0]]
