"""The tasks or the actions that a decider knows, with their attributes."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from kinlearn.decider import settings
from kinlearn.features.vocabulary import Values, Vocabulary
from kinlearn.inputs import MAX_TASKS, Floats, Ints, TaskId, TaskIndex
from kinlearn.kernels.growing import grown


def widened(codes: Floats, width: int) -> Floats:
    """`codes` with `width` columns, of which the new ones are missing."""
    if codes.shape[1] == width:
        return codes
    return np.pad(codes, ((0, 0), (0, width - codes.shape[1])), constant_values=np.nan)


class Roster:
    """Row i + 1 of `codes` describes name i, as in a `Side`."""

    def __init__(self) -> None:
        self.index = TaskIndex()
        self.vocabulary = Vocabulary(settings.MAX_ATTRIBUTES, MAX_TASKS)
        self._codes = np.zeros((1, 0))

    def __len__(self) -> int:
        return len(self.index)

    @property
    def codes(self) -> Floats:
        return self._codes[: len(self) + 1]

    def admit(self, names: list[TaskId]) -> Ints:
        """The places of these names, adding the new ones."""
        places = self.index.find_known(names)
        if places is None:
            places = self.index.add(names)
            self._codes = grown(self._codes, len(self) + 1, np.nan)
        return places

    def describe(self, places: Ints, columns: Mapping[str, Values]) -> None:
        """Replace these columns of these names."""
        codes = self.vocabulary.code(columns, len(places), grow=True)
        self._codes = widened(self._codes, len(self.vocabulary))
        for name in columns:
            for variable in self.vocabulary.places(name):
                self._codes[places + 1, variable] = codes[:, variable]

    def keep(self, places: Ints) -> None:
        """Forget all other names, and every level that only they had."""
        self._codes = self._codes[np.append(0, places + 1)]
        self.index = TaskIndex(self.index.ids[place] for place in places)
        self.vocabulary.erase_unused(self._codes)

    def snapshot(self) -> dict[str, Any]:
        return {
            "names": list(self.index.ids),
            "variables": self.vocabulary.snapshot(),
            "codes": self.codes[1:].copy(),
        }

    @classmethod
    def from_snapshot(cls, snapshot: dict[str, Any]) -> Self:
        roster = cls()
        roster.index = TaskIndex(snapshot["names"])
        roster.vocabulary.restore(snapshot["variables"])
        roster._codes = np.full((len(roster) + 1, len(roster.vocabulary)), np.nan)
        roster._codes[1:] = snapshot["codes"]
        return roster
