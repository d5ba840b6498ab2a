"""Assumption 3.1 and the confidence ellipsoid of Müller and Pacchiano, with errata corrected."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from kinlearn.inputs import Floats, InputError, finite


@dataclass(frozen=True)
class Regularity:
    """The sizes and constants of Assumption 3.1.

    Attributes:
        n_features: d.
        n_next_features: d'.
        phi: C_phi, the largest |phi|^2.
        psi: C_psi, with |Psi' v|_2 <= C_psi |v|_inf.
        target: C'_psi, the largest |K^-1 psi|.
        core: C_M, with |M|_F^2 <= C_M d.
    """

    n_features: int
    n_next_features: int
    phi: float
    psi: float
    target: float
    core: float

    @property
    def core_norm(self) -> float:
        """sqrt(C_M d), the bound on |M|_F."""
        return math.sqrt(self.core * self.n_features)

    def log_growth(self, steps: float, ridge: float) -> float:
        """log D, where D = 1 + steps C_phi / (ridge d)."""
        return math.log1p(steps * self.phi / (ridge * self.n_features))

    def radius(self, steps: float, ridge: float, delta: float, distance: float) -> float:
        """Eq 10: C'_psi sqrt(2 d' log(d' / delta) + d' d log D) + sqrt(ridge) distance.

        `distance` bounds |W - M|_F. The paper has log(1 / delta), without the union bound that
        its d' columns need.
        """
        outputs = self.n_next_features
        noise = 2 * math.log(outputs / delta) + self.n_features * self.log_growth(steps, ridge)
        return self.target * math.sqrt(outputs * noise) + math.sqrt(ridge) * distance


@dataclass(frozen=True)
class CoreEllipsoid:
    """The cores M with |V^(1/2) (M - centre)|_F <= radius.

    `gram` is V, ridge included: (d, d), or its diagonal for one-hot features.
    """

    centre: Floats = field(repr=False)
    gram: Floats = field(repr=False)
    radius: float

    def distance(self, core: ArrayLike) -> float:
        matrix = finite("core", core)
        if matrix.shape != self.centre.shape:
            raise InputError(f"core must have shape {self.centre.shape}, not {matrix.shape}")
        gap = matrix - self.centre
        weighted = self.gram[:, None] * gap if self.gram.ndim == 1 else self.gram @ gap
        return math.sqrt(np.vdot(gap, weighted))

    def contains(self, core: ArrayLike) -> bool:
        return self.distance(core) <= self.radius


def regularity(features: ArrayLike, next_features: ArrayLike | None = None) -> Regularity:
    """Constants for which Assumption 3.1 holds, from phi (S, A, d) and psi (S, d') alone.

    C_phi and C'_psi are the least possible, and so is C_psi unless psi has negative entries. C_M
    holds for the smallest core of any MDP: that is Phi^+ Y, where no row of Y exceeds C'_psi.

    Args:
        features: phi.
        next_features: psi. One-hot, if left out.
    """
    phi, psi = checked_features(features, next_features)
    n_states, _, size = phi.shape
    phi = phi.reshape(-1, size)
    outputs, psi_bound, target = n_states, math.sqrt(n_states), 1.0
    if psi is not None:
        outputs = psi.shape[1]
        by_columns = np.linalg.norm(np.abs(psi).sum(axis=0))
        psi_bound = float(min(by_columns, math.sqrt(n_states) * np.linalg.norm(psi, 2)))
        target = float(np.linalg.norm(np.linalg.pinv(psi), axis=0).max())
    largest = float(np.einsum("ij,ij->i", phi, phi).max())
    return Regularity(size, outputs, largest, psi_bound, target, target**2 * _gain(phi) / size)


def checked_features(
    features: ArrayLike, next_features: ArrayLike | None
) -> tuple[Floats, Floats | None]:
    """phi as (S, A, d), and psi as (S, d') or None if it is the identity."""
    phi = finite("features", features)
    if phi.ndim != 3 or not phi.size:
        raise InputError(f"features must have shape (states, actions, d), not {phi.shape}")
    if next_features is None:
        return phi, None
    psi = finite("next_features", next_features)
    if psi.ndim != 2 or len(psi) != len(phi):
        raise InputError(f"next_features must have shape ({len(phi)}, d'), not {psi.shape}")
    if not psi.any():
        raise InputError("next_features are all zero")
    identity = psi.shape[1] == len(psi) == np.count_nonzero(psi) and (psi.diagonal() == 1).all()
    return phi, None if identity else psi.copy()


def _gain(phi: Floats) -> float:
    """A bound on |Phi^+ Y|_F^2 over all Y whose rows have norm at most 1."""
    if np.count_nonzero(phi, axis=1).max() <= 1:  # orthogonal columns need no decomposition
        squares = np.einsum("ij,ij->j", phi, phi)
        return float(np.sum((np.abs(phi).sum(axis=0)[squares > 0] / squares[squares > 0]) ** 2))
    inverse = np.linalg.pinv(phi)
    by_rows = np.sum(np.abs(inverse).sum(axis=1) ** 2)
    return float(min(by_rows, len(phi) * np.linalg.norm(inverse, 2) ** 2))
