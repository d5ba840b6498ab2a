"""What the model earns over the control."""

import math
from collections.abc import Sequence

from kinlearn.intervals import Interval, around
from kinlearn.service.store.tallies import Totals

# Below this many decisions on either side, a mean of clicks is too far from normal.
MIN_DECISIONS = 30


def gain(strata: Sequence[Totals]) -> Interval | None:
    """The model's mean reward less the control's, or None while there are too few to tell.

    A coin assigns each request, so the two means are comparable as long as the coin stays the
    same. Each control share is therefore a stratum, and strata are weighted by their sizes:
    pooling them would mistake a change of season for a gain.
    """
    usable = [s for s in strata if min(s.model_count, s.control_count) >= MIN_DECISIONS]
    if not usable:
        return None
    size = sum(s.model_count + s.control_count for s in usable)
    value = variance = 0.0
    for s in usable:
        model = s.model_count, s.model_sum, s.model_squares
        control = s.control_count, s.control_sum, s.control_squares
        weight = (s.model_count + s.control_count) / size
        value += weight * (s.model_sum / s.model_count - s.control_sum / s.control_count)
        # A small group may have had no click yet, and its own variance would claim certainty.
        pooled = _variance(*map(sum, zip(model, control, strict=True)))
        variance += weight**2 * sum(max(_variance(*g), pooled) / g[0] for g in (model, control))
    freedom = sum(min(s.model_count, s.control_count) - 1 for s in usable)
    return around(value, math.sqrt(variance), freedom)


def _variance(count: float, total: float, squares: float) -> float:
    return max(squares - total**2 / count, 0.0) / (count - 1)
