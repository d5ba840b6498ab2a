"""The best actions for some tasks, by name."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from kinlearn.bandits import Bandit
from kinlearn.features.columns import Column, Values
from kinlearn.features.recipe import Recipe, batches
from kinlearn.inputs import InputError, TaskIndex, task_ids, whole
from kinlearn.offline.encoder import read_requests
from kinlearn.tables import Table, TableLike, as_text, listed, name_key, open_table


class Recommendation(NamedTuple):
    """`uncertainty` is the standard deviation of `expected_reward`, not of one reward."""

    task: str
    rank: int
    action: str
    expected_reward: float
    uncertainty: float
    new_task: bool
    context: dict[str, str | float]


def recommend(
    model: Bandit,
    tasks: Any = None,
    *,
    context: Mapping[str, object] | None = None,
    requests: TableLike = None,
    actions: TableLike = None,
    top: int = 3,
) -> list[Recommendation]:
    """The `top` actions by expected reward for each task. It does not explore, and learns nothing.

    Args:
        model: A bandit, usually from `fit`.
        tasks: One id or several, known or new. The default is all that the model knows.
        context: The value of each context column.
        requests: In place of `tasks` and `context`, a table with the task and context columns.
        actions: A table of the actions on offer, if they are not those that the model remembers.
        top: How many to give for each task.
    """
    top = whole("top", top)
    recipe = _recipe(model, actions)
    offered = recipe.full_catalogue().most_offered
    if requests is None:
        requests = _requests(recipe, model.tasks if tasks is None else tasks, context or {})
    elif tasks is not None or context:
        raise InputError("give either a table of requests, or tasks and context, not both")
    values, known = read_requests(recipe, requests, recipe.task), TaskIndex(model.tasks)
    recommendations: list[Recommendation] = []
    for batch in batches(len(values[recipe.task]), offered * recipe.size):
        part = {name: column[batch] for name, column in values.items()}
        recommendations += _ranked(model, recipe, part, known, top)
    return recommendations


def _recipe(model: Bandit, actions: TableLike) -> Recipe:
    recipe = Recipe.stored_in(model.metadata)
    if actions is not None:
        with open_table(actions) as table:
            return (recipe or _numeric_recipe(table)).with_actions(table)
    if recipe is None:
        raise InputError(
            "the model has no actions to choose from; give `actions=` a table with a row for "
            "each, and a column for each feature in the model's order"
        )
    return recipe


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
    levels = {name_key(column.name): column.levels for column in recipe.context}
    for name, value in context.items():
        known = levels.get(name_key(name))
        if known is not None and as_text(value) not in known:
            raise InputError(f"the model has not seen {name} {value!r}; it knows {listed(known)}")
    return {**context, recipe.task: ids}


def _ranked(
    model: Bandit, recipe: Recipe, values: Values, known: TaskIndex, top: int
) -> Iterator[Recommendation]:
    tasks = values[recipe.task].tolist()
    features, available, actions = recipe.candidates(values)
    means = np.where(available, model.predict(tasks, features), -np.inf)
    best = np.argsort(-means, axis=1, kind="stable")[:, :top]
    spreads = model.uncertainty(tasks, np.take_along_axis(features, best[:, :, None], axis=1))
    new = (known.find(tasks) < 0).tolist()
    contexts = {column.name: values[column.name].tolist() for column in recipe.context}
    for row, task in enumerate(tasks):
        context = {name: column[row] for name, column in contexts.items()}
        for rank, place in enumerate(best[row, : available[row].sum()]):
            mean, spread = float(means[row, place]), float(spreads[row, rank])
            yield Recommendation(
                task, rank + 1, actions[row, place], mean, spread, new[row], context
            )
