"""The decision log of a `Bandit`, whose candidates are vectors and so their own features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from kinlearn.features.columns import Column
from kinlearn.features.descriptions import Attributes
from kinlearn.features.recipe import BATCH_CELLS
from kinlearn.inputs import MAX_MAGNITUDE, Floats, InputError, finite, number, task_ids, whole
from kinlearn.offline.logs.events import Event, rewarded
from kinlearn.offline.logs.rows import MIN_PROPENSITY, Rows, Tally
from kinlearn.storage.atomic import FilePath
from kinlearn.tables import BadRows

_BATCH_ROWS = 2**16


class _Decision(NamedTuple):
    task: str
    candidates: Floats  # those that were available
    taken: int
    propensity: float
    time: float


@dataclass
class DecisionReader:
    """All the files make one shard, since a reward may be in a later file than its decision."""

    shards: Sequence[Sequence[FilePath]]
    skip_bad_rows: bool = False
    with_choices: bool = True
    with_times: bool = False
    clusters_by_task: bool = False
    row_size: int = 0  # the number of features, once a decision has been read

    # Having no columns, it has nothing to say about them.
    recipe: None = None
    date: None = None
    watch_drift: bool = False
    by_name: bool = False
    encodes: bool = True
    attributes: Sequence[Attributes] = ()
    guessed: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def rows(self, paths: Sequence[FilePath], tally: Tally) -> Iterator[Rows]:
        """The rewarded decisions, in the order of their rewards."""
        tally.bad_rows = BadRows(self.skip_bad_rows)
        batch, cells = [], 0
        for decision, reward in rewarded(paths, tally, self._decision):
            batch.append((*decision, reward))
            tally.binary &= reward in (0, 1)
            cells += decision.candidates.size
            if len(batch) == _BATCH_ROWS or cells > BATCH_CELLS:
                yield self._as_rows(batch)
                batch, cells = [], 0
        if batch:
            yield self._as_rows(batch)

    def features(self, rows: Rows) -> Floats:
        pairs = zip(rows.values["candidates"], rows.values["taken"], strict=True)
        return np.array([candidates[taken] for candidates, taken in pairs])

    def cells(self, rows: Rows) -> int:
        return sum(candidates.size for candidates in rows.values["candidates"])

    def _decision(self, event: Event) -> _Decision:
        features, size = finite("features", event["features"]), self.row_size
        if features.ndim != 2 or not features.size or size not in (0, features.shape[1]):
            raise InputError(
                f"features must be a list of candidates with {size or 'some'} numbers each"
            )
        action = whole("action", event["action"], 0, len(features) - 1)
        mask = event.get("available")
        available = np.ones(len(features), bool) if mask is None else finite("available", mask) != 0
        if available.shape != features.shape[:1] or not available[action]:
            raise InputError(
                "available must have an entry for each candidate, true for the one taken"
            )
        task, self.row_size = str(task_ids([event["task"]])[0][0]), features.shape[1]
        if not self.with_choices:
            return _Decision(task, features[[action]], 0, 1.0, 0.0)
        propensity = number("propensity", event["propensity"], MIN_PROPENSITY, 1)
        time = number("time", event["time"], 0, MAX_MAGNITUDE) if self.with_times else 0.0
        return _Decision(task, features[available], int(available[:action].sum()), propensity, time)

    def _as_rows(self, batch: list[tuple[Any, ...]]) -> Rows:
        names, candidates, taken, propensities, times, rewards = zip(*batch, strict=True)
        tasks = np.array(names, dtype=object)
        return Rows(
            tasks,
            np.array(rewards),
            np.ones(len(batch)),
            {"candidates": np.fromiter(candidates, object), "taken": np.array(taken)},
            propensities=np.array(propensities),
            clusters=tasks if self.clusters_by_task else None,
            times=np.array(times) if self.with_times else None,
        )
