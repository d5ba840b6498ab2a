"""The inherent Bellman error of a family of MDPs (eqs 1 and 4 of Hu et al.), between two bounds.

It is a maximum, over next-step values, of a best fit's worst error. Neither the maximum nor a fit
of low rank is convex, so it cannot be computed outright; but both ends can be proved.
"""

from typing import NamedTuple, Protocol

import numpy as np

from kinlearn.inputs import Bools, Floats, random_stream, whole

_REWEIGHTINGS = 30  # of least squares, toward the fit whose largest error is least


class Family(Protocol):
    """The parts of `envs.MDPFamily` that the error depends on."""

    horizon: int
    transitions: Floats
    rewards: Floats
    available: Bools | None

    @property
    def features(self) -> Floats: ...


class BellmanError(NamedTuple):
    """The error lies from `low` to `high`.

    Attributes:
        low: The error of one choice of next-step values, which no fit can undercut.
        high: What one fixed fit of the rewards and transitions guarantees for every choice.
        zeta: The family is within this of linear (Assumption 6), so that Lemma 16 bounds the
            error by 2 `zeta`. `high` is never more than that. Moves into states whose features are
            all zero do not count, since such a state is always worth 0.
    """

    low: float
    high: float
    zeta: float


def inherent_bellman_error(
    family: Family, rank: int | None = None, *, draws: int = 20, seed: int = 0
) -> BellmanError:
    """How far one Bellman backup can carry linear action values from linear ones.

    As in Lemma 16, the next step's values are at most 1 in size, and the fit may have any norm.

    Args:
        family: An `envs.MDPFamily`.
        rank: The k of eq 4, where all tasks' coefficients share a subspace. Without it, the error
            is that of eq 1 in the worst task.
        draws: The random next-step values to try at each step. More can only raise `low`.
        seed: Of those draws.
    """
    features, rng = family.features, random_stream(seed, "bellman error")
    offered = (
        np.ones(features.shape[:2], np.bool_) if family.available is None else family.available
    )
    span = _leading_directions(features[offered])
    rank = len(span) if rank is None else whole("rank", rank, high=features.shape[2])
    worth_something = features.any(axis=(1, 2))
    draws, errors = whole("draws", draws), []
    for step in range(family.horizon):
        rewards = family.rewards[:, step % family.rewards.shape[1], offered]
        moves = family.transitions[:, step % family.transitions.shape[1], offered]
        backups = [rewards]
        if step == family.horizon - 1:  # nothing follows, so the transitions do not matter
            moves = moves[:, :, :0]
        else:
            values = (
                _random_values(features, offered, len(moves), rank, rng) for _ in range(draws)
            )
            backups += [rewards + np.vecdot(moves, value[:, None]) for value in values]
            moves = moves[:, :, worth_something]
        errors.append((_unavoidable(backups, span, rank), *_guaranteed(rewards, moves, span, rank)))
    low, high, zeta = np.max(errors, axis=0).tolist()
    return BellmanError(min(low, high), high, zeta)  # rounding can cross them near zero


def _guaranteed(rewards: Floats, moves: Floats, span: Floats, rank: int) -> tuple[float, float]:
    """`high` and `zeta`, from fitting the rewards and each next state's chances in one subspace."""
    model = np.concatenate([rewards[:, :, None], moves], axis=2)  # (M, pairs, 1 + S)
    if rank < min(len(rewards), span.shape[1]):
        span = span @ _leading_directions(np.hstack(list(span.T @ model)))[:, :rank]
    gaps = np.abs(model - span @ (span.T @ model))
    in_rewards, in_moves = gaps[:, :, 0], gaps[:, :, 1:].sum(axis=2)
    return float(np.max(in_rewards + in_moves)), float(max(in_rewards.max(), in_moves.max()))


def _unavoidable(backups: list[Floats], span: Floats, rank: int) -> float:
    """An error that every fit has somewhere, on at least one of these (M, pairs) `backups`.

    The largest error is at least the root of any weighted mean of the squared errors, and so at
    least that of the fit which makes this mean least.
    """
    stack = np.array(backups)
    within = stack @ span
    squares = np.square(stack - within @ span.T)
    lost_to_rank = np.square(np.linalg.svd(within, compute_uv=False)[:, rank:]).sum(axis=1)
    jointly = np.max(squares.sum(axis=(1, 2)) + lost_to_rank) / stack[0].size

    # For the one backup that looks worst, Lawson's iteration moves the weights to the worst rows.
    target = stack[np.unravel_index(squares.argmax(), squares.shape)[:2]]
    weights, best = np.ones(len(target)), float(jointly)
    for _ in range(_REWEIGHTINGS):
        if not weights.any():
            break
        weights /= weights.sum()
        roots = np.sqrt(weights)
        gaps = target - span @ np.linalg.lstsq(span * roots[:, None], target * roots)[0]
        best, weights = max(best, float(weights @ gaps**2)), weights * np.abs(gaps)
    return float(np.sqrt(best))


def _random_values(
    features: Floats, offered: Bools, n_tasks: int, rank: int, rng: np.random.Generator
) -> Floats:
    """Each task's state values (M, S), under coefficients of this rank with |Q| at most 1."""
    basis = rng.standard_normal((features.shape[2], min(rank, features.shape[2])))
    q = np.moveaxis(features @ basis @ rng.standard_normal((basis.shape[1], n_tasks)), 2, 0)
    sizes = np.abs(q[:, offered]).max(axis=1, keepdims=True)
    return np.asarray(np.where(offered, q, -np.inf).max(axis=2) / np.where(sizes > 0, sizes, 1.0))


def _leading_directions(table: Floats) -> Floats:
    """An orthonormal basis of the columns of `table`, the most used direction first."""
    directions = np.linalg.svd(table, full_matrices=False).U
    return np.asarray(directions[:, : np.linalg.matrix_rank(table)])
