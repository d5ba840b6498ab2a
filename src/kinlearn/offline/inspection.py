"""What a model has learned, by the names of its features and tasks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np

from kinlearn.bandits import Bandit
from kinlearn.decider import Decider, summaries
from kinlearn.features.recipe import Recipe
from kinlearn.inputs import InputError, TaskId
from kinlearn.tabular import Tabular


class FeatureSummary(NamedTuple):
    """In reward per unit of the feature."""

    name: str
    shared_effect: float  # what a new task is expected to have
    spread: float  # the standard deviation of tasks' effects around that


class TaskSummary(NamedTuple):
    task: TaskId
    rows: int
    misfit: float


@dataclass(frozen=True, repr=False)
class Inspection(Tabular):
    """What `inspect` found. `str` of it says in a sentence what the tasks share.

    As a table it is the features.

    Attributes:
        features: Those that move the reward most come first.
        directions: The ways in which tasks differ together, strongest first. Each is a unit vector
            over features scaled to one size, with its largest weights first.
        tasks: Those that fit the family worst come first.
    """

    sentence: str
    features: list[FeatureSummary]
    directions: list[dict[str, float]]
    tasks: list[TaskSummary]

    def __str__(self) -> str:
        return self.sentence

    def _title(self) -> str:
        return self.sentence

    def _columns(self) -> dict[str, Any]:
        return {name: [getattr(f, name) for f in self.features] for name in FeatureSummary._fields}


@dataclass(frozen=True, repr=False)
class DeciderInspection(Tabular):
    """What `inspect` found in a `Decider`: its `by_action`, `by_task` and `by_attribute`.

    `str` of it is a sentence on the model, and as a table it is the actions.
    """

    sentence: str
    actions: summaries.ActionSummary
    tasks: summaries.TaskSummary
    attributes: summaries.AttributeSummary

    def __str__(self) -> str:
        return self.sentence

    def _title(self) -> str:
        return self.sentence

    def _columns(self) -> Mapping[str, Any]:
        return self.actions._columns()


@overload
def inspect(model: Bandit) -> Inspection: ...
@overload
def inspect(model: Decider) -> DeciderInspection: ...
def inspect(model: Bandit | Decider) -> Inspection | DeciderInspection:
    """What the `model`'s tasks share, and which tasks fit the family badly."""
    if not model.tasks:
        raise InputError("the model has learned nothing yet; fit it to a log first")
    if isinstance(model, Decider):
        parts = model.by_action(), model.by_task(), model.by_attribute()
        return DeciderInspection(f"{model!r}.", *parts)
    shared, tasks = model.shared(), model.coefficients()
    recipe = Recipe.stored_in(model.metadata)
    names = recipe.feature_names if recipe else [f"x{j}" for j in range(len(shared.mean))]
    spread = np.sqrt(np.mean((tasks.mean - shared.mean) ** 2 + tasks.std**2, axis=0))
    influence = np.hypot(shared.mean, spread) * shared.feature_scale
    directions = []
    for direction in shared.basis.T:
        order = np.argsort(-np.abs(direction))
        weights = direction * np.sign(direction[order[0]])
        directions.append({names[j]: float(weights[j]) for j in order})
    return Inspection(
        str(shared),
        [
            FeatureSummary(names[j], float(shared.mean[j]), float(spread[j]))
            for j in np.argsort(-influence)
        ],
        directions,
        [
            TaskSummary(tasks.tasks[i], round(tasks.count[i]), float(tasks.misfit[i]))
            for i in np.argsort(-tasks.misfit)
        ],
    )
