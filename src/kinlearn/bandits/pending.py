"""Decisions that wait for their rewards."""

import secrets
from typing import Any, Self

import numpy as np

from kinlearn.inputs import Floats, InputError, Ints
from kinlearn.kernels.growing import resized
from kinlearn.kernels.jit import formula, lean_kernel

_CLOSED = _NOWHERE = -1
_LEAST_ROOM = 1024
# Ids stay exact in JSON and in floats. A copy starts clear of a new learner's, with room to count.
_ID_LIMIT, _ID_MARGIN = 2**53, 2**44


class Pending:
    """At most `limit` open decisions in order of age; past that, the oldest expire.

    A decision has a place, at which `rows` holds its task and `payload` the floats that its owner
    needs to learn from it. The owner may rewrite both. Places hold until the next `add`.

    Closed decisions stay in place until room is needed, and ids are found through a hash table, so
    each costs constant time on average.
    """

    def __init__(self, width: int, limit: int) -> None:
        self.limit = limit
        self._first_id = self.next_id = self.open = self._start = self._stop = 0
        self.ids, self.rows = np.zeros((2, 0), dtype=np.int64)
        self.payload = np.zeros((0, width))
        self._table = np.full(1, _NOWHERE)

    def renew_ids(self) -> None:
        """Count from a random place, so that no other copy gives the same ids."""
        self._first_id = self.next_id = _ID_MARGIN + secrets.randbelow(_ID_LIMIT - 2 * _ID_MARGIN)

    def add(
        self, rows: Ints, payload: Floats, ids: Ints | None = None, actions: Ints | None = None
    ) -> Ints:
        """Open a decision for each row, and return the ids. Any given ones must not be open.

        `payload` is (n, width). With `actions` it is (n or 1, K, width), and they pick from it.
        What must change together changes in one statement, so Ctrl-C can come at any point.
        """
        if actions is None:
            payload, actions = payload[:, None], np.zeros(len(rows), np.int64)
        if payload.shape[2] != self.payload.shape[1]:
            raise ValueError("the pending decisions have another width")
        size = len(rows)
        if self.open + size > self.limit:
            staying = self.limit - size
            self._start, self.open = _expire(self.rows, self._start, self.open - staying), staying
        if self._stop + size > len(self.ids):
            self._compact(max(2 * self.open + size, _LEAST_ROOM))
        if ids is None:
            ids = np.arange(self.next_id, self.next_id + size)
            self.next_id += size
        _append(
            self._table, self.ids, self.rows, self.payload, self._stop, ids, rows, payload, actions
        )
        self._stop, self.open = self._stop + size, self.open + size
        return ids

    def _compact(self, room: int) -> None:
        kept, table = self.open_places(), np.full(2 << room.bit_length(), _NOWHERE)
        arrays: list[Any] = [self.ids, self.rows, self.payload]
        if len(kept) or room != len(self.ids):
            arrays = [resized(array[kept], room) for array in arrays]
        _enter(table, arrays[0], 0, len(kept))
        state: Any = *arrays, table, 0, len(kept)
        self.ids, self.rows, self.payload, self._table, self._start, self._stop = state

    def open_places(self) -> Ints:
        return self._start + np.flatnonzero(self.rows[self._start : self._stop] != _CLOSED)

    def find(self, ids: Ints, *, once: bool = False) -> tuple[Ints, int]:
        """The place of each open decision or else -1, and how many are not found.

        With `once`, an id that is given again is not found again.
        """
        places = np.empty_like(ids)  # a kernel is slow to return an array
        return places, _find(
            self._table, self.ids, self.rows, self._start, self._stop, ids, once, places
        )

    def refusal(self, ids: Ints, row: int) -> InputError:
        """Why `find` did not find ids[row]."""
        cause = "has its reward already, has expired, or belongs to a removed task"
        if ids[row] in ids[:row]:
            cause = "is given twice"
        elif not self._first_id <= ids[row] < self.next_id:
            earlier = f" by this copy of the model, or {cause}"
            cause = "was never issued" + (earlier if self._first_id or ids[row] < 0 else "")
        return InputError(f"decision id {ids[row]} in row {row} {cause}")

    def close(self, places: Ints) -> None:
        """Drop the decisions at these places, which are open and distinct."""
        self.rows[places], self.open = _CLOSED, self.open - len(places)

    def renumber(self, new_rows: Ints) -> None:
        """Follow tasks to their new rows; -1 drops a task's decisions."""
        places = self.open_places()
        self.rows[places] = new_rows[self.rows[places]]
        self.open = len(self.open_places())

    def widen(self, width: int) -> None:
        """Give the payload at least this many columns. New ones hold NaN."""
        if (extra := width - self.payload.shape[1]) > 0:
            self.payload = np.pad(self.payload, ((0, 0), (0, extra)), constant_values=np.nan)

    def snapshot(self) -> dict[str, Any]:
        kept = self.open_places()
        ids, rows, payload = self.ids[kept], self.rows[kept], self.payload[kept]
        return {"ids": ids, "rows": rows, "payload": payload}

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any], limit: int, tasks: int) -> Self:
        # Kernels do not check their indexes, so a file's arrays are checked here.
        size, width = snapshot["payload"].shape
        if size > limit or (size and not width):
            raise ValueError("its pending decisions have an impossible shape")
        pending = cls(width, limit)
        rows = np.arange(tasks)[snapshot["rows"]].reshape(size)
        pending.add(rows, snapshot["payload"], snapshot["ids"].astype(np.int64).reshape(size))
        pending.renew_ids()
        return pending


@formula
def _first_slot(decision: int, size: int) -> int:
    """Fibonacci hashing, which spreads runs of consecutive ids over the table."""
    return ((decision * -0x61C8864680B583EB) >> 32) & (size - 1)


@lean_kernel
def _enter(table: Ints, ids: Ints, start: int, stop: int) -> None:
    for place in range(start, stop):
        slot = _first_slot(ids[place], len(table))
        while table[slot] != _NOWHERE and ids[table[slot]] != ids[place]:
            slot = (slot + 1) & (len(table) - 1)
        table[slot] = place


@lean_kernel
def _append(
    table: Ints,
    ids: Ints,
    rows: Ints,
    payload: Floats,
    start: int,
    new_ids: Ints,
    new_rows: Ints,
    offered: Floats,
    actions: Ints,
) -> None:
    for i in range(len(new_rows)):
        ids[start + i], rows[start + i] = new_ids[i], new_rows[i]
        for j in range(payload.shape[1]):
            payload[start + i, j] = offered[i if len(offered) > 1 else 0, actions[i], j]
    _enter(table, ids, start, start + len(new_rows))


@lean_kernel
def _find(
    table: Ints,
    ids: Ints,
    rows: Ints,
    start: int,
    stop: int,
    wanted: Ints,
    once: bool,
    places: Ints,
) -> int:
    missing = 0
    for i in range(len(wanted)):
        slot = _first_slot(wanted[i], len(table))
        while table[slot] != _NOWHERE and ids[table[slot]] != wanted[i]:
            slot = (slot + 1) & (len(table) - 1)
        places[i] = place = table[slot]
        if not start <= place < stop or rows[place] < 0:
            places[i], missing = _NOWHERE, missing + 1
        elif once:  # it passes for closed until the search ends
            rows[place] = -2 - rows[place]
    for i in range(len(places) if once else 0):
        if places[i] != _NOWHERE:
            rows[places[i]] = -2 - rows[places[i]]
    return missing


@lean_kernel
def _expire(rows: Ints, start: int, count: int) -> int:
    while count > 0:
        count -= rows[start] != _CLOSED
        start += 1
    return start
