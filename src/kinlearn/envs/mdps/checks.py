"""The checks on the arrays that define a family of MDPs. Each returns a copy in one shape."""

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import Bools, Floats, InputError, finite, whole

TOLERANCE = 1e-6  # wide enough for rows that were normalised in float32


def transition_table(values: ArrayLike, horizon: int) -> Floats:
    """(M, 1 or H, S, A, S), not yet known to be probabilities, and not yet a copy."""
    table = finite("transitions", values)
    steps = table.shape[1] if table.ndim == 5 else 1
    fits = table.ndim in (4, 5) and table.shape[-1] == table.shape[-3]
    if not (fits and table.size and steps in (1, horizon)):
        raise InputError(
            f"transitions must be (tasks, S, A, S) or (tasks, horizon, S, A, S), not {table.shape}"
        )
    return table


def mask(values: ArrayLike | None, shape: tuple[int, ...]) -> Bools | None:
    """Which actions each state offers, (S, A)."""
    if values is None:
        return None
    table = finite("available", values)
    if table.shape != shape or not np.isin(table, (0, 1)).all():
        raise InputError(f"available must be {shape}, and hold only True and False")
    if not table.any(axis=1).all():
        raise InputError(f"available leaves state {table.any(axis=1).argmin()} with no action")
    return table.astype(np.bool_)


def transitions(table: Floats, available: Bools | None) -> Floats:
    """(M, 1 or H, S, A, S). Whatever was given for an unavailable action, it stays in place."""
    if available is not None:
        table = np.where(available[..., None], table, np.eye(len(available))[:, None])
    return distributions("transitions", table).reshape(len(table), -1, *table.shape[-3:])


def rewards(
    name: str, values: ArrayLike, n_tasks: int, horizon: int, inner: tuple[int, ...]
) -> Floats:
    """(M, 1 or H, *inner), as a read-only view that stores a table shared by all tasks once."""
    table = finite(name, values)
    shapes = [inner, (n_tasks, *inner), (n_tasks, horizon, *inner)]
    if table.shape not in [*shapes, (n_tasks, 1, *inner), ()]:
        raise InputError(f"{name} must have one of the shapes {shapes}, not {table.shape}")
    if table.ndim < len(inner) + 2:
        return np.broadcast_to(table.copy(), (n_tasks, *inner))[:, None]
    return np.broadcast_to(table.copy(), table.shape)


def start(values: ArrayLike, n_tasks: int, n_states: int) -> Floats:
    """The distribution of each task's first state, (M, S)."""
    shape, table = (n_tasks, n_states), finite("start", values)
    if table.ndim == 0:
        state = whole("start", np.asarray(values).item(), 0, n_states - 1)
        table = (np.arange(n_states) == state).astype(np.float64)
    if table.shape not in (shape, shape[1:]):
        raise InputError(f"start must be a state, {shape[1:]} or {shape}, not {table.shape}")
    return np.broadcast_to(distributions("start", table), shape).copy()


def pay(values: ArrayLike, expected: Floats, horizon: int) -> Floats:
    """What a reward is worth at each step when it is won, (H,)."""
    amounts = finite("pay", values)
    if amounts.shape not in ((), (horizon,)):
        raise InputError(f"pay must be a number or ({horizon},), not {amounts.shape}")
    amounts = np.broadcast_to(amounts, horizon).copy()
    if expected.min() < 0 or (expected > amounts[:, None, None] + 1e-12).any():
        raise InputError("with pay given, rewards must lie between 0 and that step's pay")
    return amounts


def feature_map(name: str, values: ArrayLike | None, shape: tuple[int, ...]) -> Floats | None:
    if values is None:
        return None
    table = finite(name, values)
    if table.shape[:-1] != shape or not table.size:
        raise InputError(f"{name} must be {shape} and then an axis of features, not {table.shape}")
    return table.copy()


def distributions(name: str, table: Floats) -> Floats:
    """A copy of `table` whose last axis sums to exactly 1."""
    sums = table.sum(axis=-1, keepdims=True)
    wrong = (np.abs(sums[..., 0] - 1) > TOLERANCE) | (table.min(axis=-1) < -1e-12)
    if wrong.any():
        place = np.argwhere(wrong)[0].tolist()
        row = table[tuple(place)]
        raise InputError(
            f"{name}{place or ''} must be probabilities that sum to 1, "
            f"but they sum to {row.sum():g} and the least is {row.min():g}"
        )
    result: Floats = table / sums
    return np.maximum(result, 0.0, out=result)
