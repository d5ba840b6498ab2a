"""The default width of an upper bound. docs/maths/exploration.md gives the reasons."""

import math

from kinlearn.kernels.jit import kernel

# Calibrated on simulations and two real tables, and the same for every workload.
ROUNDS_AHEAD = 100.0  # with no horizon, a task is taken to play this many more than it has
FRESH_SCALE = 0.5  # fresh candidates vary so much that greedy play explores by itself
FRESH_ROUNDS_A_FEATURE = 1.5  # until a task has played this many, it is nearly greedy
RECURRING_SCALE = 0.6  # among arms that come back, greedy play locks onto the first good one
EARLY_BOOST = 1.2  # a task's first rounds among such arms decide which it will ever try


@kernel
def default_width(played: float, dimension: int, recurring: float, horizon: int) -> float:
    """How many standard deviations of optimism are worth their cost to one task.

    Args:
        played: the rounds that the task has played.
        dimension: how many unknowns it has of its own, at least 1.
        recurring: the share of its recent pulls that are on offer again.
        horizon: the rounds that it will play in all, or 0 if that is not known.
    """
    ahead = max(horizon - played - 1, 0.0) if horizon else played + ROUNDS_AHEAD
    maturity = min(ahead, played) / (FRESH_ROUNDS_A_FEATURE * dimension)
    for_fresh = FRESH_SCALE * math.sqrt(math.log1p(maturity**2))
    if recurring == 0:
        return for_fresh
    early = math.exp(-played / dimension) * min(ahead / ROUNDS_AHEAD, 1.0)
    for_arms = RECURRING_SCALE * math.sqrt(math.log1p(ahead)) * (1 + EARLY_BOOST * early)
    return max(for_fresh, recurring**2 * for_arms)
