"""From a table with a row for each step to checked episodes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kinlearn.features.recipe import counted
from kinlearn.inputs import MAX_HORIZON, Bools, InputError, Ints
from kinlearn.offline.episodes.names import Names
from kinlearn.offline.episodes.steps import END, UNKNOWN, WENT_ON, Steps, groups
from kinlearn.offline.logs.log import Log
from kinlearn.offline.logs.rows import WARNING, Tally
from kinlearn.tables import BadRows, Chunk, Table, TableLike, Texts, listed, open_table

MAX_STATES = 10_000
MAX_PAIRS = 200_000  # of a state and an action

_TEXT = ("task", "episode", "state", "action", "next_state")
_NUMBERS = ("step", "reward", "terminated")
_OPTIONAL = ("next_state", "terminated")
_USED_OPTIONS = {"sources", "task", "action", "reward", "where", "skip_bad_rows", "ignore"}


@dataclass(frozen=True)
class EpisodeLog:
    steps: Steps
    tasks: list[str]
    names: Names
    horizon: int
    notes: list[str]


def read_episodes(log: Log) -> EpisodeLog:
    for name, value in vars(log).items():
        is_given = value is not None and not (isinstance(value, list) and not value)
        if is_given and name not in _USED_OPTIONS and name not in log._notation():
            raise InputError(f"a log of episodes has no use for `{name}=`; leave it out")
    parts, tallies = zip(*(_read(source, log) for source in log.sources), strict=True)
    rows = _Rows(parts)
    notes = [line for tally in tallies for line in tally.lines()]
    broken = BadRows(log.skip_bad_rows)
    first_step = rows.drop_broken_episodes(broken)
    if broken.count:
        notes.append(
            f"Skipped {counted(broken.count, 'broken episode')}. The first: {broken.first}."
        )

    columns = rows.columns
    (tasks, task_codes), (states, state_codes), (actions, action_codes) = (
        _coded(columns[name]) for name in ("task", "state", "action")
    )
    if not _fits(len(states), len(actions)):
        raise InputError(
            f"the log has {len(states):,} states and {len(actions):,} actions, and the limits are "
            f"{MAX_STATES:,} states and {MAX_PAIRS:,} pairs; round or group their values"
        )
    numbers = (columns["step"] - first_step).astype(np.int64)
    steps = Steps(
        task_codes, numbers, state_codes, action_codes, columns["reward"], np.roll(state_codes, -1)
    )
    horizon = int(numbers.max()) + 1
    steps.following[steps.ends] = _after_last_steps(steps, columns, states, horizon)
    notes.append(
        f"They make {counted(len(steps.starts), 'episode')} of {counted(len(tasks), 'task')}, with "
        f"up to {counted(horizon, 'step')}, {counted(len(states), 'state')} and "
        f"{counted(len(actions), 'action')}."
    )
    if "terminated" not in columns and (short := int((numbers[steps.ends] < horizon - 1).sum())):
        notes.append(
            f"Took {counted(short, 'shorter episode')} to have ended for good. If some were only "
            "cut off, add a column terminated."
        )
    if 2 * groups(state_codes, action_codes).max() >= len(numbers):
        notes.append(WARNING + "Few rows share a state and an action; round or group their values.")
    names = Names(states, actions, first_step)
    return _with_steps_if_needed(EpisodeLog(steps, tasks, names, horizon, notes))


def _read(source: TableLike, log: Log) -> tuple[Chunk, Tally]:
    """The rows of one table, under the usual names of their columns."""
    given = {"task": log.task, "action": log.action, "reward": log.reward}
    with open_table(source, skip_bad_rows=log.skip_bad_rows, **log._notation()) as table:
        ignored = table.matching(log.ignore)
        own = {
            name: table.column(given.get(name) or name, name if name in given else None)
            for name in (*_TEXT, *_NUMBERS)
            if name not in _OPTIONAL or (table.has(name) and table.column(name) not in ignored)
        }
        text = [own[name] for name in _TEXT if name in own]
        filters = [name for name in map(table.column, log.where) if name not in text]
        may_be_blank = filters + [own[name] for name in _OPTIONAL if name in own]
        rows = table.read(text + filters, [own[n] for n in _NUMBERS if n in own], may_be_blank)
        readable, bad_rows = rows.places, table.bad_rows
        notes = [WARNING + warning for warning in table.warnings]
        for name, values in log.where.items():
            rows = rows.take(np.isin(rows.text[table.column(name)], values))
        wanted = rows.places
        rows = replace(
            rows,
            text={name: rows.text[own[name]] for name in _TEXT if name in own},
            numbers={name: rows.numbers[own[name]] for name in _NUMBERS if name in own},
        )
        rows = _with_valid_numbers(rows, bad_rows)
        rows.numbers["lost_a_row"] = np.zeros(len(rows))
        if bad_rows.count:  # without its last row, an episode would pass for one that ended early
            sound = np.append(rows.places, np.setdiff1d(readable, wanted))
            damaged = _keys_of_other_rows(table, [own["task"], own["episode"]], sound)
            episodes = zip(rows.text["task"], rows.text["episode"], strict=True)
            rows.numbers["lost_a_row"][:] = [episode in damaged for episode in episodes]
    if unused := [c for c in table.columns if c not in (*own.values(), *filters, *ignored)]:
        notes.append(f"Not used: {listed(unused)}. The policy sees only the task, step and state.")
    return rows, Tally(table.name, table.format, len(rows), bad_rows, notes)


def _keys_of_other_rows(table: Table, keys: list[str], places: Ints) -> set[tuple[str, ...]]:
    """What the columns `keys` hold in the rows that are not at `places`."""
    every = table.read(keys, blank_ok=keys)
    others = every.take(~np.isin(every.places, places))
    return set(zip(*(others.text[key] for key in keys), strict=True))


def _with_valid_numbers(rows: Chunk, bad_rows: BadRows) -> Chunk:
    steps = rows.numbers["step"]
    rows = bad_rows.drop(rows, steps % 1 != 0, lambda _: "step must be a whole number")
    if (flags := rows.numbers.get("terminated")) is not None:
        flags[np.isnan(flags)] = 0
        is_odd = (flags != 0) & (flags != 1)
        rows = bad_rows.drop(rows, is_odd, lambda _: "terminated must be true or false")
    return rows


class _Rows:
    """The rows of all tables, in the order of their episodes and steps."""

    def __init__(self, parts: tuple[Chunk, ...]) -> None:
        tables = [part.text | part.numbers for part in parts]
        if len({frozenset(table) for table in tables}) > 1:
            raise InputError(
                "only some of the tables have next_state or terminated; make them alike"
            )
        if not sum(map(len, parts)):
            raise InputError("no row of the log is left; check `where=`")
        self._origins = [part.origin for part in parts]
        columns: dict[str, Any] = {
            name: np.concatenate([table[name] for table in tables]) for name in tables[0]
        }
        columns["place"] = np.concatenate([part.places for part in parts])
        columns["table"] = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        columns["key"] = groups(_coded(columns["task"])[1], _coded(columns["episode"])[1])
        if "next_state" in columns:
            columns["next_state"] = _spelled_as_states(columns["next_state"], set(columns["state"]))
        self.columns = columns
        self._keep(np.lexsort((columns["step"], columns["key"])))

    def drop_broken_episodes(self, broken: BadRows) -> int:
        """Gives the number of the first step, which is the one that most episodes start with."""
        columns = self.columns
        keys, steps = columns["key"], columns["step"]
        is_first = np.diff(keys, prepend=-1) != 0
        goes_on = ~np.append(is_first[1:], True)
        firsts, counts = np.unique(steps[is_first], return_counts=True)
        first_step = int(firsts[counts.argmax()])
        expected = np.where(is_first, first_step, np.roll(steps, 1) + 1)
        faults: dict[str, Bools] = {
            "has step {step:g} where step {expected:g} is due": steps != expected,
            f"passes the limit of {MAX_HORIZON:,} steps": steps - first_step >= MAX_HORIZON,
            "has a bad row": columns["lost_a_row"] == 1,
        }
        if "terminated" in columns:
            faults["is terminated here, and yet goes on"] = goes_on & (columns["terminated"] == 1)
        if (given := columns.get("next_state")) is not None:
            differs = goes_on & (given != "") & (given != np.roll(columns["state"], -1))
            faults["has a next_state here that is not the state of its next step"] = differs
        is_faulty = np.any(list(faults.values()), axis=0)
        if is_faulty.any():
            cause, rows = next((cause, rows) for cause, rows in faults.items() if rows.any())
            row = {name: values[rows.argmax()] for name, values in columns.items()}
            broken.add(
                f"{self._origins[row['table']]} {row['place']}: episode {row['episode'][:60]!r} of "
                f"task {row['task'][:60]!r} "
                + cause.format(step=row["step"], expected=expected[rows.argmax()]),
                len(set(keys[is_faulty])),
            )
            self._keep(~np.isin(keys, keys[is_faulty]))
            if not len(self.columns["key"]):
                raise InputError(f"the log has no whole episode ({broken.first})")
        return first_step

    def _keep(self, rows: Bools | Ints) -> None:
        self.columns = {name: values[rows] for name, values in self.columns.items()}


def _spelled_as_states(following: Texts, states: set[str]) -> Texts:
    """pandas writes state 1 as 1.0 in a column that has gaps, as `next_state` often does."""
    spellings = {f"{state}.0": state for state in states} | {state: state for state in states}
    return np.array([spellings.get(name, name) for name in following], dtype=following.dtype)


def _after_last_steps(
    steps: Steps, columns: dict[str, Any], states: list[str], horizon: int
) -> Ints:
    """What followed each episode's last step."""
    ends = steps.ends
    is_full = steps.steps[ends] == horizon - 1
    # A state in which no action was ever taken is an end, unless `terminated` denies it.
    codes = {state: code for code, state in enumerate(states)} | {"": UNKNOWN}
    given = columns["next_state"][ends] if "next_state" in columns else [""] * len(ends)
    following = np.array([codes.get(state, END) for state in given])
    if "terminated" not in columns:
        return np.where(is_full, following, END)
    ended = columns["terminated"][ends] == 1
    following = np.where(ended, END, np.where(following < 0, WENT_ON, following))
    # A flag on every episode that reaches the horizon marks only the end of time.
    return np.where(is_full & ended[is_full].all(), UNKNOWN, following)


def _with_steps_if_needed(log: EpisodeLog) -> EpisodeLog:
    if not log.steps.depend_on_step():
        return log
    steps, rows = log.steps.by_step()
    finding = "The log's actions or their outcomes depend on the step as well as the state"
    if not _fits(len(rows), len(log.names.actions)):
        note = f"{WARNING}{finding}, but there are too many states to learn each step apart."
        return replace(log, notes=[*log.notes, note])
    states = [log.names.states[state] for state in log.steps.states[rows]]
    names = replace(log.names, states=states, steps=steps.steps[rows].tolist())
    notes = [*log.notes, f"{finding}, so each step is learned apart."]
    return replace(log, steps=steps, names=names, notes=notes)


def _fits(states: int, actions: int) -> bool:
    return states <= MAX_STATES and states * actions <= MAX_PAIRS


def _coded(texts: Texts) -> tuple[list[str], Ints]:
    """The different names in order, with 9 before 10, and each row's place among them."""
    names = sorted(set(texts), key=lambda name: (len(name) if name.isdecimal() else np.inf, name))
    codes = {name: code for code, name in enumerate(names)}
    return names, np.fromiter(map(codes.__getitem__, texts), np.int64, len(texts))
