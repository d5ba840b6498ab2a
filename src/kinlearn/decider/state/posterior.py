"""All that a decider believes: what a refit produces, and what each later row updates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from kinlearn.decider.state import online
from kinlearn.decider.state.cells import Cells
from kinlearn.decider.state.rows import CONTEXT
from kinlearn.decider.state.side import Side
from kinlearn.decider.state.units import Fence, Units
from kinlearn.features.centred import Features
from kinlearn.inputs import Floats, Ints

_ROWS_AT_ONCE = 16_384  # so that the room reserved for new cells stays small
CONSTANT_TERM = np.ones((1, 1))  # of every row, while no context bears on the rewards


@dataclass
class Posterior:
    """`online.Arrays` describes the arrays. Names are given by their places; -1 is a new one.

    Scoring and learning share their scratch, so one thread at a time may do either.
    """

    tasks: Side
    actions: Side
    cells: Cells
    context: Features
    units: Units
    fence: Fence
    slots: Floats
    common: Floats

    @cached_property
    def arrays(self) -> online.Packed:
        arrays = online.Arrays(
            self.tasks.vectors(),
            self.actions.vectors(),
            self.cells.own,
            self.tasks.traits,
            self.actions.traits,
            self.cells.table,
            self.cells.keys,
            self.cells.rows,
            self.slots,
            self.common,
            self.units.binary,
            self.units.centre,
            self.units.scale,
            tuple(map(float, self.fence)),
        )
        return online.pack(arrays)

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
        self.cells = self.cells.renumbered(new_rows)
        self.tasks.select(rows)
        self._arrays_moved()

    def score(self, tasks: Ints, actions: Ints, terms: Floats) -> Floats:
        """See `online.score`."""
        count = actions.shape[1]
        belief = np.empty((len(tasks), count, online.ENTRIES))
        online.score(self.arrays, tasks, actions, terms, np.empty((count, self.tasks.free)), belief)
        return belief

    def learn(self, rows: Floats) -> None:
        """Learn rows whose weights are as of now."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE]
            if self.cells.reserve(len(part)):
                self._arrays_moved()
            terms = self.context.of(part[:, CONTEXT:]) if len(self.context.level) else CONSTANT_TERM
            self.cells.size = online.learn(self.arrays, part, terms, self.cells.size)

    def check(self, tasks: int, actions: int) -> None:
        """Kernels do not check their indexes, so the arrays of a file are checked here."""
        sound = self.slots.shape[1:] == (2,) and len(self.slots) > 0 and self.common.shape == (6,)
        for side, other, names, terms in (
            (self.tasks, self.actions, tasks + 1, 1),
            (self.actions, self.tasks, actions + 1, 1 + len(self.context.level)),
        ):
            sound &= 0 < side.own <= side.free and side.rank == other.rank
            sound &= side.mean.shape == (names, terms, side.free + other.own)
            sound &= side.covariance.shape == (names, terms * side.free, terms * side.free)
            sound &= side.traits.shape == (names, 4)
        if not sound:
            raise ValueError("the parts of its posterior differ in size")

    def snapshot(self) -> dict[str, Any]:
        return {
            "tasks": self.tasks.snapshot(),
            "actions": self.actions.snapshot(),
            "cells": self.cells.snapshot(),
            "context": self.context._asdict(),
            "units": self.units._asdict(),
            "fence": list(self.fence),
            "slots": self.slots.copy(),
            "common": self.common.copy(),
        }

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any]) -> Self:
        context = Features(**snapshot["context"])
        return cls(
            Side.from_snapshot(snapshot["tasks"]),
            Side.from_snapshot(snapshot["actions"]),
            Cells.from_snapshot(snapshot["cells"], 1 + len(context.level)),
            context,
            Units(**snapshot["units"]),
            Fence(*snapshot["fence"]),
            snapshot["slots"].copy(),
            snapshot["common"].copy(),
        )
