"""What a learner provides so that it can be saved and loaded."""

from __future__ import annotations

from abc import ABC, abstractmethod
from io import BytesIO
from typing import Any, BinaryIO, Self, TypeAlias

import numpy as np

from kinlearn.inputs import random_stream
from kinlearn.storage.archive import write_archive
from kinlearn.storage.atomic import FilePath, atomic_write, remove_abandoned_drafts

# Nested dicts and lists of JSON values and numeric NumPy arrays. Its keys are the file format.
Tree: TypeAlias = dict[str, Any]


class Saveable(ABC):
    """A learner that continues exactly after `save` and `kinlearn.load`."""

    _rng: np.random.Generator

    def save(self, path: FilePath) -> None:
        """Write everything that the learner knows to the file `path`, replacing it atomically."""
        remove_abandoned_drafts(path)
        with atomic_write(path) as file:
            self._write(file)

    def _to_bytes(self) -> bytes:
        """What `save` would write, for `loading.from_bytes`."""
        self._write(file := BytesIO())
        return file.getvalue()

    def _reseed(self, seed: int | np.random.SeedSequence | None) -> None:
        """Draw other random numbers from here on. The stream's object stays, as parts share it."""
        self._rng.bit_generator.state = random_stream(seed, "reseeding").bit_generator.state

    def _write(self, file: BinaryIO) -> None:
        kind = next(c.__name__ for c in type(self).__mro__ if c.__module__.startswith("kinlearn."))
        write_archive(file, {"kind": kind, "learner": self._snapshot()})

    @abstractmethod
    def _snapshot(self) -> Tree:
        """The settings, data and random state."""

    @classmethod
    @abstractmethod
    def _from_snapshot(cls, snapshot: Tree, functions: Any = None) -> Self:
        """The learner that gave `snapshot`. `functions` holds, by name, any that it was given."""
