"""Tables that describe tasks or actions, for a learner that takes raw attributes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from kinlearn.features.columns import Column, Values, to_read, values_in
from kinlearn.features.drafting import matching
from kinlearn.inputs import TaskIndex
from kinlearn.tables import Table, Texts


@dataclass(frozen=True)
class Attributes:
    kind: str  # "task" or "action"
    names: Texts
    columns: list[Column]
    values: Values
    header: list[str]
    warnings: list[str]

    @classmethod
    def read(
        cls,
        table: Table,
        kind: str,
        key: str | None,
        asked: Sequence[str] = (),
        ignore: Sequence[str] = (),
        categorical: Sequence[str] = (),
        option: str | None = None,
    ) -> Self:
        """Every column but the `key`, or those `asked` for. Each list holds names or patterns.

        The error for a missing key points to `option`.
        """
        key = table.column(key if key and table.has(key) else kind, option)
        ignored = matching(table.columns, ignore)
        names = [n for n in table.matching(asked) or table.columns if n not in (key, *ignored)]
        numbers = set(table.numeric(names)) - set(matching(names, categorical))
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
