"""Least-squares value iteration with a sharing rule at each step, and its single-task cases."""

from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np

from kinlearn import sharing as rules
from kinlearn.inputs import InputError, Ints, TaskId, number
from kinlearn.linear.moments import Moments
from kinlearn.linear.prior import Prior
from kinlearn.rl.lsvi.experience import Batch, Selection
from kinlearn.rl.lsvi.feature_map import Features, LinearPolicy
from kinlearn.rl.lsvi.regressions import Regressions, Sweep
from kinlearn.rl.lsvi.step_priors import fit_step
from kinlearn.rl.lsvi.uneven_noise import EpisodeSample
from kinlearn.rl.lsvi.value_based import ValueLearner
from kinlearn.rl.policy import TablePolicy
from kinlearn.sharing import Independent, LearnedPrior, Pooled
from kinlearn.sharing.base import Sharing
from kinlearn.storage.saveable import Tree

_NO_SHOCKS = np.zeros((0, 0, 0))


class LSVI(ValueLearner):
    """Optimistic value iteration for many MDPs, which learns what they share at each step.

    Step h of task i regresses r + V(next state) on phi(state, action), under a prior that `sharing`
    fits to all tasks' regressions at that step. It plays the highest mean + `width` x standard
    deviation.

    Args:
        features: phi as (S, A, d), or a function from n states to (n, A, d).
        horizon: Steps in an episode.
        sharing: Any of the bandits' rules. By default `LearnedPrior()`, which needs no rank.
        width: How optimistic to be.
    """

    _randomised = False

    def __init__(
        self,
        features: Features,
        horizon: int,
        *,
        sharing: Sharing | None = None,
        width: float = 1.0,
        seed: int | None = None,
    ) -> None:
        if not isinstance(sharing, Sharing | None):
            raise InputError(f"sharing must be a rule such as kl.LearnedPrior(), not {sharing!r}")
        self.sharing = LearnedPrior() if sharing is None else sharing
        self.width = number("width", width)
        self._refit_at = 1.0
        super().__init__(features, horizon, seed)

    def _prepare(self, dimension: int) -> None:
        self._priors = [self.sharing._initial(dimension)] * self.horizon
        self._regressions, self._sample = Regressions(self._data), EpisodeSample(self.horizon)
        for step, prior in enumerate(self._priors):
            self._regressions.set_prior(step, prior)

    def _rows(self, found: Ints) -> Ints:
        if isinstance(self.sharing, Pooled):
            return np.full(len(found), min(len(self._index), 1))
        return found + 1

    def _plan(self, ids: list[TaskId], starts: Any) -> TablePolicy | LinearPolicy:
        tasks = self._data.select(self._rows(self._index.find(ids)))
        sweep = self._regressions.blank_sweep(tasks)
        self._back_up(tasks, sweep, range(self.horizon))
        if self._data.n_states:
            by_task = sweep.actions.reshape(self.horizon, len(ids), -1).swapaxes(0, 1)
            return TablePolicy(ids, np.ascontiguousarray(by_task))
        roots = None
        if not self._randomised:
            scales = self.width * sweep.noise_std[:, :, None, None]
            roots = scales * self._regressions.roots[tasks.rows]
        draws = self._rng.random(sweep.noise_std.shape)
        return LinearPolicy(ids, self._features, sweep.coefficients, roots, draws)

    def _back_up(self, tasks: Selection, sweep: Sweep, steps: range) -> None:
        width, shocks = self.width, _NO_SHOCKS
        if self._randomised:
            width, shocks = 0.0, self._rng.normal(0.0, width, sweep.coefficients.shape)
        draws = self._rng.random((len(steps), len(tasks.sites)))
        (low, high), slack = self._reward_range.tolist(), self._slack()
        gains = low - slack, high + slack, self._can_end
        self._regressions.back_up(tasks, sweep, steps, gains, width, shocks, draws)

    def _slack(self) -> float:
        """How far one step's value may lie outside the rewards seen.

        A bonus widens the targets of the step before, and so its bonus; unchecked, that compounds.
        """
        return max(self._reward_span(), self.width * (self._stated_noise() or 0.0))

    def _stated_noise(self) -> float | None:
        return getattr(self.sharing, "noise_std", None)

    def _learned(self, batch: Batch) -> None:
        self._regressions.follow(batch)
        growth = self.sharing._refit_growth()
        if growth is not None:
            self._sample.add(batch, self._rng)
            if self._episodes >= self._refit_at:
                self._refit()
                self._refit_at = self._episodes * (1 + growth)

    def _refit(self) -> None:
        """Fit each step's prior, last first, to the targets that the later steps' priors give."""
        count = self._data.n_rows - 1
        sample = self._rng.permutation(count)[: self.sharing._tasks_to_fit(count)]
        tasks = self._data.select(np.sort(sample) + 1)
        sweep, ranges = self._regressions.blank_sweep(tasks), self._data.feature_ranges()
        for step in reversed(range(self.horizon)):
            moments = self._data.moments(tasks, step, sweep.values)
            if moments.counts.any():
                padding = self._sample.hidden_variance(
                    self._data, tasks, step, sweep.values, moments
                )
                self._regressions.paddings[step] = padding
                shown = replace(_padded(moments, padding), feature_ranges=ranges)
                self._priors[step] = fit_step(self.sharing, shown, self._priors[step], self._rng)
                self._regressions.set_prior(step, self._priors[step])
            self._back_up(tasks, sweep, range(step, step + 1))

    def _settings(self) -> Tree:
        rule = {"rule": type(self.sharing).__name__, "settings": asdict(self.sharing)}  # type: ignore[call-overload]
        return {"sharing": rule, "width": self.width}

    @classmethod
    def _from_settings(cls, features: Features, horizon: int, settings: Tree) -> Self:
        if rule := settings.get("sharing"):
            known = {name: getattr(rules, name) for name in rules.__all__}
            settings = {**settings, "sharing": known[rule["rule"]](**rule["settings"])}
        return cls(features, horizon, **settings)

    def _fitted(self) -> Tree:
        fitted = self.sharing._refit_growth() is not None
        return {
            "priors": [prior.snapshot() for prior in self._priors] if fitted else [],
            "sample": self._sample.snapshot(),
            "refit_at": self._refit_at,
            "regressions": self._regressions.snapshot(),
        }

    def _restore(self, fitted: Tree) -> None:
        for step, stored in enumerate(fitted["priors"]):
            self._priors[step] = Prior.from_snapshot(stored)
            self._regressions.set_prior(step, self._priors[step])
        self._sample.restore(fitted["sample"], self._data)
        self._refit_at = float(fitted["refit_at"])
        self._regressions.restore(fitted["regressions"])


class LSVIUCB(LSVI):
    """Each task alone, by Jin, Yang, Wang and Jordan. With V = sum phi phi' + ridge I,

        Q = phi' theta + width noise_std |phi|_{V^-1}

    Unlike the paper's, the value has an unpenalised level. If `noise_std` is None, each task
    estimates it at each step.
    """

    def __init__(
        self,
        features: Features,
        horizon: int,
        *,
        width: float = 1.0,
        ridge: float = 1.0,
        noise_std: float | None = None,
        seed: int | None = None,
    ) -> None:
        alone = Independent(
            ridge=ridge, noise_std=1.0 if noise_std is None else noise_std, level=True
        )
        self.ridge, self.noise_std = ridge, noise_std
        super().__init__(features, horizon, sharing=alone, width=width, seed=seed)

    def _plan(self, ids: list[TaskId], starts: Any) -> TablePolicy | LinearPolicy:
        if self.noise_std is None:
            self._regressions.noise[:] = self._noise_guess()
        return super()._plan(ids, starts)

    def _stated_noise(self) -> float | None:
        return self.noise_std

    def _settings(self) -> Tree:
        return {"width": self.width, "ridge": self.ridge, "noise_std": self.noise_std}


class RLSVI(LSVIUCB):
    """Each task alone, by Osband, Van Roy and Wen: no bonus, but in each plan a draw of theta.

    It is drawn from N(estimate, (width noise_std)^2 V^-1). The arguments are those of `LSVIUCB`.
    """

    _randomised = True


def _padded(moments: Moments, variance: float) -> Moments:
    """The moments of the tasks that have rows, with this variance added to every target."""
    squares, seen = moments.squares + variance * moments.counts, moments.counts > 0
    return Moments(moments.gram[seen], moments.cross[seen], squares[seen], moments.counts[seen])
