"""The learner for actions that have names."""

from __future__ import annotations

import datetime
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from kinlearn.bandits.arguments import reward_vector
from kinlearn.bandits.decision_log import DecisionLog
from kinlearn.bandits.online import OnlineLearner
from kinlearn.bandits.results import Decision
from kinlearn.decider import arguments, notebook, playing, summaries, timing
from kinlearn.decider.arguments import Requests
from kinlearn.decider.model import Model, Refitted
from kinlearn.decider.state import online
from kinlearn.decider.state import rows as table
from kinlearn.decider.state.roster import Roster
from kinlearn.inputs import Bools, Floats, InputError, Ints, TaskId, Tasks, number, task_ids, whole
from kinlearn.storage.saveable import Tree
from kinlearn.tables import TableLike

Names = Sequence[TaskId] | Sequence[Sequence[TaskId]] | ArrayLike

# Once a caller gives ids, those that are made up start here, away from any that it counts up to.
_FAR_ID = 2**44


class Range(NamedTuple):
    """The ends of an interval for each expected reward."""

    low: Floats
    high: Floats


class Decider(OnlineLearner):
    """Chooses among named actions for many related tasks. Any method may be called from any thread.

    Names are strings or integers, and need no declaring. 17 and "17" are one name.

    Args:
        seed: the same seed and calls give the same decisions.
        reward: "binary" for rewards of 0 and 1, which get a logistic model, or "real". "auto" is
            binary until the first other value, and loses no row when it switches.
        floor: the share of play that is uniform, so that the log can be evaluated.
        half_life: the age at which a row counts half, in the unit of `time`; a timedelta is in
            seconds. If None, nothing is forgotten.
        max_pending: how many decisions may wait for a reward; past it the oldest expire.
        auto_refit: if False, only `refit` refits the model. Rewards count at once either way,
            but it takes a refit to learn the unit of real rewards: watch `refit_due`.

    Attributes:
        metadata: JSON values of your own, saved with the model.
        log: a `DecisionLog` that records every decision and reward, or None. It is not saved.
    """

    def __init__(
        self,
        *,
        seed: int | np.random.SeedSequence | None = None,
        reward: Literal["auto", "binary", "real"] = "auto",
        floor: float = 0.0,
        half_life: float | datetime.timedelta | None = None,
        max_pending: int = 2_000_000,
        auto_refit: bool = True,
    ) -> None:
        if not isinstance(reward, str) or reward not in ("auto", "binary", "real"):
            raise InputError(f'reward must be "auto", "binary" or "real", not {reward!r}')
        super().__init__(seed=seed, floor=floor, max_pending=max_pending, auto_refit=auto_refit)
        self._reward, self._has_own_ids = reward, False
        entropy = int(self._rng.integers(2**63))
        self._model = Model(reward != "real", arguments.duration(half_life), entropy)

    @property
    def reward(self) -> str:
        """The setting: "auto", "binary" or "real"."""
        return self._reward

    @property
    def binary(self) -> bool:
        """Whether the rewards are being modelled as 0 or 1."""
        return self._model.binary

    @property
    def half_life(self) -> float | None:
        """The age at which a row counts half. A new value takes effect at the next refit."""
        return self._model.half_life

    @half_life.setter
    def half_life(self, age: float | datetime.timedelta | None) -> None:
        with self._changing():
            self._model.half_life = arguments.duration(age)

    @property
    def rows(self) -> int:
        """How many rewards have been learned, less those of removed tasks."""
        return round(self._model.rows)

    @property
    def tasks(self) -> list[TaskId]:
        """The tasks seen or described so far, in order of arrival."""
        with self._lock:
            return list(self._model.tasks.index.ids)

    @property
    def actions(self) -> list[TaskId]:
        """The actions chosen, learned or described so far and not retired, in order of arrival."""
        with self._lock:
            names, retired = self._model.actions.index.ids, self._model.retired
            return [name for place, name in enumerate(names) if place not in retired]

    @property
    def retired(self) -> list[TaskId]:
        """The actions that are never chosen."""
        with self._lock:
            return [self._model.actions.index.ids[place] for place in sorted(self._model.retired)]

    def describe_tasks(self, table: TableLike) -> None:
        """Give tasks attributes, at any time. A new task then starts from those that are like it.

        Args:
            table: a path, a data frame, a dict of columns or a list of records, with a `task`
                column. The others hold numbers or categories, and may have gaps. Describing a task
                again replaces the given columns.
        """
        self._describe(table, "task")

    def describe_actions(self, table: TableLike) -> None:
        """Give actions attributes, at any time. This also revives a retired action.

        Args:
            table: as for `describe_tasks`, with an `action` column.
        """
        self._describe(table, "action")

    def _describe(self, table: TableLike, key: str) -> None:
        parts = arguments.descriptions(table, key)
        with self._changing():
            roster: Roster = self._model.tasks if key == "task" else self._model.actions
            for names, columns in parts:
                places = self._model.describe(roster, names, columns)
                if key == "action":
                    self._model.retired.difference_update(places.tolist())
        self._refit_if_due()

    def choose(
        self,
        tasks: Tasks,
        actions: Names,
        context: Any = None,
        available: ArrayLike | None = None,
        top: int | None = None,
        ids: Names | TaskId | None = None,
        time: Any = None,
    ) -> Decision:
        """Pick an action for one task, or for each of n.

        Args:
            tasks: a name, or n names.
            actions: the K names on offer to all, or (n, K).
            context: what else is known of each request: a dict of values or of columns, or a data
                frame. Values are numbers or categories, and may be missing.
            available: masks the actions, as (K,) or (n, K). A frame's columns go by name.
            top: pick this many different actions, for slots that count from 0. The action, the id
                and the propensity gain an axis; a propensity is given the slots above it.
            ids: your own id for each decision, in place of one that is made up. With `top`, give
                one for each slot, or one for each request to get "ID/SLOT".
            time: when the decisions are made, in seconds or as datetimes. Without it, time counts
                decisions and rows.
        """
        asked = arguments.requests(tasks, actions, context, available)
        size, slots = len(asked.tasks), 1 if top is None else whole("top", top, high=asked.shape[1])
        times = None if time is None else arguments.seconds(time, size)
        given = None if ids is None else arguments.given_ids(ids, size, top)
        self._check_batch(size * slots)
        timing.warn_of_a_leap(self._model, times)
        # Putting Ctrl-C off adds a tenth to a request. A plain one needs that only for new names.
        plain = not asked.context and given is None and self._log is None
        with self._lock if plain else self._changing():
            keys = None if given is None else self._unused_keys(given)
            contest = playing.Contest(self._model, asked, slots, self._pending.open + size)
            places, propensities = contest.rank(self._with_floor, self._rng)
            names = asked.names_at(places)
            if self._log is not None:  # first, so that a failed write opens no decision
                coming = self._pending.next_id + np.arange(size * slots) if keys is None else keys
                self._record(contest, coming, given, names, propensities, times)
            keys = self._open(asked, names, slots, times, keys)
        shape = (size,) * (not asked.single) + (slots,) * (top is not None)
        if not shape:
            return Decision(names[0], propensities.item(), (given or keys.tolist())[0], True)
        labels = keys if given is None else arguments.name_array(given)
        chosen = arguments.name_array(names).reshape(shape)
        return Decision(chosen, propensities.reshape(shape), labels.reshape(shape), True)

    def _unused_keys(self, given: list[TaskId]) -> Ints:
        keys = arguments.own_ids(given)
        repeated = np.ones(len(keys), dtype=np.bool_)
        repeated[np.unique(keys, return_index=True)[1]] = False
        if (taken := repeated | (self._pending.find(self._decision_ids(given))[0] >= 0)).any():
            raise InputError(f"ids holds {given[taken.argmax()]!r}, which is pending already")
        return keys

    def _record(
        self,
        contest: playing.Contest,
        keys: Ints,
        given: list[TaskId] | None,
        names: list[TaskId],
        propensities: Floats,
        times: Floats | None,
    ) -> None:
        if not isinstance(self._log, DecisionLog):
            raise InputError(f"a Decider's log must be a DecisionLog, not {self._log!r}")
        events = contest.events(keys, names, propensities)
        for place, event in enumerate(events):
            if given is not None:
                event["own_id"] = given[place]
            if times is not None:
                event["time"] = float(times[place // contest.slots])
        self._log._decided_by_name(events)

    def _open(
        self,
        asked: Requests,
        names: list[TaskId],
        slots: int,
        times: Floats | None,
        keys: Ints | None,
    ) -> Ints:
        """A pending decision's payload is its row's first columns, and then its context."""
        model, size = self._model, len(asked.tasks)
        if (places := model.find_known(asked.tasks, names)) is None:
            with self._changing():
                places = model.admit(asked.tasks, names)
        tasks, actions = places
        context = model.code_context(asked.context, asked.context_rows)
        payload = table.open_rows(actions, model.times(times, size), context)
        if keys is not None:
            self._has_own_ids = True
            if self._pending.next_id < _FAR_ID:
                self._pending.next_id += _FAR_ID
        self._pending.widen(payload.shape[1])
        return self._pending.add(tasks if slots == 1 else tasks.repeat(slots), payload, keys)

    def _rank(
        self,
        tasks: list[TaskId],
        actions: Names,
        context: Any,
        top: int | None,
        rng: np.random.Generator,
        given: list[int] | None = None,
        waiting: int = 1000,
    ) -> tuple[list[list[int]], list[list[float]]]:
        """Each request's places among `actions` and their propensities, for a caller that keeps its
        own pending decisions, of which `waiting` are open. `given` places are priced, not drawn."""
        # Each has the chances that it would have alone, so that it can be priced again later.
        asked = arguments.requests(tasks, actions, context, None)._replace(single=True)
        slots = 1 if top is None else whole("top", top, high=asked.shape[1])
        with self._lock:
            contest = playing.Contest(self._model, asked, slots, waiting + 1)
        places, propensities = contest.rank(self._with_floor, rng, given)
        return places.tolist(), propensities.tolist()

    def observe(self, ids: ArrayLike, rewards: ArrayLike, *, skip_unknown: bool = False) -> None:
        """Learn the rewards of earlier decisions: late, in parts and in any order.

        Args:
            ids: the `id` of each decision, in any shape.
            rewards: one number for each.
            skip_unknown: pass over ids that are not pending, so that a retry is safe. Otherwise
                one such id refuses the whole call.
        """
        names, shape = ([ids], ()) if type(ids) is int else arguments.flat_names("ids", ids)
        if len(shape) > 1 and np.shape(rewards) == shape:
            rewards = np.ravel(rewards)
        values = reward_vector(rewards, len(names))
        self._check_rewards(values)
        self._observe(names, self._decision_ids(names), values, skip_unknown)

    def is_pending(self, ids: ArrayLike) -> Bools:
        """Whether `observe` would take each of these `ids`."""
        names, shape = arguments.flat_names("ids", ids)
        return super().is_pending(names).reshape(shape or 1)

    def _decision_ids(self, ids: Any) -> Ints:
        issued = [each if type(each) is int and 0 <= each < 2**63 else -1 for each in ids]
        keys = np.array(issued, dtype=np.int64)
        if self._has_own_ids:
            own = arguments.own_ids(ids)
            with self._lock:
                keys = np.where((keys < 0) | (self._pending.find(own)[0] >= 0), own, keys)
        return keys

    def _refusal(self, ids: Any, keys: Ints, row: int) -> InputError:
        if keys[row] >= 0 and not self._has_own_ids:
            return super()._refusal(ids, keys, row)
        return InputError(
            f"decision id {ids[row]!r} in row {row} is not pending, or is given twice"
        )

    def _check_rewards(self, rewards: Floats) -> None:
        if self._reward == "binary" and (other := rewards * (1 - rewards) != 0).any():
            raise InputError(
                f"rewards holds {rewards[other.argmax()]:g} in row {other.argmax()}, but this "
                'decider has reward="binary", which takes 0 and 1'
            )

    def _learn_decided(self, ids: Ints, rows: Ints, payload: Floats, rewards: Floats) -> None:
        payload[:, table.TASK] = rows
        self._model.learn(table.new_rows(payload, rewards))

    def learn(
        self,
        log: TableLike,
        context: Sequence[str] | None = None,
        time: str | None = None,
        slot: str | None = None,
        weight: str | None = None,
    ) -> None:
        """Learn from history.

        Args:
            log: a path, a data frame, a dict of columns or a list of records, with the columns
                `task`, `action` and `reward`.
            context: the columns that were known before each decision.
            time: the column of each decision's time. Without it, rows are in order of time, unless
                they are plainly sorted by reward or a `weight` makes them a table of counts.
            slot: the column of each action's slot, from 0.
            weight: the column that says how many such rows each row stands for, each with exactly
                that reward. So give a rate of clicks as a row of ones and a row of zeros.
        """
        roles = {"time": time, "slot": slot, "weight": weight}
        past = arguments.history(log, () if context is None else context, roles)
        self._check_rewards(past.rewards)
        timing.warn_of_a_leap(self._model, past.times)
        with self._changing():
            model, size = self._model, len(past.tasks)
            codes = model.code_context(past.context, size)
            decisions = np.empty((size, table.WEIGHT + codes.shape[1]))
            decisions[:, table.TASK], decisions[:, table.ACTION] = model.admit(
                past.tasks, past.actions
            )
            decisions[:, table.SLOT], decisions[:, table.WEIGHT :] = past.slots, codes
            decisions[:, table.TIME] = model.times(past.times, size)
            if past.times is None and timing.has_no_order(decisions, past, model.half_life):
                decisions[:, table.TIME] = model.clock
            rows = table.new_rows(decisions, past.rewards, past.weights)
            if len(rows := rows[rows[:, table.WEIGHT] > 0]):
                model.learn(rows)
        del past, codes, decisions, rows  # the refit needs their memory
        self._refit_if_due()

    def predict(self, tasks: Tasks, actions: Names, context: Any = None) -> Floats:
        """The expected reward of each action in the first slot: (n, K), or (K,) for one bare task.

        `tasks`, `actions` and `context` are as in `choose`. It changes nothing.
        """
        asked = arguments.requests(tasks, actions, context, None)
        with self._lock:
            belief, units = playing.belief(self._model, asked), self._model.posterior.units
        return asked.shaped(
            units.expected_reward(belief[:, :, online.MEAN], belief[:, :, online.VARIANCE])
        )

    def interval(
        self, tasks: Tasks, actions: Names, context: Any = None, level: float = 0.95
    ) -> Range:
        """`low` and `high`, between which each expected reward lies with probability `level`.

        `tasks`, `actions`, `context` and the shapes are as in `predict`.
        """
        reach = float(ndtri((1 + number("level", level, high=1 - 1e-9, above=True)) / 2))
        asked = arguments.requests(tasks, actions, context, None)
        with self._lock:
            belief, units = playing.belief(self._model, asked), self._model.posterior.units
        low, high = units.interval(belief[:, :, online.MEAN], belief[:, :, online.VARIANCE], reach)
        return Range(asked.shaped(low), asked.shaped(high))

    def probabilities(
        self, tasks: Tasks, actions: Names, context: Any = None, available: ArrayLike | None = None
    ) -> Floats:
        """The chance that the same call to `choose` would put each action in the first slot.

        It changes nothing. Play spreads as more decisions wait for their rewards, so the chances
        depend on how many are pending, and on how many tasks are asked about at once. `tasks`,
        `actions`, `context` and `available` are as in `choose`.
        """
        asked = arguments.requests(tasks, actions, context, available)
        with self._lock:
            contest = playing.Contest(self._model, asked, 1, self._pending.open + len(asked.tasks))
        return asked.shaped(contest.chances(self._with_floor))

    def retire(self, actions: Tasks) -> None:
        """Never choose these `actions`, a name or a list, even if they are offered.

        Their rows and pending rewards still count, and describing one revives it.
        """
        names = task_ids(actions, "actions")[0]
        with self._changing():
            self._model.retired.update(self._model.admit([], names)[1].tolist())

    def remove(self, tasks: Tasks) -> None:
        """Erase these `tasks`, a name or a list: their rows, attributes and pending decisions.

        The model is then fitted again from nothing, so that no trace of them stays in it.
        """
        self._remove(tasks)
        self.refit(afresh=True)

    def _remove(self, tasks: Tasks) -> None:
        """`remove` without its refit, which the caller must see to."""
        names = task_ids(tasks)[0]
        with self._changing():
            places = self._model.tasks.index.find(names)
            if (places < 0).any():
                unknown = names[places.argmin()]
                raise InputError(f"tasks holds {unknown!r}, which this model has not seen")
            self._model.remove(places, self._renumber_pending)
            self._abandon_refits()

    def _renumber_pending(self, new_places: Ints) -> Floats:
        self._pending.renumber(new_places)
        return self._pending.payload[self._pending.open_places(), table.WEIGHT :]

    def by_action(self) -> summaries.ActionSummary:
        """What has been learned of each action: its expected reward for a typical task."""
        with self._lock:
            return summaries.by_action(self._model)

    def by_task(self, tasks: Tasks | None = None) -> summaries.TaskSummary:
        """What has been learned of these `tasks`, or of all: each one's best action."""
        with self._lock:
            return summaries.by_task(
                self._model, self.tasks if tasks is None else task_ids(tasks)[0]
            )

    def by_attribute(self) -> summaries.AttributeSummary:
        """What each attribute and each column of context does to the rewards, and to the choice."""
        with self._lock:
            return summaries.by_attribute(self._model)

    @property
    def refit_due(self) -> bool:
        """Whether the rows since the last refit would repay another."""
        return self._model.refit_due()

    def _begin_refit(self, afresh: bool) -> Callable[[], Refitted] | None:
        return self._model.begin_refit(afresh)

    def _adopt(self, fitted: Refitted) -> None:
        known = self._model.wild
        self._model.adopt(fitted)
        if self._model.wild > known == 0:
            fence = self._model.posterior.fence
            warnings.warn(
                f"Rewards far outside the usual range, {fence.usual_low:g} to "
                f"{fence.usual_high:g}, count as its nearer end; {self._model.wild:,} did so far",
                stacklevel=2,
            )

    def _snapshot(self) -> Tree:
        with self._lock:
            snapshot = super()._snapshot()
            snapshot["options"] |= {"reward": self._reward, "half_life": self.half_life}
            return snapshot | {"has_own_ids": self._has_own_ids, "model": self._model.snapshot()}

    def __setstate__(self, snapshot: Tree) -> None:
        Decider.__init__(self, **snapshot["options"])
        model = self._model = Model.from_snapshot(snapshot["model"], self.half_life)
        self._has_own_ids = snapshot["has_own_ids"]
        self._restore(snapshot, len(model.tasks))
        if self._pending.open:
            payload = self._pending.payload[self._pending.open_places()]
            rows = table.new_rows(payload, np.zeros(len(payload)))
            table.check(rows, len(model.tasks), len(model.actions), rows.shape[1] - table.CONTEXT)

    def __repr__(self) -> str:
        model, kind = self._model, "0/1" if self.binary else "real"
        rank = model.posterior.tasks.rank
        return (
            f"Decider with {len(model.tasks):,} tasks, {len(model.actions):,} actions and "
            f"{self.rows:,} {kind} rewards; tasks differ along {rank} "
            f"shared direction{'s' * (rank != 1)}"
        )

    def _repr_html_(self) -> str:
        return notebook.portrait(self)
