"""The cautious policy in one task's estimated MDP, and what that policy is worth."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.rl.matrix.backups import Core
from kinlearn.rl.matrix.designs import Design
from kinlearn.rl.value import CAUTION, Worth

_MOST_IGNORANCE = 0.25  # expected steps of an episode at untried pairs, past which to warn


class Evidence(NamedTuple):
    """How well one regression knows each state-action pair of one task."""

    design: Design
    covariance: Floats  # of its weights, in units of the noise
    tries: Floats  # how often the task has tried each pair
    ignorance: Floats  # the share of each estimate that nothing vouches for

    def error(self, loads: Floats) -> Floats:
        """The standard error of sum(load x estimate) for each column of `loads`, (pairs, n)."""
        totals = self.design.weigh(loads)
        return np.sqrt(np.abs(np.sum(totals * self.design.times(self.covariance, totals), axis=0)))


class Witnesses:
    """How far the other tasks can vouch for a pair that a task has not tried.

    Tasks choose their actions: only a large shop orders much, and its profit says nothing of what
    a small one would earn that way. So the family vouches for a pair only in so far as the tasks
    that came to its state tried it, against how many would have by choosing at random.

    Args:
        tries: Each task's count at each pair.
        available: (S, A).
    """

    def __init__(self, tries: Iterable[Floats], available: Bools) -> None:
        self._available = available
        self._totals = sum(map(self._terms, tries), np.zeros((4, available.size)))

    def ignorance(self, tries: Floats) -> Floats:
        """`Evidence.ignorance` for a task with these tries, which are among those of all."""
        rows, tried, expected, variance = np.maximum(self._totals - self._terms(tries), 0.0)
        share = np.minimum((tried + 2 * np.sqrt(variance)) / np.maximum(expected, 1e-9), 1.0)
        return np.asarray(np.exp(-tries) * (1 + share * np.expm1(-rows)))

    def _terms(self, tries: Floats) -> Floats:
        visits = (tries.reshape(self._available.shape) * self._available).sum(axis=1)
        chance = 1 - (1 - 1 / self._available.sum(axis=1)) ** visits
        chance = chance.repeat(self._available.shape[1])
        return np.array([tries, np.minimum(tries, 1.0), chance, chance * (1 - chance)])


class Payoffs(NamedTuple):
    """One task's rewards. Known ones have no noise and no evidence."""

    means: Floats
    lowest: float
    noise_std: float = 0.0
    evidence: Evidence | None = None


class EstimatedMDP:
    """A task's rewards and transitions, with no bonus. Values have an entry S for the end."""

    def __init__(self, core: Core, evidence: Evidence, payoffs: Payoffs, barriers: Floats) -> None:
        self._core, self._evidence, self._payoffs = core, evidence, payoffs
        self._barriers, self._n_states = barriers, len(barriers)
        rows, entries = np.nonzero(core.columns >= 0)
        shape = len(core.weights), core.psi.shape[1] or self._n_states + 1
        places = rows, core.columns[rows, entries]
        self._weights = csr_array((core.weights[rows, entries], places), shape=shape)
        # A ridge toward zero takes mass away. Give it back to what was seen, if anything was.
        mass = self._unscaled(np.ones(self._n_states + 1))
        self._scale = 1 / np.maximum(mass, 0.5)
        self._missing = 1 - mass * self._scale

    def cautious_actions(self, horizon: int, can_end: bool) -> Ints:
        """(H, S): greedy in lower bounds, where what nothing vouches for is worth the least."""
        means, lowest, noise_std, paid = self._payoffs
        if paid is not None:
            means = means - CAUTION * noise_std * paid.design.widths(paid.covariance)
            means = means - paid.ignorance * np.maximum(means - lowest, 0.0)
        values, actions = (
            np.zeros(self._n_states + 1),
            np.empty((horizon, self._n_states), np.int64),
        )
        for step in reversed(range(horizon)):
            mean, spread = self._next(values)
            possible = values if can_end else values[:-1]
            worst = possible.min()
            future = np.clip(mean - CAUTION * self._core.widths * spread, worst, possible.max())
            q = means + future - self._evidence.ignorance * (future - worst)
            q = q.reshape(self._barriers.shape) + self._barriers
            actions[step], values[:-1] = q.argmax(axis=1), q.max(axis=1)
        return actions

    def worth(self, actions: Ints, starts: Ints) -> Worth:
        """The value of `actions` (H, S) from each start, and its error by the delta method.

        An error in a pair's estimate counts as often as the policy is expected to play the pair.
        """
        (means, _, noise_std, paid), moves = self._payoffs, self._evidence
        played = actions + self._barriers.shape[1] * np.arange(self._n_states)
        values, spreads = np.zeros(self._n_states + 1), np.empty(actions.shape)
        unseen = np.maximum(moves.ignorance, self._core.novelty**2 / 4)
        for step, pairs in reversed(list(enumerate(played))):
            mean, spread = self._next(values)
            # A next state that has not occurred yet could lie anywhere among the values.
            spreads[step] = np.sqrt(spread**2 + unseen * values[:-1].var())[pairs]
            values[:-1] = (means + mean)[pairs]

        chances = np.equal.outer(np.arange(self._n_states), starts).astype(np.float64)
        visits, loads = np.zeros((2, len(means), len(starts)))
        for pairs, spread in zip(played, spreads, strict=True):
            visits[pairs] += chances
            loads[pairs] += chances * spread[:, None]
            chances = self._onward(pairs, chances)
        error, tries = moves.error(loads), moves.tries
        if paid is not None:  # its errors may go with those of the transitions, so they add
            error, tries = error + noise_std * paid.error(visits), np.minimum(tries, paid.tries)
        return Worth(values[starts], error, np.exp(-tries) @ visits > _MOST_IGNORANCE)

    def _unscaled(self, values: Floats) -> Floats:
        """phi' M Psi' values, for every pair."""
        by_feature = self._weights @ (values @ self._core.psi if self._core.psi.size else values)
        return self._evidence.design.predict(by_feature[:, None], slice(None))[:, 0]

    def _next(self, values: Floats) -> tuple[Floats, Floats]:
        """The mean and standard deviation of the next value, for every pair."""
        level = values[:-1].mean()
        first, second = (self._scale * self._unscaled((values - level) ** k) for k in (1, 2))
        second += self._missing * values[:-1].var()
        return level + first, np.sqrt(np.maximum(second - first**2, 0.0))

    def _onward(self, pairs: Ints, chances: Floats) -> Floats:
        """Where each column of `chances` (S, n) is a step later, if each state plays its pair."""
        loads = np.zeros((len(self._scale), chances.shape[1]))
        loads[pairs] = chances * self._scale[pairs, None]
        flows: Any = self._weights.T @ self._evidence.design.weigh(loads)
        flows = self._core.psi @ flows if self._core.psi.size else flows
        return np.maximum(flows[:-1] + self._missing[pairs] @ chances / self._n_states, 0.0)
