"""The cautious policy in one task's estimated MDP, and what that policy is worth."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kinlearn.inputs import Bools, Floats, Ints, random_stream
from kinlearn.rl.matrix.backups import Core
from kinlearn.rl.matrix.designs import Design
from kinlearn.rl.value import CAUTION, CURSE_DRAWS, Worth, winners_curse

_MOST_IGNORANCE = 0.25  # expected steps of an episode at untried pairs, past which to warn
_CHANCE = 5.0  # expected witnesses at which a pair counts as much as the family's habit
_ENOUGH = 0.8  # the share of the expected witnesses that leaves no doubt


def untried(tries: Floats) -> Floats:
    """1 for a pair that was never tried, a seventh after one try, and next to 0 after two."""
    return np.exp(-2 * tries)


class Evidence(NamedTuple):
    """How well one regression knows each state-action pair of one task."""

    design: Design
    weights: Floats
    covariance: Floats  # of the weights, in units of the noise
    tries: Floats  # how often the task has tried each pair
    ignorance: Floats  # the share of each estimate that nothing vouches for

    def error(self, loads: Floats) -> Floats:
        """The standard error of sum(load x estimate) for each column of `loads`, (pairs, n)."""
        totals = self.design.weigh(loads)
        variances: Floats = np.sum(totals * self.design.times(self.covariance, totals), axis=0)
        return np.sqrt(np.abs(variances))


class Witnesses:
    """How far the other tasks can vouch for a pair that a task has not tried.

    Tasks choose their actions: only a large shop orders much, and its profit says nothing of what
    a small one would earn that way. So a witness of a pair is a task that tried it and another
    action in its state, and witnesses are counted against how many random play would have made.

    Args:
        tries: Each task's count at each pair.
        available: (S, A).
    """

    def __init__(self, tries: Iterable[Floats], available: Bools) -> None:
        self._available = available
        self._totals = sum(map(self._terms, tries), np.zeros((3, available.size)))

    def vouch(self, tries: Floats) -> tuple[Floats, Floats]:
        """For a task with these tries: how far the others speak for it, and its ignorance."""
        others, witnesses, expected = np.maximum(self._totals - self._terms(tries), 0.0)
        habit = (witnesses.sum() + 1) / (expected.sum() + 1)
        share = (witnesses + _CHANCE * habit) / (expected + _CHANCE)
        trust = np.minimum(share / _ENOUGH, 1.0) ** 4
        # In a state that the task has never seen, it can at least do as the others do.
        custom = untried(self._visits(tries)) * others / np.maximum(self._visits(others), 1.0)
        return trust, untried(tries) * (1 - np.maximum(trust, custom) * (1 - untried(others)))

    def _visits(self, tries: Floats) -> Floats:
        """Those to each pair's state."""
        by_state = (tries.reshape(self._available.shape) * self._available).sum(axis=1)
        return np.asarray(by_state.repeat(self._available.shape[1]))

    def _terms(self, tries: Floats) -> Floats:
        visits, chance = self._visits(tries), 1 / self._visits(np.ones_like(tries))
        witness = np.clip(np.minimum(tries, visits - tries), 0.0, 1.0)
        expected = np.maximum(1 - (1 - chance) ** visits - chance**visits, 0.0)
        return np.where(self._available.ravel(), [tries, witness, expected], 0.0)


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
        self._weights = csr_array((evidence.weights[rows, entries], places), shape=shape)
        self._widths, paid = evidence.design.widths(evidence.covariance), payoffs.evidence
        self._reward_errors = payoffs.noise_std * (
            paid.design.widths(paid.covariance) if paid else 0.0
        )
        # A ridge toward zero takes mass away. Give it back to what was seen, if anything was.
        mass = self._unscaled(np.ones(self._n_states + 1))
        self._scale = 1 / np.maximum(mass, 0.5)
        self._missing = 1 - mass * self._scale

    def cautious_actions(self, horizon: int, can_end: bool) -> Ints:
        """(H, S): greedy in lower bounds, where what nothing vouches for is worth the least."""
        return np.array([q.argmax(axis=1) for q in self._lower_bounds(horizon, can_end)][::-1])

    def _lower_bounds(self, horizon: int, can_end: bool) -> Iterator[Floats]:
        """Q (S, A) at each step, last first."""
        means, lowest, _, paid = self._payoffs
        means, values = means - CAUTION * self._reward_errors, np.zeros(self._n_states + 1)
        if paid is not None:
            means -= paid.ignorance * np.maximum(means - lowest, 0.0)
        for _ in range(horizon):
            mean, spread = self._next(values)
            possible = values if can_end else values[:-1]
            worst = possible.min()
            future = np.clip(mean - CAUTION * self._widths * spread, worst, possible.max())
            q = means + future - self._evidence.ignorance * (future - worst)
            q = q.reshape(self._barriers.shape) + self._barriers
            values[:-1] = q.max(axis=1)
            yield q

    def worth(self, horizon: int, can_end: bool, starts: Ints) -> Worth:
        """The value of the cautious actions from each start, and its error by the delta method.

        An error in a pair's estimate counts as often as the policy is expected to play the pair.
        """
        (means, _, noise_std, paid), moves = self._payoffs, self._evidence
        shape, rng = self._barriers.shape, random_stream(0, "the winner's curse")
        draws, values = rng.normal(size=(CURSE_DRAWS, *shape)), np.zeros(self._n_states + 1)
        unseen, steps = np.maximum(moves.ignorance, self._core.novelty**2 / 4), []
        for q in self._lower_bounds(horizon, can_end):
            pairs = q.argmax(axis=1) + shape[1] * np.arange(self._n_states)
            mean, spread = self._next(values)
            # A next state that has not occurred yet could lie anywhere among the values.
            wider = np.sqrt(spread**2 + unseen * values[:-1].var())
            errors = np.hypot(self._widths * spread, self._reward_errors) * (1 - moves.ignorance)
            steps.append((pairs, wider[pairs], winners_curse(q, draws * errors.reshape(shape))))
            values[:-1] = (means + mean)[pairs]

        chances = np.equal.outer(np.arange(self._n_states), starts).astype(np.float64)
        visits, loads = np.zeros((2, len(means), len(starts)))
        luck = np.zeros(len(starts))
        for pairs, spread, curse in reversed(steps):
            luck += curse @ chances
            visits[pairs] += chances
            loads[pairs] += chances * spread[:, None]
            chances = self._onward(pairs, chances)
        error, tries = moves.error(loads), moves.tries
        if paid is not None:  # its errors may go with those of the transitions, so they add
            error, tries = error + noise_std * paid.error(visits), np.minimum(tries, paid.tries)
        return Worth(values[starts], error, untried(tries) @ visits > _MOST_IGNORANCE, luck)

    def _unscaled(self, values: Floats) -> Floats:
        """phi' M Psi' values, for every pair."""
        projected = values @ self._core.psi if self._core.psi.size else values
        by_feature = np.asarray(self._weights @ projected)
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
        onward: Floats = flows[:-1] + self._missing[pairs] @ chances / self._n_states
        return np.maximum(onward, 0.0)
