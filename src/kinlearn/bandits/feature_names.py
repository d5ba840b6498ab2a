"""Matching the columns of a data frame to a model's features by name."""

from typing import Any

import numpy as np

from kinlearn.inputs import Floats, InputError


class FeatureNames:
    """The column names of the first frame that a model chose among or learned from.

    Arrays, and frames whose names are all new, go by position.
    """

    def __init__(self, names: list[str] | None = None) -> None:
        self.names = names or []

    def arranged(self, given: object, array: Floats, argument: str = "features") -> Floats:
        """`array`, which holds the numbers of `given`, with its columns in the model's order."""
        if type(given) is np.ndarray:
            return array
        if names := column_names(given):
            return np.ascontiguousarray(array[..., self._order(self.names, names, argument)])
        # A frame for each request, or a series for each row.
        if first := column_names(_first(given)):
            assert isinstance(given, list | tuple)
            array, known = array.copy(), self.names or first
            for part, each in zip(array.reshape(len(given), -1, len(first)), given, strict=True):
                part[:] = part[..., self._order(known, column_names(each), argument)]
        return array

    def remember(self, given: object) -> None:
        """Keep the names of `given` if the model has none, or only a frame's default numbers."""
        if type(given) is not np.ndarray and _are_numbers(self.names):
            names = column_names(given) or column_names(_first(given))
            if len(set(names)) == len(names) and not (self.names and _are_numbers(names)):
                self.names = names

    def check_same_order(self, other: "FeatureNames") -> None:
        if self._order(self.names, other.names, "other") != slice(None):
            raise InputError(f"other has the columns in another order: {_listed(other.names)}")

    @staticmethod
    def _order(known: list[str], names: list[str], argument: str) -> list[int] | slice:
        if len(names) != len(known) or names == known:  # the model refuses another width
            return slice(None)
        places = {name: place for place, name in enumerate(names)}
        if places.keys() == set(known):
            return [places[name] for name in known]
        moved = [name for place, name in enumerate(known) if places.get(name, place) != place]
        if moved and not _are_numbers(names):
            missing = [name for name in known if name not in places]
            raise InputError(
                f"{argument} lacks the columns {_listed(missing)} and has {_listed(moved)} in "
                "another place; give the model's columns, or an array in the model's order"
            )
        return slice(None)


def column_names(given: Any) -> list[str]:
    """Those of an Arrow table, of a pandas or Polars frame, or of one row of a pandas frame."""
    for attribute in ("column_names", "columns", "index"):
        if (labels := getattr(given, attribute, None)) is not None and not callable(labels):
            return [str(label) for label in labels]
    return []


def _first(given: object) -> object:
    return given[0] if isinstance(given, list | tuple) and given else None


def _are_numbers(names: list[str]) -> bool:
    return all(map(str.isdigit, names))


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:5])) + ", ..." * (len(names) > 5)
