"""The cautious policy that the data supports, and what that policy is worth.

Both are value iteration through fresh posteriors, since an agent's own priors were fitted to
targets that hold its bonuses. Neither changes the agent or draws from its random stream.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from kinlearn.inputs import Floats, Ints, random_stream
from kinlearn.linear.low_rank import apply
from kinlearn.linear.moments import Moments
from kinlearn.linear.prior import KNOWN_NOISE, Prior
from kinlearn.linear.roots import precision_root
from kinlearn.rl.lsvi.experience import Experience, input_of, onward_inputs
from kinlearn.rl.lsvi.regressions import Optimism, Regressions, Sweep
from kinlearn.rl.lsvi.step_priors import Refit
from kinlearn.rl.lsvi.uneven_noise import EpisodeSample
from kinlearn.rl.value import CAUTION, Worth
from kinlearn.sharing.base import Sharing

_LEAST_OWN_SHARE = 0.4  # of the value's variance that the task's own rows must decide, or warn
_LARGEST_EFFECT = 2.0  # of a feature over its range, in standard deviations of all targets


class Deployment:
    """The policy of every row of `data`, which plays the highest mean - `CAUTION` x deviation.

    Attributes:
        sweep: Its coefficients, and its actions at the sites of `tasks`.
        roots: With them, the deviation is |roots x|, (M, H, D, D).
    """

    def __init__(
        self, data: Experience, rule: Sharing, sample: EpisodeSample, can_end: bool
    ) -> None:
        self._data, self._rule, self._sample, self._can_end = data, rule, sample, can_end
        self.tasks = data.select(np.arange(data.n_rows))
        self.sweep, self.roots = self._iterate(None)

    def worth(self, rows: Ints, first_inputs: Floats) -> Worth:
        """The policy's value from n starts, where it plays the features `first_inputs` (n, D).

        An error in a step's coefficients counts by the features that are expected at that step.
        """
        (sweep, roots), tasks = self._evaluation, self._data.select(rows)
        actions = np.zeros((len(self.sweep.actions), self._data.n_sites), np.int64)
        actions[:, self.tasks.sites] = self.sweep.actions
        expected, variance, own = first_inputs, np.zeros(len(rows)), np.zeros(len(rows))
        for step in range(len(actions)):
            noise = sweep.noise_std[rows, step] ** 2
            whitened = apply(roots[rows, step], expected)
            response = apply(roots[rows, step].mT, whitened) / noise[:, None]
            variance += np.vecdot(whitened, whitened)
            own += noise * np.vecdot(response, apply(self._data.sums.gram[rows, step], response))
            if step + 1 < len(actions):
                following = actions[step + 1, tasks.sites]
                expected = onward_inputs(self._data.sums, tasks, step, response, following)
        value = np.vecdot(first_inputs, sweep.coefficients[rows, 0])
        return Worth(value, np.sqrt(variance), own < _LEAST_OWN_SHARE * variance)

    @cached_property
    def _evaluation(self) -> tuple[Sweep, Floats]:
        return self._iterate(self.sweep.actions)

    def _iterate(self, actions: Ints | None) -> tuple[Sweep, Floats]:
        """Cautious value iteration; or, given `actions`, their evaluation with no caution."""
        data, tasks, rng = self._data, self.tasks, random_stream(0, "deployment")
        regressions = Regressions(data, self._rule._initial(data.sums.gram.shape[2] - 1))
        refit = Refit(regressions, self._rule, self._sample, rng, widen=_doubted)
        sweep, draws = regressions.blank_sweep(tasks), np.zeros((1, len(tasks.sites)))
        low, high = data.reward_range.tolist()
        caution = Optimism(-CAUTION, low, high, self._can_end)
        owners = np.repeat(tasks.rows, np.diff(tasks.bounds))
        fitted = rng.permutation(data.n_rows) <= self._rule._tasks_to_fit(data.n_rows - 1)
        for step in reversed(range(len(sweep.actions))):
            if self._rule._refit_growth() is not None:
                refit.step(step, tasks, sweep, fitted)
            if regressions.priors[step].noise_dof >= KNOWN_NOISE:  # a stated noise only tunes
                regressions.steps.noise[step] = data.noise_guess
            regressions.back_up(tasks, sweep, range(step, step + 1), caution, draws)
            if actions is not None:
                played = input_of(data.sums.inputs, tasks.sites, step, actions[step])
                sweep.values[:] = np.vecdot(played, sweep.coefficients[owners, step])
        return sweep, sweep.noise_std[:, :, None, None] * regressions.posteriors.roots[tasks.rows]


def _doubted(prior: Prior, moments: Moments) -> Prior:
    """The prior, widened in the directions along which no task has compared two choices.

    Tasks choose their actions: only a large shop orders much. Across tasks, large orders then seem
    to cause large profits. So the mean is trusted only as far as variation within tasks bears it
    out. Where few tasks have two rows there is no telling, and all variation counts.
    """
    pooled, (count, size, _) = moments.pooled(), moments.gram.shape
    rows, total = pooled.counts[0], pooled.slopes(level=True)
    within = moments.slopes(level=True).gram.sum(axis=0)
    lacking = max(size - (rows - count), 0)
    information = (rows * within + lacking * total.gram[0]) / (rows - count + lacking)
    assert moments.feature_ranges is not None
    spread = max(total.squares[0] / rows / prior.noise_variance, 1.0)
    scale = np.where(moments.feature_ranges > 0, moments.feature_ranges, np.inf)
    standard = information / scale / scale[:, None] + np.eye(size - 1) / _LARGEST_EFFECT**2 / spread
    # The level moves with the coefficients, so that the usual features keep their value.
    moves = np.vstack([-pooled.gram[0, 0, 1:] / rows, np.eye(size - 1)]) / scale
    doubt = moves @ np.linalg.solve(standard, moves.T)
    prior = prior.with_alone()
    spreads = np.linalg.inv(prior.roots)
    return replace(prior, roots=precision_root(spreads @ spreads.mT + doubt))
