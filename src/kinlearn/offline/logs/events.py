"""The lines of the files that `DecisionLog` writes, with each reward joined to its decision."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from kinlearn.bandits.decision_log import FORMAT, NAMED_VERSION
from kinlearn.features.recipe import counted
from kinlearn.inputs import MAX_MAGNITUDE, InputError, number
from kinlearn.offline.logs.rows import Tally
from kinlearn.storage.atomic import FilePath
from kinlearn.tables import byte_lines, parse_record, reading
from kinlearn.tables.files import open_bytes

Event: TypeAlias = dict[str, Any]
Decision = TypeVar("Decision")

_START = b'{"event":"start","format":"%s","version":' % FORMAT.encode()
_OTHER_EVENTS = (b'{"event":"decision","id":', b'{"event":"reward","id":')
_HEAD_BYTES = 2**20


def is_decision_log(source: object) -> bool:
    """Whether a file begins as a decision log does, perhaps after lines that were cut short."""
    if not isinstance(source, str | os.PathLike) or not Path(source).is_file():
        return False
    with reading(str(source)), open_bytes(Path(source)) as file:
        lines = file.read(_HEAD_BYTES).split(b"\n", 100)[:100]
    for count, line in enumerate(lines):
        record = parse_record(line)
        if line.startswith(_START) or (record or {}).get("format") == FORMAT:
            return True
        if count and line.startswith(_OTHER_EVENTS):
            return True
        if record or (count and not _START.startswith(line.rstrip())):
            return False
    return len(lines[0]) > len('{"event"') and _START.startswith(lines[0].rstrip())


def rewarded(
    paths: Sequence[FilePath], tally: Tally, parse: Callable[[Event], Decision]
) -> Iterator[tuple[Decision, float]]:
    """What `parse` makes of each decision that has a reward, in the order of the rewards."""
    tally.name, tally.format = ", ".join(map(str, paths)), "a decision log"
    # An id may be given out again after a restart, so a reward is for the latest with it.
    pending: dict[int | str, Decision] = {}
    decisions = rewards = joined = 0
    for place, event in (item for path in paths for item in events(path, tally)):
        try:
            if type(key := event["id"]) not in (int, str):
                raise InputError(f"id must be a whole number or text, not {key!r}")
            if event["event"] == "decision":
                pending.pop(key, None)
                pending[key], decisions = parse(event), decisions + 1
                continue
            reward = number("reward", event["reward"], -MAX_MAGNITUDE, MAX_MAGNITUDE)
        except (InputError, KeyError) as error:
            tally.bad_rows.add(f"{place}: {'it has no ' * isinstance(error, KeyError)}{error}")
            continue
        rewards += 1
        if key in pending:
            joined += 1
            yield pending.pop(key), reward
    tally.rows += joined
    if decisions > joined:
        tally.notes.append(
            f"Left out {counted(decisions - joined, 'decision')} with no reward. "
            "If no reward means 0, have the service observe 0."
        )
    if rewards > joined:
        tally.notes.append(f"Left out {counted(rewards - joined, 'reward')} with no open decision.")


def events(path: FilePath, tally: Tally) -> Iterator[tuple[str, Event]]:
    """Each event and its place. A line that a crash cut short is counted and passed over.

    A writer that finds the last line unfinished begins with a start event, which may itself be cut.
    """

    def garbled(place: str, by_crash: bool) -> None:
        if by_crash:
            tally.bad_rows.count += 1
            tally.bad_rows.first = tally.bad_rows.first or f"{place}: a crash cut it short"
        else:
            tally.bad_rows.add(f"{place}: it is not one whole JSON object")

    broken, line = None, b""
    for count, line in enumerate(byte_lines(Path(path)), 1):
        if not (text := line.strip()):
            continue
        place, event = f"{path}, line {count}", parse_record(line)
        if event is None:
            starts = _START.startswith(text.rstrip(b"0123456789"))
        else:
            starts = event.get("event") == "start"
        if broken:
            garbled(broken, by_crash=starts)
        broken = None
        if event is None and (starts or (count == 1 and len(line) < _HEAD_BYTES)):
            garbled(place, by_crash=True)
        elif event is None:
            broken = place
        elif not starts:
            yield place, event
        elif event.get("version") not in range(1, NAMED_VERSION + 1):
            raise InputError(
                f"{place}: the log is version {event.get('version')!r} and this release reads up "
                f"to version {NAMED_VERSION}; upgrade kinlearn"
            )
    if broken:
        garbled(broken, by_crash=not line.endswith(b"\n"))
