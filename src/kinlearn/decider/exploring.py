"""From what a decider believes of the candidates to the scores that it draws from.

Optimism explores best when each reward arrives before the next request, since it tries what is
worth trying and nothing else. But it gives a thousand waiting requests the same answer. So each
score is also drawn, with a spread as wide as the rewards still outstanding could move it.

A little optimism about an action is best for a few rounds, but would give up for ever on one that
starts badly. So once many rounds have passed, it grows for actions that have been neglected. A
task that meets the same actions again and again is as optimistic as a `Bandit` would be.
"""

import math

from kinlearn.decider import settings
from kinlearn.decider.state.online import (
    ACTION_DOUBT,
    CELL_DOUBT,
    MEAN,
    PLAYED,
    ROW_NOISE,
    TASK_DOUBT,
    TASK_ROWS,
)
from kinlearn.exploration.width import default_width
from kinlearn.inputs import Floats
from kinlearn.kernels.jit import lean_kernel, part


@part
def _action_optimism(behind: float, rounds: float) -> float:
    """Squared deviations, for an action of whose rows a usual candidate has `behind` times more."""
    neglect = max(min(behind / settings.NEGLECT, rounds / settings.MANY_ROUNDS), 1.0)
    return settings.ACTION_OPTIMISM**2 + settings.NEGLECT_OPTIMISM**2 * math.log(neglect)


@lean_kernel
def optimistic_draws(
    belief: Floats, unknowns: int, traffic: tuple[float, float, float], out: Floats
) -> None:
    """Write the centre and the spread of each candidate's draw to `out`, (2, n, K).

    Args:
        belief: from `online.score`.
        unknowns: how many components a task has of its own.
        traffic: the rounds so far, each of as many rows as are outstanding; then the other rewards
            outstanding for a usual action, and for it in one task.
    """
    (size, count, _), (rounds, on_action, on_cell) = belief.shape, traffic
    for i in range(size):
        played = belief[i, 0, TASK_ROWS]
        recurring = 0.0  # the share of the task's rows whose actions are on offer again
        usual_rows = 0.0  # that the knowledge of a candidate is worth
        for k in range(count):
            recurring += belief[i, k, PLAYED] / max(played, 1e-9)
            usual_rows += belief[i, k, ROW_NOISE] / (count * max(belief[i, k, ACTION_DOUBT], 1e-30))
        recurring = min(recurring, 1.0)
        width = recurring * default_width(played, unknowns, recurring, 0)
        for k in range(count):
            action, noise = belief[i, k, ACTION_DOUBT], belief[i, k, ROW_NOISE]
            task = belief[i, k, TASK_DOUBT] + recurring * belief[i, k, CELL_DOUBT]
            optimism = max(_action_optimism(usual_rows * action / noise, rounds), width**2)
            # The part of each doubt that the outstanding rewards will settle.
            of_action = action * on_action * action / (on_action * action + noise)
            of_task = task * on_cell * task / (on_cell * task + noise)
            hope = optimism * max(action - of_action, 0.0)
            hope += (settings.TASK_OPTIMISM * width) ** 2 * task
            spread = settings.ACTION_DRAW**2 * of_action + settings.TASK_DRAW**2 * of_task
            out[0, i, k], out[1, i, k] = belief[i, k, MEAN] + math.sqrt(hope), math.sqrt(spread)
