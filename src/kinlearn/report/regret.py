"""Figures and tables of a study's regret."""

import re
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from kinlearn.experiments.engine.results import Score, StudyResults, is_number, settings_text
from kinlearn.intervals import quantile, standard_error
from kinlearn.report.page import Figure, TextTable
from kinlearn.report.style import COLOURS, DASHES, GREY, MARKERS, new_figure

MAX_PANELS = 12
_PAD = " "  # before each label, since a legend leaves out those that start with an underscore
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.8g}")


def regret_table(study: StudyResults) -> TextTable:
    """A row for each learner at each point of the sweep."""
    columns: dict[str, list[object]] = {
        short_name(key): [score.point[key] for score in study.scores] for key in study.sweep
    }
    columns["Learner"] = [score.learner for score in study.scores]
    columns["Regret"] = [f"{score.regret}" for score in study.scores]
    if len(study.learners) > 1:
        columns[f"Ratio to {study.baseline}"] = [
            "1" if score.learner == study.baseline else f"{study.ratio(score)}"
            for score in study.scores
        ]
    leaders: dict[str, int] = {}
    for row in np.argsort([score.regret.value for score in study.scores]).tolist():
        leaders.setdefault(repr(study.scores[row].point), row)
    caption = f"Total regret: the mean of {_seeds(study)}. Ratios are paired over seeds."
    rows = list(zip(*columns.values(), strict=True))
    return TextTable(list(columns), rows, caption, list(leaders.values()))


def regret_figure(study: StudyResults) -> Figure:
    if study.sweep:
        return Figure(_sweep_figure(study), f"Total regret: the mean of {_seeds(study)}.")
    return Figure(_curve_figure(study), f"Regret over all tasks: the mean of {_seeds(study)}.")


def _curve_figure(study: StudyResults) -> matplotlib.figure.Figure:
    with new_figure(2, height=3.7) as (figure, (total, each)):
        for score in study.scores:
            if not score.finished:
                continue
            steps = np.array([0, *score.finished[0]["steps"]])
            curves = np.array([[0.0, *record["curve"]] for record in score.finished])
            _band(total, steps, curves, _look(study, score.learner))
            # The slope is noisy, so it is taken over at most 30 stretches.
            ends = np.unique(np.linspace(0, len(steps) - 1, 31).round().astype(int))
            slopes = np.diff(curves[:, ends]) / np.diff(steps[ends])
            middles = (steps[ends][:-1] + 1 + steps[ends][1:]) / 2
            _band(each, middles, slopes, _look(study, score.learner))
            step = score.finished[0]["step_name"]
            for axes, title in ((total, "Regret so far"), (each, f"Regret in each {step}")):
                axes.set(title=title, xlabel=step.capitalize())
        for axes in (total, each):
            axes.set_xlim(left=0)
            axes.set_ylim(bottom=0)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
            axes.yaxis.set_major_formatter(_PLAIN)
        _legend(figure, total)
    return figure


def _band(axes: Axes, steps: Any, curves: Any, look: dict[str, Any]) -> None:
    centre, half = curves.mean(axis=0), quantile(len(curves) - 1) * standard_error(curves)
    look["marker"] = "o" if len(steps) == 1 else ""
    axes.plot(steps, centre, **look)
    axes.fill_between(steps, centre - half, centre + half, color=look["color"], alpha=0.18, lw=0)


def _sweep_figure(study: StudyResults) -> matplotlib.figure.Figure:
    """Regret against the sweep's first key, with a panel for each value of the others."""
    key, *others = study.sweep
    panels: dict[str, list[Score]] = {}
    for score in study.scores:
        rest = {short_name(name): score.point[name] for name in others}
        panels.setdefault(settings_text(rest), []).append(score)
    shown = list(panels.items())[:MAX_PANELS]
    with new_figure(len(shown), columns=2 if len(shown) == 4 else 3) as (figure, grid):
        for axes, (title, scores) in zip(grid, shown, strict=True):
            _sweep_panel(axes, study, scores, key)
            axes.set(title=title, xlabel=short_name(key).capitalize(), ylabel="Total regret")
        _legend(figure, grid[0])
    return figure


def _sweep_panel(axes: Axes, study: StudyResults, scores: list[Score], key: str) -> None:
    values = [score.point[key] for score in scores if score.learner == study.baseline]
    numeric = all(map(is_number, values))
    places = np.array(values if numeric else range(len(values)), dtype=np.float64)
    for index, learner in enumerate(study.learners):
        look = _look(study, learner)
        centre, low, _ = np.array([s.regret for s in scores if s.learner == learner]).T
        error = np.nan_to_num(centre - low)
        if numeric:
            axes.errorbar(places, centre, error, capsize=2, markersize=4.5, **look)
        else:
            width = 0.8 / len(study.learners)
            left = places - 0.4 + (index + 0.5) * width
            axes.bar(
                left, centre, 0.9 * width, yerr=error, color=look["color"], label=look["label"]
            )
    for index, name in enumerate(study.lines):
        holder = next((s.learner for s in scores if name in s.measure_names), study.baseline)
        heights = [s.measure(name).value for s in scores if s.learner == holder]
        look = {"linestyle": DASHES[(index + 1) % len(DASHES)] if numeric else "", "lw": 1}
        axes.plot(
            places,
            heights,
            color="black",
            marker="x+"[index % 2],
            label=_PAD + short_name(name),
            **look,
        )
    if study.log_axes and any(score.regret.value > 0 for score in scores):
        axes.set_yscale("log")
        axes.yaxis.set_minor_formatter("")
        low, high = axes.get_ylim()
        steps = (1,) if high > 300 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
        axes.yaxis.set_major_locator(LogLocator(subs=tuple(steps)))
        if numeric and places.min() > 0:
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.set_ylim(bottom=0)
    if not numeric or axes.get_xscale() == "log":
        axes.set_xticks(places, [_PLAIN(value) if numeric else str(value) for value in values])
    axes.grid(numeric, axis="x")
    axes.yaxis.set_major_formatter(_PLAIN)


def _look(study: StudyResults, learner: str) -> dict[str, Any]:
    if learner.lower() == "uniform":
        return {"label": _PAD + learner, "color": GREY, "linestyle": ":", "marker": ".", "lw": 1.5}
    index = [name for name in study.learners if name.lower() != "uniform"].index(learner)
    return {
        "label": _PAD + learner,
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": DASHES[index % len(DASHES)],
        "marker": MARKERS[index % len(MARKERS)],
        "lw": 1.6 if index else 2.3,
    }


def _legend(figure: matplotlib.figure.Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    if labels:
        fitting = max(1, 125 // (max(map(len, labels)) + 8))
        place: dict[str, Any] = {"loc": "outside lower center", "ncols": fitting}
        for text in figure.legend(handles, labels, handlelength=2.6, **place).get_texts():
            text.set_text(text.get_text().removeprefix(_PAD))


def short_name(key: str) -> str:
    return re.sub(r"^(problem|play|learners(\.\*)?)\.(n_)?", "", key).replace("_", " ")


def _seeds(study: StudyResults) -> str:
    count = len(study.seeds)
    return f"{count} seeds, with 95% intervals" if count > 1 else "1 seed, too few for intervals"
