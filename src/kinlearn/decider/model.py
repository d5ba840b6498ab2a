"""What a decider knows, and when it is next refitted."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from kinlearn.decider import settings
from kinlearn.decider.fitting.refit import Attributes, Earlier, Fitted, Job, blank_posterior, refit
from kinlearn.decider.state import online
from kinlearn.decider.state import rows as table
from kinlearn.decider.state.posterior import Posterior
from kinlearn.decider.state.roster import Roster, widened
from kinlearn.decider.state.side import ROWS
from kinlearn.features.vocabulary import Values, Vocabulary
from kinlearn.inputs import Bools, Floats, Ints, TaskId
from kinlearn.kernels.growing import grown

_RECENT_ROWS = 2000  # in which the tasks and actions now in play are counted


class Refitted(NamedTuple):
    job: Job
    fitted: Fitted
    through: int  # the rows that had arrived when it began
    in_play: tuple[int, int]


class Model:
    """Rows are `_settled` if the posterior was fitted to them, and `_fresh` if they came later."""

    def __init__(self, binary: bool, half_life: float | None, entropy: int) -> None:
        self.binary, self.half_life = binary, half_life
        self.tasks, self.actions = Roster(), Roster()
        self.context = Vocabulary(2 * settings.MAX_CONTEXT, settings.MAX_CONTEXT_LEVELS)
        self.retired: set[int] = set()
        self.posterior = blank_posterior(binary)
        self.clock = 0.0  # the latest time of any decision or row
        self.rows = 0.0  # how many have been learned
        self.wild = 0
        self.in_play = (1, 1)  # how many tasks and actions the recent rows have
        self._settled = self._fresh = np.zeros((0, table.CONTEXT))
        self._arrived = self._fresh_from = 0  # counts of the rows that have come, unweighted
        self._entropy, self._refits = entropy, 0
        # The schedule, as of the last refit to begin.
        self._now = self._fitted_at = -np.inf
        self._fitted_weight = self._new_weight = 0.0
        self._news = self._outdated = False

    def admit(self, tasks: list[TaskId], actions: list[TaskId]) -> tuple[Ints, Ints]:
        """The places of these names, adding the new ones."""
        places = self.tasks.admit(tasks), self.actions.admit(actions)
        self.posterior.grow(len(self.tasks), len(self.actions))
        return places

    def find_known(self, tasks: list[TaskId], actions: list[TaskId]) -> tuple[Ints, Ints] | None:
        """As `admit`, or None if that would have to add a name."""
        of_tasks = self.tasks.index.find_known(tasks)
        of_actions = self.actions.index.find_known(actions)
        return None if of_tasks is None or of_actions is None else (of_tasks, of_actions)

    def describe(self, roster: Roster, names: list[TaskId], columns: Mapping[str, Values]) -> Ints:
        places, variables = roster.admit(names), len(roster.vocabulary)
        self.posterior.grow(len(self.tasks), len(self.actions))
        before = roster.codes[places + 1]
        roster.describe(places, columns)
        side = self.posterior.tasks if roster is self.tasks else self.posterior.actions
        rows = places[_differ(before, roster.codes[places + 1])] + 1
        side.describe(np.unique(rows), roster.codes[np.unique(rows)])
        # Attributes of names with rows teach what attributes mean.
        taught = side.traits[rows, ROWS].sum()
        self._news |= bool(taught) or len(roster.vocabulary) > variables
        self._outdated |= bool(taught > settings.REFIT_GROWTH * self._fitted_weight)
        return places

    def times(self, given: Floats | None, size: int) -> Floats:
        """The times of the next rows or decisions, which advance the clock."""
        if given is None:
            before, self.clock = self.clock, self.clock + size
            return np.array([self.clock]) if size == 1 else before + np.arange(1.0, size + 1)
        self.clock = float(given.max(initial=self.clock))
        return given

    def code_context(self, columns: Mapping[str, Values], size: int) -> Floats:
        variables = len(self.context)
        codes = self.context.code(columns, size, grow=True)
        self._news |= len(self.context) > variables
        return codes

    def learn(self, rows: Floats) -> None:
        """Learn new rows, whose weights are still their counts."""
        (count, latest, binary), waiting = table.tally(rows), self._arrived - self._fresh_from
        if self.binary and not binary:
            self.binary, self._outdated = False, True
        self._fresh = grown(widened(self._fresh, rows.shape[1]), waiting + len(rows))
        self._fresh[waiting : waiting + len(rows)] = rows
        self._arrived += len(rows)
        self.rows, self._now = self.rows + count, max(self._now, latest)
        rows = self._as_of_now(rows)
        self._new_weight += count if self.half_life is None else float(rows[:, table.WEIGHT].sum())
        self.posterior.learn(rows)

    def _as_of_now(self, rows: Floats) -> Floats:
        if self.half_life is not None:
            rows = rows.copy()
            rows[:, table.WEIGHT] = self._weights(rows)
        return rows

    def _weights(self, rows: Floats) -> Floats:
        if self.half_life is None:
            return rows[:, table.WEIGHT]
        return rows[:, table.WEIGHT] * table.fading(rows[:, table.TIME], self._now, self.half_life)

    def all_rows(self) -> Floats:
        parts = self._settled, self._fresh[: self._arrived - self._fresh_from]
        return np.concatenate([widened(part, table.CONTEXT + len(self.context)) for part in parts])

    def refit_due(self) -> bool:
        if self._new_weight == 0:
            return self._outdated
        common = self.posterior.common.tolist()
        miss, variance = common[online.MISS], common[online.MISS_VARIANCE]
        surprised = miss * miss > settings.SURPRISE**2 * variance
        growth = settings.URGENT_GROWTH if surprised or self._news else settings.REFIT_GROWTH
        # Once the rows held stop growing, waiting longer would only take memory.
        enough = min(growth * self._fitted_weight, max(len(self._settled), settings.ROW_BUDGET))
        faded = self._now - self._fitted_at > settings.HALF_LIVES_A_REFIT * (
            self.half_life or np.inf
        )
        return self._outdated or faded or self._new_weight >= enough

    def begin_refit(self, afresh: bool) -> Callable[[], Refitted] | None:
        """Copy what a refit needs, and return the slow part, which touches nothing else."""
        rows, units = self.all_rows(), self.posterior.units
        self._news = self._outdated = False
        if len(rows) == 0:
            return None
        if units.binary and not self.binary:  # from logits to rates
            rate = units.reward(np.zeros(1))
            rows[:, table.OFFSET] *= rate * (1 - rate)
        self._refits = 0 if afresh else self._refits + 1
        fitted = float(self.posterior.tasks.traits[: len(self.tasks) + 1, ROWS].sum())
        fitted -= float(self._weights(rows[len(self._settled) :]).sum())
        job = Job(
            rows,
            Attributes.of(self.tasks),
            Attributes.of(self.actions),
            self.context.level_counts,
            self.binary,
            self.half_life,
            Earlier.of(self.posterior, max(fitted, 1))
            if len(self._settled) and not afresh
            else None,
            np.random.default_rng([self._entropy, self._refits]),
        )
        self._fitted_weight, self._new_weight = float(self._weights(rows).sum()), 0.0
        self._fitted_at, through = self._now, self._arrived
        recent = rows[np.argsort(rows[:, table.TIME], kind="stable")[-_RECENT_ROWS:]]
        in_play = len(set(recent[:, table.TASK])), len(set(recent[:, table.ACTION]))
        return lambda: Refitted(job, refit(job), through, in_play)

    def adopt(self, refitted: Refitted) -> None:
        """Take up a refit, and add what has come since it began."""
        job, (posterior, settled, wild), through, in_play = refitted
        posterior.grow(len(self.tasks), len(self.actions))
        for roster, side, seen in (
            (self.tasks, posterior.tasks, job.tasks.codes),
            (self.actions, posterior.actions, job.actions.codes),
        ):
            before = np.pad(seen, ((0, side.size - len(seen)), (0, 0)), constant_values=np.nan)
            rows = np.flatnonzero(_differ(before, roster.codes))
            side.describe(rows, roster.codes[rows])
        later = self._fresh[through - self._fresh_from : self._arrived - self._fresh_from]
        later = widened(later, table.CONTEXT + len(self.context)).copy()
        posterior.learn(self._as_of_now(later))
        self.posterior, self._settled, self.wild = posterior, settled, wild
        self._fresh, self._fresh_from = later, through
        self.in_play = in_play

    def remove(self, places: Ints, pending_context: Callable[[Ints], Floats]) -> None:
        """Drop these tasks. `pending_context` is told each old place's new one, or -1, and gives
        the context that is still in use elsewhere."""
        kept = np.setdiff1d(np.arange(len(self.tasks)), places)
        new_places = np.full(len(self.tasks), -1)
        new_places[kept] = np.arange(len(kept))
        rows = self.all_rows()
        rows[:, table.TASK] = new_places[table.places(rows, table.TASK)]
        gone = rows[:, table.TASK] < 0
        self.rows -= float(rows[gone, table.COUNT].sum())
        self._settled, self._fresh, self._fresh_from = rows[~gone], rows[:0].copy(), self._arrived
        self.tasks.keep(kept)
        self.posterior.keep_tasks(kept)
        in_use = self._settled[:, table.CONTEXT :], pending_context(new_places)
        self.context.erase_unused(np.vstack([widened(part, len(self.context)) for part in in_use]))
        if gone.all():
            self.posterior = blank_posterior(self.binary)
            self.posterior.grow(len(self.tasks), len(self.actions))
            self._fitted_weight = self._new_weight = 0.0

    def snapshot(self) -> dict[str, Any]:
        return {
            "tasks": self.tasks.snapshot(),
            "actions": self.actions.snapshot(),
            "context": self.context.snapshot(),
            "retired": sorted(self.retired),
            "posterior": self.posterior.snapshot(),
            "rows": self.all_rows(),
            "settled": len(self._settled),
            "in_play": list(self.in_play),
            "counters": {name.lstrip("_"): getattr(self, name) for name in _COUNTERS},
        }

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any], half_life: float | None) -> Self:
        model = cls(True, half_life, 0)
        for name in _COUNTERS:
            setattr(model, name, snapshot["counters"][name.lstrip("_")])
        model.tasks = Roster.from_snapshot(snapshot["tasks"])
        model.actions = Roster.from_snapshot(snapshot["actions"])
        model.context.restore(snapshot["context"])
        model.retired, model.in_play = set(snapshot["retired"]), tuple(snapshot["in_play"])
        model.posterior = Posterior.from_snapshot(snapshot["posterior"])
        posterior = model.posterior
        posterior.check(len(model.tasks), len(model.actions))
        posterior.context.check(len(model.context))
        posterior.tasks.features.check(len(model.tasks.vocabulary))
        posterior.actions.features.check(len(model.actions.vocabulary))
        rows = np.array(snapshot["rows"], dtype=np.float64)
        table.check(rows, len(model.tasks), len(model.actions), len(model.context))
        model._settled, model._fresh = np.split(rows, [snapshot["settled"]])
        model._arrived = len(model._fresh)
        return model


# Stored under these names, without the underscore.
_COUNTERS = (
    *("binary", "clock", "rows", "wild", "_entropy", "_refits", "_now", "_fitted_at"),
    *("_fitted_weight", "_new_weight", "_news", "_outdated"),
)


def _differ(before: Floats, after: Floats) -> Bools:
    """Which rows of codes have changed."""
    before = widened(before, after.shape[1])
    return np.asarray(~((before == after) | (np.isnan(before) & np.isnan(after))).all(axis=1))
