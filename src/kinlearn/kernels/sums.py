"""Sums over groups of rows."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from kinlearn.inputs import Floats, Ints


def sum_by(groups: Ints, values: NDArray[Any], size: int = 0) -> Floats:
    """The sum of `values` for each group from 0, of which there are at least `size`."""
    return cast(Floats, np.bincount(groups, values, size)).astype(np.float64, copy=False)
