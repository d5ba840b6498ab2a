"""Algorithm 1 of Hu et al. with a dearer search than MTLR-OFUL's, to see what that one misses."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from kinlearn.bandits import MTLROFUL
from kinlearn.envs.bandits.problem import random_basis
from kinlearn.inputs import Floats, Ints
from kinlearn.linear.confidence_set import ConfidenceSet
from kinlearn.linear.low_rank import Subspace, apply

RANDOM_STARTS, _PASSES = 3, 3


class WiderSearch:
    """MTLR-OFUL's confidence set, searched from the fit and from random subspaces too.

    It plays whole rounds of finite candidates.

    Attributes:
        reached: For each round, the share of the best optimistic gain found that MTLR-OFUL's own
            choice has. The gain is the objective's rise over that of the fit.
    """

    def __init__(self, rank: int, rounds: int, radius: Any, seed: int) -> None:
        options: dict[str, Any] = {"rounds": rounds} if radius == "theory" else {}
        self._bandit = MTLROFUL(rank, radius=radius, seed=seed, **options)
        self._rng = np.random.default_rng(seed)
        self.reached: list[float] = []

    def choose(self, tasks: Ints, features: Floats, available: None) -> SimpleNamespace:
        actions = self._bandit.probabilities(tasks, features).argmax(axis=1)
        if len(self._bandit.tasks):
            actions = self._improved(actions, features)
        return SimpleNamespace(action=actions, id=(tasks, _played(features, actions)))

    def observe(self, ids: tuple[Ints, Floats], rewards: Floats) -> None:
        self._bandit.learn(*ids, rewards)

    def _improved(self, actions: Ints, features: Floats) -> Ints:
        region, played = self._bandit.confidence_set(), _played(features, actions)
        member = region.furthest(played)
        own = float(np.vdot(member, played))
        bases = [random_basis(self._rng, *region.basis.shape) for _ in range(RANDOM_STARTS)]
        members = [member, *(_climb(region, basis, features) for basis in [region.basis, *bases])]
        best = max((_scores(features, member) for member in members), key=_objective)
        fitted = _objective(_scores(features, region.centre))
        if _objective(best) > fitted:
            self.reached.append((own - fitted) / (_objective(best) - fitted))
        return np.asarray(best.argmax(axis=1))


def search_gap(learner: Any) -> dict[str, float]:
    """The measure of a `WiderSearch`."""
    return (
        {"gain_reached": float(np.mean(learner.reached))}
        if isinstance(learner, WiderSearch)
        else {}
    )


def _climb(region: ConfidenceSet, basis: Floats, features: Floats) -> Floats:
    """A member, by alternating between the best actions for a basis and the best member."""
    for _ in range(_PASSES):
        played = _played(features, _best_within(region, basis, features))
        member = replace(region, basis=basis).furthest(played, 2)
        basis = np.linalg.svd(member, full_matrices=False).Vh[: basis.shape[1]].T.copy()
    return member


def _best_within(region: ConfidenceSet, basis: Floats, features: Floats) -> Ints:
    """Each task's best action if its coefficients may follow the action, within `basis`.

    It maximises eta x'theta - |theta - centre|^2_V / 2, with an eta that about uses up the radius.
    MTLR-OFUL's own search holds the coefficients while it changes the actions.
    """
    subspace, moment = (
        Subspace(region.gram, basis, region.norm_bound),
        apply(region.gram, region.centre),
    )
    within = features @ basis
    reach = np.vecdot(within @ np.linalg.inv(subspace.gram), within).max(axis=1).sum()
    values = []
    for candidate in np.sqrt(region.radius / reach) * features.swapaxes(0, 1):
        weights, _ = subspace.solve(moment + candidate)
        values.append(
            np.vecdot(weights, (moment + candidate) @ basis - apply(subspace.gram, weights) / 2)
        )
    return np.asarray(np.argmax(values, axis=0))


def _scores(features: Floats, coefficients: Floats) -> Floats:
    return np.asarray(np.vecdot(features, coefficients[:, None]))


def _objective(scores: Floats) -> float:
    return float(scores.max(axis=1).sum())


def _played(features: Floats, actions: Ints) -> Floats:
    return np.asarray(features[np.arange(len(actions)), actions])
