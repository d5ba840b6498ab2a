"""The page of an evaluation, as `kinlearn evaluate` writes it and a notebook shows it."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes

from kinlearn.offline.evaluation.estimators import Estimate
from kinlearn.offline.evaluation.policies import BEST_SINGLE
from kinlearn.offline.evaluation.result import Evaluation
from kinlearn.offline.evaluation.wording import amount, change
from kinlearn.report import advice
from kinlearn.report.page import Block, Figure, Notice, Page, Section, TextTable
from kinlearn.report.style import COLOURS, GREY, new_figure

_LABELS = {BEST_SINGLE: "best single action"}


def evaluation_page(evaluation: Evaluation, log_name: str) -> Page:
    finding, *answers = evaluation._answer()
    columns = [f"These columns were used. {evaluation.columns}"] * bool(evaluation.columns)
    effects, sections = evaluation.effects, [Section("", answers + columns)]
    choices = advice.task_advice(effects)
    if effects:
        blocks = [advice.effect_table(effects), *advice.by_task(effects, choices), _METHOD]
        sections.append(Section("Which action to take", blocks))
    if evaluation.policies:
        sections.append(Section("What each policy would have earned", _policies(evaluation)))
    if evaluation.explained or evaluation.log_loss:
        sections.append(Section("Predicting held-out rewards", _models(evaluation)))
    if effects and choices:
        sections.append(Section("Task by task", [advice.task_table(effects, choices)]))
    notes = [note for note in evaluation.notes if note not in evaluation.warnings]
    sections.append(Section("What was read", notes))
    return Page(f"What {log_name} says to do", finding, sections, evaluation.warnings)


_METHOD = (
    "These figures come from a mixed model of all the rows, in which each task leans on the others "
    "as far as its own rows leave it in doubt. They are averages over the context. Where the best "
    "action depends on the context, the shared model below can earn more than they suggest."
)


def model_table(evaluation: Evaluation) -> TextTable:
    if evaluation.log_loss:
        losses = [(name, amount(loss)) for name, loss in evaluation.log_loss.items()]
        caption = "Log loss on held-out rewards, with 95% intervals. Lower is better."
        return TextTable(["Model", "Log loss"], losses, caption, [len(losses) - 1])
    over = {name: f"{gap:+z.1%}" for name, gap in evaluation.shared_over.items()}
    rows = [
        (name, f"{share:z.1%}", over.get(name, "")) for name, share in evaluation.explained.items()
    ]
    caption = "Variance of held-out rewards explained within tasks, with 95% intervals."
    return TextTable(["Model", "Explained", "Shared's lead"], rows, caption, [len(rows) - 1])


def calibration_table(evaluation: Evaluation) -> TextTable:
    rows = [
        (f"{each.rows:,}", f"{each.predicted:.2%}", f"{each.observed:.2%}")
        for each in evaluation.calibration
    ]
    caption = "Calibration: held-out rows, grouped by the rate that the shared model predicted."
    return TextTable(["Rows", "Predicted", "Observed"], rows, caption)


def policy_table(evaluation: Evaluation) -> TextTable:
    binary = bool(evaluation.log_loss)
    rows = [
        (
            _LABELS.get(name, name),
            f"{policy.rows:,}",
            f"{policy.ips.effective_size:,.0f}",
            amount(policy.value, binary),
            change(policy.gain, binary) if policy.gain else "",
            change(evaluation.earns_over[name], binary) if name in evaluation.earns_over else "",
        )
        for name, policy in evaluation.policies.items()
    ]
    header = ["Policy", "Rows", "Effective", "Reward a decision", "Over logged", "Shared's lead"]
    caption = "What each policy would have earned, with 95% intervals."
    return TextTable(header, rows, caption, [len(rows) - 1] * ("shared" in evaluation.policies))


def policy_warnings(evaluation: Evaluation) -> list[str]:
    doubted = defaultdict(list)
    for name, policy in evaluation.policies.items():
        if policy.warning and name != "logged":
            doubted[policy.warning].append(_LABELS.get(name, name))
    return [
        f"Do not rely on the value of {' or '.join(names)} ({warning})."
        for warning, names in doubted.items()
    ]


def _models(evaluation: Evaluation) -> list[Block]:
    about = (
        "Alone is fitted to each task's own rows, and pooled is one model for all tasks. Both have "
        "a level for each task, and are tuned. Shared is the model that kinlearn fit makes, which "
        "learns what the tasks have in common."
    )
    if evaluation.log_loss:
        return [about, model_table(evaluation), calibration_table(evaluation)]
    with new_figure(height=1.9) as (figure, (axes,)):
        _draw_intervals(axes, evaluation.explained, reference=0.0)
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.set_xlabel("Variance explained within tasks")
    return [
        f"{about} Errors are centred within each task, since a task's level changes no decision.",
        Figure(figure, "Higher is better. A constant for each task scores 0%."),
        model_table(evaluation),
    ]


def _policies(evaluation: Evaluation) -> list[Block]:
    gains = {_LABELS.get(name, name): p.gain for name, p in evaluation.policies.items() if p.gain}
    blocks: list[Block] = [
        *map(Notice, policy_warnings(evaluation)),
        "Each model always takes its best action, and is valued on held-out rows only. The best "
        "single action is chosen on the other rows, and given to every task. The effective size is "
        "how many unweighted rows the log is worth for a policy.",
    ]
    if gains:
        with new_figure(height=0.9 + 0.33 * len(gains)) as (figure, (axes,)):
            _draw_intervals(axes, gains, reference=0.0)
            axes.set_xlabel("Reward a decision, over the logged policy")
        blocks.append(Figure(figure, "Gains with 95% intervals. Hollow: poor overlap."))
    return [*blocks, policy_table(evaluation)]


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
