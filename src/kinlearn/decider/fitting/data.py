"""The rows of one refit, in the model's units and arranged by cell."""

import numpy as np

from kinlearn.decider import settings
from kinlearn.decider.fitting.passes import Layout
from kinlearn.decider.state import cells
from kinlearn.decider.state import rows as table
from kinlearn.decider.state.units import Units
from kinlearn.features.centred import Features
from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.sums import sum_by


class Data:
    """`rows` must be in order of task, and then of action. Cell 0 is the blank one, with no rows.

    Tasks and actions are given by their rows in a `Side`.
    """

    def __init__(
        self, rows: Floats, weights: Floats, periods: Ints, units: Units, context: Features
    ) -> None:
        self.weights, self.periods, self.units = weights, periods, units
        self.tasks = table.places(rows, table.TASK) + 1
        self.actions = table.places(rows, table.ACTION) + 1
        self.slots = np.minimum(table.places(rows, table.SLOT), settings.MAX_SLOTS - 1)
        self.offsets = rows[:, table.OFFSET] / units.scale
        origin = 0.0 if units.binary else units.centre
        self.rewards = (rows[:, table.REWARD] - origin) / units.scale
        self.variances = rows[:, table.VARIANCE] / units.scale**2
        self.terms = context.of(rows[:, table.CONTEXT :])
        self.variable = np.append(-1, context.variable)  # that of each term

        keys = self.tasks * cells.ACTIONS + self.actions
        first = np.diff(keys, prepend=0) != 0
        self.keys, self.cells = np.append(0, keys[first]), np.cumsum(first)
        starts = np.concatenate([[0], np.flatnonzero(first), [len(rows)]])
        self.layout = Layout(*np.divmod(self.keys, cells.ACTIONS), starts)
        self.cell_rows = sum_by(self.cells, weights)

        # The share of the rewards that differ from the usual one. Effects are that much smaller
        # beside the noise, and variances that much harder to judge.
        ties = (
            (0.0,)
            if units.binary
            else (_tied(rows, weights, end) for end in (table.LOW, table.HIGH))
        )
        self.eventful = 1 - max(ties)

    def by_cell(self, values: Floats) -> Floats:
        """The sum of the rows of `values` in each cell."""
        sums = np.add.reduceat(values, self.layout.starts[:-1])
        sums[cells.BLANK] = 0
        return np.asarray(sums)

    def scores(self, coefficients: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.terms, coefficients[self.cells]))


def repeat_share(sizes: Floats) -> float:
    """How far groups of these many rows tell their own effects from the noise, from 0 to 1."""
    repeats = np.maximum(sizes[sizes > 0] - 1, 0).mean()
    return float(repeats / (repeats + settings.TELLING_REPEATS))


def _tied(rows: Floats, weights: Floats, end: int) -> float:
    """About the share of all rewards that equal the usual low, or high, `end` of a row."""
    value, variances = np.median(rows[:, end]), rows[:, table.VARIANCE]
    away = variances + (rows[:, table.REWARD] - value) ** 2
    shares = (rows[:, end] == value) * np.where(away > 0, variances / (away + 1e-300), 1.0)
    return float(weights @ shares / (weights.sum() + 1))
