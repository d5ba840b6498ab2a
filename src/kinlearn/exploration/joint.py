"""Optimism for all tasks at once, within one confidence set."""

import math
import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from kinlearn.exploration.base import Exploration, share_best, unit
from kinlearn.exploration.optimistic import UCB
from kinlearn.inputs import Bools, Floats, InputError, Ints, number, whole
from kinlearn.linear.beliefs.base import Belief, Requests
from kinlearn.linear.beliefs.low_rank import LowRankBelief
from kinlearn.theory.mtlr import oful_radius

_PASSES, _STEPS = 2, 2  # of the search for actions, and of the search for a member within each


@dataclass(frozen=True)
class JointOptimism(Exploration):
    """Play the actions whose total reward could be highest, over one confidence set for all tasks.

    With `LowRank` sharing the set is eq 8 of Hu, Chen, Jin, Li and Wang. With any other it is the
    ellipsoid sum_i |theta_i - estimate_i|^2_{V_i} <= radius.

    Args:
        radius: a number; "calibrated" for the noise variance times the model's degrees of freedom,
            which is no confidence set; or "theory" for eq 53, which needs `LowRank`.
        rounds: the T of eq 53. If None, the rounds played so far.
        delta, misspecification: the failure probability and zeta of the theory radius.
    """

    radius: Literal["calibrated", "theory"] | float = "calibrated"
    _: KW_ONLY
    rounds: int | None = None
    delta: float = 0.05
    misspecification: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.radius, str):
            number("radius", self.radius)
        elif self.radius not in ("calibrated", "theory"):
            raise InputError(
                f'radius must be "calibrated", "theory" or a number, not {self.radius!r}'
            )
        if self.rounds is not None:
            whole("rounds", self.rounds)
        number("delta", self.delta, high=1, above=True)
        number("misspecification", self.misspecification)
        if self.misspecification and self.radius != "theory":
            raise InputError('misspecification widens only radius="theory"')
        if self.radius != "theory" and (self.rounds, self.delta) != (None, JointOptimism.delta):
            warnings.warn('rounds and delta do nothing unless radius="theory"', stacklevel=3)

    def _radius(self, belief: Belief, tasks: int, deciding: int) -> float:
        """For `deciding` requests at once, among `tasks` tasks."""
        if not isinstance(self.radius, str):
            return self.radius
        rank = belief.shared.rank
        if self.radius == "theory":
            assert isinstance(belief, LowRankBelief)
            # The paper's noise and norms are at most 1, so measure rewards in the larger of them.
            scale = max(belief.shared.noise_std, belief.norm_bound)
            return scale**2 * oful_radius(
                tasks=tasks,
                dimension=belief.dimension,
                rank=rank,
                rounds=self.rounds or int(belief.tallies[:, 0].max()) + 1,
                delta=self.delta,
                misspecification=self.misspecification / scale,
            )
        # A few tasks deciding alone must not spend the optimism of all.
        each = 1.0
        if isinstance(belief, LowRankBelief):
            used = min(rank, tasks)
            each = used * (tasks + belief.dimension - used) / tasks
        return belief.shared.noise_std**2 * each * deciding

    def _probabilities(
        self, belief: Belief, requests: Requests, rng: np.random.Generator
    ) -> Floats:
        mean, variance = belief.predict(requests)
        size, available = len(mean), requests.available
        budget = self._radius(belief, max(belief.n_tasks, 1), size)
        budget /= belief.shared.noise_std**2
        start = _over_ellipsoid(mean, variance, budget, available)
        if not isinstance(belief, LowRankBelief) or belief.tentative:
            return start

        def respond(coefficients: Floats) -> tuple[Floats, Floats]:
            scores = (requests.features @ coefficients[:, :, None])[:, :, 0]
            shares = share_best(scores, available)
            return shares, requests.chosen(shares.argmax(axis=1))

        return self._over_low_rank_set(
            belief, requests.rows, requests.chosen(start.argmax(axis=1)), respond
        )

    def _in_ball(self, belief: Belief, rows: Ints, rng: np.random.Generator) -> Floats:
        budget = self._radius(belief, belief.n_tasks, len(rows)) / belief.shared.noise_std**2
        start = UCB(math.sqrt(budget / len(rows)))._in_ball(belief, rows, rng)
        if not isinstance(belief, LowRankBelief):
            return start
        anywhere = unit(rng.standard_normal(start.shape), start)
        if belief.tentative:
            return anywhere
        # Actions within the fitted subspace are a saddle point, which the search would not leave.
        start = unit(start + 0.3 * anywhere, start)
        return self._over_low_rank_set(belief, rows, start, lambda theta: (unit(theta, start),) * 2)

    def _over_low_rank_set(
        self,
        belief: LowRankBelief,
        rows: Ints,
        played: Floats,
        respond: Callable[[Floats], tuple[Floats, Floats]],
    ) -> Floats:
        """Alternate between the best member for the features `played` and the best response to
        that member, which `respond` gives with the features that it plays."""
        known = belief.n_tasks
        unseen = np.flatnonzero(rows < 0)
        places = rows.copy()
        places[unseen] = known + np.arange(len(unseen))
        members = np.append(np.arange(known), rows[unseen])
        region = belief.confidence_set(members, self._radius(belief, len(members), len(rows)))
        for _ in range(_PASSES):
            directions = np.zeros_like(region.centre)
            np.add.at(directions, places, played)
            response, next_played = respond(region.furthest(directions, _STEPS)[places])
            if np.array_equal(next_played, played):
                break
            played = next_played
        return response


def _over_ellipsoid(mean: Floats, variance: Floats, budget: float, available: Bools) -> Floats:
    """Seek the actions of highest sum(mean) + sqrt(budget sum(variance)).

    As sqrt(budget z) <= eta z + budget / (4 eta), each task takes its best mean + eta variance.
    Bisect for the eta at which the two sides meet, and keep the best actions on the way.
    """

    def balancing(shares: Floats) -> float:
        return math.sqrt(budget / max(float(np.vdot(shares, variance)), 1e-100)) / 2

    def value(shares: Floats) -> float:
        return float(np.vdot(shares, mean) + np.sqrt(budget * np.vdot(shares, variance)))

    best = share_best(mean.copy(), available)
    widest = share_best(variance.copy(), available)
    low, high = balancing(widest), balancing(best)
    best = max(best, widest, key=value)
    while high > low * (1 + 1e-4):
        eta = math.sqrt(low * high)
        shares = share_best(mean + eta * variance, available)
        best = max(shares, best, key=value)
        low, high = (eta, high) if balancing(shares) > eta else (low, eta)
    return best
