"""From requests to ranked actions, with their propensities. Nothing here changes the model."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from kinlearn.decider import settings
from kinlearn.decider.arguments import Requests
from kinlearn.decider.exploring import optimistic_draws
from kinlearn.decider.model import Model
from kinlearn.decider.state.side import ROWS
from kinlearn.exploration.base import draw
from kinlearn.exploration.contest import winning_chances
from kinlearn.inputs import Bools, Floats, InputError, Ints, TaskId

WithFloor: TypeAlias = Callable[[Floats, Bools], Floats]


def _places(model: Model, asked: Requests) -> tuple[Ints, Ints, Floats]:
    return (
        model.tasks.index.find(asked.tasks),
        model.actions.index.find(asked.actions).reshape(asked.shape),
        model.context.code(asked.context, asked.context_rows, grow=False),
    )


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
        posterior, count = model.posterior, asked.shape[1]
        distinct = 1 if asked.single else len(set(asked.tasks))
        self._draws = optimistic_draws(
            posterior.score(tasks, actions, context),
            posterior.tasks.traits[tasks + 1, ROWS],
            posterior.tasks.free,
            waiting * slots / max(model.in_play[1], count),
            waiting * slots / max(model.in_play[0], distinct, 1) / count,
            np.array(
                [
                    settings.ACTION_OPTIMISM,
                    settings.ACTION_DRAW,
                    settings.TASK_DRAW,
                    settings.TASK_WIDTH,
                    settings.CELL_WIDTH,
                ]
            ),
        )

    def chances(self, with_floor: WithFloor, offered: Bools | None = None) -> Floats:
        offered = self._offered if offered is None else offered
        return with_floor(winning_chances(self._draws[0], self._draws[1], offered), offered)

    def rank(
        self, with_floor: WithFloor, rng: np.random.Generator, given: list[int] | None = None
    ) -> tuple[Ints, Floats]:
        """Each slot's place among the actions and its propensity, both (n, slots).

        Places that are `given` are priced instead of drawn.
        """
        size, left = len(self._offered), self._offered.copy()
        places, propensities = np.empty((size, self.slots), np.int64), np.empty((size, self.slots))
        for slot in range(self.slots):
            if slot:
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
    offered = (
        np.ones((size, count), np.bool_) if asked.available is None else asked.available.copy()
    )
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
            f"actions leaves {offered[short.argmax()].sum()} to choose from in row "
            f"{short.argmax()}, for {slots} slot{'s' * (slots > 1)}; the others are retired, "
            "unavailable or listed twice"
        )
    return offered
