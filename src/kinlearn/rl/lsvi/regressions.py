"""Each task's Bayesian regression at each step, and value iteration through them.

Under a prior with mean m and precision P / noise variance, let U'U = (P + sum x x')^-1. U does not
depend on the targets, so it follows each episode by a rank-one update (Potter's), as does |U x|^2
at every site. Both are rebuilt when the prior changes or the step's data has doubled, which also
clears their rounding errors.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kinlearn.inputs import Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.linear.prior import Prior, relative_spread
from kinlearn.rl.lsvi.experience import (
    Batch,
    Experience,
    Selection,
    grown,
    input_of,
    inputs_at,
    refill,
    target_sums,
)
from kinlearn.rl.matrix.backups import greedy

_COMPONENTS = 2  # the most that a sharing rule's prior has


class Sweep(NamedTuple):
    """What value iteration finds for a selection of n tasks."""

    coefficients: Floats  # (n, H, D)
    noise_std: Floats  # (n, H)
    actions: Ints  # (H, sites)
    values: Floats  # (sites,), at the step last backed up


class Regressions:
    """The priors of the H steps, and each task's posterior under them.

    Attributes:
        noise: The noise variance and its degrees of freedom at each step, (H, 2).
        paddings: A variance to add to each step's targets, as it was for the prior's fit.
        roots: U, (M, H, D, D).
    """

    def __init__(self, data: Experience) -> None:
        self._data = data
        (_, horizon, size, _), n_actions = data.gram.shape, data.inputs.shape[2]
        self.noise = np.zeros((horizon, 2))
        self._precisions = np.zeros((horizon, _COMPONENTS, size, size))
        self._centres = np.zeros((horizon, _COMPONENTS, 4, size))
        self._log_weights = np.zeros((horizon, _COMPONENTS))
        self._usual_spreads, self.paddings = np.ones(horizon), np.zeros(horizon)

        self.roots = np.zeros((0, horizon, size, size))
        self._variances = np.zeros((0, horizon, n_actions))  # |U x|^2 at each site
        self._components = np.zeros((0, horizon))  # which of the prior's suits the task
        self._stale_at = np.zeros((0, horizon))  # the count of rows at which to rebuild
        self._make_room()

    def set_prior(self, step: int, prior: Prior) -> None:
        roots, count = prior.roots, len(prior.roots)
        whitened = np.stack([roots @ prior.mean, prior.trend_shifts()], axis=1)
        self._precisions[step, :count] = roots.mT @ roots
        self._centres[step, :count] = np.concatenate([whitened, whitened @ roots], axis=1)
        log_roots = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        self._log_weights[step] = -np.inf
        self._log_weights[step, :count] = prior.log_weights + log_roots
        self._usual_spreads[step] = prior.usual_spread
        self.noise[step] = prior.noise_variance, prior.noise_dof
        self._stale_at[:, step] = 0

    def follow(self, batch: Batch) -> None:
        """Take in the episodes that the data has just been given."""
        self._make_room()
        data, rows = self._data, batch.rows
        taken = batch.sites, batch.actions, batch.spans
        _follow(data.gram, data.inputs, *self._state, *data.select(rows), *taken)
        if not data.n_states:
            new = slice(data.n_sites - len(rows), data.n_sites)
            whitened = data.inputs[new] @ self.roots[rows].mT
            self._variances[new] = np.vecdot(whitened, whitened)

    def blank_sweep(self, tasks: Selection) -> Sweep:
        shape, sites = (len(tasks.rows), *self.roots.shape[1:3]), len(tasks.sites)
        actions = np.empty((shape[1], sites), np.int64)
        return Sweep(np.empty(shape), np.empty(shape[:2]), actions, np.zeros(sites))

    def back_up(
        self,
        tasks: Selection,
        sweep: Sweep,
        steps: range,
        gains: tuple[float, float, bool],
        width: float,
        shocks: Floats,
        draws: Floats,
    ) -> None:
        """Fill these steps of `sweep`, last first.

        Q = x'(mean + noise_std U' shock) + width noise_std |U x|, where `shocks` is (n, H, D) or
        empty, and `draws` (len(steps), sites) settle ties. With `gains` as (least, most, whether
        episodes can end), V is kept within that much of the next step's lowest and highest.
        """
        priors = (self._precisions, self._centres, self._log_weights, self._usual_spreads)
        _back_up(
            *self._data.arrays,
            *self._state,
            self._components,
            *priors,
            self.noise,
            self.paddings,
            *tasks,
            sweep.coefficients,
            sweep.noise_std,
            sweep.actions,
            sweep.values,
            steps.start,
            steps.stop,
            *gains,
            width,
            shocks,
            draws,
        )

    def snapshot(self) -> dict[str, Any]:
        rows, sites = self._data.n_rows, self._data.n_sites
        return {
            "paddings": self.paddings,
            "roots": self.roots[:rows],
            "variances": self._variances[:sites],
            "components": self._components[:rows],
            "stale_at": self._stale_at[:rows],
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        self._make_room()
        for name, array in self.snapshot().items():
            refill(array, snapshot[name])
        if not np.isin(self._components, range(_COMPONENTS)).all():
            raise ValueError("a task has no component of the prior")

    @property
    def _state(self) -> tuple[Floats, Floats, Floats]:
        return self.roots, self._variances, self._stale_at

    def _make_room(self) -> None:
        rows = self._data.n_rows
        if rows > len(self.roots):
            self.roots, self._components, self._stale_at = (
                grown(array, rows) for array in (self.roots, self._components, self._stale_at)
            )
        self._variances = grown(self._variances, self._data.n_sites)


@kernel
def _back_up(
    gram: Floats,
    paid: Floats,
    flows: Floats,
    inputs: Floats,
    roots: Floats,
    variances: Floats,
    stale_at: Floats,
    components: Floats,
    precisions: Floats,
    centres: Floats,
    log_weights: Floats,
    usual_spreads: Floats,
    noise: Floats,
    paddings: Floats,
    rows: Ints,
    bounds: Ints,
    all_sites: Ints,
    coefficients: Floats,
    noise_std: Floats,
    actions: Ints,
    all_values: Floats,
    first: int,
    stop: int,
    least_gain: float,
    most_gain: float,
    can_end: bool,
    width: float,
    shocks: Floats,
    draws: Floats,
) -> None:
    n_actions = inputs.shape[2]
    for i, row in enumerate(rows):
        own = slice(bounds[i], bounds[i + 1])
        sites, values = all_sites[own], all_values[own]
        for step in range(stop - 1, first - 1, -1):
            count, root, x = gram[row, step, 0, 0], roots[row, step], inputs_at(inputs, sites, step)
            sums = target_sums(paid[row, step], flows, sites, step, values)
            sums[-1] += count * paddings[step]
            squares = max(sums[-1] - sums[0] ** 2 / max(count, 1.0), 0.0)
            gain = relative_spread(squares, count, usual_spreads[step]) - 1
            if stale_at[row, step] == 0:
                prior = (precisions[step], centres[step], log_weights[step], noise[step])
                components[row, step] = _condition(prior, gain, gram[row, step], sums, root)
                _measure(root, x, sites, step, variances)
                stale_at[row, step] = 2 * count + 1

            whitened, residual = _whiten(
                root, centres[step, int(components[row, step])], gain, sums
            )
            variance, dof = noise[step]
            std = noise_std[i, step] = math.sqrt((dof * variance + residual) / (dof + count))
            if len(shocks):
                for j in range(len(whitened)):
                    whitened[j] += std * shocks[i, step, j]
            np.dot(whitened, root, coefficients[i, step])

            q = np.dot(x, coefficients[i, step]).reshape(len(sites), n_actions)
            for s, site in enumerate(sites):
                for action in range(n_actions):
                    q[s, action] += width * std * math.sqrt(variances[site, step, action])
            low, high = _range(values, can_end)
            for s, action in enumerate(greedy(q, draws[step - first, own])):
                actions[step, bounds[i] + s] = action
                reached = x[s * n_actions, 0]  # 0 if the site's episode was over
                values[s] = reached * min(max(q[s, action], low + least_gain), high + most_gain)


@kernel
def _range(values: Floats, with_zero: bool) -> tuple[float, float]:
    low = high = 0.0 if with_zero or len(values) == 0 else values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
    return low, high


@kernel
def _whiten(root: Floats, centre: Floats, gain: float, sums: Floats) -> tuple[Floats, float]:
    """z such that U'z is the posterior mean, and the penalised sum of squares at that mean.

    With P = R'R, the rows of `centre` are R m and its change with `gain`, then P m and its change.
    """
    pull, squares = np.empty(len(root)), sums[-1]
    for j in range(len(root)):
        pull[j] = sums[j] + centre[2, j] + gain * centre[3, j]
        squares += (centre[0, j] + gain * centre[1, j]) ** 2
    whitened = np.dot(root, pull)
    return whitened, max(squares - np.dot(whitened, whitened), 0.0)


@kernel
def _condition(
    prior: tuple[Floats, Floats, Floats, Floats],
    gain: float,
    gram: Floats,
    sums: Floats,
    root: Floats,
) -> int:
    """The component of the prior that best explains the targets. Its U is written to `root`."""
    precisions, centres, log_weights, (variance, dof) = prior
    best, chosen = -np.inf, 0
    for component in range(len(precisions)):
        if log_weights[component] == -np.inf:
            break
        trial = _inverse_root(precisions[component], gram)
        misfit = _whiten(trial, centres[component], gain, sums)[1] / (variance * dof)
        evidence = log_weights[component] - (dof + gram[0, 0]) / 2 * math.log1p(misfit)
        for j in range(len(trial)):
            evidence += math.log(trial[j, j])
        if component == 0 or evidence > best:
            best, chosen = evidence, component
            for j in range(len(trial)):
                for k in range(len(trial)):
                    root[j, k] = trial[j, k]
    return chosen


@kernel
def _inverse_root(precision: Floats, gram: Floats) -> Floats:
    """The inverse of the lower Cholesky factor of precision + gram."""
    size = len(gram)
    lower, root = np.zeros((size, size)), np.eye(size)
    for j in range(size):
        for k in range(j + 1):
            left = whole = precision[j, k] + gram[j, k]
            for earlier in range(k):
                left -= lower[j, earlier] * lower[k, earlier]
            # Rounding can swallow the prior of large, collinear features.
            lower[j, k] = left / lower[k, k] if k < j else math.sqrt(max(left, 1e-12 * whole))
        for earlier in range(j):
            for k in range(earlier + 1):
                root[j, k] -= lower[j, earlier] * root[earlier, k]
        for k in range(j + 1):
            root[j, k] /= lower[j, j]
    return root


@kernel
def _measure(root: Floats, x: Floats, sites: Ints, step: int, variances: Floats) -> None:
    whitened, totals = np.dot(root, x.T), np.zeros(len(x))
    for j in range(len(root)):
        for k in range(len(x)):
            totals[k] += whitened[j, k] ** 2
    for s, site in enumerate(sites):
        for action in range(variances.shape[2]):
            variances[site, step, action] = totals[s * variances.shape[2] + action]


@kernel
def _follow(
    gram: Floats,
    inputs: Floats,
    roots: Floats,
    variances: Floats,
    stale_at: Floats,
    rows: Ints,
    bounds: Ints,
    all_sites: Ints,
    path: Ints,
    actions: Ints,
    spans: Ints,
) -> None:
    n_actions = inputs.shape[2]
    for i, row in enumerate(rows):
        sites = all_sites[bounds[i] : bounds[i + 1]]
        for step in range(spans[i, 0]):
            if gram[row, step, 0, 0] >= stale_at[row, step]:
                stale_at[row, step] = 0
                continue
            root = roots[row, step]
            whitened = np.dot(root, input_of(inputs, path[i, step], step, actions[i, step]))
            gain, surprise = np.dot(whitened, root), 1 + np.dot(whitened, whitened)
            for j in range(len(root)):
                weight = whitened[j] / (surprise + math.sqrt(surprise))
                for k in range(len(root)):
                    root[j, k] -= weight * gain[k]
            overlaps = np.dot(inputs_at(inputs, sites, step), gain / math.sqrt(surprise))
            for s, site in enumerate(sites):
                for action in range(n_actions):
                    left = variances[site, step, action] - overlaps[s * n_actions + action] ** 2
                    variances[site, step, action] = max(left, 0.0)
