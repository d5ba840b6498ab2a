"""Value iteration through posteriors, under a prior for each step that a sharing rule fits."""

from typing import Any

import numpy as np

from kinlearn.inputs import Ints, TaskId
from kinlearn.linear.prior import Prior
from kinlearn.rl.lsvi.agent import ValueAgent, ValuePolicy
from kinlearn.rl.lsvi.experience import Batch, Selection
from kinlearn.rl.lsvi.feature_map import LinearPolicy
from kinlearn.rl.lsvi.regressions import Optimism, Regressions, Sweep
from kinlearn.rl.lsvi.step_priors import Refit
from kinlearn.rl.policy import TablePolicy
from kinlearn.sharing import Pooled
from kinlearn.sharing.base import Sharing
from kinlearn.sharing.schedule import RefitSchedule
from kinlearn.storage.saveable import Tree

_WIDTH_AFTER_REFIT = 0.4  # as a share of `width`


class PosteriorAgent(ValueAgent):
    """It explores by a bonus of `width` standard deviations or, if `_randomised`, by a draw."""

    sharing: Sharing
    _randomised = False

    def _prepare(self, dimension: int) -> None:
        self._regressions = Regressions(self._data, self.sharing._initial(dimension))
        self._schedule = RefitSchedule()
        self._eased_until = 0.0  # in episodes

    def _rule(self) -> Sharing:
        return self.sharing

    def _rows(self, places: Ints) -> Ints:
        if isinstance(self.sharing, Pooled):
            return np.full(len(places), min(len(self._index), 1))
        return places + 1

    def _solve(self, ids: list[TaskId], starts: Any) -> ValuePolicy:
        tasks = self._data.select(self._rows(self._index.find(ids)))
        sweep, width = self._regressions.blank_sweep(tasks), self.width * self._easing()
        self._back_up(tasks, sweep, range(self.horizon), width)
        if self._data.n_states:
            by_task = sweep.actions.reshape(self.horizon, len(ids), -1).swapaxes(0, 1)
            return TablePolicy(ids, np.ascontiguousarray(by_task))
        roots = None
        if not self._randomised:
            scales = width * sweep.noise_std[:, :, None, None]
            roots = scales * self._regressions.posteriors.roots[tasks.rows]
        draws = self._rng.random(sweep.noise_std.shape)
        return LinearPolicy(ids, self._choices, sweep.coefficients, roots, draws)

    def _easing(self) -> float:
        """The share of `width` to use now. It drops at a refit, and is back at 1 by the next.

        A task gives up an action when its bound falls just short of the best. So any change of
        prior lifts many such actions over the line, and all tasks would try them in one episode.
        """
        ahead = self._eased_until - self._data.episodes - len(self._index)
        if ahead <= 0:
            return 1.0
        return 1 - (1 - _WIDTH_AFTER_REFIT) * ahead / (self._eased_until - self._schedule.fitted)

    def _back_up(self, tasks: Selection, sweep: Sweep, steps: range, width: float) -> None:
        # A bonus widens the targets of the step before, and so its bonus. Lest that compound, a
        # step's value may lie only this far outside the rewards seen.
        slack = max(self._data.reward_span, self.width * (self._stated_noise() or 0.0))
        low, high = self._data.reward_range.tolist()
        optimism = Optimism(width, low - slack, high + slack, self._can_end)
        if self._randomised:
            shocks = self._rng.normal(0.0, width, sweep.coefficients.shape)
            optimism = optimism._replace(width=0.0, shocks=shocks)
        draws = self._rng.random((len(steps), len(tasks.sites)))
        self._regressions.back_up(tasks, sweep, steps, optimism, draws)

    def _stated_noise(self) -> float | None:
        return getattr(self.sharing, "noise_std", None)

    def _follow(self, batch: Batch) -> None:
        self._regressions.follow(batch)
        if (growth := self.sharing._refit_growth()) is not None:
            self._sample.add(batch, self._rng)
            self._schedule.new += len(batch.rows)
            if any(self._schedule.due(growth, prior) for prior in self._regressions.priors):
                self._schedule.restart(self._data.episodes)
                self._eased_until = (1 + growth) * self._data.episodes
                self._refit()

    def _refit(self) -> None:
        """Fit each step's prior, last first, to the targets that the later steps' priors give."""
        tasks = self._data.select(np.arange(1, self._data.n_rows))
        sweep = self._regressions.blank_sweep(tasks)
        refit = Refit(self._regressions, self.sharing, self._sample, self._rng)
        for step in reversed(range(self.horizon)):
            refit.step(step, tasks, sweep)
            self._back_up(tasks, sweep, range(step, step + 1), self.width)

    def _fitted(self) -> Tree:
        priors = self._regressions.priors if self.sharing._refit_growth() is not None else []
        return {
            "priors": [prior.snapshot() for prior in priors],
            "sample": self._sample.snapshot(),
            "episodes_at_refit": self._schedule.fitted,
            "eased_until": self._eased_until,
            "regressions": self._regressions.snapshot(),
        }

    def _restore_fitted(self, fitted: Tree) -> None:
        for step, stored in enumerate(fitted["priors"]):
            self._regressions.set_prior(step, Prior.from_snapshot(stored))
        self._sample.restore(fitted["sample"], self._data)
        self._regressions.restore(fitted["regressions"])
        seen = float(fitted["episodes_at_refit"])
        self._schedule = RefitSchedule(seen, self._data.episodes - seen)
        self._eased_until = float(fitted["eased_until"])
