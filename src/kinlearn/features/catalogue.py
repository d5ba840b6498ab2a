"""The actions on offer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from kinlearn.features.columns import Column, Values, positions, to_read, values_in
from kinlearn.inputs import MAX_CANDIDATES, InputError, Ints
from kinlearn.tables import Table, Texts


@dataclass(frozen=True)
class Catalogue:
    """The actions on offer, with the values of the columns that describe them.

    If there is a `group` column, such as the task, each of its values has its own actions.
    """

    actions: list[str]
    values: dict[str, list[Any]] = field(default_factory=dict)
    group: str | None = None
    groups: list[str] = field(default_factory=list)

    @classmethod
    def read(
        cls, table: Table, action: str | None, columns: Sequence[Column], group: str | None
    ) -> "Catalogue":
        """Without an `action` column, the actions are named by their row, from 0."""
        wanted = to_read(columns, [key for key in (action, group) if key])
        chunk = table.read(**wanted)
        if len(chunk) > MAX_CANDIDATES:
            raise InputError(f"{table.name} has more actions than the limit of {MAX_CANDIDATES:,}")
        values = values_in(chunk, wanted)
        catalogue = cls(
            chunk.text[action].tolist() if action else list(map(str, range(len(chunk)))),
            {column.name: values[column.name].tolist() for column in columns},
            group,
            chunk.text[group].tolist() if group else [],
        )
        seen = set()
        for row, key in enumerate(catalogue._keys):
            if key in seen:
                raise InputError(
                    f"{chunk.where(row)}: action {key[1]!r} is listed again; "
                    "list each action once, or once for each task"
                )
            seen.add(key)
        return catalogue

    def extended(self, other: "Catalogue") -> "Catalogue":
        """This catalogue, and after it the actions that only `other` lists."""
        if (self.group, list(self.values)) != (other.group, list(other.values)):
            raise InputError("the models' tables of actions have different columns; use one table")
        new = [row for row, key in enumerate(other._keys) if key not in self._index]

        def joined(mine: list[Any], theirs: list[Any]) -> list[Any]:
            return mine + [theirs[row] for row in new]

        return Catalogue(
            joined(self.actions, other.actions),
            {name: joined(values, other.values[name]) for name, values in self.values.items()},
            self.group,
            joined(self.groups, other.groups) if self.group else [],
        )

    def groups_of(self, values: Values) -> Any:
        rows = len(next(iter(values.values())))
        return values[self.group] if self.group else np.full(rows, "", dtype=object)

    def find(self, groups: Iterable[str], actions: Iterable[str]) -> Ints:
        """Each action's row, or -1."""
        return positions(self._index, zip(groups, actions, strict=True))

    def offered(self, groups: Texts) -> Ints:
        """(n, K): the rows of each group's actions, padded with -1."""
        index, members = self._members
        return members[positions(index, groups)]

    @property
    def most_offered(self) -> int:
        return int(self._members[1].shape[1])

    @cached_property
    def _keys(self) -> list[tuple[str, str]]:
        return list(zip(self.groups or repeat(""), self.actions, strict=False))

    @cached_property
    def _index(self) -> dict[tuple[str, str], int]:
        return {key: row for row, key in enumerate(self._keys)}

    @cached_property
    def _members(self) -> tuple[dict[str, int], Ints]:
        """Each group's row in a table of its actions, whose last row is for unknown groups."""
        by_group: dict[str, list[int]] = {}
        for row, (group, _) in enumerate(self._keys):
            by_group.setdefault(group, []).append(row)
        members = np.full((len(by_group) + 1, max(map(len, by_group.values()))), -1)
        for place, rows in enumerate(by_group.values()):
            members[place, : len(rows)] = rows
        return {group: place for place, group in enumerate(by_group)}, members
