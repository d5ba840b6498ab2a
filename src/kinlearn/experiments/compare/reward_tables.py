"""Read a table of every task's reward for every action, and the one that ships with kinlearn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from kinlearn.envs.bandits.table import TableBandits
from kinlearn.inputs import Floats, InputError, Ints, check_size, whole
from kinlearn.tables import Chunk, TableLike, open_table
from kinlearn.tables.table import listed

__all__ = ["oboe"]

MAX_TABLE_FEATURES = 512
_OBOE = Path(__file__).parents[2] / "data" / "oboe"


@dataclass(frozen=True)
class RewardTable:
    rewards: Floats  # (M, A), NaN where the file has none
    features: Floats  # (A, d)
    feature_names: list[str]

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
) -> RewardTable:
    """Join rows of (task, action, reward) to the actions' features.

    Args:
        actions: A row for each action. Without it, each action is a feature of its own.
        features: Columns of `actions`, or patterns. By default `f_*`, or else all its numbers.
        tasks: Keep only this many, in order of appearance.
    """
    with open_table(rewards) as table:
        task_column = table.column(task, "--task")
        action_column = table.column(action, "--action")
        reward_column = table.column(reward, "--reward")
        rows = table.read([task_column, action_column], [reward_column], blank_ok=[reward_column])
    rows = rows.take(~np.isnan(rows.numbers[reward_column]))
    if tasks is not None:
        rows = rows.take(_numbered(rows.text[task_column].tolist())[1] < whole("tasks", tasks))
    task_names, task_of = _numbered(rows.text[task_column].tolist())
    action_names, action_of = _numbered(rows.text[action_column].tolist())
    if len(action_names) < 2:
        raise InputError(f"{table.name} must give rewards for at least two actions")
    check_size("the table of tasks by actions", 4 * len(task_names) * len(action_names))
    _refuse_repeats(rows, task_of * len(action_names) + action_of, "task and action")
    matrix = np.full((len(task_names), len(action_names)), np.nan)
    matrix[task_of, action_of] = rows.numbers[reward_column]

    if actions is None:
        if features:
            raise InputError("--features names columns of the actions table; add --actions")
        columns = _indicators("action", action_names)
    else:
        columns = _action_features(actions, action, features, action_names)
    return RewardTable(matrix, np.column_stack(list(columns.values())), list(columns))


@cache
def oboe_table() -> RewardTable:
    """The accuracy of 219 classifier settings on 418 data sets. NOTICE.txt beside it has terms."""
    return read_reward_table(_OBOE / "rewards.csv.gz", _OBOE / "actions.csv")


def oboe(*, rounds: int = 30, offered: int = 20, seed: int = 0) -> TableBandits:
    """The demo's problem: choose a classifier for each of 418 real data sets."""
    table = oboe_table()
    return TableBandits(table.rewards, table.features, rounds=rounds, offered=offered, seed=seed)


def _action_features(
    actions: TableLike, action: str, patterns: Sequence[str], wanted: list[str]
) -> dict[str, Floats]:
    with open_table(actions) as table:
        key = table.column(action, "--action")
        others = [name for name in table.columns if name != key]
        marked = [name for name in others if name.lower().startswith("f_")]
        names = table.matching(patterns) if patterns else marked or table.numeric(others)
        if not names:
            raise InputError(f"{table.name} has no columns of numbers; name some with --features")
        _check_width(len(names))
        numbers = [name for name in table.numeric(names) if name != key]
        rows = table.read([key, *(name for name in names if name not in numbers)], numbers)
    ids, position = _numbered(rows.text[key].tolist())
    _refuse_repeats(rows, position, "action")
    row_of = {name: row for row, name in enumerate(ids)}
    for name in wanted:
        if name not in row_of:
            raise InputError(f"{table.name} has no row for the action {name!r}; add one")
    rows = rows.take(np.array([row_of[name] for name in wanted]))
    columns: dict[str, Floats] = {}
    for name in names:
        if name in numbers:
            columns[name] = rows.numbers[name]
        else:
            columns |= _indicators(name, rows.text[name].tolist())
        _check_width(len(columns))
    return columns


def _indicators(name: str, values: list[str]) -> dict[str, Floats]:
    levels, codes = _numbered(values)
    _check_width(len(levels))
    return {f"{name}={level}": 1.0 * (codes == code) for code, level in enumerate(levels)}


def _check_width(count: int) -> None:
    if count > MAX_TABLE_FEATURES:
        raise InputError(
            f"the actions would have {count:,} features, and the limit is {MAX_TABLE_FEATURES}; "
            "choose fewer with --actions and --features"
        )


def _numbered(values: list[str]) -> tuple[list[str], Ints]:
    """The distinct values in order of appearance, and each value's place among them."""
    places: dict[str, int] = {}
    codes = [places.setdefault(value, len(places)) for value in values]
    return list(places), np.array(codes, dtype=np.int64)


def _refuse_repeats(rows: Chunk, codes: Ints, what: str) -> None:
    repeated = np.ones(len(codes), dtype=bool)
    repeated[np.unique(codes, return_index=True)[1]] = False
    if repeated.any():
        row = int(repeated.argmax())
        raise InputError(f"{rows.where(row)} repeats an earlier {what}; keep one row for each")
