"""Checks that turn a bandit's arguments into arrays that the kernels can trust."""

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import (
    MAX_CANDIDATES,
    MAX_FEATURES,
    MAX_MAGNITUDE,
    Bools,
    Floats,
    InputError,
    Ints,
    TaskId,
    Tasks,
    check_size,
    finite,
    floats,
    task_ids,
)
from kinlearn.kernels.jit import lean_kernel
from kinlearn.kernels.threads import in_parts
from kinlearn.linear.beliefs.base import ALL_AVAILABLE


def request(
    tasks: Tasks, features: ArrayLike, available: ArrayLike | None
) -> tuple[list[TaskId], bool, Floats, Bools]:
    """The ids, whether there was one bare id, and the features and mask of `Requests`."""
    ids, single = task_ids(tasks)
    _check_limits(getattr(features, "shape", ()))  # before a copy is made
    array = floats("features", features)
    if array is not features:
        _check_limits(array.shape)
    if not (array.ndim == 2 or (array.ndim == 3 and len(array) in (1, len(ids)))):
        raise InputError(
            f"features must be (K, d), or (n, K, d) for the n = {len(ids)} tasks, not {array.shape}"
        )
    count = array.shape[-2]
    if count == 0:
        raise InputError("features holds no candidate")
    if not single:
        check_size(f"scoring {count:,} candidates for {len(ids):,} tasks", 2 * len(ids) * count)
    array = _checked("features", array)
    mask = ALL_AVAILABLE if available is None else availability(available, len(ids), count)
    return ids, single, array if array.ndim == 3 else array[None], mask


def history(
    tasks: Tasks, chosen_features: ArrayLike, rewards: ArrayLike
) -> tuple[list[TaskId], Floats, Floats]:
    ids, single = task_ids(tasks)
    features = floats("chosen_features", chosen_features)
    if single:
        features = features[None] if features.ndim == 1 else features
        ids *= len(features) if features.ndim else 1
    if features.ndim == 1 and len(features) == len(ids) == 0:
        features = features[:, None]
    if features.ndim != 2 or len(features) != len(ids):
        raise InputError(
            f"chosen_features must be (n, d) for the n = {len(ids)} tasks, not {features.shape}"
        )
    _check_limits((1, features.shape[1]))
    return ids, _checked("chosen_features", features), reward_vector(rewards, len(ids))


def row_weights(weights: ArrayLike, size: int, forgetting: float) -> Floats:
    counts = finite("weights", weights).reshape(-1)
    if len(counts) != size or (counts < 0).any():
        raise InputError(f"weights must be {size} numbers of at least 0, one for each row")
    if forgetting < 1:
        raise InputError("weights cannot be used with forgetting, which counts rows one by one")
    return counts


def reward_vector(rewards: ArrayLike, size: int) -> Floats:
    if isinstance(rewards, (float, int)) and size == 1 and abs(rewards) <= MAX_MAGNITUDE:
        return np.array([float(rewards)])
    array = floats("rewards", rewards)
    if array.shape not in ((size,), (size, 1)) and not (array.ndim == 0 and size == 1):
        raise InputError(f"rewards must hold {size} numbers, one a row, not shape {array.shape}")
    return _checked("rewards", array.reshape(size))


def decision_ids(ids: ArrayLike) -> Ints:
    if type(ids) is int and abs(ids) < 2**63:
        return np.array([ids], dtype=np.int64)
    try:
        array = np.asarray(ids)
    except ValueError:  # ragged
        array = np.array([None])
    if array.size and (array.dtype.kind not in "iu" or array.shape[1:] not in ((), (1,))):
        raise InputError("ids must be the whole numbers that choose returned, one a row")
    return array.astype(np.int64).reshape(-1)


def _check_limits(shape: tuple[int, ...]) -> None:
    if len(shape) < 2:
        return
    if not 1 <= shape[-1] <= MAX_FEATURES:
        raise InputError(f"features has {shape[-1]:,} columns; use 1 to {MAX_FEATURES:,}")
    if shape[-2] > MAX_CANDIDATES:
        raise InputError(f"features has {shape[-2]:,} candidates; the limit is {MAX_CANDIDATES:,}")


def availability(available: ArrayLike, size: int, count: int) -> Bools:
    """The mask as (size, count), with something available in every row."""
    mask = floats("available", available)
    if mask.shape not in ((count,), (size, count)) or not ((mask == 0) | (mask == 1)).all():
        raise InputError(
            f"available must hold True or False for each candidate, as ({count},) or "
            f"({size}, {count}); it has shape {mask.shape}"
        )
    flags = np.broadcast_to(mask, (size, count)).astype(np.bool_, order="C")
    if not (offered := flags.any(axis=1)).all():
        raise InputError(f"available leaves no candidate in row {offered.argmin()}")
    return flags


def _checked(name: str, array: Floats) -> Floats:
    """`inputs.finite` at the speed of one pass over memory."""
    flat = array.ravel()
    if len(flat) < 1_000_000:
        return array if _in_range(flat) else finite(name, array)

    def check(start: int, stop: int) -> None:
        if not _in_range(flat[start:stop]):
            finite(name, array)

    in_parts(check, len(flat), work=2 * len(flat))
    return array


@lean_kernel
def _in_range(values: Floats) -> bool:
    good = 0
    for i in range(len(values)):
        good += abs(values[i]) <= MAX_MAGNITUDE
    return good == len(values)
