"""The default width of an upper bound. docs/maths/exploration.md gives the reasons."""

import math

from kinlearn.kernels.jit import kernel
from kinlearn.linear import settings


@kernel
def default_width(played: float, dimension: int, recurring: float, horizon: int) -> float:
    """How many standard deviations of optimism are worth their cost to one task.

    Args:
        played: the rounds that the task has played.
        dimension: how many unknowns it has of its own, at least 1.
        recurring: the share of its recent pulls that are on offer again.
        horizon: the rounds that it will play in all, or 0 if that is not known.
    """
    ahead = max(horizon - played - 1, 0.0) if horizon else played + settings.ROUNDS_AHEAD
    maturity = min(ahead, played) / (settings.FRESH_ROUNDS_A_FEATURE * dimension)
    for_fresh = settings.FRESH_SCALE * math.sqrt(math.log1p(maturity**2))
    if recurring == 0:
        return for_fresh
    early = math.exp(-played / dimension) * min(ahead / settings.ROUNDS_AHEAD, 1.0)
    for_arms = (
        settings.RECURRING_SCALE * math.sqrt(math.log1p(ahead)) * (1 + settings.EARLY_BOOST * early)
    )
    return max(for_fresh, recurring**2 * for_arms)
