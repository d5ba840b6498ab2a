"""A Gibbs sampler for how tasks vary; docs/maths/learned-prior.md gives the model.

In standard units, task i's rewards are y = level_i + x'(gain_i mean + B w_i + e_i) + noise. Its
scores are the deviations of level_i and gain_i from their means, and w_i. The variances of its
scores, e_i and noise are all multiplied by its scale. e_i is integrated out throughout: with it,
a task's rewards have covariance noise I + stray X X'. The rows are rotated to make X X'
tridiagonal, so that trying another stray is cheap.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.tridiagonal import gaussian_terms, tridiagonalise, whiten
from kinlearn.linear.low_rank import apply
from kinlearn.sharing.learned import rewards, settings
from kinlearn.sharing.learned.residuals import Residuals
from kinlearn.sharing.learned.sampler_kernels import draw_columns, draw_scores
from kinlearn.sharing.learned.sampler_state import DIRECTIONS, LEVEL, MEAN, Chain
from kinlearn.sharing.learned.tasks import Tasks
from kinlearn.sharing.learned.variances import GRID, Effects, log_prior, slice_step

# A task's effects may grow with its scale (1) or not (0); this Gaussian prior allows either.
_USUAL_SLOPE, _SLOPE_PRECISION = 0.5, 4.0


class Sampler:
    """Moves `chain` by draws from its posterior given `tasks`.

    Attributes:
        level_ratios, stray_ratios: The draws of those variances over the noise's.
        gain_slope: How a task's expected gain grows with the root of its scale.
        noise_dof: As how many rows the usual noise counts in a task's own.
    """

    def __init__(
        self, tasks: Tasks, chain: Chain, noise_dof: float, rng: np.random.Generator
    ) -> None:
        self.chain, self.noise_dof, self._rng = chain, noise_dof, rng
        self.level_ratios: list[float] = []
        self.stray_ratios: list[float] = []
        self._rows, self._sample, self.kurtosis = tasks.rows.copy(), tasks.sample, tasks.kurtosis
        self.gain_slope = _USUAL_SLOPE
        self._count = float(tasks.sample.counts.sum())
        self._tasks, self._size = len(self._rows), self._rows.shape[2] - 1
        features = self._rows[:, :, 1:-1]
        self._overlap = tridiagonalise(
            features @ features.mT.copy(), self._rows, tasks.sample.sizes
        )
        self._bands = self._overlap.diagonal.T.copy(), self._overlap.beside.T.copy()

    def round(self) -> list[Floats]:
        """Draw all but the stray. Gives each sweep's covariance of B w_i and of the gain's part."""
        chain = self.chain
        self._scales = rewards.scales(self._sample.reward_sums, self.kurtosis, self.noise_dof)
        self._excess = np.sqrt(self._scales) - 1
        strays = np.full(self._tasks, chain.stray)
        self._whitened = whiten(self._overlap, chain.noise, strays, self._rows)[0]
        products = self._draw_scores()
        self._draw_gain(products)
        self._draw_level(products)
        self._standardise_scores()
        self._products = _gram(self._whitened)
        covariances = [self._draw_loadings()]
        while len(covariances) < settings.DRAWS:
            self._draw_scores()
            covariances.append(self._draw_loadings())
        return covariances

    def residuals(self) -> Residuals:
        gradients = apply(self._products, self._to_residual())[:, 1:-1]
        return Residuals(gradients / np.sqrt(self._scales)[:, None], self._products[:, 1:-1, 1:-1])

    def draw_stray(self) -> None:
        """The noise follows, so that the chain moves freely where only their sum is known."""
        chain = self.chain
        residuals = (apply(self._rows, self._to_residual()).T / np.sqrt(self._scales)).copy()

        @cache
        def fit(ratio: float) -> tuple[float, float, Floats]:
            squares, sizes = gaussian_terms(*self._bands, residuals, np.full(self._tasks, ratio))
            noise = max(squares.sum() / self._count, settings.LEAST_NOISE)
            return -(sizes.sum() + self._count * math.log(noise)) / 2, noise, squares

        self.stray_ratios += self._draws(lambda ratio: fit(ratio)[0], chain.stray / chain.noise)
        _, noise, squares = fit(self.stray_ratios[-1])
        chain.noise, counts = float(noise), self._sample.counts
        self.noise_dof = rewards.credibility(squares * self._scales, counts, self.kurtosis)
        chain.stray = self.stray_ratios[-1] * chain.noise

    def _draws(self, log_likelihood: Callable[[float], float], ratio: float) -> list[float]:
        @cache
        def log_density(ratio: float) -> float:
            return float(log_likelihood(ratio) + log_prior(ratio, self.kurtosis))

        return [ratio := slice_step(log_density, ratio, self._rng) for _ in range(settings.DRAWS)]

    def _multipliers(self) -> Floats:
        """What each task multiplies the loadings by."""
        multipliers = self._scores.copy()
        multipliers[:, :DIRECTIONS] += self.chain.level, 1
        multipliers[:, MEAN] += self.gain_slope * self._excess
        return multipliers

    def _to_residual(self) -> Floats:
        """For each task, the vector that turns a row [1, x, y] into its residual."""
        vectors = np.ones((self._tasks, self._size + 1))
        vectors[:, :-1] = self._multipliers() @ -self.chain.loadings
        return vectors

    def _draw_scores(self) -> Floats:
        """Gives each task's products of [regressors of its scores, residual if those were 0]."""
        chain, loadings = self.chain, self.chain.loadings
        mixing = np.zeros((self._size + 1, len(loadings) + 1))
        mixing[:-1, :-1], mixing[-1, -1] = loadings.T, 1
        mixing[:-1, -1] = -chain.level * loadings[LEVEL] - loadings[MEAN]
        columns = self._whitened.reshape(-1, self._size + 1) @ mixing
        columns = columns.reshape(self._tasks, -1, len(loadings) + 1)
        columns[:, :, -1] -= self.gain_slope * self._excess[:, None] * columns[:, :, MEAN]
        products = _gram(columns)
        shocks = (
            self._rng.normal(size=(self._tasks, len(loadings))) * np.sqrt(self._scales)[:, None]
        )
        self._scores = draw_scores(products, 1 / chain.score_variances(), shocks)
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
        drawn = self._draws(effects.log_likelihood, self.chain.gain_variance)[-1]
        self.chain.gain_variance = min(drawn, (2 / (self.kurtosis - 1)) ** 2)
        weights = self._excess / (1 + self.chain.gain_variance * precisions) / self._scales
        pull = weights @ pulls - _SLOPE_PRECISION * (self.gain_slope - _USUAL_SLOPE)
        shift = float(pull / (weights @ (self._excess * precisions) + _SLOPE_PRECISION))
        self.gain_slope += shift
        moved = shift * self._excess[:, None]
        products[:, :, -1] -= moved * products[:, :, MEAN]
        products[:, -1] -= moved * products[:, MEAN]
        self._redraw(MEAN, precisions, pulls - shift * self._excess * precisions)

    def _draw_level(self, products: Floats) -> None:
        """Its variance and mean are drawn with the levels integrated out, and the noise follows."""
        chain, before = self.chain, self.chain.noise
        precisions, pulls, total = (part * before for part in self._regression(products, LEVEL))
        effects = Effects(precisions, pulls**2 / self._scales, total, self._count)
        self.level_ratios += self._draws(effects.log_likelihood, chain.level_variance / before)
        ratio = self.level_ratios[-1]
        chain.noise = effects.noise(ratio)
        chain.level_variance, chain.stray = ratio * chain.noise, chain.stray * chain.noise / before
        self._whitened *= math.sqrt(before / chain.noise)

        weights = 1 / (1 + ratio * precisions) / self._scales
        error = 1 / (weights @ precisions)
        shift = self._rng.normal(weights @ pulls * error, math.sqrt(error * chain.noise))
        chain.level += float(shift)
        self._redraw(LEVEL, precisions / chain.noise, (pulls - shift * precisions) / chain.noise)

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

    def _draw_loadings(self) -> Floats:
        """Draw each column in turn. Its conditional moments, not the draw, go into the result."""
        chain, size, count = self.chain, self._size, len(self.chain.loadings)
        multipliers = self._multipliers()
        weighted = multipliers / self._scales[:, None]
        first, second, places = _pairs(count)
        pairs = multipliers.T[first] * weighted.T[second]
        blocks = (pairs @ self._products.reshape(self._tasks, -1)).reshape(-1, size + 1, size + 1)
        blocks = blocks[:, :-1, :-1].copy()
        rotations = np.repeat(np.eye(size - 1)[None], count - 1, axis=0)
        own_blocks = blocks[places.diagonal()[MEAN:], 1:, 1:]
        means, roots = draw_columns(
            chain.loadings,
            blocks,
            places,
            weighted.T @ self._products[:, -1, :-1],
            tridiagonalise(own_blocks, rotations, np.full(count - 1, size - 1)),
            rotations,
            GRID,
            np.log(GRID) / 2 + self._rng.gumbel(size=(count, len(GRID))),
            self._rng.standard_normal((count, size - 1)),
        )
        parts = np.concatenate([means[:, None], roots], axis=1)[MEAN:]
        parts[0] *= math.sqrt(chain.gain_variance)
        flat = parts.reshape(-1, size)
        return flat.T @ flat


def _gram(rows: Floats) -> Floats:
    # NumPy sends a matrix times its own transpose to a routine that is slower at these sizes.
    return rows.mT @ rows.copy()


@cache
def _pairs(count: int) -> tuple[Ints, Ints, Ints]:
    """The unordered pairs from range(count), and the place of (a, b) among them."""
    first, second = np.triu_indices(count)
    places = np.empty((count, count), dtype=np.int64)
    places[first, second] = places[second, first] = np.arange(len(first))
    return first, second, places
