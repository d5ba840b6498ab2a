"""The page at `/`: what the service has done and learned."""

import secrets
from collections import Counter
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any, Literal, NamedTuple, TypeAlias

import jinja2
from pydantic_core import from_json
from starlette.responses import HTMLResponse

from kinlearn.intervals import Interval, rounded
from kinlearn.service.gain import MIN_DECISIONS
from kinlearn.service.messages import Question
from kinlearn.service.service import Service
from kinlearn.service.settings import duration, duration_text
from kinlearn.service.store import decisions, tallies
from kinlearn.service.web import charts

Period: TypeAlias = Literal["1h", "24h", "30d", "all"]

RECENT_DECISIONS = 2000
SHOWN_ACTIONS = 30
SHOWN_DECISIONS = 10
# A mean needs more decisions than a count does, so each point spans this many bars.
BARS_A_POINT = 3

_environment = jinja2.Environment(
    autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_environment.filters.update(
    thousands="{:,}".format,
    duration=duration_text,
    rounded=rounded,
    from_json=from_json,
    utc=lambda time: f"{datetime.fromtimestamp(time, UTC):%d %b %H:%M:%S}",
)
_TEMPLATE = _environment.from_string((files(__package__) / "page.html").read_text("utf-8"))


class ActionRow(NamedTuple):
    name: str
    estimate: Interval | None
    share: float = 0.0
    is_retired: bool = False


def respond(service: Service, address: str, period: Period, task: str) -> HTMLResponse:
    status, nonce = service.status(), secrets.token_urlsafe()
    with service.database.reading() as connection:
        chosen = decisions.first_slots(connection, RECENT_DECISIONS)
        history = decisions.latest(connection, SHOWN_DECISIONS, task) if task else []
    actions = _actions(service, chosen)
    text = _TEMPLATE.render(
        status=status,
        gain=status.gain and Interval(**dict(status.gain)),
        settings=service.settings,
        is_healthy=service.loop.is_healthy,
        period=period,
        actions=actions[:SHOWN_ACTIONS],
        action_count=len(actions),
        recent=chosen.total(),
        task=task,
        history=history,
        tastes=_tastes(service, task, history, actions) if task else [],
        min_decisions=MIN_DECISIONS,
        address=address,
        nonce=nonce,
        **_charts(service, period),
    )
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; "
        "img-src data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; "
        "base-uri 'none'"
    )
    return HTMLResponse(text, headers={"Content-Security-Policy": policy})


def _charts(service: Service, period: Period) -> dict[str, Any]:
    now = service.clock()
    with service.database.reading() as connection:
        first = min(tallies.first_time(connection) or now, now)
        if period != "all":
            first = max(first, now - duration("period", period))
        timeline = charts.Timeline.between(first, now)
        bars = tallies.by_time(connection, timeline.start, timeline.width)
        width = BARS_A_POINT * timeline.width
        points = tallies.by_time(connection, timeline.start, width)
    traffic = {row.time: row.decisions for row in bars if row.decisions}
    means = {
        group: {
            row.time + width / 2: getattr(row, f"{group}_sum") / count
            for row in points
            if (count := getattr(row, f"{group}_count"))
        }
        for group in ("control", "model")
    }
    return {
        "bar_width": timeline.width,
        "traffic": charts.bars(timeline, traffic) if traffic else None,
        "rewards": charts.lines(timeline, means),
    }


def _actions(service: Service, chosen: Counter[str]) -> list[ActionRow]:
    """Every action that was learned or lately chosen, the most chosen first."""
    model = service.replica.model
    table, retired = model.by_action(), set(map(str, model.retired))
    estimates = {
        str(name): Interval(*estimate)
        for name, rows, *estimate in zip(
            table.action, table.rows, table.reward, table.low, table.high, strict=True
        )
        if rows
    }
    total = chosen.total() or 1
    actions = [
        ActionRow(name, estimates.get(name), chosen[name] / total, name in retired)
        for name in estimates | chosen
    ]
    return sorted(actions, key=lambda row: (-row.share, row.is_retired, -(row.estimate or [0])[0]))


def _tastes(
    service: Service, task: str, history: list[decisions.Record], actions: list[ActionRow]
) -> list[ActionRow]:
    """The model's estimates for a task, in its latest request if it has one, the best first."""
    if history:
        offered, context = from_json(history[0]["actions"]), from_json(history[0]["context"])
    elif task in map(str, service.replica.model.tasks):
        offered, context = [row.name for row in actions[:SHOWN_ACTIONS]], None
    else:
        return []
    if not offered or not service.replica.model.rows:
        return []
    question = Question.model_construct(task=task, actions=offered, context=context)
    best = sorted(service.predict(question).predictions, key=lambda p: -p.reward)[:SHOWN_ACTIONS]
    return [ActionRow(str(p.action), Interval(p.reward, p.low, p.high)) for p in best]
