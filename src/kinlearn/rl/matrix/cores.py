"""Transition cores, P(s' | s, a) = phi(s, a)' M psi(s'), as a regression on observed steps.

The regression's target is K^-1 psi(s'), with K = sum psi psi' (eq 8). State S stands for the end
of an episode, and has an output of its own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.kernels.jit import kernel
from kinlearn.rl.matrix.backups import Core
from kinlearn.rl.matrix.biased_ridge import BiasedRidge
from kinlearn.rl.matrix.deployment import Evidence
from kinlearn.rl.matrix.designs import Design, OneHotDesign, widened
from kinlearn.storage.saveable import Tree

_UNUSED = -1
_SURPRISE = 1e-3  # the least probability that a hypothesis is held to, as a share of 1 / S


class TheoryRidge(NamedTuple):
    """lambda = 1 / (T Var_W), where Var_W is the variance about `mean_core` + |W - mean_core|^2.

    Without `mean_core`, `variance` is Var_W itself, and the ridge is constant.
    """

    steps: int
    variance: float
    mean_core: Floats | None

    def at(self, bias: Floats) -> float:
        error = 0.0 if self.mean_core is None else float(np.sum((bias - self.mean_core) ** 2))
        return 1 / (self.steps * (self.variance + error))


class CoreModel:
    """Each task's core, and what the backup needs to take expectations under it.

    Entry (i, k) of the regression's weights is entry (i, `columns[i, k]`) of the core. Where both
    feature maps are one-hot, a row has entries only for the next states that it has led to.
    """

    def __init__(
        self,
        design: Design,
        n_states: int,
        next_features: Floats | None,
        bias: Floats | str,
        ridge: float | TheoryRidge | None,
    ) -> None:
        self.design, self.n_states = design, n_states
        self.outputs = n_states if next_features is None else next_features.shape[1]
        self._sparse = next_features is None and isinstance(design, OneHotDesign)
        self.psi = self._targets = np.empty((0, 0))
        if next_features is not None:
            self.psi = np.pad(next_features, (0, 1))
            self.psi[-1, -1] = 1.0
            self._targets = np.pad(np.linalg.pinv(next_features).T, (0, 1))
            self._targets[-1, -1] = 1.0
        start = np.zeros((design.size, self.outputs)) if isinstance(bias, str) else bias
        self.columns, weights = self._layout(start)
        estimator = bias if isinstance(bias, str) else None
        self.rule = (
            ridge if isinstance(ridge, TheoryRidge) and ridge.mean_core is not None else None
        )
        ridge = ridge.at(start) if isinstance(ridge, TheoryRidge) else ridge
        self.regression = BiasedRidge(design, weights, estimator, ridge, design.scale, self._sparse)

    def add(self, row: int, pairs: Ints, following: Ints) -> None:
        if self.psi.size:
            targets, readers = self._targets[following], self.psi[following]
        else:
            targets = readers = self._one_hot_targets(pairs, following)

        def log_likelihood(predicted: Floats) -> Floats:
            mass = predicted @ self.psi.sum(axis=0) if self.psi.size else predicted.sum(axis=-1)
            chances = np.vecdot(predicted, readers) + (1 - mass) / self.n_states
            return np.asarray(np.log(chances.clip(_SURPRISE / self.n_states, 1)).sum(axis=-1))

        self.regression.add(row, pairs, targets, log_likelihood)
        if self.rule is not None:
            self.regression.ridge = self.rule.at(self.expand(self.regression.bias))

    def evidence(self, rows: list[int], available: Bools) -> Iterator[Evidence]:
        return self.regression.evidence(rows, available)

    @property
    def floats_per_task(self) -> int:
        return self.columns.size + self.design.identity.size

    def estimate(self, row: int) -> Core:
        design, (weights, covariance, novelty) = self.design, self.regression.fit(row)
        widths = design.widths(covariance)
        unseen = widths if novelty is covariance else design.widths(novelty)
        return Core(weights, self.columns, design.matrix, design.index, self.psi, widths, unseen)

    def expand(self, weights: Floats) -> Floats:
        """The (d, d') core that the regression's `weights` stand for."""
        core = np.zeros((self.design.size, self.outputs + 1))
        np.put_along_axis(core, self.columns, weights, axis=1)  # unused entries land in the last
        return core[:, :-1]

    def snapshot(self) -> Tree:
        return {"columns": self.columns, "regression": self.regression.snapshot()}

    def restore(self, snapshot: Tree) -> None:
        self.columns = columns = snapshot["columns"]
        self.regression.restore(snapshot["regression"])
        fits = columns.shape == self.regression.bias.shape and len(columns) == self.design.size
        if not fits or columns.min() < _UNUSED or columns.max() > self.outputs:
            raise ValueError("the core does not fit the features")

    def _layout(self, core: Floats) -> tuple[Ints, Floats]:
        if not self._sparse:
            columns = np.tile(np.arange(self.outputs + 1), (len(core), 1))
            return columns, widened(core, self.outputs + 1)
        width = max(np.count_nonzero(core, axis=1).max(), 1)
        columns = np.argsort(core == 0, axis=1, kind="stable")[:, :width]
        weights = np.take_along_axis(core, columns, axis=1)
        return np.where(weights != 0, columns, _UNUSED), weights

    def _one_hot_targets(self, pairs: Ints, following: Ints) -> Floats:
        while True:
            targets = np.zeros((len(pairs), self.columns.shape[1]))
            if not self._sparse:
                targets[np.arange(len(pairs)), following] = 1.0
                return targets
            if _place(self.columns, self.design.index, pairs, following, targets):
                return targets
            width = self.columns.shape[1]
            width = min(width + width // 4 + 1, self.outputs + 1)
            self.columns = widened(self.columns, width, _UNUSED)
            self.regression.widen(width)


@kernel
def _place(columns: Ints, index: Ints, pairs: Ints, following: Ints, targets: Floats) -> bool:
    """Mark each step's entry in `targets`, claiming unused ones. False if a row has none left."""
    for step, pair in enumerate(pairs):
        row, entry = columns[index[pair]], 0
        while row[entry] != following[step] and row[entry] != _UNUSED:
            entry += 1
            if entry == len(row):
                return False
        row[entry] = following[step]
        targets[step, entry] = 1.0
    return True
