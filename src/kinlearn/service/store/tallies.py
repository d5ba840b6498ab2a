"""Counts and sums over time, so that the status costs the same however much is stored.

They are written in the transaction that they count, name no task, and outlive pruning.
"""

from collections import defaultdict
from functools import cache
from typing import Any, TypeAlias

import sqlalchemy as sa

from kinlearn.service.store.database import insert_into
from kinlearn.service.store.schema import COUNTS, SUMS, tallies

# Seconds are merged into minutes, hours and days once they are this many of those old, so a
# chart of this many bars never needs a finer tally than is left.
BARS = 60
_GRAINS = (86400, 3600, 60)

# The counts of the ways in which a decision stops being pending.
ENDINGS = ("model_count", "control_count", "expired", "erased")

_AMOUNTS = COUNTS + SUMS
_TOTALS = [sa.cast(sa.func.sum(tallies.c[n]), tallies.c[n].type).label(n) for n in _AMOUNTS]
_PENDING = sa.select(sa.func.sum(tallies.c.decisions - sum(tallies.c[n] for n in ENDINGS)))

Totals: TypeAlias = sa.Row[*tuple[Any, ...]]  # with each of COUNTS and SUMS by name


class Tally:
    """What one transaction adds.

    Each process counts under its own `source`, so that none waits for another's row. The empty
    source belongs to whoever holds the journal's lock.
    """

    def __init__(self, source: str = "") -> None:
        self._source = source
        self._rows: dict[tuple[int, float], dict[str, float]] = defaultdict(
            lambda: dict.fromkeys(_AMOUNTS, 0)
        )

    def at(self, time: float, control_share: float = 0.0) -> dict[str, float]:
        """The amounts to add to, by name."""
        return self._rows[int(time), control_share]

    def write(self, connection: sa.Connection) -> None:
        rows = [
            {"start": start, "source": self._source, "control_share": share, **amounts}
            for (start, share), amounts in self._rows.items()
        ]
        if rows:
            connection.execute(_adding(connection.dialect.name), rows)


def merge_old(connection: sa.Connection, now: float) -> None:
    """Coarsen old tallies. The caller holds the journal's lock."""
    for grain in _GRAINS:
        too_fine = (tallies.c.start % grain != 0) | (tallies.c.source != "")
        old = tallies.delete().where(tallies.c.start < int(now) - BARS * grain, too_fine)
        merged = Tally()
        for row in connection.execute(old.returning(tallies)).mappings().all():
            amounts = merged.at(row["start"] - row["start"] % grain, row["control_share"])
            for name in _AMOUNTS:
                amounts[name] += row[name]
        merged.write(connection)


def by_control_share(connection: sa.Connection) -> list[Totals]:
    share = tallies.c.control_share
    return list(connection.execute(sa.select(share, *_TOTALS).group_by(share)))


def pending(connection: sa.Connection) -> int:
    return int(connection.scalar(_PENDING) or 0)


def first_time(connection: sa.Connection) -> int | None:
    first: int | None = connection.scalar(sa.select(sa.func.min(tallies.c.start)))
    return first


def by_time(connection: sa.Connection, since: int, width: int) -> list[Totals]:
    """The totals of each stretch of `width` seconds that has any, with its `time`."""
    time = (tallies.c.start - tallies.c.start % width).label("time")
    query = sa.select(time, *_TOTALS).where(tallies.c.start >= since)
    return list(connection.execute(query.group_by("time").order_by("time")))


@cache
def _adding(dialect: str) -> sa.Insert:
    insert = insert_into(tallies, dialect)
    return insert.on_conflict_do_update(
        index_elements=list(tallies.primary_key),
        set_={name: tallies.c[name] + insert.excluded[name] for name in _AMOUNTS},
    )
