"""Decide which columns of a log become features, and find their levels."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, TypeAlias

from kinlearn.inputs import MAX_FEATURES, InputError
from kinlearn.offline.columns import Catalogue, Column, request
from kinlearn.offline.encoding import Encoding
from kinlearn.offline.logs.log import Log, counted, read_selected
from kinlearn.tables import Table, TableLike, open_table
from kinlearn.tables.cells import name_key
from kinlearn.tables.table import listed

# Like `map`, over the log's sources, perhaps on other machines.
Mapper: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

# Limits on the columns that are taken without being asked for.
MAX_GUESSED_LEVELS = 60
MAX_GUESSED_FEATURES = 200

_BOOKKEEPING = re.compile(
    r"(.*_)?(id|uuid|index|time|timestamp|date|datetime|propensity|pscore|prob|probability)"
    r"|.*_at|row|round|step|ts|unnamed:.*"
)
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}")


def choose_encoding(
    log: Log, mapper: Mapper = map, reserved: Sequence[str] = ()
) -> tuple[Encoding, list[str]]:
    """The encoding of a log never seen before, and notes on the columns that it leaves out."""
    with ExitStack() as stack:
        table = stack.enter_context(open_table(log.sources[0]))
        actions = None if log.actions is None else stack.enter_context(open_table(log.actions))
        return _Layout(log, table, actions, reserved).encoding(mapper)


def continue_encoding(log: Log, known: Encoding) -> Encoding:
    """A model's encoding, for more rows."""
    for patterns, columns in ((log.features, known.columns), (log.context, known.context)):
        names = [column.name for column in columns]
        if unknown := [pattern for pattern in patterns if not _matches(names, [pattern])]:
            raise InputError(
                f"the model has no {listed(unknown)}, and keeps the columns that it was first "
                "fitted on; leave out --features and --context, or fit afresh"
            )
    if log.action and known.action and name_key(log.action) != name_key(known.action):
        raise InputError(f"the model calls the action {known.action!r}; rename the log's column")
    known = replace(known, task=log.task or known.task, reward=log.reward or known.reward)
    if log.actions is None:
        return known
    with open_table(log.actions) as actions:
        actions.column(known.action or "action")
        return known.with_actions(actions)


def describe(encoding: Encoding) -> list[str]:
    """The encoding in words."""

    def words(columns: list[Column]) -> str:
        return listed(
            c.name if c.levels is None else f"{c.name} ({counted(len(c.levels), 'level')})"
            for c in columns
        )

    lines = [f"Task: {encoding.task}. Reward: {encoding.reward}."]
    lines.append(f"Features of the action: {words(encoding.columns)}.")
    if encoding.context:
        lines.append(f"Context, crossed with those: {words(encoding.context)}.")
    for column in encoding.columns + encoding.context:
        if alike := _alike(column.levels or []):
            lines.append(
                f"Warning: {column.name} has both {alike[0]!r} and {alike[1]!r}, which count as "
                "different. If they are one, spell them the same."
            )
    return lines


def _alike(levels: list[str]) -> tuple[str, str] | None:
    """Two levels that look like spellings of one."""
    seen: dict[str, str] = {}
    for level in levels:
        key = name_key(unicodedata.normalize("NFKC", level)).rstrip(".")
        if seen.setdefault(key, level) != level:
            return seen[key], level
    return None


class _Layout:
    """The choices that turn a log's flags and first rows into an encoding."""

    def __init__(
        self, log: Log, table: Table, actions: Table | None, reserved: Sequence[str]
    ) -> None:
        self.log, self.table, self.actions = log, table, actions
        self.task = table.column(log.task or "task", "--task")
        self.reward = table.column(log.reward or "reward", "--reward")
        self.action = None
        if log.action or actions or table.has("action"):
            self.action = table.column(log.action or "action", "--action")
        self.group = self._group()
        roles = [self.task, self.reward, self.action, self.group, log.propensity or "propensity"]
        self.taken = {name_key(name) for name in (*roles, *reserved) if name}
        for pattern in log.ignore + log.categorical:
            self._find(pattern, [actions, table])
        for name in log.where:
            table.column(name)

    def encoding(self, mapper: Mapper) -> tuple[Encoding, list[str]]:
        log = self.log
        context = self._asked(log.context, [self.table])
        self.taken |= set(map(name_key, context))
        own = self._asked(log.features, [self.actions, self.table]) or self._guessed_features()
        guess_context = not (log.features or log.context) and all(map(self._is_listed, own))
        if guess_context and not any(_matches(own, ["f_*"])):
            context = [name for name in self._usable(self.table) if not self._is_listed(name)]
        encoding = self._with_levels(own, context, mapper)
        notes = []
        if guess_context:
            varied = [c for c in encoding.context if c.levels is None or len(c.levels) > 1]
            encoding = replace(encoding, context=varied)
        if guess_context and context and encoding.size > MAX_GUESSED_FEATURES:
            notes.append(f"With all of them as context there would be {encoding.size:,} features.")
            encoding = replace(encoding, context=[])
        if encoding.size > MAX_FEATURES:
            raise InputError(
                f"{' '.join(describe(encoding)[1:])} That makes {encoding.size:,} features and the "
                f"limit is {MAX_FEATURES:,}; use fewer columns or levels"
            )
        used = {name_key(column.name) for column in encoding.columns + encoding.context}
        free = [name for table in (self.actions, self.table) if table for name in self._free(table)]
        if unused := [name for name in dict.fromkeys(free) if name_key(name) not in used]:
            notes.insert(0, f"Not used: {listed(unused)}. Add any with --context or --features.")
        return encoding, [" ".join(notes)] if notes else []

    def _group(self) -> str | None:
        """The column that gives some rows other actions than the rest, if there is one."""
        if self.actions is None or self.action is None:
            return None
        action = self.actions.column(self.action)
        if self.actions.has(self.task):
            return self.task
        names = self.actions.read([action]).text[action]
        shared = [name for name in self.table.columns if self.actions.has(name)]
        shared.remove(self.action)
        return shared[0] if len(shared) == 1 and len(set(names)) < len(names) else None

    def _free(self, table: Table) -> list[str]:
        ignored = set(_matches(table.columns, self.log.ignore))
        return [c for c in table.columns if name_key(c) not in self.taken and c not in ignored]

    def _find(self, pattern: str, tables: list[Table | None]) -> list[tuple[Table, str]]:
        found = [(t, name) for t in tables if t for name in _matches(t.columns, [pattern])]
        return found or [(self.table, self.table.column(pattern))]

    def _asked(self, patterns: list[str], tables: list[Table | None]) -> list[str]:
        """The columns that the user's patterns select. Only its own name selects the action."""
        names: dict[str, str] = {}
        for pattern in patterns:
            free = [name for t, name in self._find(pattern, tables) if name in self._free(t)]
            if self.action and name_key(pattern) == name_key(self.action) and len(tables) > 1:
                free = [self.action]
            if not free:
                raise InputError(f"{pattern!r} has another role or is ignored; name other columns")
            for name in free:
                names.setdefault(name_key(name), name)
        return list(names.values())

    def _guessed_features(self) -> list[str]:
        for table in filter(None, [self.actions, self.table]):
            if names := _matches(self._free(table), ["f_*"]):
                return names
            if (table is self.actions or not self.action) and (names := self._usable(table)):
                return names
        if self.action is None:
            raise InputError(
                f"nothing in {self.table.name} describes the action; name its column with "
                "--action, or its features with --features"
            )
        return [self.action]

    def _usable(self, table: Table) -> list[str]:
        """The free columns that are not ids, times, or text that seldom repeats."""
        names = []
        for name in self._free(table):
            sample = table.sample(name)
            if _BOOKKEEPING.fullmatch(name_key(name)) or name in self.log.where or not any(sample):
                continue
            few_levels = len(set(sample)) <= min(MAX_GUESSED_LEVELS, max(2, len(sample) - 1))
            if not _DATE.match(max(sample)) and (few_levels or table.numeric([name])):
                names.append(name)
        return names

    def _is_listed(self, name: str) -> bool:
        """Whether a column's value is known for every action, and not just the one taken."""
        return name == self.action or bool(self.actions and self.actions.has(name))

    def _column(self, table: Table, name: str) -> Column:
        is_code = name == self.action or _matches([name], self.log.categorical)
        return Column(name, [] if is_code or not table.numeric([name]) else None)

    def _with_levels(self, own: list[str], context: list[str], mapper: Mapper) -> Encoding:
        log, actions = self.log, self.actions
        columns = [
            self._column(actions if actions and actions.has(name) else self.table, name)
            for name in own
        ]
        crossed = [self._column(self.table, name) for name in context]
        listed_columns = [column for column in columns if actions and actions.has(column.name)]
        logged = [column for column in columns if column not in listed_columns] + crossed
        levels: dict[str, set[str]] = {c.name: set() for c in logged if c.levels is not None}
        if levels:
            keys = [self.task] + [name for name in own if name == self.action]
            wanted = request([*logged, Column(self.reward)], keys)
            scan = partial(_scan_levels, list(levels), wanted, log.where, log.skip_bad_rows)
            for found in mapper(scan, log.sources):
                for name, values in found.items():
                    levels[name] |= values
        catalogue = None
        if actions:
            catalogue = Catalogue.read(actions, self.action, listed_columns, self.group)
            for column in listed_columns:
                if column.levels is not None:
                    levels[column.name] = set(catalogue.values[column.name])
        elif self.action in levels:
            names = sorted(levels[self.action])
            catalogue = Catalogue(names, {self.action: names})

        def finished(columns: list[Column]) -> list[Column]:
            return [
                Column(c.name, sorted(levels[c.name])) if c.name in levels else c for c in columns
            ]

        return Encoding(
            self.task, self.reward, self.action, finished(columns), finished(crossed), catalogue
        )


def _scan_levels(
    names: list[str],
    wanted: dict[str, list[str]],
    where: dict[str, list[str]],
    skip_bad_rows: bool,
    source: TableLike,
) -> dict[str, set[str]]:
    """The values in each named column. All the wanted columns are read, to pass over bad rows."""
    levels: dict[str, set[str]] = {name: set() for name in names}
    with open_table(source, skip_bad_rows=skip_bad_rows) as table:
        for chunk in read_selected(table, wanted, where):
            for name, found in levels.items():
                found.update(chunk.text[name])
                if len(found) > MAX_FEATURES:
                    raise InputError(
                        f"{name} in {table.name} has more than {MAX_FEATURES:,} different values; "
                        "leave it out with --ignore or, for actions, describe them with --actions"
                    )
    return levels


def _matches(names: Iterable[str], patterns: list[str]) -> list[str]:
    keys = list(map(name_key, patterns))
    return [
        name
        for name in names
        if any(name_key(name) == key or fnmatchcase(name_key(name), key) for key in keys)
    ]
