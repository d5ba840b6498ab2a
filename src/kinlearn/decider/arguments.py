"""Checks that turn a decider's arguments into names, columns and arrays. They change nothing."""

import datetime
import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinlearn.bandits.arguments import availability, reward_vector
from kinlearn.bandits.feature_names import column_names
from kinlearn.decider import settings
from kinlearn.features.vocabulary import Values
from kinlearn.inputs import (
    MAX_CANDIDATES,
    MAX_MAGNITUDE,
    Bools,
    Floats,
    InputError,
    Ints,
    TaskId,
    Tasks,
    check_size,
    finite,
    positive,
    task_ids,
)
from kinlearn.tables import TableLike, name_key, read_columns

Columns = dict[str, Values]


class Requests(NamedTuple):
    tasks: list[TaskId]
    single: bool  # whether one bare task was given
    actions: list[TaskId]  # row after row
    shape: tuple[int, int]  # of the actions; one row may stand for all requests
    context: Columns
    available: Bools | None

    @property
    def context_rows(self) -> int:
        return max(map(len, self.context.values())) if self.context else 1

    def names_at(self, places: Ints) -> list[TaskId]:
        """The actions at these places in each request, row after row."""
        if self.shape[0] > 1:
            places = places + self.shape[1] * np.arange(len(places))[:, None]
        return [self.actions[place] for place in places.ravel().tolist()]

    def shaped(self, values: Floats) -> Floats:
        return values[0] if self.single else values


class History(NamedTuple):
    tasks: list[TaskId]
    actions: list[TaskId]
    rewards: Floats
    context: Columns
    times: Floats | None
    slots: Floats | float
    weights: Floats | float


def requests(tasks: Tasks, actions: Any, context: Any, available: ArrayLike | None) -> Requests:
    ids, single = task_ids(tasks)
    offered, shape = flat_names("actions", actions)
    if not (len(shape) == 1 or (len(shape) == 2 and shape[0] in (1, len(ids)))):
        raise InputError(
            f"actions must be a list of K names, or (n, K) for the n = {len(ids)} tasks, not "
            f"{shape if shape else repr(actions)}"
        )
    if not 1 <= (count := shape[-1]) <= MAX_CANDIDATES:
        raise InputError(f"actions must hold 1 to {MAX_CANDIDATES:,} names, not {count:,}")
    if not single:
        check_size(f"scoring {count:,} actions for {len(ids):,} tasks", 10 * len(ids) * count)
    columns = {} if context is None else _context(context, len(ids))
    mask = None if available is None else availability(available, len(ids), count)
    if mask is not None and (labels := column_names(available)):
        mask = _by_name(mask, labels, offered)
    return Requests(ids, single, offered, (len(offered) // count, count), columns, mask)


def _by_name(mask: Bools, labels: list[str], actions: list[TaskId]) -> Bools:
    """A frame's columns in the order of the actions. Labels that name none go by position."""
    places, names = {label: place for place, label in enumerate(labels)}, list(map(str, actions))
    if labels == list(map(str, range(len(labels)))):  # a frame's own numbers, perhaps
        if set(names) == set(labels) and names != labels * (len(names) // len(labels)):
            raise InputError(
                "available has the labels 0, 1, ..., which may be places or actions; give an array"
            )
        return mask
    if set(map(name_key, labels)).isdisjoint(map(name_key, names)):
        return mask
    if missing := [name for name in names if name not in places]:
        raise InputError(f"available names its columns by action, but has none for {missing[0]!r}")
    columns = np.reshape([places[name] for name in names], (-1, len(labels)))
    return np.take_along_axis(mask, columns, axis=1)


def flat_names(argument: str, names: Any) -> tuple[list[TaskId], tuple[int, ...]]:
    """Strings and integers from lists or an array of any depth, with their shape."""
    if type(names) is list and set(map(type, names)) <= {int, str}:
        return names, (len(names),)
    if type(names) is np.ndarray and names.dtype.kind in "iuU":
        return names.ravel().tolist(), names.shape
    if (
        isinstance(names, Iterable)
        and not isinstance(names, str)
        and not hasattr(names, "__array__")
    ):
        names = list(names)
    array = np.asarray(names, dtype=object)
    cells = array.ravel().tolist()
    if array.ndim == 1 and any(isinstance(cell, list | tuple | np.ndarray) for cell in cells):
        raise InputError(
            f"the rows of {argument} differ in length; pad them with any name, and use `available=`"
        )
    return task_ids(cells, argument)[0], array.shape


def name_array(names: list[TaskId]) -> NDArray[Any]:
    if set(map(type, names)) <= {int}:
        with suppress(OverflowError):
            return np.array(names, dtype=np.int64)
    return np.array(names, dtype=object)


def given_ids(ids: Any, size: int, top: int | None) -> list[TaskId]:
    """The caller's id for each slot of each request."""
    names, shape = flat_names("ids", ids)
    if len(names) == size * (top or 1):
        return names
    if top and len(names) == size:
        return [f"{name}/{slot}" for name in names for slot in range(top)]
    raise InputError(f"ids must hold one id for each of the {size} tasks, not shape {shape}")


def own_ids(ids: list[TaskId]) -> Ints:
    """The caller's ids as negative numbers, which a decider never issues itself."""
    digests = (hashlib.blake2b(repr(str(each)).encode(), digest_size=8).digest() for each in ids)
    return np.asarray(np.frombuffer(b"".join(digests), dtype="<i8") | np.int64(-(2**63)))


def seconds(time: Any, size: int) -> Floats:
    """`size` times, from numbers or datetimes; one stands for all."""
    values = [time] if np.ndim(time) == 0 else time
    if np.asarray(values).dtype.kind in "iuf":
        times = finite("time", values)
    else:
        times = np.asarray(read_columns({"time": values}, times=["time"])["time"], np.float64)
    if times.shape not in ((1,), (size,)):
        raise InputError(f"time must be one value or {size}, one a row, not shape {times.shape}")
    return np.full(size, times)


def duration(half_life: object) -> float | None:
    if isinstance(half_life, np.timedelta64):
        half_life = float(half_life / np.timedelta64(1, "s"))
    elif isinstance(half_life, datetime.timedelta):
        half_life = half_life.total_seconds()
    return None if half_life is None else positive("half_life", half_life)


def history(log: TableLike, context: Sequence[str], roles: Mapping[str, str | None]) -> History:
    """`roles` names the columns of the time, the slot and the weight, where there are any."""
    context = [context] if isinstance(context, str) else list(context)
    if clash := {"task", "action", "reward"}.intersection(context):
        raise InputError(f"context names {clash.pop()!r}, which is not known before a decision")
    _check_width("context", len(context), settings.MAX_CONTEXT)
    time, slot, weight = roles["time"], roles["slot"], roles["weight"]
    numbers = ["reward", *filter(None, (slot, weight))]
    times = [time] if time else []
    columns: Any = log
    if not _is_plain(log, ["task", "action", *numbers, *times, *context], numbers):
        columns = read_columns(log, ["task", "action"], numbers, times, context)
    tasks, actions = (task_ids(columns[name], name)[0] for name in ("task", "action"))
    slots = finite(slot, columns[slot]) if slot else 0.0
    if np.any(slots < 0) or np.any(slots % 1):
        raise InputError(f"the column {slot!r} must hold whole numbers that count slots from 0")
    weights = finite(weight, columns[weight]) if weight else 1.0
    if np.any(weights < 0):
        raise InputError(f"the column {weight!r} holds a negative weight")
    return History(
        tasks,
        actions,
        reward_vector(columns["reward"], len(tasks)),
        _columns({name: columns[name] for name in context}),
        seconds(columns[time], len(tasks)) if time else None,
        slots,
        weights,
    )


def descriptions(table: TableLike, key: str) -> list[tuple[list[TaskId], Columns]]:
    """Names and their attributes. Records that have different keys come in different parts."""
    if isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        parts: dict[tuple[int, tuple[str, ...]], list[Mapping[str, Any]]] = {}
        turns: Counter[str] = Counter()  # a name's later record must come in a later part
        for record in table:
            turns[whose := str(record.get(key))] += 1
            parts.setdefault((turns[whose], tuple(record)), []).append(record)
        tables = (
            {name: [row[name] for row in rows] for name in keys}
            for (_, keys), rows in sorted(parts.items(), key=lambda part: part[0][0])
        )
        return [part for each in tables for part in descriptions(each, key)]
    columns: Any = table
    if not (isinstance(table, Mapping) and _is_plain(table, [key, *table], [])):
        columns = read_columns(table, [key])
    _check_width(f"the table of {key}s", len(columns) - 1, settings.MAX_ATTRIBUTES)
    attributes = _columns({name: values for name, values in columns.items() if name != key})
    return [(task_ids(columns[key], key)[0], attributes)]


def _is_plain(table: object, names: list[str], numbers: list[str]) -> bool:
    """Whether these columns are lists or arrays of one length, which need no reader of tables."""
    if not isinstance(table, dict):
        return False
    columns: list[Any] = [table.get(name) for name in names]
    return (
        all(type(each) is list or (type(each) is np.ndarray and each.ndim == 1) for each in columns)
        and len(set(map(len, columns))) == 1
        and all(np.asarray(table[name]).dtype.kind in "biuf" for name in numbers)
    )


def _context(context: Any, size: int) -> Columns:
    if getattr(context, "ndim", None) == 1 and hasattr(context, "to_dict"):
        context = context.to_dict()  # one row of a pandas frame
    elif isinstance(context, np.ndarray | str | Real):
        raise InputError(
            f"context must be a dict or a data frame, which name its columns, not {context!r:.40}"
        )
    elif hasattr(context, "ndim") or hasattr(context, "get_columns"):  # a pandas or Polars frame
        context = {str(name): context[name] for name in context.columns}
    columns = context if isinstance(context, Mapping) else read_columns(context)
    _check_width("context", len(columns), settings.MAX_CONTEXT)
    checked = _columns(columns)
    for name, values in checked.items():
        if len(values) not in (1, size):
            raise InputError(f"context {name!r} has {len(values)} values, for {size} tasks")
    return checked


def _columns(given: Mapping[str, Any]) -> Columns:
    """The spellings of one name are one column, so long as no row has a value under two."""
    columns: Columns = {}
    spellings: dict[str, str] = {}
    for name, cells in given.items():
        values = _values(name, cells)
        first = spellings.setdefault(name_key(name), name)
        if first != name:
            pairs = list(zip(columns[first], values, strict=False))
            are_apart = all(_is_gap(one) or _is_gap(other) for one, other in pairs)
            if not are_apart or len(columns[first]) != len(values):
                raise InputError(f"{first!r} and {name!r} name the same column; rename one")
            values = [other if _is_gap(one) else one for one, other in pairs]
        columns[first] = values
    return columns


def _is_gap(cell: object) -> bool:
    return cell is None or cell != cell


def _check_width(what: str, columns: int, most: int) -> None:
    if columns > most:
        raise InputError(f"{what} has {columns:,} columns; the limit is {most:,}")


def _values(name: object, values: Any) -> Values:
    """A column, or one value as a column of one."""
    if not isinstance(name, str):
        raise InputError(f"the name of a column must be text, not {name!r}")
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "biuf":
        numbers = values.astype(np.float64)
        finite(f"the column {name!r}", np.where(np.isnan(numbers), 0, numbers))
        return numbers
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "OU":
        values = values.tolist()
    if type(values) in (list, tuple, range):
        return [_cell(name, value) for value in values]
    if isinstance(values, str) or np.ndim(values) == 0:
        return [_cell(name, values)]
    if hasattr(values, "to_list") and str(values.dtype).lower() in ("object", "str", "string"):
        # Text stays text, as in a list: what it means must not depend on the rest of its batch.
        return _values(name, values.to_list())
    return _values(name, read_columns({name: values})[name])


def _cell(name: str, value: Any) -> float | str | None:
    if value is None or type(value) is str:
        return value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float | Real | np.bool_):
        if abs(cast(float, value)) <= MAX_MAGNITUDE:
            return float(value)
        if value != value:
            return None
    elif not isinstance(value, Iterable):
        return _cell(name, read_columns({name: [value]})[name].item())
    raise InputError(
        f"the column {name!r} holds {value!r:.40}; use text, None, or a number of at most "
        f"{MAX_MAGNITUDE:g} in size"
    )
