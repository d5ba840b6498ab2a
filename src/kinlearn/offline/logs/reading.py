"""Open a log: find what kind it is, settle its columns, and give the reader for it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from kinlearn.features.drafting import Choices, Draft, continue_recipe, draft_recipe, matching
from kinlearn.features.recipe import Recipe, in_words
from kinlearn.features.survey import Survey
from kinlearn.inputs import InputError
from kinlearn.offline.logs.attributes import read_attributes
from kinlearn.offline.logs.decisions import DecisionReader
from kinlearn.offline.logs.events import is_decision_log
from kinlearn.offline.logs.log import Log
from kinlearn.offline.logs.named import named_decisions
from kinlearn.offline.logs.rows import WARNING, Tally
from kinlearn.offline.logs.table_reader import Roles, TableReader
from kinlearn.tables import Table, open_table

# Like `map`, over the log's shards, perhaps on other machines.
Mapper: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
Reader: TypeAlias = TableReader | DecisionReader


@dataclass(frozen=True)
class Purpose:
    """What a log is read for."""

    judging: bool = False  # and not fitting
    by_name: bool = False  # for a model of names and raw context, and not of features
    target: str | None = None
    estimating: bool = False  # propensities, if the log has none
    known: Recipe | None = None  # that of a model that is being continued


def open_reader(log: Log, purpose: Purpose, mapper: Mapper = map) -> Reader:
    kinds = set(map(is_decision_log, log.sources))
    if len(kinds) > 1:
        raise InputError("decision logs and tables cannot be read together; give one kind")
    if named := named_decisions(log):
        purpose = replace(purpose, by_name=purpose.by_name or purpose.judging)
        log = named.as_log(log, purpose.judging, purpose.by_name)
    if log.task_attributes is not None and not purpose.by_name:
        raise InputError("only a Decider can use `task_attributes=`; add `decider=True`")
    if kinds.pop() and not named:
        return _decision_reader(log, purpose)
    reader = _table_reader(log, purpose, mapper)
    reader = replace(reader, origin=named.tally if named else None)
    if not reader.roles.slot:
        return reader
    is_known = named or (purpose.known and purpose.known.slots_from_zero)
    if is_known or any(map(reader.has_slot_zero, log.sources)):
        return replace(reader, recipe=replace(reader.recipe, slots_from_zero=True))
    note = f"No row's {reader.roles.slot} is 0, so 1 is taken for the first slot."
    return replace(reader, first_slot=1, notes=[*reader.notes, note])


def report(log: Log, reader: Reader, tallies: Sequence[Tally]) -> list[str]:
    """What was read, in words."""
    if not sum(tally.rows for tally in tallies):
        if log.where:
            wanted = " and ".join(f"{k}={' or '.join(v)}" for k, v in log.where.items())
            raise InputError(f"no row of the log has {wanted}; check `where=`")
        raise InputError(" ".join(["the log has no row to use.", *tallies[0].lines()[1:]]))
    lines = [line for tally in tallies for line in tally.lines()]
    return list(dict.fromkeys(lines + reader.warnings + reader.notes))


def _decision_reader(log: Log, purpose: Purpose) -> DecisionReader:
    if purpose.by_name:
        raise InputError("this needs actions with names, and those of a Bandit's log are vectors")
    columns: dict[str, object] = {
        "features": log.features,
        "context": log.context,
        "where": log.where,
    }
    columns |= {"target": purpose.target, "weight": log.weight, "slot": log.slot}
    columns |= {"offered": log.offered, "actions": log.actions is not None}
    columns |= {
        "time": log.time not in (None, "time"),
        "cluster": log.cluster not in ([], ["task"]),
    }
    if given := [name for name, value in columns.items() if value]:
        raise InputError(
            "a Bandit's decision log holds its own features, and has no columns but task and time; "
            f"leave out `{given[0]}=`"
        )
    with_times, by_task = log.time is not None, bool(log.cluster)
    return DecisionReader([log.sources], log.skip_bad_rows, purpose.judging, with_times, by_task)


def _table_reader(log: Log, purpose: Purpose, mapper: Mapper) -> TableReader:
    attributes = read_attributes(log) if purpose.by_name else ()
    has_features = log.actions is not None and not purpose.by_name
    listing = open_table(log.actions, **log._notation()) if has_features else nullcontext()
    with open_table(log.sources[0], **log._notation()) as table, listing as actions:
        roles = _roles(log, purpose, table)
        choices = _choices(log, purpose, roles, table, [n for a in attributes for n in a.header])
        # A learner of names can take new context at any time. One of features cannot.
        if purpose.known and not (purpose.by_name and log.context):
            draft, recipe = None, continue_recipe(purpose.known, actions, choices)
        else:
            draft = draft_recipe(table, actions, choices)
            spoken_for = roles.time, *roles.cluster
            draft = replace(draft, free=[name for name in draft.free if name not in spoken_for])
            recipe = draft.recipe
        warnings = [warning for each in (actions, *attributes) if each for warning in each.warnings]
        warnings += _signs_of_episodes(table)
        hidden = (
            _hidden_clusters(table, draft) if draft and purpose.judging and not log.cluster else []
        )
    options = log._notation() | {"skip_bad_rows": log.skip_bad_rows}
    reader = TableReader((), recipe, roles, log.where, options, purpose.by_name)
    left_out = draft.left_out(recipe) if draft else []
    if draft and (purpose.judging or not purpose.by_name):
        survey = Survey()
        for found in mapper(reader.survey, log.sources):
            survey.merge(found)
        recipe, left_out = draft.finished(survey, centred=purpose.judging)
    return replace(
        reader,
        shards=log.sources,
        recipe=recipe,
        attributes=attributes,
        # The luck of clusters that nobody named would pass for drift.
        watch_drift=not hidden and not (log.time and (purpose.judging or purpose.by_name)),
        date=log.time or next(iter(draft.dates if draft and recipe.action else ()), None),
        guessed=recipe.context if draft and draft.guessed_context else [],
        notes=_account(recipe, roles, purpose.by_name) + left_out,
        warnings=[WARNING + warning for warning in warnings + hidden],
    )


def _choices(log: Log, purpose: Purpose, roles: Roles, table: Table, others: list[str]) -> Choices:
    """Patterns that select only `others`, the columns of tables of attributes, are left out."""

    def for_the_log(patterns: list[str]) -> list[str]:
        return [p for p in patterns if matching(table.columns, [p]) or not matching(others, [p])]

    if purpose.by_name and log.features and log.actions is None and not purpose.judging:
        raise InputError("for a Decider, `features=` names columns of the table of `actions=`")
    known = purpose.known
    reserved = log.propensity or "propensity", roles.target, roles.weight, roles.slot, log.offered
    return Choices(
        log.task or (known.task if known else None),
        log.action or (known.action if known else None),
        log.reward or (known.reward if known else None),
        features=[] if purpose.by_name else log.features,
        context=log.context,
        categorical=for_the_log(log.categorical),
        ignore=for_the_log(log.ignore),
        reserved=[name for name in reserved if name],
        unguessed=[table.column(name) for name in (*log.where, *log.cluster, log.time) if name],
        by_name=purpose.by_name,
    )


def _roles(log: Log, purpose: Purpose, table: Table) -> Roles:
    def column(name: str | None, option: str) -> str | None:
        return None if name is None else table.column(name, option)

    roles = Roles(
        column(log.weight, "weight"), time=column(log.time, "time"), slot=column(log.slot, "slot")
    )
    if not purpose.judging:
        if log.slot and not purpose.by_name:
            raise InputError("only a Decider can use `slot=`; add `decider=True`")
        return roles
    is_needed = log.propensity or (purpose.target and not purpose.estimating)
    has_propensities = is_needed or table.has("propensity")
    return replace(
        roles,
        propensity=column(log.propensity or "propensity", "propensity")
        if has_propensities
        else None,
        target=column(purpose.target, "target"),
        offered=column(log.offered, "offered"),
        cluster=[table.column(name, "cluster") for name in log.cluster],
    )


def _account(recipe: Recipe, roles: Roles, by_name: bool) -> list[str]:
    named = {"task": recipe.task, "reward": recipe.reward, "action": by_name and recipe.action}
    named |= vars(roles) | {"cluster": ", ".join(roles.cluster)}
    columns = " ".join(f"{role.capitalize()}: {name}." for role, name in named.items() if name)
    if not by_name:
        return [columns, str(recipe)]
    return [columns, f"Context: {in_words(recipe.context) or 'none'}."]


def _signs_of_episodes(table: Table) -> list[str]:
    signs = [name for name in ("episode", "step", "next_state", "terminated") if table.has(name)]
    if not (table.has("next_state") or (table.has("episode") and table.has("step"))):
        return []
    return [
        f"The columns {', '.join(signs)} look like episodes. This model weighs only an action's "
        "reward at once, and not where it leads; for that, fit `episodes=True`."
    ]


def _hidden_clusters(table: Table, draft: Draft) -> list[str]:
    """A warning if, in the first rows, the action is the same throughout groups of some column."""
    recipe = draft.recipe
    if recipe.action is None:
        return []
    tasks, actions = table.sample(recipe.task), table.sample(recipe.action)
    uses, features = Counter(actions), {column.name for column in recipe.columns}
    if not actions or max(uses.values()) > 0.9 * len(actions):
        return []
    others = [name for name in draft.free if table.has(name) and name not in features]
    for name in (recipe.task, *others):
        groups = list(zip(tasks, table.sample(name), strict=False))
        count = len(set(groups))
        # There must be many rows that could have differed, and many groups for each action.
        is_telling = len(groups) >= max(2 * count, count + 50) and count >= 3 * len(uses)
        describes_action = len(set(table.sample(name))) <= len(uses)
        is_fixed = len(set(zip(groups, actions, strict=False))) == count
        if is_telling and is_fixed and not describes_action:
            return [
                f"Within a task, rows with the same {name} have the same action. If it was chosen "
                f"for each such group, give `cluster={name}`, or the intervals are far too narrow."
            ]
    return []
