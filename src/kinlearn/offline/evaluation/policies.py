"""The value of policies that were not the one logged."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from kinlearn.inputs import Bools, Floats
from kinlearn.offline.encoding import batches
from kinlearn.offline.evaluation.baselines import LinearModel, tuned_ridge
from kinlearn.offline.evaluation.estimators import (
    Estimate,
    doubly_robust,
    ips,
    snips,
    weighted_mean,
)
from kinlearn.offline.evaluation.held_out import HeldOut


@dataclass(frozen=True)
class PolicyValue:
    """A policy's mean reward by three estimators, from `rows` rows that it was not fitted on.

    `gain` is its value less the logged policy's on the same rows: doubly robust if there is a
    reward model for every action, and by IPS if not.
    """

    rows: int
    ips: Estimate
    snips: Estimate
    doubly_robust: Estimate | None = None
    gain: Estimate | None = None

    @property
    def warning(self) -> str:
        return self.snips.warning


def policy_values(rows: HeldOut, models: dict[str, LinearModel]) -> dict[str, PolicyValue]:
    """The logged and uniform policies, the user's target, and each model's best action."""
    if rows.propensities is None:
        return {}
    rewards, ones = rows.rewards, np.ones(len(rows.rewards))
    values = {"logged": PolicyValue(len(rewards), ips(ones, rewards), snips(ones, rewards))}
    if rows.targets is not None:
        weights = rows.targets / rows.propensities
        gain = weighted_mean((weights - 1) * rewards, weights, rewards)
        values["target"] = PolicyValue(
            len(rewards), ips(weights, rewards), snips(weights, rewards), gain=gain
        )
    for name, (chances, predicted, expected) in _replay(rows, models).items():
        used = rows.held if name in models else slice(None)
        weights, rewards = (chances / rows.propensities)[used], rows.rewards[used]
        predicted, expected = predicted[used], expected[used]
        values[name] = PolicyValue(
            len(rewards),
            ips(weights, rewards),
            snips(weights, rewards),
            doubly_robust(weights, rewards, predicted, expected),
            doubly_robust(weights, rewards, predicted, expected - rewards),
        )
    return values


def _replay(rows: HeldOut, models: dict[str, LinearModel]) -> dict[str, Floats]:
    """Three series for each policy: its probability of the logged action, and the reward model's
    estimates for that action and for the policy."""
    if not rows.choices:
        return {}
    # No row's reward model has seen that row.
    held, task_count = rows.held, len(models["shared"].levels)
    swapped = tuned_ridge(
        rows.tasks[held], rows.features[held], rows.rewards[held], task_count, pooled=True
    )
    series = defaultdict(list)
    start = 0
    for choices in rows.choices:
        part = slice(start, start := start + len(choices.taken))
        for batch in batches(len(choices.taken), choices.count * rows.features.shape[1]):
            features, available = choices.offer(batch)
            tasks, taken = rows.tasks[part][batch], choices.taken[batch]
            scores = {name: model.predict(tasks, features) for name, model in models.items()}
            estimates = np.where(
                held[part][batch, None], scores["shared"], swapped.predict(tasks, features)
            )
            supports = {name: _best(values, available) for name, values in scores.items()}
            logged = np.arange(len(taken)), taken
            for name, support in {"uniform": available, **supports}.items():
                policy = support / support.sum(axis=1, keepdims=True)
                series[name].append(
                    [policy[logged], estimates[logged], np.vecdot(policy, estimates)]
                )
    return {name: np.concatenate(parts, axis=1) for name, parts in series.items()}


def _best(scores: Floats, available: Bools) -> Bools:
    """The available actions that tie for the highest score."""
    scores = np.where(available, scores, -np.inf)
    return np.asarray(scores == scores.max(axis=1, keepdims=True))
