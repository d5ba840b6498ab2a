"""The value of policies that were not the one logged."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kinlearn.features.recipe import batches
from kinlearn.inputs import Bools, Floats
from kinlearn.kernels.sums import sum_by
from kinlearn.offline.evaluation.adjusting import setting_effects
from kinlearn.offline.evaluation.contenders import Predictor
from kinlearn.offline.evaluation.estimators import Estimate
from kinlearn.offline.evaluation.sample import LoadedLog, Sample
from kinlearn.offline.regression import numbered, shrinkage
from kinlearn.tabular import Tabular

BEST_SINGLE = "best_single"


@dataclass(frozen=True, repr=False)
class PolicyValue(Tabular):
    """A policy's mean reward by three estimators, from `rows` rows that it was not fitted on.

    `gain` is its value less the logged policy's on the same rows, in which tasks' levels cancel.
    """

    rows: int
    ips: Estimate
    snips: Estimate
    doubly_robust: Estimate | None = None
    gain: Estimate | None = None

    @property
    def value(self) -> Estimate:
        """The steadiest of the estimates."""
        return self.doubly_robust or self.snips

    @property
    def warning(self) -> str:
        return self.snips.warning

    def _estimates(self) -> dict[str, Estimate]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Estimate)}

    def _columns(self) -> dict[str, Any]:
        estimates = self._estimates()
        ends = {
            end: [getattr(e, end) for e in estimates.values()] for end in ("value", "low", "high")
        }
        return {"measure": list(estimates)} | ends

    def __repr__(self) -> str:
        gain = f", gain {self.gain:+}" if self.gain else ""
        return f"PolicyValue({self.value}{gain}{f'; {self.warning}' * bool(self.warning)})"


class Replay(NamedTuple):
    """Logged rows as some policies would have played them."""

    rows: Sample
    errors: Floats  # the reward less a prediction of it that has not seen the row
    weights: dict[str, Floats]  # each policy's chance of the logged action, over the propensity
    advantages: dict[str, Floats]  # its predicted reward less that of the logged action

    def gains(self, name: str) -> Floats:
        """Each row's doubly robust estimate of the policy's reward less the logged one."""
        return self.advantages[name] + (self.weights[name] - 1) * self.errors

    def value(self, name: str) -> PolicyValue:
        rows, weights = self.rows, self.weights[name]
        mean, gains = rows.sampling.weighted_mean, self.gains(name)
        return _policy_value(
            rows,
            weights,
            mean(rows.rewards + gains, weights, self.errors),
            mean(gains, weights, self.errors),
        )

    def lead(self, name: str, other: str) -> Estimate:
        """How much more one policy earns than another, on the same rows."""
        rows, weights = self.rows, self.weights
        gaps = self.gains(name) - self.gains(other)
        sides = [rows.sampling.weighted_mean(gaps, weights[n], self.errors) for n in (name, other)]
        low, high = min(side.low for side in sides), max(side.high for side in sides)
        if not gaps.any():  # the policies are one
            low = high = 0.0
        size = min(side.effective_size for side in sides)
        lead = Estimate(sides[0].value, low, high, size, sides[0].warning or sides[1].warning)
        return lead.within(-1, 1) if rows.is_binary else lead

    @classmethod
    def joined(cls, parts: list["Replay"], name: str) -> "Replay":
        return cls(
            Sample.joined([part.rows for part in parts]),
            np.concatenate([part.errors for part in parts]),
            {name: np.concatenate([part.weights[name] for part in parts])},
            {name: np.concatenate([part.advantages[name] for part in parts])},
        )


def replay(log: LoadedLog, rows: Sample, judge: Predictor, models: dict[str, Predictor]) -> Replay:
    """Play uniformly, and each model's best action. `judge` predicts rewards, from other rows."""
    assert rows.propensities is not None
    predicted, chances, advantages = [], defaultdict(list), defaultdict(list)
    for part in map(rows.take, batches(len(rows), log.width * log.reader.row_size)):
        menu = log.menu(part)
        scores = {name: model(part, menu) for name, model in models.items()}
        estimates = scores["shared"] if judge is models.get("shared") else judge(part, menu)
        estimates = np.where(menu.available, estimates, 0)
        supports = {name: _best(values, menu.available) for name, values in scores.items()}
        logged = np.arange(len(part)), menu.taken
        predicted.append(estimates[logged])
        for name, support in {"uniform": menu.available, **supports}.items():
            policy = support / support.sum(axis=1, keepdims=True)
            chances[name].append(policy[logged])
            advantages[name].append(np.vecdot(policy, estimates) - estimates[logged])
    return Replay(
        rows,
        _errors(log, rows, np.concatenate(predicted)),
        {name: np.concatenate(parts) / rows.propensities for name, parts in chances.items()},
        {name: np.concatenate(parts) for name, parts in advantages.items()},
    )


def logged_value(rows: Sample) -> PolicyValue:
    return _policy_value(rows, np.ones(len(rows)))


def target_value(log: LoadedLog, rows: Sample) -> PolicyValue:
    """The value of a policy that is known only by its chance of the logged action."""
    assert rows.targets is not None
    assert rows.propensities is not None
    weights = rows.targets / rows.propensities
    if _same_but_for_rounding(rows.targets, rows.propensities):
        weights = np.ones(len(rows))
    # Weights average 1 whatever the task, so taking its level away leaves the gain as it is.
    errors = _errors(log, rows, np.zeros(len(rows)))
    scaled = weights / (rows.sampling.average(weights) or 1.0)
    gain = rows.sampling.weighted_mean((scaled - 1) * errors, weights, errors)
    return _policy_value(rows, weights, gain=gain)


def _policy_value(
    rows: Sample,
    weights: Floats,
    doubly_robust: Estimate | None = None,
    gain: Estimate | None = None,
) -> PolicyValue:
    sampling, rewards = rows.sampling, rows.rewards
    estimates = [
        sampling.weighted_mean(weights * rewards, weights, rewards),
        sampling.self_normalised(weights, rewards),
    ]
    if rows.is_binary:
        estimates = [estimate.within(0, 1) for estimate in estimates]
        doubly_robust, gain = (
            doubly_robust and doubly_robust.within(0, 1),
            gain and gain.within(-1, 1),
        )
    return PolicyValue(round(rows.counts.sum()), estimates[0], estimates[1], doubly_robust, gain)


def _errors(log: LoadedLog, rows: Sample, predicted: Floats) -> Floats:
    """The rewards less `predicted`, the setting's effect, and the level that other rows show.

    A model cannot know the level of a new task or of the future, and missing it would add noise.
    """
    errors = rows.rewards - setting_effects(log, rows) - predicted
    # What is left out is a whole cluster, or one of the rows that a row stands for.
    own = np.minimum(rows.counts, 1)
    for groups in (np.zeros(len(rows), dtype=np.int64), rows.task_codes):
        own_size, own_sum = own, own * errors
        if rows.cluster_codes is not None:
            units = numbered(groups, rows.cluster_codes)
            own_size, own_sum = (sum_by(units, rows.counts * v)[units] for v in (1, errors))
        sizes, sums = (sum_by(groups, rows.counts * values)[groups] for values in (1, errors))
        extra = shrinkage(groups, errors, rows.counts) if groups.any() else 0.0
        others = sizes - own_size > 1e-9 * sizes
        errors = errors - others * (sums - own_sum) / np.where(others, sizes - own_size + extra, 1)
    return errors


def _same_but_for_rounding(first: Floats, second: Floats) -> bool:
    """Whether two columns of chances differ only as 0.17 does from 1/6, in every row."""
    for decimals in range(2, 7):
        if any(np.allclose(each, each.round(decimals), 0, 1e-12) for each in (first, second)):
            allowed = np.minimum(0.501 * 10.0**-decimals, 0.1 * second)
            return bool((np.abs(first - second) <= allowed).all())
    return False


def _best(scores: Floats, available: Bools) -> Bools:
    """The available actions that tie for the highest score."""
    scores = np.where(available, scores, -np.inf)
    return np.asarray(scores == scores.max(axis=1, keepdims=True))
