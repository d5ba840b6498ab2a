"""What `agent.value` returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kinlearn.inputs import Floats, TaskId
from kinlearn.intervals import quantile
from kinlearn.tabular import Tabular

# A policy to deploy takes each estimate to be this many standard errors worse than it is.
CAUTION = 1.5
CURSE_DRAWS = 8
_NAMED = 3  # tasks, in a warning


class Worth(NamedTuple):
    """An agent's estimates for n starts."""

    value: Floats
    error: Floats  # the standard error
    guessed: Any  # whether the task's own episodes are too few to tell
    luck: Floats | float = 0.0  # the most of `value` that may be the `winners_curse`


@dataclass(frozen=True, repr=False)
class Value(Tabular):
    """The expected return of `agent.policy` from step 0.

    The numbers are floats if one bare id was given, and else arrays with an entry for each task.

    Attributes:
        tasks: The ids.
        value: The estimates.
        low: The lower ends of their 95% intervals, which assume that the features are exact.
        high: The upper ends.
        warning: Says for which tasks the data cannot tell, or is None.
    """

    tasks: list[TaskId]
    value: Any
    low: Any
    high: Any
    warning: str | None

    def _title(self) -> str:
        return self.warning or "The policy's expected return, with its 95% interval"

    def _columns(self) -> dict[str, Any]:
        numbers = {name: np.atleast_1d(getattr(self, name)) for name in ("value", "low", "high")}
        return {"task": self.tasks} | numbers


def winners_curse(q: Floats, errors: Iterable[Floats]) -> Floats:
    """How far the estimate of the best action in each row of `q` (n, A) is too high, on average.

    An action that looks best tends to have been lucky. So add each draw of the estimates' `errors`
    (n, A), with either sign, and see what error the winner has. An action that is well known
    cannot have been very lucky, so the result is at most its own standard error.
    """
    rows, chosen, lucks, own = np.arange(len(q)), q.argmax(axis=1), [], []
    for error in errors:
        lucks += [signed[rows, (q + signed).argmax(axis=1)] for signed in (error, -error)]
        own.append(error[rows, chosen] ** 2)
    return np.asarray(np.minimum(np.mean(lucks, axis=0), np.sqrt(np.mean(own, axis=0))))


def summarise(ids: list[TaskId], worth: Worth, single: bool) -> Value:
    # Shrinkage has already undone some of the luck, so the interval allows for none of it and all.
    centre, margin = worth.value - worth.luck / 2, quantile() * worth.error + worth.luck / 2
    numbers = np.array([centre, centre - margin, centre + margin])
    value, low, high = numbers[:, 0].tolist() if single else numbers
    doubtful, warning = list(dict.fromkeys(ids[i] for i in np.flatnonzero(worth.guessed))), None
    if doubtful:
        names = ", ".join(map(repr, doubtful[:_NAMED]))
        more = f" and {len(doubtful) - _NAMED:,} more" if len(doubtful) > _NAMED else ""
        warning = (
            f"The data cannot tell the value for task{'s' * (len(doubtful) > 1)} {names}{more}: "
            "the policy goes where the task's own episodes seldom went."
        )
    return Value(ids, value, low, high, warning)
