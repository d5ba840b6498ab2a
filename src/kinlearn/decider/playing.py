"""From requests to ranked actions, with their propensities. Nothing here changes the model."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from kinlearn.decider.arguments import Requests
from kinlearn.decider.exploring import optimistic_draws
from kinlearn.decider.model import Model
from kinlearn.decider.state.posterior import CONSTANT_TERM
from kinlearn.exploration.base import draw
from kinlearn.exploration.contest import winning_chances
from kinlearn.inputs import Bools, Floats, InputError, Ints, TaskId

WithFloor: TypeAlias = Callable[[Floats, Bools], Floats]


def _places(model: Model, asked: Requests) -> tuple[Ints, Ints, Floats]:
    terms, features = CONSTANT_TERM, model.posterior.context
    if len(features.level):
        terms = features.of(model.context.code(asked.context, asked.context_rows, grow=False))
    actions = model.actions.index.find(asked.actions).reshape(asked.shape)
    return model.tasks.index.find(asked.tasks), actions, terms


def belief(model: Model, asked: Requests) -> Floats:
    """See `online.score`."""
    return model.posterior.score(*_places(model, asked))


class Contest:
    """The candidates of some requests, when `waiting` decisions have no reward, these included.

    Once built, it no longer reads the model.
    """

    def __init__(self, model: Model, asked: Requests, slots: int, waiting: int) -> None:
        self._asked, self.slots = asked, slots
        tasks, actions, context = _places(model, asked)
        self._offered = _offered(asked, actions, model.retired, slots)
        posterior, count, distinct = model.posterior, asked.shape[1], 1
        # Requests that differ only in their task are scored once for each task.
        self._alike: Ints | None = None
        if len(tasks) > 1:
            distinct = 1 if asked.single else len(set(asked.tasks))
            if len(actions) == len(context) == 1 and asked.available is None:
                tasks, self._alike = np.unique(tasks, return_inverse=True)
        outstanding = max(waiting * slots, 1)
        traffic = (
            model.rows / outstanding,
            (outstanding - 1) / max(model.in_play[1], count),
            max(outstanding / max(model.in_play[0], distinct) - 1, 0.0) / count,
        )
        self._draws = np.empty((2, len(tasks), count))
        optimistic_draws(
            posterior.score(tasks, actions, context),
            posterior.tasks.free + count * len(posterior.cells.own.variance),
            traffic,
            self._draws,
        )

    def chances(self, with_floor: WithFloor, left: Bools | None = None) -> Floats:
        """For the first slot, or among the candidates that are `left` for a later one."""
        draws, offered = self._draws, self._offered if left is None else left
        if self._alike is not None and left is None:
            chances = winning_chances(draws[0], draws[1], offered[: draws.shape[1]])
            return with_floor(chances[self._alike], offered)
        if self._alike is not None:
            draws = draws.take(self._alike, axis=1)
        return with_floor(winning_chances(draws[0], draws[1], offered), offered)

    def rank(
        self, with_floor: WithFloor, rng: np.random.Generator, given: list[int] | None = None
    ) -> tuple[Ints, Floats]:
        """Each slot's place among the actions and its propensity, both (n, slots).

        Places that are `given` are priced instead of drawn.
        """
        size, left = len(self._offered), None
        if self.slots == 1 and given is None:
            chosen, chance = draw(self.chances(with_floor), rng.random(size))
            return chosen[:, None], chance[:, None]
        places, propensities = np.empty((size, self.slots), np.int64), np.empty((size, self.slots))
        for slot in range(self.slots):
            if slot:
                left = self._offered.copy() if left is None else left
                left[np.arange(size), places[:, slot - 1]] = False
            chances = self.chances(with_floor, left)
            if given is None:
                places[:, slot], propensities[:, slot] = draw(chances, rng.random(size))
            else:
                places[:, slot], propensities[:, slot] = given[slot], chances[:, given[slot]]
        return places, propensities

    def events(self, ids: Ints, names: list[TaskId], propensities: Floats) -> list[dict[str, Any]]:
        """What the decision log says of each slot of each request."""
        asked, events = self._asked, []
        context = {name: list(values) for name, values in asked.context.items()}
        for row, task in enumerate(asked.tasks):
            first = row % asked.shape[0] * asked.shape[1]
            offered = [asked.actions[first + k] for k in np.flatnonzero(self._offered[row])]
            cells = {name: values[row % len(values)] for name, values in context.items()}
            known = {name: value for name, value in cells.items() if value == value}
            events += [
                {
                    "id": int(ids[row * self.slots + slot]),
                    "task": task,
                    "action": names[row * self.slots + slot],
                    "propensity": float(propensities[row, slot]),
                    "slot": slot,
                    "actions": offered,
                    "context": dict.fromkeys(cells) | known,
                }
                for slot in range(self.slots)
            ]
        return events


def _offered(asked: Requests, actions: Ints, retired: set[int], slots: int) -> Bools:
    """Which candidates may be chosen, (n, K). A name that is listed twice counts once."""
    size, count = len(asked.tasks), asked.shape[1]
    offered = np.empty((size, count), np.bool_)
    offered.fill(True)  # np.ones takes twice as long, on the path of every request
    if asked.available is not None:
        offered &= asked.available
    places = actions.ravel().tolist()
    if not retired.isdisjoint(places):
        offered &= ~np.fromiter(map(retired.__contains__, places), np.bool_).reshape(asked.shape)
    elif asked.available is None and len(set(places)) == len(places):
        return offered
    if -1 in places:  # new names have no place to tell them apart by
        codes: dict[str, int] = {}
        places = [codes.setdefault(str(name), len(codes)) for name in asked.actions]
    keys = np.where(offered, np.reshape(places, asked.shape), -1)
    order = np.argsort(keys, axis=1, kind="stable")
    rows, later = np.nonzero(np.diff(np.take_along_axis(keys, order, axis=1), axis=1) == 0)
    offered[rows, order[rows, later + 1]] = False
    if (short := offered.sum(axis=1) < slots).any():
        raise InputError(
            f"actions has {offered[short.argmax()].sum()} left to choose from"
            + f" in row {short.argmax()}" * (size > 1)
            + f", for {slots} slots" * (slots > 1)
            + "; the others are retired, unavailable or listed twice"
        )
    return offered
