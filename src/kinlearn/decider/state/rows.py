"""The rows that a decider has learned from, as a table of floats. Rows that are alike are merged.

A merged row keeps its weight and the mean, variance and range of its rewards, which is all that a
refit needs. The order of the columns is part of the model file.
"""

import numpy as np

from kinlearn.decider import settings
from kinlearn.features.centred import centre_and_unit
from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.kernels.jit import lean_kernel
from kinlearn.kernels.sums import sum_by

TASK, ACTION, SLOT, TIME, WEIGHT, REWARD, VARIANCE, LOW, HIGH, OFFSET, COUNT, CONTEXT = range(12)
# TASK and ACTION are places among the names. WEIGHT is as of TIME, and COUNT never fades. OFFSET is
# drift of the common level that merging across time has hidden. The context's codes come last.


def open_rows(actions: Ints, times: Floats, context: Floats) -> Floats:
    """What `new_rows` takes, but for the task: a row for each slot of the requests at `times`."""
    result = np.zeros((len(actions), WEIGHT + context.shape[1]))
    _fill_open_rows(result, actions, times, context)
    return result


@lean_kernel
def _fill_open_rows(out: Floats, actions: Ints, times: Floats, context: Floats) -> None:
    for i in range(len(out)):
        slots = len(out) // len(times)
        out[i, ACTION], out[i, SLOT], out[i, TIME] = actions[i], i % slots, times[i // slots]
        for k in range(context.shape[1]):
            out[i, WEIGHT + k] = context[i // slots % len(context), k]


def new_rows(decisions: Floats, rewards: Floats, weights: Floats | float | None = None) -> Floats:
    """`decisions` has the columns up to TIME, and then the context."""
    rows = np.zeros((len(decisions), CONTEXT + decisions.shape[1] - WEIGHT))
    _fill_rows(rows, decisions, rewards)
    if weights is not None:
        rows[:, WEIGHT] = rows[:, COUNT] = weights
    return rows


@lean_kernel
def _fill_rows(rows: Floats, decisions: Floats, rewards: Floats) -> None:
    for i in range(len(rows)):
        for k in range(decisions.shape[1]):
            rows[i, k if k < WEIGHT else k - WEIGHT + CONTEXT] = decisions[i, k]
        rows[i, WEIGHT] = rows[i, COUNT] = 1.0
        rows[i, REWARD] = rows[i, LOW] = rows[i, HIGH] = rewards[i]


@lean_kernel
def tally(rows: Floats) -> tuple[float, float, bool]:
    """The total count of these rows, their latest time, and whether every reward is 0 or 1."""
    count, latest, binary = 0.0, -np.inf, True
    for i in range(len(rows)):
        count, latest = count + rows[i, COUNT], max(latest, rows[i, TIME])
        binary &= rows[i, REWARD] == 0 or rows[i, REWARD] == 1
    return count, latest, binary


def check(rows: Floats, tasks: int, actions: int, variables: int) -> None:
    """Kernels do not check their indexes, so the rows of a file are checked here."""
    places, codes = rows[:, : SLOT + 1], rows[:, CONTEXT:]
    within = (places >= 0) & (places < (tasks, actions, np.inf))
    if not within.all() or codes.shape[1] != variables:
        raise ValueError("its rows name tasks, actions or context that it does not have")


def places(rows: Floats, column: int) -> Ints:
    return rows[:, column].astype(np.int64)


def fading(times: Floats, now: float, half_life: float | None) -> Floats:
    """What is left at `now` of a weight of 1 at each of `times`."""
    return np.exp2((times - now) / (half_life or np.inf))


def periods(rows: Floats, weights: Floats) -> Ints:
    """Each row's period. Periods have about equal weight, and never part rows of one time."""
    moments = np.unique(rows[:, TIME], return_inverse=True)[1]
    mass = sum_by(moments, weights)
    count = min(settings.PERIODS, mass.sum() / settings.ROWS_A_PERIOD)
    middles = (np.cumsum(mass) - mass / 2) * (max(int(count), 1) / mass.sum())
    return np.unique(middles.astype(np.int64), return_inverse=True)[1][moments]


def groups(rows: Floats, *more: Floats | Ints) -> Ints:
    """A number for each row, from 0, that is equal where task, action, slot and `more` are."""
    key = np.zeros(len(rows), dtype=np.int64)
    for column in (rows[:, TASK], rows[:, ACTION], rows[:, SLOT], *more):
        if len(rows) and column.min() != column.max():
            distinct, codes = np.unique(column, return_inverse=True)
            key = np.unique(key * len(distinct) + codes, return_inverse=True)[1]
    return key


def merged(rows: Floats, group: Ints, now: float, half_life: float | None) -> Floats:
    """One row for each group, in their order."""
    weights = rows[:, WEIGHT] * fading(rows[:, TIME], now, half_life)
    totals = sum_by(group, weights)
    first = np.empty(len(totals), dtype=np.int64)
    first[group] = np.arange(len(rows))
    result = rows[first]
    if len(result) == len(rows):
        return result
    for column in (TIME, REWARD, OFFSET, *range(CONTEXT, rows.shape[1])):
        # Measured from a member, so that equal values stay exactly as they are.
        gaps = rows[:, column] - result[group, column]
        result[:, column] += sum_by(group, weights * gaps) / totals
    squares = rows[:, VARIANCE] + (rows[:, REWARD] - result[group, REWARD]) ** 2
    result[:, VARIANCE] = sum_by(group, weights * squares) / totals
    result[:, WEIGHT] = totals / fading(result[:, TIME], now, half_life)
    result[:, COUNT] = sum_by(group, rows[:, COUNT])
    np.minimum.at(result[:, LOW], group, rows[:, LOW])
    np.maximum.at(result[:, HIGH], group, rows[:, HIGH])
    return result


def thinned(
    rows: Floats, drift: Floats, alone: Bools, numeric: Bools, half_life: float | None
) -> Floats:
    """`rows`, with the older ones merged if there are too many, so that memory stays flat.

    Rows merge whatever their time, and keep the common level's `drift` as an offset. Numbers of
    context that are about alike are averaged, which leaves a linear effect unbiased. Rows that must
    stay `alone` do.
    """
    if len(rows) <= settings.ROW_BUDGET:
        return rows
    now, recent = rows[:, TIME].max(), settings.ROW_BUDGET // 2
    old = ~alone & (rows[:, TIME] <= np.partition(rows[:, TIME], -recent)[-recent])
    early = rows[old]
    bands = list(early[:, CONTEXT:].T)
    for variable in np.flatnonzero(numeric):
        centre, unit = centre_and_unit(bands[variable])
        bands[variable] = np.clip(np.floor((bands[variable] - centre) / (unit or 1)), -2, 1)
    group = groups(early, *bands)
    if group.max(initial=0) >= 0.9 * len(early):
        return rows
    early[:, OFFSET] += drift[old] - drift[old].mean()
    early = merged(early, group, now, half_life)
    # They become one period, at the time of the latest.
    early[:, WEIGHT] *= fading(early[:, TIME], early[:, TIME].max(), half_life)
    early[:, TIME] = early[:, TIME].max()
    return np.concatenate([early, rows[~old]])
