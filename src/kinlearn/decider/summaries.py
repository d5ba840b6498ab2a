"""What a decider has learned, as tables: by action, by task and by attribute."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from kinlearn.decider.model import Model
from kinlearn.decider.state import online
from kinlearn.decider.state import rows as table
from kinlearn.decider.state.side import ROWS, STRAY, Side
from kinlearn.features.vocabulary import Vocabulary
from kinlearn.inputs import Bools, Floats, Ints, TaskId
from kinlearn.intervals import quantile
from kinlearn.kernels.sums import sum_by
from kinlearn.tabular import Tabular

_SCORES_AT_ONCE = 500_000
_MOST_SCORES = 20_000_000  # past this, a task's best is sought among the best actions overall
_FEWEST_CANDIDATES = 20


@dataclass(frozen=True, repr=False)
class _Summary(Tabular):
    def _title(self) -> str:
        return (self.__doc__ or "").partition("\n")[0]

    def _columns(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))


@dataclass(frozen=True, repr=False)
class ActionSummary(_Summary):
    """Each action, the best first, in the first slot and a usual context.

    Attributes:
        action: its name.
        reward: what it is expected to pay a task of which nothing is known.
        low, high: a 95% interval for that.
        rows: how many of its rewards the model holds.
        retired: whether it is never chosen.
    """

    action: list[TaskId]
    reward: Floats
    low: Floats
    high: Floats
    rows: Floats
    retired: Bools


@dataclass(frozen=True, repr=False)
class TaskSummary(_Summary):
    """Each task, in a usual context.

    Attributes:
        task: its name.
        action: the action that is expected to pay it most, or None if there is none.
        reward: what that action is expected to pay it.
        low, high: a 95% interval for that.
        rows: how many of its rewards the model holds.
        oddity: how far it strays from what the tasks share, where 1 is usual.
    """

    task: list[TaskId]
    action: list[TaskId | None]
    reward: Floats
    low: Floats
    high: Floats
    rows: Floats
    oddity: Floats


@dataclass(frozen=True, repr=False)
class AttributeSummary(_Summary):
    """Each number, and each level of a category, with those that matter most first.

    Effects are in logits where rewards are 0 and 1. For a number they are those of a rise by
    `step`, and for a level they are measured from the average.

    Attributes:
        of: "task", "action" or "context".
        attribute: the column's name.
        level: the level, or None for a number.
        step: a number's usual spread, or NaN for a level.
        effect: how it moves the reward, on average.
        variation: the standard deviation of that effect from one action to another, or for an
            action's attribute from one task to another. It is this that makes choices differ.
    """

    of: list[str]
    attribute: list[str]
    level: list[str | None]
    step: Floats
    effect: Floats
    variation: Floats


def _score(model: Model, tasks: Ints, actions: Ints) -> Floats:
    """The mean and the variance in a usual context, (2, tasks, actions)."""
    usual = np.eye(1, 1 + len(model.posterior.context.level))
    belief = model.posterior.score(tasks, actions[None], usual)
    return np.stack([belief[:, :, online.MEAN], belief[:, :, online.VARIANCE]])


def _counts(model: Model, column: int, size: int) -> Floats:
    """The rows of each name, and then a zero for names that are not known."""
    rows = model.all_rows()
    return sum_by(table.places(rows, column), rows[:, table.COUNT], size + 1)


def by_action(model: Model) -> ActionSummary:
    posterior, places = model.posterior, np.arange(len(model.actions))
    mean, variance = (
        _score(model, np.array([-1]), places)[:, 0] if len(places) else np.zeros((2, 0))
    )
    doubt = posterior.actions.variances[places + 1, 0, 0] + posterior.common[online.LEVEL_VARIANCE]
    reach = quantile() * np.sqrt(doubt)
    rewards = [
        posterior.units.expected_reward(mean + side * reach, variance) for side in (0, -1, 1)
    ]
    order = np.argsort(-rewards[0], kind="stable")
    return ActionSummary(
        [model.actions.index.ids[place] for place in order],
        reward=rewards[0][order],
        low=rewards[1][order],
        high=rewards[2][order],
        rows=_counts(model, table.ACTION, len(places))[order],
        retired=np.isin(order, list(model.retired)),
    )


def by_task(model: Model, names: list[TaskId]) -> TaskSummary:
    tasks, units = model.tasks.index.find(names), model.posterior.units
    overall = by_action(model)
    live = [
        name for name, retired in zip(overall.action, overall.retired, strict=True) if not retired
    ]
    live = live[: max(_MOST_SCORES // max(len(tasks), 1), _FEWEST_CANDIDATES)]
    best, moments = np.zeros(len(tasks), np.int64), np.full((2, len(tasks)), np.nan)
    step = 1 + _SCORES_AT_ONCE // max(len(live), 1)
    for start in range(0, len(tasks) if live else 0, step):
        part = slice(start, start + step)
        belief = _score(model, tasks[part], model.actions.index.find(live))
        best[part] = units.expected_reward(*belief).argmax(axis=1)
        moments[:, part] = np.take_along_axis(belief, best[None, part, None], axis=2)[:, :, 0]
    return TaskSummary(
        names,
        [live[place] if live else None for place in best],
        units.expected_reward(*moments),
        *units.interval(moments[0], moments[1], quantile()),
        rows=_counts(model, table.TASK, len(model.tasks))[tasks],
        oddity=np.sqrt(model.posterior.tasks.traits[tasks + 1, STRAY]),
    )


def by_attribute(model: Model) -> AttributeSummary:
    posterior = model.posterior
    found = [
        *_of_names("task", model.tasks.vocabulary, posterior.tasks, posterior.actions),
        *_of_names("action", model.actions.vocabulary, posterior.actions, posterior.tasks),
        *_of_context(model),
    ]
    found.sort(key=lambda row: -np.mean(row[-1] ** 2))
    of, attribute, level, step, effects = map(list, zip(*found, strict=True)) if found else [[]] * 5
    return AttributeSummary(
        of,
        attribute,
        level,
        np.array(step),
        np.array([posterior.units.scale * each.mean() for each in effects]),
        np.array([posterior.units.scale * each.std() for each in effects]),
    )


_Found = tuple[str, str, str | None, float, Floats]  # ending in the effect for each partner


def _seen(side: Side) -> Floats:
    """The vectors of the names that have rows."""
    return side.mean[: side.size][side.traits[: side.size, ROWS] > 0]


def _of_names(kind: str, vocabulary: Vocabulary, mine: Side, other: Side) -> list[_Found]:
    features, theirs = mine.features, _seen(other)[:, 0]
    # What a change in each feature does to one of my vectors, in the order of the other side's.
    slopes = mine.population.slopes[0, :, 1:]
    known = np.vstack([np.zeros(len(mine.axes)), mine.axes.T])
    responses = theirs @ np.vstack([known, slopes[mine.own :], slopes[: mine.own]])
    return [
        (kind, vocabulary.names[variable], level, step, responses @ change)
        for variable, level, step, change in features.probes(vocabulary.levels)
    ]


def _of_context(model: Model) -> list[_Found]:
    context, effects = model.posterior.context, _seen(model.posterior.actions)[:, 1:, 0]
    return [
        ("context", model.context.names[variable], level, step, effects @ change)
        for variable, level, step, change in context.probes(model.context.levels)
    ]
