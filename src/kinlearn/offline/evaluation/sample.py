"""A whole log in memory, with its tasks, actions, clusters and periods numbered."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from kinlearn.features.columns import positions
from kinlearn.features.recipe import Recipe, counted
from kinlearn.inputs import Bools, Floats, InputError, Ints, TaskIndex
from kinlearn.offline.evaluation.estimators import Sampling
from kinlearn.offline.logs.attributes import account
from kinlearn.offline.logs.log import Log
from kinlearn.offline.logs.reading import Reader, report
from kinlearn.offline.logs.rows import Rows, Tally, offered_names
from kinlearn.offline.periods import periods_of
from kinlearn.offline.regression import numbered, of_each
from kinlearn.tables import Texts

MAX_CELLS = 400_000_000
# With fewer clusters than this, intervals are wide enough that a finer grouping is worth a look.
FEW_CLUSTERS = 30


@dataclass(frozen=True, kw_only=True)
class Sample(Rows):
    """Some rows of a `LoadedLog`."""

    task_codes: Ints
    action_codes: Ints | None
    cluster_codes: Ints | None
    menu_codes: Ints | None
    periods: Ints | None

    @property
    def named_actions(self) -> Ints:
        assert self.action_codes is not None
        return self.action_codes

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.counts, self.cluster_codes)


class Menu(NamedTuple):
    """The K actions on offer in each of n rows."""

    available: Bools  # (n, K)
    taken: Ints  # (n,): the logged action's place among the K
    actions: Ints | None  # (n, K) codes, if actions have names
    features: Callable[[], Floats]  # (n, K, d), built on request


class LoadedLog:
    """Reads every row, and tells what was on offer in any of them.

    Attributes:
        rows: All of them.
        task_names, action_names: By code. Actions that are only vectors have no names.
        width: The most actions on offer in a row, or 0 if the log does not tell them.
        size: The number of features.
        notes: What was read, in words.
    """

    def __init__(self, log: Log, reader: Reader) -> None:
        self.reader, self.recipe = reader, reader.recipe
        rows, self.notes = _all_rows(log, reader)
        tasks = TaskIndex()
        task_codes = tasks.add(rows.tasks.tolist())
        self.task_names = np.array(tasks.ids, dtype=object)
        self.action_names, action_codes = self._numbered_actions(rows)
        for table in reader.attributes:
            logged = rows.tasks if table.kind == "task" else rows.actions
            self.notes.append(account(table, set(() if logged is None else logged)))
        self.width, menu_codes = 0, None
        if self.recipe is None:
            self.width = max(map(len, rows.values["candidates"]))
            self.size = int(rows.values["candidates"][0].shape[1])
        else:
            self.size = self.recipe.size
            if self.recipe.knows_candidates:
                self._menus, menu_codes = _menus(self.recipe, rows)
                self.width = self._menus.shape[1]
        cluster_codes = self._numbered_clusters(rows, task_codes, action_codes)
        decisions = rows.counts.sum() if cluster_codes is None else cluster_codes.max() + 1
        self.rows = Sample(
            **vars(rows),
            task_codes=task_codes,
            action_codes=action_codes,
            cluster_codes=cluster_codes,
            menu_codes=menu_codes,
            periods=None if rows.times is None else periods_of(rows.times, rows.counts, decisions),
        )

    def logged(self, rows: Sample) -> Menu:
        """A menu of the logged action alone."""
        return Menu(
            np.ones((len(rows), 1), dtype=bool),
            np.zeros(len(rows), dtype=np.int64),
            None if rows.action_codes is None else rows.action_codes[:, None],
            cache(lambda: self.reader.features(rows)[:, None, :]),
        )

    def menu(self, rows: Sample) -> Menu:
        recipe = self.recipe
        if recipe is None:
            offers = rows.values["candidates"]
            available = np.arange(self.width) < np.array([[len(offer)] for offer in offers])
            vectors = np.zeros((*available.shape, self.size))
            vectors[available] = np.concatenate(list(offers))
            return Menu(available, rows.values["taken"], None, lambda: vectors)
        entries = self._menus[rows.menu_codes]
        taken = np.argmax(entries == recipe.catalogue_rows(rows.values)[:, None], axis=1)
        features = cache(lambda: recipe.features_of(entries, rows.values))
        return Menu(entries >= 0, taken, self._entry_codes[entries], features)

    def _numbered_actions(self, rows: Rows) -> tuple[Texts, Ints | None]:
        if rows.actions is None:
            return np.array([], dtype=object), None
        entries = self.recipe.catalogue.actions if self.recipe and self.recipe.catalogue else []
        names = sorted({*entries, *rows.actions})
        index = {name: code for code, name in enumerate(names)}
        self._entry_codes = positions(index, entries)
        return np.array(names, dtype=object), positions(index, rows.actions)

    def _numbered_clusters(self, rows: Rows, tasks: Ints, actions: Ints | None) -> Ints | None:
        if rows.clusters is None:
            return None
        clusters, where = TaskIndex().add(rows.clusters.tolist()), ""
        if actions is not None and clusters.max() < FEW_CLUSTERS:
            # Each school may have a class A. Then the action tells that they are not one class.
            nested = numbered(tasks, clusters)
            if is_fixed_by(nested, actions) and not is_fixed_by(clusters, actions):
                clusters, where = nested, ", taking each task's as its own"
        if clusters.max() == 0:
            raise InputError("every row is in one cluster, and at least two are needed")
        self.notes.append(f"The rows fall into {counted(clusters.max() + 1, 'cluster')}{where}.")
        return clusters


def is_fixed_by(groups: Ints, values: Ints) -> bool:
    return bool((of_each(groups, values)[groups] == values).all())


def _all_rows(log: Log, reader: Reader) -> tuple[Rows, list[str]]:
    parts, tallies, cells = [], [], 0
    for shard in reader.shards:
        tallies.append(Tally())
        for part in reader.rows(shard, tallies[-1]):
            parts.append(part)
            if (cells := cells + reader.cells(part)) > MAX_CELLS:
                raise InputError(
                    f"evaluate holds the log in memory, up to {MAX_CELLS:,} feature values; "
                    "give it fewer files, rows (`where=`) or features"
                )
    notes = report(log, reader, tallies)
    rows = Rows.joined(parts)
    if rows.slots is not None and not rows.slots.any():
        rows = replace(rows, slots=None)
    return rows, notes


def _menus(recipe: Recipe, rows: Rows) -> tuple[Ints, Ints]:
    """The distinct menus, as rows of the catalogue padded with -1, and each row's among them."""
    catalogue = recipe.full_catalogue()
    groups = catalogue.groups_of(rows.values)
    offers = [None] * len(rows) if rows.offers is None else rows.offers
    index: dict[tuple[str, str | None], int] = {}
    codes = np.array(
        [index.setdefault(key, len(index)) for key in zip(groups, offers, strict=True)]
    )
    if rows.offers is None:
        return catalogue.offered(np.array([group for group, _ in index], dtype=object)), codes
    found = []
    for group, offer in index:
        names = offered_names(offer)
        entries = catalogue.find([group] * len(names), names)
        found.append(entries[entries >= 0])
    width = max(map(len, found))
    if len(found) * width > MAX_CELLS:
        raise InputError(f"the lists of actions on offer hold more than {MAX_CELLS:,} names")
    menus = np.full((len(found), width), -1)
    menus[np.arange(width) < np.array([[len(each)] for each in found])] = np.concatenate(found)
    return menus, codes
