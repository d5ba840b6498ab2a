"""A log as a stream of encoded rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kinlearn.inputs import Bools, Floats, InputError
from kinlearn.offline.encoding import Encoding, batches
from kinlearn.offline.layout import Mapper, choose_encoding, continue_encoding, describe
from kinlearn.offline.logs.decisions import is_decision_log, read_decisions
from kinlearn.offline.logs.log import (
    MIN_PROPENSITY,
    Choices,
    Log,
    Rows,
    Tally,
    counted,
    read_selected,
)
from kinlearn.tables import Chunk, TableLike, open_table
from kinlearn.tables.table import BadRows


@dataclass(frozen=True)
class Reader:
    """Reads the shards of one log. It is small, so that it can be sent to other machines."""

    encoding: Encoding | None  # None for decision logs, which hold features already
    where: dict[str, list[str]]
    skip_bad_rows: bool
    notes: list[str] = field(default_factory=list)
    for_evaluation: bool = False
    propensity: str | None = None
    target: str | None = None

    def shards(self, log: Log) -> Sequence[Any]:
        """Decision logs make one shard, since a reward may be in a later file than its decision."""
        return log.sources if self.encoding else [log.sources]

    def rows(self, shard: Any, tally: Tally) -> Iterator[Rows]:
        if self.encoding is None:
            tally.bad_rows = BadRows(self.skip_bad_rows)
            parts = read_decisions(shard, tally, with_choices=self.for_evaluation)
        else:
            parts = self._table_rows(self.encoding, shard, tally)
        for rows in parts:
            tally.rows += len(rows.tasks)
            yield rows

    def report(self, tallies: Sequence[Tally]) -> list[str]:
        """What was read, in words."""
        if not sum(tally.rows for tally in tallies):
            if self.where:
                wanted = " and ".join(f"{k}={' or '.join(v)}" for k, v in self.where.items())
                raise InputError(f"no row of the log has {wanted}; check --where")
            raise InputError(" ".join(["the log has no row to use.", *tallies[0].lines()[1:]]))
        return [line for tally in tallies for line in tally.lines()] + self.notes

    def _table_rows(self, encoding: Encoding, source: TableLike, tally: Tally) -> Iterator[Rows]:
        wanted = encoding.to_read(encoding.task, logged=True)
        wanted["numbers"] += filter(None, [encoding.reward, self.propensity, self.target])
        categories = [c for c in encoding.logged_columns + encoding.context if c.levels is not None]
        unknown = dict.fromkeys([column.name for column in categories], 0)
        with open_table(source, skip_bad_rows=self.skip_bad_rows) as table:
            table.column(encoding.task, "--task")
            table.column(encoding.reward, "--reward")
            for chunk in read_selected(table, wanted, self.where):
                chunk = encoding.with_known_actions(chunk, table.bad_rows)
                chunk = _with_probabilities(chunk, self.propensity, table.bad_rows, zero_ok=False)
                chunk = _with_probabilities(chunk, self.target, table.bad_rows, zero_ok=True)
                for column in categories:
                    unknown[column.name] += int(np.sum(column.codes(column.values(chunk)) < 0))
                for batch in batches(len(chunk), encoding.size):
                    yield self._encoded(encoding, chunk.take(batch))
        tally.name, tally.format, tally.bad_rows = table.name, table.format, table.bad_rows
        tally.notes += [
            f"In {counted(count, 'row')}, {name} is new to the model and counts as no level."
            for name, count in unknown.items()
            if count
        ]

    def _encoded(self, encoding: Encoding, chunk: Chunk) -> Rows:
        return Rows(
            chunk.text[encoding.task],
            encoding.encode(chunk),
            chunk.numbers[encoding.reward].copy(),  # a view would keep the whole chunk alive
            chunk.numbers[self.propensity] if self.propensity else None,
            chunk.numbers[self.target] if self.target else None,
            _choices(encoding, chunk) if self.propensity and encoding.knows_candidates else None,
        )


def fitting_reader(log: Log, known: Encoding | None, mapper: Mapper) -> Reader:
    """`known` is the encoding of the model that is being continued."""
    if _holds_decisions(log):
        return Reader(None, {}, log.skip_bad_rows)
    encoding, notes = (continue_encoding(log, known), []) if known else choose_encoding(log, mapper)
    return Reader(encoding, log.where, log.skip_bad_rows, describe(encoding) + notes)


def evaluation_reader(log: Log, target: str | None) -> Reader:
    if _holds_decisions(log):
        if target:
            raise InputError("a decision log has no columns; leave out --target")
        return Reader(None, {}, log.skip_bad_rows, for_evaluation=True)
    with open_table(log.sources[0]) as table:
        propensity = None
        if log.propensity or target or table.has("propensity"):
            propensity = table.column(log.propensity or "propensity", "--propensity")
        target = target and table.column(target, "--target")
    encoding, notes = choose_encoding(log, reserved=[target] if target else [])
    notes = describe(encoding) + notes
    return Reader(encoding, log.where, log.skip_bad_rows, notes, True, propensity, target)


def _holds_decisions(log: Log) -> bool:
    kinds = set(map(is_decision_log, log.sources))
    if len(kinds) > 1:
        raise InputError("decision logs and tables cannot be read together; give one kind")
    if kinds == {True} and (log.features or log.context or log.where or log.actions is not None):
        raise InputError(
            "a decision log holds its own features; "
            "leave out --features, --context, --actions and --where"
        )
    return kinds == {True}


def _with_probabilities(chunk: Chunk, name: str | None, bad_rows: BadRows, zero_ok: bool) -> Chunk:
    if name is None:
        return chunk
    values = chunk.numbers[name]
    bad = (values > 1) | (values < (0 if zero_ok else MIN_PROPENSITY))
    bounds = "from 0 to 1" if zero_ok else "above 0 and at most 1"
    return bad_rows.drop(chunk, bad, lambda row: f"{name} is {values[row]:g}; it must be {bounds}")


def _choices(encoding: Encoding, chunk: Chunk) -> Choices:
    def offer(rows: slice) -> tuple[Floats, Bools]:
        return encoding.candidates(chunk.take(rows))[:2]

    catalogue = encoding.full_catalogue()
    return Choices(catalogue.most_offered, catalogue.places[encoding.catalogue_rows(chunk)], offer)
