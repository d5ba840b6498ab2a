"""The tables of a log as a stream of checked rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kinlearn.features.columns import Column, values_in
from kinlearn.features.descriptions import Attributes
from kinlearn.features.recipe import Recipe, batches, counted
from kinlearn.features.survey import Survey
from kinlearn.inputs import MAX_FEATURES, Floats, InputError
from kinlearn.offline.logs.rows import MIN_PROPENSITY, WARNING, Rows, Tally, offered_names
from kinlearn.tables import BadRows, Chunk, Table, TableLike, open_table

MAX_WEIGHT = 1e12
MAX_SLOT = 999
# A learner of names needs no features. They are built for its rivals if there are at most so many.
MAX_RIVAL_FEATURES = 400


@dataclass(frozen=True)
class Roles:
    """The columns that are read beside those of the recipe."""

    weight: str | None = None
    propensity: str | None = None
    target: str | None = None
    time: str | None = None
    slot: str | None = None
    offered: str | None = None
    cluster: Sequence[str] = ()


@dataclass(frozen=True)
class TableReader:
    """Reads, checks and encodes. Without its `shards` it is small enough to send to a cluster."""

    shards: Sequence[TableLike]
    recipe: Recipe
    roles: Roles
    where: dict[str, list[str]]
    options: dict[str, Any]  # for `open_table`
    by_name: bool = False
    watch_drift: bool = False  # whether a drifting reward would mislead what is fitted
    date: str | None = None  # a column that nobody named, and that seems to hold times
    guessed: list[Column] = field(default_factory=list)  # the context that nobody asked for
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    attributes: Sequence[Attributes] = ()
    first_slot: int = 0  # the number by which the log calls it
    origin: Tally | None = None  # if the tables were made from something else

    @property
    def encodes(self) -> bool:
        return not self.by_name or self.recipe.size <= MAX_RIVAL_FEATURES

    @property
    def row_size(self) -> int:
        """How many numbers a row takes once it is encoded."""
        return self.recipe.size if self.encodes else 1 + len(self.recipe.context)

    def cells(self, rows: Rows) -> int:
        return len(rows) * self.row_size

    def rows(self, source: TableLike, tally: Tally) -> Iterator[Rows]:
        """Read and check, in batches that are small enough to encode at once."""
        unknown, weightless = Counter[str](), 0
        with open_table(source, **self.options) as table:
            for chunk in table.chunks(**self._to_read(table)):
                rows = self._as_rows(self._checked(chunk, table.bad_rows))
                if not rows.counts.all():
                    weightless += int(np.sum(rows.counts == 0))
                    rows = rows.take(rows.counts > 0)
                tally.rows += len(rows)
                tally.binary &= rows.is_binary
                for name, values in self.recipe.unknown_levels(rows.values).items():
                    unknown[name] += len(values)
                yield from map(rows.take, batches(len(rows), self.row_size))
        tally.name, tally.format, tally.bad_rows = table.name, table.format, table.bad_rows
        tally.notes += [
            f"In {counted(count, 'row')}, {name} is new to the model and counts as no level."
            for name, count in unknown.items()
        ]
        if weightless:
            tally.notes.append(f"Left out {counted(weightless, 'row')} of weight 0.")
        tally.notes += [WARNING + warning for warning in table.warnings]
        if origin := self.origin:
            tally.name, tally.format = origin.name, origin.format
            tally.bad_rows.count += origin.bad_rows.count
            tally.bad_rows.first = origin.bad_rows.first or tally.bad_rows.first
            tally.notes[:] = origin.notes + [
                n.replace(table.name, origin.name) for n in tally.notes
            ]

    def features(self, rows: Rows) -> Floats:
        return self.recipe.encode(rows.values)

    def survey(self, source: TableLike) -> Survey:
        """What the rows that will be used hold, if the recipe needs to know."""
        recipe, survey = self.recipe, Survey()
        columns = [
            c for c in recipe.logged_columns if c.levels is not None or c.has_gaps
        ] + recipe.context
        for rows in replace(self, date=None).rows(source, Tally()) if columns else ():
            survey.add(columns, rows.values, rows.counts)
            if rows.offers is not None and recipe.action in survey.levels:
                survey.levels[str(recipe.action)].update(*map(offered_names, set(rows.offers)))
            for name, levels in survey.levels.items():
                if len(levels) > MAX_FEATURES and not self.by_name:
                    raise InputError(
                        f"{name} has more than {MAX_FEATURES:,} different values; leave it out "
                        "with `ignore=` or, for actions, give `decider=True` or `actions=`"
                    )
        return survey

    def has_slot_zero(self, source: TableLike) -> bool:
        """In any row, even one that `where` leaves out. It reads only as far as the first."""
        found = replace(self, where={}).rows(source, Tally())
        return any(rows.in_first_slot.any() for rows in found)

    def _to_read(self, table: Table) -> dict[str, list[str]]:
        recipe, roles = self.recipe, self.roles
        table.column(recipe.task, "task")
        table.column(recipe.reward, "reward")
        wanted = recipe.to_read(recipe.task, logged=True)
        keys = [*roles.cluster, *filter(None, [roles.offered])]
        extras = [*self.where, *(n for n in (recipe.action, self.date) if n and table.has(n))]
        optional = [name for name in extras if name not in wanted["text"] + keys]
        numbers = recipe.reward, roles.weight, roles.propensity, roles.target, roles.slot
        times = [roles.time] if roles.time else []
        return {
            "text": wanted["text"] + keys + optional,
            "numbers": wanted["numbers"] + [name for name in numbers if name],
            "blank_ok": [name for name in wanted["blank_ok"] + optional if name not in times],
            "times": times,
        }

    def _checked(self, chunk: Chunk, bad_rows: BadRows) -> Chunk:
        for name, values in self.where.items():
            chunk = chunk.take(np.isin(chunk.text[name], values))
        chunk, roles = self.recipe.with_known_actions(chunk, bad_rows), self.roles
        chunk = _within(chunk, roles.propensity, MIN_PROPENSITY, 1, bad_rows)
        chunk = _within(chunk, roles.target, 0, 1, bad_rows)
        chunk = _within(chunk, roles.weight, 0, MAX_WEIGHT, bad_rows)
        chunk = _within(chunk, roles.slot, 0, MAX_SLOT, bad_rows)
        if not (roles.offered and self.recipe.action):
            return chunk
        offers, actions = chunk.text[roles.offered], chunk.text[self.recipe.action]
        names = {offer: set(offered_names(offer)) for offer in set(offers)}
        bad = np.array([a not in names[offer] for a, offer in zip(actions, offers, strict=True)])
        cause = f"{roles.offered} must be a JSON list of names, with the action taken among them"
        return bad_rows.drop(chunk, bad.astype(bool), lambda _: cause)

    def _as_rows(self, chunk: Chunk) -> Rows:
        recipe, roles = self.recipe, self.roles
        clusters = None
        for name in roles.cluster:
            clusters = (
                chunk.text[name] if clusters is None else clusters + "\x1f" + chunk.text[name]
            )
        return Rows(
            chunk.text[recipe.task],
            chunk.numbers[recipe.reward],
            chunk.numbers[roles.weight] if roles.weight else np.ones(len(chunk)),
            values_in(chunk, recipe.to_read(logged=True)),
            actions=chunk.text.get(recipe.action or ""),
            propensities=chunk.numbers.get(roles.propensity or ""),
            targets=chunk.numbers.get(roles.target or ""),
            clusters=clusters,
            times=chunk.numbers.get(roles.time or ""),
            slots=chunk.numbers[roles.slot] - self.first_slot if roles.slot else None,
            offers=chunk.text.get(roles.offered or ""),
            dates=chunk.text.get(self.date or ""),
        )


def _within(chunk: Chunk, name: str | None, least: float, most: float, bad_rows: BadRows) -> Chunk:
    if name is None:
        return chunk
    values = chunk.numbers[name]
    bad = (values > most) | (values < least)
    bounds = f"above 0 and at most {most:g}" if least else f"from 0 to {most:g}"
    return bad_rows.drop(chunk, bad, lambda row: f"{name} is {values[row]:g}; it must be {bounds}")
