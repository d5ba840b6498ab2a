"""From what a decider believes of the candidates to the scores that it draws from.

Optimism explores best when each reward arrives before the next request, since it tries what is
worth trying and nothing else. But it gives a thousand waiting requests the same answer. So each
score is also drawn, with a spread as wide as the rewards still outstanding could move it.
"""

import math

import numpy as np

from kinlearn.decider.state.online import (
    ACTION_DOUBT,
    CELL_DOUBT,
    MEAN,
    PLAYED,
    ROW_NOISE,
    TASK_DOUBT,
)
from kinlearn.exploration.width import default_width
from kinlearn.inputs import Floats
from kinlearn.kernels.jit import kernel


@kernel
def optimistic_draws(
    belief: Floats, played: Floats, unknowns: int, on_action: float, on_cell: float, w: Floats
) -> Floats:
    """The centre and the spread of each candidate's draw, as (2, n, K).

    Args:
        belief: from `online.score`.
        played: the rows of each request's task.
        unknowns: how many components a task has of its own.
        on_action, on_cell: the rewards outstanding for a usual action, and for it in one task.
    """
    _, size, count = belief.shape
    draws = np.empty((2, size, count))
    for i in range(size):
        recurring = 0.0
        for k in range(count):
            recurring += belief[PLAYED, i, k] / max(played[i], 1e-9)
        recurring = min(recurring, 1.0)
        width = default_width(played[i], unknowns, recurring, 0) * (
            w[3] + (w[4] - w[3]) * recurring
        )
        for k in range(count):
            action = belief[ACTION_DOUBT, i, k]
            task = belief[TASK_DOUBT, i, k] + recurring * belief[CELL_DOUBT, i, k]
            noise = belief[ROW_NOISE, i, k]
            hope = w[0] ** 2 * action + width**2 * task
            unsettled = w[1] ** 2 * action / (1 + noise / (on_action * action))
            unsettled += w[2] ** 2 * task / (1 + noise / (on_cell * task))
            draws[0, i, k] = belief[MEAN, i, k] + math.sqrt(hope)
            draws[1, i, k] = math.sqrt(unsettled)
    return draws
