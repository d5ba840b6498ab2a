"""Records of decisions among named actions, such as a `Decider`'s log, as an ordinary table."""

import copy
import json
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from kinlearn.features.drafting import matching
from kinlearn.inputs import MAX_MAGNITUDE, InputError, number, task_ids, whole
from kinlearn.offline.logs.events import Event, events, is_decision_log, rewarded
from kinlearn.offline.logs.log import Log
from kinlearn.offline.logs.rows import MIN_PROPENSITY, Tally
from kinlearn.offline.logs.served import Served, is_served, read_served
from kinlearn.tables import BadRows, listed, name_key, parse_record
from kinlearn.tables.cells import as_number

ROLES = ("task", "action", "propensity", "time", "slot", "offered", "reward")
MAX_CONTEXT = 1000

_Parsed: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]  # the roles but reward; the context


@dataclass(frozen=True)
class NamedDecisions:
    """Decisions that have a reward.

    Attributes:
        columns: A list for each of `ROLES`. Times are in seconds, and offers are JSON lists.
        context: A list for each name, of numbers, text and None.
        tally: What was read.
    """

    columns: dict[str, list[Any]]
    context: dict[str, list[Any]]
    tally: Tally

    def as_log(self, asked: Log, judging: bool, by_name: bool) -> Log:
        """The log that was `asked` for, with this table as its source and its roles filled in."""
        if not self.columns["reward"]:
            raise InputError(" ".join(["the log has no row to use.", *self.tally.lines()[1:]]))
        # Context may go by any name, such as time. Then the role gives way, or else the context.
        context = {
            f"context_{name}" if name_key(name) in ("task", "action", "reward") else name: values
            for name, values in self.context.items()
            if name.strip()
        }
        for name in sorted(context.keys() - set(matching(context, asked.categorical))):
            context[name] = self._without_stray_text(name, context[name])
        keys = set(map(name_key, context))
        names = {role: f"decision_{role}" if role in keys else role for role in ROLES}
        for name in asked.where:
            if name_key(name) not in keys | set(names.values()):
                known = listed([*names.values(), *context])
                raise InputError(f"`where=` names {name!r}, but decisions are picked by {known}")
        log = copy.copy(asked)
        log.sources = ({names[role]: self.columns[role] for role in ROLES} | context,)
        log.task = log.action = log.reward = None
        log.propensity, log.offered = names["propensity"], names["offered"]
        if asked.time == "time" or not (asked.time or judging):
            log.time = names["time"]
        log.slot = names["slot"] if by_name else None
        log.ignore = asked.ignore + ([] if by_name else [names["slot"]])
        passed_over = matching(context, [*asked.ignore, *asked.cluster])
        log.context = asked.context or [name for name in context if name not in passed_over]
        words = [name for name, values in context.items() if str in set(map(type, values))]
        log.categorical = asked.categorical + words
        return log

    def _without_stray_text(self, name: str, values: list[Any]) -> list[Any]:
        """A decider takes numbers as numbers, whatever else comes under their name."""
        kinds = Counter(map(type, values))
        if not 0 < kinds[str] < kinds[int] + kinds[float]:
            return values
        numbers = {text: as_number(text) for text in set(values) if isinstance(text, str)}
        if words := sorted(text for text, each in numbers.items() if math.isnan(each)):
            self.tally.notes.append(f"{name} holds numbers, so {listed(words)} counts as missing.")
        return [numbers.get(value, value) for value in values]


def named_decisions(log: Log) -> NamedDecisions | None:
    """The decisions in the log's sources, if those are records of this kind and not tables."""
    if any(served := list(map(is_served, log.sources))):
        if not all(served):
            raise InputError("a service's decisions and other tables cannot be read together")
        return _from_service(log)
    if all(map(is_decision_log, log.sources)) and _has_names(log):
        return _from_decision_log(log)
    return None


def _has_names(log: Log) -> bool:
    found = (e for path in log.sources for _, e in events(path, Tally(bad_rows=BadRows(skip=True))))
    return "actions" in next((event for event in found if event.get("event") == "decision"), {})


def _from_decision_log(log: Log) -> NamedDecisions:
    tally, offers = Tally(bad_rows=BadRows(log.skip_bad_rows)), dict[str, str]()

    def parse(event: Event) -> _Parsed:
        task, action = (task_ids([event[role]], role)[0][0] for role in ("task", "action"))
        offered, context = event["actions"], event.get("context") or {}
        if not isinstance(offered, list) or action not in task_ids(offered, "actions")[0]:
            raise InputError("actions must be a list of names, with the action taken among them")
        if not isinstance(context, dict) or {list, dict} & set(map(type, context.values())):
            raise InputError("context must give a number, a text or null for each name")
        offer = json.dumps(offered)
        return (
            *(str(task), str(action), number("propensity", event["propensity"], MIN_PROPENSITY, 1)),
            number("time", event["time"], -MAX_MAGNITUDE, MAX_MAGNITUDE),
            whole("slot", event.get("slot", 0), 0, len(offered) - 1),
            offers.setdefault(offer, offer),  # equal offers share their memory
        ), context

    return _gathered(rewarded(log.sources, tally, parse), tally)


def _from_service(log: Log) -> NamedDecisions:
    tally, offers = Tally(bad_rows=BadRows(log.skip_bad_rows)), dict[str, str]()

    def parse(row: Served) -> _Parsed:
        offer = offers.setdefault(row.offered, row.offered)
        if (context := parse_record(row.context)) is None:
            raise InputError(f"the context of the decision {row.id} is not a JSON object")
        return (row.task, row.action, row.propensity, row.time, row.slot, offer), context

    rows = (row for source in log.sources for row in read_served(source, tally))
    return _gathered(((parse(row), row.reward) for row in rows), tally)


def _gathered(rows: Iterable[tuple[_Parsed, float]], tally: Tally) -> NamedDecisions:
    columns: dict[str, list[Any]] = {role: [] for role in ROLES}
    context: dict[str, list[Any]] = {}
    for row, ((cells, known), reward) in enumerate(rows):
        for values, cell in zip(columns.values(), (*cells, reward), strict=True):
            values.append(cell)
        context |= {name: [None] * row for name in known if name not in context}
        if len(context) > MAX_CONTEXT:
            raise InputError(f"the log's context has more names than the limit of {MAX_CONTEXT:,}")
        for name, values in context.items():
            values.append(known.get(name))
    return NamedDecisions(columns, context, tally)
