"""How a decider shows itself in a notebook."""

from html import escape
from typing import TYPE_CHECKING

from kinlearn.tabular import shaded_table

if TYPE_CHECKING:
    from kinlearn.decider.decider import Decider

SHOWN_TASKS, SHOWN_ACTIONS = 20, 40


def portrait(decider: "Decider") -> str:
    """Its tables by action and by attribute, and a picture of its first tasks by actions."""
    title = f"<p>{escape(repr(decider))}</p>"
    if not decider.rows:
        return title
    by_action, by_attribute = decider.by_action(), decider.by_attribute()
    tasks, actions = decider.tasks[:SHOWN_TASKS], by_action.action[:SHOWN_ACTIONS]
    rewards, own = decider.predict(tasks, actions), decider.by_task(tasks)
    picture = shaded_table(
        ["task", "rows", "best action", *map(str, actions)],
        list(zip(tasks, own.rows.tolist(), own.action, strict=True)),
        rewards,
        rewards - rewards.mean(axis=1, keepdims=True),
    )
    return (
        f"{title}{by_action._repr_html_()}{picture}"
        "<p>Blue actions are expected to pay a task more than its average, and orange ones less. "
        f"The picture has at most {SHOWN_TASKS} tasks and the {SHOWN_ACTIONS} best actions; "
        "<code>by_task()</code> and <code>predict</code> have all.</p>"
    ) + (by_attribute._repr_html_() if len(by_attribute) else "")
