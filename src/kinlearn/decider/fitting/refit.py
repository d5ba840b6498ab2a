"""A whole refit: from a copy of a decider's rows and attributes to a new posterior."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kinlearn.decider import settings
from kinlearn.decider.fitting import directions
from kinlearn.decider.fitting.data import Data
from kinlearn.decider.fitting.population import Party
from kinlearn.decider.fitting.start import Names, Outline, aligned, blank_side, carry
from kinlearn.decider.fitting.sweeps import Sweeps
from kinlearn.decider.state import online
from kinlearn.decider.state import rows as table
from kinlearn.decider.state.cells import Cells, Own
from kinlearn.decider.state.posterior import Posterior
from kinlearn.decider.state.roster import Roster
from kinlearn.decider.state.side import ROWS
from kinlearn.decider.state.units import Fence, Units
from kinlearn.features.centred import Features, principal_axes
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
    context: Features
    units: Units
    own_variance: Floats
    noise: float
    slots: Floats
    rows: float

    @classmethod
    def of(cls, posterior: Posterior, rows: float) -> Self:
        return cls(
            Outline.of(posterior.tasks),
            Outline.of(posterior.actions),
            posterior.context,
            posterior.units,
            posterior.cells.own.variance,
            float(posterior.common[online.NOISE_VARIANCE]),
            posterior.slots[:, 0].copy(),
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
    nobody = Attributes(np.zeros((1, 0)), [])
    task_names, action_names = (
        _names(each, nobody, 0, np.array([-1]), 1.0) for each in (True, False)
    )
    own = Own(np.zeros((1, 1, 1)), np.zeros((1, 1)), np.array([settings.TYPICAL_OWN]))
    common = np.zeros(6)
    common[online.NOISE_VARIANCE] = 1.0
    return Posterior(
        blank_side(task_names, own=1, rank=0),
        blank_side(action_names, own=1, rank=0),
        Cells(np.zeros(1, dtype=np.int64), np.zeros(1), own),
        task_names.features,
        Units(binary),
        Fence(),
        _all_slots(np.zeros((1, 2))),
        common,
    )


def refit(job: Job) -> Fitted:
    rows, weights, periods, fence, wild = _arranged(job)
    job.rows = rows  # frees the rows as they came
    tame = fence.tame(rows, wild)
    units, earlier = Units.of(tame, weights, job.binary), job.earlier
    if earlier is not None and units.close_to(earlier.units):
        units = earlier.units
    else:
        earlier = None
    most_terms = min(
        _room(len(job.actions.codes)) // settings.COMPONENTS_A_TERM,
        settings.ARRAY_FLOATS // len(rows),
    )
    context = Features.choose(
        rows[:, table.CONTEXT :], weights, job.context_levels, max(most_terms - 1, 2)
    )
    fit, most_rank = _start(job, Data(tame, weights, periods, units, context), context, earlier)

    # An earlier fit that saw far less data, or none, has that much further to go.
    growth = math.log2(max(weights.sum() / (earlier.rows if earlier else 1), 1))
    _search(fit, 1 + int(growth), most_rank, job.rng)

    drift = fit.drift.levels[periods] * units.scale
    numeric = np.array(job.context_levels) == 0
    kept = table.thinned(rows, drift, wild, numeric, job.half_life)
    return Fitted(_posterior(fit, context, fence), kept, int(rows[wild, table.COUNT].sum()))


def _arranged(job: Job) -> tuple[Floats, Floats, Ints, Fence, Bools]:
    """The rows, merged within each period; their weights and periods; and which are wild."""
    rows, now = job.rows, job.rows[:, table.TIME].max()
    left = table.fading(rows[:, table.TIME], now, job.half_life)
    if (left < settings.FORGOTTEN).any():
        rows, left = rows[left >= settings.FORGOTTEN], left[left >= settings.FORGOTTEN]
    weights = rows[:, table.WEIGHT] * left
    periods = table.periods(rows, weights)
    fence = Fence() if job.binary else Fence.around(rows, weights)
    wild = fence.wild(rows, weights)
    apart = np.arange(len(rows)) if weights.sum() < settings.FEWEST_TO_MERGE else wild
    group = table.groups(rows, periods, apart * 1, *rows[:, table.CONTEXT :].T)
    member = np.empty(group.max() + 1, dtype=np.int64)
    member[group] = np.arange(len(rows))
    merged = table.merged(rows, group, now, job.half_life)
    return merged, sum_by(group, weights), periods[member], fence, wild[member]


def _room(names: int) -> int:
    """The most components that each of this many names can afford a covariance for."""
    room = math.isqrt(settings.ARRAY_FLOATS // names)
    return min(max(room, settings.FEWEST_COMPONENTS), settings.MAX_COMPONENTS)


def _start(job: Job, data: Data, context: Features, earlier: Earlier | None) -> tuple[Sweeps, int]:
    """A fit that is ready to search, and the most directions that it has room for."""
    counts, terms = (len(job.tasks.codes), len(job.actions.codes)), len(data.variable)
    task_room, action_room = _room(counts[0]), max(_room(counts[1]) // terms, 2)
    task_axes = min(settings.TASK_AXES, action_room // 2)
    action_axes = min(settings.ACTION_AXES, task_room // 3)
    task_names = _names(True, job.tasks, task_axes, np.array([-1]), data.eventful)
    action_names = _names(False, job.actions, action_axes, data.variable, data.eventful)
    task_own, action_own = 1 + action_names.axes.shape[1], 1 + task_names.axes.shape[1]
    most_rank = min(settings.MAX_RANK, task_room - task_own, action_room - action_own)
    most_rank = min(most_rank, counts[0] - 2, (counts[1] - 1) * terms)
    # Where most rewards are equal, a direction could be spent on the few that are not.
    names_with_rows = len(np.unique(data.layout.tasks)) + len(np.unique(data.layout.actions))
    events = data.weights.sum() * data.eventful / max(1 - data.eventful, 1e-9)
    most_rank = min(most_rank, int(events / (settings.EVENTS_A_DIRECTION * names_with_rows)))
    rank = min(earlier.tasks.rank, most_rank) if earlier else 0
    if earlier:
        task_names = aligned(task_names, earlier.tasks)
        action_names = aligned(action_names, earlier.actions)
    own_terms = min(
        settings.ARRAY_FLOATS // (2 * len(data.keys) * terms), settings.OWN_TERMS, terms
    )
    fit = Sweeps(
        data,
        Party(blank_side(task_names, task_own, rank), task_names, data),
        Party(blank_side(action_names, action_own, rank), action_names, data),
        max(own_terms, 1),
    )
    if earlier:
        _continue(fit, earlier, context.places_in(earlier.context))
    else:
        _start_afresh(fit)
    return fit, most_rank


def _names(
    are_tasks: bool, attributes: Attributes, axes: int, variable: Ints, eventful: float
) -> Names:
    codes, level_counts = attributes.codes[1:], attributes.level_counts
    features = Features.choose(codes, np.ones(len(codes)), level_counts, settings.MAX_ATTRIBUTES)
    principal = principal_axes(features.of(codes)[:, 1:], axes)
    return Names(are_tasks, attributes.codes, features, principal, variable, eventful)


def _begin(fit: Sweeps) -> None:
    for party in fit.tasks, fit.actions:
        party.side.traits[:, ROWS] = party.rows
    fit.begin()


def _start_afresh(fit: Sweeps) -> None:
    data, tasks = fit.data, fit.tasks.side
    if not fit.binary:  # tasks' levels may be far apart, on the scale of the rewards within one
        between = np.average(data.rewards**2 + data.variances, weights=data.weights) - 1
        spread = tasks.population.spread
        tasks.prior_variance[:, 0, 0] = spread[0, 0] = max(between, spread[0, 0])
    _begin(fit)
    fit.step(fit.tasks)
    for _ in range(settings.FIRST_SWEEPS):
        fit.sweep()


def _continue(fit: Sweeps, earlier: Earlier, terms: Ints) -> None:
    kept = np.arange(fit.tasks.side.rank)
    carry(earlier.tasks, fit.tasks.side, np.zeros(1, dtype=np.int64), kept)
    carry(earlier.actions, fit.actions.side, terms, kept)
    for term, source in enumerate(terms[: len(fit.own_variance)]):
        if 0 <= source < len(earlier.own_variance):
            fit.own_variance[term] = earlier.own_variance[source]
    fit.noise, fit.slots[:, 0] = earlier.noise, earlier.slots[: len(fit.slots)]
    _begin(fit)
    # The drift and the own effects are not carried over, but soon found again.
    cells = np.arange(len(fit.data.keys))
    for _ in range(settings.SETTLING_STEPS):
        fit.step_common_effects()
        fit.evidence()
        fit.step_cells(cells, len(cells))
    fit.measure_doubt()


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


def _posterior(fit: Sweeps, context: Features, fence: Fence) -> Posterior:
    data, drift = fit.data, fit.drift
    fit.evidence()
    # For clicks the last step may have been cut short, and what it reached is safer than its aim.
    shared, count = fit.shared(), len(fit.own_variance)
    if fit.binary:
        fit.own.base[:] += (fit.coefficients - shared)[:, :count] - fit.own_effects(shared)
        fit.own.base[0] = 0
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
        Cells(data.keys, data.cell_rows, fit.own),
        context,
        data.units,
        fence,
        _all_slots(fit.slots),
        common,
    )
