"""What to do: the actions' effects, and a picture of tasks by actions."""

from collections import defaultdict

import numpy as np

from kinlearn.offline.evaluation.action_effects import Advice, Effects
from kinlearn.offline.evaluation.wording import change
from kinlearn.report.page import Block, Figure, TextTable
from kinlearn.report.portrait import heat_map
from kinlearn.report.style import new_figure
from kinlearn.tables import listed

SHOWN_TASKS, SHOWN_ACTIONS, LISTED_TASKS = 80, 25, 300
_LABEL_LENGTH = 24


def effect_table(effects: Effects) -> TextTable:
    names = _best_first(effects)
    rows = [
        (
            name,
            change(effects.overall[name], effects.binary)
            if name in effects.overall
            else "the baseline",
        )
        for name in names
    ]
    caption = f"Effects in a typical task against {effects.baseline}, with 95% intervals."
    if len(names) < len(effects.actions):
        caption += f" These are the best {len(names)} of {len(effects.actions):,} actions."
    header = ["Action", f"Reward over {effects.baseline}"]
    return TextTable(header, rows, caption, [names.index(effects.best.action)])


def choice_table(advice: dict[str, Advice]) -> TextTable:
    """The tasks, gathered by their best action."""
    tasks: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for task, each in advice.items():
        tasks[each.action][not each.clear].append(task)
    order = sorted(tasks, key=lambda action: -sum(map(len, tasks[action])))[:SHOWN_ACTIONS]
    rows = [(action, *(listed(group, most=6) for group in tasks[action])) for action in order]
    caption = "The best action for each task. It is clear if it leads every other beyond doubt."
    return TextTable(["Action", "Clearly best in", "Likeliest in"], rows, caption, names=3)


def task_table(effects: Effects, advice: dict[str, Advice]) -> TextTable:
    rows = [
        (
            task,
            each.action,
            "clear" if each.clear else "not clear",
            each.rival or "",
            change(each.lead, effects.binary) if each.rival else "",
        )
        for task, each in list(advice.items())[:LISTED_TASKS]
    ]
    caption = "Each task's best action, and its lead with a 95% interval."
    if len(rows) < len(advice):
        caption += f" These are the first {len(rows)} of {len(advice):,} tasks."
    return TextTable(
        ["Task", "Best action", "How sure", "Closest rival", "Lead"], rows, caption, names=4
    )


def task_advice(effects: Effects | None) -> dict[str, Advice]:
    """Each task's, unless there is nothing to say task by task."""
    if (
        not effects
        or min(len(effects.tasks), len(effects.actions)) == 1
        or np.isnan(effects.spread)
    ):
        return {}
    return effects.best_by_task()


def by_task(effects: Effects, advice: dict[str, Advice]) -> list[Block]:
    return [_picture(effects, advice), choice_table(advice)] if advice else []


def _picture(effects: Effects, advice: dict[str, Advice]) -> Figure:
    actions = _best_first(effects)
    places = {action: place for place, action in enumerate(actions)}
    largest = np.argsort(-effects._task_rows, kind="stable")
    shown = [code for code in largest if effects.tasks[code] in advice][:SHOWN_TASKS]
    table = effects._table()[shown]
    table = table - np.nanmean(table, axis=1, keepdims=True)
    table = table[:, list(map(effects.actions.index, actions))] * (100 if effects.binary else 1)
    tasks = [effects.tasks[code] for code in shown]
    # Tasks with the same best action go together, the one that gains most from it first.
    bests = np.array([places.get(advice[task].action, len(actions)) for task in tasks])
    order = np.lexsort((-np.nan_to_num(table, nan=-np.inf).max(axis=1), bests))
    labels = [tasks[row][:_LABEL_LENGTH] for row in order]
    height = 1.0 + 0.3 * len(actions) + 0.055 * max(map(len, labels))
    with new_figure(height=height) as (figure, (axes,)):
        limit = float(np.quantile(np.abs(np.nan_to_num(table)), 0.98)) or 1.0
        image = heat_map(axes, table[order].T, 1.25 * limit)
        clear = np.array([advice[tasks[row]].clear for row in order])
        for marked, marker, size in ((clear, "*", 70), (~clear, "o", 14)):
            columns = np.flatnonzero(marked & (bests[order] < len(actions)))
            spots = columns, bests[order][columns]
            axes.scatter(*spots, size, "white", marker=marker, edgecolors="black", linewidths=0.6)
        axes.set_xticks(
            range(len(labels)), labels, rotation=90, size=6.5 if len(labels) > 40 else 9
        )
        axes.set_yticks(range(len(actions)), [action[:_LABEL_LENGTH] for action in actions])
        axes.tick_params(length=0)
        axes.set_xlabel("Tasks")
        label = "Points" if effects.binary else "Reward"
        figure.colorbar(image, ax=axes, pad=0.015, aspect=12, label=label)
    some = f" These are the {len(tasks)} tasks with most rows." * (len(tasks) < len(advice))
    return Figure(
        figure,
        "How much each action pays in each task, above (blue) or below (red) that task's average. "
        f"A star marks an action that is clearly best, and a dot one that is the likeliest.{some}",
    )


def _best_first(effects: Effects) -> list[str]:
    def rank(action: str) -> tuple[bool, float]:
        effect = effects.overall[action].value if action in effects.overall else 0.0
        return action != effects.best.action, -effect

    return sorted(effects.actions, key=rank)[:SHOWN_ACTIONS]
