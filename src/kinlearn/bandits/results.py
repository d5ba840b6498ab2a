"""What a bandit hands back."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from kinlearn.inputs import Bools, Floats, Ints, TaskId


@dataclass(frozen=True, slots=True)
class Decision:
    """The outcome of `choose`: arrays of n, or scalars for one bare task id."""

    action: Any  # the index of the candidate played; in a `UnitBall`, the vector itself
    propensity: Any  # the chance that it had of being played; NaN in a `UnitBall`
    id: Any  # for `observe`
    exact: bool  # False where the propensity is a Monte Carlo estimate


@dataclass(frozen=True)
class Coefficients:
    """Each task's model: its expected reward is level + features @ mean."""

    tasks: list[TaskId]
    mean: Floats  # (n, d)
    std: Floats  # (n, d)
    level: Floats
    noise_std: Floats
    count: Floats  # rows seen, discounted if the learner forgets
    misfit: Floats  # mean squared distance from the prior, in its sds; up to about 1 is usual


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
