"""Pictures of what the learners found in a table of rewards."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from kinlearn.inputs import Floats
from kinlearn.report.page import Figure, TextTable
from kinlearn.report.style import new_figure

MAX_FEATURES_SHOWN = 40
MAX_PATTERNS_SHOWN = 6
_WORSE_TO_BETTER = matplotlib.colormaps["RdBu"].with_extremes(bad="white")


def inferred_table(measures: dict[str, Any]) -> Figure:
    """The cells that the learner saw, the table that it inferred, and the true one."""
    truth, inferred, seen = (
        np.array(measures[f"table_{name}"], dtype=np.float64)
        for name in ("truth", "inferred", "seen")
    )
    # Alike tasks go together, by the main way in which their inferred rows differ.
    order = np.argsort(np.linalg.svd(inferred - inferred.mean(axis=0), full_matrices=False).U[:, 0])
    panels = {
        f"What it tried: {seen.sum() / max(1, np.isfinite(truth).sum()):.0%} of the table": (
            np.where(seen > 0, truth, np.nan)
        ),
        "What it inferred": inferred,
        "The truth": truth,
    }
    limit = float(np.quantile(np.abs(np.nan_to_num(truth)), 0.95)) or 1.0
    with new_figure(3, height=3.1) as (figure, grid):
        for axes, (title, table) in zip(grid, panels.items(), strict=True):
            image = heat_map(axes, table[order], limit)
            axes.set(title=title, xlabel="Actions", xticks=[], yticks=[])
        grid[0].set_ylabel("Tasks")
        bar = figure.colorbar(image, ax=grid, shrink=0.8, pad=0.015)
        bar.set_ticks([-limit, 0, limit], labels=["worse", "task's\nmean", "better"])
    return Figure(
        figure,
        f"Rewards for {len(truth)} of the tasks in one run, each less its own mean. "
        f"{measures.get('table_learner', 'The learner')} fills in what a task never tried from "
        "what the other tasks have shown.",
    )


def attribute_table(measures: dict[str, Any]) -> TextTable:
    """The attributes that mattered most to `Decider`."""
    return TextTable(
        ("Of the", "Attribute", "Effect", "Variation"),
        measures["table_attributes"],
        "The attributes that mattered most in that run. The effect is how a level, or a number's "
        "usual spread, moves the reward; it is in logits if rewards are 0 and 1. Variation is how "
        "much that effect differs among actions or tasks, which is what makes choices differ.",
    )


def shared_weights(measures: dict[str, Any]) -> Figure:
    """The shared mean and the strongest shared directions, by feature name."""
    weights = np.array(measures["shared_weights"], dtype=np.float64)[: 1 + MAX_PATTERNS_SHOWN]
    kept = np.sort(np.argsort(-np.abs(weights).max(axis=0))[:MAX_FEATURES_SHOWN])
    names = [measures["shared_features"][column].removeprefix("f_")[:30] for column in kept]
    rows = ["Typical task", *(f"Pattern {number}" for number in range(1, len(weights)))]
    height = 0.5 + 0.3 * max(len(rows), 3) + 0.06 * max(map(len, names))
    with new_figure(height=height) as (figure, (axes,)):
        image = heat_map(axes, weights[:, kept], float(np.abs(weights).max()) or 1.0)
        axes.set_xticks(range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(rows)), rows)
        axes.tick_params(length=0)
        axes.tick_params(axis="x", labelsize=8)
        figure.colorbar(image, ax=axes, pad=0.015, aspect=10, label="Reward")
    return Figure(
        figure,
        "The change in reward across each feature's range, for the typical task. Each pattern is "
        "a way in which tasks differ from that, drawn at one standard deviation.",
    )


def heat_map(axes: Axes, table: Floats, limit: float) -> AxesImage:
    axes.grid(False)
    axes.spines[:].set_visible(True)
    return axes.imshow(
        table, cmap=_WORSE_TO_BETTER, vmin=-limit, vmax=limit, aspect="auto", interpolation="none"
    )
