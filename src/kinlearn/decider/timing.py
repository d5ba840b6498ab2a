"""Signs that the order of a log's rows, or a time that was given, is not what it seems."""

import warnings

import numpy as np

from kinlearn.decider import settings
from kinlearn.decider.arguments import History
from kinlearn.decider.model import Model
from kinlearn.decider.state import rows as table
from kinlearn.inputs import Floats

_TELLING_CHANGES = 50  # of reward between neighbours, that a shuffled log would be expected to have
_LEAP = 100.0  # a date in seconds is at least this many times a count of rows
EARLIEST_DATE = 1e8  # in seconds, which is in 1973


def has_no_order(decisions: Floats, past: History, half_life: float | None) -> bool:
    """Whether these rows are better taken as of one moment, than as in order of time.

    A log that is sorted by reward would pass for a level that drifts, and every prediction would be
    that of its last rows. So would a table of counts, whose rows have many equal rewards each.
    Whoever sets a `half_life` has said that the order of single rows matters.
    """
    if np.any(past.weights > 1):
        return True
    if half_life is not None or len(decisions) <= _TELLING_CHANGES:
        return False
    shares = np.unique(past.rewards, return_counts=True)[1] / len(decisions)
    chance_of_change, steps = 1 - shares @ shares, np.diff(past.rewards)
    same_task, same_action = (np.diff(decisions[:, key]) == 0 for key in (table.TASK, table.ACTION))
    return any(
        len(within) * chance_of_change >= _TELLING_CHANGES
        and (within > 0).any() != (within < 0).any()
        for within in (steps, steps[same_task], steps[same_action], steps[same_task & same_action])
    )


def warn_of_a_leap(model: Model, times: Floats | None) -> None:
    """Dates after rows that had no times, or milliseconds after seconds, make all rows old."""
    if times is None or model.half_life is None or not (model.rows and model.clock):
        return
    latest = float(times.max(initial=model.clock))
    age = (latest - model.clock) / model.half_life
    if latest > max(_LEAP * model.clock, EARLIEST_DATE) and 0.5**age < settings.FORGOTTEN:
        warnings.warn(
            f"time leaps from {model.clock:g} to {latest:g}, or {age:,.0f} half-lives, so all "
            "earlier rows will be forgotten. Give every row and decision a time, in one unit",
            stacklevel=3,
        )
