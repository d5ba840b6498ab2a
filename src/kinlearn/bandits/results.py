"""What a bandit hands back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from kinlearn.inputs import Bools, Floats, Ints, TaskId
from kinlearn.tabular import Tabular


@dataclass(frozen=True, slots=True, repr=False)
class Decision(Tabular):
    """The outcome of `choose`: arrays of n, or scalars for one bare task id.

    Attributes:
        action: from a `Decider`, the name chosen. From a `Bandit`, the index of the candidate, or
            in a `UnitBall` the vector itself.
        propensity: the chance that it had of being played; NaN in a `UnitBall`.
        id: what `observe` takes, with the reward.
        exact: False where the propensity is a Monte Carlo estimate.
    """

    action: Any
    propensity: Any
    id: Any
    exact: bool

    def _title(self) -> str:
        return "Decision" if self.exact else "Decision, without exact propensities"

    def _columns(self) -> dict[str, Any]:
        """A row for each id, so a slate takes a row for each slot."""
        ids, actions = np.ravel(self.id), np.asarray(self.action)
        vectors = actions.ndim > np.ndim(self.id)
        return {
            "id": ids,
            "action": np.atleast_2d(actions).tolist() if vectors else actions.ravel(),
            "propensity": np.ravel(self.propensity),
        }


@dataclass(frozen=True, repr=False)
class Coefficients(Tabular):
    """Each task's model: its expected reward is level + features @ mean.

    Attributes:
        tasks: the n ids.
        mean, std: (n, d), each coefficient and its standard deviation.
        level: each task's intercept.
        noise_std: the standard deviation of each task's rewards about their means.
        count: the rows seen, discounted if the learner forgets.
        misfit: the mean squared distance from the prior, in its standard deviations. Up to about 1
            is usual.
        feature_names: the columns' names, if the model was given data frames.
    """

    tasks: list[TaskId]
    mean: Floats
    std: Floats
    level: Floats
    noise_std: Floats
    count: Floats
    misfit: Floats
    feature_names: tuple[str, ...] = ()

    def _title(self) -> str:
        return "Coefficients of {:,} tasks and {:,} features".format(*self.mean.shape)

    def _columns(self) -> dict[str, Any]:
        names = self.feature_names or range(self.mean.shape[1])
        columns: dict[str, Any] = {"task": self.tasks}
        columns |= {name: getattr(self, name) for name in ("count", "level", "noise_std", "misfit")}
        for kind, values in ("mean", self.mean), ("std", self.std):
            columns |= {f"{kind}_{name}": each for name, each in zip(names, values.T, strict=True)}
        return columns


@runtime_checkable
class Recorder(Protocol):
    """A receiver of every decision and reward; see `DecisionLog`."""

    def decided(
        self,
        ids: Ints,
        tasks: list[TaskId],
        features: Floats,
        available: Bools | None,
        actions: Ints,
        propensities: Floats,
    ) -> None: ...

    def rewarded(self, ids: Ints, rewards: Floats) -> None: ...
