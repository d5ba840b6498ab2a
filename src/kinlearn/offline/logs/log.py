"""A log, and which of its columns mean what."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from kinlearn.inputs import InputError
from kinlearn.tables import TableLike, as_text

Names: TypeAlias = str | Iterable[str]


class Log:
    """One or more tables of logged decisions, or files written by `DecisionLog`.

    Args:
        sources: Paths or data frames. Each is a shard of one log.
        task, action, reward, propensity: The names of those columns, if they are others.
        features: Columns that describe the action, in the log or in `actions`, as names or
            patterns such as `"f_*"`.
        context: Columns that describe the situation. Each is crossed with the action's features.
        categorical: Columns of numbers that are codes and not amounts.
        ignore: Columns not to use.
        actions: A table with a row for each action, or for each task and action.
        where: Keep only the rows in which these columns have these values, one or a list each.
        skip_bad_rows: Count rows that cannot be read, where the default is to stop at the first.
        weight: A column that says how many such rows each one stands for.
        cluster: The column, or columns, of the group for which a decision was made, such as a
            classroom. Evaluation then treats only whole groups as independent.
        time: A column of dates or numbers. Evaluation then fits on the past and judges on the
            future, and allows for a usual reward that changes.
        slot: A column with each action's place in a slate, from 0 or, if no row has 0, from 1.
        offered: A column with the names that were on offer in each row, as a JSON list.
        task_attributes: For a `Decider`, a table with a row for each task.
        encoding: That of the files, if it is not UTF-8, UTF-16 or Windows-1252.
        thousands: "." or ",", to settle what 1.250 and 1,250 mean.
        day_first: Whether 01/02/2024 is in February.
    """

    def __init__(
        self,
        *sources: TableLike,
        task: str | None = None,
        action: str | None = None,
        reward: str | None = None,
        propensity: str | None = None,
        features: Names = (),
        context: Names = (),
        categorical: Names = (),
        ignore: Names = (),
        actions: TableLike = None,
        where: Mapping[str, object] | None = None,
        skip_bad_rows: bool = False,
        weight: str | None = None,
        cluster: Names | None = None,
        time: str | None = None,
        slot: str | None = None,
        offered: str | None = None,
        task_attributes: TableLike = None,
        encoding: str | None = None,
        thousands: str | None = None,
        day_first: bool | None = None,
    ) -> None:
        if not sources:
            raise InputError("name at least one log")
        files = [os.path.realpath(s) for s in sources if isinstance(s, str | os.PathLike)]
        if len(set(files)) < len(files):
            raise InputError(f"{max(files, key=files.count)} is named twice; name each log once")
        self.sources = sources
        self.task, self.action, self.reward, self.propensity = task, action, reward, propensity
        self.features, self.context = _as_list(features), _as_list(context)
        self.categorical, self.ignore = _as_list(categorical), _as_list(ignore)
        self.actions = actions
        self.where = {name: _as_list(values) for name, values in (where or {}).items()}
        self.skip_bad_rows = skip_bad_rows
        self.weight, self.cluster, self.time = weight, _as_list(cluster), time
        self.slot, self.offered, self.task_attributes = slot, offered, task_attributes
        self.encoding, self.thousands, self.day_first = encoding, thousands, day_first

    def __repr__(self) -> str:
        def short(value: object) -> str:
            is_short = isinstance(value, str | bool | os.PathLike) or value is self.where
            is_names = isinstance(value, list) and all(isinstance(v, str) for v in value)
            return repr(value) if is_short or is_names else f"<{type(value).__name__}>"

        given = [
            f"{name}={short(value)}"
            for name, value in vars(self).items()
            if name != "sources" and value is not None and not _is_empty(value)
        ]
        more = [f"and {len(self.sources) - 3:,} more"] * (len(self.sources) > 3)
        return f"Log({', '.join([*map(short, self.sources[:3]), *more, *given])})"

    def _notation(self) -> dict[str, Any]:
        """The options of `open_table` that hold for every table of this log."""
        return {"encoding": self.encoding, "thousands": self.thousands, "day_first": self.day_first}


def _is_empty(value: object) -> bool:
    return isinstance(value, bool | list | dict) and not value


def as_log(log: Log | TableLike) -> Log:
    if isinstance(log, list | tuple) and not all(isinstance(each, Mapping) for each in log):
        return Log(*log)  # shards, and not records
    return log if isinstance(log, Log) else Log(log)


def _as_list(values: object) -> list[str]:
    if values is None:
        return []
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [as_text(values)]
    return list(map(as_text, values))
