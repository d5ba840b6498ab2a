"""Each action's mean reward, overall and in each task, by a linear mixed model.

    reward = action + covariates + task + (task, action) + cluster + noise

The first two terms are fixed effects. The others are Gaussian, each with a variance of its own
that is found by restricted maximum likelihood.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.sums import sum_by
from kinlearn.offline.evaluation.sample import Sample
from kinlearn.offline.regression import (
    Matrix,
    NestedRegression,
    indicators,
    numbered,
    of_each,
    side_by_side,
)

# The variances are found from a subset of tasks with about this many rows, which settles them.
SEARCH_ROWS, SEARCH_TASKS = 50_000, 200
JACKKNIFE_GROUPS = 30
# With fewer decisions than this in a cell, weights that are scaled within it would hardly vary.
MIN_BALANCED_CELL = 10


class _Cells(NamedTuple):
    """The cells' effects, given their variance."""

    deviations: Floats  # (M, K)
    trust: Floats  # (M, K): the weight of a cell's own rows in its effect
    level_ratios: Floats  # (M,): the uncertainty of each task's level, over the noise variance
    ratio: float


@dataclass(frozen=True)
class ActionMeans:
    """The fit, for M tasks and K actions. A cell is one action in one task."""

    overall: Floats  # (K,)
    between: Floats  # (K, K): the covariance of `overall` that comes from tasks' differences
    within: Floats  # (K, K): the rest of it
    freedoms: tuple[float, float]  # of those two
    deviations: Floats  # (M, K): each cell's predicted effect
    cell_variance: float  # NaN if no cell was tried twice, so that it cannot be told from noise
    noise_variance: float
    doubt: _Cells  # the cells again, allowing for what is not known of their variance

    def contrast(self, first: Any, second: Any) -> tuple[Floats, Floats]:
        """The mean of the actions `first` less that of `second`, and the 95% margin of that."""
        between, within = (_gap(each, first, second) for each in (self.between, self.within))
        return self.overall[first] - self.overall[second], self._margin(between, within)

    def task_contrast(self, tasks: Any, first: Any, second: Any) -> tuple[Floats, Floats]:
        """The same within `tasks`: the best linear unbiased prediction and its margin."""
        own, doubted = (
            each[tasks, first] - each[tasks, second]
            for each in (self.deviations, self.doubt.deviations)
        )
        one, other = self.doubt.trust[tasks, first], self.doubt.trust[tasks, second]
        ratio = self.doubt.ratio * (2 - one - other) * (first != second)
        ratio += (one - other) ** 2 * self.doubt.level_ratios[tasks]
        within = (
            self.noise_variance * ratio + (own - doubted) ** 2 + _gap(self.within, first, second)
        )
        margin = self._margin((1 - one) * (1 - other) * _gap(self.between, first, second), within)
        gap = self.overall[first] - self.overall[second] + own
        return gap, margin + (np.inf if np.isnan(self.cell_variance) else 0)

    def _margin(self, between: Floats, within: Floats) -> Floats:
        """Student's, with Satterthwaite's degrees of freedom for the sum of two variances."""
        total = between + within
        share = between / np.where(total > 0, total, 1.0)
        freedom = 1 / (share**2 / self.freedoms[0] + (1 - share) ** 2 / self.freedoms[1])
        # Quantiles are slow, and smooth in one over the degrees of freedom.
        grid = np.linspace(1e-9, 1 / min(self.freedoms), 50)
        return np.asarray(np.interp(1 / freedom, grid, stdtrit(1 / grid, 0.975)) * np.sqrt(total))


def _gap(covariance: Floats, first: Any, second: Any) -> Floats:
    variance = covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
    return np.asarray(np.maximum(variance, 0))


def fit_action_means(
    rows: Sample, actions: Ints, covariates: Matrix, task_count: int, quick: bool = False
) -> ActionMeans:
    """`actions` numbers each row's action from 0, and every number occurs.

    If `quick`, the errors are the model's own even where clusters call for a jackknife.
    """
    model = _Model(rows, actions, covariates)
    count, (ratios, doubted) = model.action_count, model.ratios()
    regression = model.regression()
    solution = regression.solve(list(ratios.values()), count)
    noise = solution.squares / model.freedom()
    covariance = noise * np.linalg.inv(solution.information)[:count, :count]
    alike = regression.solve([0 if name == "cell" else r for name, r in ratios.items()], count)
    within = noise * np.linalg.inv(alike.information)[:count, :count]
    between, freedoms = covariance - within, model.freedoms()
    if model.clusters_cross and not quick:
        within, groups = model.jackknife(ratios)
        freedoms = freedoms[0], groups - 1
    residuals = model.outcomes - model.design @ solution.coefficients
    typical = (rows.counts @ covariates) / rows.counts.sum() @ solution.coefficients[count:]
    is_told = "cell" in ratios or len(np.unique(rows.task_codes)) == 1
    return ActionMeans(
        model.centre + solution.coefficients[:count] + typical,
        between,
        within,
        freedoms,
        model.cells(residuals, ratios, task_count).deviations,
        noise * ratios.get("cell", 0.0) if is_told else np.nan,
        noise,
        model.cells(residuals, doubted, task_count),
    )


class _Model:
    def __init__(self, rows: Sample, actions: Ints, covariates: Matrix) -> None:
        self.rows, self.actions, self.action_count = rows, actions, int(actions.max()) + 1
        self.design = side_by_side([indicators(actions), covariates])
        self.centre = float(np.average(rows.rewards, weights=rows.counts))
        self.outcomes = rows.rewards - self.centre
        self.tasks = numbered(rows.task_codes)
        self.cell_codes = numbered(self.tasks, actions)
        self.clusters_cross = False
        layers = {"cell": self.cell_codes, "task": self.tasks}
        if rows.cluster_codes is not None:
            layers = {"cluster": numbered(self.cell_codes, rows.cluster_codes)} | layers
            clusters = len(np.unique(rows.cluster_codes))
            self.clusters_cross = 1 < clusters <= layers["cluster"].max()
        self.layers = self._identified(layers)
        self.balance = self._balance(self.layers.get("cluster"))
        self.sizes = rows.counts * self.balance
        self.precisions = self.sizes * self._relative_precisions()

    def _identified(self, layers: dict[str, Ints]) -> dict[str, Ints]:
        """The layers whose variance can be told from that of the next finer one."""
        sizes = {name: int(codes.max()) + 1 for name, codes in layers.items()}
        if sizes["task"] == 1:
            del layers["task"]
        if sizes["cell"] < sizes["task"] + self.action_count:
            del layers["cell"]
        kept, finer = {}, self.rows.counts.sum()
        for name, codes in layers.items():
            if sizes[name] < finer:
                kept[name], finer = codes, sizes[name]
        return kept

    def _balance(self, clusters: Ints | None) -> Floats:
        """Weights of one over the propensity, scaled so that their sum is their effective size.

        They give every action the same mix of situations, whatever the logged policy favoured.
        """
        rows = self.rows
        if rows.propensities is None:
            return np.ones(len(rows))
        weights, decisions = 1 / rows.propensities, rows.counts
        if clusters is not None:
            decisions = rows.counts / np.bincount(clusters, rows.counts)[clusters]
            weights = sum_by(clusters, decisions * weights)[clusters]
        is_dense = decisions.sum() >= MIN_BALANCED_CELL * (self.cell_codes.max() + 1)
        groups = self.cell_codes if is_dense else self.actions
        sums, squares = (np.bincount(groups, decisions * weights**power) for power in (1, 2))
        return np.asarray(weights * (sums / squares)[groups])

    def _relative_precisions(self) -> Floats | float:
        """The noise of a 0/1 reward depends on its rate, which differs between actions."""
        if not self.rows.is_binary:
            return 1.0
        sizes = np.bincount(self.actions, self.sizes)
        rates = (np.bincount(self.actions, self.sizes * self.rows.rewards) + 1) / (sizes + 2)
        variances = rates * (1 - rates)
        return np.asarray((np.average(variances, weights=sizes) / variances)[self.actions])

    def regression(self, kept: Any = slice(None)) -> NestedRegression:
        layers = [numbered(codes[kept]) for codes in self.layers.values()]
        balance = of_each(layers[0], self.balance[kept]) if "cluster" in self.layers else 1.0
        rows = self.design[kept], self.outcomes[kept], self.precisions[kept]
        return NestedRegression(*rows, layers, balance)

    def freedom(self, kept: Any = slice(None)) -> float:
        return max(float(self.sizes[kept].sum()) - int(self.design.shape[1]), 1.0)

    def freedoms(self) -> tuple[float, float]:
        tasks, cells = int(self.tasks.max()) + 1, int(self.cell_codes.max()) + 1
        decisions = self.sizes.sum()
        if "cluster" in self.layers:
            decisions = of_each(self.layers["cluster"], self.balance).sum()
        # Where each task has one action, actions are compared between tasks and not within them.
        left = (tasks if cells == tasks else decisions - tasks + 1) - self.design.shape[1]
        return max(cells - tasks - self.action_count + 1, 1), max(float(left), 1.0)

    def ratios(self) -> tuple[dict[str, float], dict[str, float]]:
        """The likeliest, and the same with that of the cells averaged over its doubt."""
        step = max(1, min(len(self.tasks) // SEARCH_ROWS, self.tasks.max() // SEARCH_TASKS))
        kept = self.tasks % step == 0
        regression, given = self.regression(kept), (self.freedom(kept), self.action_count)
        best = regression.restricted_ratios(*given)
        ratios = dict(zip(self.layers, best.tolist(), strict=True))
        if "cell" not in ratios:
            return ratios, ratios
        place = list(ratios).index("cell")
        return ratios, ratios | {"cell": regression.averaged_ratio(best, place, *given)}

    def jackknife(self, ratios: dict[str, float]) -> tuple[Floats, int]:
        """The covariance of the actions' means, from leaving out whole clusters in turn.

        A cluster that spans tasks or actions is no layer of the model, which would miss what its
        rows have in common.
        """
        groups = numbered(self.rows.cluster_codes) % JACKKNIFE_GROUPS
        count = int(groups.max()) + 1
        fits = [
            self.regression(groups != group).solve(list(ratios.values()), self.action_count)
            for group in range(count)
        ]
        means = np.array([fit.coefficients[: self.action_count] for fit in fits])
        means -= means.mean(axis=0)
        return means.T @ means * (count - 1) / count, count

    def cells(self, residuals: Floats, ratios: dict[str, float], task_count: int) -> _Cells:
        precisions = self.precisions
        if "cluster" in ratios:
            clusters = self.layers["cluster"]
            sizes = np.bincount(clusters, precisions)[clusters]
            precisions = precisions / (1 + ratios["cluster"] / self.balance * sizes)
        places, shape = self.rows.task_codes * self.action_count + self.actions, (task_count, -1)
        sizes, sums = (
            np.bincount(places, values, task_count * self.action_count).reshape(shape)
            for values in (precisions, precisions * residuals)
        )
        cell, task = ratios.get("cell", 0.0), ratios.get("task", 0.0)
        kept = 1 / (1 + cell * sizes)
        level_ratios = task / (1 + task * np.sum(kept * sizes, axis=1))
        levels = level_ratios * np.sum(kept * sums, axis=1)
        return _Cells(cell * kept * (sums - sizes * levels[:, None]), 1 - kept, level_ratios, cell)
