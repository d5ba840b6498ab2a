"""Fit a bandit to a log of any length, a chunk at a time."""

import copy
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from kinlearn.bandits import Bandit
from kinlearn.cluster import connect
from kinlearn.features.recipe import METADATA_KEY, Recipe
from kinlearn.inputs import InputError
from kinlearn.offline.logs.log import Log, as_log
from kinlearn.offline.logs.reading import Mapper, Reader, open_reader, report
from kinlearn.offline.logs.rows import Tally
from kinlearn.tables import TableLike


def fit(
    log: Log | TableLike = None,
    *,
    start: Bandit | Iterable[Bandit] = (),
    seed: int = 0,
    scheduler: str | None = None,
    echo: Callable[[str], object] | None = None,
) -> Bandit:
    """A bandit that has learned every row of `log`. Memory grows with tasks and not with rows.

    Args:
        log: A `Log`, or one table with the default column names.
        start: A model to continue, or several to merge, for which `log` may be left out. The
            result has the settings of the first. They are not changed.
        seed: The seed of a new model.
        scheduler: The address of a Dask cluster, whose workers each read some of the log's files.
        echo: Is called with each line of an account of what was read. Try `print`.
    """
    models = [start] if isinstance(start, Bandit) else list(start)
    if not all(isinstance(model, Bandit) for model in models):
        raise InputError("start must be a Bandit or several; open a file with kinlearn.load")
    if log is None and not models:
        raise InputError("give a log to fit, or models to merge")
    recipe = _common_recipe(models)
    model = copy.deepcopy(models[0]) if models else Bandit(seed=seed)
    auto_refit, model.auto_refit = model.auto_refit, False
    model.metadata.pop(METADATA_KEY, None)  # the common recipe takes its place
    for other in models[1:]:
        model.merge(other)
    if log is not None:
        log = as_log(log)
        with _mapper(scheduler) as mapper:
            reader = open_reader(log, recipe, mapper)
            if scheduler is None:
                tallies = [_learn(reader, model, shard)[1] for shard in reader.shards(log)]
            else:
                tallies = []
                for part, tally in mapper(partial(_learn, reader, None), reader.shards(log)):
                    model.merge(part)
                    tallies.append(tally)
        recipe = reader.recipe or recipe
        for line in report(log, reader, tallies):
            if echo:
                echo(line)
    if recipe:
        recipe.store_in(model.metadata)
    model.refit(afresh=True)
    model.auto_refit = auto_refit
    return model


def _learn(reader: Reader, model: Bandit | None, shard: Any) -> tuple[Bandit, Tally]:
    model, tally = Bandit(auto_refit=False) if model is None else model, Tally()
    for rows in reader.rows(shard, tally):
        model.learn(rows.tasks, reader.features(rows), rows.rewards)
    return model, tally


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
