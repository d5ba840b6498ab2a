"""How a bandit shows itself in a notebook."""

from html import escape
from typing import Any

import numpy as np

from kinlearn.bandits.results import Coefficients
from kinlearn.linear.prior import Shared
from kinlearn.tabular import shaded_table

SHOWN_TASKS, SHOWN_FEATURES = 20, 40


def portrait(shared: Shared, coefficients: Coefficients, metadata: dict[str, Any]) -> str:
    """What is shared as a sentence, and a picture of these tasks' coefficients by feature."""
    from kinlearn.features.recipe import Recipe  # which loads the readers of tables

    names = (Recipe.stored_in(metadata) or coefficients).feature_names
    names = names or [f"feature {j}" for j in range(len(shared.mean))]
    labels = ["shared mean", *map(str, coefficients.tasks)]
    counts = ["", *(f"{count:,.0f}" for count in coefficients.count)]
    values = np.vstack([shared.mean, coefficients.mean])[:, :SHOWN_FEATURES]
    # In each feature's own scale, so that one in large units does not wash out the others.
    effects = values * shared.feature_scale[:SHOWN_FEATURES]
    header = ["task", "rows", *names[:SHOWN_FEATURES]]
    return (
        f"<p>{escape(str(shared))}</p>"
        f"{shaded_table(header, list(zip(labels, counts, strict=True)), values, effects)}"
        "<p>Blue raises the reward and orange lowers it. The picture has at most "
        f"{SHOWN_TASKS} tasks and {SHOWN_FEATURES} features; "
        "<code>coefficients().to_frame()</code> has all.</p>"
    )
