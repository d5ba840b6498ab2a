"""Linear regression in which nested groups of rows, such as tasks, have random levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from kinlearn.inputs import Floats, Ints

# Dense or sparse.
Matrix: TypeAlias = Any

# A share of each column's sum of squares. It only keeps collinear columns solvable.
RIDGE = 1e-8
# A group's variance over that of its mean. Past this, rounding swamps what is left of the rows.
MAX_RELIABILITY = 1e10
# Below this many numbers, dense products are quicker than sparse ones.
_DENSE_CELLS = 200_000
_GRID = 12


def numbered(*keys: Any) -> Ints:
    """A code from 0 for each distinct combination of the keys, in their sorted order."""
    codes = np.zeros(len(keys[0]), dtype=np.int64)
    for key in keys:
        distinct, places = np.unique(key, return_inverse=True)
        codes = np.unique(codes * len(distinct) + places, return_inverse=True)[1]
    return codes


def indicators(codes: Ints, size: int | None = None) -> Matrix:
    """(n, size), with a 1 in each row at its code."""
    shape = len(codes), int(codes.max()) + 1 if size is None else size
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape)


def side_by_side(blocks: Sequence[Matrix]) -> Matrix:
    return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")


def of_each(groups: Ints, values: Any) -> Any:
    """One of the `values` from each group, for values that are the same within one."""
    result = np.zeros(int(groups.max()) + 1, dtype=values.dtype)
    result[groups] = values
    return result


@dataclass(frozen=True)
class Solution:
    coefficients: Floats
    information: Floats  # X'V^-1 X: the noise variance times its inverse is their covariance
    squares: float  # e'V^-1 e for the residuals e
    log_determinant: float  # of V, but for a constant


class NestedRegression:
    """y = X b + a level for each group of each layer + noise, by generalised least squares.

    Args:
        design: X, as (n, p).
        outcomes: y, which should be centred.
        precisions: Each row's, in units of one over the noise variance.
        layers: Each row's group, from the finest grouping to the coarsest. Groups are nested.
        balance: For each group of the first layer, a factor by which the precisions of its rows
            were multiplied. The precision of its level is multiplied too.
    """

    def __init__(
        self,
        design: Matrix,
        outcomes: Floats,
        precisions: Floats,
        layers: Sequence[Ints],
        balance: Floats | float = 1.0,
    ) -> None:
        table = side_by_side([design, outcomes[:, None]])
        weighted = sparse.diags_array(precisions) @ table
        self._products = (table.T @ weighted).toarray()
        squares = np.diag(self._products)[:-1]
        self._ridge = np.diag(RIDGE * np.where(squares > 0, squares, 1.0))
        self._balance = balance
        self._gather = [
            indicators(of_each(finer, coarser)).T.tocsr()
            for finer, coarser in zip([np.arange(len(outcomes)), *layers], layers, strict=False)
        ]
        self._mean_sizes = precisions.sum() / np.array([each.shape[0] for each in self._gather])
        if layers:
            self._sizes, self._sums = self._gather[0] @ precisions, self._gather[0] @ weighted
            if np.prod(self._sums.shape) <= _DENSE_CELLS:
                self._sums = self._sums.toarray()

    def solve(self, ratios: Sequence[float] | Floats, exact: int = 0) -> Solution:
        """`ratios` are the layers' variances over the noise's. The first `exact` columns get no
        ridge to speak of, so they take whatever other columns cannot be told from them.

        A group with total precision W and weighted sums s of [X, y] takes t s s' / (1 + t W) out
        of the products, for the ratio t, and passes s and W over 1 + t W up to the next layer.
        """
        products, log_determinant = self._products.copy(), 0.0
        for layer, ratio in enumerate(ratios):
            if layer == 0:
                sizes, sums, variances = self._sizes, self._sums, ratio / self._balance
            else:
                gather = self._gather[layer]
                sizes, sums, variances = gather @ sizes, gather @ sums, ratio
            kept = 1 / (1 + variances * sizes)
            products -= sums.T @ (sums * (variances * kept)[:, None])
            log_determinant -= np.log(kept).sum()
            sizes, sums = sizes * kept, sums * kept[:, None]
        ridge = self._ridge.copy()
        ridge[:exact] *= 1e-5
        information = products[:-1, :-1] + ridge
        coefficients = np.linalg.solve(information, products[:-1, -1])
        squares = products[-1, -1] - products[:-1, -1] @ coefficients
        floor = 1e-14 * self._products[-1, -1] + 1e-300  # rounding
        return Solution(coefficients, information, max(squares, floor), log_determinant)

    def restricted_ratios(self, freedom: float, exact: int = 0) -> Floats:
        """The ratios of greatest restricted likelihood (REML), given the rows less the columns."""
        from scipy.optimize import minimize

        if not (count := len(self._mean_sizes)):
            return np.zeros(0)
        start = self._deviance(np.ones(count), freedom, exact)

        def excess(point: Floats) -> float:
            return self._deviance(point, freedom, exact) - start

        options: Any = {"eps": 1e-4, "ftol": 1e-9, "maxiter": 40}
        best = minimize(
            excess,
            np.ones(count),
            bounds=[(0, np.log(MAX_RELIABILITY))] * count,
            options=options,
        )
        return np.asarray(np.expm1(best.x) / self._mean_sizes)

    def averaged_ratio(self, ratios: Floats, layer: int, freedom: float, exact: int = 0) -> float:
        """The ratio of one layer that shrinks its groups as much as the posterior does on average.

        The likeliest ratio is often 0 where a small one is quite possible. The prior is flat in the
        standard deviation, and the other `ratios` stay as they are.
        """
        best, groups = np.log1p(ratios * self._mean_sizes), self._gather[layer].shape[0]
        reach = 8 / np.sqrt(groups)  # about four standard deviations of the posterior
        edges = np.linspace(max(best[layer] - reach, 0), best[layer] + reach, _GRID + 1)
        middles, is_moved = (edges[1:] + edges[:-1]) / 2, np.arange(len(best)) == layer
        points = [np.where(is_moved, middle, best) for middle in middles]
        deviances = np.array([self._deviance(point, freedom, exact) for point in points])
        weights = np.exp((deviances.min() - deviances) / 2) * np.diff(np.sqrt(np.expm1(edges)))
        return float(
            (1 / np.average(np.exp(-middles), weights=weights) - 1) / self._mean_sizes[layer]
        )

    def _deviance(self, point: Floats, freedom: float, exact: int) -> float:
        """-2 log restricted likelihood, at log(1 + ratio x mean size) for each layer.

        In those terms it is near quadratic, whether a ratio is 0 or huge.
        """
        solution = self.solve(np.expm1(point) / self._mean_sizes, exact)
        determinants = solution.log_determinant + np.linalg.slogdet(solution.information)[1]
        scale = self._products[-1, -1] or 1.0
        return float(determinants + freedom * np.log(solution.squares / scale))


def within_tasks(
    design: Matrix, outcomes: Floats, counts: Floats, tasks: Ints, exact: int = 0
) -> Solution:
    """A quick fit with a level for each task: a free one, or none if tasks have too few rows."""
    tasks = numbered(tasks)
    size = counts.sum() / (tasks.max() + 1)
    layer, size = (tasks, size) if size >= 5 else (0 * tasks, counts.sum())
    outcomes = (
        outcomes - (np.bincount(layer, counts * outcomes) / np.bincount(layer, counts))[layer]
    )
    return NestedRegression(design, outcomes, counts, [layer]).solve([1e10 / size], exact)


def shrinkage(groups: Ints, values: Floats, counts: Floats) -> float:
    """How many rows at 0 to add to each group, so that its mean best predicts its next value.

    It is the variance within groups over that of their true means, by the method of moments.
    """
    sizes = np.bincount(groups, counts)
    means = np.bincount(groups, counts * values) / np.where(sizes > 0, sizes, 1)
    present = np.count_nonzero(sizes)
    if counts.sum() <= present:
        return np.inf
    within = counts @ (values - means[groups]) ** 2 / (counts.sum() - present)
    between = (sizes @ means**2 - present * within) / counts.sum()
    return float(within / between) + 1e-9 if between > 0 else np.inf
