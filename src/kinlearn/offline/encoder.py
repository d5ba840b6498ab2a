"""What a service needs to put raw values to a model that was fitted from a log."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from kinlearn.bandits import Bandit
from kinlearn.features.columns import Values, values_in
from kinlearn.features.recipe import NamedCandidates, Recipe
from kinlearn.inputs import Floats, InputError
from kinlearn.tables import Table, TableLike, listed, open_table


class Encoder:
    """Builds features from raw values, with the names and levels that `fit` kept in `model`.

    Rows are a path, a data frame or a dict of columns, in which a single value stands for every
    row. Context may be missing. A level that the model does not know gives a warning.

    Args:
        model: A bandit from `fit`.
        actions: A table of actions, to replace those that the model remembers.
        encoding, thousands: For files, as in `Log`.
    """

    def __init__(
        self,
        model: Bandit,
        *,
        actions: TableLike = None,
        encoding: str | None = None,
        thousands: str | None = None,
    ) -> None:
        if not isinstance(model, Bandit):
            raise InputError(f"only a Bandit needs an encoder, not a {type(model).__name__}")
        self._notation: dict[str, Any] = {"encoding": encoding, "thousands": thousands}
        recipe = Recipe.stored_in(model.metadata)
        if recipe is None:
            raise InputError("the model knows no column names, as it was not fitted from a table")
        if actions is not None:
            with open_table(actions, **self._notation) as table:
                recipe = recipe.with_actions(table)
        self._recipe = recipe

    def __repr__(self) -> str:
        return f"Encoder({self._recipe})"

    @property
    def feature_names(self) -> list[str]:
        """The name of each feature, in order."""
        return list(self._recipe.feature_names)

    def encode(self, rows: TableLike) -> Floats:
        """(n, d): the features of `rows` like the log's, for `Bandit.learn`."""
        wanted = self._recipe.to_read(logged=True)
        with open_table(as_table(rows), **self._notation) as table:
            chunk = self._recipe.with_known_actions(table.read(**wanted), table.bad_rows)
        return self._recipe.encode(_with_warnings(self._recipe, values_in(chunk, wanted)))

    def candidates(self, requests: TableLike = None) -> NamedCandidates:
        """The actions on offer to each row of context in `requests`, for `Bandit.choose`."""
        with open_table(as_table(requests), **self._notation) as table:
            return self._recipe.candidates(read_requests(self._recipe, table))


def read_requests(recipe: Recipe, table: Table, *keys: str) -> Values:
    """The context of each request, and the columns `keys`."""
    wanted = recipe.to_read(*keys, logged=False)
    needed = wanted["text"] + wanted["numbers"]
    if missing := [name for name in dict.fromkeys(needed) if not table.has(name)]:
        raise InputError(
            f"each request needs a value for {listed(missing)}; add the column, or give "
            f"`context=` {missing[0]}=VALUE"
        )
    if not needed:  # any column tells how many requests there are
        wanted["text"] = wanted["blank_ok"] = table.columns[:1]
    return _with_warnings(recipe, values_in(table.read(**wanted), wanted))


def _with_warnings(recipe: Recipe, values: Values) -> Values:
    for name, unknown in recipe.unknown_levels(values).items():
        if levels := sorted(set(unknown) - {""}):
            message = f"the model has not seen {name} {listed(levels)}, which counts as no level"
            warnings.warn(message, stacklevel=4)
    return values


def as_table(rows: TableLike) -> TableLike:
    if rows is not None and not isinstance(rows, Mapping):
        return rows
    if not rows:
        return {"request": [0]}
    length = max((len(values) for values in rows.values() if np.ndim(values)), default=1)
    return {name: values if np.ndim(values) else [values] * length for name, values in rows.items()}
