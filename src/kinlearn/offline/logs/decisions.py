"""Read the files that `DecisionLog` writes, joining each reward to its decision."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinlearn.bandits.decision_log import FORMAT, VERSION
from kinlearn.inputs import (
    MAX_MAGNITUDE,
    Bools,
    Floats,
    InputError,
    finite,
    number,
    task_ids,
    whole,
)
from kinlearn.offline.encoding import BATCH_CELLS
from kinlearn.offline.logs.log import MIN_PROPENSITY, Choices, Rows, Tally, counted
from kinlearn.storage.atomic import FilePath
from kinlearn.tables.opening import byte_opener
from kinlearn.tables.table import listed, reading
from kinlearn.tables.text import parse_record

_BATCH_ROWS = 2**16


class _Decision(NamedTuple):
    task: str
    features: Floats
    available: Bools
    action: int
    propensity: float


def is_decision_log(source: object) -> bool:
    if not isinstance(source, str | os.PathLike) or not Path(source).is_file():
        return False
    with reading(str(source)), byte_opener(Path(source))() as file:
        return (parse_record(file.readline(1000)) or {}).get("format") == FORMAT


def read_decisions(paths: Sequence[FilePath], tally: Tally, with_choices: bool) -> Iterator[Rows]:
    """The rewarded decisions, in the order of their rewards."""
    tally.name, tally.format = listed(map(str, paths)), "a decision log"
    batch: list[tuple[_Decision, float]] = []
    widest = 0
    for decision, reward in _rewarded(paths, tally, with_choices):
        widest = max(widest, decision.features.size)
        if batch and (len(batch) == _BATCH_ROWS or len(batch) * widest > BATCH_CELLS):
            yield _as_rows(batch)
            batch, widest = [], decision.features.size
        batch.append((decision, reward))
    if batch:
        yield _as_rows(batch)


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
                decisions, size = decisions + 1, decision.features.shape[1]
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
    with reading(str(path)), byte_opener(Path(path))() as file:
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
        return _Decision(task, features[[action]], available[[action]], 0, 1.0)
    propensity = number("propensity", event["propensity"], MIN_PROPENSITY, 1)
    return _Decision(task, features, available, action, propensity)


def _as_rows(batch: list[tuple[_Decision, float]]) -> Rows:
    decisions = [decision for decision, _ in batch]
    count = max(len(decision.features) for decision in decisions)
    features = np.zeros((len(batch), count, decisions[0].features.shape[1]))
    available = np.zeros((len(batch), count), dtype=bool)
    for row, decision in enumerate(decisions):
        features[row, : len(decision.features)] = decision.features
        available[row, : len(decision.features)] = decision.available
    taken = np.array([decision.action for decision in decisions])
    return Rows(
        np.array([decision.task for decision in decisions], dtype=object),
        features[np.arange(len(batch)), taken],
        np.array([reward for _, reward in batch]),
        np.array([decision.propensity for decision in decisions]),
        choices=Choices(
            count, taken, lambda rows: (features[rows], available[rows]), features.size
        ),
    )
