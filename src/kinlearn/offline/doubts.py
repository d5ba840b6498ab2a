"""Signs in a log that a model of it would mislead."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from kinlearn.features.columns import Column
from kinlearn.inputs import Floats, Ints, TaskIndex, random_stream
from kinlearn.offline.logs.reading import Reader
from kinlearn.offline.logs.rows import WARNING, Rows
from kinlearn.offline.periods import cycles_of, periods_of
from kinlearn.offline.regression import Matrix, indicators, numbered, side_by_side, within_tasks
from kinlearn.tables import listed, name_key

# Actions that get a term of their own in a regression.
MAX_ACTIONS = 200
# What is known before a decision seldom explains this much of the reward that actions leave.
SUSPICIOUS_SHARE = 0.7
# Standard errors. A few actions and a few cuts of the time are tried, and alarms should be rare.
DRIFT_EVIDENCE = 3.5
# A second look for drift cuts the time this finely, so as to see each day of a year.
FINE_PERIODS = 400
# Rows of this weight or more are averages if more than this share are the only one of their kind.
HEAVY, MOSTLY = 10, 0.75
MIN_ROWS = 50
SAMPLE_ROWS = 30_000
# A reward is wild if it is this many times further from the median than all but a hundredth.
WILD = 100

_AFTERWARDS = re.compile(r"(next|after|post|final|outcome|resulting)_.*|.*_(next|after|afterwards)")


@dataclass
class Doubts:
    warnings: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)  # context that may be known only afterwards


class RowSample:
    """A bounded random sample of a stream of rows with named actions, in their order."""

    def __init__(self) -> None:
        self.rows: Rows | None = None
        self._keys = np.zeros(0)
        self._random = random_stream(0, "sample of rows")

    def add(self, rows: Rows, reader: Reader) -> None:
        if rows.actions is not None:
            values = {column.name: rows.values[column.name] for column in _context(reader)}
            self._keep(replace(rows, values=values), self._random.random(len(rows)))

    def merge(self, later: "RowSample") -> None:
        if later.rows is not None:
            self._keep(later.rows, later._keys)

    def warnings(self, reader: Reader) -> list[str]:
        return [] if self.rows is None else doubts_about(self.rows, reader, judging=False).warnings

    def _keep(self, rows: Rows, keys: Floats) -> None:
        keys = np.r_[self._keys, keys]
        kept = np.sort(np.argsort(keys)[:SAMPLE_ROWS])
        self.rows = Rows.joined([rows] if self.rows is None else [self.rows, rows]).take(kept)
        self._keys = keys[kept]


def doubts_about(rows: Rows, reader: Reader, judging: bool = True) -> Doubts:
    """`rows` are the log in order, or a sample of it. A learner warns of wild rewards itself."""
    doubts = Doubts(
        columns=[c.name for c in reader.guessed if _AFTERWARDS.fullmatch(name_key(c.name))]
    )
    causes = (_wild(rows) if judging else []) + _averages(rows)
    if rows.actions is not None and len(rows) > 1 and rows.counts.sum() >= MIN_ROWS:
        tasks, codes = (TaskIndex().add(names.tolist()) for names in (rows.tasks, rows.actions))
        actions = common_actions(codes, rows.counts)[0] + 1
        telling = _telling(rows, tasks, indicators(actions), reader.guessed)
        doubts.columns = list(dict.fromkeys(doubts.columns + telling))
        if judging:
            causes += _unlinked(rows, tasks, codes)
        if not reader.watch_drift:
            causes += [] if judging else _cycles(rows, tasks, actions, _context(reader))
        elif any(_is_confounded(rows, tasks, actions, timing) for timing in _timings(rows)):
            causes.append(_drift(reader.date, rows.propensities is not None))
    if doubts.columns:
        causes.insert(
            0,
            f"{listed(doubts.columns)} may be known only after the decision, and would then make "
            "every model look far better than it is. If so, leave it out with `ignore=`; if not, "
            "name the context with `context=`.",
        )
    doubts.warnings = [WARNING + cause for cause in causes]
    return doubts


def _context(reader: Reader) -> list[Column]:
    return reader.recipe.context if reader.recipe else []


def common_actions(actions: Ints, counts: Floats, most: int = MAX_ACTIONS) -> tuple[Ints, Ints]:
    """Each row's place among the `most` used actions, or -1, and the codes of those in order."""
    uses = np.bincount(actions, counts)
    kept = np.sort(np.argsort(-uses, kind="stable")[: min(most, np.count_nonzero(uses))])
    places = np.full(len(uses), -1)
    places[kept] = np.arange(len(kept))
    return places[actions], kept


def as_covariates(column: Column, values: Any) -> Matrix:
    """A column for a regression that has a level already: standardised, or less one category."""
    if column.levels is not None:
        codes = TaskIndex().add(values.tolist())
        places, _ = common_actions(codes, np.ones(len(codes)))
        return indicators(numbered(places))[:, 1:]
    missing = np.isnan(values)
    centred = np.where(missing, 0, values - (0 if missing.all() else np.nanmean(values)))
    parts = np.column_stack([centred, missing - missing.mean()])
    varies = np.ptp(parts, axis=0) > 0
    return side_by_side([parts[:, varies] / parts[:, varies].std(axis=0)])


def _wild(rows: Rows) -> list[str]:
    distances = np.abs(rows.rewards - np.median(rows.rewards))
    others = distances[distances > 0]
    if len(others) < MIN_ROWS:
        return []
    far = np.count_nonzero(others >= WILD * np.quantile(others, 0.99, method="lower"))
    if not far:
        return []
    row, rest = distances.argmax(), f"all but {far - 1:,} of" if far > 1 else "all"
    return [
        f"A reward of {rows.rewards[row]:g}, in task {listed([rows.tasks[row]])}, is far from "
        f"{rest} the others and sways every figure here. Correct it if it is a slip."
    ]


def _averages(rows: Rows) -> list[str]:
    """A table of counts has several rows for one situation, and the same rewards over and over."""
    heavy = rows.take(rows.counts >= HEAVY)
    if 2 * len(heavy) <= len(rows) or heavy.is_binary:
        return []
    keys = rows.tasks, rows.actions, rows.times, rows.dates, rows.slots, *rows.values.values()
    situations = len(set(zip(*(map(str, key) for key in keys if key is not None), strict=True)))
    if max(situations / len(rows), len(set(heavy.rewards)) / len(heavy)) <= MOSTLY:
        return []
    return [
        "The rewards look like averages, but a row of weight n counts as n rewards of exactly "
        "that value, so the intervals are far too narrow. Give a rate as two rows, of reward 1 "
        "and of reward 0, each with its count. For other averages, leave out `weight=`."
    ]


def _unlinked(rows: Rows, tasks: Ints, actions: Ints) -> list[str]:
    """Two actions are linked if a task has tried both, or if both are linked to a third."""
    assert rows.actions is not None
    tried = indicators(tasks).T @ indicators(actions) > 0
    groups = connected_components(sparse.block_array([[None, tried], [tried.T, None]]))[1]
    of_rows = groups[tasks]
    sizes = np.bincount(of_rows, rows.counts)
    # Where each task has one action, as in a trial by user, tasks are meant to be compared.
    have_menus = np.bincount(of_rows, rows.counts * (tried.sum(axis=1)[tasks] > 1)) > sizes / 2
    first = np.argmax(sizes * have_menus)
    second = np.argmax(sizes * (np.arange(len(sizes)) != first))
    if first == second or not have_menus[first] or sizes[second] < MIN_ROWS:
        return []
    one, other = (listed(sorted(set(rows.actions[of_rows == each]))) for each in (first, second))
    return [
        f"The tasks that tried {one} never tried {other}. Unless tasks got their actions by "
        "lot, the gap between these groups may be the tasks' doing and not the actions'. Compare "
        "actions only within a group, which `where=` can pick."
    ]


def _telling(rows: Rows, tasks: Ints, actions: Matrix, columns: list[Column]) -> list[str]:
    """The guessed columns that tell too much of the reward."""
    blocks = {column.name: as_covariates(column, rows.values[column.name]) for column in columns}

    def unexplained(names: Any) -> float:
        design = side_by_side([actions, *(blocks[name] for name in names)])
        left = rows.counts.sum() - design.shape[1] - min(tasks.max(), rows.counts.sum() / 5)
        squares = within_tasks(design, rows.rewards, rows.counts, tasks).squares
        return float(squares / left) if left >= MIN_ROWS / 2 else np.inf

    if not blocks or np.ptp(rows.rewards) == 0:
        return []
    full, bare = unexplained(blocks), unexplained([])
    # Where actions alone explain the reward, all that is left is rounding.
    if not full < (1 - SUSPICIOUS_SHARE) * bare or bare < 1e-9 * rows.rewards.var():
        return []
    needed = [name for name in blocks if unexplained(blocks.keys() - {name}) > 2 * full]
    return needed or [min(blocks, key=lambda name: unexplained([name]))]


def _timings(rows: Rows) -> Iterator[Ints]:
    """Ways to put the rows into periods."""
    if rows.times is not None:
        orders: list[Floats | Ints] = [rows.times]
    else:
        orders = [] if rows.dates is None else [numbered(rows.dates.astype(str))]
        # The rows of a table of counts, or of one that is sorted by its reward, tell no time.
        steps = np.diff(rows.rewards)
        if rows.weights is None and steps.min() < 0 < steps.max():
            yield periods_of(np.arange(len(rows)), rows.counts, rows.decisions)
    for order in orders:
        yield (coarse := periods_of(order, rows.counts, rows.decisions))
        fine = periods_of(order, rows.counts, rows.decisions, FINE_PERIODS)
        if (fine != coarse).any():
            yield fine


def _is_confounded(
    rows: Rows, tasks: Ints, actions: Ints, timing: Ints, context: Sequence[Column] = ()
) -> bool:
    """Whether some action was taken more in the periods in which every action paid more, beyond
    what the `context` tells."""
    total, taken, periods = rows.counts.sum(), indicators(actions), indicators(timing)[:, 1:]
    count = taken.shape[1]
    known = [as_covariates(column, rows.values[column.name]) for column in context]
    design, own = side_by_side([taken, periods, *known]), slice(count, count + periods.shape[1])
    fit = within_tasks(design, rows.rewards, rows.counts, tasks, count)
    noise, levels = fit.squares / total, fit.coefficients[own]
    uses = np.maximum(rows.counts @ taken, 1e-9)
    # How each action's mix of periods differs from the whole log's, and what that is worth.
    mixes = (taken.T @ (periods * rows.counts[:, None])).toarray() / uses[:, None]
    mixes -= rows.counts @ periods / total
    covariance = noise * np.linalg.inv(fit.information)[own, own]
    by_noise = np.sum(mixes @ covariance * mixes, axis=1)
    by_chance = np.cov(periods @ levels, aweights=rows.counts, ddof=0) / uses
    doubt = (by_noise + by_chance) * total / rows.decisions
    bias = (mixes @ levels) ** 2
    return bool(np.any((bias > DRIFT_EVIDENCE**2 * doubt) & (bias > noise / uses) & (uses >= 1)))


def _cycles(rows: Rows, tasks: Ints, actions: Ints, context: list[Column]) -> list[str]:
    """A `Decider` follows a level that wanders, but not one that comes round."""
    cycles = {} if rows.times is None else cycles_of(rows.times, rows.decisions)
    return [
        f"The usual reward and the mix of actions both change with {name}, so this model favours "
        "whatever was in use in the good times. Add it to the log as a column of context."
        for name, parts in cycles.items()
        if _is_confounded(rows, tasks, actions, parts, context)
    ]


def _drift(date: str | None, has_propensities: bool) -> str:
    return (
        "The usual reward and the mix of actions both change along this log, so a model that "
        "ignores time favours whatever was in use in the good times. "
        + "The effects allow for that through the propensities. "
        * has_propensities
        + f"Name {date or 'the column of times'} with `time=`, to evaluate or to fit with "
        "`decider=True`."
    )
