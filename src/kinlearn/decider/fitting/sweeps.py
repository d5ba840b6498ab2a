"""Coordinate ascent on the variational bound; docs/maths/decider.md gives the model.

Each cell's own effect is integrated out, so a cell acts on its task and its action as one
observation. Every step is shortened until it must raise its objective, so a fit cannot diverge.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from kinlearn.decider import settings
from kinlearn.decider.fitting.data import Data
from kinlearn.decider.fitting.drift import Drift, fit_drift
from kinlearn.decider.fitting.population import learn_priors, recentre
from kinlearn.decider.fitting.start import Names
from kinlearn.decider.fitting.variances import stepped
from kinlearn.decider.state import bilinear
from kinlearn.decider.state.side import NOISE, ROWS, STRAY, Side, with_constant
from kinlearn.decider.state.units import flattening
from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.sums import sum_by

_LARGEST_NOISE_CHANGE = 20.0  # in one sweep


class Party:
    """A side, with its place in the data."""

    def __init__(
        self, side: Side, names: Names, of_rows: Ints, of_cells: Ints, vectors: Ints
    ) -> None:
        self.side, self.names = side, names
        self.of_rows, self.of_cells, self.vectors = of_rows, of_cells, vectors
        self.seen = np.flatnonzero(np.bincount(of_rows))
        self.design = with_constant(names.features.of(names.codes[self.seen]))

    def by_row(self, values: Floats) -> Floats:
        """The sum of `values` over each name's rows."""
        return sum_by(self.of_rows, values, self.side.size)

    def by_cell(self, values: Floats) -> Floats:
        return sum_by(self.of_cells, values, self.side.size)


class Evidence(NamedTuple):
    """What each cell's rows say of its shared prediction s: exp(pull s - weight s^2 / 2)."""

    weight: Floats
    pull: Floats
    keep: Floats  # the share of s in the cell's coefficient
    stray: Floats  # the prior variance of the rest
    precision: Floats  # of the rows alone
    curvature: Floats  # of each row


class Sweeps:
    """The state of a refit. `coefficients` are the cells', and `scores` are the rows'."""

    coefficients: Floats
    keep: Floats
    scores: Floats
    score_variances: Floats
    shared_variances: Floats

    def __init__(self, data: Data, tasks: Party, actions: Party) -> None:
        self.data, self.tasks, self.actions = data, tasks, actions
        self.binary = data.units.binary
        self.typical_own = np.full(data.n_terms, settings.TYPICAL_OWN * settings.CONTEXT_SHARE)
        self.typical_own[0] = settings.TYPICAL_OWN
        self.own_variance = self.typical_own.copy()
        self.noise = 1 - settings.TYPICAL_EFFECT
        self.slots = np.zeros((data.slots.max() + 1, 2))
        self.drift = Drift(np.zeros(data.periods.max() + 1), 0.0, 0.0)

    def begin(self, keep: Floats, own: Floats) -> None:
        """Start from the sides as they are, and these parts of the cells' coefficients."""
        data = self.data
        self.keep, self.coefficients = keep, keep * self.shared() + own
        self.scores = data.to_rows @ self.coefficients + data.offsets
        self.scores += self.slots[data.slots, 0] + self.drift.levels[data.periods]
        self._measure_doubt()

    def shared(self) -> Floats:
        return bilinear.products(*self._pair(self.tasks, self.actions))

    def _pair(
        self, mine: Party, other: Party
    ) -> tuple[bilinear.Vectors, Ints, bilinear.Vectors, Ints]:
        return mine.side.vectors(), mine.vectors, other.side.vectors(), other.vectors

    def sweep(self) -> None:
        self.step(self.actions, self.tasks)
        self.step(self.tasks, self.actions)
        recentre(self.tasks.side, self.tasks.seen, self.actions.side, self.actions.seen)
        self._measure_doubt()
        self.step_common_effects()
        self._learn_variances()

    def _noise_variances(self) -> Floats:
        of_tasks = self.tasks.side.traits[self.data.tasks, NOISE]
        return np.asarray(
            self.noise * of_tasks * self.actions.side.traits[self.data.actions, NOISE]
        )

    def _strays(self) -> Floats:
        data, traits = self.data, self.tasks.side.traits
        of_tasks = (traits[:, NOISE] * traits[:, STRAY])[data.cell_tasks]
        of_actions = self.actions.side.traits[data.cell_actions, NOISE]
        return np.asarray(self.own_variance[data.cell_terms] * of_tasks * of_actions)

    def _slopes(self) -> tuple[Floats, Floats]:
        """The gradient and the curvature of each row's expected log likelihood in its score."""
        data = self.data
        if not self.binary:
            curvature = data.weights / self._noise_variances()
            return curvature * (data.rewards - self.scores), curvature
        slope = flattening(self.score_variances)
        rates = expit(slope * (data.units.centre + self.scores))
        return data.weights * (data.rewards - rates), data.weights * slope * (
            rates * (1 - rates) + 1e-12
        )

    def evidence(self) -> Evidence:
        gradient, curvature = self._slopes()
        precision, stray = self.data.squares_to_cells @ curvature, self._strays()
        keep = 1 / (1 + stray * precision)
        pull = keep * (precision * self.coefficients + self.data.to_cells @ gradient)
        return Evidence(keep * precision, pull, keep, stray, precision, curvature)

    def step(self, mine: Party, other: Party) -> None:
        """A Newton step for every name of one side, with its cells; then one for their priors."""
        side, evidence = mine.side, self.evidence()
        solved = bilinear.add_evidence(*self._pair(mine, other), evidence.weight, evidence.pull)
        priors = (each.reshape(solved.shape) for each in (side.prior_mean, side.prior_variance))
        bilinear.solve(side.vectors().covariance, solved, *priors)
        solved = solved.reshape(side.prior_mean.shape)
        means = side.mean[:, :, : side.free]
        change, means[:] = solved - means, solved
        cell_change = evidence.keep * self.shared() + evidence.stray * evidence.pull
        cell_change -= self.coefficients
        row_change = self.data.to_rows @ cell_change
        share = self._safe_share(mine, evidence, cell_change, row_change)
        means -= (1 - share)[:, None, None] * change
        self.coefficients += share[mine.of_cells] * cell_change
        self.scores += share[mine.of_rows] * row_change
        self.keep = evidence.keep
        learn_priors(side, mine.names, mine.seen, mine.design, solved, self.binary)

    def _safe_share(
        self, mine: Party, evidence: Evidence, cell_change: Floats, row_change: Floats
    ) -> Floats:
        """How much of its step each name may take."""
        excess = np.ones(mine.side.size)
        if self.data.n_terms > 1:  # the step took no account of cells that share rows
            supposed = mine.by_cell(evidence.precision * cell_change**2)
            actual = mine.by_row(evidence.curvature * row_change**2)
            excess = np.maximum(excess, actual / (supposed + 1e-300))
        if self.binary:
            np.maximum.at(excess, mine.of_rows, np.abs(row_change) / settings.LOGIT_STEP)
        return 1 / excess

    def _measure_doubt(self) -> None:
        self.shared_variances = bilinear.product_variances(*self._pair(self.tasks, self.actions))
        of_cells = self.keep * (self.keep * self.shared_variances + self._strays())
        self.score_variances = self.data.squares_to_rows @ of_cells

    def step_common_effects(self) -> None:
        """The slots' effects and the drifting level. Each averages zero."""
        data = self.data
        if len(self.slots) > 1:
            gradient, curvature = (sum_by(data.slots, each) for each in self._slopes())
            self.slots[:, 1] = 1 / (curvature + 1 / settings.SLOT_VARIANCE)
            effects = (curvature * self.slots[:, 0] + gradient) * self.slots[:, 1]
            effects -= np.average(effects, weights=curvature)
            self.slots[:, 0] = self._towards(self.slots[:, 0], effects, data.slots)
        if len(levels := self.drift.levels) > 1:
            gradient, curvature = (sum_by(data.periods, each) for each in self._slopes())
            drift = fit_drift(levels + gradient / curvature, curvature)
            self.drift = drift._replace(levels=self._towards(levels, drift.levels, data.periods))

    def _towards(self, effects: Floats, wanted: Floats, of_rows: Ints) -> Floats:
        change = wanted - effects
        if self.binary:
            change /= max(np.abs(change).max() / settings.LOGIT_STEP, 1)
        self.scores += change[of_rows]
        return effects + change

    def _learn_variances(self) -> None:
        data, tasks = self.data, self.tasks
        weight, pull, _, stray, *_ = self.evidence()
        exposure = stray * weight
        # Each cell's squared own effect over its prior variance, and what that is expected to be.
        sizes = stray * (pull - weight * self.shared()) ** 2
        expected = exposure * (1 - weight * self.shared_variances)
        if not self.binary:
            sizes /= self._learn_noise(sizes, expected)
        score, information = (
            sum_by(data.cell_terms, each, data.n_terms) for each in (sizes - expected, exposure**2)
        )
        wanted = stepped(
            self.own_variance, score, information, self.typical_own, self.actions.names.variable
        )
        if self.binary:
            self.own_variance = np.minimum(wanted, settings.LARGEST_LOGIT_VARIANCE)
        else:  # only repeats tell own effects from noise; without them the two keep their ratio
            self.own_variance *= (wanted / self.own_variance) ** data.repeat_share
        traits, usual = tasks.side.traits, settings.STRAY_CELLS
        sizes = traits[:, STRAY] * tasks.by_cell(sizes + exposure - expected)
        traits[:, STRAY] = (sizes + usual) / (tasks.by_cell(exposure) + usual)

    def _learn_noise(self, sizes: Floats, expected: Floats) -> float:
        """Rescale the noise and the own effects together, for all and then for each name.

        `sizes` and `expected` are the cells'. Returns the factor for all.
        """
        data, variances, rows = self.data, self._noise_variances(), self.data.weights.sum()
        squares = data.weights * (data.variances + (data.rewards - self.scores) ** 2) / variances
        freedom = data.weights * (1 - self.score_variances / variances)
        total, left = squares.sum() + sizes.sum(), freedom.sum() + expected.sum()
        change = 1 + (total - left) / max(left, rows / 2)
        change = min(max(change, 1 / _LARGEST_NOISE_CHANGE), _LARGEST_NOISE_CHANGE)
        # A few rows can be fitted exactly by accident.
        change = max(change, 1 / ((1 + rows) * self.noise))
        self.noise *= change
        self.own_variance *= change

        # Where rewards are mostly zero, a name that has had no luck must not pass for a quiet one.
        usual = settings.NOISE_ROWS / (1 - data.tied_share) ** 2
        for party in self.tasks, self.actions:
            traits = party.side.traits
            excess = party.by_row(squares / change - freedom) + party.by_cell(
                sizes / change - expected
            )
            held = traits[:, NOISE] * np.maximum(traits[:, ROWS] + excess, 0)
            factor = (held + usual) / (traits[:, ROWS] + usual) / traits[:, NOISE]
            traits[:, NOISE] *= factor
            if settings.NORMAL:
                mean = np.average(traits[:, NOISE], weights=traits[:, ROWS])
                traits[party.seen, NOISE] /= mean
                self.noise *= mean
                self.own_variance *= mean
            squares, sizes = squares / factor[party.of_rows], sizes / factor[party.of_cells]
        return float(change)
