"""Read a table of every task's reward for every action, and the one that ships with kinlearn."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kinlearn.envs.bandits.table import TableBandits
from kinlearn.features.descriptions import Attributes
from kinlearn.features.drafting import Choices, draft_recipe
from kinlearn.features.survey import Survey
from kinlearn.inputs import Floats, InputError, TaskIndex, check_size, whole
from kinlearn.tables import TableLike, Texts, listed, open_table

__all__ = ["oboe"]

MAX_TABLE_FEATURES = 512
_OBOE = Path(__file__).parents[2] / "data" / "oboe"


@dataclass(frozen=True)
class RewardTable:
    rewards: Floats  # (M, A), NaN where the file has none
    features: Floats  # (A, d); d is 0 if there would be too many
    feature_names: list[str]
    warnings: Sequence[str] = ()
    task_attributes: dict[str, Any] = field(default_factory=dict)  # columns of M values
    action_attributes: dict[str, Any] = field(default_factory=dict)  # columns of A values

    def __str__(self) -> str:
        tasks, actions = self.rewards.shape
        columns = {
            "features": self.feature_names,
            "task attributes": list(self.task_attributes),
            "action attributes": list(self.action_attributes),
        }
        return (
            f"{tasks:,} tasks by {actions:,} actions, with {np.isnan(self.rewards).sum():,} "
            "rewards missing"
        ) + "".join(f"; {what}: {listed(names, 6)}" for what, names in columns.items() if names)


def read_reward_table(
    rewards: TableLike,
    actions: TableLike | None = None,
    *,
    task: str = "task",
    action: str = "action",
    reward: str = "reward",
    features: Sequence[str] = (),
    tasks: int | None = None,
    task_attributes: TableLike | None = None,
    **options: Any,
) -> RewardTable:
    """Join rows of (task, action, reward) to what is known of the actions and the tasks.

    Args:
        actions: A row for each action. Without it, each action is a feature of its own.
        features: Columns of `actions`, or patterns. By default those that `fit` would take: its
            guess for the features, and all columns for the attributes.
        tasks: Keep only this many, in order of appearance.
        task_attributes: A row for each task. It need not list them all.
        options: For `open_table`.
    """
    if features and actions is None:
        raise InputError("`features=` names columns of the actions table; add `actions=`")
    listing = nullcontext() if actions is None else open_table(actions, **options)
    with open_table(rewards, **options) as table, listing as described:
        # A table of rewards has no context, and says nothing of an action but its name.
        others = [name for name in table.columns if not (described and described.has(name))]
        choices = Choices(task, action, reward, features, unguessed=others)
        draft = draft_recipe(table, described, choices)
        rows = table.read([task, action], [reward], blank_ok=[reward])
        of_actions = described and Attributes.read(described, "action", action, features)
    rows = rows.take(~np.isnan(rows.numbers[reward]))
    if tasks is not None:
        rows = rows.take(TaskIndex().add(rows.text[task].tolist()) < whole("tasks", tasks))
    task_of, action_of = (TaskIndex().add(rows.text[name].tolist()) for name in (task, action))
    first_rows = rows.take(np.unique(action_of, return_index=True)[1])
    if len(first_rows) < 2:
        raise InputError(f"{table.name} must give rewards for at least two actions")
    check_size("the table of tasks by actions", 4 * (task_of.max() + 1) * len(first_rows))
    repeated = np.ones(len(rows), dtype=bool)
    repeated[np.unique(task_of * len(first_rows) + action_of, return_index=True)[1]] = False
    table.bad_rows.drop(rows, repeated, lambda _: "it repeats an earlier task and action")
    matrix = np.full((task_of.max() + 1, len(first_rows)), np.nan)
    matrix[task_of, action_of] = rows.numbers[reward]

    names = {str(draft.recipe.action): first_rows.text[action]}
    survey = Survey({key: set(values) for key, values in names.items()})
    recipe, _ = replace(draft, by_name=True).finished(survey)  # names serve at any size
    if recipe.full_catalogue().group:
        raise InputError("every task is offered the same actions here; list each action once")
    recipe.with_known_actions(replace(first_rows, text=names), table.bad_rows)
    warnings = table.warnings + (described.warnings if described else [])
    if recipe.size <= MAX_TABLE_FEATURES:
        encoded, feature_names = recipe.encode(names), recipe.feature_names
    else:
        encoded, feature_names = np.zeros((len(first_rows), 0)), []
        warnings.append(
            f"The actions would have {recipe.size:,} features, and the limit is "
            f"{MAX_TABLE_FEATURES}, so only the learners that take names will play. For the "
            "others too, choose fewer with `actions=` and `features=`."
        )
    task_columns: dict[str, Any] = {}
    if task_attributes is not None:
        task_names = rows.text[task][np.unique(task_of, return_index=True)[1]]
        task_columns, doubts = _task_columns(task_attributes, task, task_names, options)
        warnings += doubts
    action_columns = _in_order(of_actions, first_rows.text[action]) if of_actions else {}
    return RewardTable(matrix, encoded, feature_names, warnings, task_columns, action_columns)


def _task_columns(
    source: TableLike, key: str, tasks: Texts, options: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """The attributes of these `tasks`, and warnings about them."""
    with open_table(source, **options) as table:
        found = Attributes.read(table, "task", key, option="task")
    if not found.columns:
        raise InputError(f"{table.name} holds only names; add columns that describe the tasks")
    absent = tasks[TaskIndex(found.names).find(tasks.tolist()) < 0].tolist()
    if len(absent) == len(tasks):
        raise InputError(
            f"{table.name} lists none of the tasks that have rewards, such as {absent[0]!r}; "
            "spell their names the same in both tables"
        )
    gaps = f"{table.name} gives no attributes for {len(absent):,} of the tasks: {listed(absent)}."
    return _in_order(found, tasks), found.warnings + [gaps] * bool(absent)


def _in_order(table: Attributes, names: Texts) -> dict[str, Any]:
    """Each column's values for these `names`, with a gap for one that the table does not list."""
    places, columns = TaskIndex(table.names).find(names.tolist()), {}
    for column in table.columns:
        values = table.values[column.name][places]
        if column.levels is None:
            columns[column.name] = np.where(places < 0, np.nan, values)
        else:
            columns[column.name] = np.where((places < 0) | (values == ""), np.array(None), values)
    return columns


@cache
def oboe_table() -> RewardTable:
    """The accuracy of 219 classifier settings on 418 data sets. NOTICE.txt beside it has terms."""
    return read_reward_table(_OBOE / "rewards.csv.gz", _OBOE / "actions.csv", features=["f_*"])


def oboe(*, rounds: int = 30, offered: int = 20, seed: int = 0) -> TableBandits:
    """The demo's problem: choose a classifier for each of 418 real data sets."""
    table = oboe_table()
    return TableBandits(table.rewards, table.features, rounds=rounds, offered=offered, seed=seed)
