"""Decide which columns of a log, and of its table of actions, become features."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from kinlearn.features.catalogue import Catalogue
from kinlearn.features.columns import Column
from kinlearn.features.recipe import Recipe
from kinlearn.features.survey import Survey
from kinlearn.inputs import MAX_FEATURES, InputError
from kinlearn.tables import Table, listed, name_key

# Limits on the columns that are taken without being asked for.
MAX_GUESSED_LEVELS = 60
MAX_GUESSED_FEATURES = 200

_BOOKKEEPING = re.compile(
    r"(.*_)?(id|uuid|index|propensity|pscore|prob|probability)|round|step|unnamed:.*"
    r"|(row|line|record)_?(no\.?|nr|num|number)?|#"
)
_TIME = re.compile(r"(.*_)?(time|timestamp|date|datetime)|.*_at|ts")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}")


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns. Each list holds names or patterns."""

    task: str | None = None
    action: str | None = None
    reward: str | None = None
    features: Sequence[str] = ()
    context: Sequence[str] = ()
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()
    reserved: Sequence[str] = ()  # columns with another role, which cannot be features
    unguessed: Sequence[str] = ()  # columns that are features only on request
    by_name: bool = False  # the learner takes names and raw context, so any size will do


@dataclass(frozen=True)
class Draft:
    """A recipe that still lacks the levels of the log's own categories."""

    recipe: Recipe
    guessed_context: bool
    free: list[str]  # the columns that could have been used
    dates: list[str]  # those of them that seem to hold times
    by_name: bool

    def finished(self, survey: Survey, *, centred: bool = False) -> tuple[Recipe, list[str]]:
        """The recipe, and a note on the columns that it leaves out.

        The default learner finds the centre of context that is crossed with names. Other products
        need it taken out first, and so does everything if `centred`.
        """
        recipe, note = self.recipe, ""
        centred = centred or not recipe.names_only
        recipe = replace(
            recipe,
            columns=[
                survey.column(c) if c.levels == [] or c.has_gaps else c for c in recipe.columns
            ],
            context=[survey.column(c, centred) for c in recipe.context],
            typical=survey.means(),
        )
        if recipe.catalogue is None and recipe.action and recipe.action in survey.levels:
            names = sorted(survey.levels[recipe.action])
            recipe = replace(recipe, catalogue=Catalogue(names, {recipe.action: names}))
        if self.guessed_context and recipe.context:
            varied = [c for c in recipe.context if c.levels is None or len(c.levels) > 1]
            recipe = replace(recipe, context=varied)
            if recipe.size > MAX_GUESSED_FEATURES and not self.by_name:
                note = f" With all of them as context there would be {recipe.size:,} features."
                recipe = replace(recipe, context=[])
        if recipe.size > MAX_FEATURES and not self.by_name:
            raise InputError(
                f"{recipe} That makes {recipe.size:,} features and the limit is "
                f"{MAX_FEATURES:,}; use fewer columns or levels, or `decider=True`"
            )
        return recipe, [line + note for line in self.left_out(recipe)]

    def left_out(self, recipe: Recipe) -> list[str]:
        used = {name_key(column.name) for column in recipe.columns + recipe.context}
        unused = listed(name for name in self.free if name_key(name) not in used)
        ways = "`context=`" if self.by_name else "`context=` or `features=`"
        return [f"Not used: {unused}. Add any with {ways}."] if unused else []


def draft_recipe(log: Table, actions: Table | None, choices: Choices) -> Draft:
    """Follow the user's choices and, where there are none, guess from the first rows."""
    return _Drafter(log, actions, choices).draft()


def continue_recipe(known: Recipe, actions: Table | None, choices: Choices) -> Recipe:
    """A model's recipe, for more rows."""
    for patterns, columns in ((choices.features, known.columns), (choices.context, known.context)):
        names = [column.name for column in columns]
        if unknown := [pattern for pattern in patterns if not matching(names, [pattern])]:
            raise InputError(
                f"the model has no {listed(unknown)}, and keeps the columns that it was first "
                "fitted on; leave out `features=` and `context=`, or fit afresh"
            )
    if choices.action and known.action and name_key(choices.action) != name_key(known.action):
        raise InputError(f"the model calls the action {known.action!r}; rename the log's column")
    known = replace(known, task=choices.task or known.task, reward=choices.reward or known.reward)
    if actions is None:
        return known
    actions.column(known.action or "action")
    return known.with_actions(actions)


class _Drafter:
    def __init__(self, log: Table, actions: Table | None, choices: Choices) -> None:
        self.log, self.actions, self.choices = log, actions, choices
        self.tables = [actions, log] if actions else [log]
        self.task = log.column(choices.task or "task", "task")
        self.reward = log.column(choices.reward or "reward", "reward")
        self.action = None
        if choices.action or choices.by_name or actions or log.has("action"):
            self.action = log.column(choices.action or "action", "action")
        self.group = self._group()
        roles = [self.task, self.reward, self.action, self.group, *choices.reserved]
        self.taken = {name_key(name) for name in roles if name}
        for pattern in (*choices.ignore, *choices.categorical):
            self._find(pattern, self.tables)

    def draft(self) -> Draft:
        choices = self.choices
        context = self._asked(choices.context, [self.log])
        self.taken |= set(map(name_key, context))
        if choices.by_name and self.action:
            own = [self.action]
        else:
            own = self._asked(choices.features, self.tables, self.action)
            own = own or self._guessed_features()
        guess_context = not (choices.features or choices.context) and all(map(self._is_listed, own))
        if guess_context and not matching(own, ["f_*"]):
            context = [name for name in self._usable(self.log) if not self._is_listed(name)]
            context = [name for name in context if not matching([name], ["f_*"])]
        columns = {name: self._column(name, self.tables) for name in own}
        catalogue = None
        if self.actions:
            described = [column for name, column in columns.items() if self.actions.has(name)]
            catalogue = Catalogue.read(self.actions, self.action, described, self.group)
            for name, values in catalogue.values.items():
                if columns[name].levels is not None:
                    columns[name] = Column(name, sorted(set(values)))
        crossed = [self._column(name, [self.log]) for name in context]
        recipe = Recipe(
            self.task, self.reward, self.action, [*columns.values()], crossed, catalogue
        )
        free = [name for table in self.tables for name in self._free(table)]
        dates = [name for name in self._free(self.log) if _is_time(self.log, name)]
        return Draft(recipe, guess_context, list(dict.fromkeys(free)), dates, choices.by_name)

    def _group(self) -> str | None:
        """The column that gives some rows other actions than the rest, if there is one."""
        if self.actions is None or self.action is None:
            return None
        action = self.actions.column(self.action, "action")
        if self.actions.has(self.task):
            return self.task
        names = self.actions.read([action]).text[action]
        shared = [name for name in self.log.columns if self.actions.has(name)]
        shared.remove(self.action)
        return shared[0] if len(shared) == 1 and len(set(names)) < len(names) else None

    def _free(self, table: Table) -> list[str]:
        ignored = set(matching(table.columns, self.choices.ignore))
        return [c for c in table.columns if name_key(c) not in self.taken and c not in ignored]

    def _guessable(self, table: Table) -> list[str]:
        return [name for name in self._free(table) if name not in self.choices.unguessed]

    def _find(self, pattern: str, tables: list[Table]) -> list[tuple[Table, str]]:
        found = [(table, name) for table in tables for name in matching(table.columns, [pattern])]
        return found or [(self.log, self.log.column(pattern))]

    def _asked(
        self, patterns: Sequence[str], tables: list[Table], action: str | None = None
    ) -> list[str]:
        """The columns that the user's patterns select. Only its own name selects the `action`."""
        names: dict[str, str] = {}
        for pattern in patterns:
            free = [name for t, name in self._find(pattern, tables) if name in self._free(t)]
            if action and name_key(pattern) == name_key(action):
                free = [action]
            if not free:
                raise InputError(f"{pattern!r} has another role or is ignored; name other columns")
            for name in free:
                names.setdefault(name_key(name), name)
        return list(names.values())

    def _guessed_features(self) -> list[str]:
        for table in self.tables:
            if names := matching(self._guessable(table), ["f_*"]):
                return names
            if (table is self.actions or not self.action) and (names := self._usable(table)):
                return names
        if self.action is None:
            raise InputError(
                f"nothing in {self.log.name} describes the action; name its column with "
                "`action=`, or its features with `features=`"
            )
        return [self.action]

    def _usable(self, table: Table) -> list[str]:
        """The free columns that are not ids, times, row numbers, or text that seldom repeats."""
        names = []
        for name in self._guessable(table):
            sample = table.sample(name)
            if _BOOKKEEPING.fullmatch(name_key(name)) or not any(sample) or _is_time(table, name):
                continue
            if table is self.log and _numbers_rows(sample):
                continue
            few_levels = len(set(sample)) <= min(MAX_GUESSED_LEVELS, max(2, len(sample) - 1))
            if few_levels or table.numeric([name]):
                names.append(name)
        return names

    def _is_listed(self, name: str) -> bool:
        """Whether a column's value is known for every action, and not just the one taken."""
        return name == self.action or bool(self.actions and self.actions.has(name))

    def _column(self, name: str, tables: list[Table]) -> Column:
        table = next(table for table in tables if table.has(name))
        is_code = name == self.action or matching([name], self.choices.categorical)
        if is_code or not table.numeric([name]):
            return Column(name, [])
        # A feature that was only recorded from some day on has gaps that are no slips.
        return Column(name, fill=0.0 if table is self.log and table.starts_late(name) else None)


def _is_time(table: Table, name: str) -> bool:
    return bool(_TIME.fullmatch(name_key(name)) or _DATE.match(max(table.sample(name), default="")))


def _numbers_rows(sample: list[str]) -> bool:
    """Whether these are whole numbers that count up, or that never repeat where amounts would."""
    if len(sample) < 5 or not all(text.isdecimal() and len(text) < 19 for text in sample):
        return False
    numbers = list(map(int, sample))
    count, span = len(numbers), max(numbers) - min(numbers) + 1
    in_order = sorted(numbers) in (numbers, numbers[::-1])
    if len(set(numbers)) < count:
        return False
    # Amounts that were drawn from this span would hold about count^2 / (2 span) equal pairs.
    return (in_order and (count >= 20 or span == count)) or count**2 >= 20 * span


def matching(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """Those of the names that any of the names or patterns selects."""
    keys = list(map(name_key, patterns))
    return [
        name
        for name in names
        if any(name_key(name) == key or fnmatchcase(name_key(name), key) for key in keys)
    ]
