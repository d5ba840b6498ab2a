"""Fit a bandit to a log of any length, a chunk at a time."""

from __future__ import annotations

import copy
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from kinlearn.bandits import Bandit
from kinlearn.cluster import connect
from kinlearn.decider import Decider
from kinlearn.features.drafting import MAX_GUESSED_FEATURES
from kinlearn.features.recipe import METADATA_KEY, Recipe
from kinlearn.inputs import InputError
from kinlearn.offline.doubts import RowSample
from kinlearn.offline.logs.attributes import account
from kinlearn.offline.logs.log import Log, as_log
from kinlearn.offline.logs.reading import Mapper, Purpose, Reader, open_reader, report
from kinlearn.offline.logs.rows import WARNING, Tally
from kinlearn.offline.teaching import describe, teach
from kinlearn.tables import TableLike

Echo: TypeAlias = Callable[[str], object]

_SLOW = (
    WARNING + "These actions make {:,} features, so a Bandit will be slow to fit and large. A "
    "Decider is made for many names: give `decider=True`."
)


def fit(
    log: Log | TableLike = None,
    *,
    start: Bandit | Decider | Iterable[Bandit | Decider] = (),
    decider: bool = False,
    seed: int = 0,
    scheduler: str | None = None,
    echo: Echo | None = None,
) -> Any:
    """A `Bandit` or a `Decider` that has learned every row of `log`, which is read as a stream.

    Args:
        log: A `Log`, or one table with the default column names.
        start: A model to continue, or several to merge, for which `log` may be left out. The
            result has the settings of the first. They are not changed.
        decider: Make a `Decider`, which takes names, raw context and attributes. It is also
            what continuing one gives. It cannot be merged, or fitted on a cluster.
        seed: The seed of a new model.
        scheduler: The address of a Dask cluster, whose workers each read some of the log's files.
        echo: Is called with each line of an account of what was read. Try `print`.
            Without it, only the warnings among them are given, as Python's.
    """
    models = list(start) if isinstance(start, Iterable) else [start]
    if not all(isinstance(model, Bandit | Decider) for model in models):
        raise InputError("start must be a model or several; open a file with kinlearn.load")
    if log is None and not models:
        raise InputError("give a log to fit, or models to merge")
    if decider or any(isinstance(model, Decider) for model in models):
        model, lines = _fit_decider(log, models, seed, scheduler)
    else:
        model, lines = _fit_bandit(log, models, seed, scheduler, echo)
    for line in lines:
        tell(line, echo)
    return model


def tell(line: str, echo: Echo | None) -> None:
    if echo:
        echo(line)
    elif line.startswith(WARNING):
        warnings.warn(line.removeprefix(WARNING), stacklevel=3)


def _fit_decider(
    log: Log | TableLike, models: list[Any], seed: int, scheduler: str | None
) -> tuple[Any, list[str]]:
    if models and not all(isinstance(model, Decider) for model in models):
        raise InputError(
            "a Bandit and a Decider cannot be continued as one; fit afresh on the logs"
        )
    if len(models) > 1 or scheduler or log is None:
        raise InputError(
            "a Decider cannot be merged or fitted on a cluster; give all the logs to one fit, with "
            "at most one model for `start=`"
        )
    model = copy.deepcopy(models[0]) if models else Decider(seed=seed)
    auto_refit, model.auto_refit = model.auto_refit, False
    log = as_log(log)
    reader = open_reader(log, Purpose(by_name=True, known=Recipe.stored_in(model.metadata)))
    assert reader.recipe is not None
    describe(model, reader.attributes)
    tallies, sample, logged = [], RowSample(), {"task": set[str](), "action": set[str]()}
    for shard in reader.shards:
        tallies.append(Tally())
        for rows in reader.rows(shard, tallies[-1]):
            teach(model, reader.recipe, rows)
            sample.add(rows, reader)
            logged["task"].update(rows.tasks)
            logged["action"].update(rows.values[str(reader.recipe.action)])
    lines = sample.warnings(reader) + report(log, reader, tallies)
    reader.recipe.store_in(model.metadata)
    model.refit()
    model.auto_refit = auto_refit
    return model, lines + [account(table, logged[table.kind]) for table in reader.attributes]


def _fit_bandit(
    log: Log | TableLike, models: list[Any], seed: int, scheduler: str | None, echo: Echo | None
) -> tuple[Any, list[str]]:
    recipe = _common_recipe(models)
    model = copy.deepcopy(models[0]) if models else Bandit(seed=seed)
    auto_refit, model.auto_refit = model.auto_refit, False
    model.metadata.pop(METADATA_KEY, None)  # the common recipe takes its place
    for other in models[1:]:
        model.merge(other)
    lines: list[str] = []
    if log is not None:
        recipe, lines = _learn_log(model, as_log(log), Purpose(known=recipe), scheduler, echo)
    if recipe:
        recipe.store_in(model.metadata)
    model.refit(afresh=True)
    model.auto_refit = auto_refit
    return model, lines


class _Learned(NamedTuple):
    model: Bandit | None  # if it is one of the shard's own
    tally: Tally
    sample: RowSample


def _learn_log(
    model: Bandit, log: Log, purpose: Purpose, scheduler: str | None, echo: Echo | None
) -> tuple[Recipe | None, list[str]]:
    """Teach `model` every shard. Gives the recipe, and an account with the doubts first."""
    tallies, sample = [], RowSample()
    with _mapper(scheduler) as mapper:
        reader = open_reader(log, purpose, mapper)
        if reader.recipe and reader.recipe.names_only and reader.row_size > MAX_GUESSED_FEATURES:
            tell(_SLOW.format(reader.row_size), echo)
        learn = partial(_learn, replace(reader, shards=()), None if scheduler else model)
        for learned in mapper(learn, reader.shards):
            if learned.model:
                model.merge(learned.model)
            tallies.append(learned.tally)
            sample.merge(learned.sample)
    lines = sample.warnings(reader) + report(log, reader, tallies)
    recipe = reader.recipe or purpose.known
    binary = all(tally.binary for tally in tallies) and (not purpose.known or purpose.known.binary)
    return recipe and replace(recipe, binary=binary), lines


def _learn(reader: Reader, model: Bandit | None, shard: Any) -> _Learned:
    """Read, check, encode and learn, a batch at a time."""
    learner, tally, sample = model or Bandit(auto_refit=False), Tally(), RowSample()
    for rows in reader.rows(shard, tally):
        learner.learn(rows.tasks, reader.features(rows), rows.rewards, weights=rows.weights)
        sample.add(rows, reader)
    return _Learned(None if model else learner, tally, sample)


def _common_recipe(models: list[Bandit]) -> Recipe | None:
    recipes = filter(None, (Recipe.stored_in(model.metadata) for model in models))
    common = next(recipes, None)
    for other in recipes:
        common = common and common.merged(other)
    return common


@contextmanager
def _mapper(scheduler: str | None) -> Iterator[Mapper]:
    if scheduler is None:
        yield map
        return

    def on_cluster(function: Callable[[Any], Any], shards: Sequence[Any]) -> Iterator[Any]:
        # Results are fetched one at a time and in order, so that the sum does not depend on timing.
        futures = deque(client.submit(function, _absolute(s), pure=False) for s in shards)
        while futures:
            yield futures.popleft().result()

    with connect(scheduler) as client:
        yield on_cluster


def _absolute(shard: Any) -> Any:
    """Workers have other working folders."""
    if isinstance(shard, tuple):
        return tuple(map(_absolute, shard))
    return Path(shard).absolute() if isinstance(shard, str | os.PathLike) else shard
