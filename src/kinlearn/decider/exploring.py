"""From what a decider believes of the candidates to the scores that it draws from.

Optimism explores best when each reward arrives before the next request, since it tries what is
worth trying and nothing else. But it gives a thousand waiting requests the same answer. So each
score is also drawn, with a spread as wide as the rewards still outstanding could move it.
"""

import math

from kinlearn.decider.settings import ACTION_DRAW, ACTION_OPTIMISM, TASK_DRAW, TASK_OPTIMISM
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
    belief: Floats, played: Floats, unknowns: int, on_action: float, on_cell: float, out: Floats
) -> None:
    """Write the centre and the spread of each candidate's draw to `out`, (2, n, K).

    Args:
        belief: from `online.score`.
        played: the rows of each request's task.
        unknowns: how many components a task has of its own.
        on_action, on_cell: the other rewards outstanding for a usual action, and for it in a task.
    """
    size, count, _ = belief.shape
    for i in range(size):
        recurring = 0.0  # the share of the task's rows whose actions are on offer again
        for k in range(count):
            recurring += belief[i, k, PLAYED] / max(played[i], 1e-9)
        recurring = min(recurring, 1.0)
        width = TASK_OPTIMISM * recurring * default_width(played[i], unknowns, recurring, 0)
        for k in range(count):
            action, noise = belief[i, k, ACTION_DOUBT], belief[i, k, ROW_NOISE]
            task = belief[i, k, TASK_DOUBT] + recurring * belief[i, k, CELL_DOUBT]
            # The part of each doubt that the outstanding rewards will settle.
            of_action = action * on_action * action / (on_action * action + noise)
            of_task = task * on_cell * task / (on_cell * task + noise)
            hope = ACTION_OPTIMISM**2 * max(action - of_action, 0.0) + width**2 * task
            out[0, i, k] = belief[i, k, MEAN] + math.sqrt(hope)
            out[1, i, k] = math.sqrt(ACTION_DRAW**2 * of_action + TASK_DRAW**2 * of_task)
