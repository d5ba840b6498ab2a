"""The stretches of a log's time that may each have a usual reward of their own."""

from typing import Any

import numpy as np

from kinlearn.decider.timing import EARLIEST_DATE
from kinlearn.inputs import Floats, Ints
from kinlearn.offline.regression import numbered

# A log is cut into so many periods, if each then has enough decisions.
MAX_PERIODS, MIN_PERIOD_DECISIONS = 30, 10

_DAY = 86400
_LATEST_DATE = 1e10  # in seconds, which is in 2286; a larger time is in another unit
_EARLIEST_DIGITS = 19_000_000  # of a date that is written as 20250131
# The length of each cycle of the calendar in seconds, and the parts into which it is cut.
_CYCLES = {"the day of the week": (7 * _DAY, 7), "the time of day": (_DAY, 8)}


def periods_of(times: Any, counts: Floats, decisions: float, most: int = MAX_PERIODS) -> Ints:
    """Each row's period, from 0. Periods hold about as many rows, and equal times stay together."""
    wanted = int(np.clip(decisions // MIN_PERIOD_DECISIONS, 1, most))
    places = np.unique(times, return_inverse=True)[1]
    sizes = np.bincount(places, counts)
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    return np.unique((wanted * middles).astype(np.int64), return_inverse=True)[1][places]


def cycles_of(times: Floats, decisions: float) -> dict[str, Ints]:
    """Each row's part of each cycle that the log goes through twice, if its times tell that."""
    if (seconds := _as_seconds(times)) is None:
        return {}
    parts = {
        name: numbered(seconds % length // (length / count))
        for name, (length, count) in _CYCLES.items()
        if np.ptp(seconds) >= 2 * length and decisions >= MIN_PERIOD_DECISIONS * count
    }
    return {name: codes for name, codes in parts.items() if codes.any()}


def _as_seconds(times: Floats) -> Floats | None:
    """Whole numbers that are no dates are taken for days. If they are not, a few terms are idle."""
    for unit in 1, 1e3, 1e6, 1e9:
        if EARLIEST_DATE * unit <= times.min() <= times.max() <= _LATEST_DATE * unit:
            return times / unit
    if (times % 1).any() or np.abs(times).max() >= EARLIEST_DATE:
        return None
    days = times.astype(np.int64)
    if days.min() > _EARLIEST_DIGITS:
        months = (days // 10_000 - 1970) * 12 + days // 100 % 100 - 1
        days = months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64) + days % 100
    return (days * _DAY).astype(np.float64)
