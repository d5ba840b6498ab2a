"""Which actions an agent may take in which states."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import Bools, Floats, InputError, floats
from kinlearn.rl.episodes import Space, indices

Mask: TypeAlias = ArrayLike | Callable[[Any], ArrayLike] | None


class Availability:
    """A mask, which planners read as barriers: 0 to add to an action's value, or minus infinity.

    Attributes:
        table: (S, A), unless there is no mask or it is a function of continuous states.
        function: That function.
    """

    def __init__(self, mask: Mask, space: Space) -> None:
        self.table: Bools | None = None
        self.function = mask if callable(mask) and space.n_states is None else None
        if mask is not None and self.function is None:
            given = mask(np.arange(space.n_states or 0)) if callable(mask) else mask
            self.table = _checked(given, space[1:] if space.n_states else None)

    def barriers(self, states: Any, n_actions: int) -> Floats:
        """(n, A), for n states."""
        shape = len(states), n_actions
        if self.function is not None:
            allowed = _checked(self.function(states.copy()), shape)
        elif self.table is not None:
            allowed = _checked(self.table[indices("states", states, len(self.table))], shape)
        else:
            return np.zeros(shape)
        return np.where(allowed, 0.0, -np.inf)


def _checked(mask: object, shape: tuple[Any, ...] | None) -> Bools:
    table = floats("available", mask)
    if table.ndim != 2 or shape not in (None, table.shape):
        wanted = shape or "(states, actions)"
        raise InputError(f"available must have shape {wanted}, not {table.shape}")
    allowed: Bools = table == 1
    if not (allowed | (table == 0)).all():
        raise InputError("available must hold only True and False")
    if not (usable := allowed.any(axis=1)).all():
        raise InputError(
            f"available allows no action in row {usable.argmin()}; every state needs one, "
            "even if episodes end there"
        )
    return allowed
