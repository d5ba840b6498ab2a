"""Tables that describe tasks or actions, for a learner that takes raw attributes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from kinlearn.features.columns import Column, Values, to_read, values_in
from kinlearn.features.drafting import matching
from kinlearn.features.recipe import in_words
from kinlearn.inputs import TaskIndex
from kinlearn.offline.logs.log import Log
from kinlearn.offline.logs.rows import WARNING
from kinlearn.tables import Table, Texts, open_table


@dataclass(frozen=True)
class Attributes:
    kind: str  # "task" or "action"
    names: Texts
    columns: list[Column]
    values: Values
    header: list[str]
    warnings: list[str]

    @classmethod
    def read(cls, table: Table, kind: str, key: str | None, log: Log | None = None) -> "Attributes":
        """Every column but the `key`, or those that the options of `log` select."""
        key = table.column(key if key and table.has(key) else kind, kind)
        asked = log.features if log and kind == "action" else []
        ignored = matching(table.columns, log.ignore if log else [])
        names = [n for n in table.matching(asked) or table.columns if n not in (key, *ignored)]
        codes = matching(names, log.categorical if log else [])
        numbers = set(table.numeric(names)) - set(codes)
        columns = [Column(name, None if name in numbers else []) for name in names]
        chunk = table.read(**to_read([], [key], columns))
        places = TaskIndex().add(chunk.text[key].tolist())
        repeated = places != range(len(places))
        table.bad_rows.drop(chunk, repeated, lambda _: f"this {kind} is listed again; list it once")
        values = values_in(chunk, to_read(columns))
        return cls(kind, chunk.text[key], columns, values, table.columns, table.warnings)

    def as_table(self) -> dict[str, Any]:
        """For `describe_tasks` and `describe_actions`."""
        return {**self.values, self.kind: self.names.tolist()}

    def account(self, logged: Collection[str]) -> str:
        """What the table says, and of how many of the `logged` names."""
        described = len(set(self.names).intersection(logged))
        line = (
            f"Attributes of {described:,} of the {len(logged):,} {self.kind}s in the log: "
            f"{in_words(self.columns) or 'none'}."
        )
        return line if described else f"{WARNING}{line} Are their names spelled the same in both?"


def read_attributes(log: Log) -> Sequence[Attributes]:
    found = []
    for kind, source in (("task", log.task_attributes), ("action", log.actions)):
        if source is not None:
            with open_table(source, **log._notation()) as table:
                found.append(Attributes.read(table, kind, getattr(log, kind), log))
    return found
