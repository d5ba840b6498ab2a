"""A correction for a few features that matter far more than the rest, and alike in every task.

The learned prior expects the mean's coefficients, and the directions that tasks share, to be of one
size. An MDP often breaks that: the feature of a dead end or a goal outweighs all others. The prior
then takes noise in the others for structure. So such effects are set aside before it is fitted.

Only a feature of the state should be. One action that stands out is rather a sign that the untried
ones may too, and without it the prior would think them all alike.
"""

from dataclasses import replace

import numpy as np

from kinlearn.inputs import Bools, Floats
from kinlearn.linear.moments import Moments

_MOST = 4
_CLEAR = 20.0  # the least F statistic that counts
_WITNESSES = 0.25  # the least share of the tasks in which a feature must have varied


def dominant_effects(moments: Moments, eligible: Bools | bool = True) -> Floats:
    """The pooled effect of each `eligible` feature that explains more than all the rest.

    They are chosen one at a time, by the squares that they explain. The level and the rest get 0.
    """
    pooled = moments.pooled()
    centred = pooled.slopes(level=True)
    gram, cross, rows = centred.gram[0], centred.cross[0, :, 0], float(pooled.counts[0])
    # A column that is constant, or collinear with those chosen, is left with only this much.
    floor = 1e-9 * np.diagonal(pooled.gram[0])[1:] + 1e-300
    explained = float(solve_gently(gram + np.diag(floor), cross) @ cross)
    noise = (centred.squares[0] - explained) / max(rows - len(cross), 1)
    # What a few tasks alone have tried may be their quirk, however large its effect.
    varied = np.diagonal(moments.slopes(level=True).gram, axis1=1, axis2=2)
    is_common = varied.sum(axis=0) ** 2 >= _WITNESSES * len(varied) * np.sum(varied**2, axis=0)

    chosen = []
    for _ in range(_MOST):
        variances = np.diagonal(gram)
        candidates = eligible & is_common & (variances > floor)
        gains = candidates * cross**2 / np.maximum(variances, floor)
        best = int(gains.argmax())
        if gains[best] <= max(explained / 2, _CLEAR * noise, 0.0):
            break
        chosen.append(best)
        explained, share = explained - gains[best], gram[best] / variances[best]
        gram, cross = gram - np.outer(share, gram[best]), cross - share * cross[best]
    effects = np.zeros(len(cross))
    if chosen:
        effects[chosen] = solve_gently(
            centred.gram[0][np.ix_(chosen, chosen)], centred.cross[0, chosen, 0]
        )
    return np.append(0.0, effects)


def within_tasks(moments: Moments) -> Moments:
    """The moments of phi and y about each task's means. No variance is lost to rounding."""
    within, size = moments.slopes(level=True), moments.gram.shape[1] - 1
    return replace(within, gram=within.gram + 1e-9 * np.eye(size) * moments.gram[:, 1:, 1:])


def solve_gently(gram: Floats, vectors: Floats, ridge: float = 1e-3) -> Floats:
    """`vectors` times the inverse of `gram`, under a small ridge that is free of units."""
    scale = np.sqrt(np.diagonal(gram).clip(1e-200))
    standard = gram / scale / scale[:, None] + ridge * np.eye(len(gram))
    return np.asarray(np.linalg.solve(standard, (vectors / scale).T).T / scale)


def without(moments: Moments, effects: Floats) -> Moments:
    """The moments of y - x' effects, which are (D,) or each task's own, (M, D)."""
    fitted, cross = (moments.gram @ effects[..., None])[:, :, 0], moments.cross[:, :, 0]
    squares = np.maximum(moments.squares + np.vecdot(fitted - 2 * cross, effects), 0.0)
    return replace(moments, cross=(cross - fitted)[:, :, None], squares=squares)
