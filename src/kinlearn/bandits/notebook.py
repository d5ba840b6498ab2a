"""How a bandit shows itself in a notebook."""

from html import escape

import numpy as np

from kinlearn.bandits.results import Coefficients
from kinlearn.linear.prior import Shared

SHOWN_TASKS, SHOWN_FEATURES = 20, 40
_ABOVE, _BELOW = "33,102,172", "214,96,38"  # blue and orange, which the colour-blind tell apart


def portrait(shared: Shared, coefficients: Coefficients) -> str:
    """What is shared as a sentence, and a picture of these tasks' coefficients by feature."""
    names = coefficients.feature_names or [f"feature {j}" for j in range(len(shared.mean))]
    labels = ["shared mean", *map(str, coefficients.tasks)]
    counts = ["", *(f"{count:,.0f}" for count in coefficients.count)]
    values = np.vstack([shared.mean, coefficients.mean])[:, :SHOWN_FEATURES]
    # In each feature's own scale, so that one in large units does not wash out the others.
    effects = values * shared.feature_scale[:SHOWN_FEATURES]
    shades = effects / (np.abs(effects).max() or 1.0)
    header = "".join(
        f'<th style="writing-mode:vertical-rl;padding:2px">{escape(name[:30])}</th>'
        for name in names[:SHOWN_FEATURES]
    )
    rows = "".join(
        f"<tr><th>{escape(label[:30])}</th><td>{count}</td>{''.join(map(_cell, *row))}</tr>"
        for label, count, *row in zip(labels, counts, values, shades, strict=True)
    )
    return (
        f"<p>{escape(str(shared))}</p>"
        f"<table><thead><tr><th>task</th><th>rows</th>{header}</tr></thead>"
        f"<tbody>{rows}</tbody></table>"
        "<p>Blue raises the reward and orange lowers it. The picture has at most "
        f"{SHOWN_TASKS} tasks and {SHOWN_FEATURES} features; "
        "<code>coefficients().to_frame()</code> has all.</p>"
    )


def _cell(value: float, shade: float) -> str:
    colour = f"rgba({_ABOVE if shade > 0 else _BELOW},{abs(shade):.2f})"
    return f'<td title="{value:.4g}" style="background:{colour};min-width:1em;padding:2px"></td>'
