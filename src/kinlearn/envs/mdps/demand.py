"""Daily demand at many sites: from a user's table or array, or from the ridership data."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kinlearn.inputs import Floats, InputError, Ints, check_size, finite, floats
from kinlearn.tables import open_table

WEEK = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

# Demand is riders x this / sqrt(the station's working-day mean). The root keeps busy stations
# ahead of quiet ones, and yet lets one shelf of ten units suit them all.
_UNITS_PER_RIDER = 1.8
_RIDERS = Path(__file__).parents[2] / "data/ridership/riders.csv.gz"


@dataclass(frozen=True)
class Demand:
    sites: list[str]
    weekdays: Ints  # (days,), with 0 for Monday
    units: Floats  # (days, sites); NaN where a day is unknown

    def chances(self, most: int) -> Floats:
        """Each site's share of days with 0 to `most` units, by weekday: (sites, 7, most + 1)."""
        days, sites = np.nonzero(~np.isnan(self.units))
        units = np.minimum(np.rint(self.units[days, sites]), most).astype(np.int64)
        counts = np.zeros((len(self.sites), len(WEEK), most + 1))
        np.add.at(counts, (sites, self.weekdays[days], units), 1.0)
        totals = counts.sum(axis=2, keepdims=True)
        if not totals.all():
            site, weekday, _ = np.argwhere(totals == 0)[0]
            raise InputError(
                f"demand has no {WEEK[weekday]} for the site {self.sites[site]!r}; "
                "if it is closed then, give a demand of 0"
            )
        return np.asarray(counts / totals)


def read_demand(source: Any) -> Demand:
    """The demand in any of the forms that `inventory` describes."""
    if source is None:
        return _ridership()
    demand = (
        _from_array(source)
        if isinstance(source, np.ndarray | list | tuple)
        else _from_table(source)
    )
    if (demand.units < 0).any():
        day, site = np.argwhere(demand.units < 0)[0]
        raise InputError(
            f"demand holds {demand.units[day, site]:g} for the site {demand.sites[site]!r}; "
            "it cannot be negative"
        )
    return demand


@cache
def _ridership() -> Demand:
    riders = _from_table(_RIDERS)
    usual = riders.units[riders.weekdays < WEEK.index("Saturday")].mean(axis=0)
    return replace(riders, units=riders.units * _UNITS_PER_RIDER / np.sqrt(usual))


def _from_array(values: Any) -> Demand:
    units = floats("demand", values)
    if units.ndim not in (1, 2) or not units.size:
        raise InputError(f"demand must be (days, sites), not {units.shape}")
    units = units.reshape(len(units), -1)
    finite("demand", np.where(np.isnan(units), 0.0, units))
    return Demand(list(map(str, range(units.shape[1]))), np.arange(len(units)) % len(WEEK), units)


def _from_table(source: Any) -> Demand:
    with open_table(source) as table:
        date, long = table.column("date"), table.has("task")
        keys = [date, table.column("task")] if long else [date]
        amounts = [table.column("demand")] if long else [c for c in table.columns if c != date]
        if not amounts:
            raise InputError(f"{table.name} needs a column for each site, beside {date}")
        rows = table.read(keys, amounts, blank_ok=amounts)

    sites: dict[str, int] = {}
    cells: dict[tuple[int, int], int] = {}
    for row, (text, *task) in enumerate(zip(*(rows.text[key] for key in keys), strict=True)):
        try:
            day = datetime.fromisoformat(text).toordinal()
        except ValueError:
            raise InputError(
                f"{rows.where(row)}: {date} holds {text[:40]!r}; write dates like 2024-01-31"
            ) from None
        if cells.setdefault((day, sites.setdefault("".join(task), len(sites))), row) != row:
            raise InputError(
                f"{rows.where(row)} repeats a day; keep one row for each date or, with the "
                "columns date, task and demand, for each date and task"
            )
    ordinals, columns = np.array(list(cells)).T
    days, day_of_row = np.unique(ordinals, return_inverse=True)
    check_size("the table of days by sites", len(days) * len(sites) * len(amounts))
    units = np.full((len(days), len(sites), len(amounts)), np.nan)
    units[day_of_row, columns] = rows.matrix(amounts)
    weekdays = (days - 1) % len(WEEK)  # the first day of the calendar was a Monday
    return Demand(list(sites) if long else amounts, weekdays, units.reshape(len(days), -1))
