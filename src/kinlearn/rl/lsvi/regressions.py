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
from kinlearn.kernels.growing import grown
from kinlearn.kernels.jit import kernel, part
from kinlearn.linear.conditioning import choose, choose_again_at, log_likelihood, task_noise
from kinlearn.linear.prior import Prior, relative_spread
from kinlearn.linear.roots import inverse_roots
from kinlearn.rl.lsvi.experience import (
    Batch,
    Experience,
    Selection,
    Sums,
    input_of,
    inputs_at,
    refill,
    target_sums,
)
from kinlearn.rl.policy import greedy

_HYPOTHESES = 3  # the most that a sharing rule's prior has


class StepPriors(NamedTuple):
    """The priors of the H steps, as kernels read them. Each has up to C hypotheses."""

    precisions: Floats  # P = R'R, (H, C, D, D)
    means: Floats  # m, (H, D)
    trends: Floats  # the change in m with a task's spread, (H, D)
    log_weights: Floats  # with log det R, (H, C)
    usual_spreads: Floats  # (H,)
    noise: Floats  # its variance and degrees of freedom, (H, 2)
    paddings: Floats  # a variance to add to the targets, as it was for the prior's fit, (H,)
    carries: Floats  # the share of the next step's coefficients that the mean takes on, (H,)


class Posteriors(NamedTuple):
    """What M tasks with N sites keep between plans."""

    roots: Floats  # U, (M, H, D, D)
    components: Floats  # the hypothesis that the task follows, (M, H)
    stale_at: Floats  # the count of rows at which to rebuild, (M, H)
    variances: Floats  # |U x|^2, (N, H, A)


class Optimism(NamedTuple):
    """Q = x'(mean + noise_std U' shock) + width noise_std |U x|.

    V stays within the two gains of the next step's lowest and highest, which include 0 if
    episodes can end.
    """

    width: float
    least_gain: float
    most_gain: float
    can_end: bool
    shocks: Floats = np.zeros((0, 0, 0))  # (n, H, D), or empty


class Sweep(NamedTuple):
    """What value iteration finds for a selection of n tasks."""

    coefficients: Floats  # (n, H, D)
    noise_std: Floats  # (n, H)
    actions: Ints  # (H, sites)
    values: Floats  # (sites,), at the step last backed up


class Regressions:
    """A prior for each step, and each task's posterior under it."""

    def __init__(self, data: Experience, prior: Prior) -> None:
        (_, horizon, size, _), n_actions = data.sums.gram.shape, data.sums.inputs.shape[2]
        of_hypotheses = (_HYPOTHESES, size, size), (size,), (size,), (_HYPOTHESES,)
        shapes: Any = *of_hypotheses, (), (2,), (), ()
        self.steps = StepPriors._make(np.zeros((horizon, *shape)) for shape in shapes)
        shapes = (size, size), (), (), (n_actions,)
        self.posteriors = Posteriors._make(np.zeros((0, horizon, *shape)) for shape in shapes)
        self.data, self.priors = data, [prior] * horizon
        self._make_room()
        for step in range(horizon):
            self.set_prior(step, prior)

    def set_prior(self, step: int, prior: Prior, padding: float = 0.0, carry: float = 0.0) -> None:
        self.priors[step], prior, steps = prior, prior.with_alone(), self.steps
        roots, count = prior.roots, len(prior.roots)
        steps.precisions[step, :count] = roots.mT @ roots
        steps.means[step] = prior.mean
        steps.trends[step] = 0.0 if prior.trend is None else prior.trend
        log_roots = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        steps.log_weights[step] = -np.inf
        steps.log_weights[step, :count] = prior.log_weights + log_roots
        steps.usual_spreads[step], steps.paddings[step] = prior.usual_spread, padding
        steps.carries[step] = carry
        steps.noise[step] = prior.noise_variance, prior.noise_dof
        self.posteriors.stale_at[:, step] = 0

    def follow(self, batch: Batch) -> None:
        """Take in the episodes that the data has just been given."""
        self._make_room()
        data, rows = self.data, batch.rows
        _follow(data.sums, self.posteriors, data.select(rows), batch)
        if not data.n_states:
            new = slice(data.n_sites - len(rows), data.n_sites)
            whitened = data.sums.inputs[new] @ self.posteriors.roots[rows].mT
            self.posteriors.variances[new] = np.vecdot(whitened, whitened)

    def blank_sweep(self, tasks: Selection) -> Sweep:
        shape, sites = (len(tasks.rows), *self.posteriors.roots.shape[1:3]), len(tasks.sites)
        actions = np.empty((shape[1], sites), np.int64)
        return Sweep(np.empty(shape), np.empty(shape[:2]), actions, np.zeros(sites))

    def back_up(
        self, tasks: Selection, sweep: Sweep, steps: range, optimism: Optimism, draws: Floats
    ) -> None:
        """Fill these steps of `sweep`, last first. `draws` (len(steps), sites) settle ties."""
        model = self.data.sums, self.steps, self.posteriors
        _back_up(model, tasks, sweep, steps.start, optimism, draws)

    def snapshot(self) -> dict[str, Any]:
        lengths = (*[self.data.n_rows] * 3, self.data.n_sites)
        kept = zip(Posteriors._fields, self.posteriors, lengths, strict=True)
        corrections = {"paddings": self.steps.paddings, "carries": self.steps.carries}
        return corrections | {name: a[:length] for name, a, length in kept}

    def restore(self, snapshot: dict[str, Any]) -> None:
        self._make_room()
        for name, array in self.snapshot().items():
            refill(array, snapshot[name])
        if not np.isin(self.posteriors.components, range(_HYPOTHESES)).all():
            raise ValueError("a task follows no hypothesis of the prior")
        if self.steps.carries[-1]:
            raise ValueError("the last step has no next one to carry from")

    def _make_room(self) -> None:
        lengths = (*[self.data.n_rows] * 3, self.data.n_sites)
        self.posteriors = Posteriors._make(map(grown, self.posteriors, lengths))


@kernel
def _back_up(
    model: tuple[Sums, StepPriors, Posteriors],
    tasks: Selection,
    sweep: Sweep,
    first: int,
    optimism: Optimism,
    draws: Floats,
) -> None:
    (gram, paid, flows, inputs, barriers), priors, (roots, components, stale_at, variances) = model
    width, least_gain, most_gain, can_end, shocks = optimism
    coefficients, noise_std, actions, _ = sweep
    n_actions, mean = inputs.shape[2], np.empty(inputs.shape[3])
    for i, row in enumerate(tasks.rows):
        own = slice(tasks.bounds[i], tasks.bounds[i + 1])
        sites, values = tasks.sites[own], sweep.values[own]
        for step in range(first + len(draws) - 1, first - 1, -1):
            count, root, x = gram[row, step, 0, 0], roots[row, step], inputs_at(inputs, sites, step)
            sums = target_sums(paid[row, step], flows, sites, step, values)
            sums[-1] += count * priors.paddings[step]
            _prior_mean(priors, step, count, sums, coefficients[i], mean)
            _subtract(sums, gram[row, step], mean)
            if stale_at[row, step] == 0:
                components[row, step] = _condition(priors, step, gram[row, step], sums, roots[row])
                _measure(root, x, sites, step, variances)
                stale_at[row, step] = choose_again_at(count)

            whitened, residual = _whiten(root, sums)
            variance, dof = priors.noise[step]
            std = noise_std[i, step] = math.sqrt(task_noise(residual, count, variance, dof))
            if len(shocks):
                for j in range(len(whitened)):
                    whitened[j] += std * shocks[i, step, j]
            np.dot(whitened, root, coefficients[i, step])
            for j in range(len(mean)):
                coefficients[i, step, j] += mean[j]

            q = np.dot(x, coefficients[i, step]).reshape(len(sites), n_actions)
            moment = step % barriers.shape[1]
            for s, site in enumerate(sites):
                place = site % len(barriers)
                for action in range(n_actions):
                    bonus = width * std * math.sqrt(variances[site, step, action])
                    q[s, action] += bonus + barriers[place, moment, action]
            low, high = _range(values, can_end)
            for s, action in enumerate(greedy(q, draws[step - first, own])):
                actions[step, own.start + s] = action
                reached = x[s * n_actions, 0]  # 0 if the site's episode was over
                values[s] = reached * min(max(q[s, action], low + least_gain), high + most_gain)


@part
def _prior_mean(
    priors: StepPriors, step: int, count: float, sums: Floats, coefficients: Floats, mean: Floats
) -> None:
    """Fill in that of one task, whose `coefficients` (H, D) are known from the next step on."""
    squares = max(sums[-1] - sums[0] ** 2 / max(count, 1.0), 0.0)
    gain = relative_spread(squares, count, priors.usual_spreads[step]) - 1
    for j in range(len(mean)):
        mean[j] = priors.means[step, j] + gain * priors.trends[step, j]
        if priors.carries[step]:
            mean[j] += priors.carries[step] * coefficients[step + 1, j]


@part
def _subtract(sums: Floats, gram: Floats, offset: Floats) -> None:
    """Make `sums` those of y - x' offset, one term at a time."""
    for j, weight in enumerate(offset):
        if weight:
            sums[-1] += weight * (weight * gram[j, j] - 2 * sums[j])
            for k in range(len(offset)):
                sums[k] -= weight * gram[j, k]


@part
def _range(values: Floats, with_zero: bool) -> tuple[float, float]:
    low = high = 0.0 if with_zero or len(values) == 0 else values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
    return low, high


@kernel
def _whiten(root: Floats, sums: Floats) -> tuple[Floats, float]:
    """z such that the posterior mean is m + U'z, and the penalised sum of squares there.

    Here and below, `sums` are those of y - x'm.
    """
    whitened = np.dot(root, sums[:-1])
    return whitened, max(sums[-1] - np.dot(whitened, whitened), 0.0)


@kernel
def _condition(priors: StepPriors, step: int, gram: Floats, sums: Floats, roots: Floats) -> int:
    """The hypothesis that the task should follow. Its U is written to `roots[step]`."""
    count, (variance, dof), root = gram[0, 0], priors.noise[step], roots[step]
    evidence = priors.log_weights[step][priors.log_weights[step] > -np.inf]
    precisions = priors.precisions[step, : len(evidence)].copy()
    if priors.carries[step]:
        # Whatever the task does not know of the next step's coefficients comes along with them.
        doubt = priors.carries[step] ** 2 * priors.noise[step + 1, 0] / variance
        _widen(precisions, evidence, doubt * np.dot(roots[step + 1].T, roots[step + 1]))
    trials = inverse_roots(precisions + gram)
    for hypothesis in range(len(trials)):
        trial = trials[hypothesis]
        residual = _whiten(trial, sums)[1]
        evidence[hypothesis] += log_likelihood(residual, count, variance, dof)
        for j in range(len(trial)):
            evidence[hypothesis] += math.log(trial[j, j])
    chosen = choose(evidence, count)
    for j in range(len(root)):
        for k in range(len(root)):
            root[j, k] = trials[chosen, j, k]
    return chosen


@kernel
def _widen(precisions: Floats, log_weights: Floats, covariance: Floats) -> None:
    """Add `covariance` to that of each hypothesis, whose log weight holds its determinant."""
    spreads, totals = inverse_roots(precisions), np.empty_like(precisions)
    for c in range(len(spreads)):
        totals[c] = np.dot(spreads[c].T, spreads[c]) + covariance
    roots = inverse_roots(totals)
    for c in range(len(roots)):
        np.dot(roots[c].T, roots[c], precisions[c])
        for j in range(len(covariance)):
            log_weights[c] += math.log(roots[c, j, j] * spreads[c, j, j])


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
def _follow(sums: Sums, posteriors: Posteriors, tasks: Selection, batch: Batch) -> None:
    gram, inputs, (roots, _, stale_at, variances) = sums.gram, sums.inputs, posteriors
    (_, path, actions, _, spans), n_actions = batch, inputs.shape[2]
    for i, row in enumerate(tasks.rows):
        sites = tasks.sites[tasks.bounds[i] : tasks.bounds[i + 1]]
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
