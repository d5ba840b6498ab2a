"""The page that `kinlearn evaluate` writes."""

import numpy as np
from matplotlib.axes import Axes

from kinlearn.offline.evaluation.estimators import Estimate
from kinlearn.offline.evaluation.evaluate import Evaluation
from kinlearn.report.page import Block, Figure, Notice, Section, TextTable, write_page
from kinlearn.report.style import COLOURS, GREY, new_figure
from kinlearn.storage.atomic import FilePath


def write_evaluation(path: FilePath, evaluation: Evaluation, log_name: str) -> None:
    sections = []
    if evaluation.explained:
        sections.append(Section("Predicting held-out rewards", _models(evaluation)))
    if evaluation.policies:
        sections.append(Section("What each policy would have earned", _policies(evaluation)))
    sections.append(Section("What was read", evaluation.notes))
    write_page(path, f"Would sharing help on {log_name}?", str(evaluation), sections)


def model_table(evaluation: Evaluation) -> TextTable:
    over = {name: f"{gap:+.1%}" for name, gap in evaluation.shared_over.items()}
    rows = [
        (name, f"{share:.1%}", over.get(name, "")) for name, share in evaluation.explained.items()
    ]
    caption = "Variance of held-out rewards explained within tasks, with 95% intervals."
    return TextTable(["Model", "Explained", "Shared's lead"], rows, caption, [len(rows) - 1])


def policy_table(evaluation: Evaluation) -> TextTable:
    """A row for each policy and estimator."""
    rows = []
    for name, policy in evaluation.policies.items():
        estimates = {
            "IPS": policy.ips,
            "SNIPS": policy.snips,
            "doubly robust": policy.doubly_robust,
        }
        if name == "logged":
            estimates = {"mean": policy.ips}
        label = [name, f"{policy.rows:,}", f"{policy.ips.effective_size:,.1f}"]
        for estimator, estimate in (estimates | {"gain over logged": policy.gain}).items():
            if estimate is not None:
                rows.append([*label, estimator, str(estimate)])
                label = [""] * len(label)
    header = ["Policy", "Rows", "Effective", "Estimate", "Reward a decision"]
    return TextTable(header, rows, "Policies' values, with 95% intervals.")


def policy_warnings(evaluation: Evaluation) -> list[str]:
    return [
        f"Do not rely on the value of {name}: {policy.warning}."
        for name, policy in evaluation.policies.items()
        if policy.warning and name != "logged"
    ]


def _models(evaluation: Evaluation) -> list[Block]:
    with new_figure(height=1.9) as (figure, (axes,)):
        _draw_intervals(axes, evaluation.explained, reference=0.0)
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.set_xlabel("Variance explained within tasks")
    return [
        "Alone is ridge regression on each task's own rows, and pooled is one regression for all "
        "tasks. Both have a level for each task, and a ridge tuned by leave-one-out error. Shared "
        "is the model that kinlearn fit makes, which learns what the tasks have in common. Errors "
        "are centred within each task, since a task's level changes no decision.",
        Figure(figure, "Higher is better. A constant for each task scores 0%."),
        model_table(evaluation),
    ]


def _policies(evaluation: Evaluation) -> list[Block]:
    policies = evaluation.policies
    values = {name: policy.doubly_robust or policy.snips for name, policy in policies.items()}
    with new_figure(height=0.9 + 0.33 * len(values)) as (figure, (axes,)):
        _draw_intervals(axes, values, reference=values["logged"].value)
        axes.set_xlabel("Reward a decision")
    return [
        *map(Notice, policy_warnings(evaluation)),
        "Each model's policy always takes its best action, and is valued on held-out rows only. "
        "The effective size is how many unweighted rows the log is worth for that policy. Where "
        "it is given, the doubly robust estimate is usually the most precise.",
        Figure(figure, "Doubly robust where it is known, or else SNIPS. Hollow: poor overlap."),
        policy_table(evaluation),
    ]


def _draw_intervals(axes: Axes, estimates: dict[str, Estimate], reference: float) -> None:
    axes.axvline(reference, color=GREY, linewidth=1, linestyle=":")
    for place, (name, estimate) in enumerate(estimates.items()):
        colour = COLOURS[0] if name == "shared" else GREY
        if np.isfinite([estimate.low, estimate.high]).all():
            axes.plot([estimate.low, estimate.high], [place, place], color=colour, linewidth=2)
            face = "white" if estimate.warning else colour
            axes.plot(estimate.value, place, "o", color=colour, markerfacecolor=face)
    axes.set_yticks(range(len(estimates)), list(estimates))
    axes.set_ylim(len(estimates) - 0.5, -0.5)
    axes.grid(visible=False, axis="y")
