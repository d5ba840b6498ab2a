"""The chance with which each logged action was taken, estimated where the log does not say."""

import numpy as np

from kinlearn.inputs import Bools, Floats, InputError, Ints
from kinlearn.offline.evaluation.held_out import hold_out
from kinlearn.offline.evaluation.sample import LoadedLog
from kinlearn.offline.regression import Matrix, indicators, side_by_side

MAX_CELLS = 20_000_000
# For the tasks' own leanings. The strongest that predicts other rows best is taken.
TASK_PENALTIES = (1e4, 30.0, 3.0, 0.3)
# A guess that an action was all but impossible would give its row all the weight.
LEAST_OVER_UNIFORM = 0.01

ASSUMPTION = (
    "Propensities were estimated from the task, the context and any times. The values are right "
    "only if nothing else that bears on the reward swayed the logged choice, which no log can show."
)


def estimated_propensities(log: LoadedLog, columns: Matrix, random: np.random.Generator) -> Floats:
    """By multinomial logistic regression of the action on the task and `columns`."""
    rows, count = log.rows, len(log.action_names)
    if not log.width or rows.action_codes is None:
        raise InputError(
            "propensities can be estimated only if the actions on offer are known; name the "
            "actions with `action=`, and give their features with `actions=`"
        )
    if len(rows) * count > MAX_CELLS:
        raise InputError(
            f"propensities are estimated for up to {MAX_CELLS:,} rows times actions; "
            "keep fewer rows with `where=`"
        )
    menu, offered = log.menu(rows), np.zeros((len(rows), count + 1), dtype=bool)
    assert menu.actions is not None
    np.put_along_axis(offered, np.where(menu.available, menu.actions, -1), True, axis=1)
    design = side_by_side([np.ones((len(rows), 1)), columns, indicators(rows.task_codes)])
    # A cluster is one decision, however many rows it has.
    units, counts = np.arange(len(rows)), rows.counts
    if rows.cluster_codes is not None:
        units = rows.cluster_codes
        counts = counts / np.bincount(units, counts)[units]
    whole = np.floor(counts) * (rows.cluster_codes is None and counts.max() > 1)
    tested = random.binomial(whole.astype(np.int64), 0.25)
    tested = (
        tested + (counts - whole) * hold_out(np.zeros(units.max() + 1, int), 0.25, random)[units]
    )

    def fit(weights: Floats, task_penalty: float) -> Floats:
        penalties = np.r_[1e-3, np.ones(columns.shape[1]), [task_penalty] * len(log.task_names)]
        return _log_chances(design, offered[:, :-1], rows.named_actions, weights, penalties)

    best = max(TASK_PENALTIES, key=lambda penalty: tested @ fit(counts - tested, penalty))
    return np.asarray(np.exp(fit(counts, best)).clip(LEAST_OVER_UNIFORM / offered.sum(axis=1), 1))


def _log_chances(
    design: Matrix, offered: Bools, actions: Ints, weights: Floats, penalties: Floats
) -> Floats:
    """Each row's log chance of its action, under the penalised fit to the weighted rows."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    taken, count = (np.arange(len(actions)), actions), offered.shape[1]
    # Dividing by the curvature makes tasks of any size equally quick to fit.
    scales = 1 / np.sqrt(weights @ design.power(2) / count + penalties)[:, None]

    def chances(point: Floats) -> Floats:
        scores = design @ (scales * point.reshape(-1, count))
        return np.asarray(log_softmax(np.where(offered, scores, -np.inf), axis=1))

    def loss(point: Floats) -> tuple[float, Floats]:
        coefficients, logs = scales * point.reshape(-1, count), chances(point)
        errors = np.exp(logs)
        errors[taken] -= 1
        slope = design.T @ (errors * weights[:, None]) + penalties[:, None] * coefficients
        value = penalties @ np.sum(coefficients**2, axis=1) / 2 - weights @ logs[taken]
        return float(value), (scales * slope).ravel()

    start = np.zeros(design.shape[1] * count)
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60, "ftol": 1e-7})
    return chances(best.x)[taken]
