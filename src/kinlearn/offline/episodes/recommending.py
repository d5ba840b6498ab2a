"""A policy's action for tasks, states and steps that have names."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from kinlearn.inputs import InputError, Tasks, task_ids
from kinlearn.offline.episodes.names import Names
from kinlearn.rl import BUCMatrixRL
from kinlearn.tables import TableLike, as_text, listed, open_table
from kinlearn.tabular import Tabular

MAX_ANSWERS = 10_000_000
# A policy is a table of tasks, steps and states, and is made so many entries at a time.
_BATCH_ENTRIES = 2**22


@dataclass(frozen=True, repr=False)
class StepActions(Tabular):
    """The action to take for each task, step and state, as four lists of one length."""

    tasks: list[str]
    steps: list[int]
    states: list[str]
    actions: list[str]

    def _columns(self) -> Mapping[str, Any]:
        return {
            "task": self.tasks,
            "step": self.steps,
            "state": self.states,
            "action": self.actions,
        }


def recommend_steps(
    model: BUCMatrixRL,
    tasks: Tasks | None = None,
    states: Tasks | None = None,
    steps: int | Iterable[int] | None = None,
    *,
    requests: TableLike = None,
    encoding: str | None = None,
) -> StepActions:
    """What the policy of a model from `fit_episodes` does, for each combination that is asked.

    Args:
        model: The model.
        tasks: One id or several; by default, all known. A new one gets what the tasks share.
        states: One name or several; by default, all.
        steps: One or several, numbered as in the log; by default, all.
        requests: In place of those three, a table with the columns task, state and step.
        encoding: That of `requests`, if it is not UTF-8, UTF-16 or Windows-1252.
    """
    names = Names.of(model)
    if names is None:
        raise InputError("this needs a model that was fitted with `episodes=True`")
    all_steps = range(names.first_step, names.first_step + model.horizon)
    if requests is None:
        asked = _combinations(
            [as_text(task) for task in (model.tasks if tasks is None else task_ids(tasks)[0])],
            all_steps if steps is None else np.atleast_1d(np.array(steps, object)).tolist(),
            dict.fromkeys(names.states) if states is None else task_ids(states, "states")[0],
        )
    elif tasks is None and states is None and steps is None:
        with open_table(requests, encoding=encoding) as table:
            rows = table.read(["task", "state"], ["step"])
        asked = list(zip(rows.text["task"], rows.numbers["step"], rows.text["state"], strict=True))
    else:
        raise InputError("`requests=` gives the tasks, states and steps; leave out the others")

    places = {}
    for step, state in dict.fromkeys((step, state) for _, step, state in asked):
        if step not in all_steps:
            raise InputError(f"step must be from {all_steps[0]} to {all_steps[-1]}, not {step}")
        places[step, state] = names.locate(int(step) - all_steps[0], names.known_state(str(state)))
    rows_of: dict[str, list[int]] = {}
    for row, (task, _, _) in enumerate(asked):
        rows_of.setdefault(task, []).append(row)
    if new := sorted(rows_of.keys() - set(map(str, model.tasks))):
        warnings.warn(f"New to the model, and given what tasks share: {listed(new)}.", stacklevel=2)

    actions, wanted = [""] * len(asked), list(rows_of)
    size = max(_BATCH_ENTRIES // (model.horizon * model.n_states), 1)
    for batch in (wanted[first : first + size] for first in range(0, len(wanted), size)):
        for task, policy in zip(batch, model.policy(batch).actions, strict=True):
            for row in rows_of[task]:
                actions[row] = names.actions[policy[places[asked[row][1:]]]]
    return StepActions(
        [task for task, _, _ in asked],
        [int(step) for _, step, _ in asked],
        [str(state) for _, _, state in asked],
        actions,
    )


def _combinations(tasks: Any, steps: Any, states: Any) -> list[tuple[str, Any, Any]]:
    if len(tasks) * len(steps) * len(states) > MAX_ANSWERS:
        raise InputError(
            f"that is more than the limit of {MAX_ANSWERS:,} answers; name some tasks or states"
        )
    return list(product(tasks, steps, states))
