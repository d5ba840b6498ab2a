"""What each action does to the reward, overall and in each task, and which one to take."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinlearn.features.recipe import batches, counted
from kinlearn.inputs import Bools, Floats, InputError, Ints, TaskId
from kinlearn.intervals import Interval
from kinlearn.offline.doubts import MAX_ACTIONS, common_actions, doubts_about
from kinlearn.offline.evaluation.adjusting import covariates
from kinlearn.offline.evaluation.mixed_model import ActionMeans, fit_action_means
from kinlearn.offline.evaluation.sample import LoadedLog, Sample
from kinlearn.offline.evaluation.wording import change
from kinlearn.offline.logs.log import Log, as_log
from kinlearn.offline.logs.reading import Purpose, open_reader
from kinlearn.offline.logs.rows import warnings_among
from kinlearn.offline.regression import numbered, of_each
from kinlearn.storage.atomic import FilePath
from kinlearn.tables import TableLike, as_text, listed, name_key, write_csv
from kinlearn.tabular import Tabular

# Tasks times actions. Past it, only the most used actions are compared.
MAX_CELLS = 10_000_000
_BASELINES = ("control", "baseline", "placebo", "none", "default")


@dataclass(frozen=True)
class Advice:
    """The action to take, and how sure that is.

    Attributes:
        action: The one with the highest estimate, after doubting those with little data.
        rival: The action that is hardest to rule out, or None if there is no other.
        lead: The reward of `action` less that of `rival`, with its 95% interval.
        open_rivals: How many other actions the log cannot show to be worse.
    """

    action: str
    rival: str | None
    lead: Interval
    open_rivals: int

    @property
    def clear(self) -> bool:
        """Whether the lead over every other action has an interval above zero."""
        return self.open_rivals == 0


class AdviceByTask(Tabular, dict[str, Advice]):
    """Each task's `Advice`, by its name. As a table it has a row for each task."""

    def _title(self) -> str:
        return "Each task's best action, and its lead over the closest rival with a 95% interval"

    def _columns(self) -> dict[str, Any]:
        names = "task", "action", "clear", "rival", "lead", "low", "high"
        rows = [(task, a.action, a.clear, a.rival, *a.lead) for task, a in self.items()]
        return {name: [row[place] for row in rows] for place, name in enumerate(names)}


class Effects(Tabular):
    """What `effects` found. As a table it has a row for each action, overall and in each task.

    Attributes:
        baseline: The action that the others are compared with.
        tasks, actions: Their names.
        overall: For each other action, its effect in a typical task, with a 95% interval.
        best: The `Advice` for a typical task, and so for a new one.
        spread: The standard deviation of an effect from task to task. It is NaN if no task has
            two independent tries of an action, and then the intervals within tasks are endless.
        noise: The standard deviation of one reward around its mean.
        binary: Whether every reward is 0 or 1.
        notes: What was read and assumed, the `warnings` among them.
    """

    def __init__(self, log: LoadedLog, baseline: object, doubted: Collection[str]) -> None:
        self._means, kept = _fit(log, log.rows, doubted)
        self.tasks: list[str] = log.task_names.tolist()
        self.actions: list[str] = log.action_names[kept].tolist()
        self.notes: list[str] = []
        self._baseline = self._find_baseline(baseline, log, kept)
        self._offered = _offered(log, kept)
        self._task_rows = np.bincount(log.rows.task_codes, log.rows.counts)
        self._task_codes = {task: code for code, task in enumerate(self.tasks)}
        self.binary = log.rows.is_binary
        self.baseline = self.actions[self._baseline]
        self.spread = float(np.sqrt(2 * self._means.cell_variance))
        self.noise = float(np.sqrt(self._means.noise_variance))
        places = np.arange(len(kept))
        self.overall = self._by_action(*self._means.contrast(places, self._baseline), places >= 0)
        leader = _standing(self._means).argmax()
        gaps, margins = self._means.contrast(leader, places)
        (self.best,) = self._advice(
            np.array([leader]), gaps[None], margins[None], (places >= 0)[None]
        )
        self._left_out = ""
        if len(kept) < len(np.unique(log.rows.named_actions)):
            self._left_out = f" Only the {len(kept):,} most used actions are compared by name."
            self.notes.append(self._left_out.strip())

    @property
    def warnings(self) -> list[str]:
        """The notes that cast doubt on the effects."""
        return warnings_among(self.notes)

    def in_task(self, task: TaskId) -> dict[str, Interval]:
        """For each other action that `task` has, its effect there.

        It leans on the other tasks as far as the task's own rows leave it in doubt.
        """
        if (code := self._task_codes.get(as_text(task))) is None:
            raise InputError(f"the log has no task {task!r}; a new task has the overall effects")
        places = np.arange(len(self.actions))
        gaps = self._means.task_contrast(code, places, self._baseline)
        return self._by_action(*gaps, self._offered[code])

    def best_by_task(self) -> AdviceByTask:
        """The `Advice` for each task, among the actions that it has."""
        means, tasks = self._means, np.flatnonzero(self._offered.any(axis=1))
        pull = (_standing(means) - means.overall) * (1 - means.doubt.trust[tasks])
        standing = means.overall + pull + means.deviations[tasks]
        leaders = np.where(self._offered[tasks], standing, -np.inf).argmax(axis=1)
        gaps = means.task_contrast(tasks[:, None], leaders[:, None], np.arange(len(self.actions)))
        advice = self._advice(leaders, *gaps, self._offered[tasks])
        return AdviceByTask(zip((self.tasks[task] for task in tasks), advice, strict=True))

    def write_advice(self, path: FilePath) -> None:
        """Write each task's best action as a row of CSV."""
        columns = self.best_by_task()._columns()
        write_csv(path, columns, zip(*columns.values(), strict=True))

    def __str__(self) -> str:
        return "\n".join([*self.warnings, self._answer()])

    def _answer(self) -> str:
        best = self.best
        if best.rival is None:
            return f"The log has only one action, {best.action}."
        lead = f"{change(best.lead, self.binary)} a decision"
        lead += " in a typical task" * (len(self.tasks) > 1)
        if best.clear:
            overall = (
                f"The best action overall is {best.action}: its lead over {best.rival} is {lead}."
            )
        else:
            others = counted(best.open_rivals, "other action")
            rival = f"its lead over {best.rival} is {lead}"
            if best.lead.value < 0:
                rival = f"{best.rival} did better, but on less evidence"
            overall = (
                f"No action is clearly best overall. The likeliest is {best.action}, but {others} "
                f"may be as good: {rival}."
            )
        overall += self._left_out + self._by_traffic()
        if len(self.tasks) == 1:
            return overall
        by_task = self.best_by_task().values()
        differing = [advice for advice in by_task if advice.action != best.action]
        if np.isnan(self.spread):
            return f"{overall} No task has two independent tries of an action, so none gets advice."
        if not differing:
            return f"{overall} No task seems to do better with another."
        clear = sum(advice.clear for advice in differing)
        return (
            f"{overall} Of the {len(self.tasks):,} tasks, {len(differing):,} may do better with "
            f"another, and for {f'{clear:,}' if clear else 'none'} of those the choice is clear."
        )

    def _by_traffic(self) -> str:
        """A sentence, if one action for all would earn clearly more than the typical best."""
        leader = self.actions.index(self.best.action)
        shares = self._task_rows / self._task_rows.sum()
        other = int((shares @ (self._means.overall + self._means.deviations)).argmax())
        gaps, margins = self._means.task_contrast(np.arange(len(shares)), other, leader)
        lead = _interval(shares @ gaps, float(np.linalg.norm(shares * margins)))
        if not (lead.low > 0 and self._offered[:, [leader, other]].all()):
            return ""
        return (
            f" But the busiest tasks favour {self.actions[other]}: given to all, it would earn "
            f"{change(lead, self.binary)} a decision over {self.best.action}."
        )

    def _table(self) -> Floats:
        """(tasks, actions): each cell's reward over the baseline's, or NaN if it is not offered."""
        cells = self._means.overall + self._means.deviations
        return np.where(self._offered, cells - cells[:, [self._baseline]], np.nan)

    def _title(self) -> str:
        title = f"Effects against {self.baseline}, with 95% intervals. No task means overall."
        return "\n".join([*self.warnings, title])

    def _columns(self) -> dict[str, Any]:
        is_other = np.arange(len(self.actions)) != self._baseline
        tasks, places = np.nonzero(self._offered & is_other)
        gaps, margins = self._means.task_contrast(tasks, places, self._baseline)
        overall = np.reshape(list(self.overall.values()), (-1, 3))
        return {
            "task": [None] * len(overall) + [self.tasks[task] for task in tasks],
            "action": [*self.overall, *(self.actions[place] for place in places)],
            "effect": np.r_[overall[:, 0], gaps],
            "low": np.r_[overall[:, 1], gaps - margins],
            "high": np.r_[overall[:, 2], gaps + margins],
        }

    def _find_baseline(self, baseline: object, log: LoadedLog, kept: Ints) -> int:
        if baseline is not None:
            if as_text(baseline) not in self.actions:
                raise InputError(f"`baseline=` is {baseline!r}; name one of {listed(self.actions)}")
            return self.actions.index(as_text(baseline))
        keys = list(map(name_key, self.actions))
        uses = np.bincount(log.rows.named_actions, log.rows.counts)[kept]
        return next((keys.index(name) for name in _BASELINES if name in keys), int(uses.argmax()))

    def _by_action(self, gaps: Floats, margins: Floats, offered: Bools) -> dict[str, Interval]:
        return {
            action: _interval(gap, margin)
            for action, gap, margin, has in zip(self.actions, gaps, margins, offered, strict=True)
            if has and action != self.baseline
        }

    def _advice(self, leaders: Ints, gaps: Floats, margins: Floats, offered: Bools) -> list[Advice]:
        others = offered & (np.arange(len(self.actions)) != leaders[:, None])
        scales = np.where(np.isfinite(margins) & (margins > 0), margins, 1.0)
        rivals = np.where(others, gaps / scales, np.inf).argmin(axis=1)
        open_rivals = np.sum(others & (gaps <= margins), axis=1).tolist()
        return [
            Advice(
                self.actions[leader],
                self.actions[rival] if others[row, rival] else None,
                _interval(gaps[row, rival], margins[row, rival])
                if others[row, rival]
                else _NO_LEAD,
                open_rivals[row],
            )
            for row, (leader, rival) in enumerate(zip(leaders, rivals, strict=True))
        ]


_NO_LEAD = Interval(np.nan, np.nan, np.nan)


def effects(log: Log | TableLike, *, baseline: str | int | None = None) -> Effects:
    """Each action's effect against a baseline, overall and in each task, by a mixed model.

    Tasks' levels, their own effects and clusters are random terms. Context, time and slot are
    adjusted for, and rows are weighted by one over their propensity if the log has it.

    Args:
        log: A `Log`, or one table with the default column names. Its actions must have names.
        baseline: The action to compare with. By default it is one called control, baseline,
            placebo, none or default, or else the most used.
    """
    log = as_log(log)
    loaded = LoadedLog(log, open_reader(log, Purpose(judging=True, by_name=log.actions is None)))
    doubts = doubts_about(loaded.rows, loaded.reader)
    result = Effects(loaded, baseline, doubts.columns)
    result.notes[:0] = doubts.warnings + loaded.notes
    return result


def ranking(log: LoadedLog, rows: Sample, doubted: Collection[str]) -> Floats:
    """A score for each action's code, highest for the one that `rows` show to be best overall."""
    means, kept = _fit(log, rows, doubted, quick=True)
    scores = np.zeros(len(log.action_names))
    scores[kept] = 1 + np.argsort(np.argsort(_standing(means)))
    return scores


def _fit(
    log: LoadedLog, rows: Sample, doubted: Collection[str], quick: bool = False
) -> tuple[ActionMeans, Ints]:
    most = int(np.clip(MAX_CELLS // len(log.task_names), 2, MAX_ACTIONS))
    places, kept = common_actions(rows.named_actions, rows.counts, most)
    rows, places = rows.take(places >= 0), places[places >= 0]
    columns = covariates(log, rows, doubted)
    return fit_action_means(rows, places, columns, len(log.task_names), quick), kept


def _standing(means: ActionMeans) -> Floats:
    """The means, each drawn towards the middle by its doubt, lest a lucky rare action lead."""
    centring = np.eye(len(means.overall)) - 1 / len(means.overall)
    doubts = np.diag(centring @ (means.between + means.within) @ centring).clip(1e-300)
    middle = np.average(means.overall, weights=doubts.min() / doubts)
    excess = np.average((means.overall - middle) ** 2 - doubts, weights=doubts.min() / doubts)
    spread = max(excess, doubts.min() / 10)
    return np.asarray(middle + (means.overall - middle) * spread / (spread + doubts))


def _offered(log: LoadedLog, kept: Ints) -> Bools:
    """(tasks, actions): whether each task was ever offered each of the `kept` actions."""
    rows = log.rows
    if rows.menu_codes is None or not rows.menu_codes.any():
        return np.ones((len(log.task_names), len(kept)), dtype=bool)
    columns = np.full(len(log.action_names), len(kept))
    columns[kept] = np.arange(len(kept))
    offered = np.zeros((len(log.task_names), len(kept) + 1), dtype=bool)
    distinct = rows.take(of_each(numbered(rows.task_codes, rows.menu_codes), np.arange(len(rows))))
    for part in map(distinct.take, batches(len(distinct), log.width)):
        menu = log.menu(part)
        offered[part.task_codes[:, None], np.where(menu.available, columns[menu.actions], -1)] = (
            True
        )
    return offered[:, :-1]


def _interval(gap: float, margin: float) -> Interval:
    return Interval(float(gap), float(gap - margin), float(gap + margin))
