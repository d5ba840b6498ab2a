"""A log, and which of its columns mean what."""

import os
from collections.abc import Iterable, Mapping
from typing import TypeAlias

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


def as_log(log: Log | TableLike) -> Log:
    return log if isinstance(log, Log) else Log(log)


def _as_list(values: object) -> list[str]:
    if values is None:
        return []
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [as_text(values)]
    return list(map(as_text, values))
