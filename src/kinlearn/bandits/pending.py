"""Decisions that wait for their rewards."""

from typing import Any, Self

import numpy as np

from kinlearn.inputs import Bools, Floats, InputError, Ints
from kinlearn.kernels.growing import resized
from kinlearn.kernels.jit import kernel

_CLOSED = -1


class Pending:
    """At most `limit` open decisions in order of id; past that, the oldest expire.

    Closed ones stay in place until room is needed, so each costs constant time on average.
    """

    def __init__(self, dimension: int, limit: int) -> None:
        self.limit = limit
        self.next_id = 0
        self.open = 0
        self._start = self._stop = 0
        self._ids = np.zeros(0, dtype=np.int64)
        self._rows = np.zeros(0, dtype=np.int64)
        self._features = np.zeros((0, dimension))

    def add(self, rows: Ints, features: Floats, actions: Ints) -> Ints:
        """Open a decision for features[i, actions[i]] in each row, and return the ids."""
        size = len(rows)
        if self.open + size > self.limit:
            self._start = _expire(self._rows, self._start, self.open + size - self.limit)
            self.open = self.limit - size
        if self.open == 0:
            self._start = self._stop = 0
        if self._stop + size > len(self._ids):
            self._compact(max(2 * self.open + size, 64))
        stop = self._stop
        ids = _append(
            self._ids, self._rows, self._features, stop, self.next_id, rows, features, actions
        )
        self._stop += size
        self.next_id += size
        self.open += size
        return ids

    def _compact(self, room: int) -> None:
        kept = self._open_places()
        self._ids = resized(self._ids[kept], room)
        self._rows = resized(self._rows[kept], room)
        self._features = resized(self._features[kept], room)
        self._start, self._stop = 0, len(kept)

    def _open_places(self) -> Ints:
        return self._start + np.flatnonzero(self._rows[self._start : self._stop] != _CLOSED)

    def holds(self, ids: Ints) -> Bools:
        return np.isin(ids, self._ids[self._open_places()])

    def close(self, ids: Ints) -> tuple[Ints, Floats]:
        """Close all of these decisions and return their rows and features, or close none."""
        rows, features, bad = _close(
            self._ids, self._rows, self._features, self._start, self._stop, ids
        )
        if bad >= 0:
            if not 0 <= ids[bad] < self.next_id:
                cause = "was never issued"
            elif ids[bad] in ids[:bad]:
                cause = "is given twice"
            else:
                cause = "has its reward already, has expired, or belongs to a removed task"
            raise InputError(f"decision id {ids[bad]} in row {bad} {cause}")
        self.open -= len(ids)
        return rows, features

    def reopen(self, ids: Ints, rows: Ints) -> None:
        """Undo `close`."""
        places = self._start + np.searchsorted(self._ids[self._start : self._stop], ids)
        self._rows[places] = rows
        self.open += len(ids)

    def renumber(self, new_rows: Ints) -> None:
        """Follow tasks to their new rows; -1 drops a task's decisions."""
        places = self._open_places()
        self._rows[places] = new_rows[self._rows[places]]
        self.open = len(self._open_places())

    def snapshot(self) -> dict[str, Any]:
        kept = self._open_places()
        return {
            "next_id": self.next_id,
            "ids": self._ids[kept],
            "rows": self._rows[kept],
            "features": self._features[kept],
        }

    @classmethod
    def from_snapshot(
        cls, snapshot: dict[str, Any], limit: int, tasks: int, dimension: int
    ) -> Self:
        pending = cls(dimension, limit)
        pending.next_id = snapshot["next_id"]
        pending.open = pending._stop = size = len(snapshot["ids"])
        # Kernels do not check their indexes, so a file's arrays are checked here.
        pending._ids = snapshot["ids"].astype(np.int64).reshape(size)
        pending._rows = np.arange(tasks)[snapshot["rows"]].reshape(size)
        pending._features = snapshot["features"].astype(np.float64).reshape(size, dimension)
        return pending


@kernel
def _append(
    ids: Ints,
    rows: Ints,
    features: Floats,
    place: int,
    first_id: int,
    new_rows: Ints,
    offered: Floats,
    actions: Ints,
) -> Ints:
    new_ids = np.empty(len(new_rows), dtype=np.int64)
    for i, row in enumerate(new_rows):
        ids[place + i] = new_ids[i] = first_id + i
        rows[place + i] = row
        chosen = offered[i if len(offered) > 1 else 0, actions[i]]
        for j in range(len(chosen)):
            features[place + i, j] = chosen[j]
    return new_ids


@kernel
def _expire(rows: Ints, start: int, count: int) -> int:
    while count > 0:
        count -= rows[start] != _CLOSED
        start += 1
    return start


@kernel
def _close(
    ids: Ints, rows: Ints, features: Floats, start: int, stop: int, wanted: Ints
) -> tuple[Ints, Floats, int]:
    """Also returns the first place in `wanted` that is not open, or -1."""
    places, found_rows = np.empty_like(wanted), np.empty_like(wanted)
    found_features = np.empty((len(wanted), features.shape[1]))
    for i, decision in enumerate(wanted):
        low, high = start, stop
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if ids[middle] < decision else (low, middle)
        if low == stop or ids[low] != decision or rows[low] == _CLOSED:
            for earlier in range(i):
                rows[places[earlier]] = found_rows[earlier]
            return found_rows, found_features, i
        places[i], found_rows[i], rows[low] = low, rows[low], _CLOSED
        for j in range(features.shape[1]):
            found_features[i, j] = features[low, j]
    return found_rows, found_features, -1
