"""Hand a log's rows and tables of attributes to a `Decider`."""

from collections.abc import Iterable
from typing import Any

from kinlearn.decider import Decider
from kinlearn.features.columns import Values
from kinlearn.features.descriptions import Attributes
from kinlearn.features.recipe import Recipe
from kinlearn.offline.logs.rows import Rows


def describe(decider: Decider, tables: Iterable[Attributes]) -> None:
    for table in tables:
        give = decider.describe_tasks if table.kind == "task" else decider.describe_actions
        give(table.as_table())


def teach(decider: Decider, recipe: Recipe, rows: Rows) -> None:
    context = context_of(recipe, rows.values)
    optional = {"time": rows.times, "slot": rows.slots, "weight": rows.weights}
    # A table's names have no spaces around them, so these cannot be the names of any context.
    roles = {role: f" {role}" for role, values in optional.items() if values is not None}
    table = {"task": rows.tasks, "action": rows.actions, "reward": rows.rewards} | context
    table |= {name: optional[role] for role, name in roles.items()}
    decider.learn(table, context=list(context), **roles)


def context_of(recipe: Recipe, values: Values) -> dict[str, Any]:
    return {column.name: values[column.name] for column in recipe.context}
