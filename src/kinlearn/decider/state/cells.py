"""What is particular to one task and one term of one action, in a hash table.

The coefficient of such a cell is (1 - learned) x its shared prediction, plus its own part.
`learned` rises from 0 to 1 as its rows come.
"""

from typing import NamedTuple, Self

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel

LEARNED, OWN, ROWS = range(3)  # the columns of `values`
EMPTY = -1


class Cells(NamedTuple):
    keys: Ints  # a power of two long, and at most half full
    values: Floats  # zeros where the key is EMPTY

    @classmethod
    def holding(cls, keys: Ints, values: Floats, spare: int = 0) -> Self:
        """These cells, with room for `spare` more."""
        length = 1 << max(2 * (len(keys) + spare), 16).bit_length()
        cells = cls(np.full(length, EMPTY), np.zeros((length, 3)))
        cells.values[find_all(cells.keys, keys, True)] = values
        return cells

    def contents(self) -> tuple[Ints, Floats]:
        used = np.flatnonzero(self.keys != EMPTY)
        used = used[np.argsort(self.keys[used])]
        return self.keys[used], self.values[used]


@kernel
def find(keys: Ints, key: int) -> int:
    """The place of `key`, or the empty place where it would go."""
    mask = len(keys) - 1
    mixed = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing
    place = np.int64(mixed ^ (mixed >> np.uint64(32))) & mask
    while keys[place] != key and keys[place] != EMPTY:
        place = (place + 1) & mask
    return int(place)


@kernel
def find_all(keys: Ints, wanted: Ints, add: bool) -> Ints:
    places = np.empty(len(wanted), dtype=np.int64)
    for i, key in enumerate(wanted):
        places[i] = find(keys, key)
        if add:
            keys[places[i]] = key
    return places


COLUMNS = 1 << 32  # a key is its task's row times this, plus its action's row x terms + its term
