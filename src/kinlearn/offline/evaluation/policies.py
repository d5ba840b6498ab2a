"""The value of policies that were not the one logged."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from kinlearn.features.recipe import batches
from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.offline.evaluation.baselines import LinearModel, tuned_ridge
from kinlearn.offline.evaluation.estimators import (
    Estimate,
    doubly_robust,
    ips,
    snips,
    weighted_mean,
)
from kinlearn.offline.logs.reading import Reader
from kinlearn.offline.logs.rows import Rows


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


def policy_values(
    rows: Rows, tasks: Ints, held: Bools, reader: Reader, models: dict[str, LinearModel]
) -> dict[str, PolicyValue]:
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
    for name, (chances, predicted, expected) in _replay(rows, tasks, held, reader, models).items():
        used = held if name in models else slice(None)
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


def _replay(
    rows: Rows, tasks: Ints, held: Bools, reader: Reader, models: dict[str, LinearModel]
) -> dict[str, Floats]:
    """Three series for each policy: its probability of the logged action, and the reward model's
    estimates for that action and for the policy."""
    if not (offered := reader.most_offered(rows)):
        return {}
    # No row's reward model has seen that row.
    task_count, size = models["shared"].slopes.shape
    features = reader.features(rows.take(held))
    swapped = tuned_ridge(tasks[held], features, rows.rewards[held], task_count, pooled=True)
    series = defaultdict(list)
    for batch in batches(len(rows), offered * size):
        features, available, taken = reader.menu(rows.take(batch))
        scores = {name: model.predict(tasks[batch], features) for name, model in models.items()}
        others = swapped.predict(tasks[batch], features)
        estimates = np.where(held[batch, None], scores["shared"], others)
        supports = {name: _best(values, available) for name, values in scores.items()}
        logged = np.arange(len(taken)), taken
        for name, support in {"uniform": available, **supports}.items():
            policy = support / support.sum(axis=1, keepdims=True)
            series[name].append([policy[logged], estimates[logged], np.vecdot(policy, estimates)])
    return {name: np.concatenate(parts, axis=1) for name, parts in series.items()}


def _best(scores: Floats, available: Bools) -> Bools:
    """The available actions that tie for the highest score."""
    scores = np.where(available, scores, -np.inf)
    return np.asarray(scores == scores.max(axis=1, keepdims=True))
