"""Read the files that `DecisionLog` writes, joining each reward to its decision."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinlearn.bandits.decision_log import FORMAT, VERSION
from kinlearn.features.recipe import BATCH_CELLS, counted
from kinlearn.inputs import MAX_MAGNITUDE, Floats, InputError, finite, number, task_ids, whole
from kinlearn.offline.logs.log import Log
from kinlearn.offline.logs.rows import MIN_PROPENSITY, Menu, Rows, Tally
from kinlearn.storage.atomic import FilePath
from kinlearn.tables import BadRows, listed, open_bytes, parse_record, reading

_BATCH_ROWS = 2**16


class _Decision(NamedTuple):
    task: str
    candidates: Floats  # those that were available
    taken: int
    propensity: float


def is_decision_log(source: object) -> bool:
    if not isinstance(source, str | os.PathLike) or not Path(source).is_file():
        return False
    with reading(str(source)), open_bytes(Path(source)) as file:
        return (parse_record(file.readline(1000)) or {}).get("format") == FORMAT


@dataclass(frozen=True)
class DecisionReader:
    """Reads decisions among vectors, which are their own features."""

    skip_bad_rows: bool
    with_choices: bool
    recipe: None = None
    notes: list[str] = field(default_factory=list)

    def shards(self, log: Log) -> Sequence[Sequence[FilePath]]:
        """All the files make one, since a reward may be in a later file than its decision."""
        return [log.sources]

    def rows(self, paths: Sequence[FilePath], tally: Tally) -> Iterator[Rows]:
        """The rewarded decisions, in the order of their rewards."""
        tally.name, tally.format = listed(map(str, paths)), "a decision log"
        tally.bad_rows = BadRows(self.skip_bad_rows)
        batch, cells = [], 0
        for decision, reward in _rewarded(paths, tally, self.with_choices):
            batch.append((*decision, reward))
            tally.rows, cells = tally.rows + 1, cells + decision.candidates.size
            if len(batch) == _BATCH_ROWS or cells > BATCH_CELLS:
                yield _as_rows(batch)
                batch, cells = [], 0
        if batch:
            yield _as_rows(batch)

    def features(self, rows: Rows) -> Floats:
        pairs = zip(rows.values["candidates"], rows.values["taken"], strict=True)
        return np.array([candidates[taken] for candidates, taken in pairs])

    def most_offered(self, rows: Rows) -> int:
        return max(map(len, rows.values["candidates"]))

    def menu(self, rows: Rows) -> Menu:
        offers = rows.values["candidates"]
        available = np.arange(self.most_offered(rows)) < np.array([[len(each)] for each in offers])
        features = np.zeros((*available.shape, offers[0].shape[1]))
        features[available] = np.concatenate(list(offers))
        return Menu(features, available, rows.values["taken"])


def _rewarded(
    paths: Sequence[FilePath], tally: Tally, with_choices: bool
) -> Iterator[tuple[_Decision, float]]:
    # A bandit restarted from an older file gives out ids again, so a reward is for the latest.
    pending: dict[int, _Decision] = {}
    decisions = rewards = joined = size = 0
    for place, event in (item for path in paths for item in _events(path, tally)):
        try:
            key = whole("id", event["id"], low=0)
            if event["event"] == "decision":
                pending.pop(key, None)
                pending[key] = decision = _decision(event, size, with_choices)
                decisions, size = decisions + 1, decision.candidates.shape[1]
                continue
            reward = number("reward", event["reward"], -MAX_MAGNITUDE, MAX_MAGNITUDE)
        except (InputError, KeyError) as error:
            tally.bad_rows.add(f"{place}: {'it has no ' * isinstance(error, KeyError)}{error}")
            continue
        rewards += 1
        if key in pending:
            joined += 1
            yield pending.pop(key), reward
    if decisions > joined:
        tally.notes.append(
            f"Left out {counted(decisions - joined, 'decision')} with no reward. "
            "If no reward means 0, have the service observe 0."
        )
    if rewards > joined:
        tally.notes.append(f"Left out {counted(rewards - joined, 'reward')} with no open decision.")


def _events(path: FilePath, tally: Tally) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each event and its place. A line that a crash cut short is counted and passed over."""

    def garbled(place: str, by_crash: bool) -> None:
        if by_crash:
            tally.bad_rows.count += 1
            tally.bad_rows.first = tally.bad_rows.first or f"{place}: a crash cut it short"
        else:
            tally.bad_rows.add(f"{place}: it is not one whole JSON object")

    broken, line = None, b""
    for count, line in enumerate(_lines(path), 1):
        if not line.strip():
            continue
        place, event = f"{path}, line {count}", parse_record(line)
        starts = event is not None and event.get("event") == "start"
        if broken:
            garbled(broken, by_crash=starts)
        broken = place if event is None else None
        if event is not None and starts and event.get("version") != VERSION:
            raise InputError(
                f"{place}: the log is version {event.get('version')} and this release reads "
                f"version {VERSION}; upgrade kinlearn"
            )
        if event is not None and not starts:
            yield place, event
    if broken:
        garbled(broken, by_crash=not line.endswith(b"\n"))


def _lines(path: FilePath) -> Iterator[bytes]:
    with reading(str(path)), open_bytes(Path(path)) as file:
        yield from file


def _decision(event: dict[str, Any], size: int, with_choices: bool) -> _Decision:
    """`size` is the number of features in earlier decisions, or 0."""
    features = finite("features", event["features"])
    if features.ndim != 2 or not features.size or size not in (0, features.shape[1]):
        raise InputError(
            f"features must be a list of candidates with {size or 'some'} numbers each"
        )
    action = whole("action", event["action"], 0, len(features) - 1)
    mask = event.get("available")
    available = np.ones(len(features), bool) if mask is None else finite("available", mask) != 0
    if available.shape != features.shape[:1] or not available[action]:
        raise InputError("available must have an entry for each candidate, true for the one taken")
    task = str(task_ids([event["task"]])[0][0])
    if not with_choices:
        return _Decision(task, features[[action]], 0, 1.0)
    propensity = number("propensity", event["propensity"], MIN_PROPENSITY, 1)
    return _Decision(task, features[available], int(available[:action].sum()), propensity)


def _as_rows(batch: list[tuple[Any, ...]]) -> Rows:
    tasks, candidates, taken, propensities, rewards = zip(*batch, strict=True)
    values = {"candidates": np.fromiter(candidates, object), "taken": np.array(taken)}
    return Rows(np.array(tasks, dtype=object), np.array(rewards), values, np.array(propensities))
