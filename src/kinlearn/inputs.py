"""Checks on what users pass in, and the index from their task ids to rows."""

import math
import zlib
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
TaskId: TypeAlias = int | str
Tasks: TypeAlias = TaskId | Iterable[TaskId] | ArrayLike

# Squares of squares of anything smaller still fit in a float64.
MAX_MAGNITUDE = 1e50
MAX_TASKS = 10_000_000
MAX_FEATURES = 4096
MAX_CANDIDATES = 1_000_000
MAX_HORIZON = 100_000
MAX_STATE_BYTES = 16 * 2**30


class InputError(ValueError):
    """A mistake in what the user passed. The message says what to change; nothing was changed."""


def number(
    name: str, value: object, low: float = 0.0, high: float = math.inf, *, above: bool = False
) -> float:
    """`value` as a finite float in [low, high], or in (low, high] if `above`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        result = float(value)
        if math.isfinite(result) and result <= high and (result > low if above else result >= low):
            return result
    bounds = f"{'above' if above else 'at least'} {low:g}"
    if math.isfinite(high):
        bounds += f" and at most {high:g}"
    raise InputError(f"{name} must be a finite number {bounds}, not {value!r}")


def positive(name: str, value: object) -> float:
    """`value` as a finite float above zero."""
    return number(name, value, above=True)


def whole(name: str, value: object, low: int = 1, high: float = math.inf) -> int:
    """`value` as an int in [low, high]."""
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    bounds = f"from {low} to {high:,}" if math.isfinite(high) else f"of at least {low}"
    raise InputError(f"{name} must be a whole number {bounds}, not {value!r}")


def random_stream(seed: int | np.random.SeedSequence | None, purpose: str) -> np.random.Generator:
    """Random numbers that are independent of `default_rng(seed)`, and of every other `purpose`.

    Users give the same seed to their simulator, to a learner and to its evaluation.
    """
    if not isinstance(seed, np.random.SeedSequence):
        seed = np.random.SeedSequence(None if seed is None else whole("seed", seed, low=0))
    key = (*seed.spawn_key, zlib.crc32(f"kinlearn {purpose}".encode()))
    return np.random.default_rng(np.random.SeedSequence(seed.entropy, spawn_key=key))


def floats(name: str, values: object) -> Floats:
    """`values` as a contiguous float64 array, copied only if need be."""
    try:
        if isinstance(values, np.ndarray) and values.dtype.kind == "c":
            raise TypeError("they are complex")
        if hasattr(values, "mask") and np.ma.is_masked(values):
            raise TypeError("some are masked")
        return np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers: {error}") from None


def finite(name: str, values: object) -> Floats:
    """As `floats`, refusing NaN, infinity and absurd sizes by the first row that holds one."""
    array = floats(name, values)
    if array.size and not (array.min() >= -MAX_MAGNITUDE and array.max() <= MAX_MAGNITUDE):
        table = np.atleast_1d(array)
        place = tuple(np.argwhere(~(np.abs(table) <= MAX_MAGNITUDE))[0])
        raise InputError(
            f"{name} holds {table[place]} in row {place[0]}; "
            f"values must be finite and at most {MAX_MAGNITUDE:g} in size"
        )
    return array


def check_size(what: str, floats_needed: float) -> None:
    """Refuse, before anything is allocated, a state that would pass the memory limit."""
    if 8 * floats_needed > MAX_STATE_BYTES:
        raise InputError(
            f"{what} would need {8 * floats_needed / 2**30:,.0f} GiB; "
            f"the limit is {MAX_STATE_BYTES // 2**30} GiB"
        )


def task_ids(tasks: Any, argument: str = "tasks") -> tuple[list[TaskId], bool]:
    """The ids as a list of plain ints and strings, and whether one bare id was given."""
    if type(tasks) in (int, str):
        return [tasks], True
    if hasattr(tasks, "__array__"):
        array = np.asarray(tasks)
        if array.ndim == 1 and array.dtype.kind in "iu":
            return array.tolist(), False
        tasks = (array[:, 0] if array.shape[1:] == (1,) else array).tolist()
    single = isinstance(tasks, str | bytes) or not isinstance(tasks, Iterable)
    ids = [tasks] if single else list(tasks)
    if not set(map(type, ids)) <= {int, str}:
        ids = [_plain_id(task, row, argument) for row, task in enumerate(ids)]
    return ids, single


def _plain_id(task: object, row: int, argument: str) -> TaskId:
    if isinstance(task, str):
        return str(task)
    if isinstance(task, Integral) and not isinstance(task, bool):
        return int(task)
    raise InputError(f"{argument} holds {task!r} in row {row}; an id is a string or an integer")


class TaskIndex:
    """Task ids in order of arrival, each with its row in the learner's arrays.

    An integer and its decimal text are one task, so that a model fitted from a file of text
    knows store 17. "017" is another.
    """

    def __init__(self, ids: Iterable[TaskId] = ()) -> None:
        self.ids: list[TaskId] = []
        self._rows: dict[TaskId, int] = {}
        self.add(list(ids))

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, ids: list[TaskId]) -> Ints:
        """Each id's row, or -1 for an id never added."""
        rows = self.find_known(ids)
        return np.array([self._row(task) for task in ids], dtype=np.int64) if rows is None else rows

    def find_known(self, ids: list[TaskId]) -> Ints | None:
        """The quick way: each id's row, or None unless all were added in this very form."""
        try:
            return np.fromiter(map(self._rows.__getitem__, ids), np.int64, len(ids))
        except KeyError:
            return None

    def count_with(self, ids: list[TaskId]) -> int:
        """How many tasks there would be after adding `ids`."""
        return len(self) + len({str(task) for task in ids if self._row(task) < 0})

    def add(self, ids: list[TaskId]) -> Ints:
        """Each id's row, giving new ids the next rows."""
        if len(self) + len(ids) > MAX_TASKS and self.count_with(ids) > MAX_TASKS:
            raise InputError(f"tasks would number more than the limit of {MAX_TASKS:,}")
        for task in ids:
            if task not in self._rows:
                row = self._row(task)
                if row < 0:
                    row = len(self.ids)
                    self.ids.append(task)
                self._rows[task] = self._rows[str(task)] = row
        return self.find(ids)

    def _row(self, task: TaskId) -> int:
        return self._rows.get(str(task), -1)
