"""Least squares over many tasks whose coefficients lie in one subspace.

Minimise sum_i theta_i' V_i theta_i - 2 b_i' theta_i over theta_i = B w_i with |theta_i| <= bound.
`gram` holds V_i as (M, d, d), `moment` holds b_i as (M, d), and `basis` is an orthonormal B.
"""

import math

import numpy as np

from kinlearn.inputs import Floats
from kinlearn.kernels.jit import kernel


def loss(gram: Floats, moment: Floats, coefficients: Floats) -> float:
    return float(np.vdot(coefficients, apply(gram, coefficients) - 2 * moment))


def apply(matrices: Floats, vectors: Floats) -> Floats:
    """Each task's matrix times its vector."""
    return (matrices @ vectors[:, :, None])[:, :, 0]


def spectral_basis(gram: Floats, moment: Floats, rank: int) -> Floats:
    """The top singular vectors of the tasks' own ridge fits."""
    identity = np.eye(gram.shape[-1])
    ridge = np.trace(gram, axis1=1, axis2=2).mean() / len(identity) or 1.0
    fits = np.linalg.solve(gram + ridge * identity, moment[:, :, None])[:, :, 0]
    return np.asarray(np.linalg.eigh(fits.T @ fits).eigenvectors[:, ::-1][:, :rank], order="C")


class Subspace:
    """The tasks' problems within a fixed basis, solved exactly for any moments."""

    def __init__(self, gram: Floats, basis: Floats, bound: float) -> None:
        self.basis, self.bound = basis, bound
        tasks, size, _ = gram.shape
        self.gram = basis.T @ (gram.reshape(-1, size) @ basis).reshape(tasks, size, -1)
        self._curvatures, self._axes = np.linalg.eigh(self.gram)

    def solve(self, moment: Floats) -> tuple[Floats, Floats]:
        """The best w_i, and the Lagrange multipliers of their bounds."""
        rotated = apply(self._axes.mT, moment @ self.basis)
        multipliers = _within_bound(self._curvatures, rotated, self.bound)
        return apply(self._axes, rotated), multipliers


def best_basis(
    gram: Floats, moment: Floats, basis: Floats, weights: Floats, multipliers: Floats
) -> Floats:
    """Solve (sum_i w_i w_i' kron (V_i + multiplier_i I)) vec B = vec(sum_i b_i w_i')."""
    (tasks, size, _), rank = gram.shape, weights.shape[1]
    outer = (weights[:, :, None] * weights[:, None, :]).reshape(tasks, -1)
    blocks = outer.T @ gram.reshape(tasks, -1)
    blocks[:, :: size + 1] += (multipliers @ outer)[:, None]
    system = blocks.reshape(rank, rank, size, size).transpose(0, 2, 1, 3).reshape(rank * size, -1)
    # Directions that the data says nothing about stay as they are.
    inertia = 1e-10 * np.trace(system) / len(system) + 1e-200
    system.flat[:: len(system) + 1] += inertia
    solution = np.linalg.solve(system, (weights.T @ moment + inertia * basis.T).ravel())
    return np.asarray(np.linalg.qr(solution.reshape(rank, size).T).Q, order="C")


def best_fit(
    gram: Floats, moment: Floats, basis: Floats, bound: float, steps: int, restart: bool = True
) -> tuple[Floats, Floats]:
    """`alternate` from `basis` and, on a `restart`, also from the tasks' own fits; the better."""
    starts = [basis]
    if restart and moment.any():
        starts.append(spectral_basis(gram, moment, basis.shape[1]))
    fits = [alternate(gram, moment, start, bound, steps) for start in starts]
    return min(fits, key=lambda fit: loss(gram, moment, fit[1]))


def alternate(
    gram: Floats, moment: Floats, basis: Floats, bound: float, steps: int
) -> tuple[Floats, Floats]:
    """Improve B and the w_i in turn, from `basis`. Returns the best B and coefficients met."""
    best = (np.inf, basis, moment)
    for step in range(steps + 1):
        weights, multipliers = Subspace(gram, basis, bound).solve(moment)
        coefficients = weights @ basis.T
        value = loss(gram, moment, coefficients)
        settled = 0 <= best[0] - value <= 1e-7 * abs(value)
        if value < best[0]:
            best = (value, basis, coefficients)
        if settled or step == steps:
            break
        basis = best_basis(gram, moment, basis, weights, multipliers)
    return best[1:]


@kernel
def _within_bound(curvatures: Floats, solutions: Floats, bound: float) -> Floats:
    """Replace each row b by b / (curvature + multiplier), for the least multiplier that meets the
    bound. Newton's method on 1 / norm rises to it from below."""
    multipliers = np.zeros(len(solutions))
    for i in range(len(solutions)):
        flat = 1e-12 * curvatures[i, -1] + 1e-100
        # With fewer rows than the rank, b is rounding along a flat direction: leave that at zero.
        rounding = 1e-12 * math.sqrt(np.vdot(solutions[i], solutions[i]))
        for j in range(solutions.shape[1]):
            if curvatures[i, j] < flat and abs(solutions[i, j]) < rounding:
                solutions[i, j] = 0.0
        for _ in range(50):
            squares = slope = 0.0
            for j in range(solutions.shape[1]):
                curvature = max(curvatures[i, j], flat) + multipliers[i]
                squares += (solutions[i, j] / curvature) ** 2
                slope += (solutions[i, j] / curvature) ** 2 / curvature
            norm = np.sqrt(squares)
            if norm <= bound * (1 + 1e-12):
                break
            multipliers[i] += (norm / bound - 1) * squares / slope
        for j in range(solutions.shape[1]):
            solutions[i, j] /= max(curvatures[i, j], flat) + multipliers[i]
    return multipliers
