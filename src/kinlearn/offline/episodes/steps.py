"""The steps of logged episodes as numbers, and what can be told from them without a model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kinlearn.inputs import Bools, Floats, Ints
from kinlearn.kernels.sums import sum_by

# In place of a next state: the episode ended; it went on, to a state that the log does not give;
# or the log does not even say which.
END, WENT_ON, UNKNOWN = -1, -2, -3

# A mean for each step is worth its noise if the squared t of its cells averages above 2, as by
# Akaike's rule. The margin, five standard errors in one cell, keeps chance from deciding.
_WORTH_A_MEAN, _MARGIN = 2, 25
# Random numbers for names show a change in which of them come up. One set may hide it by chance.
_NUMBERINGS = 4


@dataclass(frozen=True)
class Steps:
    """Rows in the order of their episodes and then their steps, which count from 0."""

    tasks: Ints
    steps: Ints
    states: Ints
    actions: Ints
    rewards: Floats
    following: Ints

    @property
    def starts(self) -> Ints:
        """The first row of each episode."""
        return np.flatnonzero(self.steps == 0)

    @property
    def ends(self) -> Ints:
        """The last row of each episode."""
        return np.flatnonzero(np.roll(self.steps, -1) == 0)

    @property
    def episodes(self) -> Ints:
        """Each row's episode."""
        return np.asarray(np.cumsum(self.steps == 0) - 1)

    @property
    def returns(self) -> Floats:
        return np.add.reduceat(self.rewards, self.starts)

    def are_whole(self, horizon: int) -> Bools:
        """Whether each episode ended or reached the horizon, and so was not cut off."""
        ends = self.ends
        return np.asarray((self.following[ends] == END) | (self.steps[ends] == horizon - 1))

    def take(self, episodes: Bools) -> Self:
        rows = episodes[self.episodes]
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    def completed(self, rng: np.random.Generator) -> Self:
        """With a draw for each next state that is not given, so that its row's reward can count.

        It is that of another row with the same state and action, in the same task if there is one.
        Where there is none at all, the episode ends.
        """
        following = self.following.copy()
        for cells in (
            groups(self.tasks, self.states, self.actions),
            groups(self.states, self.actions),
        ):
            for code, lowest in (WENT_ON, 0), (UNKNOWN, END):
                donors = np.flatnonzero(self.following >= lowest)
                donors = donors[np.argsort(cells[donors], kind="stable")]
                rows = np.flatnonzero(following == code)
                low, high = (np.searchsorted(cells[donors], cells[rows] + n) for n in (0, 1))
                found = high > low
                following[rows[found]] = following[donors[rng.integers(low[found], high[found])]]
        return replace(self, following=np.maximum(following, END))

    def depend_on_step(self) -> bool:
        """Whether the step tells anything, beyond the state, of actions, rewards or next states.

        Actions count because where each is tied to its own steps, nothing can show that it would
        pay as much at another.
        """
        pairs, count = groups(self.states, self.actions), max(self.states.max(), self.actions.max())
        marks = np.random.default_rng(0).random((_NUMBERINGS, count + 1))
        every, told = np.ones(len(pairs), dtype=bool), self.following != UNKNOWN
        onward = self.following >= 0
        return (
            self._shows_step(marks[:, self.actions], self.states, every)
            or self._shows_step([self.rewards], pairs, every)
            or self._shows_step([1.0 * (self.following[told] == END)], pairs, told)
            or self._shows_step(marks[:, self.following[onward]], pairs, onward)
        )

    def _shows_step(self, measures: Iterable[Floats], given: Ints, rows: Bools) -> bool:
        """Whether some measure of these `rows` changes with the step, where `given` is equal."""
        if not rows.any():
            return False
        steps, alike = self.steps[rows], groups(given[rows])
        own, cells = groups(self.tasks[rows], alike), groups(steps, alike)
        has_company = np.bincount(own)[own] > 1
        limits = _WORTH_A_MEAN * np.bincount(steps, 1 / np.bincount(cells)[cells]) + _MARGIN

        def evidence(values: Floats) -> Floats:
            errors = values - np.where(has_company, means(values, own), means(values, alike))
            errors[np.abs(errors) < 1e-9 * np.abs(values)] = 0  # rounding
            # The larger variance, so that one rare reward in a small cell is no evidence.
            variances = np.maximum(means(errors**2, alike), means(errors**2, cells))
            return sum_by(steps, means(errors, cells) ** 2 / np.where(variances > 0, variances, 1))

        return any((evidence(values) > limits).any() for values in measures)

    def by_step(self) -> tuple[Self, Ints]:
        """With each state at each step as a state of its own, and a row in which each is seen."""
        span = int(self.steps.max()) + 2
        keys, rows, states = np.unique(self.states * span + self.steps, True, True)
        wanted = self.following * span + self.steps + 1
        places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        following = np.where(keys[places] == wanted, places, WENT_ON)
        following = np.where(self.following >= 0, following, self.following)
        return replace(self, states=states, following=following), rows


def groups(*keys: Ints) -> Ints:
    """A number from 0 for each different combination of `keys`."""
    combined = np.zeros(len(keys[0]), dtype=np.int64)
    for key in keys:
        combined = np.unique(combined * (key.max() + 1) + key, return_inverse=True)[1]
    return combined


def means(values: Any, group: Ints) -> Floats:
    """For each row, the mean of its group."""
    return np.asarray((np.bincount(group, values) / np.bincount(group))[group])
