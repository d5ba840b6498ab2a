"""A whole refit: from a copy of a decider's rows and attributes to a new posterior."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kinlearn.decider import settings
from kinlearn.decider.fitting import directions
from kinlearn.decider.fitting.data import Data
from kinlearn.decider.fitting.start import Names, Outline, aligned, blank_side, carry
from kinlearn.decider.fitting.sweeps import Party, Sweeps
from kinlearn.decider.state import cells, online
from kinlearn.decider.state import rows as table
from kinlearn.decider.state.cells import Cells
from kinlearn.decider.state.posterior import Posterior
from kinlearn.decider.state.roster import Roster
from kinlearn.decider.state.side import ROWS
from kinlearn.decider.state.units import Fence, Units
from kinlearn.features.attributes import AttributeFeatures
from kinlearn.features.contrasts import Contrasts
from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.kernels.sums import sum_by


class Attributes(NamedTuple):
    codes: Floats  # (1 + names, variables); the first row is the blank name's
    level_counts: list[int]

    @classmethod
    def of(cls, roster: Roster) -> Self:
        return cls(roster.codes.copy(), roster.vocabulary.level_counts)


class Earlier(NamedTuple):
    """A copy of what a refit can use of the last one."""

    tasks: Outline
    actions: Outline
    contrasts: Contrasts
    units: Units
    own_variance: Floats
    noise: float
    slots: Floats
    cells: Cells
    rows: float

    @classmethod
    def of(cls, posterior: Posterior, rows: float) -> Self:
        return cls(
            Outline.of(posterior.tasks),
            Outline.of(posterior.actions),
            posterior.contrasts,
            posterior.units,
            posterior.own_variance,
            float(posterior.common[online.NOISE_VARIANCE]),
            posterior.slots[:, 0].copy(),
            Cells(posterior.cells.keys.copy(), posterior.cells.values.copy()),
            rows,
        )


@dataclass
class Job:
    """All that a refit reads. It shares nothing that the decider will change."""

    rows: Floats
    tasks: Attributes
    actions: Attributes
    context_levels: list[int]
    binary: bool
    half_life: float | None
    earlier: Earlier | None
    rng: np.random.Generator


class Fitted(NamedTuple):
    posterior: Posterior
    rows: Floats  # those of the job, merged
    wild: int  # how many rewards were not believed


def blank_posterior(binary: bool) -> Posterior:
    """What a decider believes before its first refit."""
    nothing = np.zeros((1, 0))
    features, constant = AttributeFeatures.choose(nothing, [], 0), np.array([-1])
    tasks, actions = (
        blank_side(Names(are_tasks, nothing, features, constant), own=1, rank=0)
        for are_tasks in (True, False)
    )
    common = np.zeros(6)
    common[online.NOISE_VARIANCE] = 1.0
    return Posterior(
        tasks,
        actions,
        Contrasts.choose(nothing, np.ones(1), [], 1),
        Units(binary),
        Fence(),
        np.array([settings.TYPICAL_OWN]),
        _all_slots(np.zeros((1, 2))),
        common,
        Cells.holding(np.zeros(0, dtype=np.int64), np.zeros((0, 3))),
        cell_count=0,
    )


def refit(job: Job) -> Fitted:
    rows, weights, periods, fence, wild = _arranged(job)
    tame = fence.tame(rows, wild)
    units, earlier = Units.of(tame, weights, job.binary), job.earlier
    if earlier is not None and units.close_to(earlier.units):
        units = earlier.units
    else:
        earlier = None
    each_action = settings.COVARIANCE_FLOATS // len(job.actions.codes)
    most_terms = min(max(each_action // settings.FEWEST_COMPONENTS**2, 2), settings.MAX_TERMS)
    contrasts = Contrasts.choose(rows[:, table.CONTEXT :], weights, job.context_levels, most_terms)
    data = Data(tame, weights, periods, units, contrasts)
    fit, most_rank = _start(job, data, contrasts, earlier)

    # An earlier fit that saw far less data, or none, has that much further to go.
    growth = math.log2(max(weights.sum() / (earlier.rows if earlier else 1), 1))
    _search(fit, 1 + int(growth), most_rank, job.rng)

    drift = fit.drift.levels[periods] * units.scale
    numeric = np.array(job.context_levels) == 0
    kept = table.thinned(rows, drift, wild, numeric, job.half_life)
    return Fitted(_posterior(fit, contrasts, fence), kept, int(rows[wild, table.COUNT].sum()))


def _arranged(job: Job) -> tuple[Floats, Floats, Ints, Fence, Bools]:
    """The rows, merged within each period; their weights and periods; and which are wild."""
    rows, now = job.rows, job.rows[:, table.TIME].max()
    left = table.fading(rows[:, table.TIME], now, job.half_life)
    if (left < settings.FORGOTTEN).any():
        rows, left = rows[left >= settings.FORGOTTEN], left[left >= settings.FORGOTTEN]
    weights = rows[:, table.WEIGHT] * left
    periods, fence = table.periods(rows, weights), Fence() if job.binary else Fence.around(rows)
    wild = fence.wild(rows, weights)
    apart = np.arange(len(rows)) if weights.sum() < settings.FEWEST_TO_MERGE else wild
    group = table.groups(rows, periods, apart * 1, *rows[:, table.CONTEXT :].T)
    member = np.empty(group.max() + 1, dtype=np.int64)
    member[group] = np.arange(len(rows))
    merged = table.merged(rows, group, now, job.half_life)
    return (
        merged,
        sum_by(group, weights),
        periods[member],
        fence,
        wild[member],
    )


def _start(
    job: Job, data: Data, contrasts: Contrasts, earlier: Earlier | None
) -> tuple[Sweeps, int]:
    """A fit that is ready to search, and the most directions that it has room for."""
    vectors = len(job.tasks.codes), len(job.actions.codes) * data.n_terms
    task_room, action_room = (
        max(math.isqrt(settings.COVARIANCE_FLOATS // count), settings.FEWEST_COMPONENTS)
        for count in vectors
    )
    task_names = _names(True, job.tasks, min(settings.TASK_AXES, action_room // 3), np.array([-1]))
    action_names = _names(
        False, job.actions, min(settings.ACTION_AXES, task_room // 3), contrasts.variable
    )
    task_own, action_own = (1 + each.features.axes.shape[1] for each in (action_names, task_names))
    most_rank = min(settings.MAX_RANK, task_room - task_own, action_room - action_own)
    most_rank = min(most_rank, *(count - 1 for count in vectors))
    rank = min(earlier.tasks.rank, most_rank) if earlier else 0
    if earlier:
        task_names = aligned(task_names, earlier.tasks)
        action_names = aligned(action_names, earlier.actions)
    tasks, actions = (
        blank_side(task_names, task_own, rank),
        blank_side(action_names, action_own, rank),
    )
    fit = Sweeps(
        data,
        Party(tasks, task_names, data.tasks, data.cell_tasks, data.cell_tasks),
        Party(actions, action_names, data.actions, data.cell_actions, data.cell_columns),
    )
    if earlier:
        _continue(fit, earlier, contrasts.places_in(earlier.contrasts))
    else:
        _start_afresh(fit)
    for party in fit.tasks, fit.actions:
        party.side.traits[:, ROWS] = party.by_row(data.weights)
    if not earlier:
        fit.step(fit.tasks, fit.actions)
        for _ in range(settings.FIRST_SWEEPS):
            fit.sweep()
    return fit, most_rank


def _names(are_tasks: bool, attributes: Attributes, axes: int, variable: Ints) -> Names:
    features = AttributeFeatures.choose(attributes.codes[1:], attributes.level_counts, axes)
    return Names(are_tasks, attributes.codes, features, variable)


def _start_afresh(fit: Sweeps) -> None:
    data, tasks = fit.data, fit.tasks.side
    if not fit.binary:  # tasks' levels may be far apart, on the scale of the rewards within one
        between = np.average(data.rewards**2 + data.variances, weights=data.weights) - 1
        tasks.population.spread[0, 0] = max(between, settings.TYPICAL_EFFECT)
        tasks.prior_variance[:, 0, 0] = tasks.population.spread[0, 0]
    for party in fit.tasks, fit.actions:  # the prior's doubt would flatten the first step's rates
        party.side.covariance.fill(0)
    fit.begin(np.ones(len(data.keys)), np.zeros(len(data.keys)))


def _continue(fit: Sweeps, earlier: Earlier, terms: Ints) -> None:
    data, kept = fit.data, np.arange(fit.tasks.side.rank)
    carry(earlier.tasks, fit.tasks.side, np.zeros(1, dtype=np.int64), kept)
    carry(earlier.actions, fit.actions.side, terms, kept)
    fit.own_variance[terms >= 0] = earlier.own_variance[terms[terms >= 0]]
    fit.noise, fit.slots[:, 0] = earlier.noise, earlier.slots[: len(fit.slots)]
    columns = data.cell_actions * len(earlier.own_variance) + terms[data.cell_terms]
    keys = np.where(
        terms[data.cell_terms] < 0, cells.EMPTY, data.cell_tasks * cells.COLUMNS + columns
    )
    values = earlier.cells.values[cells.find_all(earlier.cells.keys, keys, False)]
    fit.begin(1 - values[:, cells.LEARNED], values[:, cells.OWN])
    fit.step_common_effects()


def _search(fit: Sweeps, searches: int, most_rank: int, rng: np.random.Generator) -> None:
    """Add directions one at a time while they prove clear, and drop those that have faded."""
    for _ in range(searches):
        searching = fit.tasks.side.rank < most_rank
        if searching:
            found = directions.strongest_in_residuals(fit, rng)
            _keep_directions(fit, np.append(np.arange(fit.tasks.side.rank), -1))
            directions.place(found, fit)
        for _ in range(settings.SWEEPS):
            fit.sweep()
        clarity = directions.clarity(fit)
        if (clarity < settings.FAINTEST_DIRECTION).any():
            _keep_directions(fit, np.flatnonzero(clarity >= settings.FAINTEST_DIRECTION))
            fit.sweep()
        if not searching or clarity[-1] < settings.CLEAR_DIRECTION:
            break


def _keep_directions(fit: Sweeps, kept: Ints) -> None:
    """-1 adds an empty one."""
    for party in fit.tasks, fit.actions:
        old = Outline.of(party.side)
        del party.side  # the largest arrays, which need not exist twice
        party.side = blank_side(party.names, old.own, len(kept))
        carry(old, party.side, np.arange(len(party.names.variable)), kept)


def _all_slots(slots: Floats) -> Floats:
    """A slot that has no rows starts like the last that has."""
    unseen = np.tile([slots[-1, 0], settings.SLOT_VARIANCE], (settings.MAX_SLOTS - len(slots), 1))
    return np.vstack([slots, unseen])


def _posterior(fit: Sweeps, contrasts: Contrasts, fence: Fence) -> Posterior:
    data, drift = fit.data, fit.drift
    own = fit.coefficients - fit.keep * fit.shared()
    for party in fit.tasks, fit.actions:
        unseen = np.setdiff1d(np.arange(party.side.size), party.seen)
        party.side.describe(unseen, party.names.codes[unseen])
    common = np.zeros(6)
    common[online.LEVEL], common[online.LEVEL_VARIANCE] = drift.levels[-1], drift.variance
    common[online.DRIFT_A_ROW] = drift.step_variance * len(drift.levels) / data.weights.sum()
    common[online.NOISE_VARIANCE] = fit.noise
    return Posterior(
        fit.tasks.side,
        fit.actions.side,
        contrasts,
        data.units,
        fence,
        fit.own_variance,
        _all_slots(fit.slots),
        common,
        Cells.holding(data.keys, np.column_stack([1 - fit.keep, own, data.cell_rows])),
        len(data.keys),
    )
