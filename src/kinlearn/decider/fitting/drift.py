"""A level that all tasks and actions share, and that may wander as a random walk."""

import math
from typing import NamedTuple

import numpy as np

from kinlearn.decider import settings
from kinlearn.inputs import Floats
from kinlearn.kernels.jit import kernel

# The variances of a period's step that are tried, in squared standard errors of a period's mean.
_STEPS = np.append(0.0, np.geomspace(1e-2, 1e6, 25))


class Drift(NamedTuple):
    levels: Floats  # of each period; they average zero
    variance: float  # of the last
    step_variance: float  # from one period to the next


def fit_drift(levels: Floats, precisions: Floats) -> Drift:
    """Smooth the periods' measured levels, with the variance of a step that best explains them."""
    errors = 1 / np.maximum(precisions, 1e-9)
    steps = _STEPS / max(precisions.mean(), 1e-9)
    evidence, smoothed, last = _smooth(levels, errors, steps)
    evidence[0] += settings.DRIFT_EVIDENCE
    if (best := evidence.argmax()) == 0:
        return Drift(np.zeros_like(levels), 0.0, 0.0)
    centred = smoothed[best] - np.average(smoothed[best], weights=1 / errors)
    return Drift(centred, float(last[best]), float(steps[best]))


@kernel
def _smooth(levels: Floats, errors: Floats, steps: Floats) -> tuple[Floats, Floats, Floats]:
    """For each of `steps`, a Kalman smoother's log evidence, its means and its last variance."""
    evidence, last = np.zeros(len(steps)), np.empty(len(steps))
    means, variances = np.empty((len(steps), len(levels))), np.empty(len(levels))
    for trial, step in enumerate(steps):
        mean = means[trial]
        mean[0], variances[0] = levels[0], errors[0]
        for period in range(1, len(levels)):
            ahead, gap = variances[period - 1] + step, levels[period] - mean[period - 1]
            total = ahead + errors[period]
            evidence[trial] -= (gap**2 / total + math.log(total)) / 2
            mean[period] = mean[period - 1] + ahead / total * gap
            variances[period] = ahead * errors[period] / total
        for period in range(len(levels) - 2, -1, -1):
            gain = variances[period] / (variances[period] + step)
            mean[period] += gain * (mean[period + 1] - mean[period])
        last[trial] = variances[-1]
    return evidence, means, last
