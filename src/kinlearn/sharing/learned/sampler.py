"""A Gibbs sampler for what the tasks share; docs/maths/learned-prior.md gives the model.

In standard units, task i's rewards are y = level_i + x'(gain_i mean + B w_i + e_i) + noise. Its
scores are the deviations of level_i and gain_i from their means, and w_i. The variances of its
scores, e_i and noise are all multiplied by its scale. e_i is integrated out throughout.
"""

import math
from functools import cache, partial

import numpy as np
from scipy.special import gammaln

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.tridiagonal import gaussian_terms, tridiagonalise, whiten
from kinlearn.linear.low_rank import apply
from kinlearn.sharing.learned.compressed import Compressed
from kinlearn.sharing.learned.residuals import Residuals
from kinlearn.sharing.learned.sampler_kernels import draw_columns, draw_scores
from kinlearn.sharing.learned.sampler_state import DIRECTIONS, LEVEL, MEAN, Chain, slice_step

_COLUMN_VARIANCES = np.geomspace(1e-6, 10, 32)
_LOG_COLUMN_VARIANCES = np.log(_COLUMN_VARIANCES)
_EQUAL_SCALES = 1e6  # degrees of freedom


class Sampler:
    """`spreads` are the tasks' relative reward spreads. If None, the tasks are taken to be alike:
    they have one scale, and none is an outsider."""

    def __init__(
        self, data: Compressed, spreads: Floats | None, chain: Chain, rng: np.random.Generator
    ) -> None:
        self.data, self.chain, self.rng = data, chain, rng
        self.tasks, self.size = len(data.rows), data.rows.shape[2] - 1
        self._alike = spreads is None
        self._excess = np.zeros(self.tasks) if spreads is None else spreads - 1
        chain.scale_dof = _EQUAL_SCALES if spreads is None else min(chain.scale_dof, 300)
        if spreads is None:
            chain.outsider_share = 0.01
        total_squares = data.leftover.sum() + np.sum(data.rows[:, :, -1] ** 2)
        self._largest_variance = 10 * max(total_squares / data.counts.sum(), 1.0)
        diagonal, beside, _ = data.overlap
        self._overlap = diagonal.T.copy(), beside.T.copy()
        # The standard error of stray / noise, where that is zero.
        self._resolution = math.sqrt(2 / (np.sum(diagonal**2) + 2 * np.sum(beside**2) + 1))
        # Ties are fitted exactly by accident, until tasks have many rows.
        rows_a_feature = data.counts.mean() / self.size
        self._least_noise = max(1e-4, self._alike / (1 + rows_a_feature / 4))
        self._outsiders = np.zeros(self.tasks, dtype=np.bool_)

    @property
    def slopes(self) -> Floats:
        """The chain's, which mean nothing where tasks are alike."""
        return self.chain.slopes * (not self._alike)

    def sweep(self, thorough: bool) -> tuple[Floats, Floats]:
        """Update the chain; return the mean and covariance of [level, coefficients] without e_i.

        A thorough sweep must come first, and after `draw_variances`: it whitens the rows anew.
        """
        chain, data = self.chain, self.data
        if thorough:
            if not self._alike:
                self._sort_tasks()
            strays = chain.stray + chain.shared_variance() * self._outsiders
            self._whitened = whiten(data.overlap, chain.noise, strays, data.rows)[0]
            self._products = _gram(self._whitened)
        products = _gram(self._columns(self._whitened))
        self._draw_scores(products)
        if thorough:
            self._draw_level_and_gain(products)
            self._standardise_scores()
        return self._draw_loadings()

    def _usual_multipliers(self) -> Floats:
        """Each task's level and gain if its scores are zero, (M, 2)."""
        return np.asarray((self.chain.level, 1) + self._excess[:, None] * self.chain.slopes)

    def _multipliers(self) -> Floats:
        """What each task multiplies the loadings by."""
        multipliers = self._scores.copy()
        multipliers[:, :DIRECTIONS] += self._usual_multipliers()
        return multipliers

    def _to_residual(self) -> Floats:
        """For each task, the vector that turns a row [1, x, y] into its residual."""
        vectors = np.ones((self.tasks, self.size + 1))
        vectors[:, :-1] = self._multipliers() @ -self.chain.loadings
        return vectors

    def _columns(self, rows: Floats) -> Floats:
        """Each task's rows of [regressors of its scores, residual if those were zero]."""
        loadings = self.chain.loadings
        mixing = np.zeros((self.size + 1, len(loadings) + 1))
        mixing[:-1, :-1], mixing[-1, -1] = loadings.T, 1
        columns = (rows.reshape(-1, self.size + 1) @ mixing).reshape(*rows.shape[:2], -1)
        usual = self._usual_multipliers()
        for score in LEVEL, MEAN:
            columns[:, :, -1] -= usual[:, score, None] * columns[:, :, score]
        return columns

    def _draw_scores(self, products: Floats) -> Floats:
        """Draw scores and scales; return each task's log evidence, short of its whitening."""
        dof = self.chain.scale_dof + self.data.counts
        self._scores, self._scales, misfits, log_determinants = draw_scores(
            products,
            1 / self.chain.score_variances(),
            self.chain.scale_dof + self.data.leftover / self.chain.noise,
            self.rng.chisquare(dof),
            self.rng.standard_normal((self.tasks, len(self.chain.loadings))),
        )
        return np.asarray(-log_determinants - dof / 2 * np.log(misfits))

    def _sort_tasks(self) -> None:
        """Draw which tasks are outsiders, with their scores and scales integrated out.

        An outsider strays further, by the size of everything that the others share.
        """
        chain, data = self.chain, self.data
        columns = self._columns(data.rows)

        def evidence(stray: float) -> Floats:
            whitened, sizes = whiten(data.overlap, chain.noise, np.full(self.tasks, stray), columns)
            return self._draw_scores(_gram(whitened)) - sizes / 2

        log_odds = math.log(chain.outsider_share / (1 - chain.outsider_share))
        log_ratio = evidence(chain.stray + chain.shared_variance()) - evidence(chain.stray)
        self._outsiders = log_odds + log_ratio > self.rng.logistic(size=self.tasks)
        count = self._outsiders.sum()
        chain.outsider_share = self.rng.beta(1 + count, 30 + self.tasks - count)

    def _draw_level_and_gain(self, products: Floats) -> None:
        """Each one's variance and mean are drawn with its scores integrated out, so that they mix
        even near zero."""
        chain, excess = self.chain, self._excess
        chain.gain_variance = self._draw_score_variance(products, MEAN, (1e-4, 1))
        chain.slopes[MEAN] += self._shift(products, MEAN, excess, chain.slopes[MEAN] - 0.5)[0]
        self._redraw_score(products, MEAN)
        limits = (1e-6, self._largest_variance)
        chain.level_variance = self._draw_score_variance(products, LEVEL, limits)
        chain.slopes[LEVEL] += self._shift(products, LEVEL, excess, chain.slopes[LEVEL])[0]
        shift, self._level_error = self._shift(products, LEVEL, np.ones(self.tasks), 0, 1e6)
        chain.level += shift
        self._redraw_score(products, LEVEL)

    def _regression(self, products: Floats, score: int) -> tuple[Floats, Floats]:
        """Each task's precision and pull on one score, given its others."""
        self._scores[:, score] = 0
        pull = products[:, score, -1] - np.vecdot(products[:, score, :-1], self._scores)
        return products[:, score, score], pull

    def _draw_score_variance(
        self, products: Floats, score: int, limits: tuple[float, float]
    ) -> float:
        precision, pull = self._regression(products, score)
        evidence = partial(_score_evidence, precision.copy(), pull**2 / self._scales)
        return slice_step(evidence, self.chain.score_variances()[score], limits, self.rng)

    def _shift(
        self,
        products: Floats,
        score: int,
        covariate: Floats,
        slope: float,
        prior_variance: float = 0.25,
    ) -> tuple[float, float]:
        """Draw a change to the slope of level or gain on `covariate`, which is now `slope` above
        its prior mean. Also gives the change's variance."""
        precision, pull = self._regression(products, score)
        weight = covariate / (1 + self.chain.score_variances()[score] * precision) / self._scales
        error = 1 / (weight @ (covariate * precision) + 1 / prior_variance)
        shift = self.rng.normal((weight @ pull - slope / prior_variance) * error, math.sqrt(error))
        products[:, :-1, -1] -= shift * covariate[:, None] * products[:, :-1, score]
        return float(shift), float(error)

    def _redraw_score(self, products: Floats, score: int) -> None:
        precision, pull = self._regression(products, score)
        variance = 1 / (precision + 1 / self.chain.score_variances()[score])
        noise = np.sqrt(variance * self._scales) * self.rng.standard_normal(self.tasks)
        self._scores[:, score] = variance * pull + noise

    def _standardise_scores(self) -> None:
        """Move the mean and covariance of the w_i into the loadings; no task's fit changes.

        With much data, scores and loadings pin each other, and would otherwise barely move.
        """
        loadings, scores, weights = self.chain.loadings, self._scores, 1 / self._scales
        gains = self._multipliers()[:, MEAN]
        precision = 1 + weights @ gains**2
        shift = self.rng.normal((weights * gains) @ scores[:, DIRECTIONS:], math.sqrt(precision))
        scores[:, DIRECTIONS:] -= np.outer(gains, shift / precision)
        loadings[MEAN] += shift / precision @ loadings[DIRECTIONS:]
        # Five imaginary tasks keep the covariance regular.
        w = scores[:, DIRECTIONS:]
        root = np.linalg.cholesky(((w.T * weights) @ w + 5 * np.eye(len(shift))) / (self.tasks + 5))
        w[:] = w @ np.linalg.inv(root).T
        shared_gain = (weights * scores[:, MEAN]) @ w / (self.tasks + 5)
        scores[:, MEAN] -= w @ shared_gain
        loadings[DIRECTIONS:] = root.T @ loadings[DIRECTIONS:]
        loadings[DIRECTIONS:] += np.outer(shared_gain, loadings[MEAN])

    def _draw_loadings(self) -> tuple[Floats, Floats]:
        """Draw each column in turn. Its conditional moments, not the draw, go into the result."""
        chain, size, count = self.chain, self.size, len(self.chain.loadings)
        multipliers = self._multipliers()
        weighted = multipliers / self._scales[:, None]
        first, second, places = _pairs(count)
        pairs = multipliers.T[first] * weighted.T[second]
        blocks = (pairs @ self._products.reshape(self.tasks, -1)).reshape(-1, size + 1, size + 1)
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
            _COLUMN_VARIANCES,
            self._column_priors() + self.rng.gumbel(size=(count, len(_COLUMN_VARIANCES))),
            self.rng.standard_normal((count, size - 1)),
        )
        mean = means[MEAN] + chain.level * chain.loadings[LEVEL]
        means[MEAN] *= math.sqrt(chain.gain_variance)
        roots[MEAN] *= math.sqrt(1 + chain.gain_variance)
        roots[LEVEL, 0, 0] = math.sqrt(chain.level_variance + self._level_error)
        roots = roots.reshape(-1, size)
        return mean, means.T @ means + roots.T @ roots

    def _column_priors(self) -> Floats:
        """The log prior of each column's variance, over `_COLUMN_VARIANCES`.

        A direction is either off, or holds a fair part of the whole signal. The more are on, the
        likelier is one more. The mean is likelier large than small, most of all for tasks alike.
        """
        chain = self.chain
        signal = chain.stray + chain.shared_variance()
        on = np.exp(-((_LOG_COLUMN_VARIANCES - math.log(0.3 * signal)) ** 2) / 2) + 1e-9
        directions = chain.loadings[DIRECTIONS:]
        active = np.vecdot(directions, directions) > 1e-5 * self.size
        priors = np.empty((len(chain.loadings), len(on)))
        priors[:] = on / on.sum()
        priors[DIRECTIONS:, 0] += 0.5 / (1 + active.sum() - active) ** 1.5
        priors[MEAN] = _COLUMN_VARIANCES ** (1 if self._alike else 0.3)
        return np.log(priors)

    def residuals(self) -> Residuals:
        gradients = apply(self._products, self._to_residual())[:, 1:-1]
        return Residuals(gradients / np.sqrt(self._scales)[:, None], self._products[:, 1:-1, 1:-1])

    def draw_variances(self) -> None:
        """Draw the noise, the stray and the scales' spread, with the scales integrated out."""
        chain, data, rng = self.chain, self.data, self.rng
        residuals = apply(data.rows, self._to_residual()).T.copy()
        score_squares = self._scores**2 @ (1 / chain.score_variances())
        dof = data.counts + len(chain.loadings)
        extra = chain.shared_variance() * self._outsiders
        half_count, exponents = float(data.counts.sum()) / 2, (chain.scale_dof + dof) / 2

        @cache
        def misfit(noise: float, stray: float) -> tuple[Floats, float]:
            squares, sizes = gaussian_terms(*self._overlap, residuals, (stray + extra) / noise)
            return (squares + data.leftover) / noise + score_squares, sizes.sum()

        def evidence(noise: float, stray: float) -> float:
            squares, log_determinant = misfit(noise, stray)
            fit = -float(exponents @ np.log(chain.scale_dof + squares)) - log_determinant / 2
            return fit - half_count * math.log(noise) + math.log(stray) / 2

        limits = (self._least_noise, self._largest_variance)
        chain.noise = slice_step(partial(evidence, stray=chain.stray), chain.noise, limits, rng)
        # A stray too small for the data to see does no harm, and below it the chain would stick.
        limits = (min(0.4 * self._resolution * chain.noise, 1), 30)
        chain.stray = slice_step(partial(evidence, chain.noise), chain.stray, limits, rng)
        if self._alike:
            return
        squares = misfit(chain.noise, chain.stray)[0]
        chain.scale_dof = slice_step(
            partial(_dof_evidence, dof, squares), chain.scale_dof, (2, 300), rng
        )
        # With much data only the products of scales and variances are known, and single steps
        # would crawl along that ridge; so draw a factor that moves from the one to the other.
        inverse_scales = rng.chisquare(chain.scale_dof + dof) / (chain.scale_dof + squares)
        factor = rng.chisquare(self.tasks * chain.scale_dof) / chain.scale_dof
        chain.rescale(min(max(float(factor / inverse_scales.sum()), 1e-4 / chain.noise), 4))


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


def _score_evidence(precision: Floats, energy: Floats, variance: float) -> float:
    inflation = 1 + variance * precision
    return float((variance * energy / inflation - np.log(inflation)).sum() / 2)


def _dof_evidence(dof: Floats, squares: Floats, prior_dof: float) -> float:
    half = (prior_dof + dof) / 2
    constant = prior_dof / 2 * math.log(prior_dof) - math.lgamma(prior_dof / 2)
    return float((gammaln(half) - half * np.log(prior_dof + squares) + constant).sum())
