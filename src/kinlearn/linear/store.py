"""Where a bandit keeps its tasks' rows [1, x, y], in the lesser of two forms.

A young task keeps its rows as they came, in a log that all tasks share. Once they would take more
room than their triangular factor, they are folded into that, and the task grows no further.
"""

import math
from copy import copy
from typing import Any, Self

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels import triangular
from kinlearn.kernels.growing import grown, resized
from kinlearn.kernels.jit import lean_kernel
from kinlearn.linear.rows import Rows

_NONE = -1
# For each task: its factor's slot, or else its newest entry in the log and how many it has there.
_SLOT, _NEWEST, _LOGGED = range(3)
ONCE = np.ones(1)  # a weight of 1 for every row


class Store:
    """The rows of tasks that are numbered from 0. Task -1 is a spare one that has none.

    Attributes:
        most_logged: The rows that a task can have and be young.
        extremes: The least of each column, and the least of its negative, over all rows.
    """

    def __init__(self, side: int) -> None:
        self.side, self.most_logged = side, side // 2
        self.extremes = np.full((2, side), np.inf)
        self._tasks = np.array([[_NONE, _NONE, 0]])
        self._slots = self._entries = self._spent = 0
        self._factors = np.zeros((0, triangular.packed_size(side)))
        self._factor_extremes = np.zeros((0, 2, side))  # so that removing a task can undo its own
        # An entry of the log is a row, its weight, and its task's entry before it.
        self._log, self._weights = np.zeros((0, side)), np.zeros(0)
        self._earlier = np.zeros(0, np.int64)

    def resize(self, length: int) -> None:
        """Make room for this many tasks, the spare one among them."""
        before, self._tasks = len(self._tasks), resized(self._tasks, length, _NONE)
        self._tasks[before:, _LOGGED] = 0

    def sizes(self, tasks: Ints) -> Ints:
        """The most rows that `read` gives each task."""
        known = self._tasks[tasks]
        return np.where(known[:, _SLOT] == _NONE, np.maximum(known[:, _LOGGED], 1), self.side)

    def add(self, tasks: Ints, rows: Floats, keep: float, weights: Floats = ONCE) -> None:
        """Add the rows in order. Each multiplies the weight of its task's past by `keep`."""
        if self._entries + len(rows) > len(self._log):
            self._extend_log(self._entries + len(rows))
        slots = tasks.copy()
        self._entries, longest = _append(
            self._log,
            self._weights,
            self._earlier,
            self._entries,
            self._tasks,
            self.extremes,
            self._factor_extremes,
            slots,
            rows,
            weights,
            keep,
        )
        weighted = rows if weights is ONCE else rows * np.sqrt(weights)[:, None]
        triangular.add_rows(self._factors, slots, weighted, math.sqrt(keep))
        if longest > self.most_logged:
            self._fold(np.unique(tasks[self._tasks[tasks, _LOGGED] > self.most_logged]))

    def _extend_log(self, length: int) -> None:
        length += length // 16
        try:  # in place, since the log may be most of the memory that there is
            self._log.resize((length, self.side))
        except ValueError:  # a refit is reading it
            self._log = resized(self._log, length)
        self._weights, self._earlier = grown(self._weights, length), grown(self._earlier, length)

    def _fold(self, tasks: Ints) -> None:
        """Give each of these young tasks a factor in place of its entries."""
        slots, logged = self._slots + np.arange(len(tasks)), self._tasks[tasks, _LOGGED]
        self._slots += len(tasks)
        self._factors = grown(self._factors, self._slots)
        self._factor_extremes = grown(self._factor_extremes, self._slots, np.inf)
        entries = self._entries_of(tasks)
        rows, starts = self._log[entries], (logged.cumsum() - logged)[logged > 0]
        for kind, sign in enumerate((1, -1)):
            self._factor_extremes[slots[logged > 0], kind] = np.minimum.reduceat(
                sign * rows, starts
            )
        rows *= np.sqrt(self._weights[entries])[:, None]
        triangular.add_rows(self._factors, slots.repeat(logged), rows)
        self._tasks[tasks] = _NONE, _NONE, 0
        self._tasks[tasks, _SLOT] = slots
        self._spent += len(entries)
        if 2 * self._spent > self._entries + len(self._tasks):
            self._restart_log(**self._logged(np.arange(len(self._tasks))))

    def _entries_of(self, tasks: Ints) -> Ints:
        """Task after task, each one's oldest first."""
        _, newest, logged = self._tasks[tasks].T
        ends, entries = logged.cumsum(), np.empty(logged.sum(), np.int64)
        while (left := newest != _NONE).any():
            ends, newest = ends[left] - 1, newest[left]
            entries[ends], newest = newest, self._earlier[newest]
        return entries

    def _logged(self, tasks: Ints) -> dict[str, Any]:
        entries = self._entries_of(tasks)
        sizes = self._tasks[tasks, _LOGGED]
        return {"sizes": sizes, "rows": self._log[entries], "weights": self._weights[entries]}

    def _restart_log(self, sizes: Ints, rows: Floats, weights: Floats) -> None:
        """From what `_logged` gave for the first tasks."""
        ends, self._earlier = sizes.cumsum(), np.arange(len(rows)) - 1
        self._earlier[(ends - sizes)[sizes > 0]] = _NONE
        self._tasks[: len(sizes), _NEWEST] = np.where(sizes > 0, ends - 1, _NONE)
        self._tasks[: len(sizes), _LOGGED] = sizes
        self._log, self._weights, self._entries, self._spent = rows, weights, len(rows), 0

    def read(self, tasks: Ints) -> Rows:
        values, starts = (
            np.empty((self.sizes(tasks).sum(), self.side)),
            np.zeros(len(tasks) + 1, int),
        )
        log = self._log, self._weights, self._earlier
        _read(*log, self._tasks, self._factors, tasks, values, starts)
        return Rows(values[: starts[-1]], starts)

    def factors(self, tasks: Ints) -> Floats:
        """Each task's packed factor."""
        slots, _, logged = self._tasks[tasks].T
        factors = np.zeros((len(tasks), self._factors.shape[1]))
        factors[slots != _NONE] = self._factors[slots[slots != _NONE]]
        if logged.any():
            entries = self._entries_of(tasks)
            rows = self._log[entries] * np.sqrt(self._weights[entries])[:, None]
            triangular.add_rows(factors, np.arange(len(tasks)).repeat(logged), rows)
        return factors

    def merge(self, tasks: Ints, other: "Store") -> None:
        """Add the rows of the first tasks of `other`, which are `tasks` here."""
        logged = other._logged(np.arange(len(tasks)))
        self.add(tasks.repeat(logged["sizes"]), logged["rows"], 1.0, logged["weights"])
        folded = np.flatnonzero(other._tasks[:, _SLOT] != _NONE)
        self._fold(tasks[folded][self._tasks[tasks[folded], _SLOT] == _NONE])
        slots, rows = self._tasks[tasks[folded], _SLOT], other.read(folded)
        triangular.add_rows(self._factors, slots.repeat(rows.sizes), rows.values)
        theirs = other._factor_extremes[other._tasks[folded, _SLOT]]
        self._factor_extremes[slots] = np.minimum(self._factor_extremes[slots], theirs)
        self.extremes = np.minimum(self.extremes, other.extremes)

    def frozen(self) -> Self:
        """A copy to read while this one grows. Logged rows never change, so they are shared."""
        frozen = copy(self)
        frozen._tasks, frozen._weights = self._tasks.copy(), self._weights.copy()
        frozen._factors = self._factors[: self._slots].copy()
        return frozen

    def snapshot(self, tasks: Ints) -> dict[str, Any]:
        """Of these tasks, in this order."""
        folded = self._tasks[tasks, _SLOT] != _NONE
        slots = self._tasks[tasks[folded], _SLOT]
        return self._logged(tasks) | {
            "folded": np.flatnonzero(folded),
            "factors": self._factors[slots],
            "extremes": self._factor_extremes[slots],
        }

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any], side: int, tasks: int) -> Self:
        # Kernels do not check their indexes, so a file's arrays are checked here.
        store, sizes = cls(side), snapshot["sizes"].astype(np.int64).reshape(tasks)
        folded = np.arange(tasks)[snapshot["folded"]]
        if (sizes < 0).any() or sizes[folded].any():
            raise ValueError("its tasks' rows have impossible counts")

        def checked(key: str, *shape: int) -> Floats:
            if snapshot[key].shape != shape:
                raise ValueError(f"its tasks' {key} have an impossible shape")
            return np.array(snapshot[key], np.float64, order="C")

        store.resize(tasks + 1)
        store._slots, store._tasks[folded, _SLOT] = len(folded), np.arange(len(folded))
        store._factors = checked("factors", len(folded), triangular.packed_size(side))
        store._factor_extremes = checked("extremes", len(folded), 2, side)
        rows = checked("rows", sizes.sum(), side)
        store._restart_log(sizes, rows, checked("weights", len(rows)))
        logged = [rows.min(axis=0, initial=np.inf), -rows.max(axis=0, initial=-np.inf)]
        store.extremes = np.minimum(logged, store._factor_extremes.min(axis=0, initial=np.inf))
        return store


@lean_kernel
def _append(
    log: Floats,
    weights: Floats,
    earlier: Ints,
    entries: int,
    known: Ints,
    extremes: Floats,
    factor_extremes: Floats,
    tasks: Ints,
    rows: Floats,
    row_weights: Floats,
    keep: float,
) -> tuple[int, int]:
    """Log the rows of young tasks, and replace each of `tasks` by its slot.

    Gives the log's new length, and the most entries that any of these tasks has there.
    """
    longest = 0
    for i in range(len(tasks)):
        task = tasks[i]
        tasks[i] = slot = known[task, _SLOT]
        for k in range(rows.shape[1]):
            value = rows[i, k]
            extremes[0, k] = value if value < extremes[0, k] else extremes[0, k]
            extremes[1, k] = -value if -value < extremes[1, k] else extremes[1, k]
            if slot == _NONE:
                log[entries, k] = value
            else:
                least, negative = factor_extremes[slot, 0, k], factor_extremes[slot, 1, k]
                factor_extremes[slot, 0, k] = value if value < least else least
                factor_extremes[slot, 1, k] = -value if -value < negative else negative
        if slot == _NONE:
            earlier[entries] = entry = known[task, _NEWEST]
            while keep != 1 and entry != _NONE:
                weights[entry] *= keep
                entry = earlier[entry]
            known[task, _NEWEST], weights[entries] = entries, row_weights[i % len(row_weights)]
            known[task, _LOGGED] += 1
            longest = known[task, _LOGGED] if known[task, _LOGGED] > longest else longest
            entries += 1
    return entries, longest


@lean_kernel
def _read(
    log: Floats,
    weights: Floats,
    earlier: Ints,
    known: Ints,
    factors: Floats,
    tasks: Ints,
    values: Floats,
    starts: Ints,
) -> None:
    side = values.shape[1]
    for i in range(len(tasks)):
        slot, entry, top = known[tasks[i], _SLOT], known[tasks[i], _NEWEST], starts[i]
        done, first = top, 0
        for k in range(side):
            values[top, k] = 0.0
        for j in range(side if slot != _NONE else 0):
            if j == 0 or factors[slot, first] != 0:  # a row without a pivot is empty
                for k in range(side):
                    values[done, k] = factors[slot, np.uint64(first + k - j)] if k >= j else 0.0
                done += 1
            first += side - j
        while entry != _NONE:
            # A rotation moves the row's leading 1 into the task's first row.
            root, head = math.sqrt(weights[entry]), values[top, 0]
            length = math.sqrt(head * head + root * root)
            cosine, sine = head / length, root / length
            for k in range(side):
                above, value = values[top, k], root * log[entry, k]
                values[done, k] = cosine * value - sine * above if k else 0.0
                values[top, k] = cosine * above + sine * value
            done, entry = done + 1, earlier[entry]
        starts[i + 1] = done if done > top else top + 1
