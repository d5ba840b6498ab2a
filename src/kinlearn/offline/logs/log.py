"""A log, and which of its columns mean what."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from kinlearn.inputs import Bools, Floats, InputError, Ints
from kinlearn.tables import Chunk, Table, TableLike
from kinlearn.tables.cells import Texts, as_text
from kinlearn.tables.table import BadRows

Names: TypeAlias = str | Iterable[str]

# Anything smaller is a zero that rounding has hidden, and its weight would overflow.
MIN_PROPENSITY = 1e-30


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


def read_selected(
    table: Table, wanted: dict[str, list[str]], where: dict[str, list[str]]
) -> Iterator[Chunk]:
    """The `wanted` columns of the rows that `where` keeps."""
    extra = [name for name in where if name not in wanted["text"]]
    for chunk in table.chunks(
        wanted["text"] + extra, wanted["numbers"], wanted["blank_ok"] + extra
    ):
        for name, values in where.items():
            chunk = chunk.take(np.isin(chunk.text[name], values))
        yield chunk


@dataclass(frozen=True)
class Choices:
    """What was on offer in each of some logged rows."""

    count: int  # K
    taken: Ints  # (n,): the logged action's place among the K
    offer: Callable[[slice], tuple[Floats, Bools]]  # rows' features (m, K, d) and mask (m, K)
    stored_cells: int = 0


@dataclass(frozen=True)
class Rows:
    """Logged rows, encoded. The last three are read for evaluation only, if the log has them."""

    tasks: Texts
    features: Floats
    rewards: Floats
    propensities: Floats | None = None
    targets: Floats | None = None
    choices: Choices | None = None


@dataclass
class Tally:
    """What came of reading one source."""

    name: str = ""
    format: str = ""
    rows: int = 0
    bad_rows: BadRows = field(default_factory=BadRows)
    notes: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        lines = [f"Read {counted(self.rows, 'row')} from {self.name} ({self.format})."]
        if self.bad_rows.count:
            skipped = counted(self.bad_rows.count, "bad row")
            lines.append(f"Skipped {skipped}. The first: {self.bad_rows.first}.")
        return lines + self.notes


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
