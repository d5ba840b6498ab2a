"""The best actions for some tasks, by name."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kinlearn.bandits import Bandit
from kinlearn.decider import Decider
from kinlearn.features.catalogue import Catalogue
from kinlearn.features.columns import Column, Values
from kinlearn.features.descriptions import Attributes
from kinlearn.features.recipe import Recipe, batches
from kinlearn.inputs import Floats, InputError, TaskIndex, task_ids, whole
from kinlearn.offline.encoder import as_table, read_requests
from kinlearn.offline.teaching import context_of, describe
from kinlearn.tables import Table, TableLike, as_text, listed, name_key, open_table
from kinlearn.tabular import Tabular


class Recommendation(NamedTuple):
    """`uncertainty` is the standard deviation of `expected_reward`, not of one reward."""

    task: str
    rank: int
    action: str
    expected_reward: float
    uncertainty: float
    new_task: bool
    context: dict[str, str | float]


class Recommendations(Tabular, list[Recommendation]):
    """A list of them. As a table, each column of the context is a column."""

    def _title(self) -> str:
        return "The best actions"

    def _columns(self) -> dict[str, Any]:
        columns = {name: [getattr(each, name) for each in self] for name in _FIELDS}
        for name in self[0].context if self else ():
            columns[f"context {name}" if name in _FIELDS else name] = [
                e.context[name] for e in self
            ]
        return columns


_FIELDS = Recommendation._fields[:-1]
# The share of a Gaussian that lies within one standard deviation of its mean.
_ONE_DEVIATION = 0.6827


def recommend(
    model: Bandit | Decider,
    tasks: Any = None,
    *,
    context: Mapping[str, object] | None = None,
    requests: TableLike = None,
    actions: TableLike = None,
    top: int = 3,
    encoding: str | None = None,
    thousands: str | None = None,
) -> Recommendations:
    """The `top` actions by expected reward for each task. It does not explore, and learns nothing.

    Args:
        model: A `Bandit` or a `Decider`, usually from `fit`.
        tasks: One id or several, known or new. The default is all that the model knows.
        context: The value of each context column. A `Decider` takes what is left out as missing.
        requests: In place of `tasks` and `context`, a table with the task and context columns.
        actions: A table of the actions on offer, if they are not those that the model remembers.
        top: How many to give for each task.
        encoding, thousands: For files, as in `Log`.
    """
    top = whole("top", top)
    notation: dict[str, Any] = {"encoding": encoding, "thousands": thousands}
    if isinstance(model, Decider):
        model, recipe = _prepared(model, actions, notation)
    else:
        recipe = _recipe(model, actions, notation)
    row_size = recipe.full_catalogue().most_offered * (
        1 if isinstance(model, Decider) else recipe.size
    )
    if requests is None:
        requests = _requests(recipe, model.tasks if tasks is None else tasks, context or {})
    elif tasks is not None or context:
        raise InputError("give either a table of requests, or tasks and context, not both")
    with open_table(as_table(requests), **notation) as table:
        if isinstance(model, Decider):
            _warn_of_unused(table, recipe, model._model.tasks.vocabulary.names)
            recipe = replace(recipe, context=[c for c in recipe.context if table.has(c.name)])
        values = read_requests(recipe, table, recipe.task)
    known, recommendations = TaskIndex(model.tasks), Recommendations()
    for batch in batches(len(values[recipe.task]), row_size):
        part = {name: column[batch] for name, column in values.items()}
        recommendations += _ranked(model, recipe, part, known, top)
    return recommendations


def _warn_of_unused(requests: Table, recipe: Recipe, attributes: list[str]) -> None:
    """A decider answers without them, so a misspelt or misplaced column would pass unseen."""
    context = [column.name for column in recipe.context]
    used = set(map(name_key, [recipe.task, *context]))
    unused = [name for name in requests.columns if name_key(name) not in used]
    if unused and (missing := [name for name in context if not requests.has(name)]):
        warnings.warn(
            f"The requests lack the context {listed(missing)}, which counts as missing. The model "
            f"does not know their {listed(unused)}.",
            stacklevel=3,
        )
    if described := [name for name in unused if name_key(name) in map(name_key, attributes)]:
        warnings.warn(
            f"The requests' {listed(described)} is not used: tasks get their attributes when the "
            "model is fitted, or from describe_tasks.",
            stacklevel=3,
        )


def _recipe(model: Bandit, actions: TableLike, notation: dict[str, Any]) -> Recipe:
    recipe = Recipe.stored_in(model.metadata)
    if actions is not None:
        with open_table(actions, **notation) as table:
            return (recipe or _numeric_recipe(table)).with_actions(table)
    if recipe is None:
        raise InputError(
            "the model has no actions to choose from; give `actions=` a table with a row for "
            "each, and a column for each feature in the model's order"
        )
    return recipe


def _prepared(
    model: Decider, actions: TableLike, notation: dict[str, Any]
) -> tuple[Decider, Recipe]:
    """The decider, or a copy that knows the table's attributes, and what it can be asked."""
    stored = Recipe.stored_in(model.metadata)
    task, action = (stored.task, str(stored.action)) if stored else ("task", "action")
    names, groups = list(map(str, model.actions)), []
    if actions is not None:
        with open_table(actions, **notation) as table:
            key = table.column(action if table.has(action) else "action")
            listing = Catalogue.read(table, key, [], task if table.has(task) else None)
            retired = set(map(str, model.retired))
            live = [row for row, name in enumerate(listing.actions) if name not in retired]
            names = [listing.actions[row] for row in live]
            if listing.group:
                groups = [listing.groups[row] for row in live]
            else:
                model = deepcopy(model)
                model.auto_refit = False
                describe(model, [Attributes.read(table, "action", key)])
    if not names:
        raise InputError("the model has no actions to choose from; list some with `actions=`")
    catalogue = Catalogue(names, {action: names}, task if groups else None, groups)
    vocabulary, context = model._model.context, dict[str, Column]()
    for name, levels in zip(vocabulary.names, vocabulary.levels, strict=True):
        # A column that has held both numbers and text is read as text, and not checked.
        known = None if levels is None else [level for level in levels if level is not None]
        context[name] = Column(name, [] if name in context else known)
    columns = [Column(action, [])]
    return model, Recipe(task, "reward", action, columns, [*context.values()], catalogue)


def _numeric_recipe(table: Table) -> Recipe:
    """For a model that knows no column names."""
    others = [name for name in table.columns if name_key(name) not in ("task", "action")]
    names = [name for name in others if name_key(name).startswith("f_")] or table.numeric(others)
    if not names:
        raise InputError(f"{table.name} has no columns of numbers to use as features")
    return Recipe("task", "reward", None, list(map(Column, names)), [], None)


def _requests(recipe: Recipe, tasks: Any, context: Mapping[str, object]) -> dict[str, Any]:
    ids, _ = task_ids(tasks)
    if not ids:
        raise InputError("the model knows no task; name one to recommend for")
    wanted = recipe.to_read(logged=False)
    names = wanted["text"] + wanted["numbers"]
    if extra := [name for name in context if name_key(name) not in map(name_key, names)]:
        raise InputError(
            f"the model has no context {listed(extra)}; it has {listed(names) or 'none'}"
        )
    categories = {name_key(column.name): column for column in recipe.context if column.levels}
    for name, value in context.items():
        column, text = categories.get(name_key(name)), as_text(value)
        if column and text and column.codes([text])[0] < 0:
            known = listed(column.levels or ())
            raise InputError(f"the model has not seen {name} {value!r}; it knows {known}")
    return {**context, recipe.task: ids}


def _ranked(
    model: Bandit | Decider, recipe: Recipe, values: Values, known: TaskIndex, top: int
) -> Iterator[Recommendation]:
    tasks, entries = values[recipe.task].tolist(), recipe.offered(values)
    available = entries >= 0
    actions = np.array(recipe.full_catalogue().actions, dtype=object)[entries]
    if isinstance(model, Decider):
        situation = context_of(recipe, values)
        means = model.predict(
            tasks, actions if recipe.full_catalogue().group else actions[0], situation
        )
    else:
        means = model.predict(tasks, recipe.features_of(entries, values))
    best = np.argsort(np.where(available, -means, np.inf), axis=1, kind="stable")[:, :top]
    if isinstance(model, Decider):
        chosen = np.take_along_axis(actions, best, axis=1)
        low, high = model.interval(tasks, chosen, situation, level=_ONE_DEVIATION)
        spreads: Floats = (high - low) / 2
    else:
        chosen = recipe.features_of(np.take_along_axis(entries, best, axis=1), values)
        spreads = model.uncertainty(tasks, chosen)
    means = means.clip(0, 1) if recipe.binary else means
    new = (known.find(tasks) < 0).tolist()
    contexts = {column.name: values[column.name].tolist() for column in recipe.context}
    for row, task in enumerate(tasks):
        context = {name: column[row] for name, column in contexts.items()}
        for rank, place in enumerate(best[row, : available[row].sum()]):
            mean, spread = float(means[row, place]), float(spreads[row, rank])
            yield Recommendation(
                task, rank + 1, actions[row, place], mean, spread, new[row], context
            )
