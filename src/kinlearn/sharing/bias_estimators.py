"""Estimates of the centre W that tasks share, and of the ridge that pulls each task toward it.

Equation numbers are those of Müller and Pacchiano, "Meta Learning MDPs with Linear Transition
Models". V_g and B_g are task g's Gram matrix and cross moment, and a centre is (d, outputs).
"""

from collections.abc import Callable, Sequence

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.linear.moments import Moments, with_ridge

RIDGE_RANGE = (1e-2, 1e5)


def bias_terms(
    estimator: str | None, gram: Floats, cross: Floats, count: float | Floats, ridge: float
) -> list[Floats]:
    """A task's terms in the bias's precision, and in the two sides of its equation L W = R.

    They add over tasks, so a learner can swap one task's without touching the rest. `gram` is V_g
    or its diagonal. All three arrays may have a first axis of tasks.

    With K_g = (I + V_g / ridge)^-1, the precision is K_g V_g. Eq 14 ("ridge") has L = V_g and
    R = B_g. Eq 13 ("average") has W on both sides, and holds if L = n_g K_g V_g, R = n_g K_g B_g.
    """
    diagonal = gram.ndim < cross.ndim
    kept = ridge / (gram + ridge) if diagonal else ridge * np.linalg.inv(with_ridge(gram, ridge))
    precision = kept * gram if diagonal else kept @ gram
    if estimator == "ridge":
        return [precision, gram.copy(), cross.copy()]
    weighted = (kept.T * count).T
    return [precision, (precision.T * count).T, _times(weighted, cross)]


def solve_bias(totals: Sequence[Floats], pull: float) -> Floats:
    """The W with (L + pull I) W = R, from the sums of all tasks' `bias_terms`."""
    _, left, right = totals
    if left.ndim == 1:
        return right / (left + pull)[:, None]
    return np.asarray(np.linalg.solve(with_ridge(left, pull), right), dtype=np.float64)


def printed_bias(
    estimator: str, totals: Sequence[Floats], rows: float, ridge: float, previous: Floats
) -> Floats:
    """The bias as the paper prints it, from the sums of the `bias_terms` of `rows` rows.

    Eq 14 is one ridge regression on all rows. Eq 13 is the mean of the tasks' estimates, weighted
    by their rows. It needs the estimates that it is the bias of; they use `previous` instead.
    """
    if estimator == "ridge":
        return solve_bias(totals, ridge)
    _, left, right = totals
    return previous + (right - _times(left, previous)) / (ridge * (rows or 1.0))


def average_bias(moments: Moments, ridge: float, previous: Floats) -> Floats:
    """Eq 13 of all the tasks at once."""
    totals = _totals("average", moments, ridge)
    return printed_bias("average", totals, moments.counts.sum(), ridge, previous)


def global_ridge_bias(moments: Moments, ridge: float) -> Floats:
    """Eq 14 of all the tasks at once."""
    return solve_bias(_totals("ridge", moments.pooled(), ridge), ridge)


def _totals(estimator: str, moments: Moments, ridge: float) -> list[Floats]:
    terms = bias_terms(estimator, moments.gram, moments.cross, moments.counts, ridge)
    return [term.sum(axis=0) for term in terms]


def _times(squares: Floats, weights: Floats) -> Floats:
    return squares[..., None] * weights if squares.ndim < weights.ndim else squares @ weights


def evidence_ridge(moments: Moments, centre: Floats, centre_ridge: float = 1.0) -> float:
    """The ridge of highest marginal likelihood, within `RIDGE_RANGE`.

    The model is W ~ N(U, s^2 / c), M_g ~ N(W, s^2 / ridge) and y ~ N(M_g' x, s^2), entry by entry,
    with U = `centre` and c = `centre_ridge`, which is infinite if W is known to be U. Measure y
    from U'x and let R_g = (V_g + ridge I)^-1. With W and M_g integrated out and s^2 at its best,
    minus twice the log likelihood per output is

        sum logdet(I + V_g / ridge) + logdet A + n log RSS,     where
        A = I + ridge sum V_g R_g / c,      b = ridge sum R_g B_g,
        RSS = sum |y|^2 - sum tr(B_g' R_g B_g) - tr(b' A^-1 b) / c.
    """
    if moments.diagonal:
        spectrum, axes = moments.gram, None
        cross = moments.cross - spectrum[:, :, None] * centre
        total = moments.squares.sum() - np.vdot(centre, (moments.cross + cross).sum(axis=0))
    else:
        spectrum, axes = np.linalg.eigh(moments.gram)
        spectrum = np.maximum(spectrum, 0.0)
        cross = moments.cross - moments.gram @ centre
        total = moments.squares.sum() - np.vdot(centre, (moments.cross + cross).sum(axis=0))
        cross = axes.mT @ cross
    energy = np.vecdot(cross, cross)

    def deviance(ridge: float) -> float:
        kept = ridge / (spectrum + ridge)
        if axes is None:
            precision = 1 + np.sum(kept * spectrum, axis=0) / centre_ridge
            pull = np.einsum("gi,gio->io", kept, cross)
            log_det, shared = np.log(precision).sum(), np.sum(pull**2 / precision[:, None])
        else:
            scaled = axes * kept[:, None, :]
            information = ((scaled * spectrum[:, None, :]) @ axes.mT).sum(axis=0)
            precision = np.eye(len(centre)) + information / centre_ridge
            pull = (scaled @ cross).sum(axis=0)
            log_det = np.linalg.slogdet(precision).logabsdet
            shared = np.sum(pull * np.linalg.solve(precision, pull))
        residual = total - np.sum(kept * energy) / ridge - shared / centre_ridge
        residual = max(residual, 1e-12 * total, 1e-300)
        return float(log_det - np.log(kept).sum() + moments.counts.sum() * np.log(residual))

    return _best_ridge(deviance)


def _best_ridge(deviance: Callable[[float], float]) -> float:
    """Scan by decades, since the deviance is flat at both ends, then halve the step."""
    low, high = RIDGE_RANGE
    scores = {float(ridge): deviance(ridge) for ridge in np.geomspace(low, high, 8)}
    for step in 10 ** (0.5 ** np.arange(1, 5)):
        best = min(scores, key=scores.__getitem__)
        scores |= {r: deviance(r) for r in (best / step, best * step) if low <= r <= high}
    return float(min(scores, key=scores.__getitem__))
