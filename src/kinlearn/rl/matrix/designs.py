"""The linear algebra of ridge regression on a finite set of state-action pairs.

A pair is the number s * A + a. With one-hot features every d x d matrix is diagonal and is held
as a vector, so the same formulas cost O(d) instead of O(d^3).
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kinlearn.inputs import MAX_FEATURES, Floats, InputError, Ints, check_size
from kinlearn.kernels.jit import kernel
from kinlearn.storage.saveable import Tree


class OneHotDesign:
    """Pair i has the unit vector `index[i]` as its features. Pairs may share one."""

    def __init__(self, index: Ints, size: int) -> None:
        self.index, self.size = index, size
        self.matrix = np.empty((0, size))
        self.identity = np.ones(size)
        self.scale = 1.0

    def invert(self, squares: Floats) -> Floats:
        return 1 / squares

    def times(self, squares: Floats, weights: Floats) -> Floats:
        return squares[..., None] * weights

    def predict(self, weights: Floats, pairs: Ints | slice) -> Floats:
        """phi' M for each pair: (..., d, o) to (..., n, o)."""
        return weights.take(self.index[pairs], axis=-2)

    def widths(self, covariance: Floats) -> Floats:
        """sqrt(phi' C phi) for every pair."""
        return np.sqrt(covariance[self.index])

    def accumulate(self, gram: Floats, cross: Floats, pairs: Ints, targets: Floats) -> None:
        _count(gram, cross, self.index, pairs, targets)

    def weigh(self, loads: Floats) -> Floats:
        """The sum of load x phi over the pairs: (pairs, n) to (d, n)."""
        totals = np.zeros((self.size, loads.shape[1]))
        np.add.at(totals, self.index, loads)
        return totals

    def tries(self, gram: Floats) -> Floats:
        """How often each pair, or others that tell as much, was tried."""
        return gram[self.index]

    def spread(self, variances: Floats) -> Floats:
        """A covariance of the weights that gives each pair's estimate about its variance."""
        sharing = np.bincount(self.index, minlength=self.size)
        return np.bincount(self.index, variances, self.size) / np.maximum(sharing, 1)

    def snapshot(self) -> Tree:
        return {"index": self.index, "size": self.size}


class DenseDesign:
    """Pair i has row i of `matrix` as its features. The methods are those of `OneHotDesign`."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix, self.size = matrix, matrix.shape[1]
        if self.size > MAX_FEATURES:
            raise InputError(f"features that are not one-hot may number at most {MAX_FEATURES:,}")
        self.index = np.empty(0, np.int64)
        self.identity = np.eye(self.size)
        self.scale = float(np.square(matrix).sum(axis=1).max())
        if self.scale == 0:
            raise InputError("features are all zero")

    def invert(self, squares: Floats) -> Floats:
        return np.asarray(np.linalg.inv(squares), dtype=np.float64)

    def times(self, squares: Floats, weights: Floats) -> Floats:
        return squares @ weights

    def predict(self, weights: Floats, pairs: Ints | slice) -> Floats:
        return self.matrix[pairs] @ weights

    def widths(self, covariance: Floats) -> Floats:
        squares: Floats = np.vecdot(self.matrix @ covariance, self.matrix)
        return np.sqrt(np.abs(squares))

    def accumulate(self, gram: Floats, cross: Floats, pairs: Ints, targets: Floats) -> None:
        rows = self.matrix[pairs]
        gram += rows.T @ rows
        cross += rows.T @ targets

    def weigh(self, loads: Floats) -> Floats:
        return self.matrix.T @ loads

    def tries(self, gram: Floats) -> Floats:
        widths = self.widths(self.invert(gram + 1e-6 * self.scale * self.identity))
        return 1 / np.maximum(widths**2, 1e-12)

    def spread(self, variances: Floats) -> Floats:
        solver = np.linalg.pinv(self.matrix, rtol=1e-3)
        return np.asarray((solver * variances) @ solver.T * len(variances) / self.size)

    def snapshot(self) -> Tree:
        return {"matrix": self.matrix}


Design: TypeAlias = OneHotDesign | DenseDesign


def design_of(features: Floats) -> Design:
    """The design of the features (S, A, d)."""
    matrix = features.reshape(-1, features.shape[2])
    index = matrix.argmax(axis=1)
    ones = matrix[np.arange(len(matrix)), index] == 1
    if ones.all() and np.count_nonzero(matrix) == len(matrix):
        return OneHotDesign(index, matrix.shape[1])
    return DenseDesign(matrix.copy())


def tabular_design(pairs: int) -> OneHotDesign:
    """The design in which every pair has a feature of its own."""
    return OneHotDesign(np.arange(pairs), pairs)


def matrix_of(snapshot: Tree) -> Floats:
    """The features, a row for each pair, of the design that gave `snapshot`."""
    if "matrix" in snapshot:
        return np.asarray(snapshot["matrix"])
    check_size("the features", len(snapshot["index"]) * snapshot["size"])
    matrix = np.zeros((len(snapshot["index"]), snapshot["size"]))
    matrix[np.arange(len(matrix)), snapshot["index"]] = 1.0
    return matrix


def widened(table: NDArray[Any], width: int, fill: int = 0) -> NDArray[Any]:
    """`table` with more columns. `np.pad` takes as long as a small episode."""
    wider = np.full((len(table), width), fill, table.dtype)
    wider[:, : table.shape[1]] = table
    return wider


@kernel
def _count(gram: Floats, cross: Floats, index: Ints, pairs: Ints, targets: Floats) -> None:
    for step, pair in enumerate(pairs):
        gram[index[pair]] += 1.0
        for output in range(targets.shape[1]):
            cross[index[pair], output] += targets[step, output]
