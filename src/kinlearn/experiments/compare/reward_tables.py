"""Read a table of every task's reward for every action, and the one that ships with kinlearn."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kinlearn.envs.bandits.table import TableBandits
from kinlearn.features.drafting import Choices, draft_recipe
from kinlearn.features.survey import Survey
from kinlearn.inputs import Floats, InputError, TaskIndex, check_size, whole
from kinlearn.tables import TableLike, listed, open_table

__all__ = ["oboe"]

MAX_TABLE_FEATURES = 512
_OBOE = Path(__file__).parents[2] / "data" / "oboe"


@dataclass(frozen=True)
class RewardTable:
    rewards: Floats  # (M, A), NaN where the file has none
    features: Floats  # (A, d)
    feature_names: list[str]
    warnings: Sequence[str] = ()

    def __str__(self) -> str:
        tasks, actions = self.rewards.shape
        return (
            f"{tasks:,} tasks by {actions:,} actions, with {np.isnan(self.rewards).sum():,} "
            f"rewards missing; features: {listed(self.feature_names, 6)}"
        )


def read_reward_table(
    rewards: TableLike,
    actions: TableLike | None = None,
    *,
    task: str = "task",
    action: str = "action",
    reward: str = "reward",
    features: Sequence[str] = (),
    tasks: int | None = None,
    **options: Any,
) -> RewardTable:
    """Join rows of (task, action, reward) to the actions' features.

    Args:
        actions: A row for each action. Without it, each action is a feature of its own.
        features: Columns of `actions`, or patterns. By default those that `fit` would take.
        tasks: Keep only this many, in order of appearance.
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
    recipe, _ = draft.finished(Survey({key: set(values) for key, values in names.items()}))
    if recipe.full_catalogue().group:
        raise InputError("every task is offered the same actions here; list each action once")
    if recipe.size > MAX_TABLE_FEATURES:
        raise InputError(
            f"the actions would have {recipe.size:,} features, and the limit is "
            f"{MAX_TABLE_FEATURES}; choose fewer with `actions=` and `features=`"
        )
    recipe.with_known_actions(replace(first_rows, text=names), table.bad_rows)
    warnings = table.warnings + (described.warnings if described else [])
    return RewardTable(matrix, recipe.encode(names), recipe.feature_names, warnings)


@cache
def oboe_table() -> RewardTable:
    """The accuracy of 219 classifier settings on 418 data sets. NOTICE.txt beside it has terms."""
    return read_reward_table(_OBOE / "rewards.csv.gz", _OBOE / "actions.csv")


def oboe(*, rounds: int = 30, offered: int = 20, seed: int = 0) -> TableBandits:
    """The demo's problem: choose a classifier for each of 418 real data sets."""
    table = oboe_table()
    return TableBandits(table.rewards, table.features, rounds=rounds, offered=offered, seed=seed)
