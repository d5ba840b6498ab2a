"""Arrays that gain rows as tasks and data arrive."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Entry = TypeVar("Entry", bound=np.generic)


def resized(array: NDArray[Entry], length: int, fill: float = 0) -> NDArray[Entry]:
    """`array` with `length` rows. New rows of zeros take no memory until they are written."""
    if len(array) == length:
        return array
    result = np.zeros((length, *array.shape[1:]), dtype=array.dtype)
    result[: len(array)] = array[:length]
    if fill != 0:
        result[len(array) :] = fill
    return result


def grown(array: NDArray[Entry], length: int, fill: float = 0) -> NDArray[Entry]:
    """`array` with at least `length` rows, and room to spare so that it is seldom copied."""
    if len(array) >= length:
        return array
    return resized(array, max(length, len(array) * 3 // 2), fill)
