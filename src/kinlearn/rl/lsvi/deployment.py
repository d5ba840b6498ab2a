"""The cautious policy that the data supports, and what that policy is worth.

Both are value iteration through fresh posteriors, since an agent's own priors were fitted to
targets that hold its bonuses. Neither changes the agent or draws from its random stream.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from kinlearn.inputs import Floats, Ints, random_stream
from kinlearn.linear.low_rank import apply
from kinlearn.linear.moments import Moments, with_ridge
from kinlearn.linear.prior import KNOWN_NOISE, Prior
from kinlearn.linear.roots import inverse_root, precision_root
from kinlearn.rl.lsvi.experience import (
    Choices,
    Experience,
    Selection,
    Sums,
    action_values,
    input_of,
    onward_inputs,
)
from kinlearn.rl.lsvi.regressions import Optimism, Regressions, Sweep
from kinlearn.rl.lsvi.step_priors import Refit
from kinlearn.rl.lsvi.uneven_noise import EpisodeSample
from kinlearn.rl.value import CAUTION, CURSE_DRAWS, Worth, winners_curse
from kinlearn.sharing.base import Sharing

_FAINT = 0.01  # rows; a policy that goes where a task has none a tenth of the time is a guess
_FEW_EPISODES = 4
_TRIED = 3.0  # the rows at which a task counts as half a witness of a direction
_CHANCE = 0.5  # witnesses that are added to both counts, since small ones differ by chance
_ENOUGH = 0.7  # the share of the expected witnesses that leaves no doubt
_LARGEST_EFFECT = 10.0  # a direction's deviation with no witness, in those of all the targets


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
        self._owners = np.repeat(self.tasks.rows, np.diff(self.tasks.bounds))
        self._places = np.argsort(self.tasks.sites)  # of each site, in `tasks`

    def worth(self, rows: Ints, first: Choices, first_actions: Ints) -> Worth:
        """The policy's value from n starts.

        An error in a step's coefficients counts by the features that are expected at that step.
        """
        (sweep, roots), tasks, sums = self._evaluation, self._data.select(rows), self._data.sums
        starts = np.arange(len(rows) + 1)
        expected = first.inputs[starts[:-1], first_actions]
        at_starts = sums._replace(inputs=first.inputs[:, None], barriers=first.barriers[:, None])
        value = np.vecdot(expected, sweep.coefficients[rows, 0])
        luck = self._curse(at_starts, Selection(rows, starts, starts[:-1]), 0)
        luck += np.vecdot(expected, self._later_luck[rows])

        faint = _FAINT * np.diag(np.append(1.0, self._data.feature_ranges()) ** 2)
        variance, guessed = np.zeros(len(rows)), sums.gram[rows, 0, 0, 0] < _FEW_EPISODES
        for step in range(len(self.sweep.actions)):
            whitened = apply(roots[rows, step], expected)
            error, noise = np.vecdot(whitened, whitened), sweep.noise_std[rows, step] ** 2
            variance += error
            # The leverage of those features among the task's own rows is 1 / its tries of them.
            own = apply(inverse_root(with_ridge(sums.gram[rows, step] + faint, 1e-12)), expected)
            guessed |= (np.vecdot(own, own) > 1) & (error > noise / _FEW_EPISODES)
            if step + 1 < len(self.sweep.actions):
                response = apply(roots[rows, step].mT, whitened) / noise[:, None]
                following = self.sweep.actions[step + 1, self._places[tasks.sites]]
                expected = onward_inputs(sums, tasks, step, response, following)
        return Worth(value, np.sqrt(variance), guessed, luck.clip(0))

    @cached_property
    def _later_luck(self) -> Floats:
        """Each row's coefficients, at step 0, of the curse that all later steps add up to."""
        (sweep, roots), data, tasks = self._evaluation, self._data, self.tasks
        coefficients = np.zeros_like(sweep.coefficients[:, 0])
        for step in range(len(self.sweep.actions) - 1, 0, -1):
            played = input_of(data.sums.inputs, tasks.sites, step, self.sweep.actions[step])
            luck = self._curse(data.sums, tasks, step) + np.vecdot(
                played, coefficients[self._owners]
            )
            sums = (
                data.moments(tasks, step - 1, luck).cross[:, :, 0]
                - data.sums.paid[tasks.rows, step - 1, :-1]
            )
            root = roots[:, step - 1] / sweep.noise_std[:, step - 1, None, None]
            coefficients = apply(root.mT, apply(root, sums))
        return coefficients

    def _curse(self, sums: Sums, tasks: Selection, step: int) -> Floats:
        """`winners_curse` at each site, from the part of the coefficients' error that is noise."""
        rows, rng = tasks.rows, random_stream(step, "the winner's curse")
        roots, noise_std = self.roots[rows, step], self.sweep.noise_std[rows, step, None, None]
        q = action_values(sums, tasks, step, self.sweep.coefficients[rows, step], roots, -CAUTION)
        shares, axes = np.linalg.eigh(roots @ sums.gram[rows, step] @ roots.mT / noise_std**2)
        spread = roots.mT @ (axes * np.sqrt(shares.clip(0, 1))[:, None]) @ axes.mT
        draws = (spread @ draw for draw in rng.normal(size=(CURSE_DRAWS, spread.shape[1])))
        none = np.zeros((len(rows), 0, spread.shape[1]))
        errors = (action_values(sums, tasks, step, draw, none, 0.0) for draw in draws)
        return winners_curse(q, (np.nan_to_num(error, neginf=0.0) for error in errors))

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
        for step in reversed(range(len(sweep.actions))):
            if self._rule._refit_growth() is not None:
                refit.step(step, tasks, sweep)
            if regressions.priors[step].noise_dof >= KNOWN_NOISE:  # a stated noise only tunes
                regressions.steps.noise[step] = data.noise_guess
            regressions.back_up(tasks, sweep, range(step, step + 1), caution, draws)
            if actions is not None:
                played = input_of(data.sums.inputs, tasks.sites, step, actions[step])
                sweep.values[:] = np.vecdot(played, sweep.coefficients[self._owners, step])
        return sweep, sweep.noise_std[:, :, None, None] * regressions.posteriors.roots[tasks.rows]


def _doubted(prior: Prior, moments: Moments) -> Prior:
    """The prior, widened in the directions that only a chosen few of the tasks have tried.

    Tasks choose their actions: only a large shop orders much, and its profit says nothing of what
    a small one would earn that way. So along each direction, count the tasks whose own rows vary,
    against how many would if rows were dealt to tasks at random. A shortfall is doubt.
    """
    pooled, ranges = moments.pooled(), moments.feature_ranges
    assert ranges is not None
    rows, total, scale = (
        pooled.counts[0],
        pooled.slopes(level=True),
        np.where(ranges, ranges, np.inf),
    )
    variances, axes = np.linalg.eigh(total.gram[0] / rows / scale / scale[:, None])
    dealt = np.outer(moments.counts - 1, variances.clip(0))
    expected = np.sqrt(np.sum(dealt / (dealt + _TRIED), axis=0) + _CHANCE)
    axes = axes / scale[:, None]
    within, identity = axes.T @ moments.slopes(level=True).gram @ axes, np.eye(len(axes))
    tried = np.sum(identity - _TRIED * np.linalg.inv(within + _TRIED * identity), axis=0)
    shares, directions = np.linalg.eigh((tried + _CHANCE * identity) / expected / expected[:, None])
    directions /= expected[:, None]
    directions = axes @ (directions / np.linalg.norm(directions, axis=0))

    spread = np.sqrt(max(total.squares[0] / rows / prior.noise_variance, 1.0))
    sizes = _LARGEST_EFFECT * spread * np.maximum(1 - shares / _ENOUGH, 0.0)
    doubts = directions * sizes
    # Each doubt leaves the usual features their value. The level is as doubtful as the worst,
    # since what passed for the effect of a task's choice may have been its level.
    level = np.eye(len(axes) + 1, 1) * sizes.max()
    doubts = np.hstack([np.vstack([-pooled.gram[0, 0, 1:] / rows @ doubts, doubts]), level])
    prior = prior.with_alone()
    spreads = np.linalg.inv(prior.roots)
    return replace(prior, roots=precision_root(spreads @ spreads.mT + doubts @ doubts.T))
