"""Choosing, for one task, among the hypotheses of its prior.

Every learner that conditions a task on a `Prior` scores the hypotheses and picks one here,
whatever form it keeps the task's data in. These functions can be called from kernels.
"""

import math
from typing import Any

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.kernels.jit import formula, kernel
from kinlearn.linear import settings


@formula
def log_likelihood(residual: Any, count: Any, variance: float, dof: float) -> Any:
    """Of `count` rows whose penalised sum of squares is `residual`, short of the determinants.

    The task's noise is inverse-gamma about `variance`, with `dof` degrees of freedom.
    """
    return -(dof + count) / 2 * np.log1p(residual / variance / dof)


@formula
def task_noise(residual: Any, count: Any, variance: float, dof: float) -> Any:
    """The task's residual variance, shrunk toward the common one."""
    return (dof * variance + residual) / (dof + count)


@kernel
def choose(evidence: Floats, count: float) -> int:
    """The hypothesis to follow, given each one's log posterior after `count` rows.

    The hypotheses grow wider. A task that plays few arms cannot tell them apart, and under too
    narrow a one it would never try the rest. So a wider one is favoured once the usual one has
    been rejected, and as the task's rows, and with them its likely future, grow.
    """
    chosen, favour = 0, math.log1p((count / settings.RESTLESS_ROWS) ** 2)
    for hypothesis in range(1, len(evidence)):
        if evidence[hypothesis] + favour > evidence[chosen]:
            chosen, favour = hypothesis, favour + settings.REJECTED_ODDS
    return chosen


@formula
def rows_in_a_rut(count: Any, variety: Any) -> Any:
    """A better count for `choose`, where it is known how far a task's features have varied.

    `variety` is their sum of squared deviations in standard units: about the number of rows that
    were not on the task's usual candidate. A task that tries everything needs no favour.
    """
    return settings.RUT_ROWS * count / (1 + variety)


@formula
def choose_again_at(count: Any) -> Any:
    """The count of rows at which a choice made at `count` is stale: about twice that."""
    return 2 * (count + 2)
