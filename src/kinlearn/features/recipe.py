"""From a log's columns to the features that a bandit sees, and how a model remembers that."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kinlearn.features.catalogue import Catalogue
from kinlearn.features.columns import Column, Values, to_read
from kinlearn.inputs import Bools, Floats, InputError, Ints, check_size
from kinlearn.tables import BadRows, Chunk, Table, Texts, listed

METADATA_KEY = "encoder"
# Version 2 adds a column's centre and fill. A recipe that needs neither is stored as version 1.
VERSION = 2
# Kept apart, since models that differ only in this can be merged.
SUMMARY_KEY = "log_summary"

# Features are built this many numbers at a time.
BATCH_CELLS = 2**22


class NamedCandidates(NamedTuple):
    """The K actions on offer to each of n requests."""

    features: Floats  # (n, K, d)
    available: Bools  # (n, K)
    actions: Texts  # (n, K) names

    def __repr__(self) -> str:
        return "NamedCandidates({:,} requests, {:,} actions, {:,} features)".format(
            *self.features.shape
        )


@dataclass(frozen=True)
class Recipe:
    """With a the action's features and c the context's, the bandit sees a, each c_j a, then c.

    Where a is the action's name alone, c would add nothing and is left out.

    Attributes:
        typical: The mean of each number of the context. It stands in for a missing value in a
            column that had none when the features were fixed.
        binary: Whether every reward was 0 or 1.
        slots_from_zero: Whether the log had slots, and counted them from 0.
    """

    task: str
    reward: str
    action: str | None
    columns: list[Column]
    context: list[Column]
    catalogue: Catalogue | None
    typical: dict[str, float] = field(default_factory=dict)
    binary: bool = False
    slots_from_zero: bool = False

    @classmethod
    def stored_in(cls, metadata: dict[str, Any]) -> "Recipe | None":
        stored = metadata.get(METADATA_KEY)
        if stored is None:
            return None
        version = stored.get("version") if isinstance(stored, dict) else None
        if version not in (1, VERSION):
            raise InputError(
                f"the model's encoder is version {version} and this release reads up to "
                f"version {VERSION}; upgrade kinlearn"
            )
        return cls(
            stored["task"],
            stored["reward"],
            stored["action"],
            [Column(**column) for column in stored["columns"]],
            [Column(**column) for column in stored["context"]],
            stored["catalogue"] and Catalogue(**stored["catalogue"]),
            **metadata.get(SUMMARY_KEY, {}),
        )

    def store_in(self, metadata: dict[str, Any]) -> None:
        is_plain = not any(
            column.centre or column.has_gaps for column in self.columns + self.context
        )
        metadata[METADATA_KEY] = {
            "version": 1 if is_plain else VERSION,
            "task": self.task,
            "reward": self.reward,
            "action": self.action,
            "columns": [column.stored() for column in self.columns],
            "context": [column.stored() for column in self.context],
            "catalogue": self.catalogue and asdict(self.catalogue),
        }
        metadata[SUMMARY_KEY] = {"typical": dict(self.typical), "binary": self.binary}
        metadata[SUMMARY_KEY] |= {"slots_from_zero": True} if self.slots_from_zero else {}

    def __str__(self) -> str:
        crossed = f" Context, crossed with those: {in_words(self.context)}." if self.context else ""
        return f"Features of the action: {in_words(self.columns)}.{crossed}"

    @cached_property
    def feature_names(self) -> list[str]:
        own, context = _feature_names(self.columns), _feature_names(self.context)
        crossed = [f"{name} * {factor}" for factor in context for name in own]
        return own + crossed + ([] if self.names_only else context)

    @cached_property
    def size(self) -> int:
        own, context = len(_feature_names(self.columns)), len(_feature_names(self.context))
        return own * (1 + context) + (0 if self.names_only else context)

    @property
    def names_only(self) -> bool:
        return [column.name for column in self.columns] == [self.action]

    @property
    def logged_columns(self) -> list[Column]:
        """The columns that describe the action taken, and are known for no other."""
        described = self.catalogue.values if self.catalogue else {}
        return [column for column in self.columns if column.name not in described]

    @property
    def knows_candidates(self) -> bool:
        return not self.logged_columns

    def with_actions(self, table: Table) -> "Recipe":
        """The same features, with the actions of `table` on offer."""
        action = self.action or "action"
        groups = [self.task, self.catalogue.group if self.catalogue else None]
        catalogue = Catalogue.read(
            table,
            action if table.has(action) else None,
            [c for c in self.columns if table.has(c.name) or c not in self.logged_columns],
            next((name for name in groups if name and table.has(name)), None),
        )
        if self.names_only and (new := set(catalogue.actions) - set(self.columns[0].levels or ())):
            raise InputError(
                f"{table.name} lists actions that are new to the model: {listed(sorted(new))}"
            )
        return replace(self, action=action, catalogue=catalogue)

    def merged(self, other: "Recipe") -> "Recipe":
        """The recipe of two models merged, which must have the same features."""
        mine, theirs = self.feature_names, other.feature_names
        if differing := set(mine) ^ set(theirs):
            raise InputError(
                f"only some of the models have {listed(sorted(differing))}; give all the logs "
                "to one fit, which finds the levels in all of them"
            )
        if mine != theirs:
            raise InputError(
                "the models have their features in different orders; fit each with the columns "
                "listed in one order in `features=`"
            )
        if (self.columns, self.context) != (other.columns, other.context):
            raise InputError(
                "the models fill in missing numbers differently; give all the logs to "
                "one fit, or continue one model with the others' logs"
            )
        catalogue = self.catalogue
        if catalogue and other.catalogue:
            catalogue = catalogue.extended(other.catalogue)
        return replace(self, catalogue=catalogue, binary=self.binary and other.binary)

    def to_read(self, *keys: str, logged: bool) -> dict[str, list[str]]:
        """The arguments of `Table.chunks` for logged rows, or else for requests."""
        needed = list(keys)
        if self.catalogue and self.catalogue.group:
            needed.append(self.catalogue.group)
        if logged and self.action and (self.catalogue or self.names_only):
            needed.append(self.action)
        return to_read(self.logged_columns if logged else [], needed, self.context)

    def with_known_actions(self, chunk: Chunk, bad_rows: BadRows) -> Chunk:
        if self.catalogue is None or self.action is None:
            return chunk
        actions = chunk.text[self.action]
        advice = (
            "is not among the model's actions; fit afresh on all the logs to add it"
            if self.names_only
            else "is not in the table of actions; give `actions=` one that lists it"
        )
        unknown = self.catalogue_rows(chunk.text) < 0
        return bad_rows.drop(chunk, unknown, lambda row: f"action {actions[row]!r} {advice}")

    def unknown_levels(self, values: Values) -> dict[str, Texts]:
        """For each category that is among the `values`, those that the model has no level for."""
        columns = [c for c in self.logged_columns + self.context if c.levels and c.name in values]
        found = {c.name: values[c.name][c.codes(values[c.name]) < 0] for c in columns}
        return {name: unknown for name, unknown in found.items() if len(unknown)}

    def encode(self, values: Values) -> Floats:
        """(n, d): the features of the logged actions."""
        rows = self.catalogue_rows(values) if self._described else None
        own = [
            self._described[column.name][rows]
            if column.name in self._described
            else column.encode(values[column.name])
            for column in self.columns
        ]
        return self._crossed(np.hstack(own)[:, None, :], values)[:, 0]

    def offered(self, values: Values) -> Ints:
        """(n, K): the rows of the catalogue that are on offer to each request, padded with -1."""
        catalogue = self.full_catalogue()
        groups = catalogue.groups_of(values)
        rows = catalogue.offered(groups)
        if rows[:, 0].min() < 0:
            raise InputError(
                f"no actions are listed for {catalogue.group} {groups[rows[:, 0].argmin()]!r}; "
                "give `actions=` a table that has some"
            )
        return rows

    def candidates(self, values: Values) -> NamedCandidates:
        catalogue = self.full_catalogue()
        requests = len(catalogue.groups_of(values))
        check_size("the candidates", requests * catalogue.most_offered * self.size)
        rows = self.offered(values)
        names = np.where(rows >= 0, np.array(catalogue.actions, dtype=object)[rows], "")
        return NamedCandidates(self.features_of(rows, values), rows >= 0, names)

    def features_of(self, entries: Ints, values: Values) -> Floats:
        """(n, K, d) for (n, K) rows of the catalogue, each row of them in its context."""
        own = np.concatenate([column[entries] for column in self._described.values()], axis=-1)
        return self._crossed(own, values)

    def full_catalogue(self) -> Catalogue:
        """The catalogue, which must give every feature of every action."""
        if self.catalogue is None or not self.knows_candidates:
            raise InputError(
                "the model has no actions to choose from; give `actions=` a table with the "
                f"columns {listed(column.name for column in self.columns)}"
            )
        return self.catalogue

    def catalogue_rows(self, values: Values) -> Ints:
        assert self.catalogue is not None
        assert self.action is not None
        return self.catalogue.find(self.catalogue.groups_of(values), values[self.action])

    def _crossed(self, own: Floats, values: Values) -> Floats:
        """(n, K, d) from the actions' own features, (n, K, a)."""
        if not self.context:
            return own
        context = np.hstack([self._context_features(c, values[c.name]) for c in self.context])
        parts = [own, (context[:, None, :, None] * own[:, :, None, :]).reshape(*own.shape[:2], -1)]
        if not self.names_only:
            parts.append(np.repeat(context[:, None, :], own.shape[1], axis=1))
        return np.concatenate(parts, axis=-1)

    def _context_features(self, column: Column, values: Any) -> Floats:
        if column.levels is None and not column.has_gaps and np.isnan(values).any():
            if column.name not in self.typical:
                raise InputError(
                    f"{column.name} is missing, and the model knows no usual value for it; give "
                    "one, or fit afresh"
                )
            values = np.where(np.isnan(values), self.typical[column.name], values)
        return column.encode(values)

    @cached_property
    def _described(self) -> dict[str, Floats]:
        """The catalogue's columns, encoded."""
        values = self.catalogue.values if self.catalogue else {}
        return {c.name: c.encode(values[c.name]) for c in self.columns if c.name in values}


def in_words(columns: list[Column]) -> str:
    def words(column: Column) -> str:
        if column.levels is None:
            return column.name + " (sometimes missing)" * column.has_gaps
        return (
            f"{column.name} ({counted(len(column.levels), 'level') if column.levels else 'names'})"
        )

    return listed(map(words, columns), most=40)


def _feature_names(columns: list[Column]) -> list[str]:
    return [name for column in columns for name in column.feature_names]


def batches(length: int, cells_per_row: int) -> list[slice]:
    """Slices of `length` rows, each small enough to build its features at once."""
    step = max(1, BATCH_CELLS // max(1, cells_per_row))
    return [slice(start, start + step) for start in range(0, length, step)]


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"
