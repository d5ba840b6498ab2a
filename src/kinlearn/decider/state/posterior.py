"""All that a decider believes: what a refit produces, and what each later row updates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from kinlearn.decider.state import cells, online
from kinlearn.decider.state.cells import Cells
from kinlearn.decider.state.rows import CONTEXT, REWARD, WEIGHT
from kinlearn.decider.state.side import Side
from kinlearn.decider.state.units import Fence, Units
from kinlearn.features.contrasts import Contrasts
from kinlearn.inputs import Floats, Ints

_ROWS_AT_ONCE = 65_536  # so that the room reserved for new cells stays small


@dataclass
class Posterior:
    """`online.Arrays` describes the arrays. Names are given by their places; -1 is a new one."""

    tasks: Side
    actions: Side
    contrasts: Contrasts
    units: Units
    fence: Fence
    own_variance: Floats
    slots: Floats
    common: Floats
    cells: Cells
    cell_count: int

    @cached_property
    def arrays(self) -> online.Arrays:
        return online.Arrays(
            self.tasks.vectors(),
            self.actions.vectors(),
            self.tasks.traits,
            self.actions.traits,
            *self.cells,
            self.own_variance,
            self.slots,
            self.common,
            self.units.binary,
            self.units.centre,
        )

    def _arrays_moved(self) -> None:
        vars(self).pop("arrays", None)

    def grow(self, tasks: int, actions: int) -> None:
        """Make room for this many names."""
        for side, names in (self.tasks, tasks), (self.actions, actions):
            if names >= side.size:
                side.grow(names + 1)
                self._arrays_moved()

    def keep_tasks(self, kept: Ints) -> None:
        rows = np.append(0, kept + 1)
        new_rows = np.full(self.tasks.size, -1)
        new_rows[rows] = np.arange(len(rows))
        keys, values = self.cells.contents()
        tasks, columns = np.divmod(keys, cells.COLUMNS)
        held = new_rows[tasks] >= 0
        self.cells = Cells.holding((new_rows[tasks] * cells.COLUMNS + columns)[held], values[held])
        self.cell_count = int(held.sum())
        self.tasks.select(rows)
        self._arrays_moved()

    def score(self, tasks: Ints, actions: Ints, context: Floats) -> Floats:
        """See `online.score`."""
        return online.score(self.arrays, tasks + 1, actions + 1, *self.contrasts.of(context))

    def learn(self, rows: Floats, weights: Floats) -> None:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE].copy()
            part[:, WEIGHT] = weights[start : start + _ROWS_AT_ONCE]
            part[:, REWARD] = self._in_units(part[:, REWARD])
            terms, values = self.contrasts.of(np.ascontiguousarray(part[:, CONTEXT:]))
            if 2 * (self.cell_count + terms.size) > len(self.cells.keys):
                self.cells = Cells.holding(*self.cells.contents(), spare=terms.size)
                self._arrays_moved()
            self.cell_count += online.learn(self.arrays, part, terms, values)

    def _in_units(self, rewards: Floats) -> Floats:
        """What does not fit the units is drawn in, until a refit has judged it."""
        if self.units.binary:
            return np.minimum(np.maximum(rewards, 0.0), 1.0)
        lowest, low, high, highest = self.fence
        rewards = np.where(rewards > highest, high, np.where(rewards < lowest, low, rewards))
        return (rewards - self.units.centre) / self.units.scale

    def check(self, tasks: int, actions: int, variables: int) -> None:
        """Kernels do not check their indexes, so the arrays of a file are checked here."""
        contrasts, terms = self.contrasts, len(self.own_variance)
        sound = self.slots.shape[1:] == (2,) and len(self.slots) > 0 and self.common.shape == (6,)
        for side, other, shape in (
            (self.tasks, self.actions, (tasks + 1, 1)),
            (self.actions, self.tasks, (actions + 1, terms)),
        ):
            sound &= 0 < side.own <= side.free and side.rank == other.rank
            sound &= side.mean.shape == (*shape, side.free + other.own)
            sound &= side.covariance.shape == (*shape, side.free, side.free)
            sound &= side.traits.shape == (shape[0], 4)
        variable, start, levels = contrasts.fields[1:].T
        sound &= ((variable >= 0) & (variable < variables) & (start >= 0) & (-levels < terms)).all()
        sound &= (start + np.maximum(levels, 1) <= len(contrasts.leaves)).all()
        for first, count in zip(start, np.maximum(levels, 0), strict=True):
            sound &= np.isin(contrasts.leaves[first : first + count, 0], range(terms)).all()
        if not sound or contrasts.leaves.shape[1:] != (2,):
            raise ValueError("the parts of its posterior differ in size")

    def snapshot(self) -> dict[str, Any]:
        keys, values = self.cells.contents()
        return {
            "tasks": self.tasks.snapshot(),
            "actions": self.actions.snapshot(),
            "contrasts": self.contrasts._asdict(),
            "units": self.units._asdict(),
            "fence": list(self.fence),
            "own_variance": self.own_variance.copy(),
            "slots": self.slots.copy(),
            "common": self.common.copy(),
            "cells": {"keys": keys, "values": values},
        }

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any]) -> Self:
        return cls(
            Side.from_snapshot(snapshot["tasks"]),
            Side.from_snapshot(snapshot["actions"]),
            Contrasts(**snapshot["contrasts"]),
            Units(**snapshot["units"]),
            Fence(*snapshot["fence"]),
            snapshot["own_variance"].copy(),
            snapshot["slots"].copy(),
            snapshot["common"].copy(),
            Cells.holding(snapshot["cells"]["keys"], snapshot["cells"]["values"]),
            len(snapshot["cells"]["keys"]),
        )
