"""The rows of one refit, arranged by cell."""

import numpy as np
from scipy.sparse import csr_array

from kinlearn.decider import settings
from kinlearn.decider.state import cells
from kinlearn.decider.state import rows as table
from kinlearn.decider.state.units import Units
from kinlearn.features.contrasts import Contrasts
from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.sums import sum_by


class Data:
    """A row's score is the sum, over its cells, of the cell's coefficient times its term's value.

    Tasks and actions are given by their rows in a `Side`, and a column is a term of an action.
    """

    def __init__(
        self, rows: Floats, weights: Floats, periods: Ints, units: Units, contrasts: Contrasts
    ) -> None:
        self.weights, self.periods, self.units = weights, periods, units
        self.tasks = table.places(rows, table.TASK) + 1
        self.actions = table.places(rows, table.ACTION) + 1
        self.slots = np.minimum(table.places(rows, table.SLOT), settings.MAX_SLOTS - 1)
        self.offsets = rows[:, table.OFFSET] / units.scale
        origin = 0.0 if units.binary else units.centre
        self.rewards, self.lows, self.highs = (
            (rows[:, column] - origin) / units.scale
            for column in (table.REWARD, table.LOW, table.HIGH)
        )
        self.variances = rows[:, table.VARIANCE] / units.scale**2

        self.n_terms = len(contrasts.variable)
        terms, values = contrasts.of(np.ascontiguousarray(rows[:, table.CONTEXT :]))
        present = values != 0
        keys = (self.tasks * cells.COLUMNS + self.actions * self.n_terms)[:, None] + terms
        self.keys, places = np.unique(keys[present], return_inverse=True)
        self.cell_tasks, self.cell_columns = np.divmod(self.keys, cells.COLUMNS)
        self.cell_actions, self.cell_terms = np.divmod(self.cell_columns, self.n_terms)
        starts = np.append(0, np.cumsum(present.sum(axis=1)))
        # From cells to rows and back, with the values and with their squares.
        self.to_rows = csr_array((values[present], places, starts))
        self.squares_to_rows = self.to_rows.power(2)
        self.to_cells, self.squares_to_cells = self.to_rows.T, self.squares_to_rows.T
        self.cell_rows = sum_by(places, np.repeat(weights, np.diff(starts)))

        # What each cell holds beyond one row, and how far that goes to tell own effects from noise.
        repeats = np.maximum(self.cell_rows[self.cell_terms == 0] - 1, 0).mean()
        self.repeat_share = float(repeats / (repeats + settings.TELLING_REPEATS))
        self.tied_share = max(self._share_at(ends) for ends in (self.lows, self.highs))

    def _share_at(self, ends: Floats) -> float:
        """About the share of all rewards that equal the usual end of a row's range."""
        value = np.median(ends)
        away = self.variances + (self.rewards - value) ** 2
        shares = (ends == value) * np.where(away > 0, self.variances / (away + 1e-300), 1.0)
        return float(self.weights @ shares / (self.weights.sum() + 1))
