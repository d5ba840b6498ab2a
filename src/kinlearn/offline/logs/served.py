"""The learned decisions of `kinlearn serve`, from its store or from the store's Parquet export.

A SQLite store is read with the standard library, so this needs none of the extra `serve`.
"""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from kinlearn.features.recipe import counted
from kinlearn.inputs import InputError
from kinlearn.offline.logs.rows import Tally
from kinlearn.storage.stores import STORE_VERSION, StoreAddress, check_store_version, is_postgresql
from kinlearn.tables import open_table

# The export's column that tells it from other tables, and holds its version.
EXPORT_MARK = "kinlearn_store"

# Each batch is its own query, since a long one would hold up the service's housekeeping.
_BATCH = """
    SELECT number, id, time, task, actions, retired, context, ranking, propensities, control,
        control_share, model_version, learned
    FROM kinlearn_decisions WHERE number > {after:d} AND number <= {last:d}
    ORDER BY number LIMIT 5000
"""


class Served(NamedTuple):
    """One slot of a decision, with its reward. These are the export's columns."""

    id: str
    time: float
    task: str
    slot: int
    action: str
    propensity: float
    reward: float
    offered: str  # a JSON list
    context: str  # a JSON object
    control: bool
    control_share: float
    model_version: int


def is_served(source: object) -> bool:
    start = _start(source)
    if is_postgresql(source) or start == b"SQLite format 3\0":
        return True
    if not start.startswith(b"PAR1"):
        return False
    with open_table(source) as table:
        return EXPORT_MARK in table.columns


def read_served(source: Any, tally: Tally) -> Iterator[Served]:
    """The rows of a source that `is_served`."""
    if _start(source).startswith(b"PAR1"):
        return _read_export(source, tally)
    return read_store(StoreAddress.parse(source), tally)


def read_store(address: StoreAddress, tally: Tally) -> Iterator[Served]:
    """What the service has learned, in the order of the decisions. It may be running."""
    _name(tally, address, "a service's store")
    pending = expired = after = 0
    with _queries(address) as query:
        check_store_version(address, query("SELECT version FROM kinlearn_state")[0][0])
        last = query("SELECT max(number) FROM kinlearn_decisions")[0][0] or 0
        while batch := query(_BATCH.format(after=after, last=last)):
            after = batch[-1][0]
            for _, *record, learned in batch:
                slots = list(_slots(record, json.loads(learned))) if learned else None
                pending, expired = pending + (slots is None), expired + (slots == [])
                yield from slots or ()
    if pending:
        tally.notes.append(f"Left out {counted(pending, 'decision')} whose reward is pending.")
    if expired:
        tally.notes.append(
            f"Left out {counted(expired, 'decision')} with no reward. "
            "If no reward means 0, serve with `default_reward=0`."
        )


def _slots(record: list[Any], rewards: list[float | None]) -> Iterator[Served]:
    id, time, task, offered, retired, context, ranking, propensities, control, *rest = record
    if retired:
        gone = set(json.loads(retired))
        offered = json.dumps([action for action in json.loads(offered) if action not in gone])
    slots = zip(map(str, json.loads(ranking)), json.loads(propensities), rewards, strict=True)
    for slot, (action, propensity, reward) in enumerate(slots):
        if reward is not None:
            choice = slot, action, propensity, reward
            yield Served(id, time, task, *choice, offered, context, bool(control), *rest)


def _read_export(path: Any, tally: Tally) -> Iterator[Served]:
    _name(tally, path, "a service's export")
    text = ["id", "task", "action", "offered", "context"]
    numbers = [name for name in Served._fields if name not in (*text, "time")]
    with open_table(path) as table:
        for chunk in table.chunks(text, [*numbers, EXPORT_MARK], ["id"], times=["time"]):
            check_store_version(path, int(chunk.numbers[EXPORT_MARK].max(initial=STORE_VERSION)))
            columns = chunk.text | chunk.numbers
            for cells in zip(*(columns[name].tolist() for name in Served._fields), strict=True):
                row = Served._make(cells)
                yield row._replace(slot=int(row.slot))


@contextmanager
def _queries(address: StoreAddress) -> Iterator[Callable[[str], list[Any]]]:
    driver: Any = sqlite3
    try:
        if address.path:  # mode=rw never makes a file, and reads one that is write-protected
            connection = driver.connect(f"{address.path.resolve().as_uri()}?mode=rw", uri=True)
        else:
            driver = import_module("psycopg")
            connection = driver.connect(**address.postgresql_options(), autocommit=True)
        with closing(connection):
            yield lambda query: connection.execute(query).fetchall()
    except ImportError:
        raise InputError("reading PostgreSQL needs kinlearn's extra `serve`") from None
    except driver.Error as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"cannot read {address} as a store of kinlearn serve: {cause}") from None


def _name(tally: Tally, source: object, format: str) -> None:
    tally.name, tally.format = ", ".join(filter(None, (tally.name, str(source)))), format


def _start(source: object) -> bytes:
    if not isinstance(source, str | os.PathLike) or not Path(source).is_file():
        return b""
    with Path(source).open("rb") as file:
        return file.read(16)
