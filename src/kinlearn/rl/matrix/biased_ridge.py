"""Ridge regression for each task, pulled toward a bias that the tasks estimate together.

Equation numbers are those of Müller and Pacchiano; docs/maths/buc-matrixrl.md has the derivations.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.linear.moments import Moments
from kinlearn.rl.matrix.deployment import Evidence, Witnesses
from kinlearn.rl.matrix.designs import Design, widened
from kinlearn.sharing.bias_estimators import RIDGE_RANGE, bias_terms, evidence_ridge, solve_bias
from kinlearn.sharing.schedule import RefitSchedule
from kinlearn.storage.saveable import Tree

# The guard's hypotheses about a task: three ridges toward the bias, evenly spaced in logarithm from
# the learned one to the weakest, and then two multiples of the lone ridge toward zero.
_RUNGS = np.array([0.0, 0.5, 1.0])
_LONE_RUNGS = np.array([1.0, 4.0])
_LOG_PRIOR = np.array([0.0, -4.0, -5.0, -2.0, -3.0])
# Ridges are in units of the largest |phi|^2.
_WEAKEST_RIDGE = 10.0
_FIRST_RIDGE = 30.0  # until there is evidence
_REFIT_GROWTH = 0.1
_SAVED_SUMS = ("gram", "cross", "squares", "counts")


class Fit(NamedTuple):
    """One task's estimate. Matrices are in the design's form."""

    weights: Floats  # (d, o)
    covariance: Floats  # (V + ridge)^-1
    novelty: Floats  # the same, with all that the family knows in place of the ridge


@dataclass
class TaskSums:
    """All that is kept of one task's rows."""

    gram: Floats
    cross: Floats
    scores: Floats  # the log posterior of each of the guard's hypotheses, up to a constant
    estimate: Floats  # for eq 13 as printed: eq 9 as the task last learned; else of no size
    squares: float = 0.0
    count: int = 0

    @property
    def stranger(self) -> bool:
        """Whether the guard has the task learning alone."""
        return bool(self.scores.argmax() >= len(_RUNGS))


class BiasedRidge:
    """Eq 9 for each task, with a bias that is given, or is eq 13 or 14 of all rows so far.

    A given `ridge` is used as the paper uses it, and eqs 13 and 14 are then as printed. With None
    it is learned, weakened in the directions where the bias is still uncertain, and guarded: each
    task follows whichever hypothesis has best predicted its own rows. An update costs the same
    however many came before.

    Args:
        design: The features.
        bias: (d, o), the bias or the estimator's starting point of zero.
        estimator: "average", "ridge", or None to keep `bias`.
        ridge: See above.
        lone_ridge: The pull toward zero on the bias, and on a task that is learned alone.
        counting: Whether features and targets are both one-hot.
    """

    def __init__(
        self,
        design: Design,
        bias: Floats,
        estimator: str | None,
        ridge: float | None,
        lone_ridge: float,
        counting: bool = False,
    ) -> None:
        self.design, self.bias, self.estimator = design, bias, estimator
        self.learned = ridge is None
        self.ridge = _FIRST_RIDGE * design.scale if ridge is None else ridge
        self.tasks: list[TaskSums] = []
        self.frozen = False
        self.least_noise_std = 0.0  # what the learned ridge takes for granted in the targets
        self._recursive = estimator == "average" and not self.learned
        self._lone_ridge, self._counting = lone_ridge, counting
        self._strangers_are_few = False  # and so are left out of the bias and the ridge
        self._rows, self._schedule = 0, RefitSchedule()
        self._totals = self._contribution(self._blank())
        self._last_fits: tuple[int, Fit] | None = None

    def sums(self, row: int) -> TaskSums:
        """The task's sums, which are zero for row -1: a task never seen."""
        return self.tasks[row] if 0 <= row < len(self.tasks) else self._blank()

    def fit(self, row: int) -> Fit:
        """The task's estimate under the hypothesis that it follows."""
        task = self.sums(row)
        if not self.learned:
            covariance = self.design.invert(task.gram + self.ridge * self.design.identity)
            weights = self.design.times(covariance, task.cross + self.ridge * self.bias)
            return Fit(weights, covariance, covariance)
        fits, best = self._guarded_fits(row), task.scores.argmax()
        return Fit(fits.weights[best], fits.covariance[best], fits.novelty[best])

    def evidence(self, rows: list[int], available: Bools) -> Iterator[Evidence]:
        """How well each of these tasks knows each pair."""
        design, family = self.design, self.tasks if self.estimator is not None else []
        witnesses = Witnesses((design.tries(task.gram) for task in family), available)
        given = self.estimator is None and self.bias.any()  # the user vouches for it
        for row in rows:
            task, (weights, covariance, _) = self.sums(row), self.fit(row)
            tries = design.tries(task.gram)
            trust, ignorance = witnesses.vouch(tries)
            if family:  # weaken the pull of the bias where the family cannot vouch for it
                precision = design.invert(covariance)
                spread = design.invert(precision - task.gram)
                centre = design.times(spread, design.times(precision, weights) - task.cross)
                pull = design.invert(
                    spread + design.spread((1 - trust) ** 2) * design.scale / self._lone_ridge
                )
                covariance = design.invert(pull + task.gram)
                weights = design.times(covariance, design.times(pull, centre) + task.cross)
            yield Evidence(design, weights, covariance, tries, ignorance * (not given))

    def add(
        self, row: int, pairs: Ints, targets: Floats, score: Callable[[Floats], Floats]
    ) -> None:
        """Learn from rows of one task.

        `score` maps each hypothesis's predictions (hypotheses, n, o) to their log likelihood.
        """
        while row >= len(self.tasks):
            self.tasks.append(self._blank())
        task = self.tasks[row]
        sharing = self.estimator is not None and not self.frozen
        before = self._contribution(task) if sharing else []
        no_family = self.estimator is not None and self._rows == task.count
        if self.learned and not no_family:
            task.scores += score(self.design.predict(self._guarded_fits(row).weights, pairs))
        self.design.accumulate(task.gram, task.cross, pairs, targets)
        task.squares += float(np.vdot(targets, targets))
        task.count += len(pairs)
        if self._recursive:
            task.estimate = self.fit(row).weights
        self._rows += len(pairs)
        self._schedule.new += len(pairs)
        self._last_fits = None
        if self.learned and self._schedule.due(_REFIT_GROWTH) and not self.frozen:
            self.refit()
        elif sharing:
            for total, old, new in zip(self._totals, before, self._contribution(task), strict=True):
                total += new - old
            self.bias = self._solve_bias(self._totals)

    def refit(self) -> None:
        """Learn the ridge again, and rebuild the bias from every task's sums."""
        self._schedule.restart(self._rows)
        self._last_fits = None
        members = [task for task in self.tasks if not task.stranger]
        self._strangers_are_few = 2 * len(members) > len(self.tasks)
        members = members if self._strangers_are_few else self.tasks
        # One task cannot tell its own quirks from what the family shares.
        if self.learned and len(members) > (self.estimator is not None):
            self.ridge = max(self._evidence_ridge(_stacked(members)), self._lone_ridge)
        if self.estimator is not None:
            self._totals = self._contribution(self._blank())
            for task in self.tasks:
                for total, part in zip(self._totals, self._contribution(task), strict=True):
                    total += part
            self.bias = self._solve_bias(self._totals)

    def widen(self, outputs: int) -> None:
        """Add outputs that every row so far had at zero."""
        self.bias = widened(self.bias, outputs)
        self._totals[-1] = widened(self._totals[-1], outputs)
        for task in self.tasks:
            task.cross, task.estimate = (
                widened(task.cross, outputs),
                widened(task.estimate, outputs),
            )
        self._last_fits = None

    def snapshot(self) -> Tree:
        sums = _stacked(self.tasks)
        return {
            **{name: getattr(sums, name) for name in _SAVED_SUMS},
            "scores": np.array([task.scores for task in self.tasks]),
            "estimates": np.array([task.estimate for task in self.tasks]),
            "bias": self.bias,
            "ridge": self.ridge,
            "frozen": self.frozen,
            "strangers_are_few": self._strangers_are_few,
            "totals": self._totals,
            "rows_at_refit": self._schedule.fitted,
        }

    def restore(self, snapshot: Tree) -> None:
        columns = (snapshot[name] for name in (*_SAVED_SUMS, "scores", "estimates"))
        self.tasks = [
            TaskSums(gram, cross, scores, estimate, float(squares), int(count))
            for gram, cross, squares, count, scores, estimate in zip(*columns, strict=True)
        ]
        self.bias, self.ridge, self.frozen = snapshot["bias"], snapshot["ridge"], snapshot["frozen"]
        self._totals, self._strangers_are_few = snapshot["totals"], snapshot["strangers_are_few"]
        self._rows, fitted = sum(task.count for task in self.tasks), snapshot["rows_at_refit"]
        self._schedule = RefitSchedule(fitted, self._rows - fitted)
        blank = self._blank()
        shapes = {(t.gram.shape, t.cross.shape, t.estimate.shape) for t in [*self.tasks, blank]}
        if len(shapes) > 1:  # kernels do not check their indices
            raise ValueError("the tasks' sums do not fit the features")

    def _blank(self) -> TaskSums:
        gram, cross = np.zeros_like(self.design.identity), np.zeros_like(self.bias)
        return TaskSums(
            gram, cross, _LOG_PRIOR.copy(), cross[: len(cross) * self._recursive].copy()
        )

    def _contribution(self, task: TaskSums) -> list[Floats]:
        if self._recursive:
            return [task.count * task.estimate]
        if self._strangers_are_few and task.stranger:
            task = self._blank()
        return bias_terms(self.estimator, task.gram, task.cross, task.count, self.ridge)

    def _solve_bias(self, totals: list[Floats]) -> Floats:
        """Eq 14 or eq 13. With a learned ridge, eq 13 is solved for the bias on both its sides."""
        if self._recursive:
            return totals[0] / max(self._rows, 1)
        pull = self._lone_ridge if self.learned else self.ridge
        if self.estimator == "average":
            pull *= (self._rows + 1) / (len(self.tasks) or 1)  # the weight of a typical task
        return solve_bias(totals, pull)

    def _evidence_ridge(self, sums: Moments) -> float:
        centre = self.bias if self.estimator is None else np.zeros_like(self.bias)
        if self._counting:
            # A row with one outcome says nothing of the ridge, but would hide the others' noise.
            varied = np.count_nonzero(sums.cross.sum(axis=0) + np.abs(centre), axis=1) > 1
            if not varied.any():
                return RIDGE_RANGE[1]
            visits, centre = sums.gram[:, varied], centre[varied]
            sums = Moments(visits, sums.cross[:, varied], visits.sum(axis=1), visits.sum(axis=1))
        squares = sums.squares + self.least_noise_std**2 * sums.counts
        scale, root = self.design.scale, math.sqrt(self.design.scale)
        return scale * evidence_ridge(
            Moments(sums.gram / scale, sums.cross / root, squares, sums.counts),
            centre * root,
            centre_ridge=math.inf if self.estimator is None else self._lone_ridge / scale,
        )

    def _guarded_fits(self, row: int) -> Fit:
        """The task's fit under each hypothesis, stacked."""
        if self._last_fits is not None and self._last_fits[0] == row:
            return self._last_fits[1]
        design, task = self.design, self.sums(row)
        ridges = self.ridge * min(_WEAKEST_RIDGE * design.scale / self.ridge, 1.0) ** _RUNGS
        spread = np.multiply.outer(1 / ridges, design.identity)
        lone = self._lone_ridge * design.identity
        centre, unknown = self.bias, np.zeros_like(lone)  # a given bias is taken to be certain
        if self.estimator is not None:
            others = self._totals
            if not self.frozen:  # the task's own rows come in below, and must not count twice
                others = list(map(np.subtract, others, self._contribution(task)))
                centre = self._solve_bias(others)
            family = lone + others[0]
            doubt, unknown = design.invert(np.array([family, family + task.gram]))
            spread += doubt
        precision = np.concatenate([design.invert(spread), np.multiply.outer(_LONE_RUNGS, lone)])
        pulled = design.times(precision, centre)
        pulled[len(_RUNGS) :] = 0.0
        covariance = design.invert(precision + task.gram)
        novelty = np.concatenate([unknown[None], covariance[1:]])
        fits = Fit(design.times(covariance, pulled + task.cross), covariance, novelty)
        self._last_fits = row, fits
        return fits


def _stacked(tasks: list[TaskSums]) -> Moments:
    gram, cross, squares, counts = (
        np.array([getattr(task, name) for task in tasks], float)
        for name in ("gram", "cross", "squares", "count")
    )
    return Moments(gram, cross, squares, counts)
