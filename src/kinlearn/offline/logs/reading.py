"""A log as a stream of checked rows, and the features of those rows."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from kinlearn.features.columns import Column, values_in
from kinlearn.features.drafting import Choices, continue_recipe, draft_recipe
from kinlearn.features.recipe import Recipe, batches, counted
from kinlearn.inputs import MAX_FEATURES, Floats, InputError
from kinlearn.offline.logs.decisions import DecisionReader, is_decision_log
from kinlearn.offline.logs.log import Log
from kinlearn.offline.logs.rows import MIN_PROPENSITY, Menu, Rows, Tally
from kinlearn.tables import BadRows, Chunk, TableLike, name_key, open_table

# Like `map`, over the log's shards, perhaps on other machines.
Mapper: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
Reader: TypeAlias = "TableReader | DecisionReader"


@dataclass(frozen=True)
class TableReader:
    """Reads the tables of one log. It is small, so that it can be sent to other machines."""

    recipe: Recipe
    where: dict[str, list[str]]
    skip_bad_rows: bool
    propensity: str | None = None
    target: str | None = None
    notes: list[str] = field(default_factory=list)

    def shards(self, log: Log) -> Sequence[TableLike]:
        return log.sources

    def rows(self, source: TableLike, tally: Tally) -> Iterator[Rows]:
        """Read and check, in batches that are small enough to encode at once."""
        recipe = self.recipe
        wanted = recipe.to_read(recipe.task, logged=True)
        numbers = [name for name in (recipe.reward, self.propensity, self.target) if name]
        filters = [name for name in self.where if name not in wanted["text"]]
        unknown = {column.name: 0 for column in self._categories if column.levels}
        with open_table(source, skip_bad_rows=self.skip_bad_rows) as table:
            table.column(recipe.task, "task")
            table.column(recipe.reward, "reward")
            for chunk in table.chunks(
                wanted["text"] + filters, wanted["numbers"] + numbers, wanted["blank_ok"] + filters
            ):
                chunk = self._checked(chunk, table.bad_rows)
                rows = Rows(
                    chunk.text[recipe.task],
                    chunk.numbers[recipe.reward],
                    values_in(chunk, wanted),
                    chunk.numbers[self.propensity] if self.propensity else None,
                    chunk.numbers[self.target] if self.target else None,
                )
                for column in self._categories:
                    if column.levels:
                        unknown[column.name] += (column.codes(chunk.text[column.name]) < 0).sum()
                tally.rows += len(rows)
                yield from map(rows.take, batches(len(rows), recipe.size))
        tally.name, tally.format, tally.bad_rows = table.name, table.format, table.bad_rows
        tally.notes += [
            f"In {counted(count, 'row')}, {name} is new to the model and counts as no level."
            for name, count in unknown.items()
            if count
        ]

    def levels(self, source: TableLike) -> dict[str, set[str]]:
        """The values of each category, in the rows that will be used."""
        levels: dict[str, set[str]] = {column.name: set() for column in self._categories}
        for rows in self.rows(source, Tally()) if levels else ():
            for name, found in levels.items():
                found.update(rows.values[name])
                if len(found) > MAX_FEATURES:
                    raise InputError(
                        f"{name} has more than {MAX_FEATURES:,} different values; leave it out "
                        "with `ignore=` or, for actions, describe them with `actions=`"
                    )
        return levels

    def features(self, rows: Rows) -> Floats:
        return self.recipe.encode(rows.values)

    def most_offered(self, rows: Rows) -> int:
        """0 if the log does not tell the features of the actions that were not taken."""
        return self.recipe.full_catalogue().most_offered if self.recipe.knows_candidates else 0

    def menu(self, rows: Rows) -> Menu:
        taken = self.recipe.full_catalogue().places[self.recipe.catalogue_rows(rows.values)]
        return Menu(*self.recipe.candidates(rows.values)[:2], taken)

    @property
    def _categories(self) -> list[Column]:
        return [c for c in self.recipe.logged_columns + self.recipe.context if c.levels is not None]

    def _checked(self, chunk: Chunk, bad_rows: BadRows) -> Chunk:
        for name, values in self.where.items():
            chunk = chunk.take(np.isin(chunk.text[name], values))
        chunk = self.recipe.with_known_actions(chunk, bad_rows)
        chunk = _with_probabilities(chunk, self.propensity, MIN_PROPENSITY, bad_rows)
        return _with_probabilities(chunk, self.target, 0, bad_rows)


def open_reader(
    log: Log,
    known: Recipe | None = None,
    mapper: Mapper = map,
    *,
    for_evaluation: bool = False,
    target: str | None = None,
) -> Reader:
    """`known` is the recipe of a model that is being continued."""
    if _holds_decisions(log):
        if target or log.features or log.context or log.where or log.actions is not None:
            raise InputError(
                "a decision log holds its own features and has no columns; "
                "leave out `features=`, `context=`, `actions=`, `where=` and `target=`"
            )
        return DecisionReader(log.skip_bad_rows, for_evaluation)
    listing = nullcontext() if log.actions is None else open_table(log.actions)
    with open_table(log.sources[0]) as table, listing as actions:
        propensity = None
        if for_evaluation and (log.propensity or target or table.has("propensity")):
            propensity = table.column(log.propensity or "propensity", "propensity")
        target = target and table.column(target, "target")
        choices = Choices(
            *(log.task, log.action, log.reward),
            *(log.features, log.context, log.categorical, log.ignore),
            reserved=[log.propensity or "propensity", target or ""],
            unguessed=list(map(table.column, log.where)),
        )
        if known:
            recipe = continue_recipe(known, actions, choices)
            return TableReader(recipe, log.where, log.skip_bad_rows, notes=_account(recipe))
        draft = draft_recipe(table, actions, choices)
    reader = TableReader(draft.recipe, log.where, log.skip_bad_rows, propensity, target)
    found = list(mapper(reader.levels, log.sources))
    levels = {name: set().union(*(each[name] for each in found)) for name in found[0]}
    recipe, notes = draft.finished(levels)
    return replace(reader, recipe=recipe, notes=_account(recipe) + notes)


def report(log: Log, reader: Reader, tallies: Sequence[Tally]) -> list[str]:
    """What was read, in words."""
    if not sum(tally.rows for tally in tallies):
        if log.where:
            wanted = " and ".join(f"{k}={' or '.join(v)}" for k, v in log.where.items())
            raise InputError(f"no row of the log has {wanted}; check `where=`")
        raise InputError(" ".join(["the log has no row to use.", *tallies[0].lines()[1:]]))
    return [line for tally in tallies for line in tally.lines()] + reader.notes


def _account(recipe: Recipe) -> list[str]:
    lines = [f"Task: {recipe.task}. Reward: {recipe.reward}.", str(recipe)]
    for column in recipe.columns + recipe.context:
        seen: dict[str, str] = {}
        for level in column.levels or ():
            key = name_key(unicodedata.normalize("NFKC", level)).rstrip(".")
            if seen.setdefault(key, level) != level:
                lines.append(
                    f"Warning: {column.name} has both {seen[key]!r} and {level!r}, which count as "
                    "different. If they are one, spell them the same."
                )
                break
    return lines


def _holds_decisions(log: Log) -> bool:
    kinds = set(map(is_decision_log, log.sources))
    if len(kinds) > 1:
        raise InputError("decision logs and tables cannot be read together; give one kind")
    return kinds.pop()


def _with_probabilities(chunk: Chunk, name: str | None, least: float, bad_rows: BadRows) -> Chunk:
    if name is None:
        return chunk
    values = chunk.numbers[name]
    bad = (values > 1) | (values < least)
    bounds = "above 0 and at most 1" if least else "from 0 to 1"
    return bad_rows.drop(chunk, bad, lambda row: f"{name} is {values[row]:g}; it must be {bounds}")
