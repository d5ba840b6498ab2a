"""Numbers of any unit and shape on one scale."""

import numpy as np
from numba.extending import register_jitable

from kinlearn.inputs import Floats

_MIDDLE = (0.1, 0.9)  # the quantiles whose distance sets the unit, so that outliers do not
_MIDDLE_WIDTH = 2.563  # that distance for a standard Gaussian
_LINEAR_RANGE = 3.0  # past this many units, a value grows only as its logarithm


def centre_and_unit(values: Floats) -> tuple[float, float]:
    """Of the values that are not NaN. The unit is 0 if they do not vary."""
    present = values[~np.isnan(values)]
    if len(present) == 0 or present.min() == present.max():
        return 0.0, 0.0
    low, high = np.quantile(present, _MIDDLE)
    unit = (high - low) / _MIDDLE_WIDTH or present.std()
    reach = _LINEAR_RANGE * unit
    return float(np.clip(present, low - reach, high + reach).mean()), float(unit)


@register_jitable  # type: ignore[untyped-decorator]
def tamed(standard: Floats) -> Floats:
    """Standardised values, with the far ones drawn in."""
    size = np.abs(standard)
    beyond = np.log1p(np.maximum(size - _LINEAR_RANGE, 0.0))
    return np.sign(standard) * (np.minimum(size, _LINEAR_RANGE) + beyond)  # type: ignore[no-any-return]
