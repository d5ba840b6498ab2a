"""Coordinate ascent on the variational bound; docs/maths/decider.md gives the model.

The cells' own effects are integrated out. For real rewards each step is then an exact maximum. For
clicks it is a Newton step, cut to a length at which it cannot overshoot.
"""

import numpy as np

from kinlearn.decider import settings
from kinlearn.decider.fitting import passes
from kinlearn.decider.fitting.data import Data, repeat_share
from kinlearn.decider.fitting.drift import Drift, fit_drift
from kinlearn.decider.fitting.passes import Evidence, Layout
from kinlearn.decider.fitting.population import Party, learn_priors, recentre
from kinlearn.decider.fitting.variances import Slope, oddity, stepped
from kinlearn.decider.state import bilinear
from kinlearn.decider.state.bilinear import Vectors
from kinlearn.decider.state.cells import Own
from kinlearn.decider.state.logistic import click_rates
from kinlearn.decider.state.side import NOISE, ROWS, STRAY
from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.sums import sum_by

_LARGEST_NOISE_CHANGE = 20.0  # in one sweep


class Sweeps:
    """The state of a refit. `coefficients` are the cells', own effects included."""

    coefficients: Floats
    scores: Floats
    own: Own

    def __init__(self, data: Data, tasks: Party, actions: Party, own_terms: int) -> None:
        self.data, self.tasks, self.actions = data, tasks, actions
        self.binary = data.units.binary
        self.typical_own = np.full(own_terms, settings.TYPICAL_OWN * data.eventful)
        self.typical_own[1:] *= settings.CONTEXT_SHARE
        self.own_variance = self.typical_own.copy()
        self.noise = 1 - settings.TYPICAL_EFFECT * data.eventful
        self.slots = np.zeros((data.slots.max() + 1, 2))
        self.drift = Drift(np.zeros(data.periods.max() + 1), 0.0, 0.0)
        self.score_variances = np.zeros(len(data.weights))
        self._cell_repeats = repeat_share(data.cell_rows)

    def begin(self) -> None:
        """Start from the sides as they are."""
        self.coefficients = self.shared()
        self.scores = self.data.scores(self.coefficients) + self.data.offsets
        self.scores += self.slots[self.data.slots, 0]

    def sweep(self) -> None:
        self.step(self.actions)
        self.step(self.tasks)
        recentre(self.tasks, self.actions)
        own_doubts = self.measure_doubt()
        self._learn_variances(own_doubts)
        self.step_common_effects()

    def _sides(self) -> tuple[Layout, Vectors, Vectors]:
        return self.data.layout, self.tasks.side.vectors(), self.actions.side.vectors()

    def shared(self) -> Floats:
        return passes.shared_coefficients(*self._sides())

    def _noise_variances(self) -> Floats:
        of_tasks = self.noise * self.tasks.side.traits[:, NOISE]
        of_actions = self.actions.side.traits[:, NOISE]
        return np.asarray(of_tasks[self.data.tasks] * of_actions[self.data.actions])

    def _strays(self) -> Floats:
        layout, traits = self.data.layout, self.tasks.side.traits
        of_tasks = traits[:, NOISE] * traits[:, STRAY]
        return np.asarray(of_tasks[layout.tasks] * self.actions.side.traits[layout.actions, NOISE])

    def _slopes(self) -> tuple[Floats, Floats]:
        """The gradient and the curvature of each row's expected log likelihood in its score."""
        data = self.data
        if not self.binary:
            curvature = data.weights / self._noise_variances()
            return curvature * (data.rewards - self.scores), curvature
        rates, slope = click_rates(data.units.centre + self.scores, self.score_variances)
        curvature = data.weights * slope * (rates * (1 - rates) + 1e-12)
        return data.weights * (data.rewards - rates), curvature

    def evidence(self) -> Evidence:
        """What the rows say of the shared coefficients. It also brings `own` up to date."""
        data, (gradient, curvature) = self.data, self._slopes()
        rows = Evidence(
            data.terms, curvature, gradient + curvature * data.scores(self.coefficients)
        )
        evidence = Evidence(*map(np.empty_like, rows))
        gain = np.zeros((len(data.keys), len(self.own_variance), data.terms.shape[1]))
        self.own = Own(gain, np.zeros(gain.shape[:2]), self.own_variance)
        passes.condition(data.layout, self.own, self._strays(), rows, evidence)
        return evidence

    def own_effects(self, shared: Floats) -> Floats:
        return np.asarray(self.own.base - np.einsum("cjk,ck->cj", self.own.gain, shared))

    def step(self, mine: Party) -> None:
        """A step for every name of one side, with its cells; then one for their priors."""
        side = mine.side
        if self.binary:
            self._match_clicks()
        weigh = passes.weigh_tasks if mine is self.tasks else passes.weigh_actions
        solved = weigh(*self._sides(), self.evidence())
        priors = (each.reshape(solved.shape) for each in (side.prior_mean, side.prior_variance))
        bilinear.solve(side.covariance, solved, *priors)
        solved = solved.reshape(side.prior_mean.shape)
        means = side.mean[:, :, : side.free]
        change, means[:] = solved - means, solved
        means -= (1 - self.step_cells(mine.of_cells, side.size))[:, None, None] * change
        learn_priors(mine, solved, self.binary)

    def _match_clicks(self) -> None:
        """Move every score alike, so that as many clicks are expected as were seen.

        Among rare clicks, a small excess would pass for strong evidence that names differ.
        """
        side, seen = self.actions.side, self.actions.seen
        gradient, curvature = (each.sum() for each in self._slopes())
        # The prior of the overall mean keeps it finite where all rewards are alike.
        gradient -= side.prior_mean[seen, 0, 0].mean() / settings.BASE_VARIANCE
        shift = gradient / (curvature + 1 / settings.BASE_VARIANCE)
        shift = min(max(shift, -settings.LOGIT_STEP), settings.LOGIT_STEP)
        side.mean[seen, 0, 0] += shift
        side.prior_mean[seen, 0, 0] += shift
        self.coefficients[1:, 0] += shift
        self.scores += shift

    def step_cells(self, owners: Ints, count: int) -> Floats:
        """Move the cells toward the sides and `own`, and return how far each owner's could go."""
        change = self.shared()
        change[:, : len(self.own_variance)] += self.own_effects(change)
        change -= self.coefficients
        moves, lengths, of_rows = self.data.scores(change), np.ones(count), owners[self.data.cells]
        if self.binary:
            np.maximum.at(lengths, of_rows, np.abs(moves) / settings.LOGIT_STEP)
        self.coefficients += change / lengths[owners, None]
        self.scores += moves / lengths[of_rows]
        return 1 / lengths

    def measure_doubt(self) -> Floats:
        arguments = *self._sides(), self.own, self._strays(), self.data.terms
        self.score_variances, own_doubts = passes.doubts(*arguments)
        return own_doubts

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

    def _learn_variances(self, own_doubts: Floats) -> None:
        data, tasks, count = self.data, self.tasks, len(self.own_variance)
        priors = self._strays()[:, None] * self.own_variance
        exposure = np.einsum("cjj->cj", self.own.gain[:, :, :count])
        # Each own effect's square over its prior variance, and what that is expected to be.
        sizes = self.own_effects(self.shared()) ** 2 / priors
        expected = exposure - own_doubts / priors
        if not self.binary:
            sizes /= self._learn_noise(sizes.sum(axis=1), expected.sum(axis=1))
        slope = Slope.of(sizes.T, expected.T, exposure.T, self.binary, data.eventful)
        wanted = stepped(
            self.own_variance, slope, self.typical_own, data.variable[:count], self.binary
        )
        # Only repeats tell own effects from noise; without them the two keep their ratio.
        wanted = self.own_variance * (wanted / self.own_variance) ** self._cell_repeats
        self.own_variance = np.minimum(
            wanted, settings.LARGEST_LOGIT_VARIANCE if self.binary else np.inf
        )
        traits = tasks.side.traits
        sizes = traits[:, STRAY] * tasks.by_cell((sizes + exposure - expected).sum(axis=1))
        traits[:, STRAY] = oddity(sizes, tasks.by_cell(exposure.sum(axis=1)), data.eventful)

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
        scale = change = max(change, 1 / ((1 + rows) * self.noise))

        # Where rewards are mostly zero, a name that has had no luck must not pass for a quiet one.
        usual = settings.NOISE_ROWS / data.eventful**2
        for party in self.tasks, self.actions:
            traits = party.side.traits
            excess = party.by_row(squares / change - freedom) + party.by_cell(
                sizes / change - expected
            )
            held = traits[:, NOISE] * np.maximum(traits[:, ROWS] + excess, 0)
            factors = (held + usual) / (traits[:, ROWS] + usual)
            moved, mean = factors / traits[:, NOISE], np.average(factors, weights=traits[:, ROWS])
            if party is self.tasks:  # small tasks lean on the usual noise, so it is like theirs
                known = traits[:, ROWS] / (traits[:, ROWS] + usual)
                mean = 1 / np.average(1 / factors, weights=known)
            traits[party.seen, NOISE], scale = factors[party.seen] / mean, scale * mean
            squares, sizes = squares / moved[party.of_rows], sizes / moved[party.of_cells]
        self.noise, self.own_variance = scale * self.noise, scale * self.own_variance
        # Nor can tasks of one row tell their levels from noise.
        self.tasks.side.population.spread[0, 0] *= scale ** (1 - self.tasks.repeats)
        return float(change)
