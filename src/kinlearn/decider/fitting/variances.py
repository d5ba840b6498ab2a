"""The one way in which a variance is learned."""

import numpy as np

from kinlearn.decider.settings import VARIANCE_STEP
from kinlearn.inputs import Floats, Ints


def stepped(
    variance: Floats, score: Floats, information: Floats, typical: Floats, variable: Ints
) -> Floats:
    """One step of Fisher scoring on log(variance), under a half-Cauchy prior of scale `typical`.

    The prior keeps a variance from falling below what the data could resolve, where it would stick
    and end all exploration. `score` and `information` are twice those of the likelihood. The first
    axis is the term of context, and the terms of one `variable` share their variance.
    """
    pool = (variable[:, None] == variable).astype(np.float64)
    variance = np.exp(pool / pool.sum(axis=1, keepdims=True) @ np.log(variance))
    step = (pool @ score + (typical - variance) / (typical + variance)) / (pool @ information + 1)
    return np.asarray(variance * np.exp(np.clip(step, -VARIANCE_STEP, VARIANCE_STEP)))
