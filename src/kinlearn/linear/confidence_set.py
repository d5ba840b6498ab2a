"""The joint confidence set of Hu, Chen, Jin, Li and Wang (eq 8), and optimism within it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import Floats, InputError, finite
from kinlearn.linear.low_rank import Subspace, apply, best_basis


@dataclass(frozen=True)
class ConfidenceSet:
    """The (M, d) coefficients of the basis's rank, with every |theta_i| <= `norm_bound` and

    sum_i |theta_i - centre_i|^2_{gram_i} <= radius.
    """

    centre: Floats
    gram: Floats
    basis: Floats
    norm_bound: float
    radius: float

    def distance(self, coefficients: ArrayLike) -> float:
        """The sum that `radius` bounds."""
        gap = finite("coefficients", coefficients)
        if gap.shape != self.centre.shape:
            raise InputError(f"coefficients must have shape {self.centre.shape}, not {gap.shape}")
        gap = gap - self.centre
        return float(np.vdot(gap, apply(self.gram, gap)))

    def contains(self, coefficients: ArrayLike) -> bool:
        """Whether all three conditions hold, up to rounding."""
        array = finite("coefficients", coefficients)
        return bool(
            self.distance(array) <= self.radius * (1 + 1e-8) + 1e-20
            and np.linalg.norm(array, axis=1).max() <= self.norm_bound * (1 + 1e-8)
            and np.linalg.matrix_rank(array, rtol=1e-8) <= self.basis.shape[1]
        )

    def furthest(self, directions: Floats, steps: int = 4) -> Floats:
        """A member that locally maximises sum_i directions_i' theta_i.

        With a multiplier 1 / (2 eta) on the radius, this is the low-rank fit to the moments
        V_i centre_i + eta directions_i. So alternate as the fit does, and at each basis choose
        eta to use up the radius. Every iterate is a member.
        """
        moment = apply(self.gram, self.centre)
        basis, best = self.basis, self.centre
        for step in range(steps + 1):
            subspace = Subspace(self.gram, basis, self.norm_bound)
            eta, weights, multipliers, inside = self._use_radius(subspace, moment, directions)
            if inside and np.vdot(directions, weights @ basis.T - best) > 0:
                best = weights @ basis.T
            if step < steps:
                basis = best_basis(
                    self.gram, moment + eta * directions, basis, weights, multipliers
                )
        return best

    def _use_radius(
        self, subspace: Subspace, moment: Floats, directions: Floats
    ) -> tuple[float, Floats, Floats, bool]:
        """The eta that reaches the boundary within `subspace`, with its solution, and whether the
        subspace meets the set at all."""
        projected, constant = moment @ subspace.basis, np.vdot(moment, self.centre)

        def distance(weights: Floats) -> float:
            return float(np.vdot(weights, apply(subspace.gram, weights) - 2 * projected) + constant)

        weights, multipliers = subspace.solve(moment)
        nearest = distance(weights)
        inside = nearest <= self.radius
        # A subspace that misses the set is still pushed, by half the radius, to find a better one.
        room = self.radius - nearest if inside else self.radius / 2
        pushed = directions @ subspace.basis
        reach = np.vdot(pushed, np.linalg.solve(subspace.gram, pushed[:, :, None]))
        if reach <= 0 or room <= 0:
            return math.sqrt(self.radius), weights, multipliers, inside
        # Exact unless a norm bound binds; then it falls short, and is scaled up.
        found, eta = 0.0, math.sqrt(room / reach)
        for _ in range(8):
            trial = subspace.solve(moment + eta * directions)
            used = distance(trial[0]) - nearest
            if used <= room * (1 + 1e-10):
                found, (weights, multipliers) = eta, trial
                if used >= 0.995 * room:
                    break
            eta *= min(math.sqrt(0.999 * room / max(used, 1e-300)), 10.0)
        return found, weights, multipliers, inside
