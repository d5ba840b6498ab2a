"""A Gibbs sampler for how tasks vary; docs/maths/learned-prior.md gives the model.

In standard units, task i's rewards are y = level_i + x'(gain_i mean + B w_i + e_i) + noise. Its
scores are the deviations of level_i and gain_i from their means, and w_i. The variances of its
scores, e_i and noise are all multiplied by its scale. e_i is integrated out throughout: with it,
a task's rewards have covariance noise I + stray X X'.

Two rotations make a sweep cost no more than a few passes over the rows. Each task's rows are turned
to make X X' tridiagonal, so that trying another stray is cheap. The features are turned to their
principal axes, along which the loadings are nearly independent and can be drawn one at a time.
"""

import math
from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.kernels.tridiagonal import tridiagonalise
from kinlearn.linear import settings
from kinlearn.linear.low_rank import apply
from kinlearn.sharing.learned import rewards
from kinlearn.sharing.learned.residuals import missed_direction
from kinlearn.sharing.learned.sampler_kernels import draw_entries, draw_scores, task_products
from kinlearn.sharing.learned.sampler_state import DIRECTIONS, LEVEL, MEAN, Chain
from kinlearn.sharing.learned.tasks import Tasks
from kinlearn.sharing.learned.variances import Effects, Ratio, log_prior, profile_likelihood

_COLUMN_VARIANCES = np.geomspace(1e-8, 1e2, 32)


class Round(NamedTuple):
    """What one round found.

    The gain's part and B w_i have a covariance of spread' spread + diag(doubt) along the axes.
    """

    spread: Floats
    doubt: Floats
    noise: float
    level: Ratio
    stray: Ratio


class Sampler:
    """Moves `chain` by draws from its posterior given `tasks`.

    Attributes:
        axes: The features' principal axes, as columns. The chain's loadings are turned to them.
        gain_slope: How a task's expected gain grows with the root of its scale.
        noise_dof: As how many rows the usual noise counts in a task's own.
    """

    def __init__(
        self, tasks: Tasks, chain: Chain, noise_dof: float, rng: np.random.Generator
    ) -> None:
        self.chain, self.noise_dof, self._rng = chain, noise_dof, rng
        self._sample, self._kurtosis = tasks.sample, tasks.kurtosis
        self._starts, self._sizes = tasks.rows.starts, tasks.rows.sizes
        self._tasks, self._count = len(self._sizes), float(tasks.sample.counts.sum())
        self.gain_slope = settings.USUAL_SLOPE
        self._rows = tasks.rows.values.copy()
        self._overlap = tridiagonalise(self._rows, self._starts)
        whitened = self._overlap.whiten(chain.noise, chain.stray, self._rows)[:, 1:-1]
        self.axes: Floats = np.linalg.eigh(whitened.T @ whitened)[1]
        self._rows[:, 1:-1] = self._rows[:, 1:-1] @ self.axes
        chain.turn(self.axes)

    def round(self) -> Round:
        """Draw everything once, and the scores and loadings, which move slowest, a few times."""
        chain = self.chain
        self._scales = rewards.scales(self._sample.reward_sums, self._kurtosis, self.noise_dof)
        self._excess = np.sqrt(self._scales) - 1
        self._columns = self._overlap.whiten(chain.noise, chain.stray, self._rows).T.copy()
        products = self._draw_scores()
        self._draw_gain(products)
        level = self._draw_level(products)
        self._standardise_scores()
        self._information = np.add.reduceat(self._columns[1:-1] ** 2, self._starts[:-1], axis=1)
        sweeps = [self._draw_loadings()]
        while len(sweeps) < settings.DRAWS:
            self._draw_scores()
            sweeps.append(self._draw_loadings())
        means, variances = np.stack(sweeps, axis=1)
        weights = chain.score_variances()[MEAN:] / len(sweeps)
        spread = np.concatenate(means * np.sqrt(weights)[:, None])
        noise = self._whitened_noise = chain.noise
        return Round(spread, weights @ variances.sum(axis=0), noise, level, self._draw_stray())

    def missed_direction(self) -> Floats | None:
        """A column for B that the last round's residuals call for."""
        return missed_direction(self._columns[1:-1], self._residuals, self._starts, self._kurtosis)

    def information(self, directions: Floats) -> Floats:
        """A task's mean precision along each column of `directions`, times the noise variance."""
        along = directions.T @ self._columns[1:-1]
        return np.asarray(np.vecdot(along, along) * self._whitened_noise / self._tasks)

    def _draw_stray(self) -> Ratio:
        """The noise follows, so that the chain moves freely where only their sum is known."""
        residuals = self._regressors(self._rows.T)[1]
        stray = Ratio.posterior(
            lambda ratios: profile_likelihood(
                *self._overlap.gaussian_terms(residuals, ratios), self._count
            ),
            self._kurtosis,
        )
        ratio, chain = stray.draw(self._rng), self.chain
        whitened = self._overlap.whiten(1.0, ratio, residuals[:, None])[:, 0]
        squares = np.add.reduceat(whitened**2, self._starts[:-1])
        chain.noise = max(float(squares.sum()) / self._count, settings.LEAST_NOISE)
        chain.stray, counts = ratio * chain.noise, self._sample.counts
        self.noise_dof = rewards.credibility(squares * self._scales, counts, self._kurtosis)
        return stray

    def _multipliers(self) -> Floats:
        """What each task multiplies the loadings by."""
        multipliers: Floats = self._scores.copy()
        multipliers[:, :DIRECTIONS] += self.chain.level, 1
        multipliers[:, MEAN] += self.gain_slope * self._excess
        return multipliers

    def _regressors(self, columns: Floats) -> tuple[Floats, Floats]:
        """For each row, its task's multipliers and its residual, over the root of its scale."""
        both = np.vstack([self._multipliers().T, np.ones(self._tasks)]) / np.sqrt(self._scales)
        both = both.repeat(self._sizes, axis=1)
        fitted = np.einsum("ar,ar->r", both[:-1], self.chain.loadings @ columns[:-1])
        return both[:-1], both[-1] * columns[-1] - fitted

    def _draw_scores(self) -> Floats:
        """Gives each task's products of [regressors of its scores, residual if those were 0]."""
        chain, count = self.chain, len(self.chain.loadings)
        mixing = np.zeros((count + 1, len(self._columns)))
        mixing[:-1, :-1], mixing[-1, -1] = chain.loadings, 1
        mixing[-1, :-1] = -chain.level * chain.loadings[LEVEL] - chain.loadings[MEAN]
        columns = mixing @ self._columns
        columns[-1] -= (self.gain_slope * self._excess).repeat(self._sizes) * columns[MEAN]
        products = np.empty((self._tasks, count + 1, count + 1))
        task_products(columns, self._starts, products)
        self._scores = self._rng.standard_normal((self._tasks, count)) * (1 + self._excess)[:, None]
        draw_scores(products, 1 / chain.score_variances(), self._scores, products[0].copy())
        return products

    def _regression(self, products: Floats, score: int) -> tuple[Floats, Floats, float]:
        """Each task's precision and pull on one score given its others, and all the squares."""
        self._scores[:, score] = 0
        to_residual = np.column_stack([-self._scores, np.ones(self._tasks)])
        pulls = apply(products, to_residual)
        total = float(np.vecdot(pulls, to_residual) @ (1 / self._scales))
        return products[:, score, score], pulls[:, score], total

    def _redraw(self, score: int, precisions: Floats, pulls: Floats) -> None:
        variances = 1 / (precisions + 1 / self.chain.score_variances()[score])
        shocks = np.sqrt(variances * self._scales) * self._rng.standard_normal(self._tasks)
        self._scores[:, score] = variances * pulls + shocks

    def _draw_gain(self, products: Floats) -> None:
        """Its variance is drawn with the gains integrated out, so that it can leave zero."""
        precisions, pulls, total = self._regression(products, MEAN)
        effects = Effects(precisions, pulls**2 / self._scales, total, self._count)
        # Rare events are noisier where they are likelier, which would pass for a varying gain.
        drawn = Ratio.posterior(effects.log_likelihood, self._kurtosis).draw(self._rng)
        self.chain.gain_variance = min(drawn, (2 / (self._kurtosis - 1)) ** 2)
        weights = self._excess / (1 + self.chain.gain_variance * precisions) / self._scales
        pull = weights @ pulls - settings.SLOPE_PRECISION * (self.gain_slope - settings.USUAL_SLOPE)
        shift = float(pull / (weights @ (self._excess * precisions) + settings.SLOPE_PRECISION))
        self.gain_slope += shift
        moved = shift * self._excess[:, None]
        products[:, :, -1] -= moved * products[:, :, MEAN]
        products[:, -1] -= moved * products[:, MEAN]
        self._redraw(MEAN, precisions, pulls - shift * self._excess * precisions)

    def _draw_level(self, products: Floats) -> Ratio:
        """Its variance and mean are drawn with the levels integrated out, and the noise follows."""
        chain, before = self.chain, self.chain.noise
        precisions, pulls, total = self._regression(before * products, LEVEL)
        effects = Effects(precisions, pulls**2 / self._scales, total, self._count)
        level = Ratio.posterior(effects.log_likelihood, self._kurtosis)
        ratio = level.draw(self._rng)
        chain.noise = effects.noise(ratio)
        chain.level_variance, chain.stray = ratio * chain.noise, chain.stray * chain.noise / before
        self._columns *= math.sqrt(before / chain.noise)

        weights = 1 / (1 + ratio * precisions) / self._scales
        error = 1 / (weights @ precisions)
        shift = self._rng.normal(weights @ pulls * error, math.sqrt(error * chain.noise))
        chain.level += float(shift)
        self._redraw(LEVEL, precisions / chain.noise, (pulls - shift * precisions) / chain.noise)
        return level

    def _standardise_scores(self) -> None:
        """Move the mean of the gains, and the moments of the w_i, into the loadings.

        No task's fit changes. With much data the two pin each other, and would barely move.
        """
        loadings, scores, weights = self.chain.loadings, self._scores, 1 / self._scales
        usual = 1 + self.gain_slope * self._excess
        stretch = 1 + (weights * usual) @ scores[:, MEAN] / (1 + weights @ usual**2)
        scores[:, MEAN] = (scores[:, MEAN] + usual) / stretch - usual
        loadings[MEAN] *= stretch
        gains, w = self._multipliers()[:, MEAN], scores[:, DIRECTIONS:]
        precision = 1 + weights @ gains**2
        shift = self._rng.normal((weights * gains) @ w, math.sqrt(precision)) / precision
        w -= np.outer(gains, shift)
        loadings[MEAN] += shift @ loadings[DIRECTIONS:]
        # An imaginary task for each column keeps the covariance regular.
        count = w.shape[1]
        root = np.linalg.cholesky(((w.T * weights) @ w + count * np.eye(count)) / (len(w) + count))
        w[:] = w @ np.linalg.inv(root).T
        shared_gain = (weights * scores[:, MEAN]) @ w / (len(w) + count)
        scores[:, MEAN] -= w @ shared_gain
        loadings[DIRECTIONS:] = root.T @ loadings[DIRECTIONS:]
        loadings[DIRECTIONS:] += np.outer(shared_gain, loadings[MEAN])

    def _draw_loadings(self) -> tuple[Floats, Floats]:
        """Draw the mean and B. Gives their conditional means and variances, which vary less."""
        multipliers, self._residuals = self._regressors(self._columns)
        multipliers, features = multipliers[MEAN:], self._columns[1:-1]
        loadings = self.chain.loadings[MEAN:, 1:].copy()
        precisions = multipliers[:, self._starts[:-1]] ** 2 @ self._information.T
        pulls = (multipliers * self._residuals) @ features.T + precisions * loadings
        variances = 1 / (precisions + 1 / self._draw_column_variances(precisions, pulls)[:, None])
        shocks = np.sqrt(variances) * self._rng.standard_normal(loadings.shape)
        draw_entries(
            loadings, multipliers, features, self._residuals, precisions, variances, shocks
        )
        self.chain.loadings[MEAN:, 1:] = loadings
        return loadings - shocks, variances

    def _draw_column_variances(self, precisions: Floats, pulls: Floats) -> Floats:
        """Each with its column integrated out, so that an empty column can fill."""
        spreads = 1 + _COLUMN_VARIANCES[:, None] * precisions[:, None]
        explained = _COLUMN_VARIANCES * np.vecdot(1 / spreads, pulls[:, None] ** 2)
        density = (explained - np.log(spreads).sum(axis=2)) / 2
        density += log_prior(_COLUMN_VARIANCES / self.chain.noise, self._kurtosis)
        density += self._rng.gumbel(size=density.shape)  # so that the highest is a draw
        return np.asarray(_COLUMN_VARIANCES[density.argmax(axis=1)])
